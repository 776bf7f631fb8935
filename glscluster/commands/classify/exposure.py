"""Exposure: the gain and black level under which an image's histogram matches a folder's.

Only the places of the peaks have to match, not their heights, so an image may hold any amount of
each material. Where several exposures match, as in an image of one material, the usual one wins.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.core.points import spread_over

BINS = 64
MARGIN = 0.2  # The histogram reaches this share of its range past either end.
TAIL = 0.002
OFFSET = 0.15  # Of white: the bins are even in the logarithm of the brightness plus this.
BLUR = 1.2  # In bins.
SHARE_BLUR = 6.0  # Peaks this many bins apart may differ in height,
SHARE_FREEDOM = 0.8  # by this power of what the image would like.
VALLEY = 0.75  # Between two peaks, a histogram falls below this share of the lower one.
MAX_GAIN = 3.0
# The costs of an exposure, where a full mismatch of the histograms costs 1.
BLACK_PRICE = 1.5  # For a shift of black by all of white.
GAIN_PRICE = 0.01  # For the squared log of a change of contrast.

# What chooses among the minima of those costs. A change is the log of a ratio of levels.
LEVEL_PRICE = 0.05  # For a change.
USUAL_CHANGE = 0.5
FAR_PRICE = 3.0  # For the square of what a change has over the usual.
DOUBT_PRICE = 0.6  # For a change of an image of one material,
MAX_DOUBT = 0.1  # up to this much.
SHARE_PRICE = 0.5  # For a mismatch in the heights of the peaks, where an image has several.
UNSEEN_PRICE = 2.0  # For the share of such an image that lies where the folder has nothing,
MAX_UNSEEN = 0.05  # up to this much. Any more is a material of its own.

SINGLE_PEAK = 0.15  # One material has less `peak_entropy` than about this,
SKEWED = 0.9  # and less skewness than about this.
MUCH_MISSING = 0.3  # An image that lacks this share of the peaks is matched by their places alone.
MAX_BLACK_SHIFT = 0.3
MAX_REFERENCE_IMAGES = 16
TABLE_SIZE = 4096


class Exposure(NamedTuple):
    """An image's brightness is `gain` times the folder's, plus `black`."""

    gain: float = 1.0
    black: float = 0.0


class Levels(NamedTuple):
    """How bright one image is.

    Attributes
    ----------
    start, step
        The first of many evenly spaced levels, and the distance to the next.
    below
        The share of the image that is darker than each of those.
    low, median, high
        The darkest level but for a few, the middle one, and the brightest but for a few.
    """

    start: float
    step: float
    below: ndarray
    low: float
    median: float
    high: float

    @classmethod
    def of(cls, brightness: ndarray) -> "Levels":
        """Return those of an image that has this `brightness` at many places."""
        ordered = np.sort(brightness)
        few = int(TAIL * len(ordered))
        low, median, high = ordered[[few, len(ordered) // 2, -1 - few]].tolist()
        step = (high - low or abs(low) or 1.0) / (TABLE_SIZE - 4)
        start = low - 1.5 * step
        steps = ((ordered - start) / step).clip(0, TABLE_SIZE - 2).astype(np.int64)
        below = np.bincount(steps + 1, minlength=TABLE_SIZE).cumsum() / len(ordered)
        return cls(start, step, below.astype(np.float32), low, median, high)

    def scaled(self, gain: float, bias: float) -> "Levels":
        """Return them as they would be with all brightness multiplied by `gain`, plus `bias`."""
        start, low, median, high = (
            each * gain + bias for each in (self.start, self.low, self.median, self.high)
        )
        return Levels(start, self.step * gain, self.below, low, median, high)

    def undoing(self, exposure: Exposure) -> "Levels":
        """Return them as they would be at the folder's exposure, if theirs is `exposure`."""
        return self.scaled(1 / exposure.gain, -exposure.black / exposure.gain)

    def shares(self, edges: ndarray) -> ndarray:
        """Return the share in each bin, for each row of `edges`. The end bins are open."""
        steps = ((edges - self.start) / self.step).clip(0, TABLE_SIZE - 1)
        below = self.below.take(steps.astype(np.int64))
        below[:, 0] = 0
        below[:, -1] = 1
        return below[:, 1:] - below[:, :-1]


