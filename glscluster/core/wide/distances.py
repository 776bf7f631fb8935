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
from glscluster.core.points import for_kernels
from glscluster.core.wide.kernels import list_rivals, multiply, pick_nearest
from glscluster.jit.lanes import GROUP
from glscluster.parallel.threads import chunks, thread_map

Outcome = TypeVar("Outcome")

VALUES_PER_CHUNK = 200_000  # Of rows and products together, which then stay in the cache.
MIN_CHUNK_ROWS = 512  # BLAS copies the centres for each chunk.
MAX_COLUMNS_WITHOUT_BLAS = 32  # With so few, BLAS spends most of its time copying the rows.
ROUNDING_MARGIN = 16  # In units of the last place of the largest product.


def serial_blas() -> AbstractContextManager[Any]:
    """Return a context in which BLAS starts no threads, so that its sums do not depend on them."""
    return _thread_pools().limit(limits=1, user_api="blas")


@functools.cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


class Distances:
    """Centres, prepared for measuring rows of one type against them.

    With m the `origin`, |x - c|^2 = |x - m|^2 - 2 x.(c - m) + (c + m).(c - m). The middle term is
    the matrix product, and the last is the centre's *offset*. `centres` must be contiguous, and
    float32 or float64 as the rows are.

    `rounding` is how far each centre's squared distances may be out, for rows near it or the
    origin. So with the origin among most of the rows, a far centre blurs none of the others.
    """

    def __init__(self, centres: ndarray, origin: ndarray) -> None:
        centred = centres - origin
        squares = np.vecdot(centred, centred)
        radii = np.sqrt(squares)
        precision = ROUNDING_MARGIN * np.finfo(centres.dtype).eps
        self.rounding = precision * radii * (radii + np.linalg.norm(origin))
        self._centres = centres
        self._factors = _as_columns(-2 * centred)
        self._offsets = _padded(squares + 2 * (centred @ origin), np.inf)

    def nearest(self, rows: ndarray) -> tuple[ndarray, ndarray]:
        """Return the index of each row's nearest centre, and its squared distance from it."""
        labels = np.empty(len(rows), np.int32)
        errors = np.empty(len(rows))
        rounding = _padded(self.rounding, 0)

        def pick(part: slice, products: ndarray) -> None:
            pick_nearest(
                rows[part],
                self._centres,
                products,
                self._offsets,
                rounding,
                labels[part],
                errors[part],
            )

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
        padded_sizes = _padded(sizes.astype(rows.dtype), 1)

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
    projected = np.empty((len(rows), len(axes)), rows.dtype)
    shift = axes @ origin

    def subtract(part: slice, products: ndarray) -> None:
        np.subtract(products[:, : len(axes)], shift, out=projected[part])

    _map_products(subtract, rows, _as_columns(axes))
    return projected


def _padded(values: ndarray, filler: float) -> ndarray:
    """Return the values, followed by `filler` up to a whole number of groups."""
    return np.concatenate([values, np.full(-len(values) % GROUP, filler, values.dtype)])


def _as_columns(rows: ndarray) -> ndarray:
    """Return the rows transposed, with columns of zeros up to a whole number of groups."""
    count, width = rows.shape
    columns = aligned((width, math.ceil(count / GROUP) * GROUP), rows.dtype)
    columns[:, :count] = rows.T
    columns[:, count:] = 0
    return columns


def _map_products(
    function: Callable[[slice, ndarray], Outcome], rows: ndarray, factors: ndarray
) -> list[Outcome]:
    """Return `function` of each chunk's slice of the rows, and of its product with `factors`."""
    rows = for_kernels(rows)
    columns = factors.shape[1]

    def apply(part: slice) -> Outcome:
        products = np.empty((part.stop - part.start, columns), rows.dtype)
        with np.errstate(all="ignore"):  # Callers find an overflow in the distances.
            product = multiply if columns <= MAX_COLUMNS_WITHOUT_BLAS else np.matmul
            product(rows[part], factors, products)
            return function(part, products)

    size = max(MIN_CHUNK_ROWS, VALUES_PER_CHUNK // sum(factors.shape))
    return thread_map(apply, chunks(len(rows), size))
