"""Merging neighbouring regions, the cheapest pair first."""

import math
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.jit.compiling import inlined, kernel
from glscluster.jit.lanes import GROUP, group, store, total

# A region's sums: a histogram of colours, one of textures, and then these.
COLOURS = 2 * GROUP
TEXTURES = GROUP
AREA, L, A, B, Y, FRAME, RIM, REGION_SUMS = range(COLOURS + TEXTURES, COLOURS + TEXTURES + 8)
# A border's sums. Contrasts are between the superpixels along it, or between their surroundings.
LENGTH, STEP, SLOPE, CONTRAST, WIDE_CONTRAST, WIDE_TEXTURE, DRAFTS, BORDER_SUMS = range(8)
# What the cost of a merge is made of. The first eleven are logarithms.
CUES = (
    *("colours", "textures", "lightness", "hue", "step", "slope", "contrast", "wide contrast"),
    *("wide texture", "share of the rim", "imbalance", "frame", "height", "drafts", "size"),
)
CUE_COUNT = len(CUES)


class Graph(NamedTuple):
    regions: ndarray  # (regions, REGION_SUMS) float32
    ends: ndarray  # (borders, 2) int32. A border that is gone has -1 for both.
    borders: ndarray  # (borders, BORDER_SUMS) float32


class Workspace(NamedTuple):
    cues: ndarray  # (borders, CUES), as each was last measured.
    costs: ndarray  # A tournament: the leaves are the borders', and a parent is its lesser child.
    first: ndarray  # By region, and then
    following: ndarray  # by border and end: lists of each region's borders, as 2 * border + end.
    met: ndarray  # By region: its border with the one that is growing.


def workspace_for(graph: Graph) -> Workspace:
    regions = len(graph.regions)
    borders = len(graph.ends)
    return Workspace(
        np.zeros((borders, CUE_COUNT), np.float32),
        np.full(2 << max(borders, 1).bit_length(), np.inf, np.float32),
        np.full(regions, -1, np.int32),
        np.empty(2 * borders, np.int32),
        np.full(regions, -1, np.int32),
    )


@inlined
def _chi_squared(regions: ndarray, one: int, other: int, start: int, stop: int) -> np.float32:
    """Return the distance between two regions' histograms, from 0 to 2."""
    found = np.float32(0)
    for column in range(start, stop, GROUP):
        own = group(regions, one, column) * (1 / regions[one, AREA])
        its = group(regions, other, column) * (1 / regions[other, AREA])
        found += total((own - its) * (own - its) / (own + its + 1e-9))
    return found


@inlined
def _gap(own: ndarray, its: ndarray, column: int) -> float:
    """Return how far apart two regions' means are in one column."""
    return abs(own[column] / own[AREA] - its[column] / its[AREA])


@inlined
def _cost(graph: Graph, border: int, weights: ndarray, cues: ndarray) -> np.float32:
    """Return a merge's cost: a sum of cues, whose weights change with the log of the size."""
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
    cues[9] = 0.05 + length / min(own[RIM], its[RIM])
    cues[10] = (own[AREA] + its[AREA]) / size
    for cue in range(11):
        cues[cue] = np.log(cues[cue])
    cues[11] = math.sqrt(min(own[FRAME] / own[RIM], its[FRAME] / its[RIM]))
    cues[12] = _gap(own, its, Y)
    cues[13] = sums[DRAFTS] / length
    cues[14] = stage = np.float32(math.log(size / 250) / 3)
    cost = np.float32(0)
    for cue in range(CUE_COUNT):
        cost += cues[cue] * (weights[0, cue] + weights[1, cue] * stage)
    return cost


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
def measure_contrasts(graph: Graph, regions: ndarray, start: int, stop: int, column: int) -> None:
    """Store in each border the contrast between these columns of its two `regions`."""
    for border in range(len(graph.ends)):
        contrast = _chi_squared(regions, graph.ends[border, 0], graph.ends[border, 1], start, stop)
        graph.borders[border, column] = contrast * graph.borders[border, LENGTH]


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
def merge_regions(
    graph: Graph, weights: ndarray, workspace: Workspace, pairs: ndarray, merge_costs: ndarray
) -> int:
    """Fill `pairs` with merges, each of the second region into the first, and return how many."""
    regions, ends, borders = graph
    cues, costs, first, following, met = workspace
    for border in range(len(ends)):
        _set_cost(costs, border, _cost(graph, border, weights, cues[border]))
        for end in range(2):
            following[2 * border + end] = first[ends[border, end]]
            first[ends[border, end]] = 2 * border + end

    for merge in range(len(pairs)):
        if costs[1] == np.inf:
            return merge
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
        regions[kept, RIM] -= 2 * borders[chosen, LENGTH]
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
                if neighbour >= 0 and met[neighbour] >= 0:
                    for column in range(BORDER_SUMS):
                        borders[met[neighbour], column] += borders[border, column]
                    ends[border] = -1
                    _set_cost(costs, border, np.inf)
                elif neighbour >= 0:
                    met[neighbour] = border
                    ends[border, end] = kept
                    following[link] = joined
                    joined = link
                link = after
        first[kept] = link = joined
        while link >= 0:
            border = link >> 1
            met[ends[border, 1 - (link & 1)]] = -1
            _set_cost(costs, border, _cost(graph, border, weights, cues[border]))
            link = following[link]
    return len(pairs)
