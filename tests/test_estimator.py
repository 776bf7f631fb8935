import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import estimator_checks_generator

import glscluster
from glscluster import GLSKMeans
from glscluster.parallel.threads import thread_limit
from tests import naive
from tests.clouds import blobs
from tests.samples import photo

PIXELS = photo().reshape(-1, 3)
NORMAL = np.random.default_rng(0).normal(size=(2000, 3))


def fitted(rows, k=8, **options):
    """A model whose labels and inertia have been checked."""
    model = GLSKMeans(k, 0, **options).fit(rows)
    squared = naive.squared_distances(rows, model.cluster_centers_)
    assert_allclose(squared[np.arange(len(rows)), model.labels_], squared.min(axis=1), rtol=1e-4)
    assert model.inertia_ == pytest.approx(squared.min(axis=1).sum(), rel=1e-9, abs=0)
    assert_array_equal(model.predict(rows), model.labels_)
    assert len(np.unique(model.labels_)) == k
    return model


def inertia_of_kmeans(rows, k):
    return KMeans(k, n_init=10, random_state=0).fit(rows).inertia_


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "model, check",
    list(estimator_checks_generator(GLSKMeans(2))),
    ids=lambda each: getattr(getattr(each, "func", None), "__name__", ""),
)
def test_scikit_learns_checks(model, check):
    check(model)


@pytest.mark.parametrize(
    "colours, unit",
    [(PIXELS, 1), (PIXELS.astype(np.float32), 1), (PIXELS.astype(int), 1), (PIXELS / 255, 1 / 255)],
)
def test_it_is_the_function_in_the_units_given(colours, unit):
    model, result = GLSKMeans(5, 3).fit(colours), glscluster.cluster(photo(), 5, seed=3)
    dtype = np.float32 if colours.dtype == np.float32 else np.float64
    assert model.cluster_centers_.dtype == model.transform(colours).dtype == dtype
    assert_allclose(model.cluster_centers_, (result.centers * unit).astype(dtype), rtol=1e-12)
    assert_array_equal(model.labels_, result.labels.ravel())
    squared = naive.squared_distances(colours, model.cluster_centers_)
    assert model.inertia_ == pytest.approx(squared.min(axis=1).sum()) == -model.score(colours)
    assert_allclose(model.transform(colours), np.sqrt(squared), rtol=1e-5)
    assert_array_equal(model.predict(colours[::-1].astype(float)), model.labels_[::-1])


@pytest.mark.parametrize("k", [4, 16])
@pytest.mark.parametrize("width", [1, 2, 4, 8, 32, 1100])
def test_the_error_at_any_width_is_that_of_ten_starts_of_kmeans(width, k):
    rows, _ = make_blobs(600, width, centers=20, random_state=width)
    model = fitted(rows, k)
    assert model.inertia_ <= 1.01 * inertia_of_kmeans(rows, k)
    assert (np.diff(model.cluster_centers_.sum(axis=1)) > 0).all()


@pytest.mark.parametrize("width, count", [(24, 8), (48, 12), (24, 32)])
def test_many_blobs_are_grouped_well_from_any_seed(width, count):
    rows, _ = make_blobs(3000, width, centers=count, random_state=width * count)
    worst = max(GLSKMeans(4, seed).fit(rows).inertia_ for seed in range(5))
    assert worst <= 1.005 * inertia_of_kmeans(rows, 4)


@pytest.mark.parametrize("offset", [[1.7e9, 0, 0], [-4e6, 5e5, 300], [0, 1.7e12, 0]])
def test_an_offset_changes_nothing(offset):
    moved = fitted(NORMAL + offset)
    centred = fitted(NORMAL + offset - offset)
    assert_array_equal(moved.labels_, centred.labels_)
    assert moved.inertia_ == pytest.approx(centred.inertia_)
    # One seed in twelve ends 0.1% higher on this noise, so several are judged.
    inertias = [GLSKMeans(8, seed).fit(NORMAL + offset).inertia_ for seed in range(8)]
    assert np.mean(inertias) <= 1.001 * inertia_of_kmeans(NORMAL, 8)


