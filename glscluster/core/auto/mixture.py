"""A Gaussian mixture with full covariances, on weighted points that are each a little blurred."""

import functools
from dataclasses import dataclass

import numpy as np
from numpy import ndarray

from glscluster.core.kernels.blocks import aligned
from glscluster.core.kernels.mixture import expect_and_maximise, merge_closest
from glscluster.jit.lanes import BLOCK, GROUP


class Observations:
    """Points, each with a covariance of its own, laid out for EM."""

    def __init__(
        self, rows: ndarray, weights: ndarray, covariances: ndarray, dtype: type = np.float32
    ) -> None:
        extended = np.column_stack([np.ones(len(rows)), rows])
        self.moments = extended[:, :, None] * extended[:, None, :]
        self.moments[:, 1:, 1:] += covariances
        self.weights = weights / weights.sum()
        padding = -len(rows) % BLOCK
        terms = self.moments[:, *_upper_triangle(extended.shape[1])]
        terms = np.concatenate([terms, terms[:1].repeat(padding, axis=0)])
        self.terms = aligned((len(terms) // BLOCK, terms.shape[1], BLOCK), dtype)
        self.terms[:] = terms.reshape(-1, BLOCK, terms.shape[1]).swapaxes(1, 2)
        self.block_weights: ndarray = (
            np.append(self.weights, np.zeros(padding)).reshape(-1, BLOCK).astype(dtype)
        )


@dataclass
class Mixture:
    moments: ndarray  # [component, i, j]: the weighted sums of products of 1 and the coordinates.
    likelihood: float = -np.inf  # The mean of its logarithm.
    overlap: float = 0.0  # The mean entropy of the memberships.

    @classmethod
    def of_labels(cls, observed: Observations, labels: ndarray) -> "Mixture":
        members = (labels == np.unique(labels)[:, None]) * observed.weights
        return cls(np.einsum("cn,nij->cij", members, observed.moments))

    def __len__(self) -> int:
        return len(self.moments)

    @property
    def shares(self) -> ndarray:
        return self.moments[:, 0, 0]

    @functools.cached_property
    def means(self) -> ndarray:
        return self.moments[:, 0, 1:] / self.moments[:, 0, :1]

    @property
    def covariances(self) -> ndarray:
        products = self.moments[:, 1:, 1:] / self.shares[:, None, None]
        return products - self.means[:, :, None] * self.means[:, None]

    @property
    def variances(self) -> ndarray:
        """Each component's, summed over the axes."""
        squares = self.moments.trace(axis1=1, axis2=2) / self.shares - 1
        return squares - (self.means * self.means).sum(axis=1)

    @property
    def parameters(self) -> int:
        return len(self) * len(_upper_triangle(self.moments.shape[1])[0]) - 1

    def fitted(self, observed: Observations, steps: int, tolerance: float) -> "Mixture":
        moments, terms = self.moments.copy(), observed.terms.shape[1]
        room = (
            np.empty(moments.shape[1:]),
            np.empty((len(self), terms)),
            np.empty((len(self), BLOCK), observed.terms.dtype),
            np.empty((len(self), terms, GROUP), observed.terms.dtype),
        )
        points = observed.terms, observed.block_weights
        return Mixture(moments, *expect_and_maximise(*points, moments, steps, tolerance, room))

    def merged(self) -> "Mixture":
        """With one component fewer, so as to lose least likelihood by Runnalls' bound."""
        moments = self.moments.copy()
        merge_closest(moments, np.empty(moments.shape[1:]), np.empty(len(self)))
        return Mixture(moments[:-1])


@functools.cache
def _upper_triangle(size: int) -> tuple[ndarray, ...]:
    return np.triu_indices(size)
