import pickle
from pathlib import Path

import numpy as np
import pytest
import rasterio
from numpy.testing import assert_allclose, assert_array_equal
from rasterio import Affine

from glscluster.errors import InputError
from glscluster.image.formats.opening import open_image
from glscluster.image.formats.stacks import Stack
from glscluster.image.options import ReadingOptions
from glscluster.image.windows import windows_over
from tests.image.making import included, read, samples, write
from tests.maps import land, save_map
from tests.samples import save

BANDS = land(60, 90)[0]


def stack(*names):
    return Stack(tuple(map(Path, names)))


def band_file(name, pixels, side=10, left=500_000, top=5_000_000, **profile):
    profile = {"transform": Affine(side, 0, left, 0, -side, top)} | profile
    return save_map(name, np.atleast_3d(pixels), **profile)


def enlarged(pixels, factor):
    return pixels.repeat(factor, axis=0).repeat(factor, axis=1)


@pytest.mark.parametrize(
    "files, name, bands",
    [
        (["T33_0601_B02_10m.jp2", "T33_0601_B03_10m.jp2"], "T33_0601", ["B02", "B03"]),
        (["T33_B02_10m.jp2", "T33_B8A_20m.jp2"], "T33", ["B02", "B8A"]),
        (["plot/red.tif", "plot/red_edge.tif", "plot/nir.tif"], "plot", ["red", "red_edge", "nir"]),
        (["IMG_0001_1.tif", "IMG_0001_2.tif"], "IMG_0001", ["IMG_0001_1", "IMG_0001_2"]),
        (["cell.tif", "cell dapi.tif"], "cell", ["cell", "cell dapi"]),
        (["may/ndvi.tif", "june/ndvi.tif"], "ndvi", ["may", "june"]),
        (["2001/ndvi.tif", "2013/ndvi.tif"], "ndvi", ["2001_ndvi", "2013_ndvi"]),
        (["s/a/B1.tif", "s/a/B2.tif", "s/b/B1.tif"], "s", ["a_B1", "a_B2", "b_B1"]),
        (["s/dem.tif", "s/dem.png"], "dem", ["dem.tif", "dem.png"]),
    ],
)
def test_names(files, name, bands):
    source = pickle.loads(pickle.dumps(stack(*files)))
    assert (source.name, source.band_names) == (name, bands)
    assert hash(source) == hash(stack(*files))


def test_coarser_grids_are_brought_to_the_finest_whole_and_in_windows():
    coarse = BANDS[::2, ::2, 0].copy()
    coarse[3, 4] = 0
    coarsest = BANDS[::6, ::6, 2:4].astype("f4")
    band_file("x_B05.tif", coarse, 20, nodata=0)
    band_file("x_B02.tif", BANDS[..., 1])
    band_file("x_B09.tif", coarsest, 60)
    source = stack("x_B05.tif", "x_B02.tif", "x_B09.tif")
    expected = np.dstack([enlarged(coarse, 2), BANDS[..., 1], enlarged(coarsest, 6)])

    image = read(source)
    assert_array_equal(image.included, expected[..., 0] > 0)
    assert_array_equal(image.samples()[image.included], expected[image.included])
    assert image.layout.names == ("B05", "B02", "B09_1", "B09_2")
    assert image.placement.sides == (10, 10)
    assert included(source, bands=["B02", "B09_2"]).all()
    with open_image(source, ReadingOptions()) as opened:
        assert opened.segment_shape
        for window in windows_over((60, 90), (25, 47)):
            assert_array_equal(opened.decode(window=window).samples, expected[window])


def test_windows_cut_neither_strips_nor_tiles():
    band_file("a.tif", BANDS[..., 0], blockysize=2, compress="lzw")
    band_file("b.tif", BANDS[..., 1], tiled=True, blockxsize=32, blockysize=32)
    with open_image(stack("a.tif", "b.tif"), ReadingOptions()) as opened:
        assert opened.segment_shape == (32, 90)


def test_a_finer_grid_may_be_inset_by_part_of_a_pixel():
    coarse = BANDS[:5, :5, 0]
    band_file("b4.tif", coarse, 30)
    band_file("b8.tif", BANDS[:9, :9, 1], 15, left=500_007.5, top=4_999_992.5)
    assert_array_equal(samples(stack("b4.tif", "b8.tif"))[::2, ::2, 0], coarse)


def test_pixels_that_a_coarser_file_does_not_reach_are_excluded():
    band_file("a.tif", BANDS[:5, :6, 0])
    band_file("b.tif", BANDS[:2, :3, 1], 20)
    assert included(stack("a.tif", "b.tif")).all(axis=1).tolist() == [True] * 4 + [False]


