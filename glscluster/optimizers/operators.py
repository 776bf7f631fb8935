"""Random choices, and distances, that several optimisers need."""

import numpy as np
from numpy import ndarray

from glscluster.optimizers import kernels


def crossover_mask(rng: np.random.Generator, count: int, length: int, rate: float) -> ndarray:
    """Return `count` rows of `length` booleans, true with probability `rate` and once for sure."""
    draws = rng.random((count, length + 1))
    mask = draws[:, 1:] < rate
    mask[np.arange(count), (draws[:, 0] * length).astype(int)] = True
    return mask


def others(rng: np.random.Generator, size: int, count: int) -> ndarray:
    """Return `[count, size]` indices: each member's column has other members, all different.

    With too few members, some repeat.
    """
    picks = np.empty((count, size), np.int64)
    kernels.pick_others(rng.random((count, size)), picks)
    return picks


def squared_gaps(rows: ndarray) -> ndarray:
    """Return the squared distance between every two rows."""
    gaps = np.empty((len(rows), len(rows)))
    kernels.squared_gaps(np.ascontiguousarray(rows, float), gaps)
    return gaps
