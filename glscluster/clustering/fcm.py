"""Fuzzy c-means (Bezdek). Its centres are the result: no k-means follows."""

from dataclasses import dataclass

import numpy as np
from numpy import ndarray

from glscluster.clustering.cloud import Cloud
from glscluster.kernels.fuzzy import fuzzy_step
from glscluster.parameters import parameter


@dataclass(frozen=True)
class FuzzyCMeans:
    m: float = parameter(2.0, 1.1, 10)
    steps: int = parameter(300, 1, 1_000_000)
    tolerance: float = parameter(1e-4, 0, 1)  # A step's longest move, as a share of the range.

    def fit(self, cloud: Cloud, start: ndarray) -> ndarray:
        centres, still = start, self.tolerance * float(np.ptp(cloud.points))
        # Cells do most of the travelling, and the exact colours have the last word.
        for points in (cloud.cells(max(4000, 40 * len(start))), cloud):
            for _ in range(self.steps):
                before = centres
                centres = fuzzy_step(points.points, points.weights, centres, self.m)
                if np.abs(centres - before).max() <= still:
                    break
        return centres
