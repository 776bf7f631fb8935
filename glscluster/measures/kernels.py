"""Loops for the measures that depend on where each pixel is."""

import numpy as np
from numpy import ndarray

from glscluster.jit.compiling import kernel

SCALES = 4  # Of phase congruency's filters.


@kernel
def local_energy(responses: ndarray, energy: ndarray, finest: ndarray, amplitudes: ndarray) -> None:
    """Find Kovesi's energy in one orientation: what agrees with the mean phase, less what deviates.

    `responses` is [scale, 2 * pixel], even and odd parts in turn. `finest` gets the first scale's
    amplitude, and those of all scales are added to `amplitudes`.
    """
    for i in range(len(energy)):
        even = odd = amplitude = deviation = np.float32(0)
        for scale in range(SCALES):
            even += responses[scale, 2 * i]
            odd += responses[scale, 2 * i + 1]
        for scale in range(SCALES):
            own_even = responses[scale, 2 * i]
            own_odd = responses[scale, 2 * i + 1]
            own = np.sqrt(own_even * own_even + own_odd * own_odd)
            amplitude += own
            deviation += abs(own_even * odd - own_odd * even)
            if scale == 0:
                finest[i] = own
        square = even * even + odd * odd
        energy[i] = (square - deviation) / (np.sqrt(square) + np.float32(1e-4))
        amplitudes[i] += amplitude


@kernel
def distances_down_columns(marked: ndarray, distances: ndarray) -> None:
    """Find the distance to the nearest marked pixel of the same column, or else a huge one."""
    height, width = marked.shape
    for x in range(width):
        distances[0, x] = 0 if marked[0, x] else height + width
    for y in range(1, height):
        for x in range(width):
            distances[y, x] = np.float32(0) if marked[y, x] else distances[y - 1, x] + np.float32(1)
    for y in range(height - 2, -1, -1):
        for x in range(width):
            distances[y, x] = min(distances[y, x], distances[y + 1, x] + np.float32(1))


@kernel
def distances_along_rows(distances: ndarray, parabolas: ndarray) -> None:
    """Turn distances within columns into Euclidean ones (Felzenszwalb and Huttenlocher).

    Along a row, each column gives a parabola of squared distances. `parabolas` is room for those
    that are lowest somewhere, each with its column, its value at 0 and where it takes over.
    """
    width = distances.shape[1]
    for y in range(len(distances)):
        count = 0
        for x in range(width):
            at_zero = np.float64(distances[y, x]) ** 2 + x * x
            start = -np.inf
            while count:
                start = (at_zero - parabolas[count - 1, 1]) / (2 * (x - parabolas[count - 1, 0]))
                if start > parabolas[count - 1, 2]:
                    break
                count -= 1
            parabolas[count, 0] = x
            parabolas[count, 1] = at_zero
            parabolas[count, 2] = start
            count += 1
        for x in range(width - 1, -1, -1):
            while parabolas[count - 1, 2] > x:
                count -= 1
            column = parabolas[count - 1, 0]
            distances[y, x] = np.sqrt(parabolas[count - 1, 1] + x * (x - 2 * column))
