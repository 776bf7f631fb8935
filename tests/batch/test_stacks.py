"""Files that are the bands of one image, with `--stack` and without."""

import shutil
from pathlib import Path

import pytest
from rasterio.transform import from_origin

from tests.maps import land, save_map
from tests.samples import rows

NAMES = ["B2", "B3", "B8", "B11"]


@pytest.fixture(autouse=True)
def bands(call):
    Path("in").mkdir()
    for position, name in enumerate(NAMES):
        save_map(f"in/scene_{name}.tif", land()[0][..., [position]])


def test_a_folders_files_go_by_name_and_give_one_picture(call, ok):
    (stacked,) = ok("cluster in --stack -k 3")
    assert (stacked["image"], stacked["output"]) == ("in", "clustered/scene.png")
    assert stacked["band_names"] == NAMES
    (whole,) = ok("cluster -k 3 -o whole.png", save_map("whole.tif", land()[0][..., :4]))
    assert stacked["clusters"] == whole["clusters"]
    assert (
        float(rows("clustered/clusters.csv")[0]["center_B11"]) == whole["clusters"][0]["center"][3]
    )
    shown = call("cluster in --stack -k 3 --report r.html").out
    assert all(name in shown and f">{name}</text>" in Path("r.html").read_text() for name in NAMES)


def test_files_go_in_the_order_given_and_another_order_is_another_image(ok):
    (first,) = ok("cluster in/scene_B8.tif in/scene_B2.tif --stack -k 3")
    (second,) = ok("cluster in/scene_B2.tif in/scene_B8.tif --stack -k 3")
    assert (first["band_names"], second["band_names"]) == (["B8", "B2"], ["B2", "B8"])
    ok("cluster in -k 3")
    assert len({row["output"] for row in rows("clustered/metrics.csv")}) == 6


def test_it_is_finished_until_any_band_changes_also_after_a_move(ok, monkeypatch):
    ok("classify in --stack -k 3")
    for name in ("in", "classified"):
        shutil.move(name, f"moved/{name}")
    monkeypatch.chdir("moved")
    assert ok("classify in --stack -k 3 --resume")[0]["seconds"] is None
    save_map("in/scene_B8.tif", land()[0][..., [5]])
    assert ok("classify in --stack -k 3 --resume")[0]["seconds"]
    assert len(rows("classified/metrics.csv")) == 1


def test_no_band_is_replaced_and_a_bad_one_is_named(call):
    both = "in/scene_B2.tif in/scene_B3.tif"
    call(f"cluster {both} --stack -o in/scene_B3.tif --force").fails_with(1, "is an input")
    call(f"cluster {both} missing.tif --stack").fails_with(1, "missing.tif")
    Path("in/scene_B3.tif").write_bytes(b"junk")
    call("cluster in --stack").fails_with(1, "scene_B3.tif")


@pytest.mark.parametrize("resume", ["", "--resume"])
def test_without_it_files_on_one_grid_get_a_note_and_no_total_area(call, ok, resume):
    summaries = ok("cluster in --shared-palette -k 2")
    assert all(any("--stack" in note for note in each["notes"]) for each in summaries)
    done = call(f"cluster in --shared-palette -k 2 {resume}")
    assert done.err.count("--stack") == 1
    assert "Area" not in done.out


def test_neighbouring_tiles_are_added_up(call):
    Path("tiles").mkdir()
    for number in range(2):
        corner = from_origin(500_000 + 2700 * number, 5_000_000, 30, 30)
        save_map(f"tiles/{number}.tif", land()[0], transform=corner)
    done = call("cluster tiles --shared-palette -k 3")
    assert "--stack" not in done.err and "Area" in done.out
