"""The position updates of GPC and GLS. Random numbers come in as arguments, uniform on 0-1."""

import numpy as np
from numpy import ndarray

from glscluster.kernels.jit import kernel


@kernel
def ramp(
    draws: ndarray, gravity: float, degrees: float, min_friction: float, max_friction: float
) -> ndarray:
    """Two rows, the stones' displacement d and the workers' movement x, from two rows of draws."""
    sine, cosine = np.sin(degrees * np.pi / 180), np.cos(degrees * np.pi / 180)
    travel = np.empty_like(draws)
    for worker in range(draws.shape[1]):
        speed = draws[0, worker]
        friction = min_friction + draws[1, worker] * (max_friction - min_friction)
        travel[0, worker] = speed**2 / (2 * gravity * (sine + friction * cosine))
        travel[1, worker] = speed**2 / (2 * gravity * sine)
    return travel


@kernel
def push_stones(
    positions: ndarray, travel: ndarray, draws: ndarray, width: ndarray, additive: bool
) -> ndarray:
    """GPC's q = (p + d) x e, or with `additive` (p + d) + x e, for e uniform on ±W/2."""
    pushed = np.empty_like(positions)
    for worker in range(positions.shape[0]):
        for i in range(positions.shape[1]):
            displaced = positions[worker, i] + travel[0, worker]
            step = travel[1, worker] * (draws[worker, i] - 0.5) * width[i]
            pushed[worker, i] = displaced + step if additive else displaced * step
    return pushed


@kernel
def leap_from_best(best: ndarray, width: ndarray, dispersion: ndarray, draws: ndarray) -> ndarray:
    """GLS's exploiting branch: a Cauchy step of scale W / V from the best position."""
    leaps = np.empty_like(draws)
    for candidate in range(draws.shape[0]):
        for i in range(draws.shape[1]):
            cauchy = np.tan(np.pi * (draws[candidate, i] - 0.5))
            leaps[candidate, i] = best[i] + cauchy * width[i] / dispersion[i]
    return leaps


@kernel
def match_stones(workers: ndarray, leader: ndarray) -> ndarray:
    """Reorder each worker's stones so that stone j is the nearest one left to the leader's j."""
    matched = workers.copy()
    for stones in matched:
        for j in range(len(leader)):
            nearest, least = j, np.inf
            for other in range(j, len(leader)):
                gap = 0.0
                for channel in range(3):
                    gap += (stones[other, channel] - leader[j, channel]) ** 2
                if gap < least:
                    nearest, least = other, gap
            for channel in range(3):
                displaced = stones[j, channel]
                stones[j, channel] = stones[nearest, channel]
                stones[nearest, channel] = displaced
    return matched


@kernel
def squared_gaps(rows: ndarray) -> ndarray:
    """The squared distance between every two rows."""
    gaps = np.zeros((len(rows), len(rows)))
    for one in range(len(rows)):
        for other in range(one):
            gap = 0.0
            for i in range(rows.shape[1]):
                gap += (rows[one, i] - rows[other, i]) ** 2
            gaps[one, other] = gaps[other, one] = gap
    return gaps


@kernel
def pick_others(draws: ndarray) -> ndarray:
    """For each column, another column in each row: all different, if there are enough."""
    count, size = draws.shape
    picks = np.empty((count, size), np.int64)
    for member in range(size):
        for row in range(count):
            # The n-th member not yet taken is the smallest one that has n free ones before it.
            taken = row if row < size - 1 else 0
            wanted = int(draws[row, member] * (size - 1 - taken))
            pick, before = wanted, -1
            while pick != before:
                before, pick = pick, wanted + (member <= pick)
                for earlier in range(taken):
                    pick += picks[earlier, member] <= before
            picks[row, member] = min(pick, size - 1)
    return picks


@kernel
def follow_neighbours(
    workers: ndarray, neighbours: int, pairs: ndarray, strides: ndarray, pull: float
) -> ndarray:
    """The enhanced GPC's q = (p + d) + x e, for workers in order of merit, a row each.

    d leads towards the best of a worker's nearest `neighbours`, itself included. e is the
    difference between the two workers that `pairs` names.
    """
    gaps = squared_gaps(workers)
    pushed = np.empty_like(workers)
    for worker in range(len(workers)):
        leader = 0
        while leader < worker:
            nearer = 0
            for other in range(len(workers)):
                nearer += gaps[worker, other] < gaps[worker, leader]
            if nearer < neighbours:
                break
            leader += 1
        for i in range(workers.shape[1]):
            towards = pull * (workers[leader, i] - workers[worker, i])
            across = workers[pairs[0, worker], i] - workers[pairs[1, worker], i]
            pushed[worker, i] = workers[worker, i] + strides[worker] * (towards + across)
    return pushed
