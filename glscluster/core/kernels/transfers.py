"""Hartigan's k-means, which moves one point at a time."""

import numpy as np
from numpy import ndarray

from glscluster.jit.compiling import inlined, kernel

MAX_SWEEPS = 50


@inlined
def _add(row: ndarray, weight: float, cluster: int, means: ndarray, sizes: ndarray) -> None:
    """Update a cluster's mean and size for a point that joins it or, if `weight` < 0, leaves."""
    sizes[cluster] += weight
    for axis in range(len(row)):
        means[cluster, axis] += (row[axis] - means[cluster, axis]) * (weight / sizes[cluster])


@inlined
def _squared_gap(row: ndarray, means: ndarray, cluster: int) -> float:
    """Return the squared distance from a point to a cluster's mean."""
    squared = 0.0
    for axis in range(len(row)):
        offset = row[axis] - means[cluster, axis]
        squared += offset * offset
    return squared


@kernel
def transfer_points(
    rows: ndarray, weights: ndarray, labels: ndarray, means: ndarray, sizes: ndarray
) -> float:
    """Move points between clusters until no move lowers the squared error, which is returned.

    Unlike Lloyd's steps this allows for how both means follow. `means` and `sizes` start as zeros.
    """
    for i in range(len(rows)):
        _add(rows[i], weights[i], labels[i], means, sizes)
    for _ in range(MAX_SWEEPS):
        has_moved = False
        for i in range(len(rows)):
            own = labels[i]
            weight = weights[i]
            if sizes[own] - weight <= 1e-9 * sizes[own]:  # It is alone there.
                continue
            best = own
            lowest = _squared_gap(rows[i], means, own) * sizes[own] / (sizes[own] - weight)
            for other in range(len(means)):
                cost = _squared_gap(rows[i], means, other) * sizes[other] / (sizes[other] + weight)
                if other != own and cost < lowest * (1 - 1e-9):
                    best = other
                    lowest = cost
            if best != own:
                _add(rows[i], -weight, own, means, sizes)
                _add(rows[i], weight, best, means, sizes)
                labels[i] = best
                has_moved = True
        if not has_moved:
            break
    error = np.float64(0)
    for i in range(len(rows)):
        error += weights[i] * _squared_gap(rows[i], means, labels[i])
    return error
