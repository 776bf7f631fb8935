"""Lloyd's k-means steps, with momentum."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.core.kernels.blocks import MIDDLE, Blocks, aligned, width_of
from glscluster.core.kernels.nearest import (
    Centres,
    empty_centres,
    list_candidates,
    nearest_listed,
    place,
)
from glscluster.jit.compiling import inlined, kernel
from glscluster.jit.lanes import (
    BLOCK,
    GROUP,
    Lanes,
    bits,
    fold,
    group,
    repeated,
    row,
    store,
    total,
    where,
)

MOMENTUM = 0.7  # The share of its last move by which a centre overshoots its mean.
PATIENCE = 6  # In steps.
NO_MOMENTS = np.empty((0, 0))
NO_SHAKES = np.empty((0, 0, 0))

# The rows of a cluster's sums. The offsets have one for each axis.
WEIGHT = 0
ERROR = 1
OFFSETS = 2


class Clusters(NamedTuple):
    """What Lloyd's steps work on and leave behind."""

    means: ndarray  # [cluster, axis], float64
    weights: ndarray
    errors: ndarray  # Summed squared distances from the means.
    labels: ndarray  # [block, point]
    sums: ndarray  # [cluster, row, lane], each about the centre, where float32 is exact enough.
    centres: Centres


def clusters_at(positions: ndarray, blocks: Blocks) -> Clusters:
    """Return clusters with their means at `positions`, and all else unfilled."""
    k, width = positions.shape
    dtype = blocks.values.dtype
    return Clusters(
        np.array(positions, float, order="C"),
        np.zeros(k),
        np.zeros(k),
        aligned((len(blocks.values), BLOCK), np.int32),
        aligned((k, OFFSETS + width, GROUP), dtype),
        empty_centres(k, width, dtype),
    )


@inlined
def add_to(sums: ndarray, cluster: int, term: int, values: Lanes) -> None:
    """Add a block's `values` to the partial sums `sums[cluster, term]`."""
    store(sums, group(sums, cluster, term) + fold(values), cluster, term)


@inlined
def clear(sums: ndarray) -> None:
    """Set all the partial sums to zero."""
    for cluster in range(len(sums)):
        for term in range(sums.shape[1]):
            store(sums, repeated(group(sums, cluster, term), 0.0), cluster, term)


@kernel
def sum_blocks(blocks: Blocks, weights: ndarray, moments: ndarray) -> None:
    """Fill `moments[block]` with its weight, its squared error about its mean, and that mean."""
    for block in range(len(moments)):
        weight = np.float64(total(row(weights, block)))
        error = 0.0
        for axis in range(width_of(blocks)):
            middle = blocks.boxes[block, MIDDLE, axis]
            offsets = row(blocks.values, block, axis) - middle
            shift = total(row(weights, block) * offsets) / weight if weight > 0 else 0.0
            offsets = offsets - shift
            error += total(row(weights, block) * offsets * offsets)
            moments[block, OFFSETS + axis] = middle + shift
        moments[block, WEIGHT] = weight
        moments[block, ERROR] = error


@inlined
def _add_whole(
    blocks: Blocks, moments: ndarray, block: int, clusters: Clusters, cluster: int
) -> float:
    """Add a block to a cluster's sums, an equal part to each lane. Returns that of its error."""
    sums = clusters.sums
    weight = moments[block, WEIGHT] / GROUP
    error = moments[block, ERROR] / GROUP
    for axis in range(width_of(blocks)):
        offset = moments[block, OFFSETS + axis] - clusters.centres.places[axis, cluster]
        error += weight * offset * offset
        term = OFFSETS + axis
        store(sums, group(sums, cluster, term) + weight * offset, cluster, term)
    store(sums, group(sums, cluster, WEIGHT) + weight, cluster, WEIGHT)
    store(sums, group(sums, cluster, ERROR) + error, cluster, ERROR)
    return error


