"""Random choices, and distances, that several optimisers need."""

import numpy as np
from numpy import ndarray

from glscluster.optimizers import kernels as moves


def crossover_mask(rng: np.random.Generator, count: int, length: int, rate: float) -> ndarray:
    """Each entry is true with probability `rate`, and one in every row is true regardless."""
    draws = rng.random((count, length + 1))
    mask = draws[:, 1:] < rate
    mask[np.arange(count), (draws[:, 0] * length).astype(int)] = True
    return mask


def others(rng: np.random.Generator, size: int, count: int) -> ndarray:
    """`count` rows that name other members for each member, all different if there are enough."""
    picks = np.empty((count, size), np.int64)
    moves.pick_others(rng.random((count, size)), picks)
    return picks


def squared_gaps(rows: ndarray) -> ndarray:
    """The squared distance between every two rows."""
    gaps = np.empty((len(rows), len(rows)))
    moves.squared_gaps(np.ascontiguousarray(rows, float), gaps)
    return gaps
