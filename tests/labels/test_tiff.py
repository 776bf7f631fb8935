"""Label TIFFs, as GDAL and ImageJ find them."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import rasterio
import rasterio.shutil
import tifffile
from numpy.testing import assert_array_equal
from rasterio.crs import CRS
from rasterio.rpc import RPC

from glscluster.image.options import PixelSize
from glscluster.image.windows import windows_over
from glscluster.labels.records import Provenance, Record
from glscluster.labels.tiff import LabelTiff
from glscluster.labels.tiles import LabelTiles
from tests.image.making import read
from tests.maps import land, save_map

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")

PIXELS, COVERS = land()
NAMES = ("water", "bare & <dry>", "forêt")


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def written(placement=None, tiles=None, names=()):
    tiles = tiles or LabelTiles.of(COVERS.astype("u1"))
    colours = np.arange(9, dtype="u1").reshape(3, 3)
    tiff = LabelTiff(tiles.with_overviews(), colours, placement, Record(Provenance()), names)
    with Path("labels.tif").open("wb") as file:
        tiff.write(file)
    if tiff.sidecar():
        Path("labels.tif.aux.xml").write_bytes(tiff.sidecar())
    return "labels.tif"


@pytest.mark.parametrize("dtype", ["u1", "u2"])
@pytest.mark.parametrize("tile", [None, (256, 128)])
def test_gdal_reads_the_labels_and_their_overview(dtype, tile):
    labels = np.random.default_rng(0).integers(4, size=(701, 603)).astype(dtype)
    tiles = LabelTiles(labels.shape, tile, labels.dtype)
    for window in windows_over(labels.shape, tiles.tile):
        tiles.put(window, labels[window])
    with rasterio.open(written(tiles=tiles)) as made:
        assert_array_equal(made.read(1), labels)
        assert_array_equal(made.read_masks(1) > 0, labels < 3)
    with rasterio.open("labels.tif", overview_level=0) as made:
        assert_array_equal(made.read(1), labels[::4, ::4])


def test_a_whole_image_has_no_tiles_and_both_sides_of_a_pixel():
    """ImageJ refuses a file with tiles in any directory, and calibrates by the resolution."""
    labels = np.zeros((600, 600), "u1")
    with tifffile.TiffFile(written(PixelSize(0.125, "um2", 2), LabelTiles.of(labels))) as tiff:
        assert [page.is_tiled for page in tiff.pages] == [False, False]
        assert tiff.pages.first.get_resolution("micrometer") == pytest.approx((2, 4))
    grid = read(save_map("a.tif", PIXELS, transform=rasterio.Affine(30, 0, 5e5, 0, -10, 5e6)))
    with tifffile.TiffFile(written(grid.placement)) as tiff:
        assert tiff.pages.first.get_resolution("centimeter") == pytest.approx((1 / 3000, 1 / 1000))
    assert not Path("labels.tif.aux.xml").exists()


@pytest.mark.parametrize("crs", [None, "+proj=eqearth +datum=WGS84"])
def test_gdal_lists_the_class_names(crs):
    placement = crs and read(save_map("a.tif", PIXELS, crs=crs)).placement
    # rasterio has no call for category names, but GDAL copies them into a VRT.
    rasterio.shutil.copy(written(placement, names=NAMES), "labels.vrt", driver="VRT")
    assert tuple(each.text for each in ElementTree.parse("labels.vrt").iter("Category")) == NAMES
    Path("labels.tif.aux.xml").unlink()
    with rasterio.open("labels.tif") as made:
        assert made.tags(1) == {f"CLASS_{label}": name for label, name in enumerate(NAMES)}


@pytest.mark.parametrize(
    "crs",
    [
        "+proj=eqearth +datum=WGS84",
        "+proj=ob_tran +o_proj=longlat +o_lat_p=40 +lon_0=10 +datum=WGS84",
        "EPSG:32633+5773",
        'LOCAL_CS["site",UNIT["metre",1]]',
    ],
)
def test_any_coordinate_system_is_the_sources(crs):
    transform = rasterio.Affine(0.1, 0, 5, 0, -0.1, 50)
    save_map("a.tif", PIXELS, crs=CRS.from_user_input(crs), transform=transform)
    with rasterio.open("a.tif") as source, rasterio.open(written(read("a.tif").placement)) as made:
        assert source.crs
        assert (made.crs, made.transform) == (source.crs, transform)


@pytest.mark.parametrize("where", [{}, {"rpb": True, "profile": "baseline"}])
def test_rpcs_are_the_sources_and_follow_the_level(where):
    one, linear = np.eye(20)[:2].tolist()
    rpcs = RPC(0, 500, 45, 0.1, one, linear, 34.5, 35, 10, 0.1, one, linear, 44.5, 45)
    save_map("a.tif", PIXELS, rpcs=rpcs, crs=None, transform=None, **where)
    tifffile.imwrite("a.tif.ovr", PIXELS[::2, ::2], photometric="minisblack", planarconfig="contig")
    with rasterio.open("a.tif") as source, rasterio.open(written(read("a.tif").placement)) as made:
        assert source.rpcs
        assert made.rpcs == source.rpcs
    with rasterio.open(written(read("a.tif", level=1).placement)) as made:
        assert (made.rpcs.line_off, made.rpcs.samp_scale) == (17, 22.5)
