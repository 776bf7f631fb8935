"""Rows of numbers that a kernel holds in vector registers, and works on all at once.

Each function here is plain NumPy, which says what it means and is what runs with
`NUMBA_DISABLE_JIT=1`. In a kernel it becomes a few vector instructions, as do arithmetic and
comparisons on its results (see `vectors.py`). A loop written so is fast for any number of
features, which is more than LLVM's own vectoriser manages, and compiles sooner.
"""

from typing import Any, TypeAlias

import numpy as np
from numpy import ndarray

Lanes: TypeAlias = ndarray

BLOCK = 64  # The lanes of a row of points.
GROUP = 16  # The lanes of a row of centres, or of partial sums.


def _span(array: ndarray, index: tuple[int, ...], count: int) -> ndarray:
    """Return a view of `count` values along the last axis, from `index` on."""
    *outer, start = index if len(index) == array.ndim else (*index, 0)
    return array[tuple(outer)][start : start + count]


def row(array: ndarray, *index: int) -> Lanes:
    """Load `BLOCK` values along the last axis, which must be contiguous, from `index` on."""
    return _span(array, index, BLOCK).copy()


def group(array: ndarray, *index: int) -> Lanes:
    """Load `GROUP` values along the last axis, which must be contiguous, from `index` on."""
    return _span(array, index, GROUP).copy()


def store(array: ndarray, values: Lanes, *index: int) -> None:
    """Write `values` along the last axis, from `index` on. The types must match."""
    _span(array, index, len(values))[:] = values


def prefetch(array: ndarray, *index: int) -> None:
    """Start to bring the value at `index` into the processor's cache, without waiting for it."""


def repeated(like: Lanes, number: Any) -> Lanes:
    """Return `number` in as many lanes as `like` has, and of its type unless it is an int32."""
    return np.full(len(like), number, np.int32 if isinstance(number, np.int32) else like.dtype)


def where(mask: Lanes, chosen: Any, otherwise: Any) -> Lanes:
    """Return `chosen` where the mask is true and `otherwise` elsewhere. One may be a number."""
    kind = (chosen if isinstance(chosen, ndarray) else otherwise).dtype
    return np.where(mask, chosen, otherwise).astype(kind)


def minimum(one: Lanes, other: Any) -> Lanes:
    """Return the smaller value in each lane, as `np.minimum` does."""
    return where(one < other, one, other)


def sqrt(values: Lanes) -> Lanes:
    """Return each lane's square root."""
    return np.sqrt(values)


def absolute(values: Lanes) -> Lanes:
    """Return each lane's absolute value."""
    return np.abs(values)


def as_float64(values: Lanes) -> Lanes:
    """Return the lanes as float64."""
    return values.astype(np.float64)


def fold(values: Lanes) -> Lanes:
    """Add a row up into `GROUP` partial sums, which is far cheaper than its `total`."""
    return values.reshape(-1, GROUP).sum(axis=0)


def total(values: Lanes) -> float:
    """Return the sum of the lanes."""
    return values.sum()


def least(values: Lanes) -> float:
    """Return the smallest value of any lane."""
    return values.min()


def bits(mask: Lanes) -> np.uint64:
    """Return the outcome of a comparison as a number, with lane n in bit n."""
    return np.uint64(sum(1 << lane for lane in np.flatnonzero(mask).tolist()))


def lowest_bit(word: np.uint64) -> int:
    """Return the position of the lowest one in a uint64."""
    return (int(word) & -int(word)).bit_length() - 1


def count_bits(word: np.uint64) -> int:
    """Return the number of ones in a uint64."""
    return int(word).bit_count()
