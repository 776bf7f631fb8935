"""Coding points along a Z-shaped curve, and cutting points in that order into compact cells."""

import numpy as np
from numpy import ndarray

from glscluster.core.kernels.blocks import Blocks, width_of
from glscluster.jit.compiling import inlined, kernel
from glscluster.jit.lanes import BLOCK, as_float64, repeated, row, total, where

AXIS_BITS = 20  # The curve's resolution along one axis.

# The columns of a row of moments. The sums have one for each axis.
WEIGHT = 0
SQUARES = 1
SUMS = 2

# The columns of a cell's links: its first point, and the cell after it.
START = 0
NEXT = 1

END = 1  # The cell that only marks where the last one stops.
SPLIT_SHARE = 0.6  # Each round halves the cells with this share of the largest error, or more.

_LANES = np.arange(BLOCK, dtype=np.int32)


@kernel
def interleave(
    shares: ndarray, axis_of_bit: ndarray, shift_of_bit: ndarray, levels: ndarray, codes: ndarray
) -> None:
    """Fill `codes[block, point]` from `shares[block, axis, point]`, which run from 0 to 1.

    From the top, bit b of a code is bit `shift_of_bit[b]` of the point's level along axis
    `axis_of_bit[b]`. `levels` is a scratch array for one block.
    """
    last_level = np.float32(2**AXIS_BITS - 1)
    for block in range(len(shares)):
        for axis in range(shares.shape[1]):
            for i in range(BLOCK):
                level = shares[block, axis, i] * last_level
                level = level if level < last_level else last_level
                levels[axis, i] = np.int32(level if level > 0 else np.float32(0))
        for bit in range(len(axis_of_bit)):
            axis = axis_of_bit[bit]
            shift = shift_of_bit[bit]
            for i in range(BLOCK):
                codes[block, i] = codes[block, i] << 1 | np.uint32(levels[axis, i] >> shift) & 1


@inlined
def _add_block(
    blocks: Blocks, weights: ndarray, block: int, count: int, before: ndarray, after: ndarray
) -> None:
    """Set `after` to `before` plus the moments of the block's first `count` points."""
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
    """Return where the highest bit in which these codes differ turns on, halving their box."""
    low = start
    high = stop - 1
    first = codes[low]
    last = codes[high]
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
    """Fill `described` with a cell's weight, variance and mean.

    `before[cell]` has the summed moments of all the points before that cell.
    """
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
    priority: ndarray,
    cells: ndarray,
) -> int:
    """Halve the cells of most squared error until `cells` is full; returns how many there are.

    Each row of `cells` gets a weight, a variance and a mean. With `by_size` weight counts for less,
    so that rare, outlying points get cells of their own. The other arrays are scratch, and start
    as zeros: `running` has the moments before each block; `before`, `links` and `priority` have a
    row for each cell and one for `END`.
    """
    for block in range(len(blocks.values)):
        _add_block(blocks, weights, block, np.int64(BLOCK), running[block], running[block + 1])
    for column in range(before.shape[1]):
        before[END, column] = running[len(blocks.values), column]
    links[0, NEXT] = END
    links[END, START] = len(codes)
    priority[0] = np.inf
    count = 2
    while count <= len(cells):
        largest = 0.0
        for cell in range(count):
            largest = priority[cell] if priority[cell] > largest else largest
        if largest == 0:
            break
        for cell in range(count):
            if priority[cell] < SPLIT_SHARE * largest or count > len(cells):
                continue
            split = _split_point(codes, links[cell, START], links[links[cell, NEXT], START])
            block = split // BLOCK
            _add_block(blocks, weights, block, split % BLOCK, running[block], before[count])
            links[count, START] = split
            links[count, NEXT] = links[cell, NEXT]
            links[cell, NEXT] = count
            for half in (cell, count):
                _describe(before, half, links[half, NEXT], cells[0])
                weight = cells[0, WEIGHT]
                variance = cells[0, SQUARES]
                error = variance * (np.sqrt(weight) if by_size else weight) + 1e-300
                can_split = links[links[half, NEXT], START] - links[half, START] > 1
                priority[half] = error if can_split else 0.0
            count += 1

    cell = np.int64(0)
    for position in range(count - 1):
        _describe(before, cell, links[cell, NEXT], cells[position])
        cell = links[cell, NEXT]
    return count - 1


@inlined
def _widest_axis(rows: ndarray, order: ndarray, start: int, stop: int) -> int:
    """Return the axis along which a sample of the rows `order[start:stop]` varies most."""
    stride = (stop - start) // BLOCK + 1
    widest = 0
    largest = 0.0
    for axis in range(rows.shape[1]):
        count = sums = squares = 0.0
        for position in range(start, stop, stride):
            offset = rows[order[position], axis] - rows[order[start], axis]
            count += 1
            sums += offset
            squares += offset * offset
        variance = squares - sums * sums / count
        widest = axis if variance > largest else widest
        largest = variance if variance > largest else largest
    return widest


@inlined
def _partition(
    rows: ndarray, axis: int, order: ndarray, start: int, middle: int, stop: int
) -> None:
    """Reorder `order[start:stop]` so that the rows lowest along `axis` come before `middle`."""
    while start < middle < stop:
        pivot = order[middle]
        level = rows[pivot, axis]
        order[middle] = order[stop - 1]
        lower = np.uint64(start)
        for position in range(np.uint64(start), np.uint64(stop - 1)):
            index = order[position]
            order[position] = order[lower]
            order[lower] = index
            value = rows[index, np.uint64(axis)]
            lower += np.uint64((value < level) | ((value == level) & (index < pivot)))
        order[stop - 1] = order[lower]
        order[lower] = pivot
        if lower < middle:
            start = np.int64(lower) + 1
        else:
            stop = np.int64(lower)


@kernel
def order_in_boxes(rows: ndarray, order: ndarray) -> None:
    """Reorder the unsigned indices `order` so that each block of them is a leaf of a k-d tree.

    Blocks along the curve jump from place to place, so their boxes rule out half as many centres.
    """
    blocks = (len(order) + BLOCK - 1) // BLOCK
    parts = 1
    while parts < blocks:
        for part in range(parts):
            start = part * blocks // parts * BLOCK
            middle = (2 * part + 1) * blocks // (2 * parts) * BLOCK
            stop = min((part + 1) * blocks // parts * BLOCK, len(order))
            if start < middle:
                _partition(rows, _widest_axis(rows, order, start, stop), order, start, middle, stop)
        parts *= 2
