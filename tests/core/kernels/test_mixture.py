import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.mixture import GaussianMixture

from glscluster.core.auto.mixture import Mixture, Observations
from tests import naive

pytestmark = pytest.mark.parametrize("width", [1, 3, 6])


def overlapping(width, k):
    """Points, how often each repeats, and the Gaussian that it came from."""
    rng, labels = np.random.default_rng(0), np.arange(k).repeat(60)
    shapes = np.eye(width) + rng.normal(0, 0.3, (k, width, width))
    rows = np.einsum("nij,nj->ni", shapes[labels], rng.normal(size=(len(labels), width)))
    return rows + 3 / width * labels[:, None], rng.integers(1, 6, len(labels)), labels


def observed(rows, repeats):
    return Observations(rows, repeats, np.zeros((rows.shape[1],) * 2), np.float64)


def covariances(mixture):
    products = mixture.moments[:, 1:, 1:] / mixture.shares[:, None, None]
    return products - mixture.means[:, :, None] * mixture.means[:, None]


def test_weighted_em_agrees_with_scikit_learn_on_repeated_points(width):
    rows, repeats, labels = overlapping(width, 3)
    start = Mixture.of_labels(observed(rows, repeats), labels)
    theirs = GaussianMixture(
        3,
        reg_covar=0,
        tol=1e-11,
        max_iter=2000,
        weights_init=start.shares,
        means_init=start.means,
        precisions_init=np.linalg.inv(covariances(start)),
    ).fit(rows.repeat(repeats, axis=0))
    ours = start.fitted(observed(rows, repeats), 2000, 1e-11)
    assert ours.likelihood == pytest.approx(theirs.lower_bound_, abs=1e-6)
    assert_allclose(ours.shares, theirs.weights_, atol=1e-3)
    assert_allclose(ours.means, theirs.means_, atol=3e-3)
    assert_allclose(covariances(ours), theirs.covariances_, atol=3e-3)
    shares = theirs.predict_proba(rows)
    entropy = -np.average((shares * np.log(shares + 1e-300)).sum(axis=1), weights=repeats)
    assert ours.overlap == pytest.approx(entropy, abs=1e-3)


def test_the_closest_two_components_merge(width):
    rows, repeats, labels = overlapping(width, 6)
    six = Mixture.of_labels(observed(rows, repeats), labels)
    kept, dropped = naive.cheapest_merger(six.shares, six.means, covariances(six))
    five = Mixture.of_labels(observed(rows, repeats), np.where(labels == dropped, kept, labels))
    assert_allclose(*(each.moments[each.means[:, 0].argsort()] for each in (six.merged(), five)))
