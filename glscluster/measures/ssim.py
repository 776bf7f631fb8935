"""The structural similarity index (SSIM) of Wang, Bovik, Sheikh and Simoncelli (2004)."""

import math

import numpy as np
from numpy import ndarray

from glscluster.core.kernels.blocks import aligned
from glscluster.jit.lanes import GROUP
from glscluster.measures.formulas import PEAK
from glscluster.measures.kernels import WINDOW, sum_similarities
from glscluster.parallel.threads import chunks, thread_map

SIGMA = 1.5  # Of the Gaussian window.
K = np.array([0.01, 0.03])  # The paper's K1 and K2.
PIXELS_PER_STRIP = 1 << 16
MIN_STRIP_ROWS = 32


class StructuralSimilarity:
    """The SSIM of pictures with one image, over the windows that hold no excluded pixel.

    Both are (height, width) float32 luma on the 0-255 scale.
    """

    def __init__(self, luma: ndarray, included: ndarray | None) -> None:
        self._luma = luma
        self._is_counted = np.ones(np.maximum(np.subtract(luma.shape, WINDOW - 1), 0), bool)
        if included is not None:
            self._is_counted &= whole_windows(included, WINDOW)
        self._windows = int(np.count_nonzero(self._is_counted))

    def of(self, picture: ndarray) -> float:
        """Return a picture's SSIM, or NaN if no window counts."""
        if not self._windows:
            return math.nan
        width = picture.shape[1]
        padded_width = (width // GROUP + 2) * GROUP
        window = np.exp(-0.5 * ((np.arange(WINDOW) - WINDOW // 2) / SIGMA) ** 2)
        window = (window / window.sum()).astype(np.float32)
        constants = (2 * (K * PEAK) ** 2).astype(np.float32)

        def sum_over(strip: slice) -> float:
            rows = slice(strip.start, strip.stop + WINDOW - 1)
            pair = aligned((2, rows.stop - rows.start, padded_width), np.float32)
            pair[..., width:] = 0
            np.add(self._luma[rows], picture[rows], out=pair[0, :, :width])
            np.subtract(self._luma[rows], picture[rows], out=pair[1, :, :width])
            moments = aligned((5, padded_width), np.float32)
            moments[:] = 0
            return sum_similarities(pair, self._is_counted[strip], window, constants, moments)

        strips = chunks(len(self._is_counted), max(MIN_STRIP_ROWS, PIXELS_PER_STRIP // width))
        return sum(thread_map(sum_over, strips, worthwhile=len(strips) > 4)) / self._windows


def whole_windows(included: ndarray, side: int) -> ndarray:
    """Return whether each square of this side is all `included`, by its top left corner."""
    covered = 1
    while covered < side:
        shift = min(covered, side - covered)
        included = included[shift:] & included[:-shift]
        included = included[:, shift:] & included[:, :-shift]
        covered += shift
    return included
