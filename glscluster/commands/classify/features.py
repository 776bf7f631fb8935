"""What tells classes apart: logarithms, in which a change of light shifts all bands alike."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.commands.classify.neighbourhoods import Neighbourhoods

# Added before the logarithm, lest it magnify the dark: this share of a usual sample, or this
# many times the noise.
OFFSET_OF_USUAL, OFFSET_OF_NOISE = 0.5, 2.0
# Differences below these mean little: in a colour's logarithms, and as a share of a band's spread.
COLOUR_GRAIN, BAND_GRAIN = 0.03, 0.3
EDGE_SHARE = 0.1  # Of the differences between neighbours, the largest are edges and not noise.
MOST_AXES = 12


class Logarithm(NamedTuple):
    """log(sample - black + offset), with a value of each for every band."""

    black: ndarray
    offset: ndarray

    @classmethod
    def suiting(cls, sample: Neighbourhoods, *, is_colour: bool) -> "Logarithm":
        low, high = np.quantile(sample.pixels, [0.001, 0.99], axis=0)
        black = np.minimum(low, 0)
        usual = np.minimum(sample.weights @ sample.pixels - black, (high - black) / 2.5)
        noise = np.median(np.abs(sample.pixels - sample.neighbours), axis=0)
        offset = np.maximum(OFFSET_OF_USUAL * usual, OFFSET_OF_NOISE * noise)
        offset = np.where(offset > 0, offset, np.abs(sample.pixels).max() / 20 or 1.0)
        if is_colour:  # Grey must stay grey.
            return cls(np.full(3, black.min()), np.full(3, offset.mean()))
        return cls(black, offset)

    def __call__(self, samples: ndarray) -> ndarray:
        return np.log(np.maximum(samples - self.black + self.offset, self.offset / 2))


class Features:
    """A sample's logarithms, and how much of their variation is of no account."""

    def __init__(self, sample: Neighbourhoods, *, is_colour: bool) -> None:
        self.weights, self.logarithm = (
            sample.weights,
            Logarithm.suiting(sample, is_colour=is_colour),
        )
        self.pixels, neighbours, self.means = (self.logarithm(part) for part in sample[:3])
        self.middle = self.weights @ self.means
        self.spread = covariance(self.means - self.middle, self.weights)

        steps = self.pixels - neighbours
        sizes = steps**2 @ (1 / np.maximum(self.weights @ steps**2, 1e-20))
        is_noise = sizes <= np.quantile(sizes, 1 - EDGE_SHARE)
        self.noise = covariance(steps[is_noise], self.weights[is_noise]) / 2
        deviations = np.sqrt(self.spread.diagonal())
        grain = BAND_GRAIN / len(deviations) ** 0.5 * deviations + 1e-6
        if is_colour:
            grain[:] = min(COLOUR_GRAIN, grain.max())
        self.grain = np.diag(grain**2)
        # Light scales the samples but not the offset.
        light = 1 - self.logarithm.offset * (self.weights @ np.exp(-self.pixels))
        self._light = light / max(np.abs(light).mean(), 1e-9)
        self._shade = float(np.median(grain))

    def shade(self, brightness: float) -> ndarray:
        """The covariance of changes in the light, where those count this much beside others."""
        variance = self._shade**2 / 3 * (max(brightness, 1e-3) ** -2 - 1)
        return variance * np.outer(self._light, self._light)

    def axes(self, brightness: float) -> ndarray:
        """(bands, axes): the leading directions, scaled so that noise and shade measure 1."""
        whitening = whitening_of(self.noise / 9 + self.grain + self.shade(brightness))
        _, directions = np.linalg.eigh(whitening.T @ self.spread @ whitening)
        return whitening @ directions[:, ::-1][:, :MOST_AXES]


def covariance(centred: ndarray, weights: ndarray) -> ndarray:
    return centred.T * (weights / weights.sum()) @ centred


def whitening_of(matrix: ndarray) -> ndarray:
    """Rows with this covariance, times the result, have the identity for theirs."""
    return np.linalg.inv(np.linalg.cholesky(matrix)).T
