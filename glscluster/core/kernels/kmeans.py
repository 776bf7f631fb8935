"""k-means and its relatives: k-means++, Lloyd's steps, Hartigan's moves and fuzzy c-means."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.core.kernels.blocks import MIDDLE, REACH, Blocks, aligned, width_of
from glscluster.core.kernels.nearest import (
    NO_LABEL,
    Centres,
    empty_centres,
    list_candidates,
    nearest_listed,
    place,
    squared_distances,
)
from glscluster.jit.compiling import inlined, kernel
from glscluster.jit.lanes import (
    BLOCK,
    GROUP,
    Lanes,
    as_float64,
    bits,
    fold,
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
from glscluster.optimizers.kernels import squared_gap

MOMENTUM = 0.85  # The share of its last move by which a centre overshoots its mean.
PATIENCE = 8  # Lloyd's steps give up if so many more would not reach their target.
SHAKES_PER_LISTING = 6  # Shaken centres stay about in place, so their candidates last so long.
# Sums are made afresh once they fall below this share of what they were, lest rounding show.
MIN_SHARE_OF_SUMS = 0.01
MAX_SWEEPS = 50  # Of Hartigan's moves.
MIN_REMAINING_SHARE = 1e-9  # A point that leaves less of its cluster's weight is alone there.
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
    labels: ndarray  # [block, point], and a last block of scratch space.
    changes: ndarray  # [cluster, row], float64: what a step adds to the sums about the mean.
    sums: ndarray  # [cluster, row, lane], each about the centre, where float32 is exact enough.
    centres: Centres
    shortlists: ndarray  # [block, place]: the first of the candidates that were last listed,
    lengths: ndarray  # and how many there were.


def clusters_at(positions: ndarray, blocks: Blocks) -> Clusters:
    """Return clusters with their means at `positions`, and all else unfilled."""
    k, width = positions.shape
    dtype = blocks.values.dtype
    return Clusters(
        np.array(positions, float, order="C"),
        np.empty(k),
        np.empty(k),
        aligned((len(blocks.values) + 1, BLOCK), np.int32),
        np.empty((k, OFFSETS + width)),
        aligned((k, OFFSETS + width, GROUP), dtype),
        empty_centres(k, width, dtype),
        np.empty((len(blocks.values), GROUP), np.int32),
        np.empty(len(blocks.values), np.int32),
    )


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
    """Fill `places[axis, centre]` by greedy k-means++: each the best point that its `draws` pick.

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
                    after = minimum(squared_distances(blocks, block, places, trial), before)
                    gain += total(row(weights, block) * (before - after))
            if gain > best_gain:
                best_gain = gain
                for axis in range(width_of(blocks)):
                    places[axis, centre] = places[axis, trial]

        for block in range(len(masses)):
            if _to_box(blocks, block, places, centre) < worst[block]:
                after = minimum(
                    squared_distances(blocks, block, places, centre), row(errors, block)
                )
                store(errors, after, block)
                masses[block] = total(row(weights, block) * after)
                worst[block] = -least(0 - after)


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


@inlined
def _shortlist(blocks: Blocks, block: int, clusters: Clusters, reuse: bool) -> int:
    """Fill `clusters.centres.candidates` for a block, and return how many there are.

    With `reuse` they are those of an earlier step, which may by now miss a centre.
    """
    candidates = clusters.centres.candidates
    if reuse and clusters.lengths[block] <= GROUP:
        store(candidates, group(clusters.shortlists, block), 0)
    else:
        clusters.lengths[block] = list_candidates(
            blocks, block, clusters.centres, len(clusters.means)
        )
        store(clusters.shortlists, group(candidates, 0), block)
    return clusters.lengths[block]


@inlined
def _assign_all(
    blocks: Blocks,
    weights: ndarray,
    ceilings: ndarray,
    visited: ndarray,
    clusters: Clusters,
    reuse: bool,
) -> float:
    """Empty the clusters, label each point, and put all of them in `clusters.changes`.

    Returns the error of the points that join no cluster.
    """
    means = clusters.means
    sums = clusters.sums
    centres = clusters.centres
    clear(sums)
    unassigned = group(sums, 0, ERROR)
    for position in range(len(visited)):
        block = np.uint64(visited[position])
        listed = _shortlist(blocks, block, clusters, reuse)
        labels, squared = nearest_listed(blocks, block, centres, listed, row(ceilings, block))
        store(clusters.labels, labels, block)
        unassigned += fold(where(labels == NO_LABEL, row(weights, block), 0) * squared)
        for entry in range(listed):
            cluster = centres.candidates[entry]
            if bits(labels == cluster):
                share = where(labels == cluster, row(weights, block), 0)
                add_to(sums, cluster, WEIGHT, share)
                add_to(sums, cluster, ERROR, share * squared)
                for axis in range(width_of(blocks)):
                    offset = row(blocks.values, block, axis) - centres.places[axis, cluster]
                    add_to(sums, cluster, OFFSETS + axis, share * offset)
    for cluster in range(len(means)):
        clusters.weights[cluster] = 0
        clusters.errors[cluster] = 0
        for axis in range(width_of(blocks)):
            means[cluster, axis] = centres.places[axis, cluster]
        for term in range(OFFSETS + width_of(blocks)):
            clusters.changes[cluster, term] = total(group(sums, cluster, term))
    return np.float64(total(unassigned))


