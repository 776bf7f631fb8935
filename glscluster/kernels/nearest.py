"""Pixel-centre distances, and every compiled loop that needs them.

They share a file because numba's cache does not notice when a callee in another file changes.

Points come in *blocks* of neighbours in space, `blocks[block, channel, point]`, each with its
bounding box. Few centres can be nearest to any part of a box, so a pass costs little more at
k = 256 than at k = 8. `weights` and `labels` are `[block, point]`; padding has weight 0.
"""

import numpy as np
from numpy import ndarray

from glscluster.kernels.jit import inlined, kernel, lowest_bit

BLOCK = 64
UNLABELLED = -1
WEIGHT, SQUARES, MEMBERS = 3, 4, 5  # Columns of a cluster's sums, after the three channels'.
MOMENTUM = 0.7
PATIENCE = 6
SITE_STONES = 24  # How many stones settle again after a haul,
SHIFT_STEPS = 40  # in how many steps at most,
SITE_TOLERANCE = 1e-4  # and down to what relative gain.

_FAR = np.float32(np.inf)


@inlined
def _squared(x: float, y: float, z: float) -> float:
    return x * x + y * y + z * z


@inlined
def _bound(blocks: ndarray, count: int, boxes: ndarray) -> None:
    """Each box as its middle and its half-widths."""
    for block in range(count):
        for channel in range(3):
            # As ordered integers: LLVM does not vectorise a float minimum that may meet NaN.
            low, high = np.int32(2**31 - 1), np.int32(-(2**31))
            for i in range(BLOCK):
                ordered = _flip_negative(np.float32(blocks[block, channel, i]).view(np.int32))
                low, high = min(low, ordered), max(high, ordered)
            lowest = np.int32(_flip_negative(low)).view(np.float32)
            highest = np.int32(_flip_negative(high)).view(np.float32)
            boxes[block, channel] = (lowest + highest) / 2
            boxes[block, 3 + channel] = (highest - lowest) * 0.5001 + abs(lowest + highest) * 1e-7


@inlined
def _flip_negative(bits: np.int32) -> np.int32:
    return np.int32(bits ^ (bits >> 31 & 0x7FFFFFFF))


@kernel
def into_blocks(points: ndarray, blocks: ndarray, boxes: ndarray) -> None:
    """Lay out `points[channel, point]` in blocks, padded with the last point."""
    last = points.shape[1] - 1
    for block in range(blocks.shape[0]):
        for channel in range(3):
            if block * BLOCK + BLOCK <= last:
                source = points[channel, block * BLOCK :]
                for i in range(BLOCK):
                    blocks[block, channel, i] = source[i]
            else:
                for i in range(BLOCK):
                    blocks[block, channel, i] = points[channel, min(block * BLOCK + i, last)]
    _bound(blocks, blocks.shape[0], boxes)


@inlined
def _workspace(k: int) -> tuple:
    """Centres a row a channel; the candidates of a block; its points' labels and distances."""
    return (
        np.empty((3, k), np.float32),
        np.empty(k + 1, np.int32),
        np.empty(BLOCK, np.int32),
        np.empty(BLOCK, np.float32),
    )


@inlined
def _load(centres: ndarray, k: int, places: ndarray) -> None:
    for centre in range(k):
        for channel in range(3):
            places[channel, centre] = centres[centre, channel]


