"""The space in which classes are found: logarithms, scaled by what a difference in them means."""

import numpy as np
from numpy import ndarray

from glscluster.commands.classify.discriminant import Discriminant, Logarithm
from glscluster.commands.classify.sampling import MIN_RIM_PURITY, Sample

# Added before the logarithm, lest it magnify the dark: this share of a usual sample, or this many
# times the noise.
OFFSET_OF_USUAL = 0.55
OFFSET_OF_NOISE = 2.0
# Smaller differences mean little: in a colour's logarithms, and as a share of all bands' spread.
COLOUR_RESOLUTION = 0.02
BAND_RESOLUTION = 0.17
SHADE = 0.15  # Of the spread of brightness, the share that is put down to light and shade.
EDGE_SHARE = 0.1  # Of the differences between neighbours, the largest are edges and not noise.
NOISE_IN_MEANS = 0.08  # The variance that noise leaves in a mean, over that of such a difference.
COUNTING_NOISE = 2.5  # The mixture allows for this many times that variance,
COUNTING_TEXTURE = 9.5  # and for this many times the deviation that is in brightness alone.
TEXTURE_MARGIN = 1.5  # Noise alone may vary this many times more in brightness than in a hue.
SEARCH_SPREAD_FLOOR = 0.25  # The share of each axis's own spread that the search ignores.
MAX_AXES = 10
MAX_COORDINATE = 300  # Any further out, and float32 would lose a class's own variance.
# In labelling, brightness counts the first of these that keeps classes so many deviations apart.
BRIGHTNESSES = (0.1, 0.3, 1.0)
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
        self._middle = self.weights @ self.means
        self._spread = _covariance(self.means - self._middle, self.weights)

        steps = self.pixels - logarithm(sample.neighbours)
        sizes = steps**2 @ (1 / np.maximum(self.weights @ steps**2, 1e-20))
        is_noise = sizes <= np.quantile(sizes, 1 - EDGE_SHARE)
        self._noise = _covariance(steps, sample.weights * is_noise) * NOISE_IN_MEANS
        deviations = np.sqrt(self._spread.diagonal())
        finest = BAND_RESOLUTION / len(deviations) ** 0.5 * deviations + 1e-6
        if is_colour:
            finest[:] = min(COLOUR_RESOLUTION, finest.max())
        finest = np.maximum(finest, step * np.exp(-self._middle))
        self._resolution = np.diag(finest**2)
        self._finest = float(np.median(finest))
        light = 1 - logarithm.offset * np.exp(-self._middle)  # It does not scale the offset.
        self._light = light / max(np.linalg.norm(light), 1e-9)

    def for_counting(self) -> ndarray:
        """Return the means along their leading axes, where 1 is a difference of no account.

        Grain that is in brightness alone is a material's texture, which comes at all sizes.
        """
        in_light = self._light @ self._noise @ self._light
        in_hue = (self._noise.trace() - in_light) / max(len(self._noise) - 1, 1)
        texture = COUNTING_TEXTURE**2 * max(0, in_light - TEXTURE_MARGIN * in_hue)
        return self._coordinates(COUNTING_NOISE * self._noise + self._light_and_shade(1, texture))

    def for_search(self, shade: float) -> ndarray:
        """Return the means in like coordinates, where light and `shade` vary so many times more.

        The search would spend all its centres on the widest axis, so narrow axes count more.
        """
        floor = SEARCH_SPREAD_FLOOR**2 * self._spread
        return self._coordinates(self._noise + self._light_and_shade(shade, texture=0) + floor)

    def discriminant(self, labels: ndarray) -> Discriminant:
        """Return the linear one for these labels. With no prior, it shrinks no rare class."""
        means = class_means(labels, self.areas, self.pixels)
        offsets = self.pixels - means[labels]
        within = _covariance(offsets, self.areas) + self._resolution + COUNTING_NOISE * self._noise
        tried = BRIGHTNESSES if self._brightness is None else [self._brightness]
        whitenings = [_whitening(within + self._shade(each)) for each in tried]
        gaps = [least_gap(means @ whitening) for whitening in whitenings]
        enough = min(MIN_CLASS_GAP, 0.8 * gaps[-1])
        whitening = next(each for each, gap in zip(whitenings, gaps, strict=True) if gap >= enough)
        places = (means - self._middle) @ whitening
        weights = places @ whitening.T
        biases = -(places**2).sum(axis=1) / 2 - weights @ self._middle
        if len(places) > 1:
            # A border moves towards the narrower of its two classes.
            biases += self._widths(labels, offsets @ whitening, places)
        return Discriminant(
            np.column_stack([weights, biases]),
            class_means(labels, self.weights, self.means),
            self._leading_axes(within),
        )

    def _widths(self, labels: ndarray, offsets: ndarray, places: ndarray) -> ndarray:
        """Return each class's variance along the line to the nearest other class.

        The classes lie at `places`, and each row at one of the `offsets` from its own. The variance
        is capped by the length of that line, so that a wide class cannot swallow its neighbour.
        """
        gaps = _gaps(places)
        lengths = gaps.min(axis=1)
        directions = (places[gaps.argmin(axis=1)] - places) / lengths[:, None].clip(1e-9)
        along = np.einsum("nb,nb->n", offsets, directions[labels])
        variances = np.bincount(labels, self.weights * along**2) / np.bincount(labels, self.weights)
        return np.minimum(variances, lengths**2 / 8)

    def _light_and_shade(self, shade: float, texture: float) -> ndarray:
        """Return the covariance that is put down to `shade` times the usual, and to `texture`."""
        if self._brightness is not None:
            return self._shade(self._brightness)
        in_light = self._light @ self._spread @ self._light
        in_hues = max(0, self._spread.trace() - in_light)
        # Where only brightness varies, discounting it would leave nothing to go by.
        variance = shade * min(shade * SHADE**2 * in_light + texture, 4 * in_hues)
        return variance * np.outer(self._light, self._light)

    def _coordinates(self, ignored: ndarray) -> ndarray:
        """Return the means, in deviations of the resolution plus an `ignored` covariance."""
        axes = self._leading_axes(self._resolution + ignored)
        return ((self.means - self._middle) @ axes).clip(-MAX_COORDINATE, MAX_COORDINATE)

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
    return float(_gaps(rows).min())


def _gaps(rows: ndarray) -> ndarray:
    """Return the distance between each two rows, with infinity from a row to itself."""
    gaps = np.linalg.norm(rows[:, None] - rows, axis=2)
    np.fill_diagonal(gaps, np.inf)
    return gaps
