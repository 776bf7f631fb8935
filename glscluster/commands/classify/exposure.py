"""Exposure: the gain and black level under which an image's histogram matches a folder's.

The places of the peaks have to match, while their heights count little, so an image may hold any
amount of each material. A coarse search decides which peak is which, and favours the usual light.
A short descent then matches the contrast, and cannot jump to another peak.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.core.points import spread_over

TABLE_SIZE = 2048
TAIL = 0.002  # The darkest and the brightest share of an image, which do not set its range.

BINS = 64
MARGIN = 0.2  # The histogram reaches this share of its range past either end.
OFFSET = 0.15  # Of white: the bins are even in the logarithm of the brightness plus this.
BLUR = 1.2  # In bins.
SHARE_BLUR = 6.0  # Peaks this many bins apart may differ in height.
VALLEY = 0.88  # Between two peaks, a histogram falls below this share of the lower one.
SINGLE_PEAK = 0.15  # One material has less `peak_entropy` than about this.

MAX_GAIN = 3.0
MAX_BLACK_SHIFT = 0.3  # Of white.
MAX_REFERENCE_IMAGES = 16

# The coarse search. Prices are added to a mismatch that runs from 0 to 1.
COARSE_GAINS = MAX_GAIN ** np.linspace(-1, 1, 15)
COARSE_FREEDOM = 0.8  # How far a peak's height follows the image's, from 0 to 1.
BLACK_PRICE = 1.5  # For a shift of black by all of white.
LEVEL_PRICE = 0.7  # For the logarithm of a change of the median.
SHARE_PRICE = 1.5  # For a mismatch in the heights of the peaks, where an image has several.
# One peak may be any material. By this power, it pays only for being one that the folder has a mere
# trace of, such as a scale bar.
TRACE_POWER = 8

# The descent. At a step of 1, the median moves by a bin and the gain by `GAIN_STEP`.
STEPS = (1 / 2, 1 / 2, 1 / 2, 1 / 6, 1 / 18)
GAIN_STEP = 0.04
FINE_FREEDOM = 0.3
FINE_BLACK_PRICE = 0.1  # For the square of a shift.


class Exposure(NamedTuple):
    """An image's brightness is `gain` times the folder's, plus `black`."""

    gain: float = 1.0
    black: float = 0.0


class Levels(NamedTuple):
    """How bright one image is."""

    low: float
    median: float
    high: float
    darker: ndarray  # The share of the image below each of many even steps from `low` to `high`.

    @classmethod
    def of(cls, brightness: ndarray) -> "Levels":
        """Return those of an image that has this `brightness` at many places."""
        few = int(TAIL * len(brightness))
        low, median, high = np.sort(brightness)[[few, len(brightness) // 2, -1 - few]].tolist()
        high = max(high, low + (abs(low) or 1.0) * 1e-6)
        counts = np.bincount(_table_places(brightness, low, high) + 1, minlength=TABLE_SIZE + 1)
        return cls(low, median, high, (counts.cumsum() / len(brightness)).astype(np.float32))

    def scaled(self, gain: float, bias: float) -> "Levels":
        """Return them as they would be with all brightness multiplied by `gain`, plus `bias`."""
        low, median, high = (each * gain + bias for each in (self.low, self.median, self.high))
        return Levels(low, median, high, self.darker)

    def undoing(self, exposure: Exposure) -> "Levels":
        """Return them as they would be at the folder's exposure, if theirs is `exposure`."""
        return self.scaled(1 / exposure.gain, -exposure.black / exposure.gain)

    def shares(self, edges: ndarray) -> ndarray:
        """Return the blurred share in each bin, for each row of `edges`. The end bins are open."""
        darker = self.darker.take(_table_places(edges, self.low, self.high))
        darker[:, 0] = 0
        darker[:, -1] = 1
        return _blurred(darker[:, 1:] - darker[:, :-1], _BLURRING)


def _table_places(brightness: ndarray, low: float, high: float) -> ndarray:
    """Return the step of `Levels.darker` in which each `brightness` lies."""
    steps = (brightness - low) * ((TABLE_SIZE - 4) / (high - low or 1.0)) + 1.5
    return steps.clip(0, TABLE_SIZE - 1).astype(np.int64)


