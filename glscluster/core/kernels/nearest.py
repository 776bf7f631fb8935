"""Each point's nearest centre.

Few centres can be nearest to any part of a block's box, so a pass over the points costs little
more at k = 256 than at k = 8.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.core.kernels.blocks import MIDDLE, REACH, Blocks, width_of
from glscluster.jit.compiling import inlined, kernel
from glscluster.jit.lanes import (
    GROUP,
    Lanes,
    absolute,
    bits,
    group,
    least,
    lowest_bit,
    minimum,
    repeated,
    row,
    store,
    where,
)

NO_LABEL = np.int32(-1)


class Centres(NamedTuple):
    """Centres in the blocks' own type, and scratch arrays for those that matter to one block."""

    places: ndarray  # [axis, centre], padded to whole groups.
    gaps: ndarray  # Each centre's squared distance from the middle of the current block's box.
    candidates: ndarray  # The centres that may be nearest to a point of that block.


def empty_centres(k: int, width: int, dtype: Any) -> Centres:
    """Return unfilled `Centres` for k centres of `width` features."""
    padded = math.ceil(k / GROUP) * GROUP
    places = np.empty((width + 1, padded), dtype)
    places.fill(np.inf)  # Twice as quick as `np.full`, and a search asks thousands of times.
    return Centres(places[:-1], places[-1], np.empty(padded, np.int32))


@inlined
def place(positions: ndarray, centres: Centres) -> None:
    """Copy `positions[centre, axis]` into `centres`."""
    for centre in range(len(positions)):
        for axis in range(positions.shape[1]):
            centres.places[axis, centre] = positions[centre, axis]


@inlined
def list_candidates(blocks: Blocks, block: int, centres: Centres, k: int) -> int:
    """Fill `centres.candidates` for one block, and return how many there are.

    They are the centres that beat the box's most central one at some corner of the box.
    """
    places, gaps, candidates = centres
    smallest = repeated(group(gaps, 0), np.inf)
    for first in range(0, k, GROUP):
        squared = repeated(smallest, 0.0)
        for axis in range(width_of(blocks)):
            offset = group(places, axis, first) - blocks.boxes[block, MIDDLE, axis]
            squared += offset * offset
        store(gaps, squared, first)
        smallest = minimum(squared, smallest)
    to_beat = least(smallest)
    central = 0
    for first in range(0, k, GROUP):
        found = bits(group(gaps, first) == to_beat)
        central = first + lowest_bit(found) if found else central

    listed = 0
    possible = np.uint64(0)
    for first in range(0, k, GROUP):
        slack = repeated(smallest, to_beat) * 0.500005  # Half, and a margin for rounding.
        for axis in range(width_of(blocks)):
            apart = absolute(group(places, axis, first) - places[axis, central])
            slack += apart * blocks.boxes[block, REACH, axis]
        # Padding lies at infinity, where the difference is NaN and so fails the test.
        possible |= bits(group(gaps, first) * 0.5 - slack <= 0) << np.uint64(first % 64)
        # A whole word is listed at a time, since the end of this loop cannot be predicted.
        if (first + GROUP) % 64 == 0 or first + GROUP >= k:
            while possible:
                candidates[listed] = first // 64 * 64 + lowest_bit(possible)
                possible &= possible - np.uint64(1)
                listed += 1
    return listed


@inlined
def squared_distances(blocks: Blocks, block: int, places: ndarray, centre: int) -> Lanes:
    """Return the squared distances of a block's points from `places[:, centre]`."""
    offset = row(blocks.values, block, 0) - places[0, centre]
    squared = offset * offset
    for axis in range(1, width_of(blocks)):
        offset = row(blocks.values, block, axis) - places[axis, centre]
        squared += offset * offset
    return squared


@inlined
def nearest_listed(
    blocks: Blocks, block: int, centres: Centres, listed: int, ceiling: Lanes
) -> tuple[Lanes, Lanes]:
    """Return each point's nearest among the first `listed` candidates, and its squared distance.

    The first of any tie wins. A point with none nearer than its `ceiling` gets `NO_LABEL`.
    """
    labels = repeated(ceiling, NO_LABEL)
    smallest = ceiling
    for entry in range(listed):
        centre = centres.candidates[entry]
        squared = squared_distances(blocks, block, centres.places, centre)
        labels = where(squared < smallest, centre, labels)
        smallest = minimum(squared, smallest)
    return labels, smallest


@kernel
def assign(
    blocks: Blocks, positions: ndarray, centres: Centres, labels: ndarray, squared: ndarray
) -> None:
    """Fill `labels` and `squared`, by `[block, point]`: nearest centres and squared distances."""
    place(positions, centres)
    for block in range(len(blocks.values)):
        listed = list_candidates(blocks, block, centres, len(positions))
        unbounded = repeated(row(squared, block), np.inf)
        nearest, smallest = nearest_listed(blocks, block, centres, listed, unbounded)
        store(labels, where(nearest == NO_LABEL, 0, nearest), block)  # Too far away to measure.
        store(squared, smallest, block)
