"""SSIM and FSIM: how like an image a picture of it looks.

Both take (height, width) float32 luma on the 0-255 scale, with 0 for a pixel that is excluded.
"""

import math

import numpy as np
from numpy import ndarray
from scipy import ndimage

from glscluster.measures.congruency import phase_congruency
from glscluster.measures.formulas import PEAK
from glscluster.parallel.threads import chunks, thread_map

SIGMA, REACH = 1.5, 5  # Of SSIM's window, which is 11 pixels wide.
PIXELS_A_STRIP, LEAST_LINES = 1 << 18, 64
REDUCED_SIDE = 256
CONGRUENCY_CONSTANT, GRADIENT_CONSTANT = 0.85, 160  # FSIM's T1 and T2.


class StructuralSimilarity:
    """Wang, Bovik, Sheikh and Simoncelli (2004), over the windows that hold no excluded pixel."""

    def __init__(self, luma: ndarray, included: ndarray | None) -> None:
        self._luma, self._counted = luma, np.zeros(luma.shape, bool)
        self._counted[REACH:-REACH, REACH:-REACH] = True
        if included is not None:
            self._counted &= ndimage.minimum_filter(included, 2 * REACH + 1)
        self._windows = np.count_nonzero(self._counted)

    def of(self, picture: ndarray) -> float:
        """NaN if there is no such window."""
        from skimage.metrics import structural_similarity

        def total(strip: slice) -> float:
            lines = slice(strip.start, strip.stop + 2 * REACH)
            with np.errstate(all="ignore"):  # Beside a stray, a variance can round to anything.
                _, similarities = structural_similarity(
                    self._luma[lines],
                    picture[lines],
                    data_range=PEAK,
                    gaussian_weights=True,
                    sigma=SIGMA,
                    use_sample_covariance=False,
                    full=True,
                )
                inner = slice(REACH, -REACH)
                return float(similarities[inner][self._counted[lines][inner]].sum(dtype=float))

        if not self._windows:
            return math.nan
        height, width = picture.shape
        strips = chunks(height - 2 * REACH, max(LEAST_LINES, PIXELS_A_STRIP // width))
        return sum(thread_map(total, strips)) / int(self._windows)


class FeatureSimilarity:
    """Zhang, Zhang, Mou and Zhang (2011), on blocks that leave the short side near 256 pixels."""

    def __init__(self, luma: ndarray, included: ndarray | None) -> None:
        self._step = max(1, int(min(luma.shape) / REDUCED_SIDE + 0.5))
        self._gains: ndarray | float = 1 / self._step**2
        self._filled = self._counted = None
        values = luma if included is None else luma[included]
        if included is not None:
            pixels, kept = self._block_sums(np.ones_like(included)), self._block_sums(included)
            self._gains *= pixels / np.maximum(kept, 1)
            self._filled, self._filler = kept > 0, values.mean(dtype=float)
            self._counted = ndimage.minimum_filter(self._filled, 3)  # Their gradients are real.
        has_features = min(luma.shape) > 2 * REACH and values.min() < values.max()
        self._own = self._features(luma) if has_features else None

    def of(self, picture: ndarray) -> float:
        """NaN if the image is tiny or flat, or has nothing that stands out from its noise."""
        if self._own is None:
            return math.nan
        (own_congruency, own_gradient), (congruency, gradient) = self._own, self._features(picture)
        weights = np.maximum(own_congruency, congruency)
        if self._counted is not None:
            weights *= self._counted
        similarities = _similarity(own_congruency, congruency, CONGRUENCY_CONSTANT)
        similarities *= _similarity(own_gradient, gradient, GRADIENT_CONSTANT)
        weight = float(weights.sum(dtype=float))
        return float((similarities * weights).sum(dtype=float)) / weight if weight else math.nan

    def _features(self, luma: ndarray) -> tuple[ndarray, ndarray]:
        reduced = self._block_sums(luma) * self._gains
        if self._filled is not None:
            reduced[~self._filled] = self._filler
        return phase_congruency(reduced, self._filled), _scharr_gradient(reduced)

    def _block_sums(self, values: ndarray) -> ndarray:
        """Around every `step`th pixel, with zeros beyond the edges, as the authors filter."""
        step, before = self._step, (self._step - 1) // 2
        sums = values.astype(np.float32, copy=False)
        for _ in range(2 * (step > 1)):  # The lines, and then the columns.
            starts = range(-before, len(sums) - before, step)
            sums = np.stack([sums[max(at, 0) : at + step].sum(axis=0) for at in starts], axis=1)
        return sums


def _scharr_gradient(luma: ndarray) -> ndarray:
    """Its magnitude, with zeros beyond the edges."""
    around = np.pad(luma, 1)
    down, across = around[2:] - around[:-2], around[:, 2:] - around[:, :-2]
    down = 3 * (down[:, :-2] + down[:, 2:]) + 10 * down[:, 1:-1]
    across = 3 * (across[:-2] + across[2:]) + 10 * across[1:-1]
    return np.sqrt(down**2 + across**2) / 16


def _similarity(first: ndarray, second: ndarray, constant: float) -> ndarray:
    return (2 * first * second + constant) / (first**2 + second**2 + constant)
