import functools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA

from glscluster.core import method
from glscluster.core.budget import budget_for
from glscluster.core.choosing_k.choice import AutoK
from glscluster.core.choosing_k.survey import survey
from glscluster.core.cloud import Cloud
from glscluster.core.counting import count
from glscluster.core.local_search import regrouped
from glscluster.core.method import Stop, find_centres
from glscluster.core.options import SearchOptions
from glscluster.core.pca import components_that_matter, principal_axes
from glscluster.core.points import Points
from glscluster.optimizers.catalogue import METHODS
from tests import naive
from tests.clouds import CUBE, WIDTHS, blobs, cloud_of, colour_cloud
from tests.samples import photo

# By k: how many seeds to try, the share by which their mean error may exceed the record, and the
# record: each photograph's MSE, as the mean of 200 seeds. The share is some three standard errors.
PHOTOS = ("coffee.png", 8), ("cat.png", 6), ("rocket.jpg", 8)
RECORDED = {64: (32, 0.0006, [48.318, 43.219, 38.731]), 256: (4, 0.003, [13.035, 12.538, 10.231])}


@functools.cache
def small_photos():
    return [colour_cloud(photo(name, step)) for name, step in PHOTOS]


def mse(cloud, centres):
    return np.average(cloud.nearest(centres)[1], weights=cloud.weights)


def mean_errors(k, seeds, **options):
    runs = [SearchOptions(seed=seed, **options) for seed in range(seeds)]
    return [
        np.mean([mse(cloud, find_centres(cloud, k, CUBE, run).centres) for run in runs])
        for cloud in small_photos()
    ]


def meets_the_record(k, **options):
    seeds, allowed, record = RECORDED[k]
    return np.divide(mean_errors(k, seeds, **options), record).mean() <= 1 + allowed


@pytest.mark.parametrize("k", RECORDED)
def test_the_recorded_errors(k):
    assert meets_the_record(k)


@pytest.mark.parametrize("k", [2, 3, 4, 6, 16])
@pytest.mark.parametrize("width", [1, 3, 5])
def test_gls_steers_every_search_at_default_effort(width, k):
    clouds = small_photos() if width == 3 else [cloud_of(width, deviation=40)]
    for cloud in clouds:
        for seed in range(4):
            search = find_centres(cloud, k, cloud.bounds, SearchOptions(seed=seed)).search
            assert search.steering
            assert search.spent == search.budget


@pytest.mark.parametrize(
    "options",
    [
        {"objective": "db", "effort": "fast"},
        {"population": 50, "evaluations": 500},
        {"effort": "best"},
    ],
)
def test_gls_steers_other_searches_too(options):
    assert find_centres(small_photos()[0], 3, CUBE, SearchOptions(**options)).search.steering


def test_gls_steers_a_single_centre_beside_a_pinned_one():
    cloud = small_photos()[0].around(np.zeros((1, 3)))
    assert find_centres(cloud, 1, CUBE, SearchOptions()).search.steering


def test_the_history_of_a_large_population_falls_with_its_first_local_search():
    options = SearchOptions(population=50, evaluations=2500)
    search = find_centres(small_photos()[0], 8, CUBE, options).search
    best_at = dict(search.history)
    start = min(score for spent, score in best_at.items() if spent <= 50)
    assert min(score for spent, score in best_at.items() if spent <= 100) < 0.97 * start
    assert search.history[-1][1] == search.best_score


def test_restarts_spend_the_default_searchs_budget_and_beat_one_start():
    cloud = small_photos()[0]
    options = SearchOptions(method="kmeans-restarts")
    search = find_centres(cloud, 16, CUBE, options).search
    assert search.spent == find_centres(cloud, 16, CUBE, SearchOptions()).search.budget
    assert not search.steering
    one_start = mean_errors(16, 4, method="kmeans")
    assert np.divide(mean_errors(16, 4, method="kmeans-restarts"), one_start).mean() < 0.995


def test_both_branches_of_gls_run_on_a_photograph():
    steering = find_centres(colour_cloud(photo(step=2)), 32, CUBE, SearchOptions()).search.steering
    assert sum(each.exploited for each in steering) > 0
    assert sum(each.explored for each in steering) > 0


@pytest.mark.parametrize("width", WIDTHS)
@pytest.mark.parametrize("name", METHODS)
def test_every_method_finds_two_blobs_at_any_width(name, width):
    cloud = cloud_of(width, 200, centres=2, deviation=2)
    found = find_centres(cloud, 2, cloud.bounds, SearchOptions(method=name, effort="fast")).centres
    least = KMeans(2, random_state=0).fit(cloud.rows, sample_weight=cloud.weights).inertia_
    assert naive.squared_error(cloud.rows, cloud.weights, found) <= 1.001 * least


