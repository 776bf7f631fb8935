"""Loops that look at a pixel's neighbours, for `classify`."""

import numpy as np
from numpy import ndarray

from glscluster.jit.compiling import inlined, kernel
from glscluster.jit.lanes import BLOCK, absolute, minimum, repeated, row, store, where

OWN = 100  # In `vote`, the most evidence that a pixel has of its own,
SURE = 32  # and the lead past which a neighbour is sure.
RIM = 3  # How far `settle_rims` looks.
MAX_RIM_EQUALS = 3  # On a slope, only the neighbours along it are level with a pixel.


@kernel
def kuwahara_means(squares: ndarray, precisions: ndarray, means: ndarray, sums: ndarray) -> None:
    """Find the mean of the evenest 3 x 3 in each 5 x 5 square, so that no edge is blurred.

    Of the nine, those nearly as even count too.

    Parameters
    ----------
    squares
        [pixel of the square, band, square], for whole blocks of squares.
    precisions
        One over each band's variance of noise.
    means
        Takes the result, as [band, square].
    sums
        Room for a block of each band.
    """
    means[:] = 0
    for start in range(0, squares.shape[2], BLOCK):
        zero = repeated(row(means, 0, start), 0.0)
        total = zero
        for part in range(9):
            corner = part // 3 * 5 + part % 3
            variance = zero + 1e-3
            for band in range(squares.shape[1]):
                first = zero
                second = zero
                for place in range(9):
                    pixel = row(squares, corner + place // 3 * 5 + place % 3, band, start)
                    offset = pixel - row(squares, 12, band, start)
                    first = first + offset
                    second = second + offset * offset
                store(sums, first / 9, band)
                variance = variance + absolute(second - first * first / 9) * precisions[band]
            variance = minimum(variance, 1e8)  # Its fourth power must fit a float32.
            weight = (zero + 1) / (variance * variance * variance * variance)
            total = total + weight
            for band in range(squares.shape[1]):
                store(means, row(means, band, start) + weight * row(sums, band), band, start)
        for band in range(squares.shape[1]):
            mean = row(squares, 12, band, start) + row(means, band, start) / total
            store(means, mean, band, start)


@kernel
def solve_positive(matrix: ndarray, values: ndarray) -> None:
    """Replace `values` by the solution of a positive definite system, and spoil the `matrix`.

    This is Gaussian elimination on the upper triangle. It skips the zeros of a banded matrix.
    """
    size = len(values)
    for pivot in range(size):
        matrix[pivot, pivot] = max(matrix[pivot, pivot], 1e-9)  # Rounding may have taken it to 0.
        for line in range(pivot + 1, size):
            factor = matrix[pivot, line] / matrix[pivot, pivot]
            if factor != 0:
                source = matrix[pivot, line:]
                target = matrix[line, line:]
                for i in range(size - line):
                    target[i] -= factor * source[i]
                values[line] -= factor * values[pivot]
    for line in range(size - 1, -1, -1):
        for i in range(line + 1, size):
            values[line] -= matrix[line, i] * values[i]
        values[line] /= matrix[line, line]


@kernel
def even_light(
    values: ndarray, lights: ndarray, nodes: ndarray, shares: ndarray, floors: ndarray
) -> None:
    """Multiply the values of a tile by their gains and add their biases, in place.

    Parameters
    ----------
    values
        [block, band, pixel]. Each row of the tile is a whole number of blocks.
    lights
        [row of nodes, gain or bias and then band, column of the tile].
    nodes
        For each row of the tile, the row of nodes above it.
    shares
        For each row of the tile, how far it lies towards the next row of nodes.
    floors
        The least result in each band.
    """
    bands = values.shape[1]
    across = lights.shape[2] // BLOCK
    for block in range(len(values)):
        node = nodes[block // across]
        share = shares[block // across]
        start = block % across * BLOCK
        for band in range(bands):
            gain = row(lights, node, band, start)
            gain = gain + (row(lights, node + 1, band, start) - gain) * share
            bias = row(lights, node, bands + band, start)
            bias = bias + (row(lights, node + 1, bands + band, start) - bias) * share
            evened = row(values, block, band) * gain + bias
            store(values, where(evened > floors[band], evened, floors[band]), block, band)


@kernel
def score_classes(
    logs: ndarray,
    weights: ndarray,
    merged_as: ndarray,
    top: float,
    scores: ndarray,
    evidence: ndarray,
) -> None:
    """Find each class's evidence at each pixel: `top` less the best's lead over it, rounded down.

    `logs` is [block, band, pixel], and a row of `weights` ends in its bias. A merged class scores
    as the best of its members. `scores` is room for a block's, and has a last row to spare.
    """
    for block in range(len(logs)):
        scores[:] = np.inf
        for member in range(len(weights)):
            cost = row(logs, block, 0) * -weights[member, 0] - weights[member, -1]
            for band in range(1, logs.shape[1]):
                cost -= row(logs, block, band) * weights[member, band]
            store(scores, minimum(row(scores, merged_as[member]), cost), merged_as[member])
            store(scores, minimum(row(scores, len(evidence)), cost), len(evidence))
        for label in range(len(evidence)):
            lead = minimum(row(scores, label) - row(scores, len(evidence)), OWN)
            store(scores, top - lead, label)
            for i in range(BLOCK):
                evidence[label, np.uint64(block * BLOCK + i)] = np.uint8(np.int32(scores[label, i]))


@inlined
def _best_of(totals: ndarray, best: ndarray) -> None:
    best[:] = 0
    for label in range(len(totals)):
        for i in range(len(best)):
            best[i] = max(best[i], totals[label, i])


@kernel
def vote(
    evidence: ndarray,
    classes: ndarray,
    limits: ndarray,
    width: int,
    rounds: int,
    totals: ndarray,
    support: ndarray,
    best: ndarray,
    labels: ndarray,
) -> None:
    """Smooth by mean field under a Potts model, in bytes.

    In each round a pixel supports the classes that are within `SURE` of its best, by up to its
    entry of `limits`. A class's total is then its evidence plus the support of eight neighbours.
    Arrays are [class, pixel], in lines of `width`, and the outermost pixels' limits must be 0.
    Only these `classes` take part, and `totals` has a row for each of them.
    """
    count = len(labels)
    for label in range(len(classes)):
        own = evidence[classes[label]]
        for i in range(count):
            totals[label, i] = own[i]
    for _ in range(rounds):
        _best_of(totals, best)
        for label in range(len(classes)):
            for i in range(count):
                behind = min(np.uint8(best[i] - totals[label, i]), np.uint8(SURE))
                support[i] = min(np.uint8(np.uint8(SURE - behind) >> 1), limits[i])
            above = support
            level = support[width:]
            below = support[2 * width :]
            own = evidence[classes[label], width + 1 :]
            new = totals[label, width + 1 :]
            for i in range(count - 2 * width - 2):
                new[i] = (
                    own[i] + above[i] + above[i + 1] + above[i + 2] + level[i] + level[i + 2]
                ) + (below[i] + below[i + 1] + below[i + 2])
    _best_of(totals, best)
    for label in range(len(classes) - 1, -1, -1):
        number = np.uint8(classes[label])
        for i in range(count):
            labels[i] = number if totals[label, i] == best[i] else labels[i]


@inlined
def _spread_extremes(lows: ndarray, highs: ndarray, step: int, room: ndarray) -> None:
    """Give each entry the least or the greatest of itself and of the entry `step` further on."""
    count = len(lows) - step
    later = lows[step:]
    for i in range(count):
        room[i] = min(lows[i], later[i])
    for i in range(count):
        lows[i] = room[i]
    later = highs[step:]
    for i in range(count):
        room[i] = max(highs[i], later[i])
    for i in range(count):
        highs[i] = room[i]


@inlined
def _lead(logs: ndarray, weights: ndarray, pixel: int, low: int, high: int) -> float:
    """Return how far a pixel's score for the class `high` is above that for `low`."""
    block = np.uint64(pixel) // np.uint64(BLOCK)
    place = np.uint64(pixel) % np.uint64(BLOCK)
    lead = weights[high, -1] - weights[low, -1]
    for band in range(logs.shape[1]):
        lead += (weights[high, band] - weights[low, band]) * logs[block, band, place]
    return lead


@kernel
def settle_rims(
    labels: ndarray,
    limits: ndarray,
    width: int,
    logs: ndarray,
    weights: ndarray,
    is_between: ndarray,
    tolerances: ndarray,
    room: ndarray,
) -> None:
    """Give a pixel whose class is a blend of two that lie around it to the likelier of those.

    The two are the darkest and the lightest class within `RIM` pixels. Only pixels whose four
    neighbours agree with them count, or a texture would be taken for a mass of rims. A pixel that
    is level with several of its neighbours is in a thin layer and not on a slope, so it stays.

    Parameters
    ----------
    labels
        Each pixel's class, numbered from dark to light, in rows of `width`.
    limits
        0 for a pixel that does not count.
    width
        The length of a row.
    logs
        As for `score_classes`.
    weights
        As for `score_classes`.
    is_between
        [darker class, lighter class, class].
    tolerances
        [darker class, lighter class]: pixels are level if the one's lead differs by less.
    room
        Three arrays like `labels`.
    """
    lows = room[0]
    highs = room[1]
    is_level = room[2]
    is_level[:] = 0
    count = len(labels) - 2 * width
    above = labels
    left = labels[width - 1 :]
    own = labels[width:]
    right = labels[width + 1 :]
    below = labels[2 * width :]
    inner = is_level[width:]
    for i in range(count):
        differences = (own[i] ^ above[i]) | (own[i] ^ left[i]) | (own[i] ^ right[i])
        inner[i] = (differences | (own[i] ^ below[i])) == 0
    for i in range(len(labels)):
        counts = (limits[i] > 0) & (is_level[i] > 0)
        lows[i] = labels[i] if counts else np.uint8(255)
        highs[i] = labels[i] if counts else np.uint8(0)
    for step in (1, 2, 3, width, 2 * width, 3 * width):  # Each three make a window of seven.
        _spread_extremes(lows, highs, step, room[2])
    centres = labels[RIM * width + RIM :]
    is_middle = room[2]
    count = len(labels) - 2 * RIM * (width + 1)
    for i in range(count):
        is_middle[i] = (lows[i] < centres[i]) & (centres[i] < highs[i])
    for i in range(count):
        if is_middle[i] and is_between[lows[i], highs[i], centres[i]]:
            pixel = i + RIM * width + RIM
            low = lows[i]
            high = highs[i]
            lead = _lead(logs, weights, pixel, low, high)
            equals = 0
            for step in (1, width - 1, width, width + 1):
                for neighbour in (pixel - step, pixel + step):
                    difference = _lead(logs, weights, neighbour, low, high) - lead
                    equals += abs(difference) < tolerances[low, high]
            if equals <= MAX_RIM_EQUALS:
                centres[i] = high if lead > 0 else low
