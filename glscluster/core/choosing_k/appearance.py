"""Coordinates in which a photograph's colours differ about as much as its materials do."""

import math
from typing import NamedTuple

import numpy as np
from numpy import ndarray


class Appearance(NamedTuple):
    """Shade counts less than hue, and strong contrast and chroma count less than in proportion.

    So a pale blue among browns is far from them, and the highlights of an orange coat are near it.
    A distance r from the grey axis, or along it from `level`, becomes log(1 + bend * r) / bend.
    """

    level: float  # The mean of all the samples.
    shade_weight: float
    contrast_bend: float
    chroma_bend: float

    def inward(self, rows: ndarray) -> ndarray:
        """Return these colours' coordinates, which are colours again."""
        greys = rows.mean(axis=1, keepdims=True)
        contrasts = greys - self.level
        chromas = rows - greys
        contrasts *= _shrinkage(self.contrast_bend * math.sqrt(rows.shape[1]) * abs(contrasts))
        chromas *= _shrinkage(self.chroma_bend * np.linalg.norm(chromas, axis=1, keepdims=True))
        return self.level + self.shade_weight * contrasts + chromas


def _shrinkage(x: ndarray) -> ndarray:
    """Return log(1 + x) / x, which is 1 at zero."""
    return np.log1p(x + 1e-30) / (x + 1e-30)
