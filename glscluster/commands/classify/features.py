"""The space in which classes are found: logarithms, scaled by what a difference in them means."""

import numpy as np
from numpy import ndarray

from glscluster.commands.classify.discriminant import MAX_CAST, Discriminant, Logarithm
from glscluster.commands.classify.sampling import MIN_RIM_PURITY, Sample

# Added before the logarithm, lest it magnify the dark: this share of a usual sample, or this many
# times the noise.
OFFSET_OF_USUAL = 0.7
OFFSET_OF_NOISE = 2.0
# Smaller differences mean little: in a colour's logarithms, and as a share of all bands' spread.
COLOUR_RESOLUTION = 0.02
BAND_RESOLUTION = 0.3
SHADE = 0.1  # Of the spread of brightness, the share that is put down to light and shade.
NOISE_IN_MEANS = 0.2  # The variance of a mean that is put down to noise, over that of a step.
SEARCH_NOISE = 0.3  # The share of that which the search allows for.
# Images' hues are put down to their casts where they differ by this many times their own variance.
CAST_RATIO = 2.5
CAST_DISCOUNT = 9.0  # This many times the excess is then of no account.
SEARCH_SPREAD_FLOOR = 0.15  # The share of each axis's own spread that the search ignores.
EDGE_SHARE = 0.1  # Of the differences between neighbours, the largest are edges and not noise.
MAX_AXES = 10
MAX_COORDINATE = 300  # Any further out, and float32 would lose a class's own variance.
# In labelling, brightness counts the first of these that keeps classes so many deviations apart.
BRIGHTNESSES = (0.07, 0.15, 0.4, 1.0)
MIN_CLASS_GAP = 5.0


def logarithm_for(sample: Sample, *, is_colour: bool) -> Logarithm:
    """Return the logarithm that suits the range and the noise of a sample."""
    step = 1 + len(sample.weights) // 4000
    pixels = sample.pixels[::step]
    low, high = np.quantile(pixels, [0.001, 0.99], axis=0)
    black = np.minimum(low, 0)
    mean = np.average(pixels, axis=0, weights=sample.weights[::step])
    usual = np.minimum(mean - black, (high - black) / 2.5)
    noise = np.median(np.abs(pixels - sample.neighbours[::step]), axis=0)
    offset = np.maximum(OFFSET_OF_USUAL * usual, OFFSET_OF_NOISE * noise)
    offset = np.where(offset > 0, offset, np.abs(sample.pixels).max() / 20 or 1.0)
    if is_colour:  # Grey must stay grey.
        return Logarithm(np.full(3, black.min()), np.full(3, offset.mean()))
    return Logarithm(black, offset)


