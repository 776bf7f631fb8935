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
from glscluster.image.formats import maps
from glscluster.image.formats.opening import open_image
from glscluster.image.options import ReadingOptions
from glscluster.image.windows import Window
from tests.image.making import (
    PIXELS,
    included,
    orientation,
    read,
    samples,
    shown,
    tiff,
    with_alpha,
    write,
)
from tests.maps import land
from tests.samples import photo, save, stripes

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


@pytest.mark.parametrize(
    "unit, area", [('"metre",1', 0.25), ('"foot",0.3048', 0.25 * 0.3048**2), ('"unknown",1', None)]
)
def test_a_sites_own_grid_has_areas_or_a_note(unit, area):
    write("a.pgw", b"1\n0\n0\n-0.25\n0\n0\n")
    crs = f'<SRS>LOCAL_CS["site",UNIT[{unit}]]</SRS>'
    Path("a.png.aux.xml").write_text(f"<PAMDataset>{crs}</PAMDataset>")
    image = read(save("a.png", PIXELS))
    if area:
        assert total_area("a.png") == pytest.approx(360 * area)
        assert image.placement.sides == pytest.approx((2 * area**0.5, area**0.5 / 2))
    else:
        assert image.placement.unit is None
    assert any("unit is unknown" in note for note in image.notices) == (area is None)


def test_a_pixel_in_degrees_is_oblong():
    path = raster(PIXELS, crs="EPSG:4326", transform=Affine(1e-4, 0, 10, 0, -1e-4, 60))
    assert read(path).placement.sides == pytest.approx((5.580, 11.141), rel=1e-3)
    path = raster(PIXELS, crs="EPSG:4326", transform=Affine(1, 0, 10, 0, -1, 60))
    assert read(path).placement.sides is None


def by_gdal(path, **options):
    with rasterio.open(path, **options) as dataset:
        return np.moveaxis(dataset.read(), 0, 2)


UNPLACED = {"crs": None, "transform": None}


@pytest.mark.parametrize("placing", [{}, UNPLACED])
@pytest.mark.parametrize("compress", ["lerc", "lerc_zstd"])
def test_nan_survives_lerc_in_a_file_and_in_memory(compress, placing):
    path = raster(np.where(LEFT, 319.5, np.nan).astype("f4"), compress=compress, **placing)
    for source in (path, Path(path).read_bytes()):
        assert_array_equal(included(source), LEFT)
        assert samples(source)[0, 0, 0] == 319.5


