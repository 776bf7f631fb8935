"""Loops over runs, which are stretches of one label along a row.

They find connected pieces, measure them, and split them by a watershed. Their time follows the area
of the runs, and not that of the image.
"""

import math

import numpy as np
from numpy import ndarray

from glscluster.jit.compiling import inlined, kernel

# The columns of a piece's sums. Its rim has STRAIGHT steps, some VERTICAL, and DIAGONAL ones.
PIXELS, X, Y, XX, XY, YY, STRAIGHT, VERTICAL, DIAGONAL, SUMS = range(10)
# The columns of its bounds. The last two are negated, so that parts combine by their minimum.
FIRST, LEFT, RIGHT, BOTTOM, BOUNDS = range(5)

LARGE_VOTE = 1 << 32  # One edge with a large piece outweighs any number with small ones.
MAX_SIZE = 65535  # The most that `absorb` can store of a piece's size.

# Limits on a pixel's contrast over that of its piece, less 1.
MIN_EXCESS = -0.95
MAX_EXCESS = 1.0
# One over the distance to a neighbour, which turns a rise into a slope.
SIDE = np.float32(1)
CORNER = np.float32(0.7071)


@inlined
def root(parents: ndarray, node: int) -> int:
    """Return the node that stands for this one's group, and shorten the way there."""
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


@inlined
def _unite(parents: ndarray, one: int, other: int) -> None:
    """Join the groups of two nodes, under the earlier root."""
    one = root(parents, one)
    other = root(parents, other)
    parents[max(one, other)] = min(one, other)


@kernel
def unite_pairs(pairs: ndarray, parents: ndarray) -> None:
    """Group the nodes that the pairs connect.

    `parents` starts as 0, 1, 2... and ends as the first node of each one's group.
    """
    for pair in range(len(pairs)):
        _unite(parents, pairs[pair, 0], pairs[pair, 1])
    for node in range(len(parents)):
        parents[node] = parents[parents[node]]


@kernel
def number_pieces(
    row: ndarray, start: ndarray, stop: ndarray, label: ndarray, overlap: int, piece: ndarray
) -> int:
    """Give each run its `piece`, in raster order. Returns how many there are.

    Runs in two rows touch if they `overlap` by this much: 0 for 8-connected pieces, 1 for 4.
    """
    first = 0
    for run in range(len(row)):
        piece[run] = run
        above = row[run] - 1
        while row[first] < above or (row[first] == above and stop[first] < start[run] + overlap):
            first += 1
        other = first
        while row[other] == above and start[other] + overlap <= stop[run]:
            if label[other] == label[run]:
                _unite(piece, other, run)
            other += 1
    count = 0
    for run in range(len(row)):
        is_first = piece[run] == run
        piece[run] = count if is_first else piece[piece[run]]
        count += is_first
    return count


@kernel
def absorb(
    runs: tuple[ndarray, ...],
    sizes: ndarray,
    values: ndarray,
    size_image: ndarray,
    votes: ndarray,
    joined: ndarray,
) -> int:
    """In `joined`, give each small piece the label with which it shares most edges.

    Large pieces come first, and else any greater than itself, so that no two trade labels. `runs`
    are the small pieces', sorted by piece. `size_image`, of zeros, and `votes`, a row of -1s for
    each label that is not excluded, are scratch space. Returns how many found no large one to join.
    """
    row, start, stop, piece = runs
    height, width = values.shape
    for run in range(len(row)):
        for x in range(start[run], stop[run]):
            size_image[row[run], x] = min(sizes[piece[run]], MAX_SIZE)
    first = stranded = 0
    while first < len(row):
        own = values[row[first], start[first]]
        size = size_image[row[first], start[first]]
        best = own
        best_votes = 0
        run = first
        while run < len(row) and piece[run] == piece[first]:
            for column in range(start[run], stop[run]):
                for down, across in ((-1, 0), (1, 0), (0, -1), (0, 1)):
                    y = row[run] + down
                    x = column + across
                    if not (0 <= y < height and 0 <= x < width):
                        continue
                    label = values[y, x]
                    other_size = size_image[y, x]
                    if label == own or label >= len(votes):
                        continue
                    is_lesser = other_size < size or (other_size == size and label > own)
                    if other_size and is_lesser:  # A large piece has 0 there.
                        continue
                    if votes[label, 0] != first:
                        votes[label, 0] = first  # The tally was an earlier piece's.
                        votes[label, 1] = 0
                    votes[label, 1] += 1 if other_size else LARGE_VOTE
                    if votes[label, 1] > best_votes or (
                        votes[label, 1] == best_votes and label < best
                    ):
                        best = label
                        best_votes = votes[label, 1]
            run += 1
        for each in range(first, run):
            for x in range(start[each], stop[each]):
                joined[row[each], x] = best
        first = run
        stranded = stranded + (best_votes < LARGE_VOTE)
    return stranded


