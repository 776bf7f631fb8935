"""The light that a folder's images are brought to: first its exposure, and then its colour balance.

At each brightness, an image should have the hue that the others have there. A difference that a
gain and a bias in each band explain is a cast, or a stronger stain, and is taken out. One that is
large, that they do not explain, or that only a few tones show, is another material and stays.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.commands.classify.exposure import BINS, Histogram, Levels, common_histogram

PARTS = 16  # An image is described by the colours of so many equal parts, from dark to light.
HUE_LEVELS = 16
MIN_HUE = 1e-4  # With less, the images are grey.
MAX_CAST = 0.2  # About the largest difference of hue that is put down to the light.
CAST_PRIOR = 0.01  # No cast at all counts as much as this share of the image.
MAX_UNEXPLAINED = 0.5  # None is taken out once this share of the difference would be left.
# One material cannot show a cast, which is believed as the image spans more of the folder's tones.
TRUSTED_SPANS = (0.4, 0.8)


class Correction(NamedTuple):
    """In the shared light, a sample would be `sample * gain + bias`, with values for each band."""

    gain: ndarray
    bias: ndarray


class Tones(NamedTuple):
    """How bright one image is, and its colour at each brightness."""

    levels: Levels
    colours: ndarray  # [part, band]
    tint: ndarray  # Each band's part in a unit of black level.

    @classmethod
    def of(cls, rows: ndarray, tint: ndarray) -> "Tones":
        """Return those of an image whose samples are these `rows`."""
        brightness = brightness_of(rows)
        count = len(rows) + -len(rows) % PARTS
        ordered = rows.take(brightness.argsort()[np.arange(count) * len(rows) // count], axis=0)
        colours = ordered.reshape(PARTS, count // PARTS, -1).mean(axis=1, dtype=float)
        return cls(Levels.of(brightness), colours, tint)

    def scaled(self, gain: float, bias: float) -> "Tones":
        """Return them as they would be with all samples multiplied by `gain`, plus `bias`."""
        return Tones(self.levels.scaled(gain, bias), self.colours * gain + bias, self.tint)


class SharedLight(NamedTuple):
    """What some images look like once their light is matched."""

    histogram: Histogram
    hues: ndarray | None = None  # [level of brightness, band], or `None` if they are grey.

    def correction(self, tones: Tones) -> Correction:
        """Return what brings an image with these `tones` to this light."""
        return self._balanced(tones, _exposing(self.histogram, tones))

    def _balanced(self, tones: Tones, exposing: Correction) -> Correction:
        """Return the correction of an image's exposure, followed by that of its cast."""
        if self.hues is None:
            return exposing
        colours = tones.colours * exposing.gain + exposing.bias
        positions, divisors, hues = _hues(self.histogram, colours)
        wanted = [np.interp(positions, np.arange(HUE_LEVELS), band) for band in self.hues.T]
        errors = wanted - hues.T  # [band, part]
        squared_errors = 3 * np.mean(errors**2, axis=0)  # As if there were three bands.
        weights = np.exp(-((squared_errors / MAX_CAST**2) ** 2)) / PARTS

        # Ridge regression in each band, of the errors on what a gain and a bias would change.
        terms = np.dstack(np.broadcast_arrays(colours.T, self.histogram.span)) / divisors
        weighted = terms.swapaxes(1, 2) * weights
        normal = weighted @ terms + CAST_PRIOR * np.eye(2)
        solution = np.linalg.solve(normal, weighted @ errors[..., None])
        left = 3 * np.mean(((terms @ solution)[..., 0] - errors) ** 2, axis=0)
        unexplained = weights @ left / (weights @ squared_errors + 1e-12)
        levels = tones.levels.scaled(exposing.gain.mean(), exposing.bias.mean())
        trust = np.interp(self.histogram.share_spanned(levels), TRUSTED_SPANS, (0, 1))
        trust *= max(0, 1 - unexplained / MAX_UNEXPLAINED)
        slopes, intercepts = trust * solution[..., 0].T
        return Correction(
            exposing.gain * (1 + slopes),
            exposing.bias * (1 + slopes) + intercepts * self.histogram.span,
        )


def fit_shared_light(
    images: Sequence[Tones], *, is_fixed: bool
) -> tuple[SharedLight, list[Correction]]:
    """Return the light that some `images` share, and what brings each of them to it."""
    levels = [each.levels for each in images]
    if is_fixed or len(images) == 1:
        bands = len(images[0].tint)
        histogram = Histogram.of(levels)
        hues = _usual_hues(histogram, np.vstack([each.colours for each in images]))
        unchanged = Correction(np.ones(bands), np.zeros(bands))
        return SharedLight(histogram, hues), [unchanged] * len(images)
    histogram = common_histogram(levels)
    pairs = [(each, _exposing(histogram, each)) for each in images]
    colours = np.vstack([each.colours * gain + bias for each, (gain, bias) in pairs])
    light = SharedLight(histogram, _usual_hues(histogram, colours))
    return light, [light._balanced(*pair) for pair in pairs]


def brightness_of(rows: ndarray) -> ndarray:
    """Return the mean of each row."""
    return np.einsum("nb->n", rows, dtype=float) / rows.shape[1]


def _exposing(histogram: Histogram, tones: Tones) -> Correction:
    """Return what takes out an image's exposure."""
    gain, black = histogram.exposure_of(tones.levels)
    return Correction(np.full(len(tones.tint), 1 / gain), -black / gain * tones.tint)


def _hues(histogram: Histogram, colours: ndarray) -> tuple[ndarray, ndarray, ndarray]:
    """Return each colour's position among the hue levels, a divisor, and its hue.

    A hue is the difference from grey over that divisor, which is a little more than its brightness.
    """
    brightness = brightness_of(colours)[:, None]
    edges = histogram.edges
    levels = edges[BINS // HUE_LEVELS // 2 :: BINS // HUE_LEVELS]
    divisors = np.maximum(brightness, edges[0]) + histogram.offset
    positions = np.interp(brightness[:, 0], levels, np.arange(HUE_LEVELS))
    return positions, divisors, (colours - brightness) / divisors


def _usual_hues(histogram: Histogram, colours: ndarray) -> ndarray | None:
    """Return `SharedLight.hues`: at each level, the mean hue of the `colours` that lie near it."""
    positions, _, hues = _hues(histogram, colours)
    if np.abs(hues).max() < MIN_HUE:
        return None
    nearness = (1 + 4 * (positions - np.arange(HUE_LEVELS)[:, None]) ** 2) ** -2
    return nearness @ hues / nearness.sum(axis=1, keepdims=True)
