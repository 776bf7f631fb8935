import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from glscluster.optimizers.kernels import find_leaders, match_stones
from glscluster.optimizers.operators import others, squared_gaps
from tests import naive
from tests.clouds import WIDTHS, blobs


@pytest.mark.parametrize("width", WIDTHS)
def test_stones_are_matched_to_the_leaders(width):
    leader, *workers = blobs(width, 36).astype(float).reshape(3, 12, width)
    expected, workers = [naive.matched(each, leader) for each in workers], np.array(workers)
    match_stones(workers, leader)
    assert_array_equal(workers, expected)


@pytest.mark.parametrize("width", WIDTHS)
@pytest.mark.parametrize("neighbours", [1, 4, 99])
def test_a_worker_follows_the_best_of_its_neighbours(width, neighbours):
    workers, leaders = blobs(width, 30), np.empty(30, np.int64)
    gaps = squared_gaps(workers)
    assert_allclose(gaps, naive.squared_distances(workers, workers))
    find_leaders(gaps, neighbours, leaders)
    assert_array_equal(leaders, naive.leaders(gaps, neighbours))


def test_other_members_are_distinct_and_evenly_drawn():
    rng = np.random.default_rng(0)
    picks = np.array([others(rng, 5, 3) for _ in range(4000)])
    for member in range(5):
        assert all(len({member, *drawn}) == 4 for drawn in picks[:, :, member])
        counts = np.bincount(picks[:, 2, member], minlength=5)
        assert_allclose(np.delete(counts, member), 1000, rtol=0.12)