def _blurring(deviation: float) -> ndarray:
    """Return the matrix that blurs a histogram by a Gaussian of this `deviation` in bins."""
    distances = np.subtract.outer(np.arange(BINS), np.arange(BINS)) / deviation
    kernel = np.exp(-0.5 * distances**2) * (np.abs(distances) < 4)
    return (kernel / kernel[BINS // 2].sum()).astype(np.float32)


_LOG_GAINS = np.linspace(-1, 1, 15) * np.log(MAX_GAIN)
_BLURRING = _blurring(BLUR)
_SHARE_BLURRING = _blurring(SHARE_BLUR)


@dataclass(frozen=True, eq=False)
class Histogram:
    """How bright some images are, once their light is evened.

    Attributes
    ----------
    low
        The darkest brightness but for a few.
    white
        The brightest but for a few.
    heights
        The square root of each bin's share, which lets small peaks count. They sum to 1.
    """

    low: float
    white: float
    heights: ndarray

    @classmethod
    def of(cls, images: Sequence[Levels], spanning: Sequence[Levels] = ()) -> "Histogram":
        """Return that of the levels of some `images`, with room for those of others too."""
        every = [*images, *spanning]
        low = min(levels.low for levels in every)
        white = max(levels.high for levels in every)
        white = max(white, low + (abs(low) or 1.0) / 200)
        edges = cls(low, white, np.empty(0))._edges
        shares = np.sum([levels.shares(edges[None]) for levels in images], axis=0)
        return cls(low, white, _heights(shares)[0].astype(float))

    @cached_property
    def _span(self) -> float:
        return self.white - min(self.low, 0)

    @cached_property
    def _offset(self) -> float:
        return OFFSET * self._span - min(self.low, 0)

    @cached_property
    def _edges(self) -> ndarray:
        first, last = np.log(np.array([self.low, self.white]) + self._offset)
        margin = MARGIN * (last - first)
        return np.exp(np.linspace(first - margin, last + margin, BINS + 1)) - self._offset

    def exposure_of(self, levels: Levels) -> Exposure:
        """Return the exposure under which an image matches it best."""
        median = levels.median
        widths = np.diff(self._edges)
        targets = self._edges[:-1] + widths / 2  # Where the image's median may belong.
        costs, log_gains = self._costs(levels, targets, _LOG_GAINS, SHARE_FREEDOM)
        if not np.isfinite(costs).any():
            return Exposure()
        best, missing = self._likeliest_minimum(levels, targets, costs, log_gains)

        # An image that shows all that the folder does is placed more surely by heights as well.
        freedom = SHARE_FREEDOM * min(1, missing / MUCH_MISSING)
        # Where both are a single peak, its bulk says more than its tails.
        power = 1 + _singleness(self.heights) * (1 - freedom / SHARE_FREEDOM)
        width = widths[best]
        for steps in np.linspace(-1, 1, 9) * 0.25 ** np.arange(3)[:, None]:
            targets = targets[best] + 3 * width * steps
            nearby = log_gains[best] + (_LOG_GAINS[1] - _LOG_GAINS[0]) * steps
            costs, log_gains = self._costs(levels, targets, nearby, freedom, power)
            best = int(costs.argmin())
        gain = float(np.exp(log_gains[best]))
        return Exposure(gain, median - gain * float(targets[best]))

    def _likeliest_minimum(
        self, levels: Levels, targets: ndarray, costs: ndarray, log_gains: ndarray
    ) -> tuple[int, float]:
        """Return the index of a minimum of `_costs`, and the share of the peaks that it lacks.

        The usual light is favoured only here. Within a minimum, it would drag the gain towards 1.
        """
        median = levels.median
        padded = np.pad(costs, 1, constant_values=np.inf)
        (minima,) = ((costs <= padded[2:]) & (costs <= padded[:-2]) & np.isfinite(costs)).nonzero()
        edges = (self._edges - targets[minima, None]) * np.exp(log_gains[minima, None]) + median
        heights = _heights(levels.shares(edges))
        unseen = heights @ (self.heights < self.heights.max() / 100)

        # An image that shows just one of the folder's peaks cannot tell which it is.
        closest = heights[costs[minima].argmin()]
        missing = max(0.0, 1 - (self.heights @ self.heights) / (closest @ closest))
        is_single = _singleness(closest)
        doubt = is_single * max(missing, (1 - _singleness(self.heights)) / 2)
        ratios = max(median + self._offset, 1e-9 * self._span) / (targets[minima] + self._offset)
        changes = np.abs(np.log(ratios))
        priors = LEVEL_PRICE * changes + np.minimum(DOUBT_PRICE * doubt * changes, MAX_DOUBT)
        priors += FAR_PRICE * (changes - USUAL_CHANGE).clip(0) ** 2
        oddity = SHARE_PRICE * self._mismatch(heights, 0) + UNSEEN_PRICE * unseen.clip(
            0, MAX_UNSEEN
        )
        priors += (1 - is_single) * oddity
        return int(minima[(costs[minima] + priors).argmin()]), missing

    def _costs(
        self, levels: Levels, targets: ndarray, log_gains: ndarray, freedom: float, power: float = 1
    ) -> tuple[ndarray, ndarray]:
        """Return the least cost of putting the median at each target, and the log gain for it."""
        median = levels.median
        keeps_black = np.ones(len(targets))  # The gain that needs no shift of black, if any.
        np.divide(median, targets, out=keeps_black, where=median * targets > 0)
        tried = np.column_stack([np.tile(log_gains, (len(targets), 1)), np.log(keeps_black)])
        tried = tried.clip(-np.log(MAX_GAIN), np.log(MAX_GAIN))
        gains = np.exp(tried)
        blacks = median - gains * targets[:, None]
        shifts = np.abs(blacks / gains) / self._span
        stretches = np.minimum(np.abs(tried), np.abs(tried - tried[:, -1:]))
        is_near = shifts < MAX_BLACK_SHIFT
        edges = self._edges * gains[is_near, None] + blacks[is_near, None]
        costs = np.where(is_near, BLACK_PRICE * shifts + GAIN_PRICE * stretches**2, np.inf)
        costs[is_near] += self._mismatch(_heights(levels.shares(edges)), freedom, power)
        return costs.min(axis=1), tried[np.arange(len(targets)), costs.argmin(axis=1)]

    def _mismatch(self, heights: ndarray, freedom: float, power: float = 1) -> ndarray:
        """Return the squared Hellinger distance of each row from this, with its peaks resized.

        `freedom` is as `SHARE_FREEDOM`. Both are first raised to this `power`.
        """
        own = self.heights.astype(np.float32)
        if power != 1:
            own = own**power
            heights = heights**power
            heights /= heights.sum(axis=1, keepdims=True)
        ratios = (_blurred(heights, _SHARE_BLURRING) + 1e-4) / (own @ _SHARE_BLURRING + 1e-4)
        resized = own * ratios**freedom
        return 1 - np.sqrt(heights * resized).sum(axis=1) / np.sqrt(resized.sum(axis=1))


def _singleness(heights: ndarray) -> float:
    """Return 1 for the histogram of one material, with one symmetric peak, and 0 for any other."""
    offsets = np.arange(BINS) - heights @ np.arange(BINS)
    skewness = heights @ offsets**3 / (heights @ offsets**2) ** 1.5
    return float(np.exp(-peak_entropy(heights) / SINGLE_PEAK - (skewness / SKEWED) ** 4))


def peak_entropy(heights: ndarray) -> float:
    """Return the collision entropy of the shares of a histogram's peaks: 0 for a single peak."""
    highest_before = np.maximum.accumulate(heights)
    highest_after = np.maximum.accumulate(heights[::-1])[::-1]
    is_valley = heights < VALLEY * np.minimum(highest_before, highest_after)
    shares = np.bincount(np.diff(is_valley, prepend=False).cumsum() // 2, heights * ~is_valley)
    return float(-np.log(shares @ shares / shares.sum() ** 2))


def _blurred(rows: ndarray, blurring: ndarray) -> ndarray:
    """Return `rows @ blurring`, by rows, since BLAS loses time on threads for one large product."""
    return (rows[:, None] @ blurring)[:, 0]


def _heights(shares: ndarray) -> ndarray:
    """Return `Histogram.heights` for each row of `shares`."""
    roots = np.sqrt(_blurred(shares, _BLURRING))
    return roots / roots.sum(axis=1, keepdims=True)


def match_exposures(images: Sequence[Levels]) -> tuple[Histogram, list[Exposure]]:
    """Return the histogram of a folder's `images`, and each one's exposure against it."""
    if len(images) == 1:
        return Histogram.of(images), [Exposure()]
    references = [images[index] for index in spread_over(len(images), MAX_REFERENCE_IMAGES)]

    # Images of many materials show best where the peaks are. The very widest may be an oddity.
    def plainness(levels: Levels) -> float:
        (heights,) = _heights(levels.shares(edges))
        return float(heights @ heights * (1 + 3 * _singleness(heights)))

    edges = Histogram.of(references)._edges[None]
    references.sort(key=plainness)
    references.insert(0, references.pop(len(references) // 8))
    exposures = [Exposure()]
    matched = references[:1]
    for levels in references[1:]:
        exposures.append(Histogram.of(matched, references).exposure_of(levels))
        matched.append(levels.undoing(exposures[-1]))

    matched = _at_median_exposure(references, exposures)
    for index, levels in enumerate(references):
        others = Histogram.of(matched[:index] + matched[index + 1 :], matched)
        exposures[index] = others.exposure_of(levels)
        matched[index] = levels.undoing(exposures[index])

    histogram = Histogram.of(_at_median_exposure(references, exposures))
    return histogram, [histogram.exposure_of(levels) for levels in images]


def _at_median_exposure(images: Sequence[Levels], exposures: Sequence[Exposure]) -> list[Levels]:
    """Return the levels of the images as they would be if all had the median exposure."""
    gain = float(np.median([each.gain for each in exposures]))
    black = float(np.median([each.black for each in exposures]))
    pairs = zip(images, exposures, strict=True)
    return [levels.undoing(exposure).scaled(gain, black) for levels, exposure in pairs]
