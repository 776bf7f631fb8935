"""The parts of the optimisers' moves that NumPy cannot do in one quick call."""

import numpy as np
from numpy import ndarray

from glscluster.jit.compiling import inlined, kernel


@inlined
def squared_gap(rows: ndarray, one: int, others: ndarray, other: int) -> float:
    """Return the squared distance between `rows[one]` and `others[other]`."""
    squared = 0.0
    for axis in range(rows.shape[1]):
        offset = rows[one, axis] - others[other, axis]
        squared += offset * offset
    return squared


@kernel
def match_stones(workers: ndarray, leader: ndarray) -> None:
    """Reorder each worker's stones so that stone j is the nearest one left to the leader's j."""
    for worker in range(len(workers)):
        stones = workers[worker]
        for j in range(len(leader)):
            nearest = j
            smallest = np.inf
            for other in range(j, len(leader)):
                gap = squared_gap(stones, np.uint64(other), leader, j)
                if gap < smallest:
                    nearest = other
                    smallest = gap
            for axis in range(stones.shape[1]):
                stones[j, axis], stones[nearest, axis] = stones[nearest, axis], stones[j, axis]


@kernel
def squared_gaps(rows: ndarray, gaps: ndarray) -> None:
    """Fill `gaps` with the squared distance between every two rows."""
    for one in range(len(rows)):
        for other in range(one + 1):
            gaps[one, other] = gaps[other, one] = squared_gap(rows, one, rows, other)


@kernel
def nearest_gaps(rows: ndarray, gaps: ndarray) -> None:
    """Fill `gaps` with each row's distance to the nearest unequal one, or with infinity."""
    for one in range(len(rows)):
        smallest = np.inf
        for other in range(len(rows)):
            squared = squared_gap(rows, one, rows, other)
            if 0 < squared < smallest:
                smallest = squared
        gaps[one] = np.sqrt(smallest)


@kernel
def pick_others(draws: ndarray, picks: ndarray) -> None:
    """Fill `picks[:, member]` with other members: all different, if there are enough.

    `draws` holds a uniform number for each pick.
    """
    count, size = draws.shape
    for member in range(size):
        for line in range(count):
            # The n-th member not yet taken is the smallest one that has n free ones before it.
            taken = line if line < size - 1 else 0
            wanted = int(draws[line, member] * (size - 1 - taken))
            pick = wanted
            previous = -1
            while pick != previous:
                previous = pick
                pick = wanted + (member <= previous)
                for earlier in range(taken):
                    pick += picks[earlier, member] <= previous
            picks[line, member] = pick if pick < size else size - 1


@kernel
def find_leaders(gaps: ndarray, neighbours: int, leaders: ndarray) -> None:
    """Fill `leaders` with the best of each member's nearest `neighbours`, itself included.

    The members are sorted best first, and `gaps` holds the distances between them. So the leader
    is the first member that fewer than `neighbours` others are nearer than.
    """
    for member in range(len(gaps)):
        leader = 0
        too_far = np.inf
        while leader < member:
            if gaps[member, leader] < too_far:
                nearer = 0
                for other in range(len(gaps)):
                    nearer += gaps[member, other] < gaps[member, leader]
                if nearer < neighbours:
                    break
                too_far = gaps[member, leader]
            leader += 1
        leaders[member] = leader
