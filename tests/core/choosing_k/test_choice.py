"""Choosing k: the number of flat colours, and a cluster for all that the eye sees."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image, ImageDraw

import glscluster
from tests import scenes
from tests.samples import photo, stripes

PHOTOGRAPHS = ["cat.png", "coffee.png", "rocket.jpg", "tissue.png"]


def nearest_centre(result, colour):
    return result.centers[np.linalg.norm(result.centers - colour, axis=1).argmin()]


def resized(pixels, scale):
    size = round(pixels.shape[1] * scale), round(pixels.shape[0] * scale)
    return np.asarray(Image.fromarray(pixels).resize(size))


@pytest.mark.parametrize(
    "make, count, least",
    [
        (scenes.scene, 40, 38),
        (scenes.drawing, 16, 15),
        (scenes.patch_scene, 8, 8),
        (scenes.pale_scene, 6, 6),
        (scenes.dot_scene, 20, 19),
        (scenes.blank, 20, 20),
        (scenes.dusty_scene, 8, 7),
    ],
)
def test_it_finds_the_number_of_colours(make, count, least):
    made = map(make, range(5000, 5000 + count))
    assert sum(glscluster.cluster(pixels).k == k for pixels, k in made) >= least


@pytest.mark.parametrize(
    "make, seed",
    [(scenes.scene, 78), (scenes.scene, 146), (scenes.drawing, 7), (scenes.blank, 13)],
    ids=["strong shading", "shading and blur", "two inks in a JPEG", "only a JPEG's blocks"],
)
def test_what_is_no_class_is_not_counted(make, seed):
    pixels, k = make(seed)
    assert glscluster.cluster(pixels).k == k


def test_a_slow_change_of_light_is_one_colour():
    y, x = np.mgrid[-1:1:200j, -1:1:200j]
    pixels = 30_000 * (1 + 0.05 * (x + y))
    assert glscluster.cluster(pixels.astype(np.uint16), range=(0, 65535)).k == 1


def test_more_and_less_vivid_fur_are_not_classes():
    assert glscluster.cluster(photo("cat.png", 2)).k == 3


@pytest.mark.parametrize(
    "ground, things",
    [
        ((85, 85, 80), (55, 125, 50)),  # Plants on soil,
        ((60, 110, 50), (150, 55, 45)),  # berries among leaves,
        ((120, 120, 125), (150, 95, 55)),  # and rust on steel.
    ],
)
@pytest.mark.parametrize("seed", [0, 1])
def test_a_hue_among_shades_gets_a_cluster(ground, things, seed):
    pixels, mask = scenes.field(seed, ground, things)
    result = glscluster.cluster(pixels)
    assert scenes.overlap(result.labels, mask) > 0.75
    assert result.k <= 8
    assert scenes.overlap(glscluster.cluster(pixels, 2).labels, mask) == 0


@pytest.mark.parametrize("space", ["lab", "oklab"])
def test_the_classes_are_the_same_in_any_colour_space(space):
    for pixels, k in map(scenes.pale_scene, range(5000, 5004)):
        assert glscluster.cluster(pixels, color_space=space).k == k
    pixels, mask = scenes.field(0)
    assert scenes.overlap(glscluster.cluster(pixels, color_space=space).labels, mask) > 0.75


def test_a_shared_palette_keeps_the_hue_too():
    fields = [scenes.field(seed) for seed in range(3)]
    palette = glscluster.fit_palette([pixels for pixels, _ in fields])
    for pixels, mask in fields:
        assert scenes.overlap(glscluster.cluster(pixels, palette=palette).labels, mask) > 0.75


def test_at_its_limit_a_shade_gives_way_to_a_hue():
    pixels, mask = scenes.field(0)
    assert scenes.overlap(glscluster.cluster(pixels, max_k=3).labels, mask) > 0.75


@pytest.mark.parametrize("step", [1, 2])
def test_blue_nuclei_have_a_cluster(step):
    red, _, blue = glscluster.cluster(photo("tissue.png", step)).centers.T
    assert (blue - red).max() > 20


def test_a_hue_is_not_kept_where_it_would_tint_much_else():
    """The green of the eyes lies among the browns of the fur."""
    cat = photo("cat.png", 1)
    result = glscluster.cluster(cat)
    least = glscluster.cluster(cat, result.k)
    assert result.metrics["mse"] == pytest.approx(least.metrics["mse"], rel=0.01)


@pytest.mark.parametrize(
    "mark, tolerance", [("button", 8), ("dot", 8), ("line", 8), ("Error: not saved", 45)]
)
@pytest.mark.parametrize("colour", [(255, 51, 102), (16, 160, 32)])
def test_a_small_thing_on_a_page_gets_its_colour(mark, tolerance, colour):
    result = glscluster.cluster(scenes.page(mark, colour)[0])
    assert_allclose(nearest_centre(result, colour), colour, atol=tolerance)
    assert result.k == 4


@pytest.mark.parametrize("shift", range(4))
def test_a_red_country_is_not_taken_for_a_purple_one(shift):
    colours = [(255, 255, 255), (215, 215, 215), (70, 120, 190), (150, 80, 150)]
    picture = Image.fromarray(stripes(*colours, width=450, height=1200))
    left = 600 + 3 * shift
    ImageDraw.Draw(picture).ellipse((left, left, left + 40, left + 40), (205, 50, 55))
    result = glscluster.cluster(picture.reduce(3))
    assert result.k == 5
    assert_allclose(nearest_centre(result, (205, 50, 55)), (205, 50, 55), atol=15)


@pytest.mark.parametrize("name", ["cat.png", "coffee.png"])
def test_a_sticker_on_a_photograph_gets_a_cluster(name):
    sticker = 30, 90, 220
    pixels, _ = scenes.with_sticker(photo(name, 1), sticker)
    assert_allclose(nearest_centre(glscluster.cluster(pixels), sticker), sticker, atol=10)


def ordered_dither(picture):
    grey = np.asarray(picture.convert("L"))
    y, x = np.indices(grey.shape)
    return np.where(grey > np.array([[32, 160], [224, 96]])[y % 2, x % 2], 255, 0).astype(np.uint8)


@pytest.mark.parametrize("name", PHOTOGRAPHS)
@pytest.mark.parametrize(
    "change",
    [
        lambda picture: picture.convert("P"),
        lambda picture: picture.convert("1"),
        ordered_dither,
        lambda picture: np.asarray(picture.convert("L"))[..., None] * [1, 0.8, 0.6] / 255,
        lambda picture: np.asarray(picture) // 8 + 180,
    ],
    ids=["web palette", "one bit", "ordered", "sepia", "faint"],
)
def test_a_photograph_is_never_one_colour(name, change):
    assert glscluster.cluster(change(Image.fromarray(photo(name, 2)))).k > 1


@pytest.mark.parametrize("period", [1, 2, 5])
def test_a_fine_pattern_is_not_noise(period):
    checks = np.indices((120, 160)).sum(axis=0) // period % 2
    assert glscluster.cluster(checks.astype(np.uint8) * 255).metrics["mse"] == 0


@pytest.mark.parametrize("deviation", [0, 2, 20])
def test_noise_alone_is_one_colour(deviation):
    noise = np.random.default_rng(0).normal(0, deviation, (120, 160, 3))
    assert glscluster.cluster((noise + 120).round().astype(np.uint8)).k == 1


@pytest.mark.parametrize(
    "side, count, background, peak, dtype",
    [
        (256, 2, 10, 150, np.uint8),
        (256, 3, 500, 3000, np.uint16),
        (256, 2, 500, 3000, np.float32),
        (256, 3, 200, -150, np.uint8),
        (1500, 1, 200, 3000, np.uint16),
    ],
)
def test_a_few_spots_have_a_cluster(side, count, background, peak, dtype):
    pixels, mask = scenes.spots(side, count, background, peak, dtype)
    result = glscluster.cluster(pixels)
    assert result.fractions[np.bincount(result.labels[mask]).argmax()] < 0.01


@pytest.mark.parametrize("name", PHOTOGRAPHS)
def test_a_flip_or_a_crop_leaves_k_alone(name):
    pixels = photo(name, 1)
    result = glscluster.cluster(pixels)
    for turned in (pixels[::-1], pixels[:, ::-1], pixels.swapaxes(0, 1)):
        assert glscluster.cluster(turned).fit.k_scores == pytest.approx(
            result.fit.k_scores, abs=0.1
        )
    assert glscluster.cluster(pixels[1:, 1:]).k == result.k


@pytest.mark.parametrize("name", PHOTOGRAPHS)
def test_k_has_the_lowest_score_whatever_the_seed_and_gls_steers(name):
    result = glscluster.cluster(photo(name, 2))
    assert result.k == min(result.fit.k_scores, key=result.fit.k_scores.get)
    assert result.fit.guidance_rounds > 0
    assert glscluster.cluster(photo(name, 2), seed=7).fit.k_scores == result.fit.k_scores


def test_a_ramp_from_black_to_white_has_shades():
    assert glscluster.cluster(np.tile(np.arange(256, dtype=np.uint8), (200, 1))).k >= 3


@pytest.mark.parametrize("name", PHOTOGRAPHS)
def test_a_grey_photograph_has_shades(name):
    assert 3 <= glscluster.cluster(Image.fromarray(photo(name, 2)).convert("L")).k <= 6


def test_neighbouring_levels_are_one_colour():
    assert glscluster.cluster(stripes((90, 90, 90), (91, 91, 91), width=60, height=60)).k == 1


def test_a_few_included_pixels_are_surveyed():
    pixels = np.zeros((700, 700, 4), np.uint8)
    pixels[:1, 3:5] = (200, 0, 0, 255), (0, 0, 200, 255)
    assert glscluster.cluster(pixels).k == 2


def test_a_scene_has_the_same_k_at_half_and_twice_the_resolution():
    assert {glscluster.cluster(scenes.scene(5004, scale)[0]).k for scale in (0.5, 1, 2)} == {5}


@pytest.mark.parametrize("name", PHOTOGRAPHS)
def test_a_photograph_gets_a_few_colours_at_any_size(name):
    found = [glscluster.cluster(resized(photo(name, 1), scale)).k for scale in (0.5, 1, 2)]
    assert 3 <= min(found) <= max(found) <= min(8, min(found) + 1)


@pytest.mark.parametrize("shape", [(1, 1), (1, 3), (200, 1), (1, 200), (2, 2), (16, 16)])
def test_any_shape_is_surveyed(shape):
    pixels = np.resize(stripes((200, 0, 0), (0, 0, 200), width=1, height=1), (*shape, 3))
    assert glscluster.cluster(pixels).metrics["mse"] == 0


def test_it_says_when_it_lands_on_its_limit():
    result = glscluster.cluster(scenes.scene(5007)[0], max_k=3)
    assert (result.k, "`max_k=`" in result.notices[0]) == (3, True)
