"""What JPEG, WebP, GIF and PNM files, and Pillow's own images, have in common or apart."""

import struct

import imagecodecs
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps, PngImagePlugin

from glscluster.errors import InputError
from glscluster.image.options import ReadingOptions
from glscluster.image.source import decode
from tests.image.making import (
    ADOBE_RGB,
    MUTED,
    PIXELS,
    TEN_BIT,
    in_srgb,
    included,
    read,
    samples,
    write,
)
from tests.samples import BLUE, GREEN, RED, photo, save, stripes, wide_gamut_profile


def camera_exif(index, colour_space):
    exif = Image.Exif()
    exif[0x8769] = {0xA001: colour_space, 0xA005: {1: index}}
    return exif.tobytes()


@pytest.mark.parametrize("orientation", range(10))
@pytest.mark.parametrize(
    "name, mode",
    [
        *(("a.png", mode) for mode in ("RGB", "P", "L", "I;16")),
        ("a.tif", "RGB"),
        ("a.webp", "RGB"),
        ("a.jpg", "L"),
    ],
)
def test_exif_orientation(orientation, name, mode):
    values = 51 * np.arange(6, dtype=np.uint8).reshape(2, 3)
    exif = Image.Exif()
    exif[274] = orientation
    options = {"quality": 100} if name == "a.jpg" else {"lossless": True}
    Image.fromarray(values).convert(mode).save(name, exif=exif, **options)
    with Image.open(save("expected.png", values, exif=exif)) as expected:
        assert_allclose(samples(name)[..., 0], ImageOps.exif_transpose(expected), atol=1)


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.webp", "a.avif"])
def test_an_orientation_in_xmp_turns_nothing(name):
    xmp = '<x:xmpmeta><rdf:Description tiff:Orientation="6"/></x:xmpmeta>'
    text = PngImagePlugin.PngInfo()
    text.add_itxt("XML:com.adobe.xmp", xmp)
    save(name, PIXELS, xmp=xmp.encode(), pnginfo=text)
    assert read(name).shape == PIXELS.shape[:2]
    with Image.open(name) as image:
        image.load()
        assert image.getexif()[274] == 6
        assert read(image).shape == PIXELS.shape[:2]


@pytest.mark.parametrize("name", ["a.png", "a.gif", "a.bmp"])
def test_nodata_names_a_palettes_index(name):
    picture = Image.fromarray(stripes(0, 1, 2))
    picture.putpalette([1, 1, 1, *RED, *GREEN])
    picture.save(name)
    assert included(name, nodata=1)[0, ::10].tolist() == [True, False, True]


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.webp"])
def test_a_damaged_exif_block_is_passed_over(name):
    assert read(save(name, PIXELS, exif=b"Exif\0\0nonsense")).shape == (12, 30)


@pytest.mark.parametrize("name", ["a.png", "a.gif"])
def test_a_palette_with_a_transparent_entry(name):
    picture = Image.fromarray(stripes(0, 1, 2))
    picture.putpalette([*BLUE, *RED, *GREEN])
    picture.save(name, transparency=2)
    assert_array_equal(samples(name)[:, :20], PIXELS[:, :20])
    indices = decode(name, ReadingOptions(), indices=True)
    assert_array_equal(indices.samples[..., 0], stripes(0, 1, 2))
    for found in (included(name), indices.included):
        assert found[0, ::10].tolist() == [True, True, False]


@pytest.mark.parametrize("name", ["a.jpg", "a.tif", "a.jp2"])
def test_cmyk_yellow_is_yellow(name):
    Image.new("RGB", (16, 16), (255, 229, 44)).convert("CMYK").save(name)
    assert_allclose(samples(name)[0, 0], (255, 229, 44), atol=2)


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"keep_rgb": True}])
def test_a_jpeg_has_the_pixels_that_pillow_gives_whatever_follows_them(options):
    content = save("a.jpg", photo(), **options).read_bytes()
    with Image.open("a.jpg") as expected:
        for tail in (b"", b"a video", b"a video \xff\xda"):
            assert_array_equal(samples(write("b.jpg", content + tail)), expected)


@pytest.mark.parametrize("stored_as", ["CMYK", "YCCK"])
def test_a_cmyk_jpeg_has_the_colours_that_pillow_gives(stored_as):
    inks = np.dstack([photo(), photo()[::-1, :, 0]])
    write("a.jpg", imagecodecs.jpeg8_encode(inks, colorspace="CMYK", outcolorspace=stored_as))
    with Image.open("a.jpg") as expected:
        assert_array_equal(samples("a.jpg"), expected.convert("RGB"))


