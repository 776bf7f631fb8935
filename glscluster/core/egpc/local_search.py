"""Letting workers improve their own stones, and charging the search for it."""

import math

import numpy as np
from numpy import ndarray

from glscluster.core.problem import CentreProblem
from glscluster.optimizers.search import Population, Search
from glscluster.parallel.threads import thread_map

FIRST_SHAKE = 0.6  # The longest, in cluster radii; later ones fade to nothing.
VALUES_WORTH_A_THREAD = 6000


def problem_of(search: Search) -> CentreProblem:
    assert isinstance(search.problem, CentreProblem)
    return search.problem


def improve(search: Search, positions: ndarray, *, swaps: int = 0, shakes: int = 0) -> Population:
    """Let each worker settle through its `shakes` and try its `swaps`, then score it.

    One evaluation is one pass over the points. A pass over some of them costs that share, and
    each worker's total is rounded up.
    """
    problem, rng = problem_of(search), search.rng
    cloud, workers = problem.cloud, problem.centres(positions.copy())
    allowance = max(0, search.remaining // len(workers) - 1)
    entrants = 1 + problem.k.bit_length() // 2  # In the tournaments that pick a swap's two ends.
    draws = rng.random((len(workers), min(swaps, 20 * allowance), 1 + 2 * entrants))
    offsets = np.empty((len(workers), 0, 0, 0))
    if shakes := min(shakes, allowance // 2):
        fading = np.arange(shakes, 0, -1)[:, None, None] / shakes
        offsets = rng.random((len(workers), shakes, problem.k, cloud.width)) - 0.5
        offsets *= 2 * FIRST_SHAKE / math.sqrt(cloud.width) * fading

    def work(n: int) -> int:
        workers[n], passes = cloud.improve(workers[n], offsets[n], draws[n], allowance)
        return math.ceil(passes)

    worthwhile = len(cloud) * cloud.width >= VALUES_WORTH_A_THREAD
    search.charge(sum(thread_map(work, range(len(workers)), worthwhile=worthwhile)))
    return search.evaluate(workers.reshape(positions.shape))
