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
from glscluster.core.kernels.nearest import NO_LABEL, Centres, place, squared_distances
from glscluster.jit.compiling import inlined, kernel
from glscluster.jit.lanes import (
    BLOCK,
    GROUP,
    Lanes,
    bits,
    group,
    least,
    lowest_bit,
    minimum,
    repeated,
    row,
    store,
    total,
    where,
)

NEIGHBOURS = 24  # How many clusters settle again after a swap.
MAX_STEPS = 40  # Lloyd's steps after a swap.
TOLERANCE = 3e-4  # The relative gain at which those stop.
MIN_GAIN = 1e-6  # A swap must save this share of its neighbourhood's error. Less may be rounding.

_ONE = np.uint64(1)
_WORD = np.uint64(64)  # In bits.
_FAR = 1e38  # A gap that has overflowed still comes before padding, and before those taken.


class Neighbourhood(NamedTuple):
    """The clusters around the two ends of a swap, and the blocks that hold their points."""

    clusters: Clusters
    members: ndarray  # Their numbers among all the clusters; first the target, then the one moved.
    sizes: ndarray  # The weights of all the clusters, in the blocks' type, padded to whole groups.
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
        np.zeros_like(clusters.centres.gaps),
        np.empty(count, np.int64),
        aligned((count, BLOCK), blocks.values.dtype),
        np.empty((count + 1, math.ceil(len(clusters.means) / 64)), np.uint64),
        np.empty(count),
        NO_SHAKES,
    )


@inlined
def _refresh(clusters: Clusters, near: Neighbourhood) -> None:
    """Copy all the clusters' means and weights to where lanes can read them."""
    place(clusters.means, clusters.centres)
    for cluster in range(len(clusters.weights)):
        near.sizes[cluster] = clusters.weights[cluster]


@inlined
def _squared_gaps(blocks: Blocks, places: ndarray, centre: int, first: int) -> Lanes:
    """Return the squared distances from a centre to the group of centres from `first` on."""
    squared = repeated(group(places, 0, 0), 0.0)
    for axis in range(width_of(blocks)):
        offset = group(places, axis, first) - places[axis, centre]
        squared += offset * offset
    return squared


@inlined
def _merge_cost(blocks: Blocks, places: ndarray, sizes: ndarray, cluster: int) -> float:
    """Return the least error that merging a cluster into another would add (Ward's cost)."""
    lowest = repeated(group(sizes, 0), np.inf)
    for first in range(0, len(sizes), GROUP):
        others = group(sizes, first)
        costs = _squared_gaps(blocks, places, cluster, first) * others / (others + sizes[cluster])
        lowest = minimum(where(costs > 0, costs, np.inf), lowest)  # Not itself, or an empty one.
    return least(lowest) * sizes[cluster] if sizes[cluster] > 0 else 0.0


@inlined
def _choose_ends(
    blocks: Blocks, clusters: Clusters, sizes: ndarray, draws: ndarray
) -> tuple[int, int]:
    """Return the cluster whose centre moves, and the target that it moves into.

    Each wins a tournament among clusters picked by `draws[1:]`: the first is the cheapest to merge
    into another, and the second has the most error.
    """
    k = len(clusters.means)
    moved = target = 0
    lowest = np.inf
    highest = -np.inf
    for entrant in range(1, len(draws), 2):
        one = int(draws[entrant] * k)
        cost = _merge_cost(blocks, clusters.centres.places, sizes, one)
        if cost < lowest:
            moved = one
            lowest = cost
        one = int(draws[entrant + 1] * k)
        if clusters.errors[one] > highest:
            target = one
            highest = clusters.errors[one]
    return moved, target


@inlined
def _argmin(values: ndarray) -> int:
    """Return the position of the first smallest of the `values`, which come in whole groups."""
    smallest = group(values, 0)
    for first in range(GROUP, len(values), GROUP):
        smallest = minimum(group(values, first), smallest)
    lowest = least(smallest)
    position = 0
    for first in range(len(values) - GROUP, -1, -GROUP):
        found = bits(group(values, first) == lowest)
        position = first + lowest_bit(found) if found else position
    return position


@inlined
def _list_members(
    blocks: Blocks, centres: Centres, moved: int, target: int, members: ndarray
) -> None:
    """Fill `members` with the target, the cluster that moves, and those nearest to either."""
    places, gaps, _ = centres
    for first in range(0, len(gaps), GROUP):
        to_moved = _squared_gaps(blocks, places, moved, first)
        to_either = minimum(_squared_gaps(blocks, places, target, first), to_moved)
        store(gaps, minimum(to_either, _FAR), first)
    gaps[moved] = -1
    gaps[target] = -2
    for slot in range(len(members)):
        members[slot] = _argmin(gaps)
        gaps[members[slot]] = np.inf


@inlined
def _set_owner_bit(owners: ndarray, line: int, cluster: int) -> None:
    owners[line, np.uint64(cluster) // _WORD] |= _ONE << np.uint64(cluster) % _WORD


@inlined
def _note_owners(labels: ndarray, block: int, owners: ndarray) -> None:
    """Set the bit of each cluster that has a point in this block, and clear the others."""
    for word in range(owners.shape[1]):
        owners[block, word] = 0
    unseen = bits(row(labels, block) != NO_LABEL)
    while unseen:
        cluster = labels[block, lowest_bit(unseen)]
        _set_owner_bit(owners, block, cluster)
        unseen &= bits(row(labels, block) != cluster)


@inlined
def _select_member_points(labels: ndarray, ceilings: ndarray, near: Neighbourhood) -> int:
    """Fill `near.visited` with the blocks that hold the members' points; return how many.

    All other points there get a ceiling of zero, so that they join no member.
    """
    owners = near.owners
    for word in range(owners.shape[1]):
        owners[len(labels), word] = 0
    for slot in range(len(near.members)):
        _set_owner_bit(owners, len(labels), near.members[slot])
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


@inlined
def _relabel(labels: ndarray, block: int, near: Neighbourhood) -> None:
    """Give the members' points in a block the labels that they have in the neighbourhood."""
    new = where(row(near.ceilings, block) > 0, NO_LABEL, row(labels, block))
    for slot in range(len(near.members)):
        new = where(row(near.clusters.labels, block) == slot, near.members[slot], new)
    store(labels, new, block)
    _note_owners(labels, block, near.owners)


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
        _note_owners(labels, block, near.owners)
    _refresh(clusters, near)
    passes = 0.0
    for swap in range(len(draws)):
        if max_passes - passes < 1:
            break
        moved, target = _choose_ends(blocks, clusters, near.sizes, draws[swap])
        if clusters.errors[target] <= 0:
            continue
        _list_members(blocks, clusters.centres, moved, target, members)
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
            _refresh(clusters, near)
            for position in range(len(visited)):
                _relabel(labels, visited[position], near)
    return passes
