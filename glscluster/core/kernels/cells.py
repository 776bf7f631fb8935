"""Cutting points that lie along a space-filling curve into compact cells."""

import numpy as np
from numpy import ndarray

from glscluster.core.kernels.blocks import Blocks, width_of
from glscluster.jit.compiling import inlined, kernel
from glscluster.jit.lanes import BLOCK, as_float64, repeated, row, total, where

WEIGHT, SQUARES, SUMS = 0, 1, 2  # The columns of a row of moments; the sums have one an axis.
START, NEXT = 0, 1  # The columns of a cell's links: its first point, and the cell after it.
END = 1  # The cell that only marks where the last one stops.
SPLIT_SHARE = 0.6  # Each round halves the cells with this share of the largest error, or more.

_LANES = np.arange(BLOCK, dtype=np.int32)


@inlined
def _add_block(
    blocks: Blocks, weights: ndarray, block: int, count: int, before: ndarray, after: ndarray
) -> None:
    """`after` is `before` plus the moments of the block's first `count` points."""
    share = as_float64(where(row(_LANES, 0) < count, row(weights, block), 0))
    squares = repeated(share, 0.0)
    for axis in range(width_of(blocks)):
        values = as_float64(row(blocks.values, block, axis))
        after[SUMS + axis] = before[SUMS + axis] + total(share * values)
        squares += values * values
    after[WEIGHT] = before[WEIGHT] + total(share)
    after[SQUARES] = before[SQUARES] + total(share * squares)


@inlined
def _split_point(codes: ndarray, start: int, stop: int) -> int:
    """Where the highest bit in which these codes differ turns on: a plane across their box."""
    low, high = start, stop - 1
    first, last = codes[low], codes[high]
    if first == last:
        return (start + stop) // 2
    while high - low > 1:
        middle = (low + high) >> 1
        code = codes[np.uint64(middle)]
        in_lower_half = code ^ first < code ^ last
        low = middle if in_lower_half else low
        high = high if in_lower_half else middle
    return high


@inlined
def _describe(before: ndarray, cell: int, following: int, described: ndarray) -> None:
    """From the moments before a cell and before the next, to its weight, variance and mean."""
    weight = before[following, WEIGHT] - before[cell, WEIGHT]
    per_weight = 1 / weight if weight > 0 else 0.0
    variance = (before[following, SQUARES] - before[cell, SQUARES]) * per_weight
    for column in range(SUMS, before.shape[1]):
        mean = described[column] = (before[following, column] - before[cell, column]) * per_weight
        variance -= mean * mean
    described[WEIGHT] = weight if weight > 0 else 0.0
    described[SQUARES] = variance if variance > 0 else 0.0


@kernel
def cut_cells(
    blocks: Blocks,
    weights: ndarray,
    codes: ndarray,
    by_size: bool,
    running: ndarray,
    before: ndarray,
    links: ndarray,
    urgency: ndarray,
    cells: ndarray,
) -> int:
    """Halve the cells of most squared error until `cells` is full; returns how many there are.

    Each row of `cells` gets a weight, a variance and a mean. With `by_size` weight counts for less,
    so that rare, outlying points get cells of their own. The other arrays are zeroed room:
    `running` for the moments before each block, and the rest for each cell and `END`.
    """
    for block in range(len(blocks.values)):
        _add_block(blocks, weights, block, np.int64(BLOCK), running[block], running[block + 1])
    for column in range(before.shape[1]):
        before[END, column] = running[len(blocks.values), column]
    links[0, NEXT], links[END, START], urgency[0] = END, len(codes), np.inf
    made = 2
    while made <= len(cells):
        largest = 0.0
        for cell in range(made):
            largest = urgency[cell] if urgency[cell] > largest else largest
        if largest == 0:
            break
        for cell in range(made):
            if urgency[cell] < SPLIT_SHARE * largest or made > len(cells):
                continue
            split = _split_point(codes, links[cell, START], links[links[cell, NEXT], START])
            block = split // BLOCK
            _add_block(blocks, weights, block, split % BLOCK, running[block], before[made])
            links[made, START], links[made, NEXT] = split, links[cell, NEXT]
            links[cell, NEXT] = made
            for half in (cell, made):
                _describe(before, half, links[half, NEXT], cells[0])
                weight, variance = cells[0, WEIGHT], cells[0, SQUARES]
                error = variance * (np.sqrt(weight) if by_size else weight) + 1e-300
                can_split = links[links[half, NEXT], START] - links[half, START] > 1
                urgency[half] = error if can_split else 0.0
            made += 1

    cell = np.int64(0)
    for position in range(made - 1):
        _describe(before, cell, links[cell, NEXT], cells[position])
        cell = links[cell, NEXT]
    return made - 1
