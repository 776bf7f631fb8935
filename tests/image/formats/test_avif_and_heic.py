import sys

import imagecodecs
import numpy as np
import pillow_heif
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from glscluster.errors import InputError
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
from tests.samples import save, wide_gamut_profile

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


def test_heic_without_its_extra_names_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(InputError, match=r"\[heic\]"):
        read(write("a.heic", b"\0\0\0\x18ftypheic\0\0\0\0mif1heic"))
