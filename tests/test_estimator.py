import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import estimator_checks_generator

import glscluster
from glscluster import GLSKMeans
from tests import naive
from tests.samples import photo

PIXELS = photo().reshape(-1, 3)

# The checks that cannot pass, each because its data has this many features and a colour has three.
EXCEPTIONS = {
    "check_all_zero_sample_weights_error": 20,
    "check_clustering": 2,
    "check_dtype_object": 10,
    "check_estimators_dtypes": 5,
    "check_estimators_fit_returns_self": 2,
    "check_estimators_overwrite_params": 2,
    "check_fit2d_1sample": 10,
    "check_fit_check_is_fitted": 2,
    "check_fit_idempotent": 2,
    "check_n_features_in": 2,
    "check_n_features_in_after_fitting": 4,
    "check_positive_only_tag_during_fit": 4,
    "check_readonly_memmap_input": 2,
    "check_sample_weight_equivalence_on_dense_data": 30,
    "check_sample_weights_not_an_array": 2,
    "check_sample_weights_not_overwritten": 2,
    "check_sample_weights_pandas_series": 2,
    "check_sample_weights_shape": 2,
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "model, check",
    list(estimator_checks_generator(GLSKMeans(2))),
    ids=lambda each: getattr(getattr(each, "func", None), "__name__", ""),
)
def test_scikit_learns_checks(model, check):
    if check.func.__name__ not in EXCEPTIONS:
        check(model)
        return
    with pytest.raises(Exception) as caught:
        check(model)
    assert (
        f"X has {EXCEPTIONS[check.func.__name__]} feature"
        in f"{caught.value} {caught.value.__context__}"
    )


@pytest.mark.parametrize(
    "colours, unit",
    [(PIXELS, 1), (PIXELS.astype(np.float32), 1), (PIXELS.astype(int), 1), (PIXELS / 255, 1 / 255)],
)
def test_it_is_the_function_in_the_units_given(colours, unit):
    model, result = (
        GLSKMeans(5, random_state=3).fit(colours),
        glscluster.cluster(photo(), 5, seed=3),
    )
    assert_allclose(model.cluster_centers_, result.centers * unit, rtol=1e-6)
    assert_array_equal(model.labels_, result.labels.ravel())
    squared = naive.squared_distances(colours, model.cluster_centers_)
    assert model.inertia_ == pytest.approx(squared.min(axis=1).sum()) == -model.score(colours)
    assert_allclose(model.transform(colours), np.sqrt(squared), rtol=1e-5)
    assert_array_equal(model.predict(colours[::-1].astype(float)), model.labels_[::-1])


def test_weights_equal_repeats():
    repeats = np.random.default_rng(0).integers(4, size=len(PIXELS))
    weighted, repeated = (
        GLSKMeans(9, 0).fit(PIXELS, sample_weight=repeats),
        GLSKMeans(9, 0).fit(PIXELS.repeat(repeats, axis=0)),
    )
    assert_array_equal(weighted.cluster_centers_, repeated.cluster_centers_)
    assert weighted.inertia_ == repeated.inertia_
    assert_array_equal(weighted.labels_, repeated.predict(PIXELS))


def test_it_lives_in_scikit_learns_tools():
    model = GLSKMeans(4, 0, effort="fast").fit(PIXELS)
    assert_array_equal(
        pickle.loads(pickle.dumps(model)).predict(PIXELS), clone(model).fit_predict(PIXELS)
    )
    search = GridSearchCV(
        make_pipeline(StandardScaler(), GLSKMeans(random_state=0)),
        {"glskmeans__n_clusters": [2, 6]},
        cv=2,
    )
    assert search.fit(PIXELS).best_params_ == {"glskmeans__n_clusters": 6}


def test_more_clusters_than_a_png_holds_or_than_there_are_colours():
    assert len(np.unique(GLSKMeans(400, 0, effort="fast").fit_predict(PIXELS))) == 400
    with pytest.warns(ConvergenceWarning):
        assert GLSKMeans(3).fit([[0, 0, 0], [9, 9, 9]] * 2).cluster_centers_.shape == (3, 3)


@pytest.mark.parametrize(
    "colours, weights",
    [(PIXELS[:1], None), (PIXELS * [1, np.nan, 1], None), (PIXELS, -1), (PIXELS, [1, 2])],
)
def test_bad_input(colours, weights):
    with pytest.raises(glscluster.InputError):
        GLSKMeans(2).fit(colours, sample_weight=weights)
