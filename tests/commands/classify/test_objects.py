"""`classify` counts objects at one scale for a folder, and hands them to other tools."""

import dataclasses
import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rasterio
import tifffile
from numpy.testing import assert_array_equal
from rasterio.features import rasterize

import glscluster
from glscluster.image import source as scenes
from glscluster.labels.objects import geojson
from tests.maps import save_map
from tests.samples import save
from tests.shapes import clumps, discs, lattice, photographed

SHAPE = (120, 180)
PAIRS, TRUE = clumps(SHAPE, 12, 2)
SPECKS = discs(SHAPE, lattice(SHAPE, 30), 2.5)
STORED = Path(__file__).parents[2] / "stored"
NAME = '=A1 "é" </b>'


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save("in/pairs.png", photographed(PAIRS))
    save("in/specks.png", photographed(SPECKS))


def counts(summaries, key="objects"):
    return [summary["clusters"][1][key] for summary in summaries]


def named(image):
    classes = glscluster.fit_classes(image, k=2).named(["background", NAME])
    return glscluster.classify(image, classes=classes, objects=True)


def painted(content, shape, **placement):
    """Return the object whose outline holds each pixel's middle."""
    features = json.loads(content)["features"]
    outlines = [(each["geometry"], each["properties"]["object"]) for each in features]
    return rasterize(outlines, shape, dtype="int32", **placement)


def test_the_scale_comes_from_the_folder_and_is_saved(ok):
    summaries = ok("classify in -k 2 --objects --save-classes c.json")
    assert (counts(summaries), counts(summaries, "debris")) == ([TRUE, 0], [0, 24])
    assert pd.read_csv("classified/objects.csv").query("index == 1").debris.sum() == 24
    assert counts(ok("classify in/specks.png --classes c.json --objects -o later")) == [0]
    assert counts(ok("classify in/specks.png -k 2 --objects -o alone")) == [24]


def test_parting_changes_no_area_and_is_saved(ok):
    parted = ok("classify in -k 2 --objects -o parted")
    whole = ok("classify in -k 2 --objects --split off --save-classes c.json")
    assert counts(whole) == [TRUE / 2, 0]
    assert counts(parted, "fraction") == counts(whole, "fraction")
    assert counts(ok("classify in --classes c.json --objects")) == [TRUE / 2, 0]
    assert counts(ok("classify in --classes c.json --split auto --resume")) == [TRUE, 0]


