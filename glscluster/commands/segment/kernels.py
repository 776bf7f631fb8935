"""The compiled loops of `segment`, in the order in which it runs them."""

import math
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.jit.compiling import inlined, kernel
from glscluster.jit.lanes import GROUP, group, store, total

# While superpixels grow, a cell that has no label is one of these.
FREE = -1
WALL = -2
MAX_STEP_COST = 255

# A region's row of sums: a histogram of colours, one of textures, and then these columns. L, A and
# B are its colour, Y its height in the image, and FRAME its length along the image's edges.
COLOURS = 2 * GROUP
TEXTURES = GROUP
AREA, L, A, B, Y, FRAME, PERIMETER, REGION_SUMS = range(COLOURS + TEXTURES, COLOURS + TEXTURES + 8)
# A border's row of sums along its length. STEP is the change of colour across it, and SLOPE that
# after blurring. Contrasts are between the histograms of the superpixels along it or, if WIDE, of
# their surroundings. DRAFTS is how long it lasted in the draft mergings.
LENGTH, STEP, SLOPE, CONTRAST, WIDE_CONTRAST, WIDE_TEXTURE, DRAFTS, BORDER_SUMS = range(8)

# What the cost of a merge is made of, in the order of `_merge_cost`.
LOG_CUES = (
    *("colours", "textures", "lightness", "hue", "step", "slope", "contrast", "wide contrast"),
    *("wide texture", "share of the perimeter", "imbalance"),
)
CUES = (*LOG_CUES, "frame", "height", "drafts", "size")
LOG_CUE_COUNT = len(LOG_CUES)
CUE_COUNT = len(CUES)
MIDDLING_SIZE = 250  # In reference cells. The cue "size" is 0 here.

# Keeps a border midway between two cells where the pixels do not say where it is. It is a share of
# the squared difference between the two colours.
MIDDLE_BIAS = 0.3


class Graph(NamedTuple):
    """A region adjacency graph."""

    regions: ndarray  # (regions, REGION_SUMS) float32
    ends: ndarray  # (borders, 2) int32: each border's regions. One that is gone has -1 for both.
    borders: ndarray  # (borders, BORDER_SUMS) float32


class Workspace(NamedTuple):
    """The arrays that `merge_regions` works in."""

    cues: ndarray  # (borders, CUES), as each was last measured.
    costs: ndarray  # A tournament tree: a leaf for each border, and each parent its lesser child.
    first: ndarray  # By region, and then
    following: ndarray  # by link: lists of each region's borders. A link is 2 * border + end.
    border_with: ndarray  # By region: its border with the one that has just grown, or -1.


def workspace_for(graph: Graph) -> Workspace:
    """Return a fresh workspace for merging this graph."""
    regions = len(graph.regions)
    borders = len(graph.ends)
    return Workspace(
        np.zeros((borders, CUE_COUNT), np.float32),
        np.full(2 << max(borders, 1).bit_length(), np.inf, np.float32),
        np.full(regions, -1, np.int32),
        np.empty(2 * borders, np.int32),
        np.full(regions, -1, np.int32),
    )


@kernel
def sum_cells(pixels: tuple, starts: ndarray, columns: ndarray, sums: ndarray) -> None:
    """Add up a grid of pixels in each cell: `sums[down, across]` gets their values, then a count.

    `pixels` is `Counted.kernel_arguments()`. `starts[down]` numbers the first pixel of each of a
    cell's rows, and `columns[across]` are added to those. Values are taken from those of the first
    point, lest a narrow range far from zero be lost.
    """
    rows, places, axes = pixels
    width = len(axes) or rows.shape[1]
    for down in range(len(starts)):
        for line in range(starts.shape[1]):
            for across in range(len(columns)):
                for tap in range(columns.shape[1]):
                    pixel = np.uint64(starts[down, line] + columns[across, tap])
                    place = np.uint64(places[pixel]) if len(places) else pixel
                    if place < len(rows):
                        sums[down, across, width] += 1
                        for axis in range(width):
                            offset = np.float64(rows[place, axis]) - rows[0, axis]
                            sums[down, across, axis] += offset


@kernel
def convolve(values: ndarray, stride: int, taps: ndarray, out: ndarray) -> None:
    """Set `out[i]` to the sum of `taps[j] * values[i + j * stride]`."""
    out[:] = 0
    for j in range(len(taps)):
        tap = taps[j]
        shifted = values[j * stride :]
        for i in range(len(out)):
            out[i] += tap * shifted[i]


