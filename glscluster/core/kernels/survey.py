"""Looking at an image's pixels among their neighbours.

The image is `places[y, x]`, which number `rows`; a place past the last row is excluded. Empty
`places` mean that the rows are the pixels.
"""

import numpy as np
from numpy import ndarray

from glscluster.jit.compiling import inlined, kernel

# The steps down and across to one of each pair of opposite neighbours. The next neighbours come
# first, and the diagonal ones lie further off, to see a blurred edge.
DOWN = (0, 1, 2, 2)
ACROSS = (1, 0, 2, -2)
NEXT_PAIRS = 2
DEPTH, CONTRAST, ROUGHNESS = 0, 1, 2  # The rows of `probe_sites`' result.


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


@inlined
def _neighbour(
    rows: ndarray, places: ndarray, shape: tuple, y: int, x: int, instead: np.uint64
) -> np.uint64:
    """Return the row of a pixel, or `instead` if it is excluded or outside the image."""
    if not (0 <= y < shape[0] and 0 <= x < shape[1]):
        return instead
    place = _place(places, y * shape[1] + x)
    return place if place < len(rows) else instead


@inlined
def _squared_depth(one_squared: float, other_squared: float, product: float) -> float:
    """Return how far the shorter of two offsets runs against the longer, from their products."""
    return -product * abs(product) / max(one_squared, other_squared, 1e-30)


@kernel
def probe_sites(
    rows: ndarray,
    places: ndarray,
    axes: tuple,
    shape: tuple,
    lattice: tuple[ndarray, ndarray],
    reach: int,
    values: ndarray,
    found: ndarray,
) -> None:
    """Compare the pixels on a `lattice` of lines and columns with neighbours, in steps of `reach`.

    `values[line, column]` gets a pixel's samples, or NaN if it is excluded. `found[:, line,
    column]` gets three squared distances:

    - Its *depth* is how far it lies between two opposite neighbours, from the nearer: a blend on an
      edge is deep, and the core of a stroke is not. It may be deep in chroma alone, which JPEG
      blurs more than brightness.
    - Its *contrast* is from the most different next neighbour.
    - Its *roughness* is from the mean of the four next neighbours.
    """
    width = len(axes) or rows.shape[1]
    for line, y in enumerate(lattice[0]):
        for column, x in enumerate(lattice[1]):
            here = _place(places, y * shape[1] + x)
            if here >= len(rows):
                for axis in range(width):
                    values[line, column, axis] = np.nan
                continue
            depth = contrast = roughness = 0.0
            for axis in range(width):
                values[line, column, axis] = 0.0  # For now, the sum of the next ones' offsets.
            for pair in range(len(DOWN)):
                down = reach * DOWN[pair]
                across = reach * ACROSS[pair]
                one = _neighbour(rows, places, shape, y + down, x + across, here)
                other = _neighbour(rows, places, shape, y - down, x - across, here)
                one_squared = other_squared = product = one_sum = other_sum = 0.0
                for axis in range(width):
                    to_one = np.float64(rows[one, axis]) - rows[here, axis]
                    to_other = np.float64(rows[other, axis]) - rows[here, axis]
                    one_squared += to_one * to_one
                    other_squared += to_other * to_other
                    product += to_one * to_other
                    one_sum += to_one
                    other_sum += to_other
                    if pair < NEXT_PAIRS:
                        values[line, column, axis] += to_one + to_other
                in_chroma = _squared_depth(
                    one_squared - one_sum * one_sum / width,
                    other_squared - other_sum * other_sum / width,
                    product - one_sum * other_sum / width,
                )
                depth = max(depth, in_chroma, _squared_depth(one_squared, other_squared, product))
                if pair < NEXT_PAIRS:
                    contrast = max(contrast, one_squared, other_squared)
            for axis in range(width):
                roughness += (values[line, column, axis] / 4) ** 2
                values[line, column, axis] = rows[here, axis]
            found[DEPTH, line, column] = depth
            found[CONTRAST, line, column] = contrast
            found[ROUGHNESS, line, column] = roughness


@kernel
def measure_drift(values: ndarray, axes: tuple, lag: int, drifts: ndarray) -> None:
    """Give each site its squared distance from the second nearest of the four at this `lag`.

    Two of them lie on its own side of an edge. Without two that are not NaN, it gets infinity.
    """
    lines, columns = drifts.shape
    width = len(axes) or values.shape[2]
    for line in range(lines):
        for column in range(columns):
            nearest = second = np.inf
            for down, across in ((0, lag), (0, -lag), (lag, 0), (-lag, 0)):
                if not (0 <= line + down < lines and 0 <= column + across < columns):
                    continue
                y = np.uint64(line + down)
                x = np.uint64(column + across)
                squared = 0.0
                for axis in range(width):
                    squared += (values[y, x, axis] - values[line, column, axis]) ** 2
                beaten = nearest if squared < nearest else squared
                second = beaten if beaten < second else second
                nearest = squared if squared < nearest else nearest
            drifts[line, column] = second
