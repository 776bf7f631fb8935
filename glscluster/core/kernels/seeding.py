"""Greedy k-means++."""

import numpy as np
from numpy import ndarray

from glscluster.core.kernels.blocks import MIDDLE, REACH, Blocks, width_of
from glscluster.core.kernels.nearest import squared_distances
from glscluster.jit.compiling import inlined, kernel
from glscluster.jit.lanes import BLOCK, least, lesser, row, store, total


@inlined
def draw_point(masses: ndarray, weights: ndarray, errors: ndarray, uniform: float) -> tuple:
    """Draw a point in proportion to weight times error. Returns its block and its place there.

    `masses` holds each block's total of that product, and `uniform` is a random number below 1.
    """
    total_mass = 0.0
    for block in range(len(masses)):
        total_mass += masses[block]
    remaining = uniform * total_mass
    block = 0
    while block < len(masses) - 1 and remaining >= masses[block]:
        remaining -= masses[block]
        block += 1
    i = 0
    while i < BLOCK - 1 and remaining >= weights[block, i] * errors[block, i]:
        remaining -= weights[block, i] * errors[block, i]
        i += 1
    return block, i


@inlined
def _to_box(blocks: Blocks, block: int, places: ndarray, centre: int) -> float:
    """Return the squared distance from `places[:, centre]` to a block's bounding box."""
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
    """Fill `places[axis, centre]`. Each centre is the best of the points that its `draws` pick.

    `errors` start as the points' greatest possible squared distances, which must be finite.
    `places` has one spare column, for trials. `masses` and `worst` are scratch arrays for each
    block's total and largest error.
    """
    trial = len(draws)
    for block in range(len(masses)):
        masses[block] = total(row(weights, block) * row(errors, block))
        worst[block] = np.inf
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
                masses[block] = total(row(weights, block) * after)
                worst[block] = -least(0 - after)
