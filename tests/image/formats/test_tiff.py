from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps

from glscluster.errors import InputError
from glscluster.image.options import ReadingOptions
from glscluster.image.source import decode, read_header
from glscluster.image.windows import Window
from tests.image.making import (
    ADOBE_RGB,
    D65,
    DEEP,
    MUTED,
    PIXELS,
    SRGB,
    in_srgb,
    included,
    orientation,
    read,
    retagged,
    samples,
    shown,
    tiff,
    with_alpha,
    write,
)
from tests.samples import BLUE, GREEN, RED, save, stripes

STACK = np.random.default_rng(0).integers(60000, size=(2, 3, 5, 12, 20), dtype=np.uint16)


def planar(pixels, **options):
    return tiff(np.moveaxis(pixels, 2, 0), planarconfig="separate", **options)


def packed(pixels, bits, **options):
    """Samples of under 8 bits, with each line padded to whole bytes."""
    lines = np.unpackbits(pixels[..., None], axis=-1)[..., -bits:].reshape(len(pixels), -1)
    content = np.packbits(lines, axis=1).tobytes()
    name = tiff(
        np.frombuffer(content.ljust(pixels.size), np.uint8).reshape(pixels.shape), **options
    )
    depths = (bits,) * 3 if pixels.ndim == 3 else bits
    return retagged(name, BitsPerSample=depths, StripByteCounts=len(content))


def colour_table(factor=257, length=256):
    table = np.zeros((3, length), np.uint16)
    table[:, :3] = np.transpose([BLUE, RED, GREEN]) * factor
    return table


@pytest.mark.parametrize(
    "make",
    [
        lambda: tiff(DEEP, compression="lzw"),
        lambda: tiff(DEEP, byteorder=">"),
        lambda: tiff(DEEP, tile=(16, 16), bigtiff=True),
        lambda: planar(DEEP, photometric="rgb"),
        lambda: tiff(with_alpha(DEEP, 0), photometric="rgb", extrasamples=["unspecified"]),
        lambda: tiff(with_alpha(65535 - DEEP, 0), photometric="separated"),
    ],
)
def test_sixteen_bit_colour_keeps_every_bit(make):
    assert_array_equal(samples(make()), DEEP)


@pytest.mark.parametrize("compression", ["jpeg2000", "webp", "lerc", "zstd", "png", "packbits"])
def test_compressions(compression):
    assert_array_equal(samples(tiff(PIXELS, compression=compression)), PIXELS)


@pytest.mark.parametrize("compression", ["group3", "group4", "tiff_ccitt"])
def test_fax_compressions(compression):
    path = save("a.tif", stripes(True, False, dtype=bool), compression=compression)
    assert_array_equal(samples(path)[..., 0], stripes(255, 0))


@pytest.mark.parametrize("bits", range(2, 8))
def test_shallow_grey_fills_the_range(bits):
    values = np.arange(2**bits, dtype=np.uint8)[None].repeat(3, axis=0)
    expected = values * (255 / (2**bits - 1))
    assert_allclose(samples(packed(values, bits))[..., 0], expected, atol=0.5)
    inverted = packed(values, bits, photometric="miniswhite")
    assert_allclose(samples(inverted)[..., 0], 255 - expected, atol=0.5)


