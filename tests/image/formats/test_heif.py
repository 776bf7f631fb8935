import io
import struct
import sys
from pathlib import Path

import imagecodecs
import numpy as np
import pillow_heif
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from glscluster.errors import InputError
from glscluster.image.formats.base import OpenFile
from glscluster.image.formats.boxes import boxes
from glscluster.image.options import ReadingOptions
from glscluster.image.source import read_header
from tests.image.making import (
    ADOBE_RGB,
    DISPLAY_P3,
    MUTED,
    TEN_BIT,
    in_srgb,
    included,
    read,
    samples,
    with_alpha,
    write,
)
from tests.samples import save, stripes, wide_gamut_profile

pillow_heif.register_heif_opener()


def avif(pixels, bits=8, primaries=1, transfer=13):
    options = {"bitspersample": bits, "primaries": primaries, "transfer": transfer}
    return write("a.avif", imagecodecs.avif_encode(pixels, 100, **options))


def heic(pixels, bits=8, primaries=1, transfer=13):
    pixels = np.atleast_3d(pixels)
    mode = {1: "I", 3: "RGB", 4: "RGBA"}[pixels.shape[2]] + f";{bits}" * (bits > 8)
    pillow_heif.encode(
        mode,
        pixels.shape[1::-1],
        pixels.tobytes(),
        "a.heic",
        quality=-1,
        chroma=444,
        matrix_coefficients=6 if mode[0] == "I" else 0,
        color_primaries=primaries,
        transfer_characteristics=transfer,
    )
    return "a.heic"


@pytest.mark.parametrize("make", [avif, heic])
@pytest.mark.parametrize("bits", [10, 12])
def test_deep_samples_keep_their_values(make, bits):
    pixels = TEN_BIT.repeat(6, axis=0)
    path = make(pixels, bits)
    assert read(path).scale.depth == f"{bits}-bit"
    assert_array_equal(samples(path), pixels)
    with Image.open(path) as image:
        assert_array_equal(samples(image), pixels)
    assert_array_equal(samples(make(pixels[..., 0].copy(), bits))[..., 0], pixels[..., 0])
    path = make(with_alpha(pixels, np.repeat([2**bits - 1, 0, 2**bits - 1], 32)), bits)
    assert included(path)[0, ::32].tolist() == [True, False, True]
    assert not read(path).layout.has_alpha


def test_a_later_frame_of_a_deep_avif():
    frames = np.stack([TEN_BIT, TEN_BIT[:, ::-1]])
    assert_array_equal(samples(avif(frames, 10), page=2), frames[1])


@pytest.mark.parametrize("make", [avif, heic])
@pytest.mark.parametrize("bits", [8, 10])
@pytest.mark.parametrize("transfer, gamma", [(13, None), (4, 2.2)])
def test_code_points_for_display_p3(make, bits, transfer, gamma):
    factor = (2**bits - 1) / 255
    pixels = np.rint(MUTED * factor).astype(np.uint8 if bits == 8 else np.uint16)
    path = make(pixels, bits, 12, transfer)
    assert_allclose(samples(path) / factor, in_srgb(MUTED, DISPLAY_P3, gamma), atol=1)
    assert_array_equal(samples(path, icc=False), pixels)


@pytest.mark.parametrize("name", ["a.avif", "a.heic"])
def test_a_profile_and_an_orientation_are_applied_once(name):
    exif = Image.Exif()
    exif[274] = 6
    save(name, MUTED, quality=100, icc_profile=wide_gamut_profile(), exif=exif.tobytes())
    stored = samples(name, icc=False)
    assert_allclose(stored[16::32], np.rot90(MUTED, -1)[16::32], atol=3)
    assert_allclose(samples(name), in_srgb(stored, ADOBE_RGB, 2.2), atol=1.5)


@pytest.mark.parametrize("make", [avif, heic])
def test_levels_above_white_stay_apart(make):
    pixels = stripes((700,) * 3, (800,) * 3, (900,) * 3, dtype=np.uint16, width=32, height=64)
    levels = samples(make(pixels, 10, 9, 16))[0, ::32, 0]
    assert (np.diff(levels, prepend=1023) > 100).all()


def with_properties(path, *properties, are_used=True):
    """The file with more properties, which belong to its first item if they `are_used`."""
    content = bytearray(Path(path).read_bytes())

    def grow(offset, by):
        struct.pack_into(">I", content, offset, int.from_bytes(content[offset : offset + 4]) + by)

    added = b"".join(struct.pack(">I", 4 + len(box)) + box for box in properties)
    ipco, ipma = (content.index(kind) - 4 for kind in (b"ipco", b"ipma"))
    count = len(list(boxes(OpenFile(io.BytesIO(content), None), ipco + 8, ipma)))
    numbers = bytes(0x81 + count + n for n in range(len(properties) if are_used else 0))
    end = ipma + 19 + content[ipma + 18]
    content[end:end] = numbers
    content[ipma + 18] += len(numbers)
    grow(ipma, len(numbers))
    content[ipma:ipma] = added
    grow(ipco, len(added))
    pixels_offset = content.index(b"iloc") + 18
    for offset in (content.index(b"meta") - 4, content.index(b"iprp") - 4, pixels_offset):
        grow(offset, len(added) + len(numbers))
    return write("b.avif", content)


def clean_aperture(width, height, x_offset, y_offset):
    return b"clap" + struct.pack(">4IiIiI", width, 1, height, 1, x_offset, 1, y_offset, 1)


@pytest.mark.parametrize("bits", [8, 10])
@pytest.mark.parametrize("turns", [0, 1])
def test_an_avif_is_cropped_and_then_turned(bits, turns):
    pixels = np.random.default_rng(0).integers(2**bits, size=(24, 40, 3))
    pixels = pixels.astype(np.uint8 if bits == 8 else np.uint16)
    path = with_properties(
        avif(pixels, bits), clean_aperture(20, 12, -6, 4), b"irot" + bytes([turns])
    )
    assert_array_equal(samples(path), np.rot90(pixels[10:22, 4:24], turns))
    assert read_header(path, ReadingOptions())[:2] == (12, 20)


def test_a_crop_that_is_invalid_or_is_not_the_images_is_ignored():
    for crop, are_used in (
        ((20, 12, 90, 0), True),
        ((21, 12, 0, 0), True),
        ((20, 12, 0, 0), False),
    ):
        path = with_properties(avif(MUTED), clean_aperture(*crop), are_used=are_used)
        assert_array_equal(samples(path), MUTED)


def test_heic_without_its_extra_names_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(InputError, match=r"\[heic\]"):
        read(write("a.heic", b"\0\0\0\x18ftypheic\0\0\0\0mif1heic"))
