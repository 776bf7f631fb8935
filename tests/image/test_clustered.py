"""That what is read comes through to the result."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

import glscluster
from glscluster import InputError, cluster
from tests.image.making import PIXELS, tiff, with_alpha, write
from tests.samples import BLUE, GREEN, RED, photo, save, stripes


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_an_error_names_the_file():
    with pytest.raises(InputError, match=r"a\.png: .*not an image"):
        cluster(write("a.png", b"hello, world"), 2)


def test_every_error_is_of_one_family():
    names = "InputError", "OptionError", "OutputError", "SchedulerError"
    assert all(issubclass(getattr(glscluster, name), glscluster.GlsclusterError) for name in names)


def test_what_is_hidden_under_alpha_is_excluded_and_stays_transparent():
    pixels = stripes(RED, BLUE, GREEN, GREEN)
    pixels[:, 30:] = np.random.default_rng(0).integers(256, size=(12, 10, 3))
    result = cluster(with_alpha(pixels, np.repeat([255, 128, 127, 0], 10)), 2, alpha="cut")
    assert_array_equal(result.centers, [BLUE, RED])
    assert result.labels[0, ::10].tolist() == [1, 0, -1, -1]
    result.save("out.png")
    with Image.open("out.png") as picture:
        assert np.asarray(picture.convert("RGBA"))[0, ::10, 3].tolist() == [255, 255, 0, 0]


def test_fractions_are_of_the_included_pixels():
    canvas = np.zeros((100, 100, 4), np.uint8)
    canvas[:30, :30], canvas[50:60, :30] = (0, 0, 255, 255), (255, 136, 0, 255)
    summary = cluster(save("a.png", canvas)).summary()
    assert [each["fraction"] for each in summary["clusters"]] == [0.75, 0.25]
    assert summary["excluded_pixels"] == 8800


@pytest.mark.parametrize(
    "pixels",
    [
        np.full((9, 9, 3), 255, np.uint8),
        np.full((1, 1, 3), 255, np.uint8),
        with_alpha(stripes((255,) * 3, (0,) * 3), np.repeat([255, 0], 10)),
    ],
)
@pytest.mark.parametrize("k", ["auto", 4])
def test_one_colour_is_one_cluster_with_null_measures(pixels, k):
    result = cluster(save("a.png", pixels), k)
    assert result.palette.hex == ["#ffffff"]
    undefined = dict.fromkeys(["psnr", "cf1", "cf2", "cf3", "db"])
    assert result.metrics == {"mse": 0, "entropy": 0} | undefined


def test_257_colours_make_256_clusters_or_255_beside_transparency():
    numbers = np.arange(257)
    pixels = np.dstack([numbers % 256, numbers // 256, 0 * numbers]).astype(np.uint8)
    result = cluster(pixels, 256)
    assert len(set(result.palette.hex)) == len(np.unique(result.labels)) == 256
    result = cluster(with_alpha(pixels, 255 * (numbers > 0)), 256)
    result.save("out.png")
    with Image.open("out.png") as picture:
        assert (result.k, picture.info["transparency"]) == (255, 255)
    assert "255" in result.notices[0]


def test_an_image_with_fewer_colours_than_k_comes_back_unchanged():
    pixels = stripes(BLUE, RED, GREEN, (1, 2, 3))
    result = cluster(save("a.png", pixels), 8)
    assert_array_equal(result.picture, pixels)
    assert "only 4" in result.notices[0]


def test_grey_clusters_alike_as_colour_and_in_sixteen_bits():
    grey = photo()[..., 1]
    plain = cluster(grey, 4)
    for pixels in (np.dstack([grey] * 3), grey.astype(np.uint16) * 257):
        other = cluster(pixels, 4)
        assert_array_equal(other.labels, plain.labels)
        assert other.metrics == pytest.approx(plain.metrics)
        assert other.palette.hex == plain.palette.hex


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.pgm"])
def test_twelve_bits_in_sixteen_keep_their_values_and_can_be_seen(name):
    result = cluster(save(name, stripes(447, 1500, 4000, dtype=np.uint16)))
    assert result.centers[:, 0].tolist() == [447, 1500, 4000]
    assert result.palette.hex == ["#1c1c1c", "#5d5d5d", "#f9f9f9"]


def test_deep_measures_scale_by_bit_depth_or_by_the_range_given():
    pixels, floats = stripes(0, 514, dtype=np.uint16), stripes(-400.0, 600.0, dtype=float)
    assert cluster(pixels, 1).metrics["mse"] == pytest.approx(3)
    assert cluster(pixels, 1, range=(0, 2570)).metrics["mse"] == pytest.approx(3 * 25.5**2)
    assert cluster(floats, 1).metrics["mse"] == pytest.approx(3 * 127.5**2)


def test_nan_and_no_data_get_no_label():
    pixels = stripes(0.25, 0.75, np.nan, -9999, np.inf, dtype=np.float32)
    result = cluster(tiff(pixels, extratags=[(42113, "s", 0, "-9999")]), 4)
    assert result.labels[0, ::10].tolist() == [0, 1, -1, -1, -1]
    assert result.palette.hex == ["#404040", "#bfbfbf"]


def test_floats_that_overshoot_or_hold_8_bit_values_keep_their_colours():
    for floats in (PIXELS.astype(np.float32), np.where(PIXELS == 220, 1.05, PIXELS / 255)):
        assert cluster(floats, 3).palette.hex[0] == "#1428c8"
    nearly = cluster(stripes(0.5, 1.0000001, dtype=np.float32), 1)
    assert nearly.metrics["mse"] == pytest.approx(3 * 63.75**2)


def test_large_floats_do_not_overflow():
    pixels = stripes(1e20, 5e20, 9.96921e36, -3.4e38, dtype=np.float32)
    assert cluster(pixels).labels[0, ::10].tolist() == [0, 1, -1, -1]
