"""Loops over planes of float32, for the pyramid and the classifier."""

import numpy as np
from numpy import ndarray

from glscluster.jit.compiling import inlined, kernel
from glscluster.jit.lanes import BLOCK, minimum, repeated, row, store


@kernel
def project(logs: ndarray, axes: ndarray, top: int, channels: ndarray) -> None:
    """Turn the bands of some rows of pixels into channels.

    Parameters
    ----------
    logs
        [block, band, pixel]. Each row of pixels is a whole number of blocks.
    axes
        [channel, band].
    top
        The row of `channels` at which these begin.
    channels
        Takes the result, as [channel, row, column].
    """
    across = channels.shape[2] // BLOCK
    for block in range(len(logs)):
        for channel in range(len(axes)):
            total = row(logs, block, 0) * axes[channel, 0]
            for band in range(1, logs.shape[1]):
                total = total + row(logs, block, band) * axes[channel, band]
            store(channels, total, channel, top + block // across, block % across * BLOCK)


@kernel
def halve(planes: ndarray, line: ndarray, halved: ndarray) -> None:
    """Blur [plane, row, column] by (1, 3, 3, 1) / 8 each way, and keep one value of every 2 x 2.

    `line` is room for a row and two more values.
    """
    height, width = planes.shape[1:]
    inner = line[1:]
    for plane in range(len(planes)):
        for y in range(height // 2):
            first = planes[plane, max(2 * y - 1, 0)]
            second = planes[plane, 2 * y]
            third = planes[plane, 2 * y + 1]
            fourth = planes[plane, min(2 * y + 2, height - 1)]
            for x in range(width):
                inner[x] = first[x] + fourth[x] + np.float32(3) * (second[x] + third[x])
            line[0] = line[1]
            line[width + 1] = line[width]
            out = halved[plane, y]
            for x in range(width // 2):
                outer = line[np.uint64(2 * x)] + line[np.uint64(2 * x + 3)]
                middle = line[np.uint64(2 * x + 1)] + line[np.uint64(2 * x + 2)]
                out[x] = (outer + np.float32(3) * middle) * np.float32(1 / 64)


@kernel
def measure_texture(plane: ndarray, texture: ndarray) -> None:
    """Fill four planes of `texture`: the edges and the spots of `plane`, and its edges' direction.

    Edges are the gradient's length, and spots the Laplacian's. The direction is that length times
    the cosine and the sine of twice the gradient's angle, so that opposite slopes agree.
    """
    height, width = plane.shape
    for y in range(height):
        above = plane[max(y - 1, 0), 1:]
        below = plane[min(y + 1, height - 1), 1:]
        left = plane[y]
        own = plane[y, 1:]
        right = plane[y, 2:]
        edges = texture[0, y, 1:]
        spots = texture[1, y, 1:]
        cosines = texture[2, y, 1:]
        sines = texture[3, y, 1:]
        for x in range(width - 2):
            spots[x] = abs(above[x] + below[x] + left[x] + right[x] - np.float32(4) * own[x])
        for x in range(width - 2):
            across = right[x] - left[x]
            down = below[x] - above[x]
            length = np.sqrt(across * across + down * down + np.float32(1e-12))
            edges[x] = length
            cosines[x] = (across * across - down * down) / length
            sines[x] = np.float32(2) * across * down / length
        for each in range(4):
            texture[each, y, 0] = texture[each, y, 1]
            texture[each, y, width - 1] = texture[each, y, width - 2]


@inlined
def _widen(values: ndarray, columns: ndarray, shares: ndarray, wide: ndarray) -> None:
    """Fill `wide` with one row of `values`, interpolated at each of `columns` plus its share."""
    for x in range(len(columns)):
        left = values[np.uint64(columns[x])]
        wide[x] = left + (values[np.uint64(columns[x] + 1)] - left) * shares[x]


@kernel
def interpolate(
    planes: ndarray,
    rows: ndarray,
    down: ndarray,
    columns: ndarray,
    across: ndarray,
    lines: ndarray,
    first: int,
    blocks: ndarray,
) -> None:
    """Interpolate `planes` linearly where some rows and columns cross.

    Parameters
    ----------
    planes
        [plane, row, column].
    rows, down
        For each wanted row, the row of `planes` before it, and how far it lies towards the next.
    columns, across
        The same for each wanted column. They are a whole number of blocks.
    lines
        Room for two wanted rows.
    first
        The plane of `blocks` at which to start.
    blocks
        Takes the result, as [block, plane, place].
    """
    per_row = len(columns) // BLOCK
    for plane in range(len(planes)):
        ready = -1  # The last row of `planes` that is in `lines`.
        for y in range(len(rows)):
            for source in range(max(ready + 1, rows[y]), rows[y] + 2):
                _widen(planes[plane, source], columns, across, lines[source % 2])
                ready = source
            for block in range(per_row):
                upper = row(lines, rows[y] % 2, block * BLOCK)
                lower = row(lines, ready % 2, block * BLOCK)
                store(blocks, upper + (lower - upper) * down[y], y * per_row + block, first + plane)


@inlined
def _transform(inputs: ndarray, weights: ndarray, outputs: ndarray) -> None:
    """Set `outputs` to `weights` times `inputs`, both [value, place], plus its last column."""
    last = len(weights) - 1
    count = weights.shape[1] - 1
    for one in range(0, len(weights), 2):  # Two at once halve the loads.
        other = min(one + 1, last)
        total = repeated(row(inputs, 0), weights[one, count])
        other_total = repeated(total, weights[other, count])
        for each in range(count):
            values = row(inputs, each)
            total = total + values * weights[one, each]
            other_total = other_total + values * weights[other, each]
        store(outputs, total, one)
        store(outputs, other_total, other)


@kernel
def score_blocks(
    blocks: ndarray,
    embedding: ndarray,
    distances: ndarray,
    weights: ndarray,
    terms: ndarray,
    scores: ndarray,
) -> None:
    """Score each class, as `Classifier.scores` does.

    Parameters
    ----------
    blocks
        [block, plane, place].
    embedding, weights
        The classifier's.
    distances
        A row a centre: from an embedded point to 1 + its squared distance, but for its own square.
    terms
        Room for a block of each axis and each centre.
    scores
        Takes the result, as [block, class, place].
    """
    axes = len(embedding)
    for block in range(len(blocks)):
        _transform(blocks[block], embedding, terms)
        _transform(terms, distances, terms[axes:])
        squares = row(terms, 0) * row(terms, 0)
        for axis in range(1, axes):
            squares = squares + row(terms, axis) * row(terms, axis)
        for centre in range(axes, len(terms)):
            distance = row(terms, centre) + squares
            store(terms, repeated(squares, 1.0) / (distance * distance), centre)
        _transform(terms, weights, scores[block])


@kernel
def weigh_evidence(
    scores: ndarray,
    channels: ndarray,
    corner: tuple[int, int],
    width: int,
    sharpening: ndarray,
    max_evidence: int,
    evidence: ndarray,
) -> None:
    """Give each pixel's best class `max_evidence`, and any other that less the best one's lead.

    Parameters
    ----------
    scores
        [block, class, pixel], for rows of this `width`. It is overwritten.
    channels
        [channel, row, column], in which the first pixel lies at `corner`.
    sharpening
        [class, channel]: what a pixel's own channels add to its scores.
    evidence
        Takes the result, as [class, pixel].
    """
    across = width // BLOCK
    for block in range(len(scores)):
        y = corner[0] + block // across
        x = corner[1] + block % across * BLOCK
        least = repeated(row(scores, block, 0), np.inf)
        for label in range(len(evidence)):
            cost = row(scores, block, label) * -1.0
            for channel in range(len(channels)):
                cost = cost - row(channels, channel, y, x) * sharpening[label, channel]
            store(scores, cost, block, label)
            least = minimum(least, cost)
        for label in range(len(evidence)):
            lead = minimum(row(scores, block, label) - least, max_evidence)
            store(scores, max_evidence - lead, block, label)
            for i in range(BLOCK):
                pixel = np.uint64(block * BLOCK + i)
                evidence[label, pixel] = np.uint8(np.int32(scores[block, label, i]))
