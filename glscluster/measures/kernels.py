"""Loops for the measures that depend on where each pixel is."""

import numpy as np
from numpy import ndarray

from glscluster.jit.compiling import inlined, kernel
from glscluster.jit.lanes import (
    GROUP,
    Lanes,
    absolute,
    bits,
    group,
    least,
    lowest_bit,
    repeated,
    store,
)

SCALES = 4  # Of phase congruency's filters.
WINDOW = 11  # The width of SSIM's window.

_ONE = np.uint64(1)
_LANES = np.arange(GROUP, dtype=np.float32)


@inlined
def _blurred(rows: ndarray, line: int, x: int, window: ndarray) -> Lanes:
    """Return the weighted sums of the `GROUP` windows that start from `rows[line, x]` on."""
    sums = group(rows, line, x) * window[0]
    for tap in range(1, WINDOW):
        sums += group(rows, line, x + tap) * window[tap]
    return sums


@inlined
def _squared(values: Lanes) -> Lanes:
    return values * values


@kernel
def sum_similarities(
    pair: ndarray, is_counted: ndarray, window: ndarray, constants: ndarray, moments: ndarray
) -> float:
    """Return the sum of SSIM over the windows whose top left corners are `is_counted`.

    `pair` has the sum s and the difference d of two images. As 2 xy = (s^2 - d^2) / 2 and x^2 + y^2
    = (s^2 + d^2) / 2, four moments do, and `constants` are twice C1 and C2. `window` has the
    weights along one axis. `moments` is scratch, of five rows. Both have `GROUP` spare columns.
    """
    width = is_counted.shape[1]
    similarities = 0.0
    for y in range(len(is_counted)):
        for x in range(0, width + WINDOW - 1, GROUP):
            for image in range(2):
                means = squares = repeated(group(moments, 0, x), 0.0)
                for tap in range(WINDOW):
                    values = group(pair, image, y + tap, x)
                    weighted = values * window[tap]
                    means = means + weighted
                    squares = squares + weighted * values
                store(moments, means, 2 * image, x)
                store(moments, squares, 2 * image + 1, x)

        for x in range(0, width, GROUP):
            s = _squared(_blurred(moments, 0, x, window))
            d = _squared(_blurred(moments, 2, x, window))
            luminance = (s - d + constants[0]) / (s + d + constants[0])
            # Beside an outlier, a variance can round to below zero.
            s = absolute(_blurred(moments, 1, x, window) - s)
            d = absolute(_blurred(moments, 3, x, window) - d)
            store(moments, luminance * (s - d + constants[1]) / (s + d + constants[1]), 4, x)

        for x in range(np.uint64(width)):
            similarities += moments[4, x] * np.float32(is_counted[y, x])
    return similarities


@kernel
def mark_values(values: ndarray, is_used: ndarray) -> None:
    """Set `is_used` at each of the `values`."""
    for value in values:
        is_used[value] = True


@kernel
def count_pairs(rows: ndarray, columns: ndarray, table: ndarray) -> None:
    """Add one to `table[rows[i], columns[i]]` for each i."""
    for i in range(len(rows)):
        table[np.uint64(rows[i]), np.uint64(columns[i])] += 1


@kernel
def local_energy(responses: ndarray, energy: ndarray, finest: ndarray, amplitudes: ndarray) -> None:
    """Find Kovesi's energy in one orientation: what agrees with the mean phase, less what deviates.

    `responses` is [scale, 2 * pixel], even and odd parts in turn. `finest` gets the first scale's
    amplitude, and those of all scales are added to `amplitudes`.
    """
    for i in range(len(energy)):
        even = odd = amplitude = deviation = np.float32(0)
        for scale in range(SCALES):
            even += responses[scale, 2 * i]
            odd += responses[scale, 2 * i + 1]
        for scale in range(SCALES):
            own_even = responses[scale, 2 * i]
            own_odd = responses[scale, 2 * i + 1]
            own = np.sqrt(own_even * own_even + own_odd * own_odd)
            amplitude += own
            deviation += abs(own_even * odd - own_odd * even)
            if scale == 0:
                finest[i] = own
        square = even * even + odd * odd
        energy[i] = (square - deviation) / (np.sqrt(square) + np.float32(1e-4))
        amplitudes[i] += amplitude


@kernel
def distances_down_columns(marked: ndarray, distances: ndarray) -> None:
    """Find the distance to the nearest marked pixel of the same column, or else a huge one."""
    height, width = marked.shape
    for x in range(width):
        distances[0, x] = 0 if marked[0, x] else height + width
    for y in range(np.uint64(1), np.uint64(height)):
        for x in range(np.uint64(width)):
            distances[y, x] = np.uint32(distances[y - _ONE, x] + 1) * np.uint32(not marked[y, x])
    for step in range(1, height):
        y = np.uint64(height - 1 - step)
        for x in range(np.uint64(width)):
            distances[y, x] = min(np.uint32(distances[y, x]), np.uint32(distances[y + _ONE, x] + 1))


@kernel
def sum_distances(
    in_column: ndarray, wanted: ndarray, squares: ndarray, places: ndarray, columns: ndarray
) -> float:
    """Return the sum of the `wanted` pixels' Euclidean distances to the nearest marked pixel.

    `in_column` has the distances within columns. Along a row, the column of the nearest marked
    pixel never moves left, so each pixel searches only between those of two that are done. The
    other arrays are scratch, `GROUP` longer than a row; `squares` starts as infinities.
    """
    width = wanted.shape[1]
    distances = 0.0
    for y in range(len(wanted)):
        count = 0
        for x in range(np.uint64(width)):
            places[np.uint64(count)] = x
            count += wanted[y, x]
        for x in range(np.uint64(width if count else 0)):
            squares[x] = np.float32(in_column[y, x]) * np.float32(in_column[y, x])

        stride = 1
        while 2 * stride <= count:
            stride *= 2
        while stride:
            for n in range(stride - 1, count, 2 * stride):
                place = places[n]
                reach = np.int64(in_column[y, place])
                low = columns[n - stride] if n >= stride else 0
                high = columns[n + stride] if n + stride < count else width - 1
                nearest = place
                lowest = squares[place]
                for first in range(max(low, place - reach), min(high, place + reach) + 1, GROUP):
                    offsets = group(_LANES, 0) + (first - place)
                    squared = group(squares, first) + offsets * offsets
                    smallest = least(squared)
                    column = first + lowest_bit(bits(squared == smallest))
                    nearest = column if smallest < lowest else nearest
                    lowest = smallest if smallest < lowest else lowest
                columns[n] = nearest
                distances += np.sqrt(lowest)
            stride //= 2
    return distances
