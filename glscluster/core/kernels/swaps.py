"""A swap search: take a centre from where it is little missed to where the error is high."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.core.kernels.blocks import Blocks, aligned, width_of
from glscluster.core.kernels.lloyd import NO_SHAKES, Clusters, clusters_at, lloyd
from glscluster.core.kernels.nearest import NO_LABEL, place, squared_distances
from glscluster.core.kernels.seeding import draw_point
from glscluster.jit.compiling import inlined, kernel
from glscluster.jit.lanes import BLOCK, lowest_bit, repeated, row, store, total, where

NEIGHBOURS = 24  # How many clusters settle again after a swap,
MOST_STEPS = 40  # in how many steps at most,
TOLERANCE = 1e-4  # and down to what relative gain.

_ONE = np.uint64(1)


class Neighbourhood(NamedTuple):
    """The clusters around the two ends of a swap, and the blocks that hold their points."""

    clusters: Clusters
    members: ndarray  # Their numbers among all the clusters; first the target, then the one moved.
    gaps: ndarray
    visited: ndarray
    ceilings: ndarray  # Zero for the other clusters' points, which so join none of these.
    owners: ndarray  # [block, word]: a bit for each cluster with a point there. The last: members.
    masses: ndarray
    no_shakes: ndarray  # A constant would be read-only, for which `lloyd` would compile again.


def room_for_swaps(clusters: Clusters, blocks: Blocks) -> Neighbourhood:
    count, near = len(blocks.values), clusters_at(clusters.means[:NEIGHBOURS], blocks)
    return Neighbourhood(
        near,
        np.empty(len(near.means), np.int64),
        np.empty(len(near.means)),
        np.empty(count, np.int64),
        aligned((count, BLOCK), blocks.values.dtype),
        np.empty((count + 1, -(-len(clusters.means) // 64)), np.uint64),
        np.empty(count),
        NO_SHAKES,
    )


@inlined
def _gap(blocks: Blocks, means: ndarray, one: int, other: int) -> float:
    squared = 0.0
    for axis in range(width_of(blocks)):
        offset = means[one, axis] - means[other, axis]
        squared += offset * offset
    return squared


@inlined
def _choose_ends(blocks: Blocks, clusters: Clusters, draws: ndarray, swap: int) -> tuple[int, int]:
    """Two tournaments: the cluster cheapest to merge away (Ward's cost), and that of most error."""
    weights, k = clusters.weights, len(clusters.means)
    moved = target = 0
    lowest, highest = np.inf, -np.inf
    for entrant in range(1, draws.shape[1], 2):
        one = int(draws[swap, entrant] * k)
        cost = np.inf if weights[one] > 0 else 0.0
        for other in range(k):
            if other != one and weights[other] > 0:
                joint = weights[one] * weights[other] / (weights[one] + weights[other])
                merger = joint * _gap(blocks, clusters.means, one, other)
                cost = merger if merger < cost else cost
        if cost < lowest:
            moved, lowest = one, cost
        one = int(draws[swap, entrant + 1] * k)
        if clusters.errors[one] > highest:
            target, highest = one, clusters.errors[one]
    return moved, target


@inlined
def _enlist(blocks: Blocks, means: ndarray, moved: int, target: int, near: Neighbourhood) -> None:
    """Fill `near.members` with the clusters nearest to either end, by an insertion sort."""
    members, gaps, last = near.members, near.gaps, len(near.members) - 1
    for cluster in range(len(means)):
        to_moved, gap = _gap(blocks, means, cluster, moved), _gap(blocks, means, cluster, target)
        gap = to_moved if to_moved < gap else gap
        gap = -2.0 if cluster == target else -1.0 if cluster == moved else gap
        if cluster <= last or gap < gaps[last]:
            slot = cluster if cluster < last else last
            while slot and gaps[slot - 1] > gap:
                members[slot], gaps[slot] = members[slot - 1], gaps[slot - 1]
                slot -= 1
            members[slot], gaps[slot] = cluster, gap


@inlined
def _mark(owners: ndarray, line: int, clusters: ndarray) -> None:
    for word in range(owners.shape[1]):
        owners[line, word] = 0
    for i in range(len(clusters)):
        if clusters[i] != NO_LABEL:
            owners[line, clusters[i] // 64] |= _ONE << np.uint64(clusters[i] % 64)


@inlined
def _open_members_blocks(labels: ndarray, ceilings: ndarray, near: Neighbourhood) -> int:
    """List the blocks that hold the members' points, and let only those points move."""
    owners, count = near.owners, 0
    for block in range(len(labels)):
        opened, is_visited = repeated(row(ceilings, block), 0.0), False
        for word in range(owners.shape[1]):
            present = owners[block, word] & owners[len(labels), word]
            while present:
                is_member = row(labels, block) == 64 * word + lowest_bit(present)
                opened, is_visited = where(is_member, row(ceilings, block), opened), True
                present &= present - _ONE
        if is_visited:
            store(near.ceilings, opened, block)
            near.visited[count] = block
            count += 1
    return count


@inlined
def _copy(source: Clusters, one: int, destination: Clusters, other: int) -> None:
    destination.weights[other], destination.errors[other] = source.weights[one], source.errors[one]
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
    allowance: float,
) -> float:
    """Try a swap for each row of `draws`, on clusters that Lloyd's steps have settled.

    Only the clusters around its two ends settle again, and it is undone unless their error falls.
    Returns the passes over the points that all this came to, at most `allowance`.
    """
    labels, members, local = clusters.labels, near.members, near.clusters
    for block in range(len(labels)):
        _mark(near.owners, block, labels[block])
    spent = 0.0
    for swap in range(len(draws)):
        if allowance - spent < 1:
            break
        moved, target = _choose_ends(blocks, clusters, draws, swap)
        if clusters.errors[target] <= 0:
            continue
        _enlist(blocks, clusters.means, moved, target, near)
        error = 0.0
        for slot in range(len(members)):
            _copy(clusters, members[slot], local, slot)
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

        _mark(near.owners, len(labels), members)
        visited = near.visited[: _open_members_blocks(labels, ceilings, near)]
        limit = int(allowance - spent) if allowance - spent < MOST_STEPS else MOST_STEPS
        steps, new_error = lloyd(
            blocks,
            weights,
            near.ceilings,
            visited,
            local,
            near.no_shakes,
            limit,
            np.float64(TOLERANCE),
            error,
        )
        spent += steps * len(visited) / len(labels)
        if new_error < error * (1 - 1e-6):  # Less may be rounding.
            for slot in range(len(members)):
                _copy(local, slot, clusters, members[slot])
            for position in range(len(visited)):
                block = visited[position]
                for i in range(BLOCK):
                    if near.ceilings[block, i] > 0:
                        slot = local.labels[block, i]
                        labels[block, i] = NO_LABEL if slot == NO_LABEL else members[slot]
                _mark(near.owners, block, labels[block])
    return spent
