"""A swap search: take a centre from where it is little missed to where the error is high."""

import math
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.core.kernels.blocks import Blocks, aligned, width_of
from glscluster.core.kernels.kmeans import (
    NO_SHAKES,
    Clusters,
    clusters_at,
    draw_point,
    lloyd,
)
from glscluster.core.kernels.nearest import NO_LABEL, place, squared_distances
from glscluster.jit.compiling import inlined, kernel
from glscluster.jit.lanes import BLOCK, lowest_bit, repeated, row, store, total, where

NEIGHBOURS = 24  # How many clusters settle again after a swap.
MAX_STEPS = 40  # Lloyd's steps after a swap.
TOLERANCE = 3e-4  # The relative gain at which those stop.
MIN_GAIN = 1e-6  # A swap must save this share of its neighbourhood's error. Less may be rounding.

_ONE = np.uint64(1)


class Neighbourhood(NamedTuple):
    """The clusters around the two ends of a swap, and the blocks that hold their points."""

    clusters: Clusters
    members: ndarray  # Their numbers among all the clusters; first the target, then the one moved.
    gaps: ndarray  # Each member's squared distance from the nearer end.
    visited: ndarray  # The blocks that hold the members' points.
    ceilings: ndarray  # Zero for the other clusters' points, which so join none of these.
    owners: ndarray  # [block, word]: a bit for each cluster with a point there. The last: members.
    masses: ndarray  # The target's error in each block.
    no_shakes: ndarray  # A constant would be read-only, for which `lloyd` would compile again.


def empty_neighbourhood(clusters: Clusters, blocks: Blocks) -> Neighbourhood:
    """Return the unfilled arrays that `try_swaps` needs for these clusters."""
    count = len(blocks.values)
    near = clusters_at(clusters.means[:NEIGHBOURS], blocks)
    return Neighbourhood(
        near,
        np.empty(len(near.means), np.int64),
        np.empty(len(near.means)),
        np.empty(count, np.int64),
        aligned((count, BLOCK), blocks.values.dtype),
        np.empty((count + 1, math.ceil(len(clusters.means) / 64)), np.uint64),
        np.empty(count),
        NO_SHAKES,
    )


@inlined
def _squared_gap(blocks: Blocks, means: ndarray, one: int, other: int) -> float:
    """Return the squared distance between two clusters' means."""
    squared = 0.0
    for axis in range(width_of(blocks)):
        offset = means[one, axis] - means[other, axis]
        squared += offset * offset
    return squared


@inlined
def _choose_ends(blocks: Blocks, clusters: Clusters, draws: ndarray, swap: int) -> tuple[int, int]:
    """Return the cluster whose centre moves, and the target that it moves into.

    Each wins a tournament among clusters picked by `draws[swap, 1:]`: the first is the cheapest to
    merge into another (Ward's cost), and the second has the most error.
    """
    weights = clusters.weights
    k = len(clusters.means)
    moved = target = 0
    lowest = np.inf
    highest = -np.inf
    for entrant in range(1, draws.shape[1], 2):
        one = int(draws[swap, entrant] * k)
        cost = np.inf if weights[one] > 0 else 0.0
        for other in range(k):
            if other != one and weights[other] > 0:
                joint_weight = weights[one] * weights[other] / (weights[one] + weights[other])
                merge_cost = joint_weight * _squared_gap(blocks, clusters.means, one, other)
                cost = merge_cost if merge_cost < cost else cost
        if cost < lowest:
            moved = one
            lowest = cost
        one = int(draws[swap, entrant + 1] * k)
        if clusters.errors[one] > highest:
            target = one
            highest = clusters.errors[one]
    return moved, target


@inlined
def _list_members(
    blocks: Blocks, means: ndarray, moved: int, target: int, near: Neighbourhood
) -> None:
    """Fill `near.members` with the clusters nearest to either end, by an insertion sort."""
    members = near.members
    gaps = near.gaps
    last = len(near.members) - 1
    for cluster in range(len(means)):
        to_moved = _squared_gap(blocks, means, cluster, moved)
        to_target = _squared_gap(blocks, means, cluster, target)
        gap = to_moved if to_moved < to_target else to_target
        if cluster == target:  # The two ends sort first.
            gap = -2.0
        elif cluster == moved:
            gap = -1.0
        if cluster <= last or gap < gaps[last]:
            slot = cluster if cluster < last else last
            while slot and gaps[slot - 1] > gap:
                members[slot] = members[slot - 1]
                gaps[slot] = gaps[slot - 1]
                slot -= 1
            members[slot] = cluster
            gaps[slot] = gap


