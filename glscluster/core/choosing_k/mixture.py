"""Gaussian mixtures with full covariances, on weighted points that are each a little blurred."""

import functools
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.core.choosing_k import kernels
from glscluster.core.kernels.blocks import aligned
from glscluster.jit.lanes import BLOCK, GROUP

SPARE_COMPONENTS = 8  # The first mixture has these beyond the largest k, to find small classes.
MIN_START_COMPONENTS = 20  # A lower `max_k` only cuts the same sequence of mixtures short.
MAX_EM_STEPS = 50
EM_TOLERANCE = 4e-6
NO_WEIGHT = 1e-300  # Its logarithm is finite.


class View(NamedTuple):
    """The few coordinates in which a mixture sees rows: centred, turned and scaled."""

    origin: ndarray
    axes: ndarray  # Orthonormal rows.
    unit: float

    def inward(self, rows: ndarray) -> ndarray:
        """Return the coordinates of these rows."""
        return (rows - self.origin) @ self.axes.T / self.unit


class Mixture:
    """A fitted mixture. Its methods take rows in the units that it was given.

    `moments[c]` holds component c's weighted sums of the products of 1 and the view's coordinates.
    """

    def __init__(self, moments: ndarray, view: View) -> None:
        self.moments = moments
        self.view = view

    def __len__(self) -> int:
        return len(self.moments)

    def squared_distances(self, rows: ndarray) -> ndarray:
        """Return the squared Mahalanobis distances, by component and row."""
        extended = np.column_stack([np.ones(len(rows)), self.view.inward(rows)])
        forms = np.linalg.inv(self.moments / self.moments[:, :1, :1])
        return np.einsum("cni,ni->cn", extended @ forms, extended) - 1

    def memberships(self, rows: ndarray) -> ndarray:
        """Return each component's probability for each row, by component and row."""
        log_determinants = np.linalg.slogdet(self.moments / self.moments[:, :1, :1])[1]
        constants = log_determinants - 2 * np.log(self.moments[:, 0, 0])
        costs = (self.squared_distances(rows) + constants[:, None]) / 2
        odds = np.exp(costs.min(axis=0) - costs)
        return odds / odds.sum(axis=0)

    def labels(self, rows: ndarray) -> ndarray:
        """Return each row's likeliest component."""
        return self.memberships(rows).argmax(axis=0)


def fit_mixtures(
    rows: ndarray,
    weights: ndarray,
    blurs: ndarray,
    max_k: int,
    *,
    background: ndarray,
    background_blur: float = 0.0,
    temperature: float = 1.0,
    width_charge: float = 0.0,
) -> tuple[list[ndarray], ndarray]:
    """Fit mixtures of `max_k` components and of each smaller number, with no random choice.

    They go from many components down, so that a small class, once found, is kept.

    Parameters
    ----------
    rows : ndarray of shape (n, width)
        The points, within some hundred blurs of the origin, since the fit is in float32.
    weights : ndarray of shape (n,)
        They sum to one.
    blurs : ndarray of shape (n, width, width)
        Each point's own covariance.
    max_k : int
        The largest mixture. It is smaller if there are fewer distinct points.
    background : ndarray of shape (n,)
        For each point, the weight (or 0) of one more Gaussian, which is that of all the points.
    background_blur : float
        Widens that Gaussian in every direction, by this deviation.
    temperature : float
        At 1 the misfit is the negated mean log-likelihood, less a constant. A lower one adds that
        much of the memberships' entropy.
    width_charge : float
        Adds to the misfit this multiple of the variance within the components.

    Returns
    -------
    moments : list of ndarray
        Those of the mixtures of 1, 2, ... components, as in `Mixture`.
    misfits : ndarray
        One for each mixture.
    """
    extended = np.column_stack([np.ones(len(rows)), rows])
    products = extended[:, :, None] * extended[:, None, :]
    products[:, 1:, 1:] += blurs
    start = _initial_moments(
        rows, weights, products, max(max_k + SPARE_COMPONENTS, MIN_START_COMPONENTS)
    )

    size = extended.shape[1]
    overall = start.sum(axis=0)
    overall[1:, 1:] += background_blur**2 * np.eye(size - 1)
    costs = _costs_in(overall, products, width_charge) - np.log(background + NO_WEIGHT)
    terms = products[:, *_upper_triangle(size)]
    problem = kernels.Problem(
        in_blocks(terms),
        in_blocks(weights),
        in_blocks(costs),
        float(temperature),
        float(width_charge),
        MAX_EM_STEPS,
        EM_TOLERANCE,
    )
    workspace = kernels.Workspace(
        np.empty((size, size)),
        np.empty((len(start), terms.shape[1])),
        aligned((len(start), BLOCK), np.float32),
        aligned((len(start), terms.shape[1], GROUP), np.float32),
        np.empty(len(start)),
    )
    largest = min(max_k, len(start))
    mixtures = np.empty((largest, largest, size, size))
    misfits = np.empty(largest)
    kernels.descend(problem, start, workspace, mixtures, misfits)
    return [mixtures[k, : k + 1] for k in range(largest)], misfits


def in_blocks(values: ndarray) -> ndarray:
    """Lay `values[point, ...]` out as float32 `[block, ..., point]`, padded with zeros."""
    padded = np.zeros((-(-len(values) // BLOCK) * BLOCK, *values.shape[1:]), np.float32)
    padded[: len(values)] = values
    turned = padded.reshape(-1, BLOCK, *values.shape[1:]).swapaxes(1, -1)
    blocks = aligned(turned.shape, np.float32)
    blocks[:] = turned
    return blocks


def _initial_moments(
    rows: ndarray, weights: ndarray, products: ndarray, max_groups: int
) -> ndarray:
    """Return the moments of some compact groups of the points."""
    labels = np.empty(len(rows), np.int64)
    errors = np.full(len(rows), np.inf)
    groups = kernels.group_by_farthest(rows, weights, max_groups, errors, labels)
    members = (labels == np.arange(groups)[:, None]) * weights
    return (members @ products.reshape(len(rows), -1)).reshape(groups, *products.shape[1:])


def _costs_in(moments: ndarray, products: ndarray, width_charge: float) -> ndarray:
    """Return each point's cost in one Gaussian, with the width charge of its average point."""
    squares = products.reshape(len(products), -1) @ np.linalg.inv(moments).ravel() - 1
    variance = moments.trace() - moments[0] @ moments[0]
    return (squares + np.linalg.slogdet(moments)[1]) / 2 + width_charge * variance


@functools.cache
def _upper_triangle(size: int) -> tuple[ndarray, ...]:
    """Return `np.triu_indices(size)`, which is slow enough to be worth remembering."""
    return np.triu_indices(size)