@pytest.mark.parametrize("width", WIDTHS)
@pytest.mark.parametrize("objective", ["cf1", "cf2", "cf3", "db"])
def test_a_search_for_another_objective_beats_the_means_at_it(objective, width):
    cloud = cloud_of(width, 200, deviation=20)
    options = SearchOptions(objective=objective, effort="fast")
    solution = find_centres(cloud, 3, cloud.bounds, options)
    means = find_centres(cloud, 3, cloud.bounds, SearchOptions()).centres
    own, theirs = solution.search.problem.score(np.reshape([solution.unrefined, means], (2, -1)))
    assert own < theirs


@pytest.mark.parametrize("width", WIDTHS)
def test_pinned_centres_stay_and_the_others_serve_the_rest(width):
    middles = np.arange(4.0)[:, None].repeat(width, axis=1) * 80
    rows = np.concatenate([middles - 1, middles + 1], dtype=np.float32)
    cloud = Cloud.of(Points(rows)).around(middles[:2] + 5)
    centres, pinned, *_ = find_centres(cloud, 2, cloud.bounds, SearchOptions())
    assert_array_equal(centres[-pinned:], middles[:2] + 5)
    assert_allclose(np.sort(centres[:2], axis=0), middles[2:])


@pytest.mark.parametrize("width", [5, 40])
def test_principal_axes(width):
    rows = blobs(width).astype(float)
    variances, axes = principal_axes(rows - rows.mean(axis=0), np.ones(len(rows)), 4)
    theirs = PCA(4, svd_solver="full").fit(rows)
    assert_allclose(variances, theirs.explained_variance_ * (1 - 1 / len(rows)), rtol=1e-4)
    assert_allclose(np.abs(axes @ theirs.components_.T), np.eye(4), atol=1e-3)


def test_components_matter_down_to_a_share_of_what_is_left_in_each():
    variances = np.array([1e12, 100, 50, 1, 0.1, 0.01])
    assert components_that_matter(variances, 3 * 10 + 1.11) == 4
    assert components_that_matter(variances, 0.1) == 6


def test_regrouping_moves_a_clump_that_lloyds_steps_leave():
    # The clump at 4 is nearer to its own mean, 2, than to 7, and yet better off with that.
    cloud = Cloud.of(Points(np.float32([0, 4, 7]).repeat(50)[:, None].repeat(5, axis=1)))
    stuck = np.array([[2.0] * 5, [7] * 5])
    assert_array_equal(cloud.kmeans(stuck)[0], stuck)
    assert_allclose(np.sort(regrouped(cloud, stuck, np.random.default_rng(0))[:, 0]), [0, 5.5])


def test_the_default_search_regroups_clumps_of_many_features(monkeypatch):
    cloud = cloud_of(5)
    regrouping = []
    monkeypatch.setattr(method, "regrouped", lambda *given: regrouping.append(1) or given[1] * 0)
    spoilt = find_centres(cloud, 3, cloud.bounds, SearchOptions(), stop=Stop(steps=0))
    assert regrouping and np.ptp(spoilt.centres, axis=0).max() == 0


def test_minor_axes_are_left_out_of_the_search_but_not_of_the_result():
    rows = blobs(40, centres=3, deviation=1)
    cloud = Cloud.of(Points(rows))
    solution = find_centres(cloud, 3, cloud.bounds, SearchOptions())
    assert solution.search.problem.cloud.width < 40
    labels = naive.squared_distances(rows, solution.centres).argmin(axis=1)
    assert_allclose(solution.centres, [rows[labels == n].mean(axis=0) for n in range(3)], atol=1e-3)


def test_a_search_off_mse_ends_on_finer_cells():
    cloud = colour_cloud(photo(step=2))
    options = SearchOptions(objective="cf2", effort="fast")
    search = find_centres(cloud, 3, CUBE, options).search
    assert len(search.problem.cloud) > budget_for(options, 3).cells
    assert search.best_score < search.history[0][1]


def test_kmeans_refines_what_the_search_hands_over():
    cloud = small_photos()[0]
    solution = find_centres(cloud, 4, CUBE, SearchOptions(method="de", evaluations=100))
    assert_array_equal(solution.unrefined.ravel(), solution.search.best)
    assert_array_equal(solution.centres, cloud.kmeans(solution.unrefined)[0])


def test_the_mixture_chooses_k_as_the_first_step():
    colours = np.array([[30, 30, 30], [220, 40, 40], [40, 200, 60], [40, 60, 220], [230, 230, 90]])
    stripes = colours.repeat(24, axis=0)[None].repeat(120, axis=0)
    pixels = np.random.default_rng(0).normal(stripes, 3).astype(np.uint8)
    counted = count(pixels.reshape(-1, 3))
    request = AutoK(survey(counted, (120, 120), 1), max_k=12)
    solution = find_centres(Cloud.of(counted.points), request, CUBE, SearchOptions())
    assert solution.choice.k == len(solution.centres) == 5
    assert naive.squared_distances(colours, solution.centres).min(axis=1).max() < 4
    assert solution.search.steering
