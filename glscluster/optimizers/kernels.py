"""The parts of the optimisers' moves that NumPy cannot do in one stroke."""

import numpy as np
from numpy import ndarray

from glscluster.jit.compiling import inlined, kernel


@inlined
def _squared_gap(rows: ndarray, one: int, others: ndarray, other: int) -> float:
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
            nearest, smallest = j, np.inf
            for other in range(j, len(leader)):
                gap = _squared_gap(stones, np.uint64(other), leader, j)
                if gap < smallest:
                    nearest, smallest = other, gap
            for axis in range(stones.shape[1]):
                stones[j, axis], stones[nearest, axis] = stones[nearest, axis], stones[j, axis]


@kernel
def squared_gaps(rows: ndarray, gaps: ndarray) -> None:
    """The squared distance between every two rows."""
    for one in range(len(rows)):
        for other in range(one + 1):
            gaps[one, other] = gaps[other, one] = _squared_gap(rows, one, rows, other)


@kernel
def pick_others(draws: ndarray, picks: ndarray) -> None:
    """For each column, another column in each row: all different, if there are enough."""
    count, size = draws.shape
    for member in range(size):
        for line in range(count):
            # The n-th member not yet taken is the smallest one that has n free ones before it.
            taken = line if line < size - 1 else 0
            wanted = int(draws[line, member] * (size - 1 - taken))
            pick, before = wanted, -1
            while pick != before:
                before, pick = pick, wanted + (member <= pick)
                for earlier in range(taken):
                    pick += picks[earlier, member] <= before
            picks[line, member] = pick if pick < size else size - 1


@kernel
def find_leaders(gaps: ndarray, neighbours: int, leaders: ndarray) -> None:
    """For members in order of merit: the best of each one's nearest, itself included."""
    for member in range(len(gaps)):
        leader, too_far = 0, np.inf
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
