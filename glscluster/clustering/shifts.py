"""A shift: workers settle and haul their stones, and the search is charged for it."""

import math

import numpy as np
from numpy import ndarray

from glscluster.clustering.problem import problem_of
from glscluster.kernels.nearest import haul
from glscluster.optimizers.search import Population, Search
from glscluster.threads import thread_map

FIRST_TREMOR = 0.35  # In cluster radii along each axis; later ones fade to nothing.
CELLS_WORTH_A_THREAD = 1000


def work_shift(
    search: Search, positions: ndarray, *, hauls: int = 0, tremors: int = 0
) -> Population:
    """Let each worker settle through its `tremors` and try its `hauls`, then score it.

    One evaluation is one pass over the points. A pass over some of them costs that share, and
    each worker's total is rounded up.
    """
    problem, rng = problem_of(search), search.rng
    cloud, workers = problem.cloud, problem.stones(positions.copy())
    cells = cloud.blocks, cloud.boxes, cloud.block_weights
    allowance = max(0, search.remaining // len(workers) - 1)
    entrants = 1 + problem.k.bit_length() // 2  # In the tournaments that pick a haul's two ends.
    draws = rng.random((len(workers), hauls, 1 + 2 * entrants))
    shakes = rng.uniform(-FIRST_TREMOR, FIRST_TREMOR, (len(workers), tremors, problem.k, 3))
    shakes *= (np.arange(tremors, 0, -1) / max(tremors, 1))[:, None, None]

    def work(worker: int) -> int:
        return math.ceil(haul(*cells, workers[worker], shakes[worker], draws[worker], allowance))

    worthwhile = len(cloud) >= CELLS_WORTH_A_THREAD
    search.charge(sum(thread_map(work, range(len(workers)), worthwhile=worthwhile)))
    return search.evaluate(workers.reshape(positions.shape))