@pytest.mark.parametrize("placing", [{}, UNPLACED])
@pytest.mark.parametrize("count", [2, 3, 4])
def test_jpeg_bands_are_not_taken_for_ycbcr(count, placing):
    pixels = (land()[0][..., :count] // 12).astype("u1")
    path = raster(pixels, compress="jpeg", photometric="minisblack", **placing)
    assert_array_equal(samples(path), by_gdal(path))


def test_an_orthophoto_is_decoded_by_the_faster_library_and_masked_by_gdal(monkeypatch):
    ramps = np.dstack([*np.indices((70, 90)), np.full((70, 90), 99)]).astype("u1") + 60
    kept = ramps[..., 0] > 70
    options = {"tiled": True, "blockxsize": 32, "blockysize": 32, "photometric": "ycbcr"}
    path = raster(ramps, mask=kept, compress="jpeg", **options)
    monkeypatch.setattr(maps.Raster, "read", pytest.fail)
    monkeypatch.setattr(maps, "BYTES_PER_READ", 4000)
    assert_array_equal(included(path), kept)
    # libjpeg 9 and libjpeg-turbo upsample chroma a little differently.
    assert_allclose(samples(path)[kept], by_gdal(path)[kept].astype(int), atol=4)


def test_a_map_in_memory_has_its_grid_and_no_data():
    image = read(Path(raster(stripes(5, 7, 7), nodata=7)).read_bytes())
    assert image.placement.transform == UTM
    assert_array_equal(image.included, LEFT)


@pytest.mark.parametrize(
    "name, options",
    [
        ("a.tif", {}),
        ("a.tif", UNPLACED),
        ("a.img", {"driver": "ENVI"}),
        ("a.jp2", {"reversible": True, "quality": 100}),
    ],
)
def test_declared_scales_offsets_and_names(name, options):
    counts = stripes((3000, 1500, 1000), (0, 0, 0), (0, 0, 0), dtype=np.uint16)
    options = {"height": 12, "width": 30, "crs": "EPSG:32633", "transform": UTM} | options
    with rasterio.open(name, "w", count=3, dtype="uint16", nodata=0, **options) as dataset:
        dataset.write(np.moveaxis(counts, 2, 0))
        dataset.scales = (1e-4, 1e-4, 2)
        dataset.offsets = (-0.1, -0.1, 0)
        dataset.descriptions = ("B4", "B8", "height")
    image = read(name)
    assert_allclose(image.samples()[0, 0], (0.2, 0.05, 2000), rtol=1e-6)
    assert_array_equal(image.included, LEFT)
    assert image.layout.names == ("B4", "B8", "height")
    assert_allclose(samples(name, bands=["height", "B4"])[0, 0, :2], (2000, 0.2), rtol=1e-6)


def test_a_pictures_sidecar_may_declare_a_scale_and_a_name():
    band = "<Description>depth</Description><Offset>-1</Offset><Scale>0.5</Scale>"
    band = f'<PAMRasterBand band="1">{band}</PAMRasterBand>'
    Path("a.png.aux.xml").write_text(f"<PAMDataset>{band}</PAMDataset>")
    image = read(save("a.png", stripes(9, 0, 0), transparency=0))
    assert (image.samples()[0, 0, 0], image.layout.names) == (3.5, ("depth",))
    assert_array_equal(image.included, LEFT)


def test_envis_placeholders_are_no_names():
    assert read(raster(land()[0], "a.img", driver="ENVI")).layout.names == ()


def test_a_given_no_data_value_is_an_index_of_a_palette():
    path = raster(stripes(1, 0, 0), photometric="palette")
    with rasterio.open(path, "r+") as dataset:
        dataset.write_colormap(1, {0: (9, 9, 9), 1: (255, 0, 0)})
    assert_array_equal(included(path, nodata=0), LEFT)
    assert samples(path)[0, ::10].tolist() == [[255, 0, 0], [9, 9, 9], [9, 9, 9]]


@pytest.mark.parametrize("placing", [{}, UNPLACED])
def test_a_jpeg_2000_alpha_of_one_bit(placing):
    pixels = with_alpha(PIXELS, 255 * LEFT)
    options = {"reversible": True, "quality": 100, "alpha": True, "1bit_alpha": True}
    path = raster(pixels, "a.jp2", **options, **placing)
    assert_array_equal(included(path), LEFT)
    assert_array_equal(samples(path)[LEFT], PIXELS[LEFT])


@pytest.mark.parametrize("start", [b"BM", b"P5\n", b"\xff\xd8\xff", b"II*\0"])
def test_a_raw_scene_may_start_like_any_format(start):
    pixels = np.frombuffer(start.ljust(600, b"x"), np.uint8).reshape(20, 30)
    assert_array_equal(samples(raster(pixels, "a.bsq", driver="ENVI"))[..., 0], pixels)


def test_another_files_header_does_not_claim_a_picture():
    raster(land()[0], "a.img", driver="ENVI")
    assert_array_equal(samples(save("a.png", PIXELS)), PIXELS)


@pytest.mark.parametrize("name, dtype", [("a.bil", "i2"), ("a.bil", "f4"), ("a.flt", "f4")])
def test_a_raw_scene_with_esris_header(name, dtype):
    path = Path(raster(stripes(12, -9999, -9999, dtype=dtype), name, driver="EHdr", nodata=-9999))
    image = read(path)
    assert (image.samples()[0, 0, 0], image.placement.transform) == (12, UTM)
    assert_array_equal(image.included, LEFT)
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(InputError, match="truncated"):
        read(path)


@pytest.mark.parametrize(
    "name, is_external, placing",
    [("a.tif", False, {}), ("a.tif", True, {}), ("a.tif", True, UNPLACED), ("a.png", True, {})],
)
def test_levels_are_gdals_overviews(name, is_external, placing):
    path = raster(photo(), "b.tif" if name == "a.png" else name, **placing)
    with rasterio.Env(TIFF_USE_OVR=is_external), rasterio.open(path, "r+") as dataset:
        dataset.build_overviews([8, 20])
    if name == "a.png":
        save(name, photo())
        Path("b.tif.ovr").rename("a.png.ovr")
    for level in (1, 2):
        assert_array_equal(samples(name, level=level), by_gdal(name, overview_level=level - 1))
    with pytest.raises(InputError, match="its last is 2"):
        read(name, level=3)


@pytest.mark.parametrize("placing", [{}, UNPLACED])
def test_a_jpeg_2000_files_resolutions_are_levels(placing):
    path = raster(photo().repeat(4, axis=0).repeat(4, axis=1), "a.jp2", **placing)
    assert_array_equal(samples(path, level=1), by_gdal(path, overview_level=0))
    assert samples(path, level=1).shape == (160, 240, 3)


def test_an_overview_with_no_mask_takes_that_of_the_full_size():
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True):
        path = raster(PIXELS, mask=LEFT)
    tiff(PIXELS[::2, ::2], "a.tif.ovr")
    assert_array_equal(included(path, level=1), LEFT[::2, ::2])


