"""Greedy k-means++."""

import numpy as np
from numpy import ndarray

from glscluster.core.kernels.blocks import MIDDLE, REACH, Blocks, width_of
from glscluster.core.kernels.nearest import squared_distances
from glscluster.jit.compiling import inlined, kernel
from glscluster.jit.lanes import BLOCK, least, lesser, row, store, total


@inlined
def draw_point(masses: ndarray, weights: ndarray, errors: ndarray, uniform: float) -> tuple:
    """A block and a point in it, by weight times error. `masses` holds each block's total."""
    whole = 0.0
    for block in range(len(masses)):
        whole += masses[block]
    left, block = uniform * whole, 0
    while block < len(masses) - 1 and left >= masses[block]:
        left -= masses[block]
        block += 1
    i = 0
    while i < BLOCK - 1 and left >= weights[block, i] * errors[block, i]:
        left -= weights[block, i] * errors[block, i]
        i += 1
    return block, i


@inlined
def _to_box(blocks: Blocks, block: int, places: ndarray, centre: int) -> float:
    squared = 0.0
    for axis in range(width_of(blocks)):
        offset = abs(blocks.boxes[block, MIDDLE, axis] - places[axis, centre])
        beyond = offset - blocks.boxes[block, REACH, axis]
        squared += beyond * beyond if beyond > 0 else 0.0
    return squared


@kernel
def seed_centres(
    blocks: Blocks,
    weights: ndarray,
    errors: ndarray,
    draws: ndarray,
    places: ndarray,
    masses: ndarray,
    worst: ndarray,
) -> None:
    """Fill `places[axis, centre]`: each centre is the best of a row of `draws`.

    `errors` start as the points' ceilings, which must be finite. `places` has one spare column;
    `masses` and `worst` are room for each block's total and largest error.
    """
    trial = len(draws)
    for block in range(len(masses)):
        masses[block], worst[block] = total(row(weights, block) * row(errors, block)), np.inf
    for centre in range(len(draws)):
        best_gain = -1.0
        for attempt in range(draws.shape[1] if centre else 1):
            drawn, i = draw_point(masses, weights, errors, draws[centre, attempt])
            for axis in range(width_of(blocks)):
                places[axis, trial] = blocks.values[drawn, axis, i]
            gain = 0.0
            for block in range(len(masses)):
                if _to_box(blocks, block, places, trial) < worst[block]:
                    before = row(errors, block)
                    after = lesser(squared_distances(blocks, block, places, trial), before)
                    gain += total(row(weights, block) * (before - after))
            if gain > best_gain:
                best_gain = gain
                for axis in range(width_of(blocks)):
                    places[axis, centre] = places[axis, trial]

        for block in range(len(masses)):
            if _to_box(blocks, block, places, centre) < worst[block]:
                after = lesser(squared_distances(blocks, block, places, centre), row(errors, block))
                store(errors, after, block)
                masses[block], worst[block] = total(row(weights, block) * after), -least(0 - after)
