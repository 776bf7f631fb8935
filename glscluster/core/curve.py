"""Putting points in order along a space-filling curve, so that neighbours lie together."""

import numpy as np
from numpy import ndarray

from glscluster.core.components import principal_axes
from glscluster.core.kernels.blocks import SAME_ORDER, empty_blocks, lay_out, project
from glscluster.core.kernels.cells import AXIS_BITS, interleave
from glscluster.core.points import Frame, Points, spread_over
from glscluster.jit.lanes import BLOCK
from glscluster.parallel.threads import thread_map

CODE_BITS = 32
INDEX_BITS = 31
MAX_AXES = 24
SAMPLE_SIZE = 1024  # Of the points that the curve's box is fitted to.
TAIL = 0.004  # The share of the points, at either end of an axis, that does not stretch the box.
BOX_MARGIN = 1.3  # The box is this many times as wide as the rest.


def order_along_a_curve(points: Points, frame: Frame) -> tuple[ndarray, ndarray]:
    """Return the points' indices in order along a Z-shaped curve, and their ascending codes.

    The curve fills a box along the principal axes. Each bit of a code halves the longest side.
    """
    mean, axes, low, high = _principal_box(points, frame)
    sides = np.maximum(BOX_MARGIN * (high - low), 1e-9 * (high - low).max() + 1e-30)

    halved_sides = sides[:, None] / 2.0 ** np.arange(AXIS_BITS)
    longest = np.argsort(-halved_sides.ravel(), kind="stable")[:CODE_BITS]
    axis_of_bit, depth_of_bit = np.divmod(longest, AXIS_BITS)
    used, axis_of_bit = np.unique(axis_of_bit, return_inverse=True)
    axis_of_bit = axis_of_bit.astype(np.uint32)
    shift_of_bit = (AXIS_BITS - 1 - depth_of_bit).astype(np.uint32)

    # From this corner and along this basis, the box runs from 0 to 1.
    corner = frame.outward(mean + ((low + high - sides) / 2 - axes @ mean)[used] @ axes[used])
    basis = (axes / sides[:, None])[used]

    def codes_of(part: slice) -> ndarray:
        rows = points.rows[part]
        blocks = empty_blocks(len(rows), points.width, np.float32)
        lay_out(rows, SAME_ORDER, corner, frame.factor, blocks)
        shares = empty_blocks(len(rows), len(basis), np.float32).values
        project(blocks.values, basis, shares)
        codes = np.zeros((len(shares), BLOCK), np.uint32)
        levels = np.empty((len(basis), BLOCK), np.uint32)
        interleave(shares, axis_of_bit, shift_of_bit, levels, codes)
        return codes.ravel()[: len(rows)]

    # Sorting codes with the indices in their low bits is several times quicker than `argsort`.
    keys = np.concatenate(thread_map(codes_of, points.chunks())).astype(np.int64) << INDEX_BITS
    keys |= np.arange(len(points))
    keys.sort()
    return keys & (2**INDEX_BITS - 1), (keys >> INDEX_BITS).astype(np.uint32)


def _principal_box(points: Points, frame: Frame) -> tuple[ndarray, ndarray, ndarray, ndarray]:
    """Return a sample's mean, its principal axes, and its low and high ends along those."""
    size = SAMPLE_SIZE if points.width <= 2 * MAX_AXES else SAMPLE_SIZE // 4
    sample = frame.inward(points.rows.take(spread_over(len(points), size), axis=0))
    clipped = sample.clip(*_trimmed_range(sample))
    mean = clipped.mean(axis=0)
    _, axes = principal_axes(clipped - mean, np.ones(len(clipped)), MAX_AXES)
    low, high = _trimmed_range(sample @ axes.T)
    return mean, axes, low, high


def _trimmed_range(sample: ndarray) -> tuple[ndarray, ndarray]:
    """Return each column's lowest and highest value, leaving out `TAIL` at either end."""
    ordered = np.sort(sample, axis=0)
    tail = int(TAIL * len(sample))
    return ordered[tail], ordered[-1 - tail]
