"""Lloyd's k-means steps, with momentum."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.core.kernels.blocks import Blocks, aligned, width_of
from glscluster.core.kernels.nearest import (
    Centres,
    list_candidates,
    nearest_listed,
    place,
    room_for_centres,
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

MOMENTUM = 0.7
PATIENCE = 6
NO_SHAKES = np.empty((0, 0, 0))
WEIGHT, ERROR, OFFSETS = 0, 1, 2  # The rows of a cluster's sums; the offsets have one an axis.


class Clusters(NamedTuple):
    """What Lloyd's steps work on and leave behind."""

    means: ndarray  # [cluster, axis], float64
    weights: ndarray
    errors: ndarray  # About the means.
    labels: ndarray  # [block, point]
    sums: ndarray  # [cluster, row, lane], each about the centre, where float32 is exact enough.
    centres: Centres


def clusters_at(positions: ndarray, blocks: Blocks) -> Clusters:
    (k, width), dtype = positions.shape, blocks.values.dtype
    return Clusters(
        np.array(positions, float, order="C"),
        np.zeros(k),
        np.zeros(k),
        aligned((len(blocks.values), BLOCK), np.int32),
        aligned((k, OFFSETS + width, GROUP), dtype),
        room_for_centres(k, width, dtype),
    )


@inlined
def add_to(sums: ndarray, cluster: int, term: int, values: Lanes) -> None:
    store(sums, group(sums, cluster, term) + fold(values), cluster, term)


@inlined
def clear(sums: ndarray) -> None:
    for cluster in range(len(sums)):
        for term in range(sums.shape[1]):
            store(sums, repeated(group(sums, cluster, term), 0.0), cluster, term)


@inlined
def _shake(clusters: Clusters, offsets: ndarray) -> None:
    for cluster in range(len(offsets)):
        error, weight = clusters.errors[cluster], clusters.weights[cluster]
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
    clusters: Clusters,
    shakes: ndarray,
    limit: int,
    tolerance: float,
    to_beat: float,
) -> tuple[int, float]:
    """Step on the `visited` blocks; returns how many steps were taken, and the error.

    A point joins no cluster that is further than its ceiling, which then is its error. The steps
    end when no label changes, at `limit`, when one gains less than `tolerance` of the error, or
    when `PATIENCE` more like the last would not bring the error below `to_beat`. Before any of
    that, a step is taken for each of the `shakes`, which then moves each centre by so many radii.
    """
    means, sums, centres = clusters.means, clusters.sums, clusters.centres
    place(means, centres)
    error, momentum, steps = np.inf, 0.0, 0
    while steps < limit:
        steps += 1
        clear(sums)
        changed, errors = np.uint64(0), group(sums, 0, ERROR)
        for position in range(len(visited)):
            block = visited[position]
            listed = list_candidates(blocks, block, centres, len(means))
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

        previous, error, was_plain = error, np.float64(total(errors)), momentum == 0
        for cluster in range(len(means)):
            weight = clusters.weights[cluster] = total(group(sums, cluster, WEIGHT))
            saved = 0.0
            for axis in range(width_of(blocks) if weight > 0 else 0):
                move = total(group(sums, cluster, OFFSETS + axis)) / np.float64(weight)
                saved += weight * move * move
                mean = centres.places[axis, cluster] + move
                centres.places[axis, cluster] = mean + MOMENTUM * (mean - means[cluster, axis])
                means[cluster, axis] = mean
            clusters.errors[cluster] = total(group(sums, cluster, ERROR)) - saved
            error -= saved

        if steps <= len(shakes):
            _shake(clusters, shakes[steps - 1])
            error = np.inf
            continue
        gain, is_first = previous - error, previous == np.inf
        if not is_first and was_plain and (not changed or (tolerance > 0 and gain <= 0)):
            break
        if gain > 0 and (gain < tolerance * error or error - to_beat > PATIENCE * gain):
            break
        # After an overshoot or a standstill, a plain step shows whether anything is left to gain.
        momentum = MOMENTUM if not is_first and changed and gain > 0 else 0.0
        if not momentum:
            place(means, centres)
    return steps, error