class Features:
    """A sample's logarithms, and how much of their variation is of no account.

    Parameters
    ----------
    sample
        In even light.
    logarithm
        The one to take.
    step
        A difference of no account in the sample's units, such as one level of a picture.
    brightness
        How much light and shade count, if the user has said.
    is_colour
        Whether the bands are red, green and blue, or all one grey.
    """

    def __init__(
        self,
        sample: Sample,
        logarithm: Logarithm,
        step: float,
        brightness: float | None,
        *,
        is_colour: bool,
    ) -> None:
        self.weights = sample.weights * sample.purity
        self.weights /= self.weights.sum()
        self.purity = sample.purity
        self.areas = sample.weights * np.minimum(1, sample.purity / MIN_RIM_PURITY)
        self.pixels = logarithm(sample.pixels)
        self.means = logarithm(sample.means)
        self._brightness = brightness
        self._measure_spread()

        steps = self.pixels - logarithm(sample.neighbours)
        sizes = steps**2 @ (1 / np.maximum(self.weights @ steps**2, 1e-20))
        is_noise = sizes <= np.quantile(sizes, 1 - EDGE_SHARE)
        self._noise = _covariance(steps, sample.weights * is_noise) * NOISE_IN_MEANS
        deviations = np.sqrt(self._spread.diagonal())
        finest = BAND_RESOLUTION / len(deviations) ** 0.5 * deviations + 1e-6
        if is_colour:
            finest[:] = min(COLOUR_RESOLUTION, finest.max())
        finest = np.maximum(finest, step * np.exp(-self._middle))
        self._resolution = self._noise + np.diag(finest**2)
        self._finest = float(np.median(finest))
        light = 1 - logarithm.offset * np.exp(-self._middle)  # It does not scale the offset.
        self._light = light / max(np.linalg.norm(light), 1e-9)
        self._casts = np.zeros_like(self._spread)  # The covariance that is put down to casts.
        self._has_casts = True
        self._exposure_variance = 0.0

    def _measure_spread(self) -> None:
        """Set the mean and the covariance of the means."""
        self._middle = self.weights @ self.means
        self._spread = _covariance(self.means - self._middle, self.weights)

    def allow_for_images(self, images: ndarray, gains: ndarray) -> None:
        """Count little what may be a difference between the images and not between materials.

        That is any hue in which they differ more from each other than within themselves, and
        brightness as far as their exposures differ. `images` has the number of each row's image,
        and `gains` each image's exposure.
        """
        hues = self.means - self._middle
        hues -= np.outer(hues @ self._light, self._light)
        weights = self.weights
        for _ in range(4):  # Each image's ground says most, so other hues are weighed down.
            sizes = np.bincount(images, weights) + 1e-30
            sums = np.column_stack([np.bincount(images, weights * band) for band in hues.T])
            grounds = (sums / sizes[:, None]).take(images, axis=0)
            squares = np.einsum("nb,nb->n", hues - grounds, hues - grounds)
            weights = self.weights / (1 + squares / (4 * np.median(squares[::8]) + 1e-12)) ** 2
        between = _covariance(grounds - weights @ grounds / weights.sum(), weights)
        within = _covariance(hues - grounds, weights)
        excess, directions = np.linalg.eigh(between - CAST_RATIO * within)
        # Images that differ by more than any cast hold different materials.
        excess = excess.clip(0) * np.exp(-((between.trace() / (0.9 * MAX_CAST) ** 2) ** 2))
        self._casts = CAST_DISCOUNT * directions * excess @ directions.T
        self._exposure_variance = float(np.var(np.log(gains)))

    def remove_casts(self, discriminant: Discriminant, images: ndarray) -> None:
        """Take each image's cast out of its rows. `images` has the number of each row's image."""
        casts = discriminant.casts(self.means, self.purity, images).take(images, axis=0)
        self.pixels -= casts
        self.means -= casts
        self._has_casts = False
        self._measure_spread()

    def coordinates(self, *, for_search: bool = False, shade: float = 1) -> ndarray:
        """Return the means along their leading axes, where 1 is a difference of no account.

        The search has its k already, so noise cannot mislead it as much. It would spend all its
        centres on the widest axis, though, so `for_search` narrow axes count more. The deviation
        of brightness that is put down to light is multiplied by `shade`.
        """
        if self._brightness is not None:
            light = self._shade(self._brightness)
        else:
            brightness = self._light @ self._spread @ self._light
            variance = SHADE**2 * brightness + self._exposure_variance * for_search
            # Where only brightness varies, discounting it would leave nothing to go by.
            hues = max(0, self._spread.trace() - brightness)
            light = shade * min(shade * variance, 4 * hues) * np.outer(self._light, self._light)
        # With the casts out, the mixture must see all hues, or it might find nothing to count.
        covariance = self._resolution + light + self._casts * (self._has_casts or for_search)
        if for_search:
            covariance += SEARCH_SPREAD_FLOOR**2 * self._spread - (1 - SEARCH_NOISE) * self._noise
        axes = self._leading_axes(covariance)
        return ((self.means - self._middle) @ axes).clip(-MAX_COORDINATE, MAX_COORDINATE)

    def discriminant(self, labels: ndarray) -> Discriminant:
        """Return the linear one for these labels. With no prior, it shrinks no rare class."""
        means = class_means(labels, self.areas, self.pixels)
        within = (
            _covariance(self.pixels - means[labels], self.areas) + self._resolution + self._casts
        )
        tried = BRIGHTNESSES if self._brightness is None else [self._brightness]
        whitenings = [_whitening(within + self._shade(each)) for each in tried]
        gaps = [least_gap(means @ whitening) for whitening in whitenings]
        enough = min(MIN_CLASS_GAP, 0.8 * gaps[-1])
        whitening = next(each for each, gap in zip(whitenings, gaps, strict=True) if gap >= enough)
        places = (means - self._middle) @ whitening
        weights = places @ whitening.T
        biases = -(places**2).sum(axis=1) / 2 - weights @ self._middle
        return Discriminant(
            np.column_stack([weights, biases]),
            class_means(labels, self.weights, self.means),
            self._leading_axes(within),
        )

    def _shade(self, brightness: float) -> ndarray:
        """Return the covariance of changes in the light, where they count this much."""
        variance = 2.25 * self._finest**2 * (max(brightness, 1e-3) ** -2 - 1)
        return variance * np.outer(self._light, self._light)

    def _leading_axes(self, covariance: ndarray) -> ndarray:
        """Return [band, axis]: the axes of most spread, in deviations of this `covariance`."""
        whitening = _whitening(covariance)
        _, directions = np.linalg.eigh(whitening.T @ self._spread @ whitening)
        return whitening @ directions[:, ::-1][:, :MAX_AXES]


def class_means(labels: ndarray, weights: ndarray, rows: ndarray) -> ndarray:
    """Return the weighted mean of the `rows` of each label."""
    members = (labels == np.arange(labels.max() + 1)[:, None]) * weights
    return members @ rows / members.sum(axis=1, keepdims=True)


def _covariance(centred: ndarray, weights: ndarray) -> ndarray:
    """Return the weighted covariance of rows whose mean is 0."""
    return centred.T * (weights / weights.sum()) @ centred


def _whitening(covariance: ndarray) -> ndarray:
    """Return the matrix that gives rows of this `covariance` the identity for theirs."""
    return np.linalg.inv(np.linalg.cholesky(covariance)).T


def least_gap(rows: ndarray) -> float:
    """Return the distance between the two nearest rows."""
    gaps = np.linalg.norm(rows[:, None] - rows, axis=2)
    return float(gaps[np.triu_indices(len(gaps), 1)].min(initial=np.inf))
