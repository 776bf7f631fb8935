"""Wide rows, through the estimator and piece by piece."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from glscluster import GLSKMeans, InputError
from glscluster.core.points import Points
from glscluster.core.wide import fitting
from glscluster.core.wide.distances import Distances, project
from glscluster.core.wide.partition import Partition
from glscluster.parallel.threads import thread_limit


def clumps(count, width, k, noise=1.0):
    """Return float32 rows around k centres, and the number of each row's centre."""
    rng = np.random.default_rng(0)
    numbers = rng.integers(k, size=count, dtype=np.int32)
    rows = rng.normal(size=(k, width))[numbers] + noise * rng.normal(size=(count, width))
    return rows.astype(np.float32), numbers


ROWS, _ = clumps(7000, 100, 60, noise=2)


def fitted(rows, k=12, weights=None, *, is_wide=True, **options):
    """Return a model whose path, labels and inertia have been checked."""
    model = GLSKMeans(k, 0, **options).fit(rows, sample_weight=weights)
    assert (model._frame is None) == is_wide
    squared = cdist(rows, model.cluster_centers_, "sqeuclidean")
    assert_allclose(squared[np.arange(len(rows)), model.labels_], squared.min(axis=1), rtol=1e-5)
    inertia = np.sum(squared.min(axis=1) * (1 if weights is None else weights))
    assert model.inertia_ == pytest.approx(inertia, rel=1e-6)
    assert model.score(rows, sample_weight=weights) == -model.inertia_
    assert_array_equal(model.predict(rows), model.labels_)
    assert len(np.unique(model.labels_)) == k
    return model


def error_of(rows, labels):
    return sum(rows[labels == n].var(axis=0).sum() * (labels == n).sum() for n in set(labels))


@pytest.mark.parametrize("k", [1, 12, 200])
@pytest.mark.parametrize("effort, allowed", [("fast", 1.005), ("normal", 1.00001)])
def test_the_error_is_no_more_than_that_of_kmeans(k, effort, allowed):
    model = fitted(ROWS, k, effort=effort)
    assert model.inertia_ <= allowed * KMeans(k, random_state=0).fit(ROWS).inertia_
    assert (np.diff(model.cluster_centers_.sum(axis=1)) >= 0).all()


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.uint8])
def test_results_have_the_types_that_kmeans_gives(dtype):
    rows = (ROWS * 8 + 128).astype(dtype)
    model = fitted(rows, effort="fast")
    distances = model.transform(rows[:50])
    assert (
        model.cluster_centers_.dtype == distances.dtype == (float if dtype == np.uint8 else dtype)
    )
    assert_allclose(distances, cdist(rows[:50], model.cluster_centers_), rtol=1e-4)


@pytest.mark.parametrize("effort", ["fast", "normal", "best"])
def test_gls_steers_a_search_whose_result_is_the_start(monkeypatch, effort):
    searches = []
    search_centres = fitting.search_centres

    def recorded(*arguments, **keywords):
        searches.append(search_centres(*arguments, **keywords))
        return searches[-1]

    monkeypatch.setattr(fitting, "search_centres", recorded)
    rows, numbers = clumps(7000, 100, 10)
    model = fitted(rows, 10, effort=effort, max_iter=1)
    assert searches[0].steering
    assert model.inertia_ <= 1.005 * error_of(rows, numbers)


def test_threads_change_nothing():
    found = []
    for threads in (1, 3):
        with thread_limit(threads):
            found.append(GLSKMeans(30, 0).fit(ROWS))
    assert_array_equal(found[0].cluster_centers_, found[1].cluster_centers_)
    assert found[0].inertia_ == found[1].inertia_


def test_memory_stays_within_one_more_copy():
    rows, _ = clumps(6000, 1100, 20)
    tracemalloc.start()
    GLSKMeans(20, 0).fit(rows)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < rows.nbytes


def test_weights_count():
    weights = np.random.default_rng(0).integers(4, size=len(ROWS)) ** 3 * 1e-30
    model = fitted(ROWS, weights=weights, tol=0)
    for label, centre in enumerate(model.cluster_centers_):
        mean = np.average(ROWS, axis=0, weights=weights * (model.labels_ == label))
        assert_allclose(centre, mean, atol=1e-4)


def test_one_step_from_given_centres_is_that_of_kmeans():
    options = {"init": ROWS[:12], "max_iter": 1}
    expected = KMeans(12, **options).fit(ROWS).cluster_centers_
    assert_allclose(fitted(ROWS, **options).cluster_centers_, expected, atol=1e-4)


@pytest.mark.parametrize("effort", ["fast", "normal"])
def test_an_outlier_that_the_samples_miss_gets_a_centre(effort):
    rows = ROWS.copy()
    rows[4] = 60
    labels = fitted(rows, effort=effort).labels_
    assert (labels == labels[4]).sum() == 1


@pytest.mark.parametrize("effort", ["fast", "normal"])
def test_clumps_that_the_search_confuses_are_parted(effort):
    rows, numbers = clumps(6000, 100, 200, noise=0.5)
    assert fitted(rows, 200, effort=effort).inertia_ <= 1.001 * error_of(rows, numbers)


