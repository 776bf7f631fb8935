"""Looking at an image's pixels among their neighbours.

The image is `places[y, x]`, which number `rows`; a place past the last row is excluded. Empty
`places` mean that the rows are the pixels.
"""

import numpy as np
from numpy import ndarray

from glscluster.jit.compiling import inlined, kernel

# Steps down and across: the eight next neighbours, then eight further off.
DOWN = np.array([0, 1, 0, -1, 1, 1, -1, -1, 0, 3, 0, -3, 2, 2, -2, -2])
ACROSS = np.array([1, 0, -1, 0, 1, -1, 1, -1, 3, 0, -3, 0, 2, -2, 2, -2])


@inlined
def _place(places: ndarray, pixel: int) -> np.uint64:
    return np.uint64(places[np.uint64(pixel)] if len(places) else pixel)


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
                    place = _place(places, starts[down, line] + columns[across, tap])
                    if place < len(rows):
                        count += 1
                        for axis in range(width):
                            offset = np.float64(rows[place, axis]) - rows[0, axis]
                            sums[down, across, axis] += offset
                            squares += offset * offset
                sums[down, across, width] += squares
                sums[down, across, width + 1] += count


@kernel
def probe_edges(
    rows: ndarray,
    places: ndarray,
    axes: tuple,
    shape: tuple,
    pixels: ndarray,
    reach: int,
    offsets: ndarray,
    found: ndarray,
) -> None:
    """Compare each of the `pixels` with its neighbours, in steps of `reach`.

    `found[0]` gets its *depth*: how far some neighbour lies beyond it, as seen from the most
    different neighbour. A blend on an edge is deep, and the core of a stroke is not. `found[1]`
    gets its squared distance from the next pixel. `offsets` is room for a row a neighbour.
    """
    width = len(axes) or rows.shape[1]
    for i in range(len(pixels)):
        here, farthest, most = _place(places, pixels[i]), 0, 0.0
        down, across = pixels[i] // shape[1], pixels[i] % shape[1]
        for n in range(len(DOWN)):
            y, x, there = down + reach * DOWN[n], across + reach * ACROSS[n], here
            if 0 <= y < shape[0] and 0 <= x < shape[1]:
                there = _place(places, y * shape[1] + x)
                there = there if there < len(rows) else here
            squared = 0.0
            for axis in range(width):
                offset = offsets[n, axis] = np.float64(rows[there, axis]) - rows[here, axis]
                squared += offset * offset
            if n == 0:
                found[1, i] = squared
            farthest, most = n if squared > most else farthest, squared if squared > most else most
        beyond = 0.0
        for n in range(len(DOWN)):
            along = 0.0
            for axis in range(width):
                along -= offsets[n, axis] * offsets[farthest, axis]
            beyond = along if along > beyond else beyond
        found[0, i] = beyond / np.sqrt(most) if most > 0 else 0.0
