"""Strays: a handful of samples far outside the rest, such as hot pixels and undeclared no-data."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.core.counting import Counted
from glscluster.core.points import spread_over
from glscluster.image.colour.scale import Depth, Extent
from glscluster.measures.formulas import PEAK

SAMPLE, EIGHT_BIT_SAMPLE = 2048, 256
# How far outside the rest a stray lies, in the rest's own span. 8-bit values cannot go far.
MARGIN, EIGHT_BIT_MARGIN = 0.25, 1.0
# A spot with this many far pixels in a square of five is real, unless they are this far out.
SPOT, ABSURD = 6, 100
MOST_SHARE = 1 / 500  # Of the pixels. More than a handful are strays only if they hold one code.
LEAST_PIXELS = 64

_NONE = np.empty(0, np.int64)


class _Tails(NamedTuple):
    """The points that lie outside the range of a sample."""

    numbers: ndarray
    lows: ndarray  # Of each one's bands.
    highs: ndarray
    weights: ndarray


def find_strays(counted: Counted, width: int, depth: Depth, bands: int) -> tuple[Extent, ndarray]:
    """The extent of the first `bands` columns without the strays, and the strays' numbers."""
    points, is_8_bit = counted.points, depth.white == PEAK
    values = points.rows[:, :bands]
    low, high = float(values.min()), float(values.max())
    sample = _sample(counted, EIGHT_BIT_SAMPLE if is_8_bit else SAMPLE)[:, :bands]
    is_whole = depth.white is not None or bool((sample == np.rint(sample)).all())
    inner_low, inner_high = _inner_range(sample)
    most, margin = _handful(points.total, is_8_bit), EIGHT_BIT_MARGIN if is_8_bit else MARGIN
    reach = margin * (inner_high - inner_low)
    if not most or (inner_low - reach <= low and high <= inner_high + reach):
        return Extent(low, high, low, high, is_whole), _NONE

    numbers, lows, highs, weights = _tails(counted, bands, inner_low, inner_high)
    is_saturated = (highs == depth.white) & (not is_8_bit)
    is_code = (lows == low) & (low < 0) & (low < inner_low - reach / margin)
    if 0 < weights[is_saturated].sum() <= MOST_SHARE * points.total:
        is_code[is_saturated] = ~_are_in_spots(counted, width, numbers[is_saturated])
    is_code &= weights[is_code].sum() <= MOST_SHARE * points.total
    bulk_low = -_all_but(-lows[~is_code], weights[~is_code], most, -inner_low)
    bulk_high = _all_but(highs[~is_code], weights[~is_code], most, inner_high)

    span = bulk_high - bulk_low
    beyond = np.maximum(bulk_low - lows, highs - bulk_high)
    is_stray = (beyond > margin * span) & (span > 0)
    doubtful = is_stray & (beyond < ABSURD * span) & ~is_saturated & ~is_code
    if doubtful.any():
        is_stray[doubtful] = ~_are_in_spots(counted, width, numbers[doubtful])
    low, high = lows[~is_stray].min(initial=bulk_low), highs[~is_stray].max(initial=bulk_high)
    return Extent(float(low), float(high), bulk_low, bulk_high, is_whole), numbers[is_stray]


def _handful(pixels: float, is_8_bit: bool) -> int:
    """In a small 8-bit picture, such as an icon, every pixel is meant."""
    least = pixels >= LEAST_PIXELS and not is_8_bit
    return max(least, int(min(MOST_SHARE * pixels, max(32, pixels / 20_000))))


def _sample(counted: Counted, size: int) -> ndarray:
    places = counted.places_of(spread_over(len(counted), size))
    places = places[places < len(counted.points)]
    return counted.points.rows.take(places if len(places) else [0], axis=0)


def _inner_range(sample: ndarray) -> tuple[float, float]:
    """Less its outermost rows, which may be strays themselves."""
    skipped = min(2 + int(3 * MOST_SHARE * len(sample)), len(sample) // 4)
    bands = sample.T.copy()  # NumPy is slow along a short axis.
    lows, highs = np.sort(bands.min(axis=0)), np.sort(bands.max(axis=0))
    return float(lows[skipped]), float(highs[-1 - skipped])


def _tails(counted: Counted, bands: int, low: float, high: float) -> _Tails:
    points = counted.points
    corners = np.array([[low], [high]]).repeat(points.width, axis=1)
    corners[:, bands:] = [[0], [PEAK]]
    numbers = points.outside(*corners)
    rows = points.rows.take(numbers, axis=0)[:, :bands]
    weights = np.ones(len(numbers)) if points.weights is None else points.weights[numbers]
    return _Tails(numbers, rows.min(axis=1).astype(float), rows.max(axis=1).astype(float), weights)


def _all_but(values: ndarray, weights: ndarray, most: int, least: float) -> float:
    """The lowest level, from `least` up, that no more than `most` pixels exceed."""
    order = np.argsort(-values, kind="stable")
    within = order[weights[order].cumsum() > most]
    return max(float(values[within[0]]), least) if len(within) else least


def _are_in_spots(counted: Counted, width: int, far: ndarray) -> ndarray:
    if counted.places is None:
        pixels = far
    else:
        is_far = np.zeros(len(counted.points), np.uint8)
        is_far[far] = 1
        pixels = np.flatnonzero(counted.spread(is_far, 0, np.uint8))
    square = np.unique(np.arange(-2, 3)[:, None] * width + np.arange(-2, 3))
    in_spots = np.isin(pixels[:, None] + square, pixels).sum(axis=1) >= SPOT
    return np.isin(far, counted.places_of(pixels[in_spots]))
