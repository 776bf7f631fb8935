"""Summing an image's pixels into the cells of a downsampled one, and bringing labels back."""

import numpy as np
from numpy import ndarray

from glscluster.jit.compiling import inlined, kernel

MIDDLE_BIAS = 0.3  # Of the squared difference between the two colours, at either end.


@inlined
def _split(pixels: tuple, first: int, stride: int, span: int, near: ndarray, far: ndarray) -> int:
    """Count the steps from `first`, 1 to `span`, until the colour turns from `near` to `far`."""
    rows, places, axes = pixels
    width = len(axes) or rows.shape[1]
    gap = 1e-30
    for band in range(width):
        gap += (far[band] - near[band]) ** 2
    best = 1
    least = 0.0
    error = 0.0
    for step in range(1, span):
        pixel = np.uint64(first + step * stride)
        place = np.uint64(places[pixel]) if len(places) else pixel
        error += MIDDLE_BIAS * gap * (2 * step / span - 1)
        for band in range(width if place < len(rows) else 0):
            error += (far[band] - near[band]) * (2.0 * rows[place, band] - near[band] - far[band])
        if error < least:
            best = step + 1
            least = error
    return best


@kernel
def enlarge(
    pixels: tuple,
    means: ndarray,
    cells: ndarray,
    middles: tuple[ndarray, ...],
    start: int,
    stop: int,
    splits: ndarray,
    labels: ndarray,
) -> None:
    """Label the lines that lie between the middles of the rows of cells from `start` to `stop`.

    Each column of middles is split between the cells above and below, and then each line between
    those columns. So a pixel is joined to its cell's middle, whatever the labels: regions stay
    connected, and nested.
    """
    (lines, columns) = middles
    (height, width) = labels.shape
    for row in range(start, stop):
        is_last = row + 1 == len(lines)
        top = lines[row] if row else 0
        bottom = height if is_last else lines[row + 1]
        for j in range(len(columns)):
            splits[j] = height
            if not is_last:
                first = lines[row] * width + columns[j]
                span = bottom - lines[row]
                splits[j] = lines[row] + _split(
                    pixels, first, width, span, means[row, j], means[row + 1, j]
                )
        for y in range(top, bottom):
            line = labels[y]
            x = 0
            own = row + (y >= splits[0])
            for j in range(len(columns) - 1):
                its = row + (y >= splits[j + 1])
                if cells[own, j] != cells[its, j + 1]:
                    first = y * width + columns[j]
                    span = columns[j + 1] - columns[j]
                    end = columns[j] + _split(
                        pixels, first, 1, span, means[own, j], means[its, j + 1]
                    )
                    line[x:end] = cells[own, j]
                    x = end
                own = its
            line[x:] = cells[own, len(columns) - 1]


@kernel
def sum_areas(
    rows: ndarray, places: ndarray, axes: tuple, starts: ndarray, columns: ndarray, sums: ndarray
) -> None:
    """Add up a grid of taps in each area: `sums[down, across]` gets values, squares and a count.

    `starts[down, tap]` number the first pixels of the taps' lines, and `columns[across, tap]` are
    added to them. Squares are about the first row, lest a narrow range far from zero cancel out.
    """
    width = len(axes) or rows.shape[1]
    for down in range(len(starts)):
        for line in range(starts.shape[1]):
            for across in range(len(columns)):
                squares = count = 0.0
                for tap in range(columns.shape[1]):
                    pixel = np.uint64(starts[down, line] + columns[across, tap])
                    place = np.uint64(places[pixel]) if len(places) else pixel
                    if place < len(rows):
                        count += 1
                        for axis in range(width):
                            offset = np.float64(rows[place, axis]) - rows[0, axis]
                            sums[down, across, axis] += offset
                            squares += offset * offset
                sums[down, across, width] += squares
                sums[down, across, width + 1] += count
