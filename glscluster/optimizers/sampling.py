"""Random choices that several optimisers make."""

import numpy as np
from numpy import ndarray

from glscluster.kernels.moves import pick_others


def crossover_mask(rng: np.random.Generator, count: int, length: int, rate: float) -> ndarray:
    """Each entry is true with probability `rate`, and one in every row is true regardless."""
    draws = rng.random((count, length + 1))
    return (draws[:, 1:] < rate) | (np.arange(length) == np.floor(draws[:, :1] * length))


def others(rng: np.random.Generator, size: int, count: int) -> ndarray:
    """`count` rows that name other members for each member, all different if there are enough."""
    return pick_others(rng.random((count, size)))
