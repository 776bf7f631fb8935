"""Loops that look at a pixel's neighbours, for `classify`."""

import numpy as np
from numpy import ndarray

from glscluster.jit.compiling import inlined, kernel
from glscluster.jit.lanes import BLOCK, lesser, row, store

# In `vote`: a pixel's own evidence at most, and the lead past which a neighbour is sure.
OWN, SURE = 100, 32


@kernel
def even_means(
    squares: ndarray, is_inside: ndarray, precisions: ndarray, means: ndarray, sums: ndarray
) -> None:
    """The mean of the evenest 3 x 3 in each 5 x 5 square, so that no edge is blurred (Kuwahara).

    `squares` is [square, 25, band]. Of the nine, those nearly as even count too, and those with
    a pixel that is not inside do not. With none left, the mean is the middle pixel.
    """
    for i in range(len(squares)):
        total = 0.0
        means[i] = 0
        for part in range(9):
            corner, inside, variance = part // 3 * 5 + part % 3, 0, 1e-3
            for place in range(9):
                inside += is_inside[i, corner + place // 3 * 5 + place % 3]
            if inside < 9:
                continue
            for band in range(squares.shape[2]):
                middle, first, second = squares[i, 12, band], 0.0, 0.0
                for place in range(9):
                    offset = squares[i, corner + place // 3 * 5 + place % 3, band] - middle
                    first, second = first + offset, second + offset * offset
                sums[band] = first / 9
                variance += max(second - first * first / 9, 0.0) * precisions[band]
            weight = 1 / (variance * variance) ** 2
            total += weight
            for band in range(squares.shape[2]):
                means[i, band] += weight * sums[band]
        for band in range(squares.shape[2]):
            means[i, band] = squares[i, 12, band] + (means[i, band] / total if total else 0.0)


@kernel
def score_classes(
    logs: ndarray, weights: ndarray, merged_as: ndarray, scores: ndarray, evidence: ndarray
) -> None:
    """Each class's evidence at each pixel: `OWN` for the best, less its lead for any other.

    `logs` is [block, band, pixel], and a row of `weights` ends in its bias. A merged class scores
    as the best of its members. `scores` is room for a block's, and has a last row to spare.
    """
    for block in range(len(logs)):
        scores[:] = np.inf
        for member in range(len(weights)):
            cost = row(logs, block, 0) * -weights[member, 0] - weights[member, -1]
            for band in range(1, logs.shape[1]):
                cost -= row(logs, block, band) * weights[member, band]
            store(scores, lesser(row(scores, merged_as[member]), cost), merged_as[member])
            store(scores, lesser(row(scores, len(evidence)), cost), len(evidence))
        for label in range(len(evidence)):
            lead = lesser(row(scores, label) - row(scores, len(evidence)), OWN)
            store(scores, OWN - lead, label)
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
    limits: ndarray,
    width: int,
    rounds: int,
    totals: ndarray,
    support: ndarray,
    best: ndarray,
    labels: ndarray,
) -> None:
    """Mean-field smoothing under a Potts model, in bytes.

    In each round a pixel supports the classes that are within `SURE` of its best, by up to its
    entry of `limits`. A class's total is then its evidence plus the support of eight neighbours.
    Arrays are [class, pixel], in lines of `width`, and the outermost pixels' limits must be 0.
    """
    count = len(labels)
    for label in range(len(evidence)):
        for i in range(count):
            totals[label, i] = evidence[label, i]
    for _ in range(rounds):
        _best_of(totals, best)
        for label in range(len(evidence)):
            for i in range(count):
                behind = min(np.uint8(best[i] - totals[label, i]), np.uint8(SURE))
                support[i] = min(np.uint8(np.uint8(SURE - behind) >> 1), limits[i])
            above, level, below = support, support[width:], support[2 * width :]
            own, new = evidence[label, width + 1 :], totals[label, width + 1 :]
            for i in range(count - 2 * width - 2):
                new[i] = (
                    own[i] + above[i] + above[i + 1] + above[i + 2] + level[i] + level[i + 2]
                ) + (below[i] + below[i + 1] + below[i + 2])
    _best_of(totals, best)
    for label in range(len(evidence) - 1, -1, -1):
        for i in range(count):
            labels[i] = np.uint8(label) if totals[label, i] == best[i] else labels[i]
