"""The matrix product for few centres, and what follows it: nearest centres and Hartigan's moves.

`products[row, centre] + offsets[centre]` is a squared distance, less a constant for each row. It
is rounded coarsely, so it only proposes centres, and differences from them decide.
"""

import numpy as np
from numpy import ndarray

from glscluster.core.kernels.kmeans import MIN_REMAINING_SHARE
from glscluster.jit.compiling import inlined, kernel
from glscluster.jit.lanes import (
    BLOCK,
    GROUP,
    bits,
    group,
    least,
    lowest_bit,
    minimum,
    prefetch,
    repeated,
    row,
    store,
    total,
    where,
)

ROWS_AHEAD = 4  # Scattered rows are asked for so early, since memory is slow to answer.


@inlined
def _squared_distance(rows: ndarray, i: int, centres: ndarray, centre: int) -> float:
    """Return the squared distance from a row to a centre, added up in their own type."""
    whole = rows.shape[1] // BLOCK * BLOCK
    squares = repeated(row(rows, i), 0.0)
    for first in range(0, whole, BLOCK):
        offsets = row(rows, i, first) - row(centres, centre, first)
        squares += offsets * offsets
    squared = total(squares)
    for axis in range(np.uint64(whole), np.uint64(rows.shape[1])):
        offset = rows[np.uint64(i), axis] - centres[np.uint64(centre), axis]
        squared += offset * offset
    return squared


@inlined
def _saving(squared: float, size: float, weight: float) -> float:
    """Return the error that a row saves by leaving its cluster, for each unit of its weight."""
    remaining = size - weight
    return squared * size / remaining if remaining > MIN_REMAINING_SHARE * size else 0.0


@kernel
def multiply(rows: ndarray, factors: ndarray, products: ndarray) -> None:
    """Fill `products` with `rows @ factors`, whose columns come in whole groups.

    Four rows go together, so that no addition waits for the one before.
    """
    last = len(rows) - 1
    for start in range(0, len(rows), 4):
        a = np.uint64(start)
        b = np.uint64(min(start + 1, last))
        c = np.uint64(min(start + 2, last))
        d = np.uint64(min(start + 3, last))
        for first in range(0, factors.shape[1], GROUP):
            sums_a = sums_b = sums_c = sums_d = repeated(group(factors, 0), 0.0)
            for axis in range(np.uint64(rows.shape[1])):
                factor = group(factors, axis, first)
                sums_a += factor * rows[a, axis]
                sums_b += factor * rows[b, axis]
                sums_c += factor * rows[c, axis]
                sums_d += factor * rows[d, axis]
            store(products, sums_a, a, first)
            store(products, sums_b, b, first)
            store(products, sums_c, c, first)
            store(products, sums_d, d, first)


@kernel
def pick_nearest(
    rows: ndarray,
    centres: ndarray,
    products: ndarray,
    offsets: ndarray,
    rounding: ndarray,
    labels: ndarray,
    errors: ndarray,
) -> None:
    """Fill `labels` and `errors` with each row's nearest centre, and its squared distance.

    Each centre whose score, within its `rounding`, could be the lowest is measured. The first of a
    tie wins.
    """
    for i in range(len(rows)):
        lowest = repeated(group(offsets, 0), np.inf)
        for first in range(0, len(offsets), GROUP):
            scores = group(products, i, first) + group(offsets, first)
            lowest = minimum(scores + group(rounding, first), lowest)
        ceiling = least(lowest)
        label = 0
        error = np.inf
        for first in range(0, len(offsets), GROUP):
            scores = group(products, i, first) + group(offsets, first)
            close = bits(scores - group(rounding, first) <= ceiling)
            while close:
                centre = first + lowest_bit(close)
                close &= close - np.uint64(1)
                if centre >= len(centres):  # Padding, when the scores have overflowed.
                    break
                squared = _squared_distance(rows, i, centres, centre)
                label = centre if squared < error else label
                error = squared if squared < error else error
        labels[i] = label
        errors[i] = error


