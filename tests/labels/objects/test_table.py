"""Objects measure as scikit-image's do, whole or streamed."""

import json

import numpy as np
import pandas as pd
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from rasterio import Affine
from rasterio.transform import from_origin
from skimage.measure import label, regionprops

import glscluster
from glscluster.image import source as scenes
from glscluster.image.options import ReadingOptions
from glscluster.image.windows import Window
from glscluster.labels.label_map import PointLabels
from glscluster.labels.objects import table as objects
from glscluster.labels.objects.sums import ellipse_axes, join_windows, sum_window
from glscluster.labels.objects.table import ObjectRules, measure_objects
from tests.labels.objects.test_pieces import speckled
from tests.maps import land, save_map


@pytest.fixture(autouse=True)
def small_windows(monkeypatch):
    monkeypatch.setattr(scenes, "STRIP_PIXELS", 200)
    monkeypatch.setattr(scenes, "WINDOW_PIXELS", 1000)
    monkeypatch.setattr(scenes, "MIN_TILE_SIDE", 16)


def objects_of(source, labels, k, skipped=(), **reading):
    with scenes.open_source(source, ReadingOptions()) as whole:
        label_map = PointLabels.of_pixels(whole.sample, k, labels)
    with scenes.open_source(source, ReadingOptions(**reading)) as opened:
        return measure_objects(label_map, opened, [""] * k, ObjectRules(skipped))


def assert_like_regionprops(found, labels, pixels):
    regions = regionprops(label(labels, background=-1), pixels.astype(float))
    expected = [
        [
            *(labels[tuple(r.coords[0])], r.area, *r.centroid, *r.bbox, r.perimeter),
            *(r.axis_major_length, r.axis_minor_length, r.solidity),
            min(1, 4 * np.pi * r.area / max(r.perimeter**2, 1e-9)),
            *(*r.intensity_mean, *r.intensity_mean * r.area),
            0 in r.bbox[:2] or r.bbox[2] == labels.shape[0] or r.bbox[3] == labels.shape[1],
        ]
        for r in regions
    ]
    names = ["index", "pixels", "centroid_y", "centroid_x", "top", "left", "bottom", "right"]
    names += ["perimeter", "major_axis", "minor_axis", "solidity", "circularity"]
    names += [name for name in found.columns if name.startswith(("mean_", "sum_"))] + [
        "touches_edge"
    ]
    table = pd.DataFrame(found.columns)
    assert_allclose(table[names].to_numpy(float), expected, atol=1e-6)
    assert table["object"].tolist() == list(range(1, len(found) + 1))
    assert found.counts.sum() == len(regions)
    assert_array_equal(found.labels, label(labels, background=-1))


@pytest.mark.parametrize(
    ("shape", "k", "noise"),
    [((40, 50), 2, 1), ((45, 40), 3, 0.1), ((1, 30), 2, 1), ((30, 1), 2, 1), ((20, 30), 300, 0.1)],
)
def test_measures_equal_regionprops(shape, k, noise):
    labels = speckled(shape, k, noise).astype(int) - 1
    pixels = np.random.default_rng(1).integers(256, size=(*shape, 3), dtype=np.uint8)
    found = objects_of(pixels, labels, k)
    assert_like_regionprops(found, labels, pixels)
    assert set(found.columns["area_unit"]) == {"px"}
    assert_array_equal(found.columns["area"], found.columns["pixels"])


def test_classes_may_be_skipped():
    pixels, labels = land(30, 40)[0], speckled((30, 40), 2, 0.1).astype(int).clip(max=1)
    found = objects_of(pixels, labels, 3, skipped=[0])
    assert_like_regionprops(found, labels * 2 - 1, pixels)
    assert found.counts.tolist() == [0, len(found), 0]
    assert objects_of(pixels, labels, 3, skipped=[0, 1, 2]).counts.tolist() == [0, 0, 0]


@pytest.mark.parametrize("storage", [{"tile": (16, 16)}, {"rowsperstrip": 4}])
def test_a_scene_has_no_seams(tmp_path, storage):
    pixels = land()[0].astype("f4")
    pixels[:35, :35] = np.nan
    path = tmp_path / "scene.tif"
    tifffile.imwrite(path, pixels, photometric="minisblack", planarconfig="contig", **storage)
    result = glscluster.cluster(path, k=4, max_pixels=10)
    found = objects_of(path, result.labels, 4, max_pixels=10)
    assert_like_regionprops(found, result.labels, pixels)


