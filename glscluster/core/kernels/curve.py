"""Codes along a Z-shaped curve, for points of any width."""

import numpy as np
from numpy import ndarray

from glscluster.jit.compiling import kernel
from glscluster.jit.lanes import BLOCK

AXIS_BITS = 20


@kernel
def interleave(
    shares: ndarray, axis_of_bit: ndarray, shift_of_bit: ndarray, steps: ndarray, codes: ndarray
) -> None:
    """Code `shares[block, axis, point]`, which run from 0 to 1 across each axis.

    From the top, each bit of a code is one bit of one axis. `steps` is room for a block.
    """
    last_step = np.float32(2**AXIS_BITS - 1)
    for block in range(len(shares)):
        for axis in range(shares.shape[1]):
            for i in range(BLOCK):
                step = shares[block, axis, i] * last_step
                step = step if step < last_step else last_step
                steps[axis, i] = np.int32(step if step > 0 else np.float32(0))
        for bit in range(len(axis_of_bit)):
            axis, shift = axis_of_bit[bit], shift_of_bit[bit]
            for i in range(BLOCK):
                codes[block, i] = codes[block, i] << 1 | np.uint32(steps[axis, i] >> shift) & 1
