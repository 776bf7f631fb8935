import os
import pickle
import socket
from pathlib import Path

import numpy as np
import pytest
import rasterio
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from rasterio import Affine

from glscluster.errors import InputError
from glscluster.image.windows import Window
from tests.image.making import (
    PIXELS,
    included,
    orientation,
    read,
    samples,
    tiff,
    with_alpha,
    write,
)
from tests.samples import save, stripes

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")

UTM = Affine(30, 0, 500_000, 0, -30, 4_000_000)
LEFT = stripes(True, False, False, dtype=bool)
EARTH = 510_065_621.724e6  # The area of the WGS 84 ellipsoid.


def raster(pixels, name="a.tif", crs="EPSG:32633", transform=UTM, mask=None, **options):
    bands = np.moveaxis(np.atleast_3d(pixels), 2, 0)
    count, height, width = bands.shape
    options |= {"count": count, "dtype": bands.dtype, "crs": crs, "transform": transform}
    with rasterio.open(name, "w", height=height, width=width, **options) as dataset:
        dataset.write(bands)
        if mask is not None:
            dataset.write_mask(mask)
    return name


def no_data(text):
    return [(42113, "s", 0, text)]


def total_area(path, **options):
    image = read(path, **options)
    assert image.placement.unit == "m2"
    return np.broadcast_to(image.placement.areas(Window.whole(image.shape)), image.shape).sum()


@pytest.fixture
def listener():
    """The address of a socket of our own, which nothing may connect to."""
    with socket.create_server(("127.0.0.1", 0)) as server, rasterio.Env(GDAL_HTTP_TIMEOUT="1"):
        yield f"http://127.0.0.1:{server.getsockname()[1]}/b.tif"
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize("dtype, value", [("i2", -9999), ("f4", -9999.9), ("u2", 65535)])
def test_a_pixel_that_lacks_any_band_in_use_is_excluded(dtype, value):
    pixels = stripes((1, 2, 3), (4, value, 6), (value,) * 3, dtype=dtype)
    path = tiff(pixels, photometric="rgb", extratags=no_data(str(value)))
    assert_array_equal(included(path), LEFT)
    assert included(path, bands=[1, 3])[0, ::10].tolist() == [True, True, False]


@pytest.mark.parametrize("text", ["-1.#INF", "", "nan", "1.#QNAN", "-3.40282346638529e+38"])
def test_odd_spellings_of_no_data_exclude_no_real_value(text):
    pixels = stripes(0, -1, 0.5, -np.inf, np.nan, dtype=np.float32)
    found = included(tiff(pixels, extratags=no_data(text)))
    assert found[0, ::10].tolist() == [True, True, True, False, False]


def test_no_data_is_of_the_stored_values_not_of_the_colours_shown():
    table = np.zeros((3, 256), np.uint16)
    table[:, 2] = 257
    for options in ({"colormap": table}, {"photometric": "miniswhite"}):
        path = tiff(stripes(2, 1, 1), extratags=no_data("1"), **options)
        assert_array_equal(included(path), LEFT)


@pytest.mark.parametrize("number, turns", [(1, 0), (3, 2), (6, -1), (8, 1)])
def test_a_mask_page_turns_with_its_image(number, turns):
    with tifffile.TiffWriter("a.tif") as file:
        file.write(PIXELS, extratags=orientation(number), metadata=None)
        file.write(LEFT, subfiletype=4, photometric="mask", metadata=None)
    assert_array_equal(included("a.tif"), np.rot90(LEFT, turns))
    assert read("a.tif").notices == []


@pytest.mark.parametrize("value", [-9999, -3.4e38])
def test_tiles_that_were_never_written_are_no_data(value):
    pixels = stripes(1.5, value, dtype=np.float32, width=16, height=16)
    path = raster(pixels, nodata=value, sparse_ok=True, tiled=True, blockxsize=16, blockysize=16)
    assert_array_equal(included(path), pixels == 1.5)