def test_each_file_keeps_its_scale_mask_and_no_data():
    heights = np.full((60, 90), 7.25, "f4")
    heights[0] = -9999.9
    mask = np.indices((60, 90))[0] != 1
    band_file("height.tif", heights, nodata=-9999.9)
    with rasterio.open(band_file("red.tif", np.full((60, 90), 3000, "i4"), mask=mask), "r+") as red:
        red.scales = [1e-4]
        red.offsets = [-0.1]
    source = stack("height.tif", "red.tif")
    assert included(source)[:3, 0].tolist() == [False, False, True]
    assert_allclose(samples(source)[2, 0], (7.25, 0.2), rtol=1e-6)
    assert included(source, bands=["height"])[:3, 0].tolist() == [False, True, True]


@pytest.mark.parametrize(
    "names, options, shown",
    [
        ("blue green red", {}, (2, 1, 0)),
        ("red green blue", {}, None),
        ("blue green red", {"bands": "blue,green,red"}, None),
        ("blue coastal green nir red rededge1", {}, (4, 2, 0)),
        ("blue coastal green nir red rededge1", {"show": "nir,red,green"}, (3, 4, 2)),
        ("blue green nir swir", {}, (2, 1, 0)),
    ],
)
def test_bands_named_red_green_and_blue_are_shown_so(names, options, shown):
    files = [f"scene_{name}.tif" for name in names.split()]
    for file in files:
        band_file(file, BANDS[..., 0])
    assert read(stack(*files), **options).layout.shown == shown


def test_pictures_of_one_size_are_channels_less_their_alpha():
    grey = (BANDS[..., :2] // 16).astype("u1")
    alpha = np.where(grey[..., 0] > 90, 255, 0).astype("u1")
    save("dapi.png", grey[..., 0])
    save("gfp.png", np.dstack([grey[..., 1], alpha]))
    image = read(stack("dapi.png", "gfp.png"))
    assert_array_equal(image.included, alpha > 0)
    assert_array_equal(image.samples()[alpha > 0], grey[alpha > 0])


@pytest.mark.parametrize(
    "make, words",
    [
        (lambda: band_file("b.tif", BANDS, crs="EPSG:32634"), "UTM zone 34N, but a.tif is in"),
        (
            lambda: band_file("b.tif", BANDS, left=500_010),
            "does not cover the same ground as a.tif",
        ),
        (lambda: band_file("b.tif", BANDS[:30]), "does not cover the same ground"),
        (lambda: band_file("b.tif", BANDS, transform=Affine(8, 6, 5e5, 6, -8, 5e6)), "rotated"),
        (
            lambda: save("b.tif", BANDS[:30, :45, 0]),
            "its size is 45x30, but that of a.tif is 90x60",
        ),
        (lambda: write("b.tif", b"hello"), "not an image"),
        (lambda: write("b.tif", Path("a.tif").read_bytes()[:-3000] + b"\xff" * 3000), "damaged"),
        (lambda: None, "no such file"),
    ],
)
def test_a_file_that_cannot_be_stacked_is_named(make, words):
    band_file("a.tif", BANDS, compress="deflate")
    make()
    with pytest.raises(InputError, match=f"^b.tif: .*{words}"):
        read(stack("a.tif", "b.tif"))


def test_maps_of_the_same_ground_share_a_footprint():
    footprints = [
        read(path).placement.footprint
        for path in (
            band_file("a.tif", BANDS),
            band_file("b.jp2", BANDS[::2, ::2, 0], 20, driver="JP2OpenJPEG"),
            band_file("c.tif", BANDS, left=500_010),
            band_file("d.tif", BANDS, crs="EPSG:32634"),
        )
    ]
    assert [footprints.index(each) for each in footprints] == [0, 0, 2, 3]


@pytest.mark.parametrize(
    "make_unused",
    [
        lambda: band_file("x_B8.tif", np.ones((120, 180), "u1"), 5, left=499_997.5),
        lambda: band_file("x_B8.tif", np.ones((60, 90), "f4"), crs="EPSG:32634"),
        lambda: save("x_B8.png", np.ones((7, 9), "u2")),
    ],
)
def test_a_file_that_is_not_in_use_decides_neither_grid_nor_type(make_unused):
    pixels = (BANDS[..., :3] // 16).astype("u1")
    band_file("x_B2.tif", pixels[..., 0])
    band_file("x_B9.tif", pixels[..., 1:])
    source = stack("x_B2.tif", make_unused(), "x_B9.tif")
    image = read(source, bands=["B9_2", "B2"])
    assert_array_equal(image.samples(), pixels[..., [2, 0]])
    assert (image.layout.bands, image.scale.depth) == ((4, 1), "8-bit")
    assert image.placement.sides == (10, 10)
    with open_image(source, ReadingOptions(bands=[3])) as opened:
        window = windows_over((60, 90), (25, 47))[-1]
        assert_array_equal(opened.decode(window=window).samples[..., 2], pixels[window][..., 1])