@kernel
def add_shapes(
    runs: tuple[ndarray, ...], corner: tuple[int, int], width: int, sums: ndarray, bounds: ndarray
) -> None:
    """Add up moments and bounds, for runs in a window at this `corner` of an image this wide."""
    row, start, stop, piece = runs
    for run in range(len(row)):
        own = piece[run]
        y = row[run] + corner[0]
        left = start[run] + corner[1]
        length = stop[run] - start[run]
        steps = length * (length - 1) // 2
        squares = length * (length - 1) * (2 * length - 1) // 6
        across = float(length * left + steps)
        sums[own, PIXELS] += length
        sums[own, X] += across
        sums[own, Y] += length * y
        sums[own, XX] += left * (across + steps) + squares
        sums[own, XY] += across * y
        sums[own, YY] += float(length * y) * y
        bounds[own, FIRST] = min(bounds[own, FIRST], y * width + left)
        bounds[own, LEFT] = min(bounds[own, LEFT], left)
        bounds[own, RIGHT] = min(bounds[own, RIGHT], -(left + length))
        bounds[own, BOTTOM] = min(bounds[own, BOTTOM], -(y + 1))


@kernel
def add_perimeters(runs: tuple[ndarray, ...], rim: ndarray, steps: ndarray, sums: ndarray) -> None:
    """Add up the steps along each piece's rim.

    `rim` has a margin of 1. It is 1 more than the label at a piece's edge, and 0 inside.
    `steps` is what a rim pixel adds, by how many of its sides and corners meet the same rim.
    """
    row, start, stop, piece = runs
    for run in range(len(row)):
        above = rim[row[run]]
        here = rim[row[run] + 1]
        below = rim[row[run] + 2]
        straight = vertical = diagonal = 0.0
        for x in range(start[run], stop[run]):
            own = here[x + 1]
            if own != 0:
                in_its_column = (above[x + 1] == own) + (below[x + 1] == own)
                sides = in_its_column + (here[x] == own) + (here[x + 2] == own)
                corners = (above[x] == own) + (above[x + 2] == own)
                corners += (below[x] == own) + (below[x + 2] == own)
                straight += steps[sides, corners, 0]
                vertical += steps[sides, corners, 0] * in_its_column / max(sides, 1)
                diagonal += steps[sides, corners, 1]
        sums[piece[run], STRAIGHT] += straight
        sums[piece[run], VERTICAL] += vertical
        sums[piece[run], DIAGONAL] += diagonal


@kernel
def add_samples(runs: tuple[ndarray, ...], rows: ndarray, places: ndarray, sums: ndarray) -> None:
    """Sum the row at each pixel's place, three bands at a time, which registers can hold."""
    row, start, stop, piece = runs
    last = sums.shape[1] - 1
    for run in range(len(row)):
        own = piece[run]
        stretch = places[row[run], start[run] : stop[run]]
        for band in range(0, last + 1, 3):
            second = min(band + 1, last)
            third = min(band + 2, last)
            a = sums[own, band]
            b = sums[own, second]
            c = sums[own, third]
            for place in stretch:
                a += rows[place, band]
                b += rows[place, second]
                c += rows[place, third]
            sums[own, band] = a
            sums[own, second] = b
            sums[own, third] = c


