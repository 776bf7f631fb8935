"""Merging neighbouring regions, the cheapest pair first."""

import math
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.jit.compiling import inlined, kernel
from glscluster.jit.lanes import GROUP, group, store, total

# A region's sums: a histogram of colours, one of textures, and then these.
COLOURS, TEXTURES = 2 * GROUP, GROUP
AREA, L, A, B, Y, FRAME, RIM, REGION_SUMS = range(COLOURS + TEXTURES, COLOURS + TEXTURES + 8)
# A border's sums. Contrasts are between the superpixels along it, or between their surroundings.
LENGTH, STEP, SLOPE, CONTRAST, WIDE_CONTRAST, WIDE_TEXTURE, DRAFTS, BORDER_SUMS = range(8)
# What the price of a merge is made of. The first eleven are logarithms.
CUES = (
    *("colours", "textures", "lightness", "hue", "step", "slope", "contrast", "wide contrast"),
    *("wide texture", "share of the rim", "imbalance", "frame", "height", "drafts", "size"),
)
CUE_COUNT = len(CUES)


class Graph(NamedTuple):
    regions: ndarray  # (regions, REGION_SUMS) float32
    ends: ndarray  # (borders, 2) int32. A border that is gone has -1 for both.
    borders: ndarray  # (borders, BORDER_SUMS) float32


class Room(NamedTuple):
    cues: ndarray  # (borders, CUES), as each was last priced.
    prices: ndarray  # A tournament: the leaves are the borders', and a parent is its lesser child.
    first: ndarray  # By region, and then
    following: ndarray  # by border and end: lists of each region's borders, as 2 * border + end.
    met: ndarray  # By region: its border with the one that is growing.


def room_for(graph: Graph) -> Room:
    regions, borders = len(graph.regions), len(graph.ends)
    return Room(
        np.zeros((borders, CUE_COUNT), np.float32),
        np.full(2 << max(borders, 1).bit_length(), np.inf, np.float32),
        np.full(regions, -1, np.int32),
        np.empty(2 * borders, np.int32),
        np.full(regions, -1, np.int32),
    )


@inlined
def _chi_squared(regions: ndarray, one: int, other: int, start: int, stop: int) -> np.float32:
    """Between two regions' histograms: from 0 to 2."""
    found = np.float32(0)
    for column in range(start, stop, GROUP):
        own = group(regions, one, column) * (1 / regions[one, AREA])
        its = group(regions, other, column) * (1 / regions[other, AREA])
        found += total((own - its) * (own - its) / (own + its + 1e-9))
    return found


@inlined
def _gap(own: ndarray, its: ndarray, column: int) -> float:
    return abs(own[column] / own[AREA] - its[column] / its[AREA])


@inlined
def _price(graph: Graph, border: int, weights: ndarray, cues: ndarray) -> np.float32:
    """A weighted sum of cues. Each weight changes in step with the logarithm of the size."""
    regions, one, other = graph.regions, graph.ends[border, 0], graph.ends[border, 1]
    own, its, sums = regions[one], regions[other], graph.borders[border]
    size, length = own[AREA] * its[AREA] / (own[AREA] + its[AREA]), sums[LENGTH]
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
    price = np.float32(0)
    for cue in range(CUE_COUNT):
        price += cues[cue] * (weights[0, cue] + weights[1, cue] * stage)
    return price


@inlined
def _enter(prices: ndarray, border: int, price: float | np.float32) -> None:
    node = len(prices) // 2 + border
    prices[node] = price
    while node > 1:
        node >>= 1
        lesser = min(prices[2 * node], prices[2 * node + 1])
        if prices[node] == lesser:
            break
        prices[node] = lesser


@kernel
def measure_contrasts(graph: Graph, regions: ndarray, start: int, stop: int, column: int) -> None:
    """Between these columns of the `regions` along each border, for it to remember as they grow."""
    for border in range(len(graph.ends)):
        contrast = _chi_squared(regions, graph.ends[border, 0], graph.ends[border, 1], start, stop)
        graph.borders[border, column] = contrast * graph.borders[border, LENGTH]


@kernel
def add_neighbours(regions: ndarray, ends: ndarray, sums: ndarray) -> None:
    for border in range(len(ends)):
        for end in range(2):
            own, its = np.uint32(ends[border, end]), np.uint32(ends[border, 1 - end])
            for column in range(0, AREA, GROUP):
                store(sums, group(sums, own, column) + group(regions, its, column), own, column)
            sums[own, AREA] += regions[its, AREA]


@kernel
def find_meetings(parents: ndarray, steps: ndarray, ends: ndarray, meetings: ndarray) -> None:
    """The step at which each two `ends` become one region, or -1 if they are one from the start.

    A region joins its parent at its step. One that never does has a step later than any.
    """
    for border in range(len(ends)):
        one, other, meeting = ends[border, 0], ends[border, 1], -1
        while one != other:
            if steps[one] > steps[other]:
                one, other = other, one
            meeting, one = steps[one], other if parents[one] == one else parents[one]
        meetings[border] = meeting


@kernel
def merge_regions(graph: Graph, weights: ndarray, room: Room, pairs: ndarray, paid: ndarray) -> int:
    """Fill `pairs` with merges, each of the second region into the first, and return how many."""
    regions, ends, borders = graph
    cues, prices, first, following, met = room
    for border in range(len(ends)):
        _enter(prices, border, _price(graph, border, weights, cues[border]))
        for end in range(2):
            following[2 * border + end] = first[ends[border, end]]
            first[ends[border, end]] = 2 * border + end

    for merge in range(len(pairs)):
        if prices[1] == np.inf:
            return merge
        node = 1
        while node < len(prices) // 2:
            node = 2 * node + (prices[2 * node] != prices[node])
        chosen = node - len(prices) // 2
        kept, gone = ends[chosen, 0], ends[chosen, 1]
        pairs[merge, 0], pairs[merge, 1], paid[merge] = kept, gone, prices[1]
        for column in range(REGION_SUMS):
            regions[kept, column] += regions[gone, column]
        regions[kept, RIM] -= 2 * borders[chosen, LENGTH]
        ends[chosen] = -1
        _enter(prices, chosen, np.inf)

        # One list from the two, in which borders with the same neighbour become one.
        joined = -1
        for region in (kept, gone):
            link = first[region]
            while link >= 0:
                border, end, after = link >> 1, link & 1, following[link]
                neighbour = ends[border, 1 - end]
                if neighbour >= 0 and met[neighbour] >= 0:
                    for column in range(BORDER_SUMS):
                        borders[met[neighbour], column] += borders[border, column]
                    ends[border] = -1
                    _enter(prices, border, np.inf)
                elif neighbour >= 0:
                    met[neighbour], ends[border, end] = border, kept
                    following[link], joined = joined, link
                link = after
        first[kept] = link = joined
        while link >= 0:
            border = link >> 1
            met[ends[border, 1 - (link & 1)]] = -1
            _enter(prices, border, _price(graph, border, weights, cues[border]))
            link = following[link]
    return len(pairs)