@pytest.mark.parametrize("factor", [2.0**-400, 2.0**-20, 2.0**70, 2.0**400])
def test_a_scale_changes_nothing(factor):
    assert_array_equal(
        fitted(NORMAL * factor).cluster_centers_, fitted(NORMAL).cluster_centers_ * factor
    )


def test_a_huge_constant_feature_changes_little():
    rows = np.column_stack([NORMAL, np.full(len(NORMAL), 1e40)])
    assert fitted(rows).inertia_ <= 1.005 * fitted(NORMAL).inertia_


@pytest.mark.parametrize(
    "size, width, value",
    [(2000, 3, -1e9), (2000, 3, -9999), (2000, 3, -3.4e38), (2000, 20, 1e4), (140_000, 5, -1e9)],
)
def test_one_far_row_takes_one_centre_and_leaves_the_rest_alone(size, width, value):
    rows = np.random.default_rng(0).normal(size=(size, width)) * np.linspace(1, 2, width)
    model = fitted(np.insert(rows, 77, value, axis=0))
    assert (model.labels_ == model.labels_[77]).sum() == 1
    assert model.inertia_ <= 1.005 * fitted(rows, 7).inertia_


@pytest.mark.parametrize("gap", [1e4, 1e9])
def test_groups_far_apart_are_each_divided_well(gap):
    model = fitted(np.vstack([NORMAL, NORMAL + gap]))
    assert model.inertia_ <= 1.005 * 2 * inertia_of_kmeans(NORMAL, 4)


def test_rows_far_from_all_that_was_fitted_get_their_nearest_centre():
    model, rows = fitted(NORMAL), NORMAL[:300] * np.repeat([1, 1e4, 1e9], 100)[:, None]
    expected = naive.squared_distances(rows, model.cluster_centers_).argmin(axis=1)
    assert_array_equal(model.predict(rows), expected)


@pytest.mark.parametrize("rows", [PIXELS, blobs(5)])
def test_weights_equal_repeats(rows):
    repeats = np.random.default_rng(0).integers(4, size=len(rows))
    weighted = GLSKMeans(9, 0).fit(rows, sample_weight=repeats)
    repeated = GLSKMeans(9, 0).fit(rows.repeat(repeats, axis=0))
    assert_array_equal(weighted.cluster_centers_, repeated.cluster_centers_)
    assert weighted.inertia_ == pytest.approx(repeated.inertia_, rel=1e-12)
    assert_array_equal(weighted.labels_, repeated.predict(rows))


def test_weights_can_be_passed_by_position_as_to_kmeans():
    weights = np.exp(2 * NORMAL[:, 0])
    model = GLSKMeans(3, 0).fit(NORMAL, None, weights)
    assert_array_equal(clone(model).fit_predict(NORMAL, None, weights), model.labels_)
    assert_array_equal(clone(model).fit_transform(NORMAL, None, weights), model.transform(NORMAL))


def test_threads_change_nothing_and_inputs_stay_untouched():
    rows, weights, found = blobs(5, 150_000), np.linspace(0, 2, 150_000), []
    for threads in (1, 3):
        with thread_limit(threads):
            found.append(GLSKMeans(20, 0, effort="fast").fit(rows, sample_weight=weights))
    assert_array_equal(found[0].cluster_centers_, found[1].cluster_centers_)
    assert found[0].inertia_ == found[1].inertia_
    assert_array_equal(rows, blobs(5, 150_000))
    assert_array_equal(weights, np.linspace(0, 2, 150_000))
    assert rows.flags.writeable


def test_from_given_centres_it_is_kmeans_and_keeps_their_order():
    start = NORMAL[:5]
    assert_allclose(
        fitted(NORMAL, 5, init=start, max_iter=1).cluster_centers_,
        KMeans(5, init=start, max_iter=1).fit(NORMAL).cluster_centers_,
        atol=1e-6,
    )
    settled = fitted(NORMAL, 5, init=start).cluster_centers_
    assert_allclose(fitted(NORMAL, 5, init=settled[::-1]).cluster_centers_, settled[::-1])