@pytest.mark.parametrize(
    "name, options",
    [
        ("a.tif", {"tiled": True, "blockxsize": 16, "blockysize": 16, "compress": "lzw"}),
        ("a.tif", {"interleave": "band", "blockysize": 70}),
        ("a.img", {"driver": "ENVI", "interleave": "bip"}),
        ("a.jp2", {"reversible": True, "quality": 100, "blockxsize": 32, "blockysize": 32}),
    ],
)
def test_a_map_is_the_same_whole_and_in_a_window(name, options, monkeypatch):
    monkeypatch.setattr(maps, "BYTES_PER_READ", 13_000)
    pixels = land()[0]
    window = Window(slice(9, 61), slice(21, 90))
    with open_image(raster(pixels, name, **options), ReadingOptions()) as opened:
        assert opened.segment_shape[0] <= 32
        assert_array_equal(opened.decode().samples, pixels)
        assert_array_equal(opened.decode(window=window).samples, pixels[window])


@pytest.mark.parametrize("interleave", ["band", "pixel"])
def test_many_bands(interleave):
    pixels = np.tile(land()[0], 4) + np.arange(24, dtype="u2")
    assert_array_equal(samples(raster(pixels, interleave=interleave)), pixels)


@pytest.mark.parametrize("bits, values", [(1, [255, 0]), (8, [0, 255])])
def test_a_min_is_white_map_is_shown_inverted(bits, values):
    path = raster(stripes(0, 2**bits - 1), photometric="miniswhite", nbits=bits)
    assert samples(path)[0, ::10, 0].tolist() == values
    assert shown(path)[0, ::10, 0].tolist() == [255, 0]


def test_a_damaged_or_truncated_map_says_so():
    path = Path(raster(land()[0], compress="deflate"))
    content = path.read_bytes()
    path.write_bytes(content[:-3000] + b"\xff" * 3000)
    with pytest.raises(InputError, match=r"damaged.*failed"):
        read(path)
    path.write_bytes(content[:-500])
    with pytest.raises(InputError, match="the file is truncated"):
        read(path)


def test_complex_samples_are_refused():
    with pytest.raises(InputError, match="not real numbers"):
        read(raster(PIXELS.astype("c8")))


@pytest.mark.parametrize("level", [0, 1])
def test_a_map_in_memory_may_not_point_to_an_address(listener, level):
    item = f'<Item name="OVERVIEW_FILE" domain="OVERVIEWS">{listener}</Item>'
    path = tiff(PIXELS, extratags=[(42112, "s", 0, f"<GDALMetadata>{item}</GDALMetadata>")])
    with pytest.raises(InputError, match="network address"):
        read(Path(path).read_bytes(), level=level)


def test_a_coordinate_system_at_an_address_is_not_fetched(listener):
    Path("a.tif.aux.xml").write_text(f"<PAMDataset><SRS>{listener}</SRS></PAMDataset>")
    assert_array_equal(samples(tiff(PIXELS)), PIXELS)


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
@pytest.mark.parametrize("name", ["a.tif.aux.xml", "a.tif.msk", "a.tfw", "a.RPB", "a_rpc.txt"])
def test_a_pipe_beside_the_file_is_refused_at_once(name):
    os.mkfifo(name)
    with pytest.raises(InputError, match="not a regular file"):
        read(tiff(PIXELS))


@pytest.mark.parametrize("name", ["zip:a!b.tif", "a b?c#d.tif", "é.tif", "n" * 250 + ".tif"])
def test_odd_names(name):
    Path(raster(PIXELS)).rename(name)
    assert read(name).placement.transform == UTM


def test_a_palette_with_alpha_has_the_same_bands_in_every_window():
    indices = np.tile(np.uint8([0, 1]), (64, 32))
    alpha = np.full_like(indices, 255)
    alpha[40:, 40:] = 0
    profile = {"count": 2, "width": 64, "height": 64, "dtype": "uint8", "crs": "EPSG:32633"}
    transform = rasterio.Affine(10, 0, 5e5, 0, -10, 5e6)
    with rasterio.open("a.tif", "w", transform=transform, alpha="yes", **profile) as file:
        file.write_colormap(1, {0: (200, 0, 0), 1: (0, 0, 200)})
        file.write(np.stack([indices, alpha]))
    assert_array_equal(included("a.tif"), alpha > 0)
    assert samples("a.tif")[0, :2].tolist() == [[200, 0, 0], [0, 0, 200]]
    window = Window.whole((32, 32))
    with open_image("a.tif", ReadingOptions()) as opened:
        assert_array_equal(opened.decode(window=window).samples, opened.decode().samples[window])