@kernel
def grow_superpixels(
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
        waiting -= 1
        if labels[pixel] != FREE:
            continue
        labels[pixel] = label
        for side in range(4):
            offset = (width if side & 1 else 1) * (1 if side & 2 else -1)
            other = np.uint32(pixel + offset)
            if labels[other] == FREE:
                bucket = (distance + steps[side & 1, min(pixel, other)]) & MAX_STEP_COST
                queue[entries, 0] = other
                queue[entries, 1] = label
                queue[entries, 2] = heads[bucket]
                heads[bucket] = entries
                entries += 1
                waiting += 1


@kernel
def sum_regions(labels: ndarray, bins: ndarray, planes: ndarray, sums: ndarray) -> None:
    """Add each pixel to its region's `sums`: 1 in each of its `bins`, and `planes` from `AREA`."""
    for pixel in range(len(labels)):
        if labels[pixel] >= 0:
            own = sums[np.uint32(labels[pixel])]
            for kind in range(len(bins)):
                own[bins[kind, pixel]] += 1
            for plane in range(len(planes)):
                own[AREA + plane] += planes[plane, pixel]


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
                count += 1
                ends[border, 0] = one
                ends[border, 1] = other
                earlier[border] = latest[one]
                latest[one] = border
            for plane in range(planes.shape[1]):
                sums[border, plane] += planes[direction, plane, pixel]
    return count


@kernel
def add_neighbours(regions: ndarray, ends: ndarray, sums: ndarray) -> None:
    """Add the histograms and the area of each region's neighbours to its row of `sums`."""
    for border in range(len(ends)):
        for end in range(2):
            own = np.uint32(ends[border, end])
            its = np.uint32(ends[border, 1 - end])
            for column in range(0, AREA, GROUP):
                store(sums, group(sums, own, column) + group(regions, its, column), own, column)
            sums[own, AREA] += regions[its, AREA]


@kernel
def measure_contrasts(graph: Graph, regions: ndarray, start: int, stop: int, column: int) -> None:
    """Store in each border the contrast between these columns of its two `regions`."""
    for border in range(len(graph.ends)):
        contrast = _chi_squared(regions, graph.ends[border, 0], graph.ends[border, 1], start, stop)
        graph.borders[border, column] = contrast * graph.borders[border, LENGTH]


@inlined
def _chi_squared(regions: ndarray, one: int, other: int, start: int, stop: int) -> np.float32:
    """Return the chi-squared distance, from 0 to 2, between two regions' histograms."""
    found = np.float32(0)
    for column in range(start, stop, GROUP):
        own = group(regions, one, column) * (1 / regions[one, AREA])
        its = group(regions, other, column) * (1 / regions[other, AREA])
        found += total((own - its) * (own - its) / (own + its + 1e-9))
    return found


@kernel
def merge_regions(
    graph: Graph, weights: ndarray, workspace: Workspace, pairs: ndarray, merge_costs: ndarray
) -> int:
    """Fill `pairs` with merges, each of the second region into the first, and return how many."""
    regions, ends, borders = graph
    cues, costs, first, following, border_with = workspace
    for border in range(len(ends)):
        _set_cost(costs, border, _merge_cost(graph, border, weights, cues[border]))
        for end in range(2):
            following[2 * border + end] = first[ends[border, end]]
            first[ends[border, end]] = 2 * border + end

    for merge in range(len(pairs)):
        if costs[1] == np.inf:
            return merge

        # Follow the lowest cost down the tree to its border.
        node = 1
        while node < len(costs) // 2:
            node = 2 * node + (costs[2 * node] != costs[node])
        chosen = node - len(costs) // 2
        kept = ends[chosen, 0]
        gone = ends[chosen, 1]
        pairs[merge, 0] = kept
        pairs[merge, 1] = gone
        merge_costs[merge] = costs[1]
        for column in range(REGION_SUMS):
            regions[kept, column] += regions[gone, column]
        regions[kept, PERIMETER] -= 2 * borders[chosen, LENGTH]
        ends[chosen] = -1
        _set_cost(costs, chosen, np.inf)

        # One list from the two, in which borders with the same neighbour become one.
        joined = -1
        for region in (kept, gone):
            link = first[region]
            while link >= 0:
                border = link >> 1
                end = link & 1
                after = following[link]
                neighbour = ends[border, 1 - end]
                if neighbour >= 0 and border_with[neighbour] >= 0:
                    for column in range(BORDER_SUMS):
                        borders[border_with[neighbour], column] += borders[border, column]
                    ends[border] = -1
                    _set_cost(costs, border, np.inf)
                elif neighbour >= 0:
                    border_with[neighbour] = border
                    ends[border, end] = kept
                    following[link] = joined
                    joined = link
                link = after
        first[kept] = joined

        # Every border of the merged region has a new cost.
        link = joined
        while link >= 0:
            border = link >> 1
            border_with[ends[border, 1 - (link & 1)]] = -1
            _set_cost(costs, border, _merge_cost(graph, border, weights, cues[border]))
            link = following[link]
    return len(pairs)


@inlined
def _merge_cost(graph: Graph, border: int, weights: ndarray, cues: ndarray) -> np.float32:
    """Measure a border's `cues`, and return the cost of merging its two regions.

    That is a sum of the cues, whose weights change with the log of the size. The number that is
    added to a cue before its logarithm is about the least value that matters.
    """
    regions = graph.regions
    one = graph.ends[border, 0]
    other = graph.ends[border, 1]
    own = regions[one]
    its = regions[other]
    sums = graph.borders[border]
    size = own[AREA] * its[AREA] / (own[AREA] + its[AREA])
    length = sums[LENGTH]
    cues[0] = 0.01 + _chi_squared(regions, one, other, 0, COLOURS)
    cues[1] = 0.01 + _chi_squared(regions, one, other, COLOURS, AREA)
    cues[2] = 4 + _gap(own, its, L) ** 2
    cues[3] = 2 + _gap(own, its, A) ** 2 + _gap(own, its, B) ** 2
    cues[4] = 0.5 + sums[STEP] / length
    cues[5] = 0.2 + sums[SLOPE] / length
    cues[6] = 0.02 + sums[CONTRAST] / length
    cues[7] = 0.01 + sums[WIDE_CONTRAST] / length
    cues[8] = 0.01 + sums[WIDE_TEXTURE] / length
    cues[9] = 0.05 + length / min(own[PERIMETER], its[PERIMETER])
    cues[10] = (own[AREA] + its[AREA]) / size
    for cue in range(LOG_CUE_COUNT):
        cues[cue] = np.log(cues[cue])
    cues[11] = math.sqrt(min(own[FRAME] / own[PERIMETER], its[FRAME] / its[PERIMETER]))
    cues[12] = _gap(own, its, Y)
    cues[13] = sums[DRAFTS] / length
    log_size = np.float32(math.log(size / MIDDLING_SIZE) / 3)
    cues[14] = log_size
    cost = np.float32(0)
    for cue in range(CUE_COUNT):
        cost += cues[cue] * (weights[0, cue] + weights[1, cue] * log_size)
    return cost


@inlined
def _gap(own: ndarray, its: ndarray, column: int) -> float:
    """Return how far apart two regions' means are in one column."""
    return abs(own[column] / own[AREA] - its[column] / its[AREA])


@inlined
def _set_cost(costs: ndarray, border: int, cost: float | np.float32) -> None:
    """Enter a border's cost in the tournament, whose root is the lowest cost."""
    node = len(costs) // 2 + border
    costs[node] = cost
    while node > 1:
        node >>= 1
        lesser = min(costs[2 * node], costs[2 * node + 1])
        if costs[node] == lesser:
            break
        costs[node] = lesser


@kernel
def find_meetings(parents: ndarray, steps: ndarray, ends: ndarray, meetings: ndarray) -> None:
    """Find the step at which each two `ends` become one region, or -1 if they start as one.

    A region joins its parent at its step. One that never does has a step later than any.
    """
    for border in range(len(ends)):
        one = ends[border, 0]
        other = ends[border, 1]
        meeting = -1
        while one != other:
            if steps[one] > steps[other]:
                one, other = other, one
            meeting = steps[one]
            one = other if parents[one] == one else parents[one]
        meetings[border] = meeting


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
    """Label the rows of pixels between the middles of the rows of cells from `start` to `stop`.

    `cells` has the cells' labels, `means` their colours, and `middles` the pixel rows and columns
    through their middles. `pixels` is `Counted.kernel_arguments()`, and `splits` is workspace.

    Each of those columns is split between the cells above and below, and then each row between the
    columns. So a pixel is joined to its cell's middle, whatever the labels: regions stay connected,
    and nested.
    """
    lines, columns = middles
    height, width = labels.shape
    for row in range(start, stop):
        is_last = row + 1 == len(lines)
        top = lines[row] if row else 0
        bottom = height if is_last else lines[row + 1]
        for j in range(len(columns)):
            splits[j] = height
            if not is_last:
                first = lines[row] * width + columns[j]
                span = bottom - lines[row]
                splits[j] = lines[row] + _find_edge(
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
                    end = columns[j] + _find_edge(
                        pixels, first, 1, span, means[own, j], means[its, j + 1]
                    )
                    line[x:end] = cells[own, j]
                    x = end
                own = its
            line[x:] = cells[own, len(columns) - 1]


@inlined
def _find_edge(
    pixels: tuple, first: int, stride: int, span: int, near: ndarray, far: ndarray
) -> int:
    """Return after how many steps, 1 to `span`, the colour turns from `near` to `far`.

    The steps are of `stride`, from the pixel numbered `first`. The answer has least squared error.
    """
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
