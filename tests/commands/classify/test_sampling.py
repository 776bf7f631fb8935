"""What is no material takes no class, and what is rare but plain gets one."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import ndimage

import glscluster
from tests import scenes
from tests.materials import as_bytes, blobs, count_objects, discs, painted
from tests.samples import photo


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("k", [3, 4, "auto"])
@pytest.mark.parametrize("fill", [0, 255, -9999])
def test_padding_is_a_class_of_its_own(rng, k, fill):
    truth = 2 - blobs(rng, 0.5, 20) * (1 + discs(7))
    pixels = as_bytes(painted(rng, truth, ((125, 80, 45), (214, 212, 228), (240,) * 3), 0, 2))
    pixels = pixels.astype("i2") if fill < 0 else pixels
    result = glscluster.classify(
        np.pad(pixels, ((0, 50), (0, 70), (0, 0)), constant_values=fill), k
    )
    is_first = fill <= 0
    expected = np.pad(truth + is_first, ((0, 50), (0, 70)), constant_values=0 if is_first else 3)
    assert (result.labels == expected).mean() > 0.995
    assert f"exactly {fill}" in result.notices[-1]


@pytest.mark.parametrize("sides", [((0, 1), (0, 0)), ((0, 0), (1, 0))])
def test_one_line_of_padding_takes_no_class_from_the_materials(sides):
    tissue = photo("tissue.png", step=1)
    padded = glscluster.classify(np.pad(tissue, (*sides, (0, 0))), 3)
    assert padded.fractions == pytest.approx(glscluster.classify(tissue, 3).fractions, abs=0.02)


def test_a_clipped_background_is_no_padding(rng):
    cells = discs(25, pitch=80)
    result = glscluster.classify(as_bytes(painted(rng, cells, (-12, 160), blur=2, noise=3)), 2)
    assert result.classes.fill is None
    assert result.fractions[1] == pytest.approx(cells.mean(), abs=0.03)


def test_the_zeros_of_a_dark_image_are_no_padding(rng):
    cells = discs(30, pitch=160)
    pixels = np.where(cells, 1 + rng.poisson(1.5, cells.shape), 0).astype("u1")
    assert glscluster.classify(pixels).classes.fill is None


@pytest.mark.parametrize("k", [2, "auto"])
def test_saturated_specks_take_nothing_from_the_materials(rng, k):
    truth = blobs(rng, 0.5)
    pixels = as_bytes(painted(rng, truth, (60, 78)))
    pixels[ndimage.binary_dilation(rng.random(truth.shape) < 4e-4, iterations=2)] = 255
    result = glscluster.classify(pixels, k)
    assert (result.labels == truth).mean() > 0.96


def test_saturated_dust_takes_no_class(rng):
    truth = blobs(rng, 0.5)
    pixels = as_bytes(painted(rng, truth, (60, 78)))
    pixels[::20, 5:150:9] = pixels[::20, 6:151:9] = pixels[1::20, 5:150:9] = 255
    assert glscluster.classify(pixels).k == 2


def test_saturated_spots_are_found_where_there_is_nothing_else(rng):
    pixels = as_bytes(rng.normal(30, 4, (160, 160)))
    pixels[discs(3, pitch=80)] = 255
    assert_array_equal(glscluster.classify(pixels).labels, pixels == 255)


@pytest.mark.parametrize("blur", [1.5, 3])
@pytest.mark.parametrize("colours", [(20, 200), ((235, 230, 225), (120, 50, 140))])
def test_soft_edges_get_no_class(rng, blur, colours):
    assert glscluster.classify(as_bytes(painted(rng, discs(13), colours, blur, 3))).k == 2


def test_the_rim_between_dark_and_light_is_not_grey(rng):
    truth = 2 * discs(12)
    truth[:, 120:] = 1
    labels = glscluster.classify(as_bytes(painted(rng, truth, (50, 120, 210), blur=1.2))).labels
    assert labels.max() == 2
    assert (labels[:, :115] == 1).mean() < 0.002
    assert (labels[:, 125:] == 1).all()


@pytest.mark.parametrize("noise", [0, 3])
def test_a_thin_grey_layer_between_dark_and_light_is_no_rim(rng, noise):
    truth = 1 * discs(14) + discs(11)
    labels = glscluster.classify(as_bytes(painted(rng, truth, (50, 120, 210), 0, noise)), 3).labels
    assert (labels[truth == 1] == 1).mean() > 0.95


def test_three_small_cells_are_found_in_a_large_field(rng):
    truth = np.zeros((1500, 1500), int)
    for top, left in rng.integers(20, 1480, (3, 2)):
        truth[top : top + 7, left : left + 7] = 1
    pixels = rng.poisson(300 + 1500 * truth).astype("u2")
    labels = glscluster.classify(pixels).labels
    assert labels.max() == 1
    assert count_objects(labels) == 3


@pytest.mark.parametrize(
    "noise, shading, quality", [(5, 0, None), (3, 0.1, 75), (0, 0.1, 95), (20, 0.2, None)]
)
def test_nothing_is_found_in_a_blank_image(rng, noise, shading, quality):
    blank = np.full((200, 300, 3), (160, 120, 70))
    assert glscluster.classify(scenes.photographed(rng, blank, noise, 0, shading, quality)).k == 1
