"""Outputs land on the source's grid, and areas are in real units."""

import errno
import os
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rasterio
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from rasterio import Affine
from rasterio.control import GroundControlPoint
from rasterio.transform import from_origin

import glscluster
from glscluster.labels.tiff import LabelTiff
from tests.maps import UTM, land, save_map
from tests.samples import photo, rows, save, snapshot, tallied

PIXELS = 70 * 90
FOOT = 1200 / 3937
GRIDS = {
    "metres": (UTM, 900 * PIXELS),
    "rotated": ({"transform": UTM["transform"] @ Affine.rotation(25)}, 900 * PIXELS),
    "feet": (
        {"crs": "EPSG:2263", "transform": from_origin(1e6, 2e5, 10, 10)},
        100 * FOOT**2 * PIXELS,
    ),
    # From the equator to 70 degrees north, a quarter of the way round: the zone's closed formula.
    "degrees": ({"crs": "EPSG:4326", "transform": from_origin(0, 70, 1, 1)}, None),
}


def zone_area(degrees):
    b, e, sine = 6356752.314245, 0.0818191908426, np.sin(np.radians(degrees))
    return np.pi * b**2 * (sine / (1 - (e * sine) ** 2) + np.arctanh(e * sine) / e)


@pytest.mark.parametrize("streamed", ["", "--max-pixels 10"])
@pytest.mark.parametrize("grid", GRIDS)
def test_the_map_lands_on_the_grid_and_its_areas_add_up(ok, grid, streamed):
    profile, area = GRIDS[grid]
    save_map("scene.tif", land()[0], **profile)
    (summary,) = ok(f"cluster scene.tif -k 3 {streamed}")
    with rasterio.open("scene.tif") as source, rasterio.open("clustered/scene.labels.tif") as made:
        assert (made.crs, made.transform, made.shape) == (source.crs, source.transform, (70, 90))
        assert (made.nodata, made.profile["tiled"], made.profile["compress"]) == (
            3,
            bool(streamed),
            "deflate",
        )
        assert_array_equal(made.read(1), land()[1])
        colours = ["#" + bytes(made.colormap(1)[n][:3]).hex() for n in range(3)]
    assert colours == [cluster["hex"] for cluster in summary["clusters"]]
    table = pd.read_csv("clustered/clusters.csv")
    assert table.area.sum() == pytest.approx(area or zone_area(70) / 4, rel=1e-4)
    assert set(table.area_unit) == {"m2"}
    assert_allclose(table.center_6, [each["center"][5] for each in summary["clusters"]])


def test_northern_pixels_in_degrees_are_smaller(tmp_path):
    halves = np.repeat([10, 200], 35).astype("u1")[:, None, None].repeat(90, axis=1)
    result = glscluster.cluster(save_map(tmp_path / "a.tif", halves, **GRIDS["degrees"][0]), 2)
    expected = np.array([zone_area(70) - zone_area(35), zone_area(35)]) / 4
    assert_allclose(result.areas, expected, rtol=1e-4)


def test_a_no_data_border_has_no_area_and_stays_no_data(ok):
    pixels = land()[0]
    pixels[:10] = 0
    save_map("scene.tif", pixels, nodata=0)
    (summary,) = ok("cluster scene.tif -k 3 -o map.tif")
    assert sum(each["area"] for each in summary["clusters"]) == 900 * 60 * 90
    with rasterio.open("map.tif") as made:
        assert_array_equal(made.read_masks(1) > 0, pixels[..., 0] > 0)
    assert sorted(path.name for path in Path().iterdir()) == ["map.tif", "scene.tif"]
    assert tallied(ok("evaluate scene.tif map.tif")[0]["metrics"]) == pytest.approx(
        summary["metrics"]
    )


