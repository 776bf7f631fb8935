import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.cluster import KMeans
from sklearn.mixture import GaussianMixture

from glscluster.clustering import colours as colours_module
from glscluster.clustering import merging
from glscluster.clustering.choose_k import point_moments
from glscluster.clustering.cloud import Cloud
from glscluster.clustering.colours import index_pixels
from glscluster.clustering.kmeans import kmeans
from glscluster.clustering.problem import CentreProblem
from glscluster.kernels import fuzzy, mixture, moves, nearest
from glscluster.measures import OBJECTIVES
from glscluster.threads import thread_limit
from tests import naive
from tests.samples import photo

BOX = np.array([[0.0] * 3, [255.0] * 3])
SHAPES = st.tuples(st.integers(1, 9), st.integers(1, 9), st.sampled_from([1, 3]))


def cloud_of(pixels):
    colours = index_pixels(pixels).colours
    return Cloud(colours.samples, colours.weights, codes=colours.codes)


def assert_indexes(pixels, included=None):
    indexed = index_pixels(pixels, included)
    colours, kept = (
        indexed.colours,
        np.ones(pixels.shape[:2], bool) if included is None else included,
    )
    expected = np.broadcast_to(pixels, (*pixels.shape[:2], 3))[kept]
    assert_allclose(colours.samples.T[indexed.places[kept]], expected, rtol=3e-7)
    assert (indexed.places[~kept] == len(colours)).all()
    assert len(colours) == len(np.unique(expected + 0, axis=0))
    assert_array_equal(colours.weights, np.bincount(indexed.places[kept], minlength=len(colours)))
    assert (np.diff(colours.codes) >= 0).all()


@given(st.sampled_from([np.uint8, np.uint16, np.float32]), SHAPES, st.data())
def test_indexing_finds_each_distinct_colour_once(dtype, shape, data):
    elements = (
        st.floats(-(2**100), 2**100, width=32, allow_subnormal=False)
        if dtype is np.float32
        else None
    )
    assert_indexes(
        data.draw(arrays(dtype, shape, elements=elements)),
        data.draw(st.none() | arrays(bool, shape[:2])),
    )


def test_deep_colours_that_the_hash_table_forgets_are_still_joined():
    half = np.random.default_rng(0).integers(65536, size=(600, 600, 3), dtype=np.uint16)
    assert_indexes(np.concatenate([half, half]))


def test_indexing_in_parts_equals_indexing_whole(monkeypatch):
    monkeypatch.setattr(colours_module, "PIXELS_A_THREAD", 100)
    with thread_limit(5):
        assert_indexes(photo(), photo()[..., 0] > 90)


@pytest.mark.parametrize("k", [1, 2, 7, 64, 65, 300])
def test_nearest_centres(k):
    cloud = cloud_of(photo())
    centres = np.random.default_rng(k).uniform(-20, 280, (k, 3))
    labels, squared = cloud.nearest(centres)
    expected = naive.squared_distances(cloud.points.T, centres)
    assert_array_equal(labels, expected.argmin(axis=1))
    assert_allclose(squared, expected.min(axis=1), rtol=1e-4)


def test_a_tie_goes_to_the_first_centre():
    labels, _ = Cloud(np.array([[5.0], [0], [0]]), np.ones(1)).nearest(
        np.array([[99, 0, 0], [10, 0, 0], [0, 0, 0]])
    )
    assert labels.tolist() == [1]


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_a_population_is_scored_as_the_pixels_would_be(objective):
    pixels = photo().reshape(-1, 3)
    population = pixels[np.random.default_rng(0).integers(len(pixels), size=(6, 4))].astype(float)
    scores = CentreProblem(cloud_of(photo()), 4, BOX, objective, (0.2, 0.5, 0.3)).score(
        population.reshape(6, 12)
    )
    for centres, score in zip(population, scores, strict=True):
        labels = naive.squared_distances(pixels, centres).argmin(axis=1)
        assert score == pytest.approx(
            naive.measures(pixels, labels, centres, (0.2, 0.5, 0.3))[objective], rel=1e-5
        )


