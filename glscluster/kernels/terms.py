"""What the measures are made of, for one set of centres or for a whole population of them."""

import numpy as np
from numpy import ndarray

from glscluster.kernels.blocks import Blocks
from glscluster.kernels.jit import kernel
from glscluster.kernels.lanes import bits, group, repeated, root, row, total, where
from glscluster.kernels.lloyd import add_to, clear
from glscluster.kernels.nearest import (
    Centres,
    list_candidates,
    nearest_listed,
    place,
)

WEIGHT, LENGTHS, SQUARES = 0, 1, 2  # A cluster's tally: its weight, and its summed distances.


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
    """Fill `tallies[member, cluster]`. A point's variance adds to its squared distances."""
    k = population.shape[1]
    for member in range(len(population)):
        place(population[member], centres)
        clear(sums)
        for block in range(len(blocks.values)):
            listed = list_candidates(blocks, block, centres, k)
            unbounded = repeated(row(weights, block), np.inf)
            labels, squared = nearest_listed(blocks, block, centres, listed, unbounded)
            squared += row(variances, block)
            lengths = root(squared)
            for entry in range(listed):
                cluster = centres.candidates[entry]
                if bits(labels == cluster):
                    share = where(labels == cluster, row(weights, block), 0)
                    add_to(sums, cluster, WEIGHT, share)
                    add_to(sums, cluster, LENGTHS, share * lengths)
                    add_to(sums, cluster, SQUARES, share * squared)
        for cluster in range(k):
            for term in range(3):
                tallies[member, cluster, term] = total(group(sums, cluster, term))


@kernel
def measure_terms(population: ndarray, tallies: ndarray, terms: ndarray) -> None:
    """The fields of `Terms`, a row each, with a column for each set of centres.

    With fewer than two filled clusters, d_min and DB are NaN.
    """
    count, k, width = population.shape
    for member in range(count):
        filled, weight, squares, d_max, radii, d_min, overlaps = 0, 0.0, 0.0, 0.0, 0.0, np.inf, 0.0
        for i in range(k):
            if tallies[member, i, WEIGHT] <= 0:
                continue
            radius = tallies[member, i, LENGTHS] / tallies[member, i, WEIGHT]
            filled, radii, d_max = filled + 1, radii + radius, radius if radius > d_max else d_max
            weight += tallies[member, i, WEIGHT]
            squares += tallies[member, i, SQUARES]
            worst = 0.0
            for j in range(k):
                if j != i and tallies[member, j, WEIGHT] > 0:
                    gap = 0.0
                    for axis in range(width):
                        offset = population[member, i, axis] - population[member, j, axis]
                        gap += offset * offset
                    gap = np.sqrt(gap)
                    other = tallies[member, j, LENGTHS] / tallies[member, j, WEIGHT]
                    overlap = (radius + other) / gap
                    d_min, worst = (
                        gap if gap < d_min else d_min,
                        overlap if overlap > worst else worst,
                    )
            overlaps += worst
        terms[0, member], terms[1, member] = k - filled, squares / weight
        terms[2, member], terms[3, member] = d_max, radii / filled
        terms[4, member] = d_min if filled > 1 else np.nan
        terms[5, member] = overlaps / filled if filled > 1 and d_min > 0 else np.nan