@pytest.mark.parametrize("bits, step", [(2, 85), (4, 17)])
def test_shallow_colour(bits, step):
    assert_array_equal(samples(packed(PIXELS // step, bits)), PIXELS // step * step)


@pytest.mark.parametrize("dtype, high", [("u1", 200), ("u2", 60000), ("i2", 30000), ("f4", 5e4)])
@pytest.mark.parametrize("imagej", [False, True])
def test_white_as_zero_keeps_its_values_and_is_shown_inverted(dtype, high, imagej):
    grey = stripes(30, high, dtype=dtype)
    path = retagged(tiff(grey, imagej=imagej), PhotometricInterpretation=0)
    assert_array_equal(samples(path)[..., 0], grey)
    assert_allclose(shown(path), 255 - shown(grey), atol=1)


def test_white_as_zero_inverts_the_grey_and_not_the_alpha():
    grey = with_alpha(stripes(1000, 60000, dtype=np.uint16), 65535)
    path = tiff(grey, photometric="miniswhite", extrasamples=["unassalpha"])
    assert samples(path)[0, ::10, 0].tolist() == [1000, 60000]
    assert shown(path)[0, ::10, 0].tolist() == [251, 22]


@pytest.mark.parametrize("factor", [257, 256, 1])
@pytest.mark.parametrize("options", [{}, {"bigtiff": True}, {"compression": "zstd"}])
def test_a_colour_table_in_words_or_bytes_and_its_indices(factor, options):
    path = tiff(stripes(0, 1, 2), colormap=colour_table(factor), **options)
    assert_array_equal(samples(path), PIXELS)
    indices = decode(path, ReadingOptions(), indices=True)
    assert_array_equal(indices.samples[..., 0], stripes(0, 1, 2))


def test_colour_tables_of_other_depths_or_with_alpha():
    deep = tiff(stripes(0, 1, 2, dtype=np.uint16), colormap=colour_table(length=65536))
    assert_array_equal(samples(deep), PIXELS)
    shallow = packed(stripes(0, 1, 2), 4, colormap=colour_table())
    assert_array_equal(samples(shallow), PIXELS)
    picture = Image.fromarray(with_alpha(stripes(0, 1, 2), np.repeat([255, 255, 0], 10)))
    picture.putpalette([*BLUE, *RED, *GREEN])
    picture.save("a.tif")
    assert_array_equal(samples("a.tif")[:, :20], PIXELS[:, :20])
    assert included("a.tif")[0, ::10].tolist() == [True, True, False]


@pytest.mark.parametrize("make", [tiff, planar])
@pytest.mark.parametrize("photometric", ["cielab", "icclab"])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_lab(make, photometric, dtype):
    white = np.iinfo(dtype).max
    profiles = imagecodecs.cms_profile("srgb"), imagecodecs.cms_profile("lab4")
    spaces = {"colorspace": "rgb", "outcolorspace": "lab", "outdtype": float}
    lab = imagecodecs.cms_transform(MUTED / 255, *profiles, **spaces)
    step = (white + 1) / 256 if photometric == "cielab" else white / 255
    offset = 0 if photometric == "cielab" else 128
    stored = np.rint((lab + np.array([0, offset, offset])) * [white / 100, step, step])
    path = make(stored.astype(int).astype(dtype), photometric=photometric)
    assert_allclose(samples(path) * (255 / white), MUTED, atol=2 if white == 255 else 0.1)


@pytest.mark.parametrize("number", range(1, 9))
@pytest.mark.parametrize(
    "make, options",
    [(tiff, {}), (planar, {}), (planar, {"compression": "jpeg", "bigtiff": True})],
)
def test_ycbcr_in_every_orientation(make, options, number):
    pixels = MUTED.copy()
    pixels[:16, :32] = 128
    ycbcr = np.asarray(Image.fromarray(pixels).convert("YCbCr"))
    tags = orientation(number)
    path = make(ycbcr, photometric="ycbcr", subsampling=(1, 1), extratags=tags, **options)
    expected = Image.fromarray(pixels)
    expected.getexif()[274] = number
    assert_allclose(samples(path), ImageOps.exif_transpose(expected), atol=4)


def test_chromaticities_and_a_transfer_function():
    def tags(primaries):
        ratios = [part for x in (*D65, *primaries) for part in (round(x * 10_000), 10_000)]
        return [(318, "2I", 2, ratios[:4]), (319, "2I", 6, ratios[4:])]

    curve = [(301, "H", 256, np.rint(65535 * np.linspace(0, 1, 256) ** 1.8).astype(int).tolist())]
    assert_array_equal(samples(tiff(MUTED, extratags=tags(SRGB))), MUTED)
    for extra, expected in [
        (tags(ADOBE_RGB), in_srgb(MUTED, ADOBE_RGB)),
        (tags(ADOBE_RGB) + curve, in_srgb(MUTED, ADOBE_RGB, 1.8)),
        (curve, in_srgb(MUTED, SRGB, 1.8)),
    ]:
        assert_allclose(samples(tiff(MUTED, extratags=extra)), expected, atol=1)


def test_a_cameras_mark_for_adobe_rgb():
    save("a.tif", MUTED, tiffinfo={0x8769: {0xA001: 0xFFFF, 0xA005: {1: "R03"}}})
    assert_allclose(samples("a.tif"), in_srgb(MUTED, ADOBE_RGB, 2.2), atol=1)


def test_premultiplied_alpha():
    pixels = with_alpha(stripes((30000, 15000, 0), dtype=np.uint16), 49151)
    path = tiff(pixels, photometric="rgb", extrasamples=["assocalpha"])
    assert samples(path)[0, 0].tolist() == [40000, 20000, 0, 191]


@pytest.mark.parametrize("make", [lambda *a, **k: tiff(*a, planarconfig="contig", **k), planar])
def test_bands_with_no_colour_meaning_are_all_used(make):
    pixels = stripes(range(10, 70, 10), range(110, 170, 10))
    path = make(pixels, photometric="minisblack")
    assert_array_equal(samples(path), pixels)
    with pytest.raises(InputError, match="only 6"):
        read(path, bands=[7])
    for bands, first in (([4, 3, 2], [40, 30, 20]), ([6], [60, 60, 60]), ([1, 2], [10, 20])):
        assert samples(path, bands=bands)[0, 0].tolist() == first


def test_bands_beside_colour_get_a_note():
    path = tiff(with_alpha(PIXELS, 0), photometric="rgb", extrasamples=["unspecified"])
    assert "1 further band" in read(path).notices[0]


def test_samples_that_are_no_colours_are_refused():
    with pytest.raises(InputError, match="real numbers"):
        read(tiff(np.zeros((5, 5), np.complex64)))
    path = retagged(tiff(stripes(1, 2)), PhotometricInterpretation=32803)
    with pytest.raises(InputError, match="raw samples"):
        read(path)
    assert samples(path, bands="all")[0, ::10, 0].tolist() == [1, 2]


@pytest.mark.parametrize("subifds", [None, 1])
@pytest.mark.parametrize("metadata", [None, {}])
@pytest.mark.parametrize("step", [2, 5])
def test_a_thumbnail_that_comes_first_is_passed_over(subifds, metadata, step):
    with tifffile.TiffWriter("a.tif") as file:
        file.write(PIXELS[::step, ::step], subfiletype=1, subifds=subifds, metadata=metadata)
        file.write(PIXELS, metadata=metadata)
    assert_array_equal(samples("a.tif"), PIXELS)
    assert read("a.tif").notices == []


def test_a_documents_pages_keep_their_order_whatever_their_sizes():
    sizes = [64, 32, 64, 50]
    with tifffile.TiffWriter("a.tif") as file:
        for number, size in enumerate(sizes):
            file.write(np.full((size, size), number, np.uint8), metadata=None)
    for number, size in enumerate(sizes):
        assert_array_equal(samples("a.tif", page=number + 1), np.full((size, size, 3), number))


@pytest.mark.parametrize(
    "options",
    [{"imagej": True}, {"imagej": True, "truncate": True, "byteorder": ">"}, {"ome": True}, {}],
)
def test_channels_are_bands_and_slices_and_times_are_pages(options):
    path = tiff(STACK, metadata={"axes": "TZCYX"}, **options)
    assert read_header(path, ReadingOptions()) == (12, 20, 5, 2, 6)
    assert decode(path, ReadingOptions()).model == "channels"
    for page, channels in enumerate(STACK.reshape(6, 5, 12, 20), 1):
        assert_array_equal(samples(path, page=page), np.moveaxis(channels, 0, -1))


def test_channels_in_another_order_and_stacks_of_colour():
    path = tiff(STACK, ome=True, metadata={"axes": "CTZYX"})
    assert_array_equal(samples(path, page=7)[..., :2], np.moveaxis(STACK[:, 1, 1], 0, -1))
    frames = np.stack([PIXELS, PIXELS[:, ::-1]])
    path = tiff(frames, imagej=True, metadata={"axes": "TYXS"})
    assert read(path).layout.depth.is_colour
    assert_array_equal(samples(path, page=2), frames[1])


def test_the_slices_of_a_volume_are_pages():
    path = tiff(STACK[0, 0], volumetric=True, tile=(16, 16, 16))
    assert_array_equal(samples(path, page=4)[..., 0], STACK[0, 0, 3])
    with pytest.raises(InputError, match="20x12x5"):
        read(path, max_pixels=1000)


def test_a_stack_that_is_cut_short_has_no_made_up_pages():
    content = Path(tiff(STACK, imagej=True, metadata={"axes": "TZCYX"})).read_bytes()
    with pytest.raises(InputError, match="truncated"):
        read(write("cut.tif", content[: len(content) // 2]))


@pytest.mark.parametrize("kind", ["imagej", "ome"])
@pytest.mark.parametrize("compression", [None, "zlib"])
def test_one_plane_that_still_has_its_stacks_description(kind, compression):
    with tifffile.TiffFile(tiff(STACK, metadata={"axes": "TZCYX"}, **{kind: True})) as stack:
        options = {"description": stack.pages[0].description, "metadata": None}
    image = read(tiff(STACK[0, 0, 0], compression=compression, **options))
    assert_array_equal(image.samples()[..., 0], STACK[0, 0, 0])
    assert image.notices == []


@pytest.mark.parametrize("kind", ["ome", "plain", "svs"])
def test_levels_and_their_pixel_sizes(kind):
    slide = np.random.default_rng(0).integers(256, size=(64, 96, 3), dtype=np.uint8)
    aperio = {"description": "Aperio Image Library\n96x64|MPP = 0.25", "metadata": None}
    first, later = {
        "ome": ({"subifds": 2, "metadata": {"PhysicalSizeX": 0.25}}, {"subfiletype": 1}),
        "plain": ({"metadata": None}, {"subfiletype": 1, "metadata": None}),
        "svs": (aperio, aperio),
    }[kind]
    with tifffile.TiffWriter("a.tif", ome=kind == "ome") as file:
        file.write(slide, tile=(16, 16), **first)
        if kind == "svs":
            file.write(slide[::3, ::3], **aperio)
        for step in (2, 4):
            file.write(slide[::step, ::step], tile=(16, 16), **later)
    for level, step in enumerate((1, 2, 4)):
        image = read("a.tif", level=level)
        assert_array_equal(image.samples(), slide[::step, ::step])
        assert image.notices == []
        area = image.placement and image.placement.areas(Window(slice(0, 1), slice(0, 1)))
        assert area == (None if kind == "plain" else (0.25 * step) ** 2)
    with pytest.raises(InputError, match="its last is 2"):
        read("a.tif", level=3)


@pytest.mark.parametrize("steps", [(8, 16), (3, 15), (2, 16), (5,)])
@pytest.mark.parametrize("metadata", [None, {}])
def test_a_reduced_copy_is_a_level_whatever_its_factor(steps, metadata):
    pixels = np.random.default_rng(0).integers(256, size=(70, 100, 3), dtype=np.uint8)
    with tifffile.TiffWriter("a.tif") as file:
        file.write(pixels, metadata=metadata)
        for step in steps:
            file.write(pixels[::step, ::step], subfiletype=1, metadata=metadata)
    assert read("a.tif").notices == []
    for level, step in enumerate(steps, 1):
        assert_array_equal(samples("a.tif", level=level), pixels[::step, ::step])


@pytest.mark.parametrize("axes", ["YXC", "YCX", "ZYXC", "CYXE", "XYC"])
@pytest.mark.parametrize("options", [{}, {"compression": "zlib"}, {"truncate": True}])
def test_an_array_is_read_as_its_axes_say(axes, options):
    lengths = {"Z": 2, "Y": 12, "X": 20, "C": 5, "E": 6}
    names = [name for name in lengths if name in axes]
    array = np.random.default_rng(0).random([lengths[name] for name in names], np.float32)
    stored = array.transpose([names.index(name) for name in axes])
    path = tiff(stored, metadata={"axes": axes}, photometric="minisblack", **options)
    pages = array.reshape(2 if "Z" in axes else 1, 12, 20, -1)
    assert read_header(path, ReadingOptions()) == (*pages.shape[1:], 4, len(pages))
    assert_array_equal(samples(path, page=len(pages)), pages[-1])


def test_an_array_with_no_axes_has_its_bands_last_only_if_that_axis_is_short():
    array = np.random.default_rng(0).integers(256, size=(24, 30, 7), dtype=np.uint8)
    assert_array_equal(samples(tiff(array[..., :5])), array[..., :5])
    assert_array_equal(samples(tiff(array), page=2)[..., 0], array[1])


def test_nodata_names_the_stored_value_of_an_index_or_a_shallow_sample():
    indices = stripes(0, 1, 2)
    for make in (lambda: tiff(indices, colormap=colour_table()), lambda: packed(indices, 2)):
        assert included(make(), nodata=1)[0, ::10].tolist() == [True, False, True]
    assert included(packed(indices, 2), nodata=85).all()


def test_headers_that_contradict_themselves():
    with pytest.raises(InputError, match=r"no pixels|damaged"):
        read(retagged(tiff(PIXELS, metadata=None), ImageWidth=0))
    grey = with_alpha(stripes(7, 7), 7)
    path = tiff(grey, photometric="minisblack", extrasamples=["unassalpha"], metadata=None)
    assert (samples(retagged(path, SamplesPerPixel=1, BitsPerSample=8)) == 7).all()


def test_half_floats():
    assert_allclose(
        shown(tiff((PIXELS / 255).astype(np.float16), photometric="rgb")), PIXELS, atol=0.5
    )
