"""Putting points in order along a space-filling curve, so that neighbours lie together."""

import numpy as np
from numpy import ndarray

from glscluster.core.components import principal_axes
from glscluster.core.kernels.blocks import AS_THEY_ARE, empty_blocks, lay_out, project
from glscluster.core.kernels.curve import AXIS_BITS, interleave
from glscluster.core.points import Frame, Points, spread_over
from glscluster.jit.lanes import BLOCK
from glscluster.parallel.threads import thread_map

CODE_BITS = 32
MOST_AXES = 24
SAMPLE = 1024
TAIL = 0.004  # The share at either end of an axis that does not stretch it.


def order_along_a_curve(points: Points, frame: Frame) -> tuple[ndarray, ndarray]:
    """The points' numbers in that order, and their codes.

    The curve is a Z through the principal components. Each bit halves the side that is longest.
    """
    size = SAMPLE if points.width <= 2 * MOST_AXES else SAMPLE // 4
    sample = frame.inward(points.rows.take(spread_over(len(points), size), axis=0))
    tame = sample.clip(*_ends(sample))
    middle = tame.mean(axis=0)
    _, axes = principal_axes(tame - middle, np.ones(len(tame)), MOST_AXES)
    low, high = _ends(sample @ axes.T)
    sides = np.maximum(1.3 * (high - low), 1e-9 * (high - low).max() + 1e-30)
    lengths = sides[:, None] / 2.0 ** np.arange(AXIS_BITS)
    axis_of_bit, depths = np.divmod(
        np.argsort(-lengths.ravel(), kind="stable")[:CODE_BITS], AXIS_BITS
    )
    used, axis_of_bit = np.unique(axis_of_bit, return_inverse=True)
    corner = frame.outward(middle + ((low + high - sides) / 2 - axes @ middle)[used] @ axes[used])
    basis = (axes / sides[:, None])[used]
    bits = axis_of_bit.astype(np.uint32), (AXIS_BITS - 1 - depths).astype(np.uint32)

    def code(part: slice) -> ndarray:
        rows = points.rows[part]
        blocks = empty_blocks(len(rows), points.width, np.float32)
        lay_out(rows, AS_THEY_ARE, corner, frame.factor, blocks)
        shares = empty_blocks(len(rows), len(basis), np.float32).values
        project(blocks.values, basis, shares)
        codes = np.zeros((len(shares), BLOCK), np.uint32)
        interleave(shares, *bits, np.empty((len(basis), BLOCK), np.uint32), codes)
        return codes.ravel()[: len(rows)]

    # Sorting codes with the numbers in their low bits is several times quicker than `argsort`.
    keys = np.concatenate(thread_map(code, points.chunks())).astype(np.int64) << 31
    keys |= np.arange(len(points))
    keys.sort()
    return keys & 2**31 - 1, (keys >> 31).astype(np.uint32)


def _ends(sample: ndarray) -> tuple[ndarray, ndarray]:
    ordered, tail = np.sort(sample, axis=0), int(TAIL * len(sample))
    return ordered[tail], ordered[-1 - tail]
