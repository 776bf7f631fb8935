import numpy as np
import pytest
from numpy.testing import assert_allclose

from glscluster.core.counting import count
from glscluster.core.kernels.blocks import axes_for
from glscluster.core.kernels.survey import ACROSS, DOWN, probe_edges, sum_areas
from tests import naive
from tests.clouds import blobs

pytestmark = pytest.mark.parametrize("width", [3, 5])
SHAPE = 12, 15
INCLUDED = np.random.default_rng(0).random(SHAPE) < 0.8


def image_of(width):
    """Its pixels, and the same as the kernels take them."""
    rows = blobs(width, INCLUDED.size)
    counted = count(rows, INCLUDED.ravel())
    pixels = rows.reshape(*SHAPE, width).astype(float)
    return pixels, (counted.points.rows, counted.places, axes_for(width))


def test_areas_sum_their_included_pixels(width):
    pixels, given = image_of(width)
    sums = np.zeros((4, 5, width + 2))
    sum_areas(*given, np.arange(12).reshape(4, 3) * 15, np.arange(15).reshape(5, 3), sums)
    offsets = pixels - given[0][0]
    terms = np.dstack([offsets, (offsets**2).sum(axis=2), np.ones(SHAPE)]) * INCLUDED[..., None]
    assert_allclose(sums, terms.reshape(4, 3, 5, 3, -1).sum(axis=(1, 3)), atol=1e-8)


@pytest.mark.parametrize("reach", [1, 2])
def test_the_depth_and_roughness_of_edges(width, reach):
    (pixels, given), chosen = image_of(width), np.flatnonzero(INCLUDED)
    found, steps = np.empty((2, len(chosen))), reach * np.column_stack([DOWN, ACROSS])
    probe_edges(*given, SHAPE, chosen, reach, np.empty((len(DOWN), width)), found)
    for (y, x), (depth, roughness) in zip(np.argwhere(INCLUDED), found.T, strict=True):
        assert depth == pytest.approx(naive.edge_depth(pixels, INCLUDED, y, x, steps))
        has_next = x + reach < SHAPE[1] and INCLUDED[y, x + reach]
        step = pixels[y, x + reach * has_next] - pixels[y, x]
        assert roughness == pytest.approx(step @ step)
