"""Hartigan's k-means, which moves one point at a time."""

import numpy as np
from numpy import ndarray

from glscluster.jit.compiling import inlined, kernel

MOST_SWEEPS = 50


@inlined
def _add(row: ndarray, weight: float, cluster: int, means: ndarray, sizes: ndarray) -> None:
    sizes[cluster] += weight
    for axis in range(len(row)):
        means[cluster, axis] += (row[axis] - means[cluster, axis]) * (weight / sizes[cluster])


@inlined
def _squared_gap(row: ndarray, means: ndarray, cluster: int) -> float:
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
    for _ in range(MOST_SWEEPS):
        has_moved = False
        for i in range(len(rows)):
            own, weight = labels[i], weights[i]
            if sizes[own] - weight <= 1e-9 * sizes[own]:  # It is alone there.
                continue
            best = own
            lowest = _squared_gap(rows[i], means, own) * sizes[own] / (sizes[own] - weight)
            for other in range(len(means)):
                cost = _squared_gap(rows[i], means, other) * sizes[other] / (sizes[other] + weight)
                if other != own and cost < lowest * (1 - 1e-9):
                    best, lowest = other, cost
            if best != own:
                _add(rows[i], -weight, own, means, sizes)
                _add(rows[i], weight, best, means, sizes)
                labels[i], has_moved = best, True
        if not has_moved:
            break
    error = np.float64(0)
    for i in range(len(rows)):
        error += weights[i] * _squared_gap(rows[i], means, labels[i])
    return error