@inlined
def _set_owner_bits(owners: ndarray, line: int, clusters: ndarray) -> None:
    """Set the bit of each of these clusters in `owners[line]`, and clear the others."""
    for word in range(owners.shape[1]):
        owners[line, word] = 0
    for i in range(len(clusters)):
        if clusters[i] != NO_LABEL:
            owners[line, clusters[i] // 64] |= _ONE << np.uint64(clusters[i] % 64)


@inlined
def _select_member_points(labels: ndarray, ceilings: ndarray, near: Neighbourhood) -> int:
    """Fill `near.visited` with the blocks that hold the members' points; return how many.

    All other points there get a ceiling of zero, so that they join no member.
    """
    owners = near.owners
    count = 0
    for block in range(len(labels)):
        member_ceilings = repeated(row(ceilings, block), 0.0)
        is_visited = False
        for word in range(owners.shape[1]):
            present = owners[block, word] & owners[len(labels), word]
            while present:
                is_member = row(labels, block) == 64 * word + lowest_bit(present)
                member_ceilings = where(is_member, row(ceilings, block), member_ceilings)
                is_visited = True
                present &= present - _ONE
        if is_visited:
            store(near.ceilings, member_ceilings, block)
            near.visited[count] = block
            count += 1
    return count


@inlined
def _copy_cluster(source: Clusters, one: int, destination: Clusters, other: int) -> None:
    """Copy the mean, weight and error of `source`'s cluster `one` to `destination`'s `other`."""
    destination.weights[other] = source.weights[one]
    destination.errors[other] = source.errors[one]
    for axis in range(source.means.shape[1]):
        destination.means[other, axis] = source.means[one, axis]


@kernel
def try_swaps(
    blocks: Blocks,
    weights: ndarray,
    ceilings: ndarray,
    clusters: Clusters,
    near: Neighbourhood,
    draws: ndarray,
    max_passes: float,
) -> float:
    """Try a swap for each row of `draws`, on clusters that Lloyd's steps have settled.

    Only the clusters around its two ends settle again, and it is undone unless their error falls.
    Returns the passes over the points that all this came to, at most `max_passes`.
    """
    labels = clusters.labels[:-1]
    members = near.members
    local = near.clusters
    for block in range(len(labels)):
        _set_owner_bits(near.owners, block, labels[block])
    passes = 0.0
    for swap in range(len(draws)):
        if max_passes - passes < 1:
            break
        moved, target = _choose_ends(blocks, clusters, draws, swap)
        if clusters.errors[target] <= 0:
            continue
        _list_members(blocks, clusters.means, moved, target, near)
        error = 0.0
        for slot in range(len(members)):
            _copy_cluster(clusters, members[slot], local, slot)
            error += local.errors[slot]

        # The centre goes to a point of the target's, drawn by its share of the error.
        place(local.means, local.centres)
        for block in range(len(labels)):
            near.masses[block] = 0
            if near.owners[block, target // 64] >> np.uint64(target % 64) & _ONE:
                squared = squared_distances(blocks, block, local.centres.places, 0)
                squared = where(row(labels, block) == target, squared, 0)
                store(near.ceilings, squared, block)
                near.masses[block] = total(row(weights, block) * squared)
        block, i = draw_point(near.masses, weights, near.ceilings, draws[swap, 0])
        for axis in range(width_of(blocks)):
            local.means[int(moved != target), axis] = blocks.values[block, axis, i]

        # The neighbourhood settles, and is kept only if its error has fallen.
        _set_owner_bits(near.owners, len(labels), members)
        visited = near.visited[: _select_member_points(labels, ceilings, near)]
        max_steps = int(max_passes - passes) if max_passes - passes < MAX_STEPS else MAX_STEPS
        steps, new_error = lloyd(
            blocks,
            weights,
            near.ceilings,
            visited,
            local,
            near.no_shakes,
            max_steps,
            np.float64(TOLERANCE),
            error,
        )
        passes += steps * len(visited) / len(labels)
        if new_error < error * (1 - MIN_GAIN):
            for slot in range(len(members)):
                _copy_cluster(local, slot, clusters, members[slot])
            for position in range(len(visited)):
                block = visited[position]
                for i in range(BLOCK):
                    if near.ceilings[block, i] > 0:
                        slot = local.labels[block, i]
                        labels[block, i] = NO_LABEL if slot == NO_LABEL else members[slot]
                _set_owner_bits(near.owners, block, labels[block])
    return passes
