"""Sharing out clumps of points among the clusters afresh.

With many features a whole clump can be better off in another cluster although each of its points
is nearest to its own centre, so neither Lloyd's steps nor swaps move it.
"""

import numpy as np
from numpy import ndarray

from glscluster.core.cloud import Cloud
from glscluster.core.kernels.transfers import transfer_points

CLUMPS_A_CENTRE = (2, 4, 8)
MOST_CLUMPS = 128
CELLS = 2400
RANDOM_GROUPINGS = 8
TOLERANCE = 1e-4


def regrouped(cloud: Cloud, centres: ndarray, rng: np.random.Generator) -> ndarray:
    """The best of these centres and of those found by grouping clumps of several sizes."""
    k, cells = len(centres), cloud.cells(CELLS)
    counts = [n * k for n in CLUMPS_A_CENTRE if n * k <= min(MOST_CLUMPS, len(cells))]
    if not counts:
        return centres
    seeds = cells.seed(counts[-1], rng)
    found = [cells.kmeans(centres, TOLERANCE)[0]]
    for count in counts:
        clumps = cells.kmeans(seeds[:count], 100 * TOLERANCE)[0]
        weights = np.bincount(cells.nearest(clumps)[0], cells.weights, count)
        clumps, weights = clumps[weights > 0], weights[weights > 0]
        present = ((clumps[:, None] - centres) ** 2).sum(axis=2).argmin(axis=1)
        groupings = [present, *rng.integers(k, size=(RANDOM_GROUPINGS, len(clumps)))]
        outcomes = [_transferred(clumps, weights, labels, k) for labels in groupings]
        found.append(cells.kmeans(min(outcomes, key=lambda each: each[0])[1], TOLERANCE)[0])
    return min(found, key=lambda each: cells.nearest(each)[1] @ cells.weights)


def _transferred(
    clumps: ndarray, weights: ndarray, labels: ndarray, k: int
) -> tuple[float, ndarray]:
    means = np.zeros((k, clumps.shape[1]))
    return transfer_points(clumps, weights, labels, means, np.zeros(k)), means
