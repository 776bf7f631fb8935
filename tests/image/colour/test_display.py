import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.spatial.distance import pdist

from glscluster.core.points import Points
from glscluster.image.colour.display import MIN_COLOUR_GAP, Composite, distinct_colours
from glscluster.image.colour.spaces import OKLAB, from_srgb


def test_each_shown_band_has_its_own_stretch():
    ramp = np.linspace(0, 1, 1001)[:, None]
    composite = Composite.of(Points(ramp * [10, 500, 7, 90] + 100), (3, 1, 0))
    rows = np.array([[100, 350, 100, 190], [110, 100, 107, 100]])
    assert np.abs(composite.shown(rows) - [[255, 127.5, 0], [0, 0, 255]]).max() < 1


def test_colours_that_differ_are_left_alone():
    colours = np.array([[0, 0, 0], [200, 30, 30], [255, 255, 255]], np.uint8)
    assert_array_equal(distinct_colours(colours, np.ones(3)), colours)


def test_the_largest_cluster_keeps_its_colour_and_the_rest_give_way():
    apart = distinct_colours(np.full((6, 3), 90, np.uint8), np.arange(6))
    assert apart[-1].tolist() == [90, 90, 90]
    assert pdist(from_srgb(apart, OKLAB)).min() >= MIN_COLOUR_GAP


@pytest.mark.parametrize("count", [40, 256])
def test_many_colours_are_all_distinct(count):
    apart = distinct_colours(np.zeros((count, 3), np.uint8), np.ones(count))
    assert len(np.unique(apart, axis=0)) == count
