"""From samples to an image: transparency, profiles, missing values and ignored colours."""

import io

import imagecodecs
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageCms

from glscluster.errors import InputError
from tests.image.making import (
    D65,
    PIXELS,
    in_srgb,
    included,
    read,
    samples,
    shown,
    tiff,
    with_alpha,
)
from tests.samples import BLUE, GREEN, RED, photo, save, stripes, wide_gamut_profile

LINEAR = imagecodecs.cms_profile(
    "rgb", whitepoint=[*D65, 1], primaries=[0.64, 0.33, 1, 0.3, 0.6, 1, 0.15, 0.06, 1], gamma=1.0
)


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.webp"])
def test_soft_alpha_is_kept_and_cut_alpha_excludes_below_half(name):
    pixels = with_alpha(stripes(RED, BLUE, GREEN, RED, RED), np.repeat([255, 128, 127, 16, 15], 10))
    save(name, pixels, lossless=True)
    assert_array_equal(samples(name)[:, :40], pixels[:, :40])
    assert included(name)[0, ::10].tolist() == [True] * 4 + [False]
    assert read(name, alpha="cut").points.rows.tolist() in (
        [list(RED), list(BLUE)],
        [list(BLUE), list(RED)],
    )


@pytest.mark.parametrize(
    "dtype, opaque", [("u2", 255), ("u2", 4095), ("u2", 1), ("u1", 1), ("f4", 255), ("f4", 1)]
)
def test_alpha_on_another_scale_than_the_colour(dtype, opaque):
    pixels = with_alpha(stripes(51, 180, 9, dtype=dtype), np.repeat([opaque, opaque, 0], 10))
    image = read(tiff(pixels, photometric="minisblack", extrasamples=["unassalpha"]))
    assert sorted(image.points.rows.tolist()) == [[51] * 3, [180] * 3]


def test_with_bands_only_an_alpha_of_zero_excludes():
    for dtype in (np.uint8, np.uint16):
        pixels = with_alpha(PIXELS.astype(dtype), np.repeat([2, 100, 0], 10))
        path = tiff(pixels, photometric="rgb", extrasamples=["unassalpha"])
        assert included(path, bands=[1, 2, 3])[0, ::10].tolist() == [True, True, False]
        assert_array_equal(samples(path, bands=[4, 1, 2]), pixels[..., [3, 0, 1]])


def test_a_fully_transparent_image_is_an_error():
    with pytest.raises(InputError, match="transparent"):
        read(with_alpha(PIXELS, 0))


def test_one_grey_picture_in_five_forms():
    grey = photo()[..., 1]
    order = np.random.default_rng(0).permutation(256).astype(np.uint8)
    shuffled = Image.fromarray(np.argsort(order).astype(np.uint8)[grey])
    shuffled.putpalette(order.repeat(3).tobytes())
    shuffled.save("p.png")
    for path in (
        save("l.png", grey),
        save("la.png", with_alpha(grey, 255)),
        save("rgb.png", np.dstack([grey] * 3)),
        save("16.png", grey.astype(np.uint16) * 257),
        "p.png",
    ):
        assert_array_equal(shown(path), np.dstack([grey] * 3))


def test_nan_infinity_and_fill_values_are_excluded():
    pixels = stripes(1e20, 5e20, 9.96921e36, -3.4e38, np.nan, np.inf, dtype=np.float32)
    assert included(pixels)[0, ::10].tolist() == [True, True] + [False] * 4


def test_ignored_colours():
    pixels = stripes(RED, (255, 255, 255), (252, 251, 255))
    for text, kept in (("fff", True), ("#FFFFFF:4.9", True), ("#FFFFFF:5", False)):
        assert included(pixels, ignore_color=text)[0, ::10].tolist() == [True, False, kept]
    with pytest.raises(InputError, match="leaves no pixel"):
        read(pixels, ignore_color="fff:999")


def test_a_profile_is_converted_as_imagecms_does_unless_refused():
    pixels, profile = stripes((60, 80, 160), (170, 110, 70)), wide_gamut_profile()
    srgb = ImageCms.createProfile("sRGB")
    expected = ImageCms.profileToProfile(Image.fromarray(pixels), io.BytesIO(profile), srgb)
    assert np.abs(np.subtract(expected, pixels, dtype=int)).max() > 10
    assert_allclose(samples(save("a.png", pixels, icc_profile=profile)), expected, atol=1)
    for factor in (np.uint16(257), np.float32(1 / 255), np.float32(1)):
        path = tiff(pixels * factor, photometric="rgb", iccprofile=profile)
        assert_allclose(samples(path) / factor, expected, atol=1)
    assert_array_equal(samples("a.png", icc=False), pixels)
    assert_array_equal(samples("a.png", bands=[1, 2, 3]), pixels)


@pytest.mark.parametrize("stray", [1.02, 50, -0.01, np.nan])
def test_one_sample_out_of_range_does_not_drop_the_profile(stray):
    colours = stripes((5, 13, 77), (128, 13, 5), (204, 179, 51), width=32, height=48)
    light = (colours / 255).astype(np.float32)
    light[0, 0, 0] = stray
    path = tiff(light, photometric="rgb", iccprofile=LINEAR)
    assert_allclose(shown(path)[1:], in_srgb(colours, gamma=1)[1:], atol=1)


@pytest.mark.parametrize("factor", [np.uint8(1), np.uint16(257)])
def test_a_grey_profile_is_right_in_the_shadows_too(factor):
    ramp = np.arange(256, dtype=np.uint8)[None]
    path = save("a.png", ramp * factor, icc_profile=imagecodecs.cms_profile("gray", gamma=1.0))
    assert_allclose(shown(path), in_srgb(np.dstack([ramp] * 3), gamma=1), atol=1)


def test_a_profile_for_srgb_changes_nothing_and_a_damaged_one_is_noticed():
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    assert_array_equal(samples(save("a.png", photo(), icc_profile=srgb)), photo())
    for profile in (wide_gamut_profile()[:140], imagecodecs.cms_profile("gray", gamma=1.0)):
        image = read(save("b.png", PIXELS, icc_profile=profile))
        assert_array_equal(image.samples(), PIXELS)
        assert "profile" in image.notices[0]
