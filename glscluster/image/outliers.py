"""Outliers: a handful of samples far outside the rest, such as hot pixels and undeclared no-data.

The bulk is the range of all but a handful of the pixels. An outlier lies beyond it by a margin,
measured in the bulk's own span, and is not part of a spot of such pixels, which would be real.
"""

import numpy as np
from numpy import ndarray

from glscluster.core.counting import Counted
from glscluster.core.points import Points, spread_over
from glscluster.image.colour.scale import Extent
from glscluster.image.image import Layout
from glscluster.measures.formulas import PEAK

SAMPLE_SIZE = 2048
SAMPLE_SIZE_8_BIT = 256
MARGIN_SPANS = 0.25
MARGIN_SPANS_8_BIT = 1.0
ALWAYS_OUTLIER_SPANS = 100  # This far out, even a spot is an outlier.
MIN_SPOT_PIXELS = 6  # In a square of 5 x 5.
# Of the pixels. More than a handful are outliers only if they hold one sentinel value.
MAX_OUTLIER_SHARE = 1 / 500
HANDFUL = 32  # Pixels; or, in a large image, one in so many:
PIXELS_PER_OUTLIER = 20_000
MIN_PIXELS = 64

NO_OUTLIERS = np.empty(0, np.int64)


def find_outliers(
    counted: Counted, image_width: int, layout: Layout, saturated: float | None
) -> tuple[Extent, ndarray]:
    """Return the extent of an image's values without its outliers, and those points' indices.

    `saturated` is the highest value that the file can hold, if its samples are integers.
    """
    points = counted.points
    is_8_bit = layout.depth.white == PEAK
    values = points.rows[:, : layout.width]
    low = float(values.min())
    high = float(values.max())

    # Most images have no value far outside the inner range of a small sample.
    sample = _sample(counted, SAMPLE_SIZE_8_BIT if is_8_bit else SAMPLE_SIZE)[:, : layout.width]
    is_whole = layout.depth.white is not None or bool((sample == np.rint(sample)).all())
    inner_low, inner_high = _inner_range(sample)
    inner_span = inner_high - inner_low
    handful = _handful(points.total, is_8_bit=is_8_bit)
    margin = MARGIN_SPANS_8_BIT if is_8_bit else MARGIN_SPANS
    reach = margin * inner_span
    if not handful or (inner_low - reach <= low and high <= inner_high + reach):
        return Extent(low, high, low, high, is_whole), NO_OUTLIERS

    # Find the bulk. Sentinels, such as -9999 and scattered saturated pixels, have no say in it.
    indices, lows, highs, weights = _tails(points, layout.width, inner_low, inner_high)
    max_weight = MAX_OUTLIER_SHARE * points.total
    is_saturated = (highs == saturated) & (not is_8_bit)
    is_sentinel = (lows == low) & (low < 0) & (low < inner_low - inner_span)
    if 0 < weights[is_saturated].sum() <= max_weight:
        is_sentinel[is_saturated] = ~_are_in_spots(counted, image_width, indices[is_saturated])
    is_sentinel &= weights[is_sentinel].sum() <= max_weight
    others = ~is_sentinel
    bulk_low = -_upper_bound(-lows[others], weights[others], handful, -inner_low)
    bulk_high = _upper_bound(highs[others], weights[others], handful, inner_high)

    # Outliers lie beyond it by the margin, unless they form a spot.
    span = bulk_high - bulk_low
    beyond = np.maximum(bulk_low - lows, highs - bulk_high)
    is_outlier = (beyond > margin * span) & (span > 0)
    may_be_real = is_outlier & (beyond < ALWAYS_OUTLIER_SPANS * span) & ~is_saturated & others
    if may_be_real.any():
        is_outlier[may_be_real] = ~_are_in_spots(counted, image_width, indices[may_be_real])
    low = float(lows[~is_outlier].min(initial=bulk_low))
    high = float(highs[~is_outlier].max(initial=bulk_high))
    return Extent(low, high, bulk_low, bulk_high, is_whole), indices[is_outlier]


def _handful(pixels: float, *, is_8_bit: bool) -> int:
    """Return how many of so many pixels may lie outside the bulk."""
    handful = int(min(MAX_OUTLIER_SHARE * pixels, max(HANDFUL, pixels / PIXELS_PER_OUTLIER)))
    # In a small picture, such as an icon, every pixel is meant.
    return handful if is_8_bit or pixels < MIN_PIXELS else max(1, handful)


def _sample(counted: Counted, size: int) -> ndarray:
    """Return the values of up to `size` included pixels, spread over the image."""
    places = counted.places_of(spread_over(len(counted), size))
    places = places[places < len(counted.points)]
    return counted.points.rows.take(places if len(places) else [0], axis=0)


def _inner_range(sample: ndarray) -> tuple[float, float]:
    """Return the range of a sample without its outermost rows, which may be outliers."""
    skipped = min(2 + int(3 * MAX_OUTLIER_SHARE * len(sample)), len(sample) // 4)
    bands = sample.T.copy()  # NumPy is slow along a short axis.
    lows = np.sort(bands.min(axis=0))
    highs = np.sort(bands.max(axis=0))
    return float(lows[skipped]), float(highs[-1 - skipped])


def _tails(points: Points, bands: int, low: float, high: float) -> tuple[ndarray, ...]:
    """Find the points that have any of their first `bands` outside `low` to `high`.

    Returns their indices, their lowest and their highest bands, and their weights.
    """
    corners = np.array([[low], [high]]).repeat(points.width, axis=1)
    corners[:, bands:] = [[0], [PEAK]]
    indices = points.outside(*corners)
    rows = points.rows.take(indices, axis=0)[:, :bands]
    weights = np.ones(len(indices)) if points.weights is None else points.weights[indices]
    return indices, rows.min(axis=1).astype(float), rows.max(axis=1).astype(float), weights


def _upper_bound(values: ndarray, weights: ndarray, handful: int, floor: float) -> float:
    """Return the lowest level, from `floor` up, that at most a `handful` of pixels exceed."""
    order = np.argsort(-values, kind="stable")
    within = order[weights[order].cumsum() > handful]
    return max(float(values[within[0]]), floor) if len(within) else floor


def _are_in_spots(counted: Counted, image_width: int, indices: ndarray) -> ndarray:
    """Return, for each of these points, whether one of its pixels lies among others of them."""
    if counted.places is None:
        pixels = indices
    else:
        is_listed = np.zeros(len(counted.points), np.uint8)
        is_listed[indices] = 1
        pixels = np.flatnonzero(counted.spread(is_listed, 0, np.uint8))
    square = np.unique(np.arange(-2, 3)[:, None] * image_width + np.arange(-2, 3))
    in_spots = np.isin(pixels[:, None] + square, pixels).sum(axis=1) >= MIN_SPOT_PIXELS
    return np.isin(indices, counted.places_of(pixels[in_spots]))