@inlined
def _shortlist(boxes: ndarray, block: int, places: ndarray, k: int, candidates: ndarray) -> int:
    """List the centres that beat the box's most central one at some corner of the box."""
    x, y, z = boxes[block, 0], boxes[block, 1], boxes[block, 2]
    # Distance in the high bits and centre in the low: an integer minimum, which vectorises.
    key = np.int32(2**31 - 1)
    for c in range(k):
        distance = _squared(places[0, c] - x, places[1, c] - y, places[2, c] - z)
        key = min(key, np.int32(np.float32(distance).view(np.int32) & ~0xFFF | c))
    central = key & 0xFFF
    cx, cy, cz = places[0, central], places[1, central], places[2, central]
    to_beat = _squared(cx - x, cy - y, cz - z) * np.float32(1.00001)
    wx, wy, wz = boxes[block, 3], boxes[block, 4], boxes[block, 5]
    listed = 0
    for first in range(0, k, 64):
        hopeful = np.uint64(0)
        for bit in range(min(64, k - first)):
            c = np.uint64(first + bit)
            px, py, pz = places[0, c], places[1, c], places[2, c]
            reach = wx * abs(px - cx) + wy * abs(py - cy) + wz * abs(pz - cz)
            can_win = _squared(px - x, py - y, pz - z) <= to_beat + reach + reach
            hopeful |= np.uint64(can_win) << np.uint64(bit)
        while hopeful:
            candidates[listed] = first + lowest_bit(hopeful)
            hopeful &= hopeful - np.uint64(1)
            listed += 1
    return listed


@inlined
def _nearest(blocks: ndarray, block: int, listed: int, workspace: tuple) -> None:
    """The nearest listed centre to each point of a block, the first of any that tie."""
    places, candidates, nearest, distances = workspace
    for i in range(BLOCK):
        nearest[i], distances[i] = 0, _FAR
    for entry in range(listed):
        c = candidates[entry]
        x, y, z = places[0, c], places[1, c], places[2, c]
        for i in range(BLOCK):
            d = _squared(blocks[block, 0, i] - x, blocks[block, 1, i] - y, blocks[block, 2, i] - z)
            # Candidates ascend, so `max` selects; a conditional store would be far slower.
            nearest[i] = max(nearest[i], np.int32(c * (d < distances[i])))
            distances[i] = min(distances[i], d)


@kernel
def assign(
    blocks: ndarray, boxes: ndarray, centres: ndarray, labels: ndarray, squared: ndarray
) -> None:
    """Each point's nearest centre, and its squared distance from it."""
    k = len(centres)
    workspace = places, candidates, nearest, distances = _workspace(k)
    _load(centres, k, places)
    for block in range(len(blocks)):
        _nearest(blocks, block, _shortlist(boxes, block, places, k, candidates), workspace)
        for i in range(BLOCK):
            labels[block, i], squared[block, i] = nearest[i], distances[i]


@kernel
def tally_population(
    blocks: ndarray, boxes: ndarray, weights: ndarray, variances: ndarray, population: ndarray
) -> ndarray:
    """Each cluster's weight, summed distance and summed squared distance, for many sets of centres.

    `weights` and `variances` are float32 here: a block is summed in that, and blocks in float64.
    """
    k = population.shape[1]
    tallies = np.zeros((len(population), k, 3))
    workspace = places, candidates, nearest, distances = _workspace(k)
    lengths = np.empty(BLOCK, np.float32)
    for member in range(len(population)):
        _load(population[member], k, places)
        for block in range(len(blocks)):
            listed = _shortlist(boxes, block, places, k, candidates)
            if listed == 1:  # Most blocks: no labels are needed.
                c = candidates[0]
                x, y, z = places[0, c], places[1, c], places[2, c]
                total = length = squares = np.float32(0)
                for i in range(BLOCK):
                    squared = _to_point(blocks, block, i, x, y, z) + variances[block, i]
                    total += weights[block, i]
                    length += weights[block, i] * np.sqrt(squared)
                    squares += weights[block, i] * squared
                _add(tallies, member, c, total, length, squares)
                continue
            _nearest(blocks, block, listed, workspace)
            for i in range(BLOCK):
                distances[i] += variances[block, i]
                lengths[i] = np.sqrt(distances[i])
            for entry in range(listed):
                c = candidates[entry]
                total = length = squares = np.float32(0)
                for i in range(BLOCK):
                    weight = weights[block, i] * np.float32(nearest[i] == c)
                    total += weight
                    length += weight * lengths[i]
                    squares += weight * distances[i]
                _add(tallies, member, c, total, length, squares)
    return tallies