@inlined
def _shake(clusters: Clusters, offsets: ndarray) -> None:
    """Put each centre at its mean, plus its row of `offsets` times its cluster's radius."""
    for cluster in range(len(offsets)):
        error = clusters.errors[cluster]
        weight = clusters.weights[cluster]
        radius = np.sqrt(error / weight) if error > 0 and weight > 0 else 0.0
        for axis in range(offsets.shape[1]):
            moved = clusters.means[cluster, axis] + radius * offsets[cluster, axis]
            clusters.centres.places[axis, cluster] = moved


@kernel
def lloyd(
    blocks: Blocks,
    weights: ndarray,
    ceilings: ndarray,
    visited: ndarray,
    moments: ndarray,
    clusters: Clusters,
    shakes: ndarray,
    max_steps: int,
    tolerance: float,
    to_beat: float,
) -> tuple[int, float]:
    """Take Lloyd's steps on the `visited` blocks. Returns how many, and the final error.

    A point joins no cluster that is further than its ceiling, which then is its error. The steps
    end when no label changes, at `max_steps`, when one gains less than `tolerance` of the error,
    or when `PATIENCE` more like the last would not bring the error below `to_beat`. Before any of
    that, a step is taken for each of the `shakes`, which then moves each centre by so many radii.
    With the `moments` from `sum_blocks`, which allow no ceilings, a block that lies within one
    cluster is added whole.
    """
    means = clusters.means
    sums = clusters.sums
    centres = clusters.centres
    place(means, centres)
    error = np.inf
    momentum = 0.0
    steps = 0
    while steps < max_steps:
        steps += 1

        # Give each point to its nearest centre, and add up each cluster's points.
        clear(sums)
        changed = np.uint64(0)
        errors = group(sums, 0, ERROR)
        for position in range(len(visited)):
            block = visited[position]
            listed = list_candidates(blocks, block, centres, len(means))
            if len(moments) and listed == 1:
                labels = repeated(row(weights, block), centres.candidates[0])
                changed |= bits(labels != row(clusters.labels, block))
                store(clusters.labels, labels, block)
                errors += _add_whole(blocks, moments, block, clusters, centres.candidates[0])
                continue
            labels, squared = nearest_listed(blocks, block, centres, listed, row(ceilings, block))
            changed |= bits(labels != row(clusters.labels, block))
            store(clusters.labels, labels, block)
            errors += fold(row(weights, block) * squared)
            for entry in range(listed):
                cluster = centres.candidates[entry]
                if bits(labels == cluster):
                    share = where(labels == cluster, row(weights, block), 0)
                    add_to(sums, cluster, WEIGHT, share)
                    add_to(sums, cluster, ERROR, share * squared)
                    for axis in range(width_of(blocks)):
                        offset = row(blocks.values, block, axis) - centres.places[axis, cluster]
                        add_to(sums, cluster, OFFSETS + axis, share * offset)

        # Move each centre to its mean and, with momentum, somewhat beyond.
        previous = error
        error = np.float64(total(errors))
        was_plain = momentum == 0
        for cluster in range(len(means)):
            weight = clusters.weights[cluster] = total(group(sums, cluster, WEIGHT))
            saved = 0.0  # The error that moving to the mean removes.
            for axis in range(width_of(blocks) if weight > 0 else 0):
                move = total(group(sums, cluster, OFFSETS + axis)) / np.float64(weight)
                saved += weight * move * move
                mean = centres.places[axis, cluster] + move
                centres.places[axis, cluster] = mean + MOMENTUM * (mean - means[cluster, axis])
                means[cluster, axis] = mean
            clusters.errors[cluster] = total(group(sums, cluster, ERROR)) - saved
            error -= saved

        # Shake, stop, or choose the next step's momentum.
        if steps <= len(shakes):
            _shake(clusters, shakes[steps - 1])
            error = np.inf
            continue
        gain = previous - error
        is_first = previous == np.inf
        if not is_first and was_plain and (not changed or (tolerance > 0 and gain <= 0)):
            break
        if gain > 0 and (gain < tolerance * error or error - to_beat > PATIENCE * gain):
            break
        # After an overshoot or a standstill, a plain step shows whether anything is left to gain.
        momentum = MOMENTUM if not is_first and changed and gain > 0 else 0.0
        if not momentum:
            place(means, centres)
    return steps, error