class Histogram(NamedTuple):
    """How bright some images are, once their light is evened."""

    low: float
    white: float
    heights: ndarray  # The square root of each bin's share, so that small peaks count.

    @classmethod
    def of(cls, images: Sequence[Levels], spanning: Sequence[Levels] = ()) -> "Histogram":
        """Return that of the levels of some `images`, with room for those of others too."""
        low = min(levels.low for levels in (*images, *spanning))
        white = max(levels.high for levels in (*images, *spanning))
        empty = cls(low, max(white, low + (abs(low) or 1.0) / 200), np.empty(0))
        edges = empty.edges[None]
        (heights,) = _normalised(np.sqrt(sum(levels.shares(edges) for levels in images)))
        return empty._replace(heights=heights.astype(float))

    @property
    def span(self) -> float:
        """The distance from black to white."""
        return self.white - min(self.low, 0)

    @property
    def offset(self) -> float:
        """What is added to a brightness before it is divided by another, or its log is taken."""
        return OFFSET * self.span - min(self.low, 0)

    @property
    def edges(self) -> ndarray:
        """The brightness at which each bin starts, and at which the last ends."""
        ratio = (self.white + self.offset) / (self.low + self.offset)
        return (self.low + self.offset) * ratio**_EDGE_POWERS - self.offset

    def share_spanned(self, levels: Levels) -> float:
        """Return the share of the bins from `low` to `white` that an image's `levels` span."""
        first, last = np.interp((levels.low, levels.high), self.edges, _EDGE_POWERS)
        return float(last - first)

    def exposure_of(self, levels: Levels) -> Exposure:
        """Return the exposure under which an image with these `levels` matches it best."""
        edges = self.edges
        widths = np.diff(edges)
        targets = edges[:-1] + widths / 2  # Where the image's median may belong.
        costs, gains = self._coarse_costs(levels, targets)
        if not np.isfinite(costs).any():
            return Exposure()
        best = self._likeliest_minimum(levels, targets, gains, costs)
        return self._descend(levels, targets[best], gains[best], widths[best])

    def _coarse_costs(self, levels: Levels, targets: ndarray) -> tuple[ndarray, ndarray]:
        """Return the least cost of putting the median at each target, and the gain for it."""
        keeps_black = np.ones(BINS)  # The gain that needs no shift of black, if any.
        np.divide(levels.median, targets, out=keeps_black, where=levels.median * targets > 0)
        gains = np.column_stack([np.tile(COARSE_GAINS, (BINS, 1)), keeps_black])
        gains = gains.clip(1 / MAX_GAIN, MAX_GAIN)
        shifts = np.abs(levels.median / gains - targets[:, None]) / self.span
        is_tried = shifts < MAX_BLACK_SHIFT
        shares = self._shares_of(levels, targets[is_tried.nonzero()[0]], gains[is_tried])
        costs = np.where(is_tried, BLACK_PRICE * shifts, np.inf)
        costs[is_tried] += _mismatch(np.sqrt(shares), self.heights, COARSE_FREEDOM)
        return costs.min(axis=1), gains[np.arange(BINS), costs.argmin(axis=1)]

    def _likeliest_minimum(
        self, levels: Levels, targets: ndarray, gains: ndarray, costs: ndarray
    ) -> int:
        """Return the index of a local minimum of the `costs`.

        The usual light is favoured only here. Within a minimum, it would drag the gain towards 1.
        """
        padded = np.concatenate([[np.inf], costs, [np.inf]])
        (minima,) = ((costs <= padded[2:]) & (costs <= padded[:-2]) & np.isfinite(costs)).nonzero()
        heights = np.sqrt(self._shares_of(levels, targets[minima], gains[minima]))
        has_peaks = 1 - np.exp(-peak_entropy(heights[costs[minima].argmin()]) / SINGLE_PEAK)
        ratios = max(levels.median + self.offset, 1e-9 * self.span) / (targets + self.offset)
        priors = LEVEL_PRICE * np.abs(np.log(ratios[minima]))
        mismatches = _mismatch(heights, self.heights, freedom=0)
        priors += SHARE_PRICE * (has_peaks * mismatches + (1 - has_peaks) * mismatches**TRACE_POWER)
        return int(minima[(costs[minima] + priors).argmin()])

    def _descend(self, levels: Levels, target: float, gain: float, bin_width: float) -> Exposure:
        """Return the best exposure near a `target` and a `gain`. Here large peaks count most."""
        for step in STEPS:
            targets = target + step * bin_width * _TARGET_MOVES
            gains = (gain * np.exp(step * GAIN_STEP * _GAIN_MOVES)).clip(1 / MAX_GAIN, MAX_GAIN)
            shifts = (levels.median / gains - targets) / self.span
            shares = self._shares_of(levels, targets, gains)
            costs = _mismatch(shares, self.heights**2, FINE_FREEDOM) + FINE_BLACK_PRICE * shifts**2
            target = float(targets[costs.argmin()])
            gain = float(gains[costs.argmin()])
        return Exposure(gain, levels.median - gain * target)

    def _shares_of(self, levels: Levels, targets: ndarray, gains: ndarray) -> ndarray:
        """Return an image's share in each bin, for each target of its median and its gain."""
        return levels.shares((self.edges - targets[:, None]) * gains[:, None] + levels.median)


