"""Improving centres by local moves: Lloyd's steps and swaps, and regrouping clumps of points."""

import math

import numpy as np
from numpy import ndarray

from glscluster.core.cloud import Cloud
from glscluster.core.kernels.kmeans import transfer_points
from glscluster.core.problem import problem_of
from glscluster.optimizers.search import Population, Search
from glscluster.parallel.threads import thread_map

FIRST_SHAKE = 0.5  # The largest, in cluster radii; later ones fade to nothing.
MAX_SWAPS_PER_PASS = 20  # A swap visits only some of the points, so one pass pays for several.
MIN_VALUES_FOR_THREADS = 6000

# Regrouping:
REGROUPING_CELLS = 2400  # It works on so many cells,
CLUMPS_PER_CENTRE = (2, 4, 8)  # which k-means cuts into clumps at each of these sizes.
MAX_CLUMPS = 128
RANDOM_GROUPINGS = 8  # Starts of Hartigan's method, beside the centres that were given.
# The relative gains at which k-means stops, for clumps and for centres:
CLUMP_TOLERANCE = 1e-2
CENTRE_TOLERANCE = 1e-4


def improve(search: Search, positions: ndarray, *, swaps: int = 0, shakes: int = 0) -> Population:
    """Settle each position by Lloyd's steps, try `swaps` swaps on it, and score it.

    Each of the first `shakes` steps is followed by a random move of all the centres. The positions
    share the unreserved budget equally. One evaluation is one pass over the points; a pass over
    some of them costs that share, and each position's total is rounded up.
    """
    problem = problem_of(search)
    cloud = problem.cloud
    workers = problem.centres(positions.copy())
    count = len(workers)
    max_passes = max(0, (search.remaining - search.reserved) // count - 1)  # Scoring takes one.
    if not max_passes:
        return search.evaluate(positions)

    # A swap draws its new place, and the entrants of two tournaments that pick its clusters.
    entrants = 1 + problem.k.bit_length() // 2
    swaps = min(swaps, MAX_SWAPS_PER_PASS * max_passes)
    swap_draws = search.rng.random((count, swaps, 1 + 2 * entrants))
    offsets = _fading_offsets(search.rng, workers.shape, min(shakes, max_passes // 2))

    def improve_one(n: int) -> int:
        workers[n], passes = cloud.improve(workers[n], offsets[n], swap_draws[n], max_passes)
        return math.ceil(passes)

    is_large = len(cloud) * cloud.width >= MIN_VALUES_FOR_THREADS
    costs = thread_map(improve_one, range(count), worthwhile=is_large)
    return search.evaluate(workers.reshape(positions.shape), costs)


def _fading_offsets(rng: np.random.Generator, shape: tuple[int, ...], shakes: int) -> ndarray:
    """Return random offsets by `[worker, shake, centre, axis]`, smaller with each shake."""
    count, k, width = shape
    if not shakes:
        return np.empty((count, 0, 0, 0))
    fading = np.arange(shakes, 0, -1)[:, None, None] / shakes
    offsets = rng.random((count, shakes, k, width)) - 0.5
    offsets *= 2 * FIRST_SHAKE / math.sqrt(width) * fading
    return offsets


def regrouped(cloud: Cloud, centres: ndarray, rng: np.random.Generator) -> ndarray:
    """Return the best of these centres and of those found by moving whole clumps of points.

    With many features a clump can be better off in another cluster although each of its points is
    nearest to its own centre, so neither Lloyd's steps nor swaps move it.
    """
    k = len(centres)
    cells = cloud.cells(REGROUPING_CELLS)
    counts = [n * k for n in CLUMPS_PER_CENTRE if n * k <= min(MAX_CLUMPS, len(cells))]
    if not counts:
        return centres
    seeds = cells.seed(counts[-1], rng)
    starts = [centres]
    for count in counts:
        clumps, _ = cells.kmeans(seeds[:count], CLUMP_TOLERANCE)
        labels, _ = cells.nearest(clumps)
        weights = np.bincount(labels, cells.weights, count)
        starts.append(_best_grouping(clumps[weights > 0], weights[weights > 0], centres, rng))
    settled = [cells.kmeans(start, CENTRE_TOLERANCE)[0] for start in starts]
    return min(settled, key=lambda each: cells.nearest(each)[1] @ cells.weights)


def _best_grouping(
    clumps: ndarray, weights: ndarray, centres: ndarray, rng: np.random.Generator
) -> ndarray:
    """Return the means of the best grouping of the clumps that Hartigan's method finds.

    It starts from the grouping by nearest centre, and from several random ones.
    """
    k = len(centres)
    by_nearest = ((clumps[:, None] - centres) ** 2).sum(axis=2).argmin(axis=1)
    groupings = [by_nearest, *rng.integers(k, size=(RANDOM_GROUPINGS, len(clumps)))]
    means = np.zeros((len(groupings), *centres.shape))
    errors = [
        transfer_points(clumps, weights, labels, its_means, np.zeros(k))
        for labels, its_means in zip(groupings, means, strict=True)
    ]
    return means[np.argmin(errors)]