@kernel
def list_rivals(
    rows: ndarray,
    weights: ndarray,
    labels: ndarray,
    centres: ndarray,
    sizes: ndarray,
    products: ndarray,
    offsets: ndarray,
    scratch: ndarray,
    rivals: ndarray,
    margins: ndarray,
) -> float:
    """Fill `rivals` with the other clusters that each row could join most cheaply, cheapest first.

    `margins` gets what the first of those moves would add to the error, for each unit of weight.
    Only one cluster in each of the `GROUP` lanes is listed, and a row's own fills unused places.
    Returns the error of the rows as they are labelled.
    """
    error = 0.0
    for i in range(len(rows)):
        own = labels[i]
        squared = _squared_distance(rows, i, centres, own)
        error += weights[i] * squared
        constant = squared - (products[i, own] + offsets[own])
        products[i, own] = np.inf

        costs = repeated(group(offsets, 0), np.inf)
        firsts = repeated(costs, np.int32(0))
        for first in range(0, len(offsets), GROUP):
            distances = group(products, i, first) + group(offsets, first) + constant
            joining = distances * group(sizes, first) / (group(sizes, first) + weights[i])
            firsts = where(joining < costs, first, firsts)
            costs = minimum(joining, costs)
        store(scratch, firsts, 0)

        margins[i] = least(costs) - _saving(squared, sizes[own], weights[i])
        for place in range(rivals.shape[1]):
            lowest = least(costs)
            lane = lowest_bit(bits(costs == lowest))
            rivals[i, place] = scratch[lane] + lane if lowest < np.inf else own
            costs = where(costs == lowest, np.inf, costs)
    return error


@inlined
def _update_mean(
    rows: ndarray,
    i: int,
    weight: float,
    cluster: int,
    means: ndarray,
    centres: ndarray,
    size: float,
) -> None:
    """Update the mean of a cluster that a row has joined or, if `weight` < 0, has left."""
    share = weight / size
    line = np.uint64(cluster)
    for axis in range(np.uint64(rows.shape[1])):
        mean = means[line, axis] + (rows[np.uint64(i), axis] - means[line, axis]) * share
        means[line, axis] = mean
        centres[line, axis] = mean


@kernel
def move_rows(
    rows: ndarray,
    weights: ndarray,
    visited: ndarray,
    labels: ndarray,
    rivals: ndarray,
    margins: ndarray,
    means: ndarray,
    centres: ndarray,
    sizes: ndarray,
) -> float:
    """Move each `visited` row to its best rival if that lowers the error; return the total gain.

    The means follow at once, in float64 and, as `centres`, in the rows' type. `margins` gets what
    the move adds to the error for each unit of weight, so it is negative for a row that moved.
    """
    gain = 0.0
    for position in range(len(visited)):
        coming = visited[min(position + ROWS_AHEAD, len(visited) - 1)]
        for axis in range(0, rows.shape[1], GROUP):
            prefetch(rows, coming, axis)
        i = visited[position]
        own = labels[i]
        weight = weights[i]
        saving = _saving(_squared_distance(rows, i, centres, own), sizes[own], weight)
        lowest = np.inf
        best = 0
        for place in range(rivals.shape[1]):
            rival = rivals[i, place]
            share = sizes[rival] / (sizes[rival] + weight)
            cost = share * _squared_distance(rows, i, centres, rival)
            is_better = (cost < lowest) & (rival != own)
            best = place if is_better else best
            lowest = cost if is_better else lowest
        margins[i] = lowest - saving
        if lowest < saving * (1 - 1e-6):  # Less may be rounding.
            rival = rivals[i, best]
            sizes[own] -= weight
            sizes[rival] += weight
            _update_mean(rows, i, -weight, own, means, centres, sizes[own])
            _update_mean(rows, i, weight, rival, means, centres, sizes[rival])
            labels[i] = rival
            rivals[i, best] = own
            gain += weight * (saving - lowest)
    return gain
