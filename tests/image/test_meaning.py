"""What samples mean: no-data, names of bands, declared scales, inversion and high dynamic range."""

import json
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import rasterio
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import glscluster
from glscluster.errors import InputError
from glscluster.image.decoded import Decoded
from glscluster.image.options import ReadingOptions
from glscluster.image.preparing import prepare
from tests.image.making import chunk, included, read, with_chunks
from tests.samples import ROOT, stripes

STORED = ROOT / "tests" / "stored" / "version-2" / "as-displayed"
GROUND = stripes(
    (200, 400, 300, 3000), (900, 1100, 1300, 2000), (500, 600, 400, 100), dtype="u2", height=30
)
GROUND += np.random.default_rng(0).integers(0, 20, GROUND.shape, dtype="u2")
NAMES = ("B02", "B03", "B04", "B8A")


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_map(name, samples, **declared):
    height, width, count = samples.shape
    grid = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 5e5, 0, -10, 5e6)}
    with rasterio.open(
        name,
        "w",
        "GTiff",
        width,
        height,
        count,
        dtype=samples.dtype,
        photometric="minisblack",
        **grid,
    ) as dataset:
        dataset.write(np.moveaxis(samples, 2, 0))
        for key, value in declared.items():
            setattr(dataset, key, value)
    return name


def prepared(samples, reading=None, **declared):
    decoded = Decoded(samples, np.iinfo(samples.dtype).max, "bands", **declared)
    return prepare(decoded, ReadingOptions(**(reading or {})))


@pytest.mark.parametrize("dtype, value", [("u1", 0), ("i2", -9999), ("f4", -99.9), ("f8", 0.1)])
def test_nodata_excludes_as_a_declared_value_does(dtype, value):
    samples = stripes((5, 6, 7), (value, 6, 7), (5, 6, value), dtype=dtype)
    declared = write_map("a.tif", samples, nodata=value)
    assert_array_equal(included(write_map("b.tif", samples), nodata=value), included(declared))
    assert included(samples, nodata=value, bands=[1, 2])[0, ::10].tolist() == [True, False, True]


def test_nodata_is_in_stored_units_and_adds_to_the_declared_value():
    samples = stripes((0,), (100,), (1000,), dtype="u2")
    path = write_map("a.tif", samples, nodata=0, scales=[0.1], offsets=[0])
    assert included(path, nodata=100)[0, ::10].tolist() == [False, False, True]


def test_nodata_of_a_palette_image_is_an_index():
    image = Image.fromarray(stripes(0, 1, 2))
    image.putpalette([9, 9, 9, 255, 0, 0, 0, 0, 255])
    image.save("a.png")
    assert included("a.png", nodata=0)[0, ::10].tolist() == [False, True, True]


@pytest.mark.parametrize(
    "names",
    [NAMES, ("SR_B2", "SR_B3", "SR_B4", "SR_B8A"), ("b2 (490 nm)", "b3 (560 nm)", "b4", "b8a")],
)
def test_bands_by_name_in_any_case(names):
    image = prepared(GROUND, {"bands": "B8a,b4,2,B2", "show": "b4"}, band_names=names)
    assert_array_equal(image.samples(), GROUND[..., ::-1])
    assert (image.layout.names, image.layout.shown) == (names[::-1], (1,))


@pytest.mark.parametrize(
    "names, reading, words",
    [
        (NAMES, {"bands": "B8"}, "'B8', but its bands are B02, B03, B04, B8A"),
        (NAMES, {"bands": "B2,B3", "show": "B4"}, "B4, which is not among those in use"),
        (NAMES, {"bands": [490]}, r"only 4 \(B02"),
        ((), {"show": "B4"}, "`show=`.*no names; use numbers from 1 to 4"),
        (("VV may", "VV june", "", ""), {"bands": "vv"}, "any of bands 1, 2"),
    ],
)
def test_a_band_that_is_not_there_lists_the_names(names, reading, words):
    with pytest.raises(InputError, match=words):
        prepared(GROUND, reading, band_names=names)


