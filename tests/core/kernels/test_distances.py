"""The kernels that work on blocks, each through `Cloud` and beside its twin."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.cluster import KMeans

from glscluster.core.cloud import Cloud, blocks_of
from glscluster.core.kernels.blocks import MIDDLE, REACH, SAME_ORDER
from glscluster.core.kernels.kmeans import NO_SHAKES
from glscluster.core.points import Frame, Points
from glscluster.core.problem import terms_of
from tests import naive
from tests.clouds import WIDTHS, blobs, cloud_of

pytestmark = pytest.mark.parametrize("width", WIDTHS)


def some_rows(cloud, k):
    return cloud.rows[np.random.default_rng(k).choice(len(cloud), k, replace=False)] + 0.25


@pytest.mark.parametrize("size", [1, 64, 65, 200])
@pytest.mark.parametrize("is_reversed", [False, True])
def test_blocks_hold_the_points_in_tight_boxes(width, size, is_reversed):
    rows, frame = blobs(width, size), Frame(np.arange(width), 0.5)
    order = np.arange(size)[::-1].copy()
    values, boxes, _ = blocks_of(rows, frame, order if is_reversed else SAME_ORDER)
    expected = frame.inward(rows[order] if is_reversed else rows).astype(np.float32)
    padded = np.pad(expected, [(0, -size % 64), (0, 0)], "edge")
    assert_array_equal(values.swapaxes(1, 2).reshape(-1, width), padded)
    farthest = np.abs(values - boxes[:, MIDDLE, :, None]).max(axis=2)
    assert (farthest <= boxes[:, REACH]).all()
    assert_allclose(boxes[:, REACH], np.ptp(values, axis=2) / 2, rtol=1e-3, atol=1e-4)


def test_projection(width):
    cloud, basis = cloud_of(width), np.random.default_rng(0).normal(size=(2, width))
    assert_allclose(cloud.projected(basis).rows, cloud.rows @ basis.T, atol=2e-3)


@pytest.mark.parametrize("k", [1, 2, 7, 64, 65, 300])
def test_nearest_centres(width, k):
    cloud = cloud_of(width)
    centres = some_rows(cloud, k)
    labels, squared = cloud.nearest(centres)
    expected = naive.squared_distances(cloud.rows, centres.astype(np.float32))
    assert_array_equal(labels, expected.argmin(axis=1))
    assert_allclose(squared, expected.min(axis=1), rtol=1e-4)


@pytest.mark.parametrize("others", [1, 20])
def test_a_tie_goes_to_the_first_centre(width, others):
    cloud = Cloud.of(Points(np.full((1, width), 5, np.float32)))
    centres = np.array([99.0] * others + [10, 0])[:, None].repeat(width, axis=1)
    assert cloud.nearest(centres)[0].tolist() == [others]


@pytest.mark.parametrize("k", [2, 9])
def test_the_terms_of_a_population(width, k):
    cloud = cloud_of(width)
    population = np.array([some_rows(cloud, k), some_rows(cloud, k + 1)[1:]])
    if k > 2:
        population[1, 0] = 5000  # An empty cluster.
    expected = [naive.terms(cloud.rows, cloud.weights, centres) for centres in population]
    assert_allclose(np.transpose(terms_of(population, cloud.tally(population))), expected, 1e-4)


@pytest.mark.parametrize("by_size", [False, True])
def test_each_cell_is_a_run_of_points_with_their_mean_and_variance(width, by_size):
    cloud = cloud_of(width)
    cells = cloud.cells(50, by_size=by_size)
    assert len(cells) == 50
    ends, running = (each.weights.cumsum() / each.weights.sum() for each in (cells, cloud))
    labels = np.searchsorted(ends + 1e-9, running)
    means = naive.means(cloud.rows, cloud.weights, labels)
    errors = ((cloud.rows - means[labels]) ** 2).sum(axis=1)
    assert_allclose(cells.rows, means, rtol=1e-6)
    assert_allclose(cells.variances, naive.means(errors, cloud.weights, labels), atol=1e-6)
    # Compact: runs of points in no order would keep nearly all of the spread.
    assert cloud.weights @ errors < 0.05 * naive.scatter(cloud.rows, cloud.weights, 0 * labels)


def test_kmeans_plus_plus(width):
    cloud, draws = cloud_of(width), np.random.default_rng(1).random((9, 4))
    seeds = cloud.seed(9, np.random.default_rng(1))
    assert_array_equal(seeds, naive.greedy_seeds(cloud.rows, cloud.weights, draws))


def test_one_lloyd_step(width):
    cloud = cloud_of(width)
    start = some_rows(cloud, 7)
    expected = naive.lloyd_step(cloud.rows, cloud.weights, start)
    assert_allclose(cloud.kmeans(start, max_steps=1)[0], expected, atol=1e-4)


def test_a_lloyd_step_leaves_pinned_centres_their_points(width):
    cloud = cloud_of(width)
    start = some_rows(cloud, 7)
    expected = naive.lloyd_step(cloud.rows, cloud.weights, start)[:5]
    assert_allclose(cloud.around(start[5:]).kmeans(start[:5], max_steps=1)[0], expected, atol=1e-4)


@pytest.mark.parametrize("k", [3, 20])
def test_kmeans_ends_where_scikit_learn_stays(width, k):
    cloud = cloud_of(width)
    centres, _ = cloud.kmeans(cloud.seed(k, np.random.default_rng(0)))
    theirs = KMeans(k, init=centres, n_init=1, tol=0).fit(cloud.rows, sample_weight=cloud.weights)
    assert_allclose(centres, theirs.cluster_centers_, atol=1e-4)


@pytest.mark.parametrize("k", [6, 70])
def test_swaps_find_every_blob_from_a_start_inside_a_few(width, k):
    labels = np.arange(k).repeat(20)
    rows = np.random.default_rng(0).normal(50 * labels[:, None], 1, (len(labels), width))
    cloud = Cloud.of(Points(rows.astype(np.float32)))
    least = naive.scatter(rows, cloud.weights, labels)
    stuck, _ = cloud.kmeans(np.vstack([rows[: k - 1], rows[-1]]))
    assert naive.squared_error(rows, cloud.weights, stuck) > 10 * least
    draws = np.random.default_rng(0).random((3000, 9))
    centres, spent = cloud.improve(stuck, NO_SHAKES, draws, 2000)
    assert 1999 <= spent <= 2000
    assert naive.squared_error(rows, cloud.weights, centres) == pytest.approx(least, rel=1e-4)


def test_a_shake_moves_each_centre_by_its_radius_between_two_steps(width):
    cloud = cloud_of(width)
    start, shake = some_rows(cloud, 4), np.random.default_rng(0).normal(0, 0.3, (1, 4, width))
    labels = naive.squared_distances(cloud.rows, start).argmin(axis=1)
    means, _ = cloud.kmeans(start, max_steps=1)
    squares = ((cloud.rows - means[labels]) ** 2).sum(axis=1) * cloud.weights
    radii = np.sqrt(np.bincount(labels, squares) / np.bincount(labels, cloud.weights))
    expected, _ = cloud.kmeans(means + radii[:, None] * shake[0], max_steps=1)
    assert_allclose(cloud.improve(start, shake, np.empty((0, 3)), 2)[0], expected, rtol=1e-4)


@pytest.mark.parametrize("m", [2.0, 1.5, 3.0])
def test_a_fuzzy_step(width, m):
    cloud = cloud_of(width)
    centres = some_rows(cloud, 3)
    expected = naive.fuzzy_step(cloud.rows, cloud.weights, centres, m)
    assert_allclose(cloud.fuzzy_step(centres, m), expected, rtol=1e-5)


@pytest.mark.parametrize("pinned", [0, 3])
def test_steps_that_add_only_the_changes_end_at_the_means(width, pinned):
    cloud = cloud_of(width, 3000, deviation=40)
    start = some_rows(cloud, 24)
    cloud = cloud.around(start[:pinned])
    centres, steps = cloud.kmeans(start[pinned:])
    means = naive.lloyd_step(cloud.rows, cloud.weights, cloud.with_pinned(centres))
    assert steps > 3
    assert_allclose(centres, means[: len(centres)], atol=1e-4)


def test_the_rounding_of_a_far_start_does_not_stay_in_the_sums(width):
    cloud = cloud_of(width)
    (centre,), _ = cloud.kmeans(np.full((1, width), 1e7))
    assert_allclose(centre, np.average(cloud.rows, axis=0, weights=cloud.weights), atol=1e-4)


def test_the_rounding_of_a_heavy_point_does_not_stay_where_it_left(width):
    rows = np.float32([0.1, 0.2, 0.6, 9.7, 10.3])[:, None].repeat(width, axis=1)
    cloud = Cloud.of(Points(rows, np.array([1, 1, 1, 1e7, 1e14])))
    centres, _ = cloud.kmeans(np.array([9.2, 10.3])[:, None].repeat(width, axis=1))
    assert_allclose(centres, naive.lloyd_step(cloud.rows, cloud.weights, centres), atol=1e-4)


def test_many_cells_lie_in_boxes_that_do_not_overlap(width):
    cloud = cloud_of(width, 3000)
    cells = cloud.cells(1000)
    assert_allclose(
        np.average(cells.rows, axis=0, weights=cells.weights),
        np.average(cloud.rows, axis=0, weights=cloud.weights),
        rtol=1e-6,
    )
    blocks = [cells.rows[first : first + 64] for first in range(0, len(cells), 64)]
    for one, other in itertools.combinations(blocks, 2):
        assert (one.max(axis=0) <= other.min(axis=0)).any()
