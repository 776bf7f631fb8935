"""How a pixel stands among its neighbours."""

import numpy as np
from numpy import ndarray

from glscluster.kernels.jit import kernel

# Steps down and across: the eight next neighbours, then eight further off.
DOWN = np.array([0, 1, 0, -1, 1, 1, -1, -1, 0, 3, 0, -3, 2, 2, -2, -2])
ACROSS = np.array([1, 0, -1, 0, 1, -1, 1, -1, 3, 0, -3, 0, 2, -2, 2, -2])


@kernel
def survey_pixels(places: ndarray, samples: ndarray, stride: int, reach: int) -> ndarray:
    """Visit one pixel in `stride`, and compare it with its neighbours, in steps of `reach`.

    Returns a column for each included one: its place among the colours; its *depth*, which is
    how far some neighbour lies beyond it as seen from the most different neighbour; and its
    squared distance to the next pixel. A blend on an edge is deep. The core of a stroke is not.
    """
    height, width = places.shape
    excluded = samples.shape[1]
    survey = np.empty((3, (places.size + stride - 1) // stride))
    offsets = np.empty((4, len(DOWN)))
    found = 0
    for start in range(0, places.size, stride):
        # A fixed scramble within each stride, lest it fall into step with a pattern in the image.
        pixel = start + (start * 2654435761 >> 12) % min(stride, places.size - start)
        y, x = pixel // width, pixel % width
        here = places[y, x]
        if here == excluded:
            continue
        farthest, most = 0, 0.0
        for n in range(len(DOWN)):
            row = np.uint64(min(max(y + reach * DOWN[n], 0), height - 1))
            there = places[row, np.uint64(min(max(x + reach * ACROSS[n], 0), width - 1))]
            there = here if there == excluded else there
            squared = 0.0
            for channel in range(3):
                offset = np.float64(samples[channel, there]) - np.float64(samples[channel, here])
                offsets[channel, n] = offset
                squared += offset * offset
            offsets[3, n] = squared
            farthest, most = (n, squared) if squared > most else (farthest, most)
        beyond = 0.0
        for n in range(len(DOWN)):
            along = 0.0
            for channel in range(3):
                along += offsets[channel, n] * offsets[channel, farthest]
            beyond = max(beyond, -along)
        survey[0, found], survey[2, found] = here, offsets[3, 0]
        survey[1, found] = beyond / np.sqrt(most) if most > 0 else 0.0
        found += 1
    return survey[:, :found]
