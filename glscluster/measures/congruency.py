"""Kovesi's phase congruency, with the settings that FSIM gives it."""

import functools
import math
from typing import NamedTuple

import numpy as np
from numpy import ndarray
from scipy import fft

from glscluster.measures.kernels import SCALES, local_energy

ORIENTATIONS = 4
WAVELENGTHS = 6 * 2 ** np.arange(SCALES)
RADIAL_SPREAD, ANGULAR_SPREAD = math.log(0.55), math.pi / ORIENTATIONS / 1.2
CUTOFF, CUTOFF_ORDER = 0.45, 15  # Of a Butterworth filter, which keeps out the spectrum's corners.
# The energy of noise follows a Rayleigh distribution. This is its mean plus two deviations, over
# the 1.7 by which that overstates the noise in this kind of energy.
NOISE_CEILING = (math.sqrt(math.pi / 2) + 2 * math.sqrt(2 - math.pi / 2)) / 1.7


class LogGabors(NamedTuple):
    """Each filter is the product of a radial and an angular part, laid out as spectra are."""

    radial: ndarray
    angular: ndarray
    noise_gains: list[float]  # For each orientation: from the finest median amplitude to a ceiling.


def phase_congruency(luma: ndarray, included: ndarray | None) -> ndarray:
    """From 0 to 1 at each pixel. Noise is judged from those that are `included`."""
    filters = _log_gabors(luma.shape)
    # The filters ignore the mean. Without it, a flat picture gives zeros and no rounding errors.
    spectrum = fft.fft2(luma - np.float32(luma.mean(dtype=float)))
    responses = np.empty((SCALES, *luma.shape), np.complex64)
    total, amplitudes, energy, finest = np.zeros((4, luma.size), np.float32)
    for angular, noise_gain in zip(filters.angular, filters.noise_gains, strict=True):
        np.multiply(spectrum * angular, filters.radial, out=responses)
        responses = fft.ifft2(responses, overwrite_x=True)
        local_energy(responses.view(np.float32).reshape(SCALES, -1), energy, finest, amplitudes)
        energy -= noise_gain * _median(finest if included is None else finest[included.ravel()])
        total += np.maximum(energy, 0, out=energy)
    return (total / np.maximum(amplitudes, np.finfo(np.float32).tiny)).reshape(luma.shape)


def _median(values: ndarray) -> float:
    """Reorders them. NumPy's own partitions at several places, which is far slower than at one."""
    middle = len(values) // 2
    values.partition(middle)
    return float(values[middle] + values[: len(values) - middle].max()) / 2


@functools.lru_cache(maxsize=2)  # A folder of photographs has upright ones and wide ones.
def _log_gabors(shape: tuple[int, int]) -> LogGabors:
    # As Kovesi has them, the frequencies of an odd side are stretched to end at one half.
    down, across = ((fft.fftfreq(n) * n / (n - n % 2)).astype(np.float32) for n in shape)
    radius, angle = np.hypot(down[:, None], across), np.arctan2(-down[:, None], across)
    radius[0, 0] = 1
    octaves = np.log(radius * WAVELENGTHS.astype(np.float32)[:, None, None])
    radial = _bell(octaves, RADIAL_SPREAD) / (1 + (radius / CUTOFF) ** (2 * CUTOFF_ORDER))
    radial[:, 0, 0] = 0
    directions = np.arange(ORIENTATIONS, dtype=np.float32)[:, None, None] * math.pi / ORIENTATIONS
    angular = _bell((angle - directions + math.pi) % math.tau - math.pi, ANGULAR_SPREAD)
    return LogGabors(radial, angular, [_noise_gain(radial * each) for each in angular])


def _bell(offsets: ndarray, spread: float) -> ndarray:
    values = np.exp(offsets**2 / (-2 * spread**2))
    return np.where(values < 1e-12, 0, values)  # Denormal numbers would slow the transforms.


def _noise_gain(filters: ndarray) -> float:
    """For one orientation's filters, finest first, and white noise."""
    summed = filters.sum(axis=0)
    even = (summed + np.roll(summed[::-1, ::-1], 1, axis=(0, 1))) / 2
    power_ratio = (even**2).sum(dtype=float) / (filters[0] ** 2).sum(dtype=float)
    return NOISE_CEILING * math.sqrt(power_ratio / math.log(2))
