"""Lloyd's k-means: the paper's last step, and a method of its own."""

from dataclasses import dataclass

import numpy as np
from numpy import ndarray

from glscluster.clustering.cloud import Cloud
from glscluster.kernels.nearest import UNLABELLED, settle

MOST_STEPS = 300
# With this many distinct colours the last label changes take long and are worth nothing.
MANY_COLOURS, THEIR_TOLERANCE = 250_000, 1e-5


def kmeans(cloud: Cloud, start: ndarray, tolerance: float = 0.0) -> ndarray:
    """Step until no label changes, or a step gains less than `tolerance` of the error."""
    if len(cloud) > MANY_COLOURS:
        tolerance = max(tolerance, THEIR_TOLERANCE)
    centres = np.array(start, float, order="C")
    weights = cloud.block_weights
    labels, sums = np.full(weights.shape, UNLABELLED, np.int32), np.zeros((len(centres), 6))
    settle(cloud.blocks, cloud.boxes, weights, centres, labels, sums, MOST_STEPS, tolerance, np.inf)
    return centres


@dataclass(frozen=True)
class KMeans:
    """Conventional k-means from one start."""

    def fit(self, cloud: Cloud, start: ndarray) -> ndarray:
        return kmeans(cloud, start)
