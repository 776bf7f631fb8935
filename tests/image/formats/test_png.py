import struct
import zlib

import imagecodecs
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, PngImagePlugin

from tests.image.making import (
    ADOBE_RGB,
    D65,
    DEEP,
    DISPLAY_P3,
    MUTED,
    PIXELS,
    SRGB,
    chunk,
    in_srgb,
    included,
    read,
    samples,
    shown,
    with_alpha,
    with_chunks,
    write,
)
from tests.samples import save, stripes, wide_gamut_profile


def png(pixels, before=b"", after=b""):
    return write("a.png", with_chunks(imagecodecs.png_encode(pixels), before, after))


def gama(gamma):
    return chunk(b"gAMA", struct.pack(">I", round(100_000 / gamma)))


def chrm(primaries):
    return chunk(b"cHRM", struct.pack(">8I", *(round(100_000 * x) for x in (*D65, *primaries))))


def cicp(primaries, transfer, is_full_range=1):
    return chunk(b"cICP", bytes([primaries, transfer, 0, is_full_range]))


ICCP = chunk(b"iCCP", b"Adobe\0\0" + zlib.compress(wide_gamut_profile()))


@pytest.mark.parametrize("pixels", [DEEP, with_alpha(DEEP, 65535)])
def test_sixteen_bit_colour_keeps_every_bit(pixels):
    assert_array_equal(samples(png(pixels)), DEEP)


@pytest.mark.parametrize("frames", [np.stack([DEEP, DEEP[:, ::-1]]), np.stack([DEEP[..., 0]] * 2)])
def test_later_frames_keep_sixteen_bits(frames):
    frames = frames.copy()
    frames[1, 0] += 1
    path = write("a.png", imagecodecs.apng_encode(frames))
    assert_array_equal(samples(path, page=2)[..., 0], np.atleast_3d(frames[1])[..., 0])


def test_a_deep_frame_is_laid_over_the_one_before():
    def control(number, size, corner):
        fields = number, size, size, corner, corner, 1, 1, 0, 0
        return chunk(b"fcTL", struct.pack(">5I2H2B", *fields))

    patch = zlib.compress(b"\0" + struct.pack(">3H", 7001, 7002, 7003))
    path = png(
        DEEP[:2, :2].copy(),
        before=chunk(b"acTL", struct.pack(">2I", 2, 0)) + control(0, 2, 0),
        after=control(1, 1, 1) + chunk(b"fdAT", struct.pack(">I", 2) + patch),
    )
    assert samples(path, page=2)[1].tolist() == [[1000, 2000, 3001], [7001, 7002, 7003]]


@pytest.mark.parametrize("pixels", [DEEP, DEEP[..., 0].copy(), PIXELS])
@pytest.mark.parametrize("place", ["before", "after"])
def test_exif_on_either_side_of_the_pixels(pixels, place):
    exif = Image.Exif()
    exif[274] = 6
    path = png(pixels, **{place: chunk(b"eXIf", exif.tobytes()[6:])})
    assert_array_equal(samples(path)[..., 0], np.rot90(np.atleast_3d(pixels)[..., 0], -1))


def test_a_transparent_value_in_two_bit_grey_and_in_deep_colour():
    header = chunk(b"IHDR", struct.pack(">2I5B", 4, 1, 2, 0, 0, 0, 0)) + chunk(b"tRNS", b"\0\1")
    content = header + chunk(b"IDAT", zlib.compress(b"\0\x1b")) + chunk(b"IEND")
    path = write("a.png", b"\x89PNG\r\n\x1a\n" + content)
    assert included(path).tolist() == [[True, False, True, True]]
    assert samples(path)[0, [0, 2, 3], 0].tolist() == [0, 170, 255]
    assert included(path, nodata=2).tolist() == [[True, False, False, True]]
    path = png(DEEP, chunk(b"tRNS", DEEP[0, 0].astype(">u2").tobytes()))
    assert included(path)[0, ::10].tolist() == [False, True]


@pytest.mark.parametrize(
    "chunks, primaries, gamma",
    [
        (gama(1.0), SRGB, 1.0),
        (gama(1.8), SRGB, 1.8),
        (gama(2.2) + chrm(ADOBE_RGB), ADOBE_RGB, 2.2),
        (chrm(DISPLAY_P3), DISPLAY_P3, None),
        (cicp(12, 13), DISPLAY_P3, None),
        (cicp(1, 8), SRGB, 1.0),
        (cicp(12, 13) + ICCP + gama(1.0), DISPLAY_P3, None),
        (ICCP + gama(1.0), ADOBE_RGB, 2.2),
    ],
)
@pytest.mark.parametrize("factor", [np.uint8(1), np.uint16(257)])
def test_a_declared_colour_space_is_applied(chunks, primaries, gamma, factor):
    path = png(MUTED * factor, chunks)
    assert_allclose(samples(path) / factor, in_srgb(MUTED, primaries, gamma), atol=1)
    assert_array_equal(samples(path, icc=False), MUTED * factor)


@pytest.mark.parametrize(
    "chunks",
    [
        gama(2.2),
        gama(2.2) + chrm(SRGB),
        chunk(b"sRGB", b"\0") + gama(1.0),
        cicp(1, 13) + ICCP,
        chunk(b"gAMA", bytes(4)),
    ],
)
def test_srgb_in_any_words_changes_nothing(chunks):
    assert_array_equal(samples(png(MUTED, chunks)), MUTED)


def test_impossible_chromaticities_are_ignored_with_a_note():
    image = read(png(MUTED, chunk(b"cHRM", bytes(32))))
    assert_array_equal(image.samples(), MUTED)
    assert "profile" in image.notices[0]


def test_narrow_range_and_high_dynamic_range():
    assert shown(png(stripes(16, 235), cicp(1, 13, 0)))[0, ::10, 0].tolist() == [0, 255]
    # BT.2408 puts reference white at 58% of PQ and 75% of HLG, and 18% grey (26 nits) at 38%.
    for transfer, white in ((16, 0.5807), (18, 0.75)):
        pixels = stripes(0.38 * 65535, white * 65535, dtype=np.uint16)
        assert_allclose(shown(png(pixels, cicp(9, transfer)))[0, ::10, 0], [100, 255], atol=2)


@pytest.mark.parametrize("transfer", [16, 18])
def test_levels_above_white_stay_apart_and_only_their_picture_is_clipped(transfer):
    path = png(
        stripes(*[[level * 65535] * 3 for level in (0.8, 0.9, 1)], dtype=np.uint16),
        cicp(9, transfer),
    )
    assert (np.diff(samples(path)[0, ::10, 0], prepend=65535) > 5000).all()
    assert (shown(path) >= 255).all()


def test_below_white_high_dynamic_range_is_fitted_as_it_is_shown():
    path = png(stripes((30000, 26000, 24000), (24000, 27000, 33000), dtype=np.uint16), cicp(9, 16))
    assert_allclose(samples(path) / 257, samples(path, as_displayed=True) / 257, atol=1)


def test_a_long_history():
    text = PngImagePlugin.PngInfo()
    text.add_itxt("XML:com.adobe.xmp", "x" * 1_200_000, zip=True)
    assert_array_equal(samples(save("a.png", PIXELS, pnginfo=text)), PIXELS)