@kernel
def paint(runs: tuple[ndarray, ...], values: ndarray, image: ndarray) -> None:
    """Give the pixels of each run its piece's value."""
    row, start, stop, piece = runs
    for run in range(len(row)):
        for x in range(start[run], stop[run]):
            image[row[run], x] = values[piece[run]]


@kernel
def add_hull_sides(ends: ndarray, firsts: ndarray, hull: ndarray, totals: ndarray) -> None:
    """Add up, over each piece's rows, the first column that lies within its convex hull.

    `ends` has the first column of each row, from `firsts[piece]` to the next piece's. As in
    scikit-image, the hull goes through the middles of pixels' edges, so it is worked out in half
    pixels. `hull` is scratch space, with a y and an x for each half row of any piece.
    """
    for piece in range(len(totals)):
        rows = ends[firsts[piece] : firsts[piece + 1]]
        count = 0
        for y in range(-1, 2 * len(rows) if len(rows) else -1):
            x = 2 * min(rows[max(y // 2, 0)], rows[min((y + 1) // 2, len(rows) - 1)])
            x -= 1 - y % 2
            while count > 1:
                down = hull[count - 1, 0] - hull[count - 2, 0]
                across = hull[count - 1, 1] - hull[count - 2, 1]
                if across * (y - hull[count - 2, 0]) < (x - hull[count - 2, 1]) * down:
                    break
                count -= 1
            hull[count, 0] = y
            hull[count, 1] = x
            count += 1
        corner = 0
        for y in range(0, 2 * len(rows), 2):
            while hull[corner + 1, 0] < y:
                corner += 1
            down = hull[corner + 1, 0] - hull[corner, 0]
            across = hull[corner + 1, 1] - hull[corner, 1]
            x = hull[corner, 1] * down + across * (y - hull[corner, 0])
            totals[piece] -= -x // (2 * down)  # Rounded up.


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
    far = np.float32(height + width)
    for run in range(len(row)):
        y = row[run]
        for x in range(np.uint64(start[run]), np.uint64(stop[run])):
            depth[y, x] = depth[y - 1, x] + np.float32(1) if y > 0 else far
    for run in range(len(row) - 1, -1, -1):
        y = row[run]
        if y + 1 < height:
            for x in range(np.uint64(start[run]), np.uint64(stop[run])):
                depth[y, x] = min(depth[y, x], depth[y + 1, x] + np.float32(1))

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
def project_contrast(
    runs: tuple[ndarray, ...], rows: ndarray, places: ndarray, weights: ndarray, excess: ndarray
) -> None:
    """Set `excess` to each pixel's samples times its piece's `weights`, plus a bias, their last."""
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

    `basins` is the flattened image, and starts as zeros. `uphill` is scratch space of that size.
    """
    row, start, stop, _ = runs
    height, width = relief.shape
    count = 0
    for run in range(len(row)):
        y = row[run]
        up = max(y - 1, 0)
        down = min(y + 1, height - 1)
        for x in range(start[run], stop[run]):
            left = max(x - 1, 0)
            right = min(x + 1, width - 1)
            own = relief[np.uint64(y), np.uint64(x)]
            best = here = y * width + x
            steepest = np.float32(0)
            for v, u, nearness in (
                (up, left, CORNER),
                (up, x, SIDE),
                (up, right, CORNER),
                (y, left, SIDE),
                (y, right, SIDE),
                (down, left, CORNER),
                (down, x, SIDE),
                (down, right, CORNER),
            ):
                slope = (relief[np.uint64(v), np.uint64(u)] - own) * nearness
                best = v * width + u if slope > steepest else best
                steepest = max(steepest, slope)
            uphill[here] = best
            if best == here:
                count += 1
                basins[here] = count
    for run in range(len(row)):
        for here in range(row[run] * width + start[run], row[run] * width + stop[run]):
            basins[here] = basins[root(uphill, here)]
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
            own = basins[y, x]
            for down, across in ((0, 1), (1, -1), (1, 0), (1, 1)):
                v = y + down
                u = x + across
                if v < height and 0 <= u < width and 0 < basins[v, u] != own:
                    if count < len(levels):
                        pairs[count, 0] = own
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
