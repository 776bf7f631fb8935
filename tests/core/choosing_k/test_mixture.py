"""The fit of the mixtures, and the rule on points that are no picture."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp
from scipy.stats import multivariate_normal
from sklearn.mixture import GaussianMixture

from glscluster.core.choosing_k import mixture as fitting
from glscluster.core.choosing_k.kernels import SAVED_ENTROPY, estimate_density
from glscluster.core.choosing_k.mixture import Mixture, View, fit_mixtures, in_blocks
from glscluster.core.choosing_k.selection import select_mixture
from glscluster.core.points import Points
from tests import naive

pytestmark = pytest.mark.parametrize("width", [1, 3, 6])


def gaussians(width, k, gap, size=60):
    """Points, how often each repeats, and the Gaussian that it came from."""
    rng = np.random.default_rng(0)
    labels = np.arange(k).repeat(size)
    shapes = np.eye(width) + rng.normal(0, 0.15, (k, width, width))
    rows = np.einsum("nij,nj->ni", shapes[labels], rng.normal(size=(len(labels), width)))
    rows += gap / width**0.5 * (labels[:, None] - (k - 1) / 2)
    return rows, rng.integers(1, 6, len(labels)), labels


def fitted(rows, repeats, k, blur=0.1, background=0.0, **settings):
    """The mixtures of up to k components, and their misfits."""
    identity = np.eye(rows.shape[1])
    blurs = blur * np.tile(identity, (len(rows), 1, 1))
    backgrounds = np.full(len(rows), background)
    moments, misfits = fit_mixtures(
        rows, repeats / repeats.sum(), blurs, k, background=backgrounds, **settings
    )
    return [Mixture(each, View(0 * rows[0], identity, 1.0)) for each in moments], misfits


def parameters(mixture):
    """The components' weights, means and covariances."""
    weights = mixture.moments[:, 0, 0]
    products = mixture.moments / weights[:, None, None]
    means = products[:, 0, 1:]
    return weights, means, products[:, 1:, 1:] - means[:, :, None] * means[:, None]


def test_weighted_em_ends_where_scikit_learn_does_on_repeated_points(monkeypatch, width):
    monkeypatch.setattr(fitting, "EM_TOLERANCE", -1.0)
    monkeypatch.setattr(fitting, "MAX_EM_STEPS", 300)
    rows, repeats, _ = gaussians(width, 3, gap=4)
    ours = fitted(rows, repeats, 3, blur=1e-3)[0][-1]
    shares, means, covariances = parameters(ours)
    theirs = GaussianMixture(3, reg_covar=1e-3, tol=1e-10, means_init=means, random_state=0)
    theirs.set_params(weights_init=shares, precisions_init=np.linalg.inv(covariances))
    theirs.fit(rows.repeat(repeats, axis=0))
    assert_allclose(shares, theirs.weights_, atol=2e-3)
    assert_allclose(means, theirs.means_, atol=1e-2)
    assert_allclose(covariances, theirs.covariances_, atol=2e-2)
    assert (ours.labels(rows) == theirs.predict(rows)).all()


def test_the_misfit_is_the_stated_one(width):
    rows, repeats, _ = gaussians(width, 3, gap=4)
    settings = {"temperature": 0.6, "width_charge": 0.05, "background_blur": 2.0}
    mixtures, misfits = fitted(rows, repeats, 3, background=0.2, **settings)

    def costs(weight, mean, covariance):
        blurring = 0.1 * np.linalg.inv(covariance).trace() / 2
        log_densities = multivariate_normal(mean, covariance).logpdf(rows)
        return blurring - log_densities - np.log(weight) - width / 2 * np.log(2 * np.pi)

    overall = np.atleast_2d(np.cov(rows.T, fweights=repeats, bias=True)) + 4.1 * np.eye(width)
    found = [costs(0.2, np.average(rows, 0, repeats), overall) + 0.05 * overall.trace()]
    for each in zip(*parameters(mixtures[-1]), strict=True):
        found.append(costs(*each) + 0.05 * (np.square(rows - each[1]).sum(axis=1) + 0.1 * width))
    expected = -0.6 * logsumexp(-np.array(found) / 0.6, axis=0)
    assert misfits[-1] == pytest.approx(np.average(expected, weights=repeats), abs=1e-3)


def test_the_closest_two_components_merge(width):
    rows, repeats, labels = gaussians(width, 6, gap=20)
    rows += np.array([0, 0, 0, -8, 0, 3])[labels, None] / width**0.5
    *_, five, six = fitted(rows, repeats, 6)[0]
    shares, means, covariances = parameters(six)
    pair = naive.cheapest_merger(shares, means, covariances, SAVED_ENTROPY)
    assert len(set(five.labels(means))) == 5
    assert len(set(five.labels(means[list(pair)]))) == 1


def test_the_density_is_a_sum_over_all_the_points(width):
    rows, repeats, _ = gaussians(width, 3, gap=4)
    densities = np.empty(len(rows))
    estimate_density(in_blocks(rows), in_blocks(repeats), rows, densities)
    assert_allclose(densities, (1 + naive.squared_distances(rows, rows)) ** -4 @ repeats, rtol=1e-4)


@pytest.mark.parametrize("k", [1, 2, 4])
def test_separate_gaussians_are_counted_and_noise_is_one(width, k):
    rows, _, labels = gaussians(width, k, gap=15, size=1000)
    selection = select_mixture(Points(rows), noise=1.0, max_k=8)
    assert selection.k == len(selection.mixture) == k
    assert len(set(zip(selection.mixture.labels(rows), labels, strict=True))) == k


def test_blends_are_no_class_though_rare_things_are(width):
    rows, _, labels = gaussians(width, 3, gap=30, size=1000)
    points = Points(rows, np.where(labels == 1, 0.04, 1))
    assert select_mixture(points, 1.0, 8).k == 3
    assert select_mixture(points, 1.0, 8, purity=np.where(labels == 1, 0.01, 1)).k == 2


def test_equal_points_are_one_class(width):
    assert select_mixture(Points(np.ones((500, width))), 0.0, 8).scores.keys() == {1}
