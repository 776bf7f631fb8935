"""Cutting a list of colours in code order into compact cells."""

import numpy as np
from numpy import ndarray

from glscluster.kernels.jit import inlined, kernel

STRIDE = 8  # Running moments are stored once in this many colours.
WEIGHT, SQUARES = 3, 4  # Columns of a row of moments, after the three channels' sums.


@inlined
def _add_moments(points: ndarray, weights: ndarray, start: int, stop: int, sums: tuple) -> tuple:
    """Moments are about the first colour, lest a narrow range far from zero cancel out."""
    sum_x, sum_y, sum_z, total, squares = sums
    for i in range(np.uint64(start), np.uint64(stop)):
        x = np.float64(points[0, i] - points[0, 0])
        y = np.float64(points[1, i] - points[1, 0])
        z = np.float64(points[2, i] - points[2, 0])
        weight = weights[i]
        sum_x, sum_y, sum_z = sum_x + weight * x, sum_y + weight * y, sum_z + weight * z
        total, squares = total + weight, squares + weight * (x * x + y * y + z * z)
    return sum_x, sum_y, sum_z, total, squares


@inlined
def _store(table: ndarray, row: int, sums: tuple) -> None:
    table[row, 0], table[row, 1], table[row, 2], table[row, WEIGHT], table[row, SQUARES] = sums


@inlined
def _variance(before: ndarray, start: int, stop: int) -> float:
    weight = before[stop, WEIGHT] - before[start, WEIGHT]
    if weight <= 0:
        return 0.0
    variance = (before[stop, SQUARES] - before[start, SQUARES]) / weight
    for channel in range(3):
        variance -= ((before[stop, channel] - before[start, channel]) / weight) ** 2
    return max(variance, 0.0)


@inlined
def _split_point(codes: ndarray, start: int, stop: int) -> int:
    """Where the highest bit in which these codes differ turns on: a plane across their box."""
    low, high = start, stop - 1
    if codes[low] == codes[high]:
        return (start + stop) // 2
    while high - low > 1:
        middle = (low + high) // 2
        in_lower_half = codes[middle] ^ codes[start] < codes[middle] ^ codes[stop - 1]
        low, high = (middle, high) if in_lower_half else (low, middle)
    return high


@kernel
def cut_cells(
    codes: ndarray, points: ndarray, weights: ndarray, wanted: int, by_size: bool
) -> ndarray:
    """Halve the cells of most squared error until there are `wanted`.

    With `by_size` weight counts for less, so that rare, outlying colours get cells of their own.
    Returns five rows: the cells' means, weights and variances.
    """
    count = weights.size
    running = np.empty((count // STRIDE + 1, 5))
    sums = (0.0, 0.0, 0.0, 0.0, 0.0)
    for row in range(running.shape[0]):
        _store(running, row, sums)
        sums = _add_moments(points, weights, row * STRIDE, min(count, row * STRIDE + STRIDE), sums)

    # Cell c runs from colour `starts[c]` to the start of cell `following[c]`; cell 1 is the end.
    starts = np.zeros(wanted + 1, np.int64)
    following = np.ones(wanted + 1, np.int64)
    before = np.zeros((wanted + 1, 5))
    urgency = np.zeros(wanted + 1)
    starts[1], urgency[0] = count, np.inf if count > 1 else 0.0
    _store(before, 1, sums)
    made = 2
    while made <= wanted:
        threshold = 0.0
        for cell in range(made):
            threshold = max(threshold, 0.6 * urgency[cell])
        if threshold == 0:
            break
        for cell in range(made):
            if urgency[cell] < threshold or made > wanted:
                continue
            split = _split_point(codes, starts[cell], starts[following[cell]])
            row = split // STRIDE
            sums = (
                running[row, 0],
                running[row, 1],
                running[row, 2],
                running[row, 3],
                running[row, 4],
            )
            _store(before, made, _add_moments(points, weights, row * STRIDE, split, sums))
            starts[made], following[made], following[cell] = split, following[cell], made
            for half in (cell, made):
                end = following[half]
                weight = max(before[end, WEIGHT] - before[half, WEIGHT], 0.0)
                error = _variance(before, half, end) * (np.sqrt(weight) if by_size else weight)
                urgency[half] = max(error, 1e-300) if starts[end] - starts[half] > 1 else 0.0
            made += 1

    cells = np.empty((5, made - 1))
    cell = 0
    for column in range(made - 1):
        end = following[cell]
        weight = before[end, WEIGHT] - before[cell, WEIGHT]
        for channel in range(3):
            offset = (before[end, channel] - before[cell, channel]) / weight if weight > 0 else 0.0
            cells[channel, column] = points[channel, 0] + offset
        cells[WEIGHT, column] = max(weight, 0.0)
        cells[SQUARES, column] = _variance(before, cell, end)
        cell = end
    return cells