@inlined
def _add(
    tallies: ndarray, member: int, c: int, total: float, length: float, squares: float
) -> None:
    tallies[member, c, 0] += total
    tallies[member, c, 1] += length
    tallies[member, c, 2] += squares


@inlined
def _join(sums: ndarray, cluster: int, point: tuple, weight: float, sign: int) -> None:
    """Add a point to a cluster's sums or, with a `sign` of -1, take it out."""
    x, y, z = point
    weight *= sign
    sums[cluster, 0] += weight * x
    sums[cluster, 1] += weight * y
    sums[cluster, 2] += weight * z
    sums[cluster, WEIGHT] += weight
    sums[cluster, SQUARES] += weight * _squared(x, y, z)
    sums[cluster, MEMBERS] += sign


@inlined
def _join_block(sums: ndarray, cluster: int, blocks: ndarray, weights: ndarray, block: int) -> None:
    """`_join` for all the points of a block, as vector sums."""
    sum_x = sum_y = sum_z = total = squares = members = 0.0
    for i in range(BLOCK):
        (x, y, z), weight = _point(blocks, block, i), weights[block, i]
        sum_x, sum_y, sum_z = sum_x + weight * x, sum_y + weight * y, sum_z + weight * z
        total, squares = total + weight, squares + weight * _squared(x, y, z)
        members += weight > 0
    for column, value in enumerate((sum_x, sum_y, sum_z, total, squares, members)):
        sums[cluster, column] += value


@inlined
def _point(blocks: ndarray, block: int, i: int) -> tuple:
    x, y, z = blocks[block, 0, i], blocks[block, 1, i], blocks[block, 2, i]
    return np.float64(x), np.float64(y), np.float64(z)


@inlined
def _is_empty(sums: ndarray, cluster: int) -> bool:
    return bool(sums[cluster, MEMBERS] == 0 or sums[cluster, WEIGHT] <= 0)


@inlined
def _scatter(sums: ndarray, cluster: int) -> float:
    """A cluster's squared error about its mean."""
    if _is_empty(sums, cluster):
        return 0.0
    pull = _squared(sums[cluster, 0], sums[cluster, 1], sums[cluster, 2])
    return float(sums[cluster, SQUARES] - pull / sums[cluster, WEIGHT])


@inlined
def _total_scatter(sums: ndarray) -> float:
    total = 0.0
    for cluster in range(len(sums)):
        total += _scatter(sums, cluster)
    return total


@kernel
def settle(
    blocks: ndarray,
    boxes: ndarray,
    weights: ndarray,
    centres: ndarray,
    labels: ndarray,
    sums: ndarray,
    limit: int,
    tolerance: float,
    to_beat: float,
) -> int:
    """Lloyd's steps with momentum, in place; returns how many were taken.

    `sums` must match `labels`: only the points that change cluster are added up again. It stops
    when no label changes, after `limit` steps, when a step gains less than `tolerance` of the
    error, or when `PATIENCE` more steps like the last would not bring the error below `to_beat`.
    """
    k = len(centres)
    workspace = places, candidates, nearest, _ = _workspace(k)
    _load(centres, k, places)
    owners = np.full(len(blocks), UNLABELLED, np.int32)  # Of the blocks that are all one cluster.
    error, momentum, step = np.inf, 0.0, 0
    while step < limit:
        step += 1
        changes = 0
        for block in range(len(blocks)):
            listed = _shortlist(boxes, block, places, k, candidates)
            if listed == 1 and owners[block] == candidates[0]:
                continue
            owners[block] = candidates[0] if listed == 1 else UNLABELLED
            if listed == 1:
                for i in range(BLOCK):
                    nearest[i] = candidates[0]
            else:
                _nearest(blocks, block, listed, workspace)
            moved = np.uint64(0)
            for i in range(BLOCK):
                moved |= np.uint64(nearest[i] != labels[block, i]) << np.uint64(i)
            if listed == 1 and labels[block, 0] == UNLABELLED:
                _join_block(sums, candidates[0], blocks, weights, block)
                for i in range(BLOCK):
                    labels[block, i] = candidates[0]
                continue
            while moved:
                i = lowest_bit(moved)
                moved &= moved - np.uint64(1)
                if weights[block, i] > 0:
                    point = _point(blocks, block, i)
                    if labels[block, i] != UNLABELLED:
                        _join(sums, labels[block, i], point, weights[block, i], -1)
                    _join(sums, nearest[i], point, weights[block, i], 1)
                    changes += 1
                labels[block, i] = nearest[i]

        previous, error = error, _total_scatter(sums)
        gain = previous - error
        # After an overshoot or a standstill, a plain step shows whether anything is left to gain.
        was_plain = momentum == 0
        momentum = MOMENTUM if step > 1 and changes and gain > 0 else 0.0
        for c in range(k):
            if not _is_empty(sums, c):
                for channel in range(3):
                    mean = sums[c, channel] / sums[c, WEIGHT]
                    places[channel, c] = mean + momentum * (mean - centres[c, channel])
                    centres[c, channel] = mean
        if step > 1 and was_plain and (changes == 0 or gain <= 0):
            break
        if gain > 0 and (gain < tolerance * error or error - to_beat > PATIENCE * gain):
            break
    return step