def test_colour_in_separate_jpeg_planes():
    pixels = PIXELS.repeat(4, axis=1)
    path = raster(pixels, compress="jpeg", interleave="band")
    assert_allclose(samples(path), pixels, atol=2)


def test_each_page_has_its_own_no_data():
    with tifffile.TiffWriter("a.tif") as file:
        for value in "12":
            file.write(stripes(1, 2), extratags=no_data(value), metadata=None)
    assert included("a.tif", page=1)[0, ::10].tolist() == [False, True]
    assert included("a.tif", page=2)[0, ::10].tolist() == [True, False]


@pytest.mark.parametrize("inside", [True, False])
def test_a_mask_in_or_beside_the_file_at_each_level(inside):
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=inside):
        path = raster(PIXELS, mask=LEFT)
        with rasterio.open(path, "r+") as dataset:
            dataset.build_overviews([2])
    assert Path("a.tif.msk").exists() != inside
    assert_array_equal(included(path), LEFT)
    assert_array_equal(included(path, level=1), LEFT[::2, ::2])
    assert read(path, level=1).placement.transform == Affine(60, 0, 500_000, 0, -60, 4_000_000)


def test_in_a_map_only_an_alpha_of_zero_excludes():
    path = raster(with_alpha(PIXELS, np.repeat([5, 100, 0], 10)))
    assert included(path)[0, ::10].tolist() == [True, True, False]
    assert not read(path).layout.has_alpha


@pytest.mark.parametrize(
    "name, driver, options",
    [
        ("a.tif", "GTiff", {}),
        ("a.img", "ENVI", {"interleave": "bil"}),
        ("a.jp2", "JP2OpenJPEG", {"reversible": True, "quality": 100}),
    ],
)
@pytest.mark.parametrize("count", [1, 2, 4, 6])
def test_a_scene_has_its_bands_grid_and_no_data(name, driver, options, count):
    pixels = stripes(range(1000, 1000 + count), [7] * count, [7] * count, dtype=np.uint16)
    image = read(raster(pixels, name, driver=driver, nodata=7, **options))
    assert image.layout.bands == tuple(range(1, count + 1))
    assert_array_equal(image.samples()[0, 0, :count], pixels[0, 0])
    assert_array_equal(image.included, LEFT)
    grid = pickle.loads(pickle.dumps(image.placement))
    assert (grid.crs.to_epsg(), grid.transform, grid.areas(Window(slice(0, 12), slice(0, 1)))) == (
        32633,
        UTM,
        900,
    )


def test_a_truncated_envi_scene():
    path = Path(raster(PIXELS, "a.img", driver="ENVI"))
    path.write_bytes(path.read_bytes()[:-10])
    with pytest.raises(InputError, match="truncated"):
        read(path)


@pytest.mark.parametrize(
    "name, world", [("a.png", "a.pgw"), ("a.jpg", "a.wld"), ("a.tif", "a.TFW")]
)
def test_a_world_file_places_it_but_names_no_unit(name, world):
    write(world, b"30\n0\n0\n-30\n500015\n3999985\n")
    grid = read(save(name, PIXELS)).placement
    assert (grid.transform, grid.crs, grid.unit) == (UTM, None, None)
    grid = read(name, pixel_size="30m").placement
    assert (grid.transform, grid.areas(Window(slice(0, 1), slice(0, 1))), grid.unit) == (
        UTM,
        900,
        "m2",
    )


def test_a_maps_pixels_stay_on_their_grid_whatever_its_orientation():
    write("a.tfw", b"30\n0\n0\n-30\n0\n0\n")
    assert_array_equal(samples(tiff(PIXELS, extratags=orientation(6))), PIXELS)