@pytest.mark.parametrize("command, option", [("cluster", "palette"), ("classify", "classes")])
def test_saved_names_find_their_bands_in_another_order(ok, command, option):
    write_map("a.tif", GROUND, descriptions=NAMES)
    write_map("b.tif", GROUND[..., ::-1], descriptions=NAMES[::-1])
    (fitted,) = ok(f"{command} a.tif -k 3 --bands B8A,B4,B2 --save-{option} s.json")
    (later,) = ok(f"{command} b.tif --{option} s.json")
    assert later["clusters"] == fitted["clusters"]


def test_bands_in_another_order_get_a_note(call):
    for name, step in (("a.tif", -1), ("b.tif", 1), ("c.tif", 1)):
        write_map(name, GROUND[..., ::step], descriptions=NAMES[::step])
    done = call("cluster a.tif b.tif c.tif -k 3 --shared-palette")
    assert "a.tif has its bands in another order" in done.err


@pytest.mark.parametrize("command", ["cluster", "classify"])
@pytest.mark.parametrize("count", [1, 2, 3])
def test_decibels_are_stretched_and_no_band_is_invented(ok, command, count):
    decibels = stripes((-28, -33, -30), (-11, -18, -14), (20, 2, 9), dtype="f4", height=30)
    decibels += np.random.default_rng(0).normal(0, 0.3, decibels.shape)
    write_map("a.tif", decibels[..., :count], descriptions=("VV", "VH", "HH")[:count])
    (summary,) = ok(f"{command} a.tif -k 3")
    darkest, *_, brightest = summary["clusters"]
    assert max(bytes.fromhex(brightest["hex"][1:])) > 200
    if count > 1:
        assert_allclose(darkest["center"], (-28, -33, -30)[:count], atol=0.5)
        assert len(darkest["mean"]) == count


@pytest.mark.parametrize("count", [1, 3])
def test_a_few_bright_reflectors_do_not_make_the_ground_black(count):
    power = stripes(*[[level] * count for level in (0.01, 0.2)], dtype="f4", width=40, height=60)
    power[:4, :6] = 80
    result = glscluster.cluster(write_map("a.tif", power), 3)
    assert_allclose(result.centers[:, 0], [0.01, 0.2, 80], rtol=1e-6)
    water, ground, _ = result.palette.shown.mean(axis=1)
    assert water < 50 < 200 < ground


@pytest.mark.parametrize("command", ["cluster --shared-palette", "classify"])
@pytest.mark.parametrize(
    "scale, other, other_declares",
    [
        (1e-4, GROUND + 1000, {"scales": [1e-4] * 4, "offsets": [-0.1] * 4}),
        (1e-4, GROUND * np.float32(1e-4), {}),
        (1e-4, GROUND * np.uint16([1, 2, 4, 8]), {"scales": 1e-4 / np.array([1, 2, 4, 8])}),
        (1, GROUND + 1000, {"offsets": [-1000] * 4}),
    ],
    ids=["offset", "floats", "a scale for each band", "offset in counts"],
)
def test_the_same_ground_gets_the_same_classes(ok, command, scale, other, other_declares):
    write_map("a.tif", GROUND, scales=[scale] * 4)
    write_map("b.tif", other, **other_declares)
    for summary in ok(f"{command} a.tif b.tif -k 3"):
        assert [each["pixels"] for each in summary["clusters"]] == [300] * 3
        assert_allclose(summary["clusters"][0]["mean"], GROUND[:, 20:].mean((0, 1)) * scale, 1e-5)


def test_scaled_values_are_stretched_and_keep_their_precision():
    reflectance = prepared(GROUND, {"bands": "1-3"}, scales=[1e-4] * 4, offsets=[0] * 4)
    assert_allclose(reflectance.scale.view, (0.02, 0.1319), rtol=1e-5)
    pressure = prepared(GROUND, scales=[1e-3] * 4, offsets=[1e5] * 4)
    assert_allclose(pressure.samples(), GROUND / 1000 + 1e5, rtol=0, atol=1e-6)


@pytest.mark.parametrize("scale", [0, np.nan, 1e300])
def test_an_absurd_scale_is_ignored_with_a_note(scale):
    image = prepared(GROUND, scales=[scale] * 4, offsets=[0] * 4)
    assert_array_equal(image.samples(), GROUND)
    assert "scale" in image.notices[0]