@inlined
def _draw(masses: ndarray, weights: ndarray, errors: ndarray, uniform: float) -> tuple:
    """A block and a point in it, by weight times error. `masses` holds each block's total."""
    total = 0.0
    for block in range(len(masses)):
        total += masses[block]
    left, block = uniform * total, 0
    while block < len(masses) - 1 and left >= masses[block]:
        left -= masses[block]
        block += 1
    i = 0
    while i < BLOCK - 1 and left >= weights[block, i] * errors[block, i]:
        left -= weights[block, i] * errors[block, i]
        i += 1
    return block, i


@kernel
def seed_centres(blocks: ndarray, boxes: ndarray, weights: ndarray, draws: ndarray) -> ndarray:
    """Greedy k-means++: each centre is the best of a row of `draws` by squared distance.

    `weights` are float32.
    """
    centres = np.empty((len(draws), 3))
    errors = np.ones((len(blocks), BLOCK), np.float32)
    masses = np.zeros(len(blocks))
    worst = np.full(len(blocks), _FAR)
    for block in range(len(blocks)):
        for i in range(BLOCK):
            masses[block] += weights[block, i]
    for c in range(len(draws)):
        best_gain = -1.0
        for attempt in range(draws.shape[1] if c else 1):
            block, i = _draw(masses, weights, errors, draws[c, attempt])
            x, y, z = blocks[block, 0, i], blocks[block, 1, i], blocks[block, 2, i]
            gain = 0.0
            for block in range(len(blocks)):
                if _to_box(boxes, block, x, y, z) < worst[block]:
                    saved = np.float32(0)
                    for i in range(BLOCK):
                        d = _to_point(blocks, block, i, x, y, z)
                        saved += weights[block, i] * max(errors[block, i] - d, np.float32(0))
                    gain += saved
            if gain > best_gain:
                best_gain, centres[c, 0], centres[c, 1], centres[c, 2] = gain, x, y, z

        x, y, z = np.float32(centres[c, 0]), np.float32(centres[c, 1]), np.float32(centres[c, 2])
        for block in range(len(blocks)):
            if _to_box(boxes, block, x, y, z) < worst[block]:
                mass, largest = np.float32(0), np.int32(0)
                for i in range(BLOCK):
                    d = _to_point(blocks, block, i, x, y, z)
                    errors[block, i] = error = min(errors[block, i], d) if c else d
                    mass += weights[block, i] * error
                    largest = max(largest, np.float32(error).view(np.int32))
                masses[block], worst[block] = mass, np.int32(largest).view(np.float32)
    return centres


@inlined
def _to_point(blocks: ndarray, block: int, i: int, x: float, y: float, z: float) -> float:
    return _squared(blocks[block, 0, i] - x, blocks[block, 1, i] - y, blocks[block, 2, i] - z)


