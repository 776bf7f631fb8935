import numpy as np
import pytest
from numpy.testing import assert_allclose
from skimage.color import rgb2lab

import glscluster
from glscluster.image.colour.scale import Scale
from glscluster.image.colour.spaces import LAB, OKLAB, Space, from_srgb
from tests import naive
from tests.samples import photo


def test_lab_agrees_with_scikit_image():
    colours = (
        np.random.default_rng(0).integers(256, size=(500, 3)) // np.repeat([1, 12], 250)[:, None]
    )
    assert_allclose(from_srgb(colours, LAB), rgb2lab(colours / 255), atol=0.02)


def test_oklab_agrees_with_its_published_values():
    # Ottosson's table, for XYZ of white, (1, 0, 0), (0, 1, 0) and (0, 0, 1).
    xyz = np.array([[0.950, 1.000, 1.089], [1, 0, 0], [0, 1, 0], [0, 0, 1]]).T
    linear = (
        np.array(
            [
                [3.24097, -1.53738, -0.49861],
                [-0.96924, 1.87597, 0.04156],
                [0.05563, -0.20398, 1.05697],
            ]
        )
        @ xyz
    )
    srgb = 255 * np.where(
        linear > 0.0031308, 1.055 * np.abs(linear) ** (1 / 2.4) - 0.055, 12.92 * linear
    )
    expected = [[1, 0, 0], [0.450, 1.236, -0.019], [0.922, -0.671, 0.263], [0.153, -1.415, -0.449]]
    assert_allclose(from_srgb(srgb.T, OKLAB), expected, atol=0.002)


@pytest.mark.parametrize("name", ["rgb", "lab", "oklab"])
@pytest.mark.parametrize("has_alpha", [False, True])
@pytest.mark.parametrize("scale", [Scale(), Scale("16-bit", (0, 65535), (0, 4095))])
def test_spaces_invert(name, has_alpha, scale):
    shares = np.random.default_rng(0).uniform(0.07, 1, (200, 3 + has_alpha))
    rows = shares * [*[scale.view[1]] * 3, 255][: 3 + has_alpha]
    space = Space(name, scale, has_alpha=has_alpha)
    assert_allclose(space.outward(space.inward(rows)), rows, atol=1e-5)


def test_translucent_colours_differ_by_their_mean_over_black_and_white():
    rows = np.array([[200.0, 40, 0, 51], [10, 90, 250, 204]])
    opacity = rows[:, 3:] / 255
    over = [rows[:, :3] * opacity + background * (1 - opacity) for background in (0, 255)]
    one, other = Space("rgb", Scale(), has_alpha=True).inward(rows)
    expected = np.mean([((first - second) ** 2).sum() for first, second in over])
    assert ((one - other) ** 2).sum() == pytest.approx(expected)


@pytest.mark.parametrize("space", ["lab", "oklab"])
def test_the_measures_stay_in_rgb(space):
    result = glscluster.cluster(photo(), 6, color_space=space)
    expected = naive.measures(photo().reshape(-1, 3), result.labels.ravel(), result.centers)
    assert result.metrics == pytest.approx(expected)
    assert result.metrics["mse"] > glscluster.cluster(photo(), 6).metrics["mse"]
