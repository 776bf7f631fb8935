"""A watershed that visits only the pixels of some runs, so its time follows their area."""

import math

from numpy import ndarray

from glscluster.jit.compiling import inlined, kernel
from glscluster.labels.kernels import PIXELS, XX, XY, YY, X, Y, root

# Limits on a pixel's contrast over that of its piece, less 1.
MIN_EXCESS = -0.95
MAX_EXCESS = 1.0


@kernel
def distance_transform(
    runs: tuple[ndarray, ...], sites: ndarray, parabolas: ndarray, depth: ndarray
) -> None:
    """Set `depth`, zeros at first, to each pixel's distance from the nearest that is in no run.

    The image's edge is no border. This is Felzenszwalb and Huttenlocher's lower envelope of
    parabolas. `sites` and both rows of `parabolas` are scratch space, two longer than a row.
    """
    row, start, stop, _ = runs
    height, width = depth.shape
    far = float(height + width)
    for run in range(len(row)):
        y = row[run]
        for x in range(start[run], stop[run]):
            depth[y, x] = depth[y - 1, x] + 1 if y > 0 else far
    for run in range(len(row) - 1, -1, -1):
        y = row[run]
        if y + 1 < height:
            for x in range(start[run], stop[run]):
                depth[y, x] = min(depth[y, x], depth[y + 1, x] + 1)

    floors = parabolas[0]
    begins = parabolas[1]  # Where each becomes the lowest.
    for run in range(len(row)):
        line = depth[row[run]]
        count = 0
        for x in range(max(start[run] - 1, 0), min(stop[run] + 1, width)):
            floor = float(line[x]) ** 2 if start[run] <= x < stop[run] else 0.0
            begin = -math.inf
            while count > 0:
                last = sites[count - 1]
                begin = (floor - floors[count - 1] + x * x - last * last) / (2 * (x - last))
                if begin > begins[count - 1]:
                    break
                count -= 1
            sites[count] = x
            floors[count] = floor
            begins[count] = begin
            count += 1
        lowest = 0
        for x in range(start[run], stop[run]):
            while lowest + 1 < count and begins[lowest + 1] < x:
                lowest += 1
            line[x] = math.sqrt(floors[lowest] + (x - sites[lowest]) ** 2)


@kernel
def project(
    runs: tuple[ndarray, ...], rows: ndarray, places: ndarray, weights: ndarray, excess: ndarray
) -> None:
    """Set `excess` to each pixel's samples times its piece's `weights`, plus the last one."""
    row, start, stop, piece = runs
    bands = rows.shape[1]
    for run in range(len(row)):
        own = weights[piece[run]]
        y = row[run]
        for x in range(start[run], stop[run]):
            total = own[bands]
            for band in range(bands):
                total += own[band] * rows[places[y, x], band]
            excess[y, x] = min(max(total, MIN_EXCESS), MAX_EXCESS)


@kernel
def weigh(runs: tuple[ndarray, ...], excess: ndarray, relief: ndarray) -> None:
    """Multiply `relief` by 1 plus the `excess`."""
    row, start, stop, _ = runs
    for run in range(len(row)):
        for x in range(start[run], stop[run]):
            relief[row[run], x] *= 1 + excess[row[run], x]


@kernel
def blur(runs: tuple[ndarray, ...], carry: float, relief: ndarray) -> None:
    """Smooth `relief` in all four directions: each pixel takes the share `carry` of the last."""
    row, start, stop, _ = runs
    height, width = relief.shape
    keep = 1 - carry
    for run in range(len(row)):
        line = relief[row[run]]
        last = float(line[max(start[run] - 1, 0)])
        for x in range(start[run], stop[run]):
            last = carry * last + keep * line[x]
            line[x] = last
        last = line[min(stop[run], width - 1)]
        for x in range(stop[run] - 1, start[run] - 1, -1):
            last = carry * last + keep * line[x]
            line[x] = last
    for direction in (1, -1):
        for step in range(len(row)):
            run = step if direction == 1 else len(row) - 1 - step
            if 0 <= row[run] - direction < height:
                before = relief[row[run] - direction, start[run] : stop[run]]
                here = relief[row[run], start[run] : stop[run]]
                for x in range(len(here)):
                    here[x] = carry * before[x] + keep * here[x]


