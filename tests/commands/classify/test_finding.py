"""Classes, not shades; and neighbours count."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal
from scipy import ndimage

import glscluster
from tests import materials, scenes
from tests.materials import count_objects, half_shaded, lit, matched, objects_scene, vignetted
from tests.samples import BLUE, RED, noisy, photo, stripes


@pytest.mark.parametrize("light", [np.copy, half_shaded, vignetted])
@pytest.mark.parametrize("k", [2, "auto"])
def test_plants_are_a_class_in_any_light(light, k):
    pixels, plants = scenes.field(1)
    result = glscluster.classify(light(pixels), k)
    assert scenes.overlap(result.labels, plants) > 0.9


def test_a_shadow_does_not_take_one_of_two_classes():
    plants = materials.discs(4)
    ground = materials.painted(
        np.random.default_rng(0), plants, ((90, 85, 80), (60, 130, 55)), 0, 2
    )
    labels = glscluster.classify(half_shaded(ground), 2).labels
    assert scenes.overlap(labels, plants) > 0.9


@pytest.mark.parametrize("light", [0.5, 1.3])
def test_saved_classes_give_the_same_cover_in_other_light(light):
    pixels, _ = scenes.field(2)
    first = glscluster.classify(pixels, 2)
    later = glscluster.classify(lit(pixels, light), classes=first.classes)
    assert later.fractions == pytest.approx(first.fractions, abs=0.005)


@pytest.mark.parametrize("seed", [*range(8), 115])
def test_noise_is_removed_and_objects_and_lines_survive(seed):
    pixels, truth = objects_scene(seed)
    k = int(truth.max()) + 1
    labels, plain = (
        matched(glscluster.classify(pixels, k).labels, truth),
        glscluster.cluster(pixels, k).labels,
    )
    assert (labels != truth).mean() < (matched(plain, truth) != truth).mean() / 4
    assert (labels != truth).mean() < materials.best_majority_error(plain, truth)
    assert count_objects(labels) == pytest.approx(count_objects(truth), rel=0.06)
    assert (labels == truth)[-26:][truth[-26:] > 0].mean() > 0.9


@pytest.mark.parametrize("k", [4, "auto"])
def test_ink_grey_and_paper_are_found_beside_a_colour(k):
    page = stripes((20,) * 3, (150,) * 3, RED, (240,) * 3, width=30, height=60)
    labels = glscluster.classify(noisy(page), k).labels
    assert_array_equal(labels, np.broadcast_to(np.repeat([0, 2, 1, 3], 30), labels.shape))


def test_a_small_class_is_not_sacrificed_to_shades():
    ground = np.linspace(0.5, 1.3, 300)[:, None, None] * np.full((300, 300, 3), (130, 110, 90))
    ground[100:116, 100:116] = (70, 80, 150)
    result = glscluster.classify(noisy(ground), 2)
    assert sorted(result.counts) == [256, 300 * 300 - 256]


def test_a_quiet_band_of_small_range_outweighs_a_loud_one():
    rng, truth = np.random.default_rng(0), np.repeat([0, 1], 40)[None].repeat(80, axis=0)
    bands = rng.normal([5000, 300, 0.2, -3, 40], [900, 60, 0.004, 2, 5], (80, 80, 5))
    bands[..., 2] += 0.03 * truth
    assert (matched(glscluster.classify(bands, 2).labels, truth) == truth).mean() > 0.995


@pytest.mark.parametrize("k", [5, "auto"])
def test_a_faint_blue_stain_has_a_class(k):
    red, _, blue = glscluster.classify(photo("tissue.png", step=1), k).centers.T
    assert red[0] > blue[0] + 40
    assert ((blue > red + 8) & (blue < 190)).any()
    assert min(red[-1], blue[-1]) > 205


def test_three_classes_of_tissue_are_stain_nuclei_and_glass():
    stain, nuclei, glass = glscluster.classify(photo("tissue.png", step=1), 3).centers
    assert stain[0] > stain[2] + 40
    assert np.ptp(nuclei) < 20
    assert nuclei.max() < 180 < glass.min()


def test_dim_cells_join_the_bright_ones_and_not_the_even_ground():
    rng = np.random.default_rng(0)
    cells = materials.discs(12, shape=(240, 240))
    strengths = rng.uniform(35, 200, (6, 6)).repeat(40, axis=0).repeat(40, axis=1)
    pixels = materials.as_bytes(10 + cells * strengths + rng.normal(0, 2, cells.shape))
    labels = glscluster.classify(pixels, 2).labels
    assert labels[cells].mean() > 0.88
    assert not labels[~cells].any()


def test_small_things_keep_a_class_beside_a_mottled_ground():
    rng = np.random.default_rng(1)
    things = materials.discs(4, shape=(240, 240))
    mottle = ndimage.gaussian_filter(rng.normal(size=things.shape), 3)
    pixels = np.where(things, 170, 110) + 12 * mottle / mottle.std()
    pixels += rng.normal(0, 3, things.shape)
    found = glscluster.classify(materials.as_bytes(pixels), 3).labels == 2
    assert (found & things).sum() / (found | things).sum() > 0.7


def test_smoothing_takes_specks_and_leaves_clean_lines():
    pixels = stripes(RED, BLUE, width=20, height=30)
    pixels[5, 5], pixels[15, 2:15], pixels[22:25, 5:8] = BLUE, BLUE, BLUE
    classes = glscluster.classify(pixels, 2).classes

    def pieces(**options):
        return glscluster.classify(pixels, classes=classes, **options).objects.columns["pixels"]

    assert sorted(pieces(smooth=0))[:-2] == [1, 9, 13]
    assert sorted(pieces())[:-2] == [9, 11]  # A line of one pixel loses its tips.
    assert sorted(pieces(min_size=10))[:-2] == [11]


@given(
    st.sampled_from(["u1", "u2", "i2", "f4"]).flatmap(
        lambda kind: arrays(
            kind,
            st.tuples(st.integers(1, 9), st.integers(1, 9), st.sampled_from([1, 3, 4])),
            elements=st.integers(200, 255) | st.just(128),
        )
    ),
    st.sampled_from([1, 2, 5, 40, "auto"]),
)
def test_any_small_image_gets_classes(pixels, k):
    result = glscluster.classify(pixels, k, bands="all")
    assert result.labels.min() >= 0
    assert result.counts.sum() == result.labels.size
    assert np.isfinite(result.classes.weights).all()


def test_threads_and_depth_change_nothing():
    pixels = photo("tissue.png", step=1)
    one = glscluster.classify(pixels, 3, jobs=1)
    assert_array_equal(glscluster.classify(pixels, 3, jobs=3).labels, one.labels)
    for deeper in (pixels.astype("u2") * 257, pixels / 255):
        labels = glscluster.classify(deeper, classes=one.classes).labels
        assert (labels != one.labels).mean() < 1e-4


@pytest.mark.parametrize("k", [3, "auto"])
def test_grey_print_is_found_on_unevenly_lit_paper(k):
    truth = np.full((300, 400), 2)
    truth[20::24][:, 30:370] = truth[21::24][:, 30:370] = truth[22::24][:, 30:370] = 0
    truth[8:12, 30:370] = truth[200:206, 30:370] = 1
    page = np.array([30, 150, 235])[truth] * np.linspace(1, 0.6, 400)
    assert (glscluster.classify(noisy(page), k).labels == truth).mean() > 0.998


def test_nuclei_are_counted_on_an_uneven_glow():
    y, x = np.indices((300, 400))
    nuclei = np.hypot(y % 60 - 30, x % 80 - 40) < 9
    glow = 200 + 1500 * (x / 400) ** 2 + np.random.default_rng(0).normal(0, 25, x.shape)
    result = glscluster.classify((glow + 900 * nuclei).astype("u2"))
    assert result.objects.counts.tolist() == [1, 25]
