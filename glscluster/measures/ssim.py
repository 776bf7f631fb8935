"""The structural similarity index (SSIM) of Wang, Bovik, Sheikh and Simoncelli (2004)."""

import math

import numpy as np
from numpy import ndarray
from scipy import ndimage

from glscluster.measures.formulas import PEAK
from glscluster.parallel.threads import chunks, thread_map

SIGMA = 1.5  # Of the Gaussian window.
RADIUS = 5  # The window is 11 pixels wide.
PIXELS_PER_STRIP = 1 << 18
MIN_STRIP_ROWS = 64


class StructuralSimilarity:
    """The SSIM of pictures with one image, over the windows that hold no excluded pixel.

    Both are (height, width) float32 luma on the 0-255 scale.
    """

    def __init__(self, luma: ndarray, included: ndarray | None) -> None:
        self._luma = luma
        self._is_centre = np.zeros(luma.shape, bool)  # Of a window that counts.
        self._is_centre[RADIUS:-RADIUS, RADIUS:-RADIUS] = True
        if included is not None:
            self._is_centre &= ndimage.minimum_filter(included, 2 * RADIUS + 1)
        self._windows = int(np.count_nonzero(self._is_centre))

    def of(self, picture: ndarray) -> float:
        """Return a picture's SSIM, or NaN if no window counts."""
        from skimage.metrics import structural_similarity

        def sum_over(strip: slice) -> float:
            rows = slice(strip.start, strip.stop + 2 * RADIUS)
            with np.errstate(all="ignore"):  # Beside an outlier, a variance can round to anything.
                _, similarities = structural_similarity(
                    self._luma[rows],
                    picture[rows],
                    data_range=PEAK,
                    gaussian_weights=True,
                    sigma=SIGMA,
                    use_sample_covariance=False,
                    full=True,
                )
                inner = slice(RADIUS, -RADIUS)
                return float(similarities[inner][self._is_centre[rows][inner]].sum(dtype=float))

        if not self._windows:
            return math.nan
        height, width = picture.shape
        strips = chunks(height - 2 * RADIUS, max(MIN_STRIP_ROWS, PIXELS_PER_STRIP // width))
        return sum(thread_map(sum_over, strips)) / self._windows
