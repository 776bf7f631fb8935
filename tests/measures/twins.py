"""The measures worked slowly from their definitions, in float64."""

import itertools

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.signal import convolve2d
from scipy.spatial.distance import cdist


def ssim(first, second):
    """NaN marks an excluded pixel, and so each window that holds it."""
    bell = np.exp(-(np.arange(-5, 6) ** 2) / (2 * 1.5**2))
    window = np.outer(bell, bell) / bell.sum() ** 2

    def mean(values):
        return (sliding_window_view(values, (11, 11)) * window).sum(axis=(2, 3))

    x, y, c1, c2 = mean(first), mean(second), (0.01 * 255) ** 2, (0.03 * 255) ** 2
    variances, covariance = mean(first**2 + second**2) - x**2 - y**2, mean(first * second) - x * y
    return np.nanmean(_alike(x, y, c1) * (2 * covariance + c2) / (variances + c2))


def fsim(first, second, side=256):
    step = max(1, int(min(first.shape) / side + 0.5))
    box, scharr = np.ones((step, step)) / step**2, np.outer([3, 10, 3], [1, 0, -1]) / 16
    pair = [
        convolve2d(each, box)[step // 2 :, step // 2 :][: len(each) : step, : each.shape[1] : step]
        for each in (first, second)
    ]
    congruencies = [_congruency(each) for each in pair]
    gradients = [abs(convolve2d(each, scharr + 1j * scharr.T, "same")) for each in pair]
    alike = _alike(*congruencies, 0.85) * _alike(*gradients, 160)
    return np.average(alike, weights=np.maximum(*congruencies))


def _alike(first, second, constant):
    return (2 * first * second + constant) / (first**2 + second**2 + constant)


def _congruency(luma):
    v, u = (np.fft.ifftshift(np.arange(n) - n // 2) / (n // 2 * 2) for n in luma.shape)
    frequency = u - 1j * v[:, None]
    radius, energy, amplitude = np.maximum(abs(frequency), 1e-30), 0, 0
    for direction in np.arange(4) * np.pi / 4:
        turn = np.angle(frequency / np.exp(1j * direction))
        fan = np.exp(-((turn / (np.pi / 4 / 1.2)) ** 2) / 2) / (1 + (radius / 0.45) ** 30)
        filters = np.array(
            [fan * np.exp(-((np.log(radius * n) / np.log(0.55)) ** 2) / 2) for n in (6, 12, 24, 48)]
        )
        responses = np.fft.ifft2(np.fft.fft2(luma) * filters)
        offsets = np.angle(responses) - np.angle(responses.sum(axis=0))
        agreeing = (abs(responses) * (np.cos(offsets) - abs(np.sin(offsets)))).sum(axis=0)
        noise_power = np.median(abs(responses[0]) ** 2) / np.log(2) / (filters[0] ** 2).sum()
        even_wavelet = np.fft.ifft2(filters.sum(axis=0), norm="ortho").real
        rayleigh = np.sqrt(noise_power * (even_wavelet**2).sum())
        threshold = rayleigh * (np.sqrt(np.pi / 2) + 2 * np.sqrt(2 - np.pi / 2)) / 1.7
        energy += np.maximum(agreeing - threshold, 0)
        amplitude += abs(responses).sum(axis=0)
    return energy / amplitude


def bde(first, second):
    distances = cdist(_boundary(first), _boundary(second))
    return (distances.min(axis=0).mean() + distances.min(axis=1).mean()) / 2


def _boundary(labels):
    if np.ptp(labels):
        return np.argwhere(np.hypot(*np.gradient(labels.astype(float))))
    height, width = labels.shape
    everywhere = itertools.product(range(height), range(width))
    return [(y, x) for y, x in everywhere if y in (0, height - 1) or x in (0, width - 1)]


def gce(first, second):
    def refinement_error(one, other):
        pixels = zip(one.ravel(), other.ravel(), strict=True)
        return np.mean([(other[one == own] != its).mean() for own, its in pixels])

    return min(refinement_error(first, second), refinement_error(second, first))