def test_a_streamed_image_with_too_many_objects_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(objects, "MAX_STREAMED_OBJECTS", 100)
    pixels = np.zeros((64, 64), np.uint8)
    pixels[::4, ::4] = 200
    tifffile.imwrite(path := tmp_path / "specks.tif", pixels, tile=(16, 16))
    assert objects_of(path, pixels // 200, 2).counts.tolist() == [1, 256]
    with pytest.raises(glscluster.InputError, match="over 100 objects"):
        objects_of(path, pixels // 200, 2, max_pixels=10)


@pytest.mark.parametrize(("width", "height"), [(0.5, 1.0), (1.0, 0.25), (0.5, 0.5)])
def test_oblong_pixels_give_true_lengths(tmp_path, width, height):
    y, x = np.mgrid[0:60:height, 0:130:width]
    shapes = (np.hypot(x - 30, y - 30) < 20) | ((abs(x - 95) < 25) & (abs(y - 30) < 10))
    sizes = {"PhysicalSizeX": width, "PhysicalSizeY": height}
    tifffile.imwrite(path := tmp_path / "cell.ome.tif", shapes * np.uint8(200), metadata=sizes)
    disc, bar = pd.DataFrame(objects_of(path, shapes.astype(int), 2, [0]).columns).itertuples()
    assert (disc.real_major_axis, disc.real_minor_axis) == pytest.approx((40, 40), rel=0.015)
    assert disc.real_perimeter == pytest.approx(40 * np.pi, rel=0.13)
    assert disc.circularity > 0.75
    assert bar.real_perimeter == pytest.approx(2 * (50 + 20 - 2 * width - 2 * height), abs=0.01)


def test_axes_are_exact_far_from_the_corner():
    window = Window.whole((5, 5)).moved(90_000, 90_000)
    values = np.pad(np.eye(5, dtype=np.uint8), 2)
    part, _ = sum_window(values, values[2:, 2:], window, (10**5, 10**5), [0], [])
    assert_allclose(ellipse_axes(join_windows([part])[0].sums), [[8], [0]], atol=1e-9)


def test_a_map_gives_real_units_and_coordinates(tmp_path):
    result = glscluster.classify(save_map(tmp_path / "utm.tif", land()[0]), k=3)
    table = pd.DataFrame(result.objects.columns)
    assert_allclose(table.area, 900 * table.pixels)
    assert_allclose(table.real_perimeter, 30 * table.perimeter)
    assert_allclose(table.map_x, 500_015 + 30 * table.centroid_x, rtol=1e-12)
    assert_allclose(table.map_y, 4_999_985 - 30 * table.centroid_y, rtol=1e-12)
    assert {*table.area_unit, *table.length_unit} == {"m2", "m"}


def test_a_grid_in_degrees_gives_ground_areas_and_no_lengths(tmp_path):
    grid = {"crs": "EPSG:4326", "transform": from_origin(10, 70, 0.5, 0.5)}
    result = glscluster.classify(save_map(tmp_path / "degrees.tif", land()[0], **grid), k=3)
    columns = result.objects.columns
    assert_allclose(np.bincount(columns["index"], columns["area"]), result.areas)
    assert "length_unit" not in columns


@pytest.mark.parametrize(("east", "north"), [(30, -30), (30, 30), (-30, -30)])
def test_outer_rings_run_anticlockwise_on_any_grid(tmp_path, east, north):
    grid = Affine(east, 0, 500_000, 0, north, 5_000_000)
    path = save_map(tmp_path / "map.tif", land()[0], transform=grid)
    glscluster.classify(path, k=3).save(tmp_path / "map.geojson")
    features = json.loads((tmp_path / "map.geojson").read_text())["features"]
    shapes = [each["geometry"] for each in features if each["geometry"]["type"] == "Polygon"]
    rings = [np.subtract(shape["coordinates"][0], (grid.c, grid.f)).T for shape in shapes]
    assert min(x[:-1] @ y[1:] - x[1:] @ y[:-1] for x, y in rings) > 0
