"""The methods that iterate from one start. Their centres are the result: no k-means follows."""

from dataclasses import dataclass

import numpy as np
from numpy import ndarray

from glscluster.core.cloud import Cloud
from glscluster.optimizers.parameters import parameter


@dataclass(frozen=True)
class KMeans:
    """Conventional k-means."""

    def fit(self, cloud: Cloud, start: ndarray) -> ndarray:
        return cloud.kmeans(start)[0]


@dataclass(frozen=True)
class FuzzyCMeans:
    """Bezdek's fuzzy c-means."""

    m: float = parameter(2.0, 1.1, 10)
    steps: int = parameter(300, 1, 1_000_000)
    tolerance: float = parameter(1e-4, 0, 1)  # A step's longest move, as a share of the range.

    def fit(self, cloud: Cloud, start: ndarray) -> ndarray:
        centres, still = start, self.tolerance * float(np.ptp(cloud.bounds))
        # Cells do most of the travelling, and the exact points have the last word.
        for points in (cloud.cells(max(4000, 40 * len(start))), cloud):
            for _ in range(self.steps):
                before, centres = centres, points.fuzzy_step(centres, self.m)
                if np.abs(centres - before).max() <= still:
                    break
        return centres