def test_the_end_of_a_thumbnail_does_not_hide_that_a_jpeg_is_truncated():
    thumbnail = save("small.jpg", PIXELS).read_bytes()
    content = save("a.jpg", photo(), comment=thumbnail).read_bytes()
    with pytest.raises(InputError, match="truncated"):
        read(write("cut.jpg", content[:-500]))


@pytest.mark.parametrize("bits, lossless", [(12, False), (12, True), (16, True)])
def test_a_deep_jpeg_keeps_its_own_values(bits, lossless):
    for pixels in (TEN_BIT, TEN_BIT[..., :1].copy()):
        content = imagecodecs.jpeg8_encode(pixels, 100, bitspersample=bits, lossless=lossless)
        image = read(write("a.jpg", content))
        assert image.scale.depth == f"{bits}-bit"
        found = image.samples()[:, 16::32, : pixels.shape[2]]
        assert_allclose(found, pixels[:, 16::32], atol=0 if lossless else 2)
        with pytest.raises(InputError, match="truncated"):
            read(write("cut.jpg", content[:-10]))


def test_a_profile_in_a_bmp():
    profile, pixels = wide_gamut_profile(), MUTED[..., ::-1].tobytes()
    fields = 124, 96, -32, 1, 24, b"DEBM", 124 + len(pixels), len(profile)
    header = b"BM" + struct.pack("<8xI", 138) + struct.pack("<I2i2H40x4s52x2I4x", *fields)
    path = write("a.bmp", header + pixels + profile)
    assert_allclose(samples(path), in_srgb(MUTED, ADOBE_RGB, 2.2), atol=1)


def test_a_cameras_further_frames_get_no_note_but_can_be_named():
    first, second = Image.new("RGB", (16, 16), RED), Image.new("RGB", (8, 8), BLUE)
    first.save("a.mpo", save_all=True, append_images=[second])
    assert read("a.mpo").notices == []
    assert_allclose(samples("a.mpo", page=2), np.asarray(second), atol=2)


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.webp"])
def test_a_cameras_mark_for_adobe_rgb(name):
    options = {"quality": 100, "lossless": True}
    stored = samples(save(name, MUTED, exif=camera_exif("R98", 1), **options))
    assert_allclose(stored[0, 16::32], MUTED[0, 16::32], atol=2)
    save(name, MUTED, exif=camera_exif("R03", 0xFFFF), **options)
    assert_allclose(samples(name), in_srgb(stored, ADOBE_RGB, 2.2), atol=1.5)
    assert_array_equal(samples(name, icc=False), stored)
    # An editor that converts it leaves the mark, but embeds a profile or says sRGB.
    srgb = imagecodecs.cms_profile("srgb")
    for space, more in ((0xFFFF, {"icc_profile": srgb}), (1, {})):
        save(name, MUTED, exif=camera_exif("R03", space), **options, **more)
        assert_array_equal(samples(name), stored)


@pytest.mark.parametrize("lossless", [True, False])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"icc_profile": bytes(20_001)},
        {"icc_profile": b"VP8L" * 10},
        {"save_all": True, "append_images": [Image.new("RGB", (30, 12))]},
    ],
)
def test_whether_a_webp_is_lossy(lossless, options):
    path = save("a.webp", PIXELS, lossless=lossless, **options)
    assert decode(path, ReadingOptions()).is_lossy != lossless


@pytest.mark.parametrize(
    "header, values, depth",
    [
        (b"P5 3 1 4095\n", [447, 1500, 4000], "12-bit"),
        (b"P5 3 1 65535\n", [447, 1500, 64001], "16-bit"),
        (b"P2\n# A comment\n3 1\n1000\n", [1, 500, 1000], "10-bit"),
        (b"P6 1 1 65535\n", [120, 240, 640], "16-bit"),
        (b"P6 1 1 1023\n", [800, 240, 160], "10-bit"),
        (b"P3 1 1 4095\n", [920, 880, 480], "12-bit"),
    ],
)
def test_deep_pnm_keeps_its_own_values(header, values, depth):
    is_text = header[1:2] in b"23"
    body = " ".join(map(str, values)).encode() if is_text else np.array(values, ">u2").tobytes()
    path = write("a.pnm", header + body)
    assert decode(path, ReadingOptions()).samples.ravel().tolist() == values
    assert read(path).scale.depth == depth


def test_shallow_and_float_pnm():
    assert samples(write("a.pgm", b"P5 2 1 15\n\x05\x0f"))[0, :, 0].tolist() == [85, 255]
    assert samples(write("a.pbm", b"P1 2 1\n1 0"))[0, :, 0].tolist() == [0, 255]
    floats = stripes(0.25, 0.5, dtype=np.float32)
    assert_array_equal(samples(save("a.pfm", floats))[..., 0], floats)
