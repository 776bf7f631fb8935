"""Scoring sets of centres: each cluster's sums, and the terms that the measures are made of."""

import numpy as np
from numpy import ndarray

from glscluster.core.kernels.blocks import Blocks
from glscluster.core.kernels.kmeans import add_to, clear
from glscluster.core.kernels.nearest import (
    Centres,
    list_candidates,
    nearest_listed,
    place,
)
from glscluster.jit.compiling import kernel
from glscluster.jit.lanes import group, repeated, row, sqrt, total, where

# The columns of a cluster's tally: its weight, summed distances and summed squared distances.
WEIGHT = 0
LENGTHS = 1
SQUARES = 2


@kernel
def tally_population(
    blocks: Blocks,
    weights: ndarray,
    variances: ndarray,
    population: ndarray,
    centres: Centres,
    sums: ndarray,
    tallies: ndarray,
) -> None:
    """Fill `tallies[member, cluster]` for each set of centres in `population`.

    A point's variance adds to its squared distances. `centres` and `sums` are scratch space.
    """
    k = population.shape[1]
    for member in range(len(population)):
        place(population[member], centres)
        clear(sums)
        for block in range(len(blocks.values)):
            listed = list_candidates(blocks, block, centres, k)
            unbounded = repeated(row(weights, block), np.inf)
            labels, squared = nearest_listed(blocks, block, centres, listed, unbounded)
            squared += row(variances, block)
            lengths = sqrt(squared)
            for entry in range(listed):
                cluster = centres.candidates[entry]
                # Adding zeros is quicker than a branch that cannot be predicted.
                share = where(labels == cluster, row(weights, block), 0)
                add_to(sums, cluster, WEIGHT, share)
                add_to(sums, cluster, LENGTHS, share * lengths)
                add_to(sums, cluster, SQUARES, share * squared)
        for cluster in range(k):
            for term in range(3):
                tallies[member, cluster, term] = total(group(sums, cluster, term))


@kernel
def measure_terms(population: ndarray, tallies: ndarray, radii: ndarray, terms: ndarray) -> None:
    """Fill `terms` from `tallies`, with a column for each set of centres in `population`.

    The rows are the number of empty clusters, MSE, d_max, J_e, d_min and DB. With fewer than two
    filled clusters, the last two are NaN. `radii` is a scratch array of k numbers.
    """
    count, k, width = population.shape
    for member in range(count):
        filled = 0
        weight = 0.0
        squares = 0.0
        d_max = 0.0
        all_radii = 0.0
        for i in range(k):
            radii[i] = -1  # Marks an empty cluster.
            if tallies[member, i, WEIGHT] > 0:
                radius = radii[i] = tallies[member, i, LENGTHS] / tallies[member, i, WEIGHT]
                filled = filled + 1
                all_radii = all_radii + radius
                d_max = radius if radius > d_max else d_max
                weight += tallies[member, i, WEIGHT]
                squares += tallies[member, i, SQUARES]

        # Gaps and overlaps stay squared for as long as they can.
        closest = np.inf
        overlaps = 0.0
        for i in range(k):
            worst = 0.0
            for j in range(k if radii[i] >= 0 else 0):
                if j != i and radii[j] >= 0:
                    gap = 0.0
                    reach = radii[i] + radii[j]
                    for axis in range(np.uint64(width)):
                        offset = population[member, i, axis] - population[member, j, axis]
                        gap += offset * offset
                    overlap = reach * reach / gap
                    closest = gap if gap < closest else closest
                    worst = overlap if overlap > worst else worst
            overlaps += np.sqrt(worst)
        terms[0, member] = k - filled
        terms[1, member] = squares / weight
        terms[2, member] = d_max
        terms[3, member] = all_radii / filled
        terms[4, member] = np.sqrt(closest) if filled > 1 else np.nan
        terms[5, member] = overlaps / filled if filled > 1 and closest > 0 else np.nan
