"""Points laid out for the distance kernels: in blocks of neighbours, each with its bounding box."""

import ctypes
import math
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.jit.compiling import inlined, kernel
from glscluster.jit.lanes import BLOCK, least, row, store

# A bounding box is its middle, and its reach from there along each axis.
MIDDLE = 0
REACH = 1

CACHE_LINE = 64
SAME_ORDER = np.empty(0, np.int64)  # The order in which `lay_out` leaves rows as they are.


class Blocks(NamedTuple):
    """Points in blocks of `BLOCK`, with a bounding box for each block."""

    values: ndarray  # [block, axis, point]. The last block is padded with its last point.
    boxes: ndarray  # [block, MIDDLE or REACH, axis]
    axes: tuple[int, ...]  # From `axes_for`: three long for colours, and otherwise empty.


def axes_for(width: int) -> tuple[int, ...]:
    """Return a tuple that tells a kernel, by its length, whether there are three features.

    numba compiles for a tuple's length, so colours get unrolled loops and the rest share one.
    """
    return (0, 1, 2) if width == 3 else ()


def empty_blocks(count: int, width: int, dtype: Any) -> Blocks:
    """Return unfilled blocks for `count` points of `width` features."""
    blocks = math.ceil(count / BLOCK)
    boxes = np.empty((blocks, 2, width), dtype)
    return Blocks(aligned((blocks, width, BLOCK), dtype), boxes, axes_for(width))


def aligned(shape: tuple[int, ...], dtype: Any) -> ndarray:
    """Return an empty array that starts on a cache line; a row across two loads half as fast."""
    buffer = np.empty(math.prod(shape) + CACHE_LINE, dtype)
    address = ctypes.addressof(ctypes.c_char.from_buffer(buffer))  # `buffer.ctypes` is slower.
    return np.ndarray(shape, dtype, buffer, -address % CACHE_LINE)


@inlined
def width_of(blocks: Blocks) -> int:
    """Return the number of features, as a compile-time constant for colours."""
    return len(blocks.axes) or blocks.values.shape[1]


@kernel
def lay_out(rows: ndarray, order: ndarray, origin: ndarray, factor: float, blocks: Blocks) -> None:
    """Fill the blocks with `(rows - origin) * factor`, worked out in float64, in `order` if any."""
    last = len(rows) - 1
    width = width_of(blocks)
    flat = rows.flat  # For colours this has a constant stride, which loads twice as fast.
    for block in range(len(blocks.values)):
        if not len(order) and (block + 1) * BLOCK <= last:  # The usual case, which vectorises.
            for axis in range(width):
                shift = origin[axis]
                for i in range(BLOCK):
                    value = flat[np.uint64((block * BLOCK + i) * width + axis)]
                    blocks.values[block, axis, i] = (value - shift) * factor
            continue
        for i in range(BLOCK):
            point = block * BLOCK + i if block * BLOCK + i < last else last
            source = np.uint64(order[np.uint64(point)] if len(order) else point)
            for axis in range(width):
                blocks.values[block, axis, i] = (rows[source, axis] - origin[axis]) * factor


@kernel
def bound(blocks: Blocks) -> None:
    """Fill in each block's bounding box."""
    for block in range(len(blocks.values)):
        for axis in range(width_of(blocks)):
            values = row(blocks.values, block, axis)
            low = least(values)
            high = -least(0 - values)
            blocks.boxes[block, MIDDLE, axis] = (low + high) / 2
            # A little over half the width, to cover the rounding of the middle.
            blocks.boxes[block, REACH, axis] = (high - low) * 0.5001 + abs(low + high) * 1e-7


@kernel
def project(values: ndarray, basis: ndarray, projected: ndarray) -> None:
    """Fill the blocks `projected` with the points' coordinates along each row of `basis`."""
    for block in range(len(values)):
        for component in range(len(basis)):
            along = row(values, block, 0) * basis[component, 0]
            for axis in range(1, values.shape[1]):
                along += row(values, block, axis) * basis[component, axis]
            store(projected, along, block, component)
