"""Random choices that several optimisers make."""

import numpy as np
from numpy import ndarray


def crossover_mask(rng: np.random.Generator, count: int, length: int, rate: float) -> ndarray:
    """Each entry is true with probability `rate`, and one in every row is true regardless."""
    mask = rng.random((count, length)) < rate
    mask[np.arange(count), rng.integers(length, size=count)] = True
    return mask


def others(rng: np.random.Generator, size: int, count: int) -> ndarray:
    """`count` rows that name, for each member, other members, all different where there are enough."""
    if size == 1:
        return np.zeros((count, 1), np.intp)
    offsets = 1 + rng.random((size, size - 1)).argsort(axis=1)[:, np.arange(count) % (size - 1)]
    return (offsets.T + np.arange(size)) % size