@pytest.mark.parametrize("effort", ["fast", "normal"])
@pytest.mark.parametrize(
    "place, values",
    [
        (np.s_[0], 1e9),  # In every sample.
        (np.s_[4], 1e9),
        (np.s_[4], -3.4e38),
        (np.s_[::100, 7], -99999),
        (np.s_[:4], 10.0 ** np.array([[4], [6], [8], [10]])),
    ],
    ids=["sampled row", "missed row", "lowest float", "fill value", "several sizes"],
)
def test_extreme_rows_take_their_centres_and_leave_the_rest_alone(place, values, effort):
    rows = ROWS.copy()
    rows[place] = values
    groups = np.size(values)
    inertia = fitted(rows, 12 + groups, effort=effort).inertia_
    assert inertia <= 1.01 * fitted(ROWS, 12, effort=effort).inertia_


def test_an_outlier_needs_no_float64(monkeypatch):
    monkeypatch.delitem(fitting.SAFE_SQUARES, np.float64)
    rows = ROWS.copy()
    rows[0] = 1e9
    fitted(rows, effort="fast")


@pytest.mark.parametrize("factor", [2.0**60, 2.0**-80])
def test_rows_whose_squares_leave_float32_are_fitted_in_float64(factor):
    inertia = fitted(ROWS * factor, effort="fast").inertia_
    assert inertia / factor**2 == pytest.approx(fitted(ROWS, effort="fast").inertia_, rel=0.005)


@pytest.mark.parametrize("gap, is_wide", [(1e5, True), (1e9, False)])
def test_groups_far_apart_are_each_divided_well(gap, is_wide):
    rows, numbers = clumps(5000, 100, 4)
    rows = (rows + gap * (numbers[:, None] % 2)).astype(np.float32 if is_wide else float)
    inertia = fitted(rows, 4, is_wide=is_wide, effort="fast").inertia_
    assert inertia <= 1.002 * error_of(rows.astype(float), numbers)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("distinct", [1, 3])
def test_fewer_distinct_rows_than_clusters(distinct):
    rows = ROWS[np.arange(7000) % distinct]
    with pytest.warns(ConvergenceWarning):
        model = GLSKMeans(5).fit(rows)
    assert_array_equal(model.cluster_centers_[model.labels_], rows)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_a_bad_value_is_found_outside_the_sample_too(value):
    model = GLSKMeans(4, 0, effort="fast").fit(ROWS)
    for row in (0, 4):
        rows = ROWS.copy()
        rows[row, 70] = value
        for method in (model.predict, model.score, GLSKMeans(4, effort="fast").fit):
            with pytest.raises(InputError, match="NaN"):
                method(rows)


def test_differences_decide_where_the_product_is_too_coarse():
    rows = ROWS[:500] + np.float32(1e6)
    labels, errors = Distances(rows[:37].copy(), rows[0]).nearest(Points(rows).rows)
    expected = cdist(rows, rows[:37], "sqeuclidean")
    assert_array_equal(labels, expected.argmin(axis=1))
    assert_allclose(errors, expected.min(axis=1), rtol=1e-6)


@pytest.mark.parametrize("count, axes", [(1, 3), (7, 16), (600, 32), (7, 40)])
def test_the_matrix_product_with_and_without_blas(count, axes):
    rows, directions = ROWS[:count], ROWS[-axes:]
    expected = (rows - ROWS[9]).astype(float) @ directions.T
    assert_allclose(project(rows, directions, ROWS[9]), expected, atol=1e-3)


def test_a_step_saves_what_it_says_and_the_last_leaves_no_move():
    rows = ROWS[:600]
    labels = np.arange(600, dtype=np.int32) % 39  # The last cluster starts empty.
    partition = Partition(Points(rows), labels, rows[:40])
    before = error_of(rows, labels)
    assert partition.step(3) == pytest.approx(1 - error_of(rows, labels) / before, rel=1e-4)

    partition.settle(100, 0, 3, iter(()))
    sizes = np.bincount(labels, minlength=40)
    squared = cdist(rows, partition.means, "sqeuclidean")
    own = (np.arange(600), labels)
    savings = squared[own] * sizes[labels] / np.maximum(sizes[labels] - 1, 1)
    squared[own] = np.inf
    assert ((squared * sizes / (sizes + 1)).min(axis=1) >= savings * 0.9999).all()


def test_a_swap_parts_merged_clumps_and_joins_a_divided_one():
    rows, numbers = clumps(600, 100, 6, noise=0.3)
    labels = np.where(numbers == 1, 0, numbers)
    labels[(numbers == 2) & (rows[:, 0] > np.median(rows[numbers == 2, 0]))] = 1
    partition = Partition(Points(rows), labels, rows[:6])
    assert partition.swap(1.0) == 1
    assert error_of(rows, labels) == pytest.approx(error_of(rows, numbers))
    assert_allclose(partition.means, Points(rows).means(labels, rows[:6]), atol=1e-5)
    assert partition.swap(1.0) == 0
