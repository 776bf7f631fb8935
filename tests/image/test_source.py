"""A scene that is read a window at a time gets the labels of one that is read whole."""

from pathlib import Path

import numpy as np
import pytest
import rasterio
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image

import glscluster
from glscluster.image import source as scenes
from glscluster.labels import scratch
from tests.maps import land, save_map
from tests.samples import photo, save, snapshot, wide_gamut_profile

STREAMED = {"max_pixels": 10}


@pytest.fixture(autouse=True)
def small_windows(monkeypatch):
    for name, value in (("WINDOW_PIXELS", 5000), ("MIN_TILE_SIDE", 32), ("SAMPLE_PIXELS", 30_000)):
        monkeypatch.setattr(scenes, name, value)
    monkeypatch.setattr(scratch, "MAX_BYTES_IN_MEMORY", 1000)


def rgb():
    return photo(step=2)[:197, :291]


def translucent():
    alpha = np.clip(np.arange(291) * 4 - 400, 0, 255).astype("u1")[None].repeat(197, axis=0)
    return np.dstack([rgb(), alpha])


def with_gaps():
    floats = land(197, 291)[0] / np.float32(7)
    floats[:100, :150, 2] = np.nan
    return floats


TILED, BANDS = {"tile": (32, 48)}, {"photometric": "minisblack", "planarconfig": "contig"}
LAYOUTS = {
    "tiles": (rgb, TILED | {"compression": "zlib", "predictor": True}),
    "JPEG tiles": (rgb, TILED | {"compression": "jpeg"}),
    "strips": (rgb, {"rowsperstrip": 7, "compression": "lzw"}),
    "one raw strip": (lambda: rgb().astype("u2") * 9, {"byteorder": ">"}),
    "raw planes": (lambda: np.moveaxis(rgb(), 2, 0), {"photometric": "rgb", "planarconfig": 2}),
    "tiled planes": (
        lambda: np.moveaxis(land(197, 291)[0], 2, 0),
        TILED | BANDS | {"planarconfig": 2},
    ),
    "channels": (
        lambda: np.moveaxis(land(197, 291)[0], 2, 0),
        TILED | {"ome": True, "metadata": {"axes": "CYX"}},
    ),
    "min-is-white": (lambda: rgb()[..., 0], TILED | {"photometric": "miniswhite"}),
    "one bit": (lambda: rgb()[..., 0] > 99, TILED),
    "a profile": (rgb, TILED | {"iccprofile": wide_gamut_profile()}),
    "alpha": (translucent, TILED | {"extrasamples": ["unassalpha"]}),
    "NaN": (with_gaps, TILED | BANDS),
}


def assert_alike(path, k=5, **options):
    streamed = glscluster.cluster(path, k, **STREAMED, **options)
    labelled = glscluster.cluster(path, palette=streamed.palette, **options)
    assert any("in parts" in notice for notice in streamed.notices)
    assert_array_equal(streamed.labels, labelled.labels)
    assert_array_equal(streamed.counts, labelled.counts)
    assert streamed.metrics == pytest.approx(labelled.metrics)
    assert streamed.metrics["mse"] <= 1.005 * glscluster.cluster(path, k, **options).metrics["mse"]
    return streamed


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout(tmp_path, layout):
    make, options = LAYOUTS[layout]
    tifffile.imwrite(tmp_path / "a.tif", make(), **options)
    assert_alike(tmp_path / "a.tif")


def test_masks_no_data_and_ignored_colours(tmp_path):
    pixels, inside = land(197, 291)[0], np.full((197, 291), 255, "u1")
    pixels[100:, :200], inside[:70, 90:] = 0, 0
    tiles = {"tiled": True, "blockxsize": 32, "blockysize": 32}
    left_out = assert_alike(save_map(tmp_path / "a.tif", pixels, nodata=0, **tiles)).labels < 0
    assert_array_equal(left_out, pixels[..., 0] == 0)
    left_out = assert_alike(save_map(tmp_path / "b.tif", pixels, inside, **tiles)).labels < 0
    assert_array_equal(left_out, inside == 0)
    tifffile.imwrite(tmp_path / "c.tif", rgb(), **TILED)
    tifffile.imwrite(tmp_path / "mask.tif", inside, tile=(16, 16))
    assert_alike(tmp_path / "c.tif", mask=tmp_path / "mask.tif", ignore_color="000:60")


def test_the_command_writes_a_map_with_overviews_and_a_preview(ok, monkeypatch):
    monkeypatch.setattr("glscluster.labels.label_map.MAX_PREVIEW_SIDE", 200)
    save_map("a.tif", land(601, 703)[0], tiled=True, blockxsize=64, blockysize=64)
    run = "cluster a.tif -k 3 --max-pixels 10 --labels --report r.html"
    ok(f"{run} -j 1 -o one")
    ok(f"{run} -j 3")
    assert snapshot("one") == snapshot("clustered")
    with rasterio.open("clustered/a.labels.tif") as made:
        assert made.overviews(1) == [4]
        assert_array_equal(made.read(1), land(601, 703)[1])
    assert_array_equal(Image.open("clustered/a.png"), land(601, 703)[1][::4, ::4])
    assert ok(f"{run} --resume")[0]["seconds"] is None


def test_a_scene_weighs_in_a_shared_palette_by_its_full_size(tmp_path):
    tifffile.imwrite(tmp_path / "large.tif", np.full((600, 500), 100, "u1"), tile=(64, 64))
    save(tmp_path / "small.png", np.full((200, 500), 200, "u1"))
    palette = glscluster.fit_palette(tmp_path, 1, max_pixels=100_000)
    assert palette.centers[0, 0] == pytest.approx(125, abs=0.1)


def test_a_damaged_tile_is_one_error_and_leaves_no_map(call):
    tifffile.imwrite("a.tif", rgb(), **TILED, compression="zlib")
    start = tifffile.TiffFile("a.tif").pages[0].dataoffsets[9]
    with Path("a.tif").open("r+b") as file:
        file.seek(start)
        file.write(bytes(50))
    call("cluster a.tif --max-pixels 10").fails_with(1, "tile at row 32 and column 96 is damaged")
    assert not list(Path("clustered").glob("a.*"))


def test_the_limits_are_checked_from_the_header(call, monkeypatch):
    tifffile.imwrite("a.tif", rgb(), **TILED)
    call("cluster --max-pixels 10", save("a.png", rgb())).fails_with(1, "--max-pixels")
    call("cluster a.tif --max-pixels 10 --masks").fails_with(1, "--max-pixels")
    monkeypatch.setattr(scenes, "MAX_SCENE_PIXELS", 1000)
    monkeypatch.setattr(scenes.StreamedSource, "map", pytest.fail)
    call("cluster a.tif --max-pixels 10").fails_with(1, "limit of 1,000", "--level")