@inlined
def _add_point(
    blocks: Blocks, block: int, i: int, weight: float, clusters: Clusters, label: int
) -> None:
    """Add a point that joins a cluster or, if `weight` < 0, leaves it to `clusters.changes`."""
    cluster = np.uint32(label)
    squared = 0.0
    for axis in range(width_of(blocks)):
        offset = blocks.values[block, axis, i] - clusters.means[cluster, axis]
        clusters.changes[cluster, OFFSETS + axis] += weight * offset
        squared += offset * offset
    clusters.changes[cluster, WEIGHT] += weight
    clusters.changes[cluster, ERROR] += weight * squared


@inlined
def _reassign(
    blocks: Blocks,
    weights: ndarray,
    ceilings: ndarray,
    visited: ndarray,
    clusters: Clusters,
    reuse: bool,
) -> tuple[bool, float]:
    """Label each point again, and put only those that change cluster in `clusters.changes`.

    Returns whether any did, and the change in the error of the points that join no cluster.
    """
    centres = clusters.centres
    spare = np.uint64(len(blocks.values))
    has_changed = False
    unassigned = 0.0
    for position in range(len(visited)):
        block = np.uint64(visited[position])
        if reuse and clusters.lengths[block] == 1:
            continue
        listed = _shortlist(blocks, block, clusters, reuse)
        labels, _ = nearest_listed(blocks, block, centres, listed, row(ceilings, block))
        changed = bits(labels != row(clusters.labels, block))
        store(clusters.labels, row(clusters.labels, block), spare)
        store(clusters.labels, labels, block)
        while changed:
            i = np.uint64(lowest_bit(changed))
            changed &= changed - np.uint64(1)
            has_changed = True
            weight = np.float64(weights[block, i])
            for labelled, added in ((spare, -weight), (block, weight)):
                label = clusters.labels[labelled, i]
                if label == NO_LABEL:
                    unassigned += added * ceilings[block, i]
                else:
                    _add_point(blocks, block, i, added, clusters, label)
    return has_changed, unassigned


@inlined
def _move_centres(blocks: Blocks, clusters: Clusters) -> tuple[float, bool]:
    """Apply and clear `clusters.changes`, and put each centre somewhat beyond its new mean.

    Returns the clusters' error, and whether one of them lost nearly all its weight.
    """
    means = clusters.means
    changes = clusters.changes
    error = 0.0
    has_emptied = False
    for cluster in range(len(means)):
        weight = clusters.weights[cluster] + changes[cluster, WEIGHT]
        is_emptied = weight < MIN_SHARE_OF_SUMS * clusters.weights[cluster]
        has_emptied |= is_emptied
        per_weight = 1 / weight if weight > 0 and not is_emptied else 0.0
        saved = 0.0  # The error that moving to the mean removes.
        for axis in range(width_of(blocks)):
            move = changes[cluster, OFFSETS + axis] * per_weight
            saved += weight * move * move
            means[cluster, axis] += move
            clusters.centres.places[axis, cluster] = means[cluster, axis] + MOMENTUM * move
        clusters.weights[cluster] = weight
        clusters.errors[cluster] += changes[cluster, ERROR] - saved
        error += clusters.errors[cluster]
        for term in range(OFFSETS + width_of(blocks)):
            changes[cluster, term] = 0
    return error, has_emptied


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

    The first step adds up all the points, and later ones only those that change cluster.
    """
    place(clusters.means, clusters.centres)
    error = np.inf  # Whenever it is infinite, the next step adds up all the points.
    min_error = 0.0
    unassigned = 0.0
    has_momentum = False
    steps = 0
    while steps < max_steps:
        # Only a plain step can show that no label changes, so only that needs exact candidates.
        reuse = has_momentum or (steps < len(shakes) and steps % SHAKES_PER_LISTING > 0)
        steps += 1
        previous = error
        is_fresh = previous == np.inf
        if is_fresh:
            has_changed = True
            unassigned = _assign_all(blocks, weights, ceilings, visited, clusters, reuse)
            min_error = 0.0
            for cluster in range(len(clusters.means)):
                min_error += MIN_SHARE_OF_SUMS * clusters.changes[cluster, ERROR]
        else:
            has_changed, change = _reassign(blocks, weights, ceilings, visited, clusters, reuse)
            unassigned += change
        error, has_emptied = _move_centres(blocks, clusters)
        is_imprecise = has_emptied or error < min_error
        error += unassigned

        if steps <= len(shakes):
            _shake(clusters, shakes[steps - 1])
            error = np.inf
            continue
        gain = previous - error
        is_still = not has_changed or (tolerance > 0 and gain <= 0)
        is_slow = gain > 0 and (gain < tolerance * error or error - to_beat > PATIENCE * gain)
        if is_imprecise:
            error = np.inf
        elif is_slow or (is_still and not has_momentum):
            break
        # After an overshoot or a standstill, a plain step shows whether anything is left to gain.
        has_momentum = has_changed and gain > 0 and not is_imprecise
        if not has_momentum:
            place(clusters.means, clusters.centres)
    return steps, error


@inlined
def _update_mean(row: ndarray, weight: float, cluster: int, means: ndarray, sizes: ndarray) -> None:
    """Update a cluster's mean and size for a point that joins it or, if `weight` < 0, leaves."""
    sizes[cluster] += weight
    for axis in range(len(row)):
        means[cluster, axis] += (row[axis] - means[cluster, axis]) * (weight / sizes[cluster])