def test_it_takes_every_keyword_of_kmeans():
    theirs = KMeans(3, n_init=500, random_state=0, verbose=1, copy_x=False, algorithm="elkan")
    model = GLSKMeans(**theirs.get_params()).fit(NORMAL[:200])
    assert model.inertia_ <= 1.001 * inertia_of_kmeans(NORMAL[:200], 3)


def test_a_callable_gives_the_start():
    def draw(rows, k, random_state):
        return rows[random_state.permutation(len(rows))[:k]]

    start = draw(NORMAL, 8, np.random.RandomState(0))
    assert_array_equal(fitted(NORMAL, init=draw).labels_, fitted(NORMAL, init=start).labels_)


def test_given_centres_that_serve_no_row_are_put_to_use():
    assert fitted(NORMAL, init=NORMAL[:8] + 1e6).inertia_ < 1.05 * fitted(NORMAL).inertia_


def test_noise_in_many_features_is_divided_as_well_as_by_kmeans():
    rows = np.random.default_rng(0).normal(size=(600, 300))
    assert fitted(rows, 64).inertia_ <= 1.002 * inertia_of_kmeans(rows, 64)


def test_the_closing_steps_are_counted_and_can_be_cut_short():
    whole, few, loose = (fitted(PIXELS, 20, **o) for o in ({}, {"max_iter": 2}, {"tol": 0.01}))
    assert few.n_iter_ == 2 <= loose.n_iter_ < whole.n_iter_
    assert whole.inertia_ < few.inertia_


@pytest.mark.parametrize("options", [{"n_init": 3}, {"n_init": 10}, {"init": "random"}])
def test_other_starts_give_another_good_result(options):
    assert 0 < abs(fitted(PIXELS, 40, **options).inertia_ / fitted(PIXELS, 40).inertia_ - 1) < 0.01


def test_it_lives_in_scikit_learns_tools():
    model = GLSKMeans(4, 0, effort="fast").fit(PIXELS)
    stored = pickle.loads(pickle.dumps(model))
    assert_array_equal(stored.predict(PIXELS), clone(model).fit_predict(PIXELS))
    pipeline = make_pipeline(StandardScaler(), GLSKMeans(random_state=0))
    search = GridSearchCV(pipeline, {"glskmeans__n_clusters": [2, 6]}, cv=2)
    assert search.fit(PIXELS).best_params_ == {"glskmeans__n_clusters": 6}


@pytest.mark.parametrize("rows", [PIXELS, blobs(5, 5000)])
def test_thousands_of_clusters(rows):
    assert len(np.unique(GLSKMeans(4200, 0, effort="fast").fit_predict(rows))) == 4200


@pytest.mark.parametrize("rows", [[[0, 0, 0], [9, 9, 9]] * 2, np.ones((9000, 2)), [[0.5]] * 3])
def test_more_clusters_than_distinct_rows(rows):
    with pytest.warns(ConvergenceWarning):
        model = GLSKMeans(3).fit(rows)
    assert_array_equal(model.cluster_centers_[model.labels_], rows)
    assert len(model.cluster_centers_) == 3


@pytest.mark.parametrize(
    "rows, weights, words",
    [
        (PIXELS[:1], None, "n_samples=1"),
        (PIXELS * [1, np.nan, 1], None, "NaN"),
        (NORMAL * 1e200, None, "beyond 1e"),
        (csr_array(NORMAL), None, r"sparse.*X.toarray\(\)"),
        (PIXELS, -1, "negative"),
        (PIXELS, [1, 2], "shape"),
    ],
)
def test_bad_input(rows, weights, words):
    with pytest.raises(glscluster.InputError, match=words):
        GLSKMeans(2).fit(rows, sample_weight=weights)


@pytest.mark.parametrize(
    "name, value",
    [
        ("n_clusters", 0),
        ("random_state", -1),
        ("effort", "most"),
        ("n_init", "warn"),
        ("init", "kmeans"),
        ("init", lambda rows, k, random_state: rows[:2]),
        ("algorithm", "full"),
        ("init", np.zeros((2, 3))),
        ("max_iter", 0),
        ("tol", -1),
    ],
)
def test_a_bad_option_is_named(name, value):
    with pytest.raises(glscluster.OptionError, match=f"`{name}=` must"):
        GLSKMeans(**{name: value}).fit(NORMAL)