@pytest.mark.parametrize("is_saved", [False, True])
def test_classes_that_are_merged_later_have_the_scale_of_the_whole(is_saved):
    image = photographed(PAIRS)
    image[PAIRS & (np.arange(SHAPE[1]) // 7 % 2 == 0)] = 240, 220, 90
    classes = glscluster.fit_classes(image, k=3)
    if is_saved:
        glscluster.save_classes(classes, "c.json")
        classes = glscluster.load_classes("c.json")
    scale = classes.named(["background", "cell", "cell"]).object_scales()[1]
    assert scale == pytest.approx((11.5, 440, True), rel=0.05)


def test_a_scale_that_was_not_saved_is_read_from_the_folder(ok):
    ok("classify in -k 2 --save-classes c.json")
    stored = json.loads(Path("c.json").read_text())
    Path("c.json").write_text(json.dumps(stored | {"objects": []}))
    summaries = ok("classify in --classes c.json --objects")
    assert counts(summaries) == [TRUE, 0]
    assert "read from these images" in summaries[0]["notes"][0]

    stored["objects"][0]["radius"] = -1
    Path("c.json").write_text(json.dumps(stored))
    with pytest.raises(glscluster.InputError, match="not as it was saved"):
        glscluster.load_classes("c.json")


def test_classes_with_no_scales_count_as_they_did_until_asked(ok):
    classes = dataclasses.replace(glscluster.fit_classes("in", k=2), scales=None)
    glscluster.save_classes(classes, "c.json")
    summaries = ok("classify in --classes c.json --objects")
    assert counts(summaries) == [TRUE / 2, 24]
    assert "--split auto" in summaries[0]["notes"][0]
    assert counts(ok("classify in --classes c.json --split auto")) == [TRUE, 0]


def test_an_old_table_keeps_its_rows_and_gains_columns(ok):
    shutil.copytree(STORED / "version-2", "old")
    before = pd.read_csv("old/classified/objects.csv").drop(columns="image")
    ok("classify old/in/cup.png --classes old/classes.json -o old/classified --resume --force")
    after = pd.read_csv("old/classified/objects.csv").drop(columns="image")
    pd.testing.assert_frame_equal(after.iloc[:, : before.shape[1]], before)
    assert not after.solidity.isna().any()


def test_the_files_hold_the_same_objects(ok):
    line = "classify in/pairs.png -k 2 --geojson --labels --overlay --resume"
    ok(line)
    numbers = tifffile.imread("classified/pairs.objects.tif")
    table = pd.read_csv("classified/objects.csv")
    assert_array_equal(np.bincount(numbers.ravel())[1:], table.pixels)
    assert_array_equal(painted(Path("classified/pairs.geojson").read_text(), SHAPE), numbers)
    assert ok(line)[0]["seconds"] is None
    ok("classify in/pairs.png -k 2")
    assert not Path("classified/pairs.geojson").exists()
    assert Path("classified/pairs.objects.tif").exists()


def test_geojson_has_qupaths_properties_and_keeps_names_as_they_are():
    result = named(photographed(PAIRS))
    result.save("cells.geojson")
    features = json.loads(Path("cells.geojson").read_text())["features"]
    first = features[0]["properties"]
    assert len(features) == TRUE
    assert first["objectType"] == "detection"
    assert first["classification"] == {"name": NAME, "color": result.palette.shown[1].tolist()}
    assert first["measurements"]["pixels"] == result.objects.columns["pixels"][0]
    assert {type(value) for value in first["measurements"].values()} == {int, float}
    assert_array_equal(pickle.loads(pickle.dumps(result.objects)).labels, result.objects.labels)


@pytest.mark.parametrize("crs", ["EPSG:32633", "+proj=laea +lat_0=12 +lon_0=3"])
def test_a_maps_objects_are_in_its_coordinates(ok, crs):
    path = save_map(Path("map.tif"), photographed(PAIRS), crs=crs)
    ok("classify map.tif -k 2 --geojson --labels")
    content = Path("classified/map.geojson").read_text()
    with rasterio.open(path) as source, rasterio.open("classified/map.objects.tif") as numbers:
        assert numbers.transform == source.transform
        assert_array_equal(painted(content, SHAPE, transform=source.transform), numbers.read(1))
        named_crs = json.loads(content)["crs"]["properties"]["name"]
        assert rasterio.CRS.from_user_input(named_crs) == source.crs


def test_a_streamed_image_has_the_same_objects_and_outlines(ok, monkeypatch):
    tifffile.imwrite("scene.tif", photographed(PAIRS), tile=(16, 16))
    ok("classify scene.tif -k 2 --objects --labels --light fixed --save-classes c.json -o whole")
    monkeypatch.setattr(scenes, "WINDOW_PIXELS", 3000)
    monkeypatch.setattr(scenes, "MIN_TILE_SIDE", 16)
    monkeypatch.setattr(geojson, "GROUP_SIDE", 40)
    monkeypatch.setattr(geojson, "MAX_TRACED_SIDE", 70)
    ok("classify scene.tif --classes c.json --geojson --labels --max-pixels 10")
    numbers = tifffile.imread("whole/scene.objects.tif")
    assert_array_equal(tifffile.imread("classified/scene.objects.tif"), numbers)
    assert_array_equal(painted(Path("classified/scene.geojson").read_text(), SHAPE), numbers)
    assert counts(ok("classify scene.tif -k 2 --objects --max-pixels 10 -o own")) == [TRUE]


def test_segment_outlines_its_regions(ok):
    result = glscluster.segment("in/pairs.png", regions=9, geojson=True)
    result.save("regions.png")
    ok("segment in/pairs.png --regions 9 --geojson")
    content = Path("regions.geojson").read_text()
    assert content == Path("segmented/pairs.geojson").read_text()
    assert_array_equal(painted(content, SHAPE), result.regions.labels)


def test_overlays_draw_the_line_between_two_objects():
    result = named(image := photographed(PAIRS))
    numbers = result.objects.labels
    meet = (numbers != np.roll(numbers, 1, 1)) & (numbers * np.roll(numbers, 1, 1) > 0)
    assert meet.any()
    assert (result.overlay[meet, :3] != image[meet]).any(axis=1).all()


def test_the_report_shows_the_sizes(ok):
    ok("classify in -k 2 --objects --report report.html")
    page = Path("report.html").read_text()
    assert "Usual width" in page
    assert "by area" in page
