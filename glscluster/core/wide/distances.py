"""Distances from rows to centres as a matrix product, a chunk of rows at a time."""

import functools
import math
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, TypeVar

import numpy as np
from numpy import ndarray
from threadpoolctl import ThreadpoolController

from glscluster.core.kernels.blocks import aligned
from glscluster.core.wide.kernels import list_rivals, pick_nearest
from glscluster.jit.lanes import GROUP
from glscluster.parallel.threads import chunks, thread_map

Outcome = TypeVar("Outcome")

VALUES_PER_CHUNK = 200_000  # Of rows and products together, which then stay in the cache.
MIN_CHUNK_ROWS = 512  # BLAS copies the centres for each chunk.
BATCH_ROWS = 32  # With few centres, BLAS multiplies so few rows without copying them first.
MAX_BATCH_PRODUCTS = 1_000_000
ROUNDING_MARGIN = 16  # In units of the last place of the largest product.


def serial_blas() -> AbstractContextManager[Any]:
    """Return a context in which BLAS starts no threads, so that its sums do not depend on them."""
    return _thread_pools().limit(limits=1, user_api="blas")


@functools.cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


class Distances:
    """Centres, prepared for measuring rows of one type against them.

    With m the mean of the centres, |x - c|^2 = |x - m|^2 - 2 x.(c - m) + (c + m).(c - m). The
    middle term is the matrix product, and the last is the centre's *offset*.

    Parameters
    ----------
    centres : ndarray of shape (n_clusters, n_features)
        Contiguous, and float32 or float64 as the rows are.

    Attributes
    ----------
    rounding : float
        How far rounding may put a squared distance out, for a row among the centres.
    """

    def __init__(self, centres: ndarray) -> None:
        k, width = centres.shape
        padded = math.ceil(k / GROUP) * GROUP
        middle = centres.mean(axis=0)
        centred = centres - middle
        radii = np.vecdot(centred, centred)
        self._centres = centres
        self._factors = aligned((width, padded), centres.dtype)
        self._factors[:, k:] = 0
        np.multiply(centred.T, -2, out=self._factors[:, :k])
        self._offsets = np.full(padded, np.inf, centres.dtype)
        self._offsets[:k] = radii + 2 * (centred @ middle)
        radius = math.sqrt(radii.max())
        largest = radius * (radius + float(np.linalg.norm(middle)))
        self.rounding = ROUNDING_MARGIN * float(np.finfo(centres.dtype).eps) * largest

    def nearest(self, rows: ndarray) -> tuple[ndarray, ndarray]:
        """Return the index of each row's nearest centre, and its squared distance from it."""
        labels = np.empty(len(rows), np.int32)
        errors = np.empty(len(rows))

        def pick(part: slice, products: ndarray) -> None:
            scores = (products, self._offsets, self.rounding)
            pick_nearest(rows[part], self._centres, *scores, labels[part], errors[part])

        _map_products(pick, rows, self._factors)
        return labels, errors

    def rivals(
        self, rows: ndarray, weights: ndarray, labels: ndarray, sizes: ndarray, count: int
    ) -> tuple[ndarray, ndarray, float]:
        """Return the `count` other clusters that each labelled row could join most cheaply.

        Also returns what the cheapest move would add to the error for each unit of the row's
        weight, and the error as it is. `sizes` are the clusters' weights.
        """
        rivals = np.empty((len(rows), count), np.int32)
        margins = np.empty(len(rows), rows.dtype)
        padded_sizes = np.ones_like(self._offsets)
        padded_sizes[: len(sizes)] = sizes

        def list_for(part: slice, products: ndarray) -> float:
            return list_rivals(
                rows[part],
                weights[part],
                labels[part],
                self._centres,
                padded_sizes,
                products,
                self._offsets,
                np.empty(GROUP, np.int32),
                rivals[part],
                margins[part],
            )

        return rivals, margins, sum(_map_products(list_for, rows, self._factors))


def project(rows: ndarray, axes: ndarray, origin: ndarray) -> ndarray:
    """Return the rows' coordinates along the rows of `axes`, from `origin`."""
    factors = np.ascontiguousarray(axes.T, rows.dtype)
    shift = origin @ factors
    return np.concatenate(_map_products(lambda _, products: products - shift, rows, factors))


def _map_products(
    function: Callable[[slice, ndarray], Outcome], rows: ndarray, factors: ndarray
) -> list[Outcome]:
    """Return `function` of each chunk's slice of the rows, and of its product with `factors`."""
    is_batched = BATCH_ROWS * factors.size <= MAX_BATCH_PRODUCTS

    def multiply(part: slice) -> Outcome:
        chunk = rows[part]
        if is_batched and len(chunk) % BATCH_ROWS == 0:
            chunk = chunk.reshape(-1, BATCH_ROWS, len(factors))
        with np.errstate(all="ignore"):  # Callers find an overflow in the distances.
            products = chunk @ factors
        return function(part, products.reshape(-1, factors.shape[1]))

    size = max(MIN_CHUNK_ROWS, VALUES_PER_CHUNK // sum(factors.shape))
    return thread_map(multiply, chunks(len(rows), size // BATCH_ROWS * BATCH_ROWS))
