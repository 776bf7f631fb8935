"""Loops over a small image, which grow superpixels in it and add up what they hold."""

import numpy as np
from numpy import ndarray

from glscluster.jit.compiling import kernel

FREE = -1
WALL = -2
MAX_STEP_COST = 255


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