@kernel
def transfer_points(
    rows: ndarray, weights: ndarray, labels: ndarray, means: ndarray, sizes: ndarray
) -> float:
    """Move single points between clusters while that lowers the squared error, and return it.

    This is Hartigan's method: unlike Lloyd's steps it allows for how both means follow a move.
    `means` and `sizes` start as zeros.
    """
    for i in range(len(rows)):
        _update_mean(rows[i], weights[i], labels[i], means, sizes)
    for _ in range(MAX_SWEEPS):
        has_moved = False
        for i in range(len(rows)):
            own = labels[i]
            weight = weights[i]
            if sizes[own] - weight <= MIN_REMAINING_SHARE * sizes[own]:
                continue
            best = own
            lowest = squared_gap(rows, i, means, own) * sizes[own] / (sizes[own] - weight)
            for other in range(len(means)):
                cost = squared_gap(rows, i, means, other) * sizes[other] / (sizes[other] + weight)
                if other != own and cost < lowest * (1 - 1e-9):  # Less may be rounding.
                    best = other
                    lowest = cost
            if best != own:
                _update_mean(rows[i], -weight, own, means, sizes)
                _update_mean(rows[i], weight, best, means, sizes)
                labels[i] = best
                has_moved = True
        if not has_moved:
            break
    error = np.float64(0)
    for i in range(len(rows)):
        error += weights[i] * squared_gap(rows, i, means, labels[i])
    return error


@inlined
def _raise_to_power(table: ndarray, line: int, exponent: float) -> None:
    """Raise `table[line]` to a power, in place."""
    if exponent != 1:
        for i in range(BLOCK):
            table[line, i] **= exponent


@kernel
def fuzzy_sums(
    blocks: Blocks, weights: ndarray, places: ndarray, m: float, memberships: ndarray, sums: ndarray
) -> None:
    """Fill `sums[centre]` for a step of fuzzy c-means, with the points' weighted sum.

    Each counts by its weight times its membership to the power m, and the last column gets the
    total of those factors. `places[axis, centre]` has the centres, and `memberships` is scratch.
    """
    width = width_of(blocks)
    for block in range(len(blocks.values)):
        total_membership = repeated(row(memberships, 0), 0.0)
        for centre in range(len(sums)):
            squared = as_float64(squared_distances(blocks, block, places, centre))
            store(memberships, 1 / (squared + 1e-24), centre)
            _raise_to_power(memberships, centre, 1 / (m - 1))
            total_membership += row(memberships, centre)
        for centre in range(len(sums)):
            store(memberships, row(memberships, centre) / total_membership, centre)
            _raise_to_power(memberships, centre, m / 2)
            root = row(memberships, centre)
            pull = root * root * as_float64(row(weights, block))
            for axis in range(width):
                sums[centre, axis] += total(pull * as_float64(row(blocks.values, block, axis)))
            sums[centre, width] += total(pull)
