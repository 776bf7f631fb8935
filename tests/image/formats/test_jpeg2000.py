import struct

import imagecodecs
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from glscluster.image.options import ReadingOptions
from glscluster.image.source import decode
from tests.image.making import (
    ADOBE_RGB,
    DEEP,
    MUTED,
    PIXELS,
    TEN_BIT,
    in_srgb,
    included,
    read,
    samples,
    shown,
    with_alpha,
    write,
)
from tests.samples import BLUE, GREEN, RED, photo, save, stripes, wide_gamut_profile


def box(kind, content):
    return struct.pack(">I", 8 + len(content)) + kind + content


def jp2(pixels, boxes=None, **options):
    """With these `boxes` in place of that for its colour space."""
    content = imagecodecs.jpeg2k_encode(pixels, reversible=True, **options)
    if boxes:
        header, colour, stream = (content.find(kind) - 4 for kind in (b"jp2h", b"colr", b"jp2c"))
        inside = content[header + 8 : colour] + boxes
        content = content[:header] + box(b"jp2h", inside) + content[stream:]
    return write("a.jp2", content)


def test_sixteen_bit_white_is_white():
    pixels = stripes((0, 0, 0), (65535,) * 3, dtype=np.uint16)
    assert shown(jp2(pixels))[0, ::10].tolist() == [[0] * 3, [255] * 3]


@pytest.mark.parametrize("codecformat", ["jp2", "j2k"])
@pytest.mark.parametrize(
    "pixels, bits", [(DEEP, 16), (TEN_BIT, 10), (TEN_BIT, 12), (TEN_BIT[..., :1].copy(), 15)]
)
def test_deep_samples_keep_their_values(pixels, bits, codecformat):
    path = jp2(pixels, bitspersample=bits, codecformat=codecformat)
    assert_array_equal(samples(path)[..., : pixels.shape[2]], pixels)
    assert read(path).scale.depth == f"{bits}-bit"


def test_signed_shallow_and_many_bands():
    signed = stripes(-300, 500, dtype=np.int16)
    assert_array_equal(samples(jp2(signed))[..., 0], signed)
    assert samples(jp2(stripes(5, 15), bitspersample=4))[0, ::10, 0].tolist() == [85, 255]
    bands = stripes(range(1000, 1006), range(6), dtype=np.uint16)
    assert_array_equal(samples(jp2(bands, planar=False)), bands)


def test_alpha():
    srgb = box(b"colr", b"\1\0\0\0\0\0\x10")
    channels = box(b"cdef", struct.pack(">13H", 4, 0, 0, 1, 1, 0, 2, 2, 0, 3, 3, 1, 0))
    for path in (
        jp2(with_alpha(DEEP, np.repeat([65535, 0], 10)), srgb + channels),
        save("b.jp2", with_alpha(stripes(9, 99), np.repeat([255, 0], 10))),
    ):
        assert included(path)[0, ::10].tolist() == [True, False]


@pytest.mark.parametrize("codecformat", ["jp2", "j2k"])
@pytest.mark.parametrize("bands, used", [(2, (1, 2)), (4, (1, 2, 3))])
def test_a_band_is_alpha_only_if_the_file_says_so(codecformat, bands, used):
    pixels = stripes([90] * bands, [90] * (bands - 1) + [0])
    path = jp2(pixels, codecformat=codecformat)
    assert included(path).all()
    assert read(path).layout.bands == used
    assert_array_equal(samples(path, bands="all")[..., :bands], pixels)


@pytest.mark.parametrize("bits", [8, 12, 16])
def test_a_profile_is_applied_once(bits):
    factor = (2**bits - 1) / 255
    pixels = np.rint(MUTED * factor).astype(np.uint8 if bits == 8 else np.uint16)
    path = jp2(pixels, box(b"colr", b"\2\0\0" + wide_gamut_profile()), bitspersample=bits)
    assert_allclose(samples(path) / factor, in_srgb(MUTED, ADOBE_RGB, 2.2), atol=1)
    assert_array_equal(samples(path, icc=False), pixels)


def test_a_palette():
    boxes = (
        box(b"colr", b"\1\0\0\0\0\0\x10")
        + box(b"pclr", b"\0\3\3\7\7\7" + bytes([*BLUE, *RED, *GREEN]))
        + box(b"cmap", b"\0\0\1\0\0\0\1\1\0\0\1\2")
    )
    path = jp2(stripes(0, 1, 2), boxes)
    assert_array_equal(samples(path), PIXELS)
    indices = decode(path, ReadingOptions(), indices=True).samples
    assert_array_equal(indices[..., 0], stripes(0, 1, 2))


@pytest.mark.parametrize("irreversible", [True, False])
def test_whether_it_is_lossy(irreversible):
    path = save("a.jp2", photo(), irreversible=irreversible)
    assert decode(path, ReadingOptions()).is_lossy == irreversible
