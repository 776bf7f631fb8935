"""Passes over points that are rows of an array of any real type.

`axes` is (0, 1, 2) for three features, which unrolls the loops over them, and otherwise empty.
"""

import numpy as np
from numpy import ndarray

from glscluster.jit.compiling import inlined, kernel

_MIXER = np.uint64(0xD6E8FEB86659FD93)


@inlined
def _hash(rows: ndarray, i: int, width: int) -> np.uint64:
    """Return a hash of row `i` that depends on its values, and not on their type."""
    mixed = np.uint64(0)
    factor = _MIXER
    for axis in range(width):
        value = np.float64(rows[i, axis])
        pattern = np.float64(value).view(np.uint64) if value != 0 else np.uint64(0)  # -0.0 is 0.0.
        factor *= _MIXER
        product = (pattern ^ pattern >> np.uint64(47)) * factor
        mixed += product ^ product >> np.uint64(29)
    return mixed * _MIXER


@kernel
def hash_rows(rows: ndarray, axes: tuple, hashes: ndarray) -> None:
    """Fill `hashes` with each row's hash."""
    for i in range(len(rows)):
        hashes[i] = _hash(rows, i, len(axes) or rows.shape[1])


@kernel
def number_rows(
    rows: ndarray, axes: tuple, table: ndarray, distinct: ndarray, counts: ndarray, numbers: ndarray
) -> int:
    """Number the distinct rows in order of appearance, and copy them to `distinct`.

    Returns how many there are, or -1 if they do not fit. `table`, a hash table of those numbers
    plus one, is a power of two long. It and `counts` start as zeros.
    """
    width = len(axes) or rows.shape[1]
    found = 0
    last = np.uint64(len(table) - 1)
    for i in range(len(rows)):
        slot = (_hash(rows, i, width) >> np.uint64(40)) & last
        while table[slot]:
            differences = 0
            for axis in range(width):
                differences += distinct[np.uint32(table[slot] - 1), axis] != rows[i, axis]
            if not differences:
                break
            slot = (slot + np.uint64(1)) & last
        if not table[slot]:
            if found == len(distinct):
                return -1
            for axis in range(width):
                distinct[found, axis] = rows[i, axis]
            found += 1
            table[slot] = found
        numbers[i] = table[slot] - 1
        counts[numbers[i]] += 1
    return found


@kernel
def keep_rows(rows: ndarray, is_kept: ndarray, kept: ndarray, numbers: ndarray) -> None:
    """Copy the flagged rows to `kept`, and number each by its place there, or else `len(kept)`."""
    found = np.uint64(0)
    for i in range(len(rows)):
        numbers[i] = found if is_kept[i] else np.uint64(len(kept))
        if is_kept[i]:
            for axis in range(rows.shape[1]):
                kept[found, axis] = rows[i, axis]
            found += np.uint64(1)


@kernel
def flag_outside(values: ndarray, low: ndarray, high: ndarray, flags: ndarray) -> None:
    """Flag each of the flat `values` that is not within its bounds, which repeat."""
    for first in range(0, len(values), len(low)):
        for i in range(min(len(low), len(values) - first)):
            value = values[np.uint64(first + i)]
            flags[np.uint64(first + i)] = (value < low[i]) | (value > high[i])


@kernel
def sum_offsets(
    rows: ndarray, axes: tuple, weights: ndarray, labels: ndarray, centres: ndarray, sums: ndarray
) -> float:
    """Add each row's offset from its centre, and then its weight, to `sums[turn, label]`.

    Rows take turns, a power of two of them, so that one addition need not wait for the last.
    Returns the squared error. No `weights` mean 1.
    """
    width = len(axes) or rows.shape[1]
    error = 0.0
    for i in range(len(rows)):
        label = np.uint32(labels[i])
        weight = weights[i] if len(weights) else 1.0
        turn = np.uint64(i & (len(sums) - 1))
        squared = 0.0
        for axis in range(width):
            offset = rows[i, axis] - centres[label, axis]
            sums[turn, label, axis] += weight * offset
            squared += offset * offset
        sums[turn, label, width] += weight
        error += weight * squared
    return error


@kernel
def tally_distances(
    rows: ndarray,
    axes: tuple,
    weights: ndarray,
    labels: ndarray,
    centres: ndarray,
    to_grey: ndarray,
    tallies: ndarray,
    greys: ndarray,
) -> None:
    """Add up each cluster's weight, distances and squared distances, in float64.

    `greys[cluster, level]` gets the weight at each grey level: a row's dot product with `to_grey`,
    plus the last entry of that.
    """
    width = len(axes) or rows.shape[1]
    brightest = greys.shape[1] - 1.0
    for i in range(len(rows)):
        label = np.uint32(labels[i])
        weight = weights[i] if len(weights) else 1.0
        squared = 0.0
        grey = to_grey[width]
        for axis in range(width):
            offset = rows[i, axis] - centres[label, axis]
            squared += offset * offset
            grey += rows[i, axis] * to_grey[axis]
        tallies[label, 0] += weight
        tallies[label, 1] += weight * np.sqrt(squared)
        tallies[label, 2] += weight * squared
        grey = grey if grey < brightest else brightest
        greys[label, np.uint32(grey if grey > 0 else 0.0)] += weight


@kernel
def over_black_and_white(rgba: ndarray, factor: float, composed: ndarray) -> None:
    """Fill `composed` with each 0-255 colour over black and then over white, times `factor`."""
    for i in range(len(rgba)):
        opacity = rgba[i, 3] / 255
        clear = 255.0 - rgba[i, 3]
        for channel in range(3):
            over_black = rgba[i, channel] * opacity
            composed[i, channel] = over_black * factor
            composed[i, 3 + channel] = (over_black + clear) * factor