@kernel
def climb(runs: tuple[ndarray, ...], relief: ndarray, uphill: ndarray, basins: ndarray) -> int:
    """Give each pixel the number of the peak that it climbs to, from 1. Returns how many there are.

    `basins` starts as zeros. `uphill` is scratch space, with a place for each pixel.
    """
    row, start, stop, _ = runs
    height, width = relief.shape
    count = 0
    for run in range(len(row)):
        y = row[run]
        for x in range(start[run], stop[run]):
            here = y * width + x
            best = here
            steepest = 0.0
            for v in range(max(y - 1, 0), min(y + 2, height)):
                for u in range(max(x - 1, 0), min(x + 2, width)):
                    slope = (relief[v, u] - relief[y, x]) * (1.0 if v == y or u == x else 0.7071)
                    if slope > steepest:
                        steepest = slope
                        best = v * width + u
            uphill[here] = best
            if best == here:
                count += 1
                basins[y, x] = count
    for run in range(len(row)):
        for x in range(start[run], stop[run]):
            peak = root(uphill, row[run] * width + x)
            basins[row[run], x] = basins[peak // width, peak % width]
    return count


@kernel
def describe_basins(
    runs: tuple[ndarray, ...],
    relief: ndarray,
    basins: ndarray,
    peaks: ndarray,
    sums: ndarray,
    owners: ndarray,
) -> None:
    """Find each basin's greatest height, its moments and the piece that it lies in."""
    row, start, stop, piece = runs
    for run in range(len(row)):
        y = row[run]
        for x in range(start[run], stop[run]):
            own = basins[y, x]
            owners[own] = piece[run]
            peaks[own] = max(peaks[own], relief[y, x])
            sums[own, PIXELS] += 1
            sums[own, X] += x
            sums[own, Y] += y
            sums[own, XX] += x * x
            sums[own, XY] += x * y
            sums[own, YY] += y * y


@kernel
def find_passes(
    runs: tuple[ndarray, ...], relief: ndarray, basins: ndarray, pairs: ndarray, levels: ndarray
) -> int:
    """List, as far as there is room, where two basins meet and how high. Returns how often."""
    row, start, stop, _ = runs
    height, width = relief.shape
    count = 0
    for run in range(len(row)):
        y = row[run]
        for x in range(start[run], stop[run]):
            for down, across in ((0, 1), (1, -1), (1, 0), (1, 1)):
                v = y + down
                u = x + across
                if v < height and 0 <= u < width and 0 < basins[v, u] != basins[y, x]:
                    if count < len(levels):
                        pairs[count, 0] = basins[y, x]
                        pairs[count, 1] = basins[v, u]
                        levels[count] = min(relief[y, x], relief[v, u])
                    count += 1
    return count


@inlined
def _ellipse_fit(sums: ndarray, one: int, other: int) -> float:
    """Return the area of two shapes together, over that of the ellipse with the same moments."""
    count = sums[one, PIXELS] + sums[other, PIXELS]
    x = (sums[one, X] + sums[other, X]) / count
    y = (sums[one, Y] + sums[other, Y]) / count
    xx = (sums[one, XX] + sums[other, XX]) / count - x * x + 1 / 12  # A pixel is a square.
    yy = (sums[one, YY] + sums[other, YY]) / count - y * y + 1 / 12
    xy = (sums[one, XY] + sums[other, XY]) / count - x * y
    return count / (4 * math.pi * math.sqrt(xx * yy - xy * xy))


@kernel
def ellipse_fits(sums: ndarray, fits: ndarray) -> None:
    """Find each shape's area over that of the ellipse with its moments: 1 at most, for ellipses."""
    for shape in range(len(sums)):
        fits[shape] = _ellipse_fit(sums, shape, shape) / 2


@kernel
def merge_basins(
    pairs: ndarray,
    levels: ndarray,
    peaks: ndarray,
    lowest_passes: ndarray,
    min_fit: float,
    sums: ndarray,
    parents: ndarray,
) -> None:
    """Join each basin to a higher one, across any pass that is above its `lowest_passes`.

    Then join any two that make an ellipse, with a fit of `min_fit`. The passes come highest first.
    `parents` starts as 0, 1, 2... and ends as the highest basin of each one's group.
    """
    for by_shape in (False, True):
        for each in range(len(levels)):
            lower = root(parents, pairs[each, 0])
            higher = root(parents, pairs[each, 1])
            if lower == higher:
                continue
            if peaks[lower] > peaks[higher]:
                lower, higher = higher, lower
            is_shallow = levels[each] >= lowest_passes[lower]
            if is_shallow or (by_shape and _ellipse_fit(sums, lower, higher) >= min_fit):
                parents[lower] = higher
                for column in range(sums.shape[1]):
                    sums[higher, column] += sums[lower, column]
    for basin in range(len(parents)):
        parents[basin] = root(parents, basin)


@kernel
def renumber(runs: tuple[ndarray, ...], basins: ndarray, numbers: ndarray, parts: ndarray) -> None:
    """Give each pixel of the runs, in `parts`, the number of its basin."""
    row, start, stop, _ = runs
    for run in range(len(row)):
        for x in range(start[run], stop[run]):
            parts[row[run], x] = numbers[basins[row[run], x]]
