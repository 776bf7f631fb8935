import pytest

from glscluster.reports.image_tables import colours_table, short_names


def columns_of(centres, areas=None, unit="m2"):
    clusters = [
        {"index": n, "name": "", "hex": "#000000", "center": centre, "pixels": 1, "fraction": 0.5}
        for n, centre in enumerate(centres)
    ]
    for cluster, area in zip(clusters, areas or (), strict=False):
        cluster |= {"area": area, "area_unit": unit}
    table = colours_table({"image": "a", "excluded_pixels": 0, "clusters": clusters})
    return {header: [row[n].text for row in table.rows] for n, header in enumerate(table.headers)}


@pytest.mark.parametrize(
    ("areas", "unit", "header", "texts"),
    [
        ((8.5e13, 3.1e14), "m2", "Area, km²", ["85,000,000", "310,000,000"]),
        ((9e6, 67_280), "m2", "Area, ha", ["900.0", "6.7"]),
        ((2e7, 900), "m2", "Area, ha", ["2,000.00", "0.09"]),
        ((12.5, 0), "um2", "Area, µm²", ["12.50", "0.00"]),
        ((0, 0), "um2", "Area, µm²", ["0", "0"]),
    ],
)
def test_a_column_of_areas_has_one_unit_and_one_number_of_decimals(areas, unit, header, texts):
    assert columns_of([[0, 1, 2], [3, 4, 5]], areas, unit)[header] == texts


@pytest.mark.parametrize(
    ("values", "texts"),
    [
        ((10, 200), ["10.0", "200.0"]),
        ((0, 200), ["0.0", "200.0"]),
        ((-9999, -0.3125, 0.25), ["-9999.0000", "-0.3125", "0.2500"]),
        ((1.25e-5, 3e-5), ["0.0000125", "0.0000300"]),
    ],
)
def test_one_band_is_one_column_with_the_decimals_that_its_centres_need(values, texts):
    columns = columns_of([[value] * 3 for value in values])
    assert columns["Value"] == texts and "R" not in columns


@pytest.mark.parametrize(
    ("images", "names", "notes"),
    [
        ([("in/ab.png", 1), ("in/a/c.png", 1)], ["ab.png", "a/c.png"], ["Names are within in/"]),
        ([("day1/a.png", 1), ("day2/a.png", 1)], ["day1/a.png", "day2/a.png"], []),
        ([("in/z.tif", 1), ("in/z.tif", 2)], ["in/z.tif, page 1", "in/z.tif, page 2"], []),
    ],
)
def test_a_shared_folder_is_named_once_and_pages_are_all_numbered(images, names, notes):
    assert short_names([{"image": image, "page": page} for image, page in images]) == (names, notes)