def _mismatch(rows: ndarray, shared: ndarray, freedom: float) -> ndarray:
    """Return the squared Hellinger distance of each histogram in `rows` from the `shared` one.

    The shared one's peaks are first resized towards the row's, as far as `freedom` allows.
    """
    rows = _normalised(rows)
    shared = _normalised(shared[None].astype(np.float32))
    ratios = (_blurred(rows, _SHARE_BLURRING) + 1e-4) / (shared @ _SHARE_BLURRING + 1e-4)
    return 1 - np.sqrt(rows * _normalised(shared * ratios**freedom)).sum(axis=1)


def peak_entropy(heights: ndarray) -> float:
    """Return the collision entropy of the shares of a histogram's peaks: 0 for a single peak."""
    highest_before = np.maximum.accumulate(heights)
    highest_after = np.maximum.accumulate(heights[::-1])[::-1]
    is_valley = heights < VALLEY * np.minimum(highest_before, highest_after)
    shares = np.bincount(np.diff(is_valley, prepend=False).cumsum() // 2, heights * ~is_valley)
    return float(-np.log(shares @ shares / shares.sum() ** 2))


def common_histogram(images: Sequence[Levels]) -> Histogram:
    """Return the histogram that a folder's `images` would have at their median exposure."""
    references = [images[index] for index in spread_over(len(images), MAX_REFERENCE_IMAGES)]

    # Images of many materials show best where the peaks are, so they go first.
    def narrowness(levels: Levels) -> float:
        heights = Histogram.of([levels], references).heights
        return float(heights @ heights)

    references = sorted(references, key=narrowness)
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
    return Histogram.of(_at_median_exposure(references, exposures))


def _at_median_exposure(images: Sequence[Levels], exposures: Sequence[Exposure]) -> list[Levels]:
    gain, black = np.median(exposures, axis=0).tolist()
    pairs = zip(images, exposures, strict=True)
    return [levels.undoing(exposure).scaled(gain, black) for levels, exposure in pairs]


def _normalised(rows: ndarray) -> ndarray:
    return rows / rows.sum(axis=1, keepdims=True)


def _blurred(rows: ndarray, blurring: ndarray) -> ndarray:
    """Return `rows @ blurring`, by rows, since BLAS loses time on threads for one large product."""
    return (rows[:, None] @ blurring)[:, 0]


def _blurring(deviation: float) -> ndarray:
    """Return the matrix that blurs a histogram by a Gaussian of this `deviation` in bins."""
    distances = np.subtract.outer(np.arange(BINS), np.arange(BINS)) / deviation
    kernel = np.exp(-0.5 * distances**2) * (np.abs(distances) < 4)
    return (kernel / kernel[BINS // 2].sum()).astype(np.float32)


_BLURRING = _blurring(BLUR)
_SHARE_BLURRING = _blurring(SHARE_BLUR)
_EDGE_POWERS = np.linspace(-MARGIN, 1 + MARGIN, BINS + 1)
_TARGET_MOVES, _GAIN_MOVES = np.mgrid[-2:3, -2:3].reshape(2, -1)