def test_a_world_file_and_control_points_are_carried_over(ok):
    save("a.png", photo())
    Path("a.pgw").write_text("2\n0\n0\n-2\n101\n199\n")
    points = [GroundControlPoint(*each) for each in [(0, 0, 5, 50), (0, 9, 6, 50), (9, 0, 5, 49)]]
    save_map("b.tif", land()[0], gcps=points, crs="EPSG:4326")
    ok("cluster a.png b.tif -k 3")
    with rasterio.open("clustered/a.labels.tif") as made:
        assert made.transform == from_origin(100, 200, 2, 2)
    with rasterio.open("clustered/b.labels.tif") as made:
        assert ([(p.col, p.x) for p in made.gcps[0]], made.gcps[1]) == (
            [(0, 5), (9, 6), (0, 5)],
            "EPSG:4326",
        )


def test_resume_restores_a_missing_map_and_maps_are_no_inputs(ok):
    Path("in").mkdir()
    save_map("in/scene.tif", land()[0])
    ok("cluster in -k 3")
    before = snapshot("clustered")
    assert ok("cluster in -k 3 --resume")[0]["seconds"] is None
    Path("clustered/scene.labels.tif").rename("in/copy.tif")
    assert [each["seconds"] is None for each in ok("cluster in -k 3 --resume")] == [False]
    assert snapshot("clustered") == before


def test_a_full_disk_leaves_no_part_of_a_map(call, monkeypatch):
    def filling_up(_, file):
        file.write(b"II*\0")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(LabelTiff, "write", filling_up)
    call("cluster -k 3", save_map("scene.tif", land()[0])).fails_with(1, "no space left")
    assert not [path for path in Path("clustered").iterdir() if path.suffix in (".tif", ".part")]


def test_a_map_reaches_another_process_as_its_bytes(tmp_path):
    result = glscluster.cluster(save_map(tmp_path / "a.tif", land()[0]), 3)
    result.save(tmp_path / "b.tif")
    sent = pickle.dumps(result.encode(".tif", result.record(result.request.provenance())))
    assert pickle.loads(sent) == (tmp_path / "b.tif").read_bytes()


def test_a_clusters_area_over_time(ok):
    frames = np.full((20, 2, 30, 40), 100, np.uint16)
    for time, frame in enumerate(frames):
        frame[1, :10, : 10 + time] = 3000
    details = {"axes": "TCYX", "unit": "um"}
    tifffile.imwrite("cell.tif", frames, imagej=True, resolution=(2, 2), metadata=details)
    ok("cluster cell.tif -k 2 --page all --shared-palette")
    bright = pd.read_csv("clustered/clusters.csv").query("index == 1")
    assert bright.page.tolist() == list(range(1, 21))
    assert bright.area.tolist() == [0.25 * 10 * (10 + time) for time in range(20)]
    assert set(bright.area_unit) == {"um2"}


def test_print_resolution_is_no_pixel_size_and_a_given_one_is(call, ok):
    save("a.tif", photo(), dpi=(300, 300))
    assert "area" not in ok("cluster a.tif -k 1")[0]["clusters"][0]
    assert ok("cluster a.tif -k 1 --pixel-size 0.5um")[0]["clusters"][0]["area"] == 120 * 80 / 4
    assert "Area, ha" in call("cluster a.tif -k 1 --pixel-size 30m").out
    assert Image.open("clustered/a.png").size == (120, 80)


def test_unlike_bands_in_a_batch_are_named_and_the_report_has_spectra(call):
    Path("in").mkdir()
    for name, bands in (("a", 6), ("b", 6), ("c", 5)):
        save_map(f"in/{name}.tif", land()[0][..., :bands])
    assert "in/c.tif: it has 5 bands, and in/a.tif has 6" in call("cluster in --report r.html").err
    assert Path("r.html").read_text().count("<svg") == 3
    call("cluster in --shared-palette").fails_with(1, "in/c.tif", "5 bands", "in/a.tif")
    assert {row["image"] for row in rows("clustered/metrics.csv") if row["error"]} == {"in/c.tif"}
