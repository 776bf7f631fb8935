"""Loops over pixels: downsampling, growing superpixels, and bringing labels back to full size."""

import numpy as np
from numpy import ndarray

from glscluster.jit.compiling import inlined, kernel

FREE = -1
WALL = -2
MAX_STEP_COST = 255

MIDDLE_BIAS = 0.3  # Of the squared difference between the two colours, at either end.


@kernel
def convolve(values: ndarray, stride: int, taps: ndarray, out: ndarray) -> None:
    """`out[i]` is the sum of `taps[j] * values[i + j * stride]`."""
    out[:] = 0
    for j in range(len(taps)):
        tap = taps[j]
        shifted = values[j * stride :]
        for i in range(len(out)):
            out[i] += tap * shifted[i]


@kernel
def grow(
    steps: ndarray, width: int, seeds: ndarray, labels: ndarray, heads: ndarray, queue: ndarray
) -> None:
    """Give each pixel to the seed with the cheapest path to it (Dijkstra's, with Dial's buckets).

    `steps[0, i]` is the cost between pixels i and i + 1, and `steps[1, i]` between i and the one
    below. `labels` starts as `FREE`, within a `WALL`. `heads` is workspace for `MAX_STEP_COST + 1`
    buckets, and a row of `queue` for an entry's pixel, its label and the next in its bucket.
    """
    heads[:] = -1
    for seed in range(len(seeds)):
        queue[seed, 0] = seeds[seed]
        queue[seed, 1] = seed
        queue[seed, 2] = seed - 1
    heads[0] = len(seeds) - 1
    entries = len(seeds)
    waiting = len(seeds)
    distance = 0
    while waiting:
        entry = heads[distance & MAX_STEP_COST]
        if entry < 0:
            distance += 1
            continue
        pixel = np.uint32(queue[entry, 0])
        label = queue[entry, 1]
        heads[distance & MAX_STEP_COST] = queue[entry, 2]
        waiting = waiting - 1
        if labels[pixel] != FREE:
            continue
        labels[pixel] = label
        for side in range(4):
            offset = (width if side & 1 else 1) * (1 if side & 2 else -1)
            other = np.uint32(pixel + offset)
            if labels[other] == FREE:
                bucket = distance + steps[side & 1, min(pixel, other)] & MAX_STEP_COST
                queue[entries, 0] = other
                queue[entries, 1] = label
                queue[entries, 2] = heads[bucket]
                heads[bucket] = entries
                entries = entries + 1
                waiting = waiting + 1


@kernel
def add_up(labels: ndarray, bins: ndarray, planes: ndarray, first: int, sums: ndarray) -> None:
    """Count each pixel in the columns that `bins` names, and add its `planes` from `first` on."""
    for pixel in range(len(labels)):
        if labels[pixel] >= 0:
            own = sums[np.uint32(labels[pixel])]
            for kind in range(len(bins)):
                own[bins[kind, pixel]] += 1
            for plane in range(len(planes)):
                own[first + plane] += planes[plane, pixel]


@kernel
def find_borders(
    labels: ndarray,
    width: int,
    planes: ndarray,
    latest: ndarray,
    ends: ndarray,
    earlier: ndarray,
    sums: ndarray,
) -> int:
    """List each two labels that touch as `ends`, and add up `planes[direction, :, pixel]` there.

    `latest`, of -1s, and `earlier` are scratch lists of each label's borders. Returns how many.
    """
    count = 0
    for pixel in range(len(labels) - width):  # The last row is a wall.
        for direction in range(2):
            one = labels[pixel]
            other = labels[pixel + (width if direction else 1)]
            if one == other or min(one, other) < 0:
                continue
            if one > other:
                one, other = other, one
            border = latest[one]
            while border >= 0 and ends[border, 1] != other:
                border = earlier[border]
            if border < 0:
                border = count
                count = count + 1
                ends[border, 0] = one
                ends[border, 1] = other
                earlier[border] = latest[one]
                latest[one] = border
            for plane in range(planes.shape[1]):
                sums[border, plane] += planes[direction, plane, pixel]
    return count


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