@inlined
def _to_box(boxes: ndarray, block: int, x: float, y: float, z: float) -> float:
    return _squared(
        max(abs(boxes[block, 0] - x) - boxes[block, 3], np.float32(0)),
        max(abs(boxes[block, 1] - y) - boxes[block, 4], np.float32(0)),
        max(abs(boxes[block, 2] - z) - boxes[block, 5], np.float32(0)),
    )


@inlined
def _gap(centres: ndarray, one: int, other: int) -> float:
    return _squared(
        centres[one, 0] - centres[other, 0],
        centres[one, 1] - centres[other, 1],
        centres[one, 2] - centres[other, 2],
    )


@inlined
def _removal_cost(stones: ndarray, sums: ndarray, stone: int) -> float:
    """The error added by the cheapest merger of this stone's cluster with another (Ward's cost)."""
    if _is_empty(sums, stone):
        return 0.0
    cost = np.inf
    for other in range(len(stones)):
        if other != stone and not _is_empty(sums, other):
            mine, theirs = sums[stone, WEIGHT], sums[other, WEIGHT]
            cost = min(cost, _gap(stones, stone, other) * mine * theirs / (mine + theirs))
    return cost


@inlined
def _choose_haul(stones: ndarray, sums: ndarray, draws: ndarray) -> tuple:
    """Two tournaments: the stone that is cheapest to lift, and the cluster of most error."""
    lifted = target = 0
    lowest, highest = np.inf, -np.inf
    for entrant in range(len(draws) // 2):
        stone = int(draws[2 * entrant] * len(stones))
        cost = _removal_cost(stones, sums, stone)
        if cost < lowest:
            lifted, lowest = stone, cost
        stone = int(draws[2 * entrant + 1] * len(stones))
        if _scatter(sums, stone) > highest:
            target, highest = stone, _scatter(sums, stone)
    return lifted, target


@inlined
def _enlist_neighbours(
    stones: ndarray, lifted: int, target: int, site: ndarray, seats: ndarray
) -> None:
    """Fill `site` with the stones nearest to either end of a haul; `seats` is its inverse."""
    gaps = np.empty(len(site))
    for stone in range(len(stones)):
        seats[stone] = UNLABELLED
        gap = -1.0
        if stone != lifted and stone != target:
            gap = min(_gap(stones, stone, lifted), _gap(stones, stone, target))
        if stone >= len(site) and gap >= gaps[-1]:
            continue
        seat = min(stone, len(site) - 1)
        while seat and gaps[seat - 1] > gap:
            site[seat], gaps[seat] = site[seat - 1], gaps[seat - 1]
            seat -= 1
        site[seat], gaps[seat] = stone, gap
    for seat in range(len(site)):
        seats[site[seat]] = seat


@inlined
def _gather(whole: tuple, seats: ndarray, part: tuple, origins: ndarray) -> int:
    """Copy the points of the seated stones into `part`, in order; returns their number."""
    (blocks, weights, labels), (part_blocks, part_weights, part_labels) = whole, part
    count = 0
    for block in range(len(blocks)):
        for i in range(BLOCK):
            origins[np.uint64(count)] = block * BLOCK + i
            count += seats[np.uint32(labels[block, i])] != UNLABELLED
    for place in range(-(-count // BLOCK) * BLOCK):
        block, i = divmod(np.uint64(origins[min(place, count - 1)]), np.uint64(BLOCK))
        to_block, to_i = divmod(np.uint64(place), np.uint64(BLOCK))
        for channel in range(3):
            part_blocks[to_block, channel, to_i] = blocks[block, channel, i]
        part_weights[to_block, to_i] = weights[block, i] if place < count else 0.0
        part_labels[to_block, to_i] = seats[np.uint32(labels[block, i])]
    return count


@inlined
def _set_down(
    part: tuple, used: int, stones: ndarray, lifted: int, target: int, uniform: float
) -> None:
    """Move the lifted stone to a point of the target's cluster, drawn by its share of the error."""
    blocks, weights, labels = part
    x, y, z = (
        np.float32(stones[target, 0]),
        np.float32(stones[target, 1]),
        np.float32(stones[target, 2]),
    )
    errors, masses = np.empty((used, BLOCK), np.float32), np.empty(used)
    for block in range(used):
        mass = 0.0
        for i in range(BLOCK):
            errors[block, i] = _to_point(blocks, block, i, x, y, z) * np.float32(
                labels[block, i] == target
            )
            mass += weights[block, i] * errors[block, i]
        masses[block] = mass
    block, i = _draw(masses, weights, errors, uniform)
    for channel in range(3):
        stones[lifted, channel] = blocks[block, channel, i]


@kernel
def haul(
    blocks: ndarray,
    boxes: ndarray,
    weights: ndarray,
    stones: ndarray,
    tremors: ndarray,
    draws: ndarray,
    allowance: int,
) -> float:
    """A worker's shift, in place: settle through `tremors`, then try a haul a row of `draws`.

    A tremor shakes every stone, in units of its cluster's radius, after one Lloyd step. A haul
    lifts a stone that is little missed and sets it down where the error is high. Only the stones
    around its two ends settle again, and it is undone unless their error falls.
    Returns the passes over the points that all this came to, at most `allowance`.
    """
    k = len(stones)
    labels, sums = np.full(weights.shape, UNLABELLED, np.int32), np.zeros((k, 6))
    spent = 0.0
    for tremor in tremors[: allowance // 2]:
        spent += settle(blocks, boxes, weights, stones, labels, sums, np.int64(1), 0.0, np.inf)
        for stone in range(k):
            if not _is_empty(sums, stone):
                radius = np.sqrt(max(_scatter(sums, stone), 0.0) / sums[stone, WEIGHT])
                for channel in range(3):
                    stones[stone, channel] += radius * tremor[stone, channel]
    limit = min(int(allowance - spent), SHIFT_STEPS)
    tolerance = SITE_TOLERANCE * min(1.0, SITE_STONES / k)
    spent += settle(blocks, boxes, weights, stones, labels, sums, limit, tolerance, np.inf)

    site, seats = np.empty(min(SITE_STONES, k), np.int64), np.empty(k, np.int32)
    site_stones, site_sums = np.empty((len(site), 3)), np.empty((len(site), 6))
    part = part_blocks, part_weights, part_labels = (
        np.empty_like(blocks),
        np.empty_like(weights),
        np.empty_like(labels),
    )
    part_boxes, origins = np.empty_like(boxes), np.empty(weights.size + 1, np.int64)
    for attempt in range(len(draws)):
        if allowance - spent < 1:
            break
        lifted, target = _choose_haul(stones, sums, draws[attempt, 1:])
        if _is_empty(sums, target):
            continue
        _enlist_neighbours(stones, lifted, target, site, seats)
        count = _gather((blocks, weights, labels), seats, part, origins)
        used = -(-count // BLOCK)
        _bound(part_blocks, used, part_boxes)
        for seat in range(len(site)):
            _copy_row(stones, site[seat], site_stones, seat)
            _copy_row(sums, site[seat], site_sums, seat)
        error = _total_scatter(site_sums)
        _set_down(part, used, site_stones, seats[lifted], seats[target], draws[attempt, 0])
        limit = min(int(allowance - spent), SHIFT_STEPS)
        steps = settle(
            part_blocks[:used],
            part_boxes,
            part_weights,
            site_stones,
            part_labels,
            site_sums,
            limit,
            SITE_TOLERANCE,
            error,
        )
        spent += steps * used / len(blocks)
        if _total_scatter(site_sums) < error:
            for seat in range(len(site)):
                _copy_row(site_stones, seat, stones, site[seat])
                _copy_row(site_sums, seat, sums, site[seat])
            for place in range(count):
                label = site[part_labels[place // BLOCK, place % BLOCK]]
                labels[origins[place] // BLOCK, origins[place] % BLOCK] = label
    return spent


@inlined
def _copy_row(source: ndarray, row: int, destination: ndarray, to_row: int) -> None:
    for column in range(source.shape[1]):
        destination[to_row, column] = source[row, column]
