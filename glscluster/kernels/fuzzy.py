"""One step of fuzzy c-means."""

import numpy as np
from numpy import ndarray

from glscluster.kernels.jit import kernel

CHUNK = 256


@kernel
def fuzzy_step(points: ndarray, weights: ndarray, centres: ndarray, m: float) -> ndarray:
    """The means of the points, each weighted by its membership to the power m."""
    k = len(centres)
    sums = np.zeros((k, 4))
    closeness, totals = np.empty((k, CHUNK)), np.empty(CHUNK)
    for start in range(0, len(weights), CHUNK):
        xs, ys, zs = points[0, start:], points[1, start:], points[2, start:]
        masses = weights[start : start + CHUNK]
        for i in range(CHUNK):
            totals[i] = 0.0
        for c in range(k):
            x, y, z = centres[c, 0], centres[c, 1], centres[c, 2]
            for i in range(len(masses)):
                closeness[c, i] = 1 / (
                    (xs[i] - x) ** 2 + (ys[i] - y) ** 2 + (zs[i] - z) ** 2 + 1e-24
                )
            if m != 2:
                for i in range(len(masses)):
                    closeness[c, i] **= 1 / (m - 1)
            for i in range(len(masses)):
                totals[i] += closeness[c, i]
        for c in range(k):
            if m != 2:
                for i in range(len(masses)):
                    closeness[c, i] = totals[i] * (closeness[c, i] / totals[i]) ** (m / 2)
            x = y = z = total = 0.0
            for i in range(len(masses)):
                pull = masses[i] * (closeness[c, i] / totals[i]) ** 2
                x, y, z, total = x + pull * xs[i], y + pull * ys[i], z + pull * zs[i], total + pull
            sums[c, 0] += x
            sums[c, 1] += y
            sums[c, 2] += z
            sums[c, 3] += total
    moved = centres.copy()
    for c in range(k):
        for channel in range(3):
            if sums[c, 3] > 0:
                moved[c, channel] = sums[c, channel] / sums[c, 3]
    return moved
