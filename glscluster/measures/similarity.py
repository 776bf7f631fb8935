"""How like an image a picture looks: SSIM and FSIM.

Structural similarity is that of Wang, Bovik, Sheikh and Simoncelli (2004). Feature similarity is
that of Zhang, Zhang, Mou and Zhang (2011). Its features are the gradient, and Kovesi's phase
congruency with the settings that they chose.
"""

import functools
import math
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.core.kernels.blocks import aligned
from glscluster.jit.lanes import GROUP
from glscluster.measures.formulas import PEAK
from glscluster.measures.kernels import SCALES, WINDOW, local_energy, sum_similarities
from glscluster.parallel.threads import chunks, thread_map

SSIM_SIGMA = 1.5  # Of the Gaussian window.
SSIM_K = np.array([0.01, 0.03])  # The paper's K1 and K2.
PIXELS_PER_STRIP = 1 << 16
MIN_STRIP_ROWS = 32

MIN_SIDE = 11  # As for SSIM.
REDUCED_SIDE = 256  # Pixels are averaged in blocks that leave the short side near this.
CONGRUENCY_CONSTANT = 0.85  # The paper's T1.
GRADIENT_CONSTANT = 160  # Its T2.

ORIENTATIONS = 4
WAVELENGTHS = 6 * 2 ** np.arange(SCALES)
RADIAL_SPREAD = math.log(0.55)
ANGULAR_SPREAD = math.pi / ORIENTATIONS / 1.2
CUTOFF = 0.45  # Of a Butterworth filter, which keeps out the spectrum's corners.
CUTOFF_ORDER = 15
# The energy of noise follows a Rayleigh distribution. This is its mean plus two deviations, over
# the 1.7 by which that overstates the noise in this kind of energy.
NOISE_CEILING = (math.sqrt(math.pi / 2) + 2 * math.sqrt(2 - math.pi / 2)) / 1.7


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
        window = np.exp(-0.5 * ((np.arange(WINDOW) - WINDOW // 2) / SSIM_SIGMA) ** 2)
        window = (window / window.sum()).astype(np.float32)
        constants = (2 * (SSIM_K * PEAK) ** 2).astype(np.float32)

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


class FeatureSimilarity:
    """The FSIM of pictures with one image.

    Both are (height, width) float32 luma on the 0-255 scale, with 0 for an excluded pixel.
    """

    def __init__(self, luma: ndarray, included: ndarray | None) -> None:
        self._step = max(1, int(min(luma.shape) / REDUCED_SIDE + 0.5))
        self._gains: ndarray | float = 1 / self._step**2  # From a block's sum to its mean.
        self._is_filled: ndarray | None = None  # For each block, whether it has an included pixel.
        self._is_counted: ndarray | None = None  # Whether its neighbours have too.
        values = luma if included is None else luma[included]
        if included is not None:
            kept = self._block_sums(included)
            self._gains *= self._block_sums(np.ones_like(included)) / np.maximum(kept, 1)
            self._is_filled = kept > 0
            self._is_counted = whole_windows(np.pad(self._is_filled, 1, "edge"), 3)
            self._filler = values.mean(dtype=float)
        has_features = min(luma.shape) >= MIN_SIDE and values.min() < values.max()
        self._own = self._features(luma) if has_features else None

    def of(self, picture: ndarray) -> float:
        """Return a picture's FSIM, or NaN if the image is tiny, flat, or nothing but noise."""
        if self._own is None:
            return math.nan
        own_congruency, own_gradient = self._own
        congruency, gradient = self._features(picture)
        weights = np.maximum(own_congruency, congruency)
        if self._is_counted is not None:
            weights *= self._is_counted
        similarities = _similarity(own_congruency, congruency, CONGRUENCY_CONSTANT)
        similarities *= _similarity(own_gradient, gradient, GRADIENT_CONSTANT)
        weight = float(weights.sum(dtype=float))
        return float((similarities * weights).sum(dtype=float)) / weight if weight else math.nan

    def _features(self, luma: ndarray) -> tuple[ndarray, ndarray]:
        """Return the phase congruency and the gradient of the blocks' means."""
        reduced = self._block_sums(luma) * self._gains
        if self._is_filled is not None:
            reduced[~self._is_filled] = self._filler
        return phase_congruency(reduced, self._is_filled), _scharr_gradient(reduced)

    def _block_sums(self, values: ndarray) -> ndarray:
        """Sum around every `step`th pixel, with zeros beyond the edges, as the authors do."""
        step = self._step
        sums = values.astype(np.float32, copy=False)
        if step == 1:
            return sums
        before = (step - 1) // 2
        for _ in range(2):  # Each pass sums rows and transposes.
            starts = range(-before, len(sums) - before, step)
            sums = np.array([sums[max(at, 0) : at + step].sum(axis=0) for at in starts]).T.copy()
        return sums


def _similarity(first: ndarray, second: ndarray, constant: float) -> ndarray:
    """Return how alike two features are at each pixel, from 0 to 1."""
    return (2 * first * second + constant) / (first**2 + second**2 + constant)


def _scharr_gradient(luma: ndarray) -> ndarray:
    """Return the magnitude of the gradient, with zeros beyond the edges."""
    around = np.pad(luma, 1)
    down = around[2:] - around[:-2]
    down = 3 * (down[:, :-2] + down[:, 2:]) + 10 * down[:, 1:-1]
    across = around[:, 2:] - around[:, :-2]
    across = 3 * (across[:-2] + across[2:]) + 10 * across[1:-1]
    return np.sqrt(down**2 + across**2) / 16


class LogGabors(NamedTuple):
    """A bank of filters. Each is a radial part times an angular one, laid out as spectra are."""

    radial: ndarray
    angular: ndarray
    noise_gains: list[float]  # For each orientation: from the finest median amplitude to a ceiling.


def phase_congruency(luma: ndarray, included: ndarray | None) -> ndarray:
    """Return a value from 0 to 1 at each pixel. Noise is judged from those that are `included`."""
    filters = _log_gabors(luma.shape)
    # The filters ignore the mean. Without it, a flat picture gives zeros and no rounding errors.
    spectrum = np.fft.fft2(luma - np.float32(luma.mean(dtype=float)))

    def in_orientation(n: int) -> tuple[ndarray, ndarray]:
        """Return the energy above the noise, and the summed amplitudes."""
        responses = spectrum * filters.angular[n] * filters.radial
        # In place this is as fast as SciPy's, whose import takes longer than all of FSIM.
        np.fft.ifftn(responses, axes=(1, 2), out=responses)
        amplitudes, energy, finest = np.zeros((3, luma.size), np.float32)
        local_energy(responses.view(np.float32).reshape(SCALES, -1), energy, finest, amplitudes)
        noise = _median(finest if included is None else finest[included.ravel()])
        return np.maximum(energy - filters.noise_gains[n] * noise, 0), amplitudes

    energy, amplitudes = np.sum(thread_map(in_orientation, range(ORIENTATIONS)), axis=0)
    return (energy / np.maximum(amplitudes, np.finfo(np.float32).tiny)).reshape(luma.shape)


def _median(values: ndarray) -> float:
    """Return the median, and reorder the values. NumPy's partitions twice, which is far slower."""
    middle = len(values) // 2
    values.partition(middle)
    return float(values[middle] + values[: len(values) - middle].max()) / 2


@functools.lru_cache(maxsize=2)  # A folder of photographs has upright ones and wide ones.
def _log_gabors(shape: tuple[int, int]) -> LogGabors:
    """Return the filters for an image of this shape."""
    # As Kovesi has them, the frequencies of an odd side are stretched to end at one half.
    down, across = ((np.fft.fftfreq(n) * n / (n - n % 2)).astype(np.float32) for n in shape)
    radius = np.hypot(down[:, None], across)
    radius[0, 0] = 1
    octaves = np.log(radius * WAVELENGTHS.astype(np.float32)[:, None, None])
    radial = _gaussian(octaves, RADIAL_SPREAD) / (1 + (radius / CUTOFF) ** (2 * CUTOFF_ORDER))
    radial[:, 0, 0] = 0
    angle = np.arctan2(-down[:, None], across)
    directions = np.arange(ORIENTATIONS, dtype=np.float32)[:, None, None] * math.pi / ORIENTATIONS
    angular = _gaussian((angle - directions + math.pi) % math.tau - math.pi, ANGULAR_SPREAD)
    return LogGabors(radial, angular, [_noise_gain(radial * part) for part in angular])


def _gaussian(offsets: ndarray, spread: float) -> ndarray:
    values = np.exp(offsets**2 / (-2 * spread**2))
    return np.where(values < 1e-12, 0, values)  # Denormal numbers would slow the transforms.


def _noise_gain(filters: ndarray) -> float:
    """Return the ceiling of white noise's energy in one orientation, over its median amplitude.

    The filters are that orientation's, and the amplitude is that of the first, which is finest.
    """
    summed = filters.sum(axis=0)
    even = (summed + np.roll(summed[::-1, ::-1], 1, axis=(0, 1))) / 2
    power_ratio = (even**2).sum(dtype=float) / (filters[0] ** 2).sum(dtype=float)
    return NOISE_CEILING * math.sqrt(power_ratio / math.log(2))