def test_candidates_rank_by_empty_clusters_and_then_by_the_measure():
    good, poor, far = [[40, 10, 5], [200, 130, 80]], [[120, 60, 30], [125, 62, 31]], [0, 0, 255]
    candidates = [[*poor, [130, 64, 32]], [*good, far], [*poor, far], [good[0], far, far]]
    scores = CentreProblem(cloud_of(photo() // np.uint8([1, 1, 4])), 3, BOX, "cf2").score(
        np.reshape(candidates, (4, 9)).astype(float)
    )
    assert (np.diff(scores) > 0).all()


@pytest.mark.parametrize("by_size", [False, True])
def test_cells_keep_the_weight_the_mean_and_the_squared_error(by_size):
    cloud = cloud_of(photo())
    cells = cloud.cells(200, by_size=by_size)
    assert len(cells) == 200
    assert cells.weights.sum() == cloud.weights.sum()
    assert_allclose(cells.points @ cells.weights, cloud.points @ cloud.weights, rtol=1e-6)
    one_centre = np.array([[10.0, 200, 30]])
    assert_allclose(
        *(CentreProblem(each, 1, BOX).score(one_centre) for each in (cells, cloud)), rtol=1e-5
    )


def test_cells_follow_the_data_into_a_corner_of_the_cube():
    cloud = cloud_of(230 + photo() // 12)
    cells = cloud.cells(100)
    spread = np.cov(cloud.points, fweights=cloud.weights.astype(int)).trace()
    assert np.average(cells.variances, weights=cells.weights) < 0.02 * spread


def test_kmeans_plus_plus_equals_its_twin():
    cloud, draws = cloud_of(photo(step=12)), np.random.default_rng(1).random((9, 3))
    seeds = nearest.seed_centres(
        cloud.blocks, cloud.boxes, cloud.block_weights.astype(np.float32), draws
    )
    assert_array_equal(seeds, naive.greedy_seeds(cloud.points.T, cloud.weights, draws))


@pytest.mark.parametrize("k", [3, 20])
def test_kmeans_ends_where_scikit_learn_stays(k):
    cloud = cloud_of(photo())
    centres = kmeans(cloud, cloud.seed(k, np.random.default_rng(0)))
    theirs = KMeans(k, init=centres, n_init=1, tol=0).fit(photo().reshape(-1, 3).astype(float))
    assert_allclose(centres, theirs.cluster_centers_, atol=1e-8)


@pytest.mark.parametrize("k", [6, 40])
def test_hauling_lowers_the_error_within_its_allowance(k):
    cloud, rng = cloud_of(photo()), np.random.default_rng(0)
    stones = kmeans(cloud, cloud.points.T[:k])
    before = cloud.nearest(stones)[1] @ cloud.weights
    spent = nearest.haul(
        cloud.blocks,
        cloud.boxes,
        cloud.block_weights,
        stones,
        np.empty((0, k, 3)),
        rng.random((500, 5)),
        200,
    )
    assert 199 <= spent <= 200
    assert cloud.nearest(stones)[1] @ cloud.weights <= before * (0.99 if k == 40 else 1.00001)


def test_weighted_em_agrees_with_scikit_learn_on_repeated_points():
    rng = np.random.default_rng(0)
    points = np.concatenate(
        [rng.normal(centre, 1, (60, 3)) @ rng.normal(size=(3, 3)) for centre in (0, 1, 3)]
    )
    repeats = rng.integers(1, 6, len(points))
    weights, start = repeats / repeats.sum(), np.arange(len(points)) // 60
    rows = point_moments(points.T, 0)
    moments = np.array([rows @ (weights * (start == c)) for c in range(3)])
    covariances = [
        np.cov(points[start == c].T, fweights=repeats[start == c], bias=True) for c in range(3)
    ]
    theirs = GaussianMixture(
        3,
        reg_covar=0,
        tol=1e-11,
        max_iter=2000,
        weights_init=moments[:, 0].copy(),
        means_init=moments[:, 1:4] / moments[:, :1],
        precisions_init=np.linalg.inv(covariances),
    ).fit(points.repeat(repeats, axis=0))
    likelihood, overlap = mixture.expect_and_maximise(rows, weights, moments, 2000, 1e-11)
    assert likelihood == pytest.approx(theirs.lower_bound_, abs=1e-7)
    assert_allclose(moments[:, 0], theirs.weights_, atol=1e-5)
    assert_allclose(moments[:, 1:4] / moments[:, :1], theirs.means_, atol=1e-4)
    shares = theirs.predict_proba(points)
    assert overlap == pytest.approx(
        -weights @ (shares * np.log(shares + 1e-300)).sum(axis=1), abs=1e-4
    )


@pytest.mark.parametrize("m", [2.0, 1.5, 3.0])
def test_a_fuzzy_step_equals_its_twin(m):
    cloud, centres = (
        cloud_of(photo(step=12)),
        np.array([[30.5, 9, 9], [150.5, 60, 30], [230.5, 200, 150]]),
    )
    found = fuzzy.fuzzy_step(cloud.points, cloud.weights, centres, m)
    assert_allclose(found, naive.fuzzy_step(cloud.points.T, cloud.weights, centres, m))


def test_stones_are_matched_whatever_their_order():
    rng = np.random.default_rng(0)
    leader = rng.uniform(0, 255, (12, 3))
    assert_allclose(
        moves.match_stones((rng.permutation(leader) + 0.1)[None], leader)[0], leader + 0.1
    )


def test_other_members_are_distinct_and_evenly_drawn():
    rng = np.random.default_rng(0)
    picks = np.array([moves.pick_others(rng.random((3, 5))) for _ in range(4000)])
    for member in range(5):
        assert all(len({member, *drawn}) == 4 for drawn in picks[:, :, member])
        assert_allclose(
            np.delete(np.bincount(picks[:, 2, member], minlength=5), member), 1000, rtol=0.12
        )


def test_a_worker_follows_the_best_of_its_neighbours():
    workers, pairs = np.array([[0.0], [100], [1], [104]]), np.array([[1, 1, 1, 1], [2, 2, 2, 2]])
    pushed = moves.follow_neighbours(workers, 2, pairs, np.full(4, 0.5), 1.0)
    assert_allclose(pushed[:, 0], np.array([0, 100, 0.5, 102]) + 49.5)


def test_merged_deep_colours_are_bounded_and_do_not_depend_on_the_order(monkeypatch):
    monkeypatch.setattr(merging, "MOST_DEEP_COLOURS", 500)
    monkeypatch.setattr(merging, "LEAST_BATCH", 100)
    parts = np.random.default_rng(0).uniform(600, 1000, (6, 3, 300)).astype(np.float32)
    found = []
    for order in (parts, parts[::-1]):
        totals = merging.ColourTotals()
        for part in order:
            totals.add(part, np.ones(300, np.int64))
        found.append(totals.total())
    assert len(found[0]) <= 500
    assert found[0].weights.sum() == 1800
    assert_array_equal(found[0].samples, found[1].samples)
    assert_array_equal(found[0].weights, found[1].weights)