def test_areas_on_rotated_grids_and_in_feet():
    assert total_area(raster(PIXELS, transform=Affine(18, 24, 5e5, 24, -18, 4e6))) == 360 * 900
    feet = raster(PIXELS, crs="EPSG:2263", transform=Affine(10, 0, 1e6, 0, -10, 2e5))
    assert total_area(feet) == pytest.approx(360 * (10 * 1200 / 3937) ** 2)


def test_areas_are_of_the_ground_in_degrees_and_in_mercator():
    globe = np.ones((180, 360), np.uint8)
    path = raster(globe, crs="EPSG:4326", transform=Affine(1, 0, -180, 0, -1, 90))
    assert total_area(path) == pytest.approx(EARTH, rel=1e-4)
    grid = read(path).placement
    assert_allclose(grid.areas(Window(slice(89, 90), slice(0, 1))), 12_308.46e6, rtol=1e-4)
    assert_array_equal(
        grid.areas(Window(slice(20, 50), slice(0, 1))),
        grid.areas(Window(slice(0, 180), slice(0, 1)))[20:50],
    )
    # At 60 degrees north, Mercator's lengths are twice the ground's.
    path = raster(PIXELS, crs="EPSG:3857", transform=Affine(2, 0, 0, 0, -2, 8_399_738))
    assert total_area(path) == pytest.approx(360, rel=0.005)


def test_a_grid_that_reaches_past_the_earth_has_no_areas():
    crs = "+proj=ortho +ellps=WGS84"
    path = raster(PIXELS, crs=crs, transform=Affine(5e5, 0, -7e6, 0, -1e6, 7e6))
    assert read(path).placement.unit is None


@pytest.mark.parametrize("prefix", ["", "/vsicurl/"])
@pytest.mark.parametrize("name", ["a.tif", "a.tif.msk", "a.tif.ovr", "a.tif.MSK", "a.tif.msk.ovr"])
def test_a_file_that_points_to_an_address_is_refused(listener, prefix, name):
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=False):
        raster(PIXELS, mask=LEFT)
    source = f"<SimpleSource><SourceFilename>{prefix}{listener}</SourceFilename></SimpleSource>"
    Path(name).write_text(
        '<VRTDataset rasterXSize="30" rasterYSize="12">'
        '<Metadata><MDI key="INTERNAL_MASK_FLAGS_1">2</MDI></Metadata>'
        f'<VRTRasterBand dataType="Byte" band="1">{source}</VRTRasterBand></VRTDataset>'
    )
    with pytest.raises(InputError, match=r"not an image|network address"):
        read("a.tif")


@pytest.mark.parametrize("name", ["a.tif", "a.tif.msk"])
@pytest.mark.parametrize("inside", [True, False])
def test_overviews_at_an_address_are_refused(listener, name, inside):
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=False):
        raster(PIXELS, mask=LEFT)
    if inside:
        item = f'<Item name="OVERVIEW_FILE" domain="OVERVIEWS">{listener}</Item>'
        tiff(PIXELS, name, extratags=[(42112, "s", 0, f"<GDALMetadata>{item}</GDALMetadata>")])
    else:
        item = f'<Metadata domain="OVERVIEWS"><MDI key="OVERVIEW_FILE">{listener}</MDI></Metadata>'
        Path(f"{name}.aux.xml").write_text(f"<PAMDataset>{item}</PAMDataset>")
    with pytest.raises(InputError, match="network address"):
        read("a.tif")


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="there are no named pipes")
@pytest.mark.parametrize("name", ["a.tif.aux.xml", "a.tif.msk", "a.tfw"])
def test_a_pipe_beside_the_file_is_refused_at_once(name):
    os.mkfifo(name)
    with pytest.raises(InputError, match="not a regular file"):
        read(tiff(PIXELS))


@pytest.mark.parametrize("name", ["zip:a!b.tif", "a b?c#d.tif", "é.tif", "n" * 250 + ".tif"])
def test_odd_names(name):
    Path(raster(PIXELS)).rename(name)
    assert read(name).placement.transform == UTM