@pytest.mark.parametrize("dtype, high", [("u1", 255), ("u2", 4095), ("f4", 1)])
def test_min_is_white_keeps_its_values_and_is_shown_inverted(dtype, high):
    tifffile.imwrite("a.tif", stripes(0, high, high, dtype=dtype), photometric="miniswhite")
    result = glscluster.cluster("a.tif", 2)
    assert result.centers[:, 0].tolist() == [0, high]
    assert result.palette.hex == ["#ffffff", "#000000"]
    assert included("a.tif", ignore_color="fff")[0, ::10].tolist() == [False, True, True]
    (note,) = glscluster.cluster(stripes(0, high, dtype=dtype), palette=result.palette).notices
    assert "white as 0" in note


def test_hex_colours_match_what_is_shown():
    tifffile.imwrite("a.tif", stripes(0, 255, 255, 255), photometric="miniswhite")
    assert glscluster.cluster("a.tif", palette="000,fff").fractions.tolist() == [0.75, 0.25]
    assert glscluster.cluster("a.tif", 2, keep="fff").centers[:, 0].tolist() == [0, 255]


def test_high_dynamic_range_is_clipped_only_in_pictures():
    image = read(STORED / "hdr.png")
    assert len(np.unique(image.samples()[..., 0])) == 4
    assert image.shown(image.scale)[0, 10::10, 0].tolist() == [255] * 3
    assert glscluster.cluster(STORED / "hdr.png", 4).fractions.tolist() == [0.25] * 4


@pytest.mark.parametrize("command, option", [("cluster", "palette"), ("classify", "classes")])
@pytest.mark.parametrize("name", ["scaled.tif", "inverted.tif", "two-bands.tif", "hdr.png"])
def test_files_of_earlier_versions_label_as_they_did(ok, command, option, name):
    stem = Path(name).stem
    (summary,) = ok(command, STORED / name, f"--{option}", STORED / f"{stem}.{option}.json")
    earlier = json.loads((STORED / "results.json").read_text())[f"{stem}.{option}"]
    assert [each["pixels"] for each in summary["clusters"]] == earlier["pixels"]
    assert_allclose([each["mean"] for each in summary["clusters"]], earlier["means"], rtol=1e-6)


def test_an_image_read_in_parts_has_the_same_meaning(ok):
    samples = np.tile(GROUND, (12, 12, 1))
    samples[:5] = 7
    write_map("a.tif", samples, descriptions=NAMES, scales=[1e-4] * 4, offsets=[-0.1] * 4)
    command = "cluster a.tif -k 3 --bands b8a,b2 --nodata 7"
    (whole,) = ok(f"{command} -o whole")
    (parts,) = ok(f"{command} -o parts --max-pixels 1000")
    assert parts["excluded_pixels"] == whole["excluded_pixels"] == 5 * 360
    means = [[each["mean"] for each in one["clusters"]] for one in (whole, parts)]
    assert_allclose(*means, rtol=1e-6)
    assert_allclose(means[0][0], (-0.089, -0.049), atol=1e-3)


@pytest.mark.parametrize(
    "name, centre, colour",
    [("two-bands", [-33, -28], "#0"), ("inverted", [3100] * 3, "#f")],
)
def test_palettes_of_version_3_open(name, centre, colour):
    path = ROOT / "tests" / "stored" / "version-3" / f"{name}.palette.json"
    result = glscluster.cluster(STORED / f"{name}.tif", palette=path)
    assert result.counts.tolist() == [96, 160, 224]
    assert_allclose(result.centers[0], centre, rtol=0.01)
    assert result.palette.hex[0].startswith(colour)


def test_high_dynamic_range_in_8_bits_keeps_its_highlights_apart():
    png = imagecodecs.png_encode(stripes(*[[level] * 3 for level in (100, 170, 200, 240)]))
    result = glscluster.cluster(with_chunks(png, chunk(b"cICP", bytes([9, 16, 0, 1]))), 4)
    assert result.fractions.tolist() == [0.25] * 4
    assert result.palette.scale.depth == "16-bit"


def test_scattered_saturated_pixels_are_outliers_in_declared_units_too():
    samples = np.tile(GROUND, (10, 10, 1))
    samples[::30, ::30] = 65535
    image = prepared(samples, scales=[1e-4] * 4, offsets=[0] * 4)
    assert image.scale.view[1] == pytest.approx(0.3019)
