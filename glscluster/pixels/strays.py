"""Strays: a handful of samples far outside the rest, such as hot pixels and undeclared no-data."""

import numpy as np
from numpy import ndarray

from glscluster.clustering.counting import Counted
from glscluster.clustering.points import spread_over
from glscluster.colour.scale import Depth, Extent

SAMPLE = 2048
# How far outside the rest a stray lies, in the rest's own span. 8-bit values cannot go far.
MARGIN, EIGHT_BIT_MARGIN = 0.25, 1.0
# A spot with this many far pixels in a square of five is real, unless they are this far out.
SPOT, ABSURD = 6, 100

_NONE = np.empty(0, np.int64)


def handful(pixels: float) -> int:
    return int(min(pixels / 500, max(32, pixels / 20_000)))


def find_strays(counted: Counted, width: int, depth: Depth, bands: int) -> tuple[Extent, ndarray]:
    """The extent of the first `bands` columns without the strays, and the strays' numbers."""
    points, margin = counted.points, EIGHT_BIT_MARGIN if depth.white == 255 else MARGIN
    places = counted.places_of(
        spread_over(len(counted), SAMPLE // (8 if depth.white == 255 else 1))
    )
    places = places[places < len(points)]
    sample = points.rows.take(places if len(places) else [0], axis=0)[:, :bands]
    is_whole = depth.white is not None or bool((sample == np.rint(sample)).all())
    values = points.rows[:, :bands]
    low, high = float(values.min()), float(values.max())
    # The sample may hold a stray or two itself.
    skipped = min(2, len(sample) // 4)
    inner_low = float(np.partition(sample.min(axis=1), skipped)[skipped])
    inner_high = float(np.partition(sample.max(axis=1), -1 - skipped)[-1 - skipped])
    most, reach = handful(points.total), margin * (inner_high - inner_low)
    if not most or (inner_low - reach <= low and high <= inner_high + reach):
        return Extent(low, high, low, high, is_whole), _NONE

    corners = np.array([[inner_low], [inner_high]]).repeat(points.width, axis=1)
    corners[:, bands:] = [[0], [255]]
    tails = points.outside(*corners)
    lows, highs = values[tails].min(axis=1).astype(float), values[tails].max(axis=1).astype(float)
    weights = np.ones(len(tails)) if points.weights is None else points.weights[tails]
    bulk_low = -_all_but(-lows, weights, most, -inner_low)
    bulk_high = _all_but(highs, weights, most, inner_high)
    span = bulk_high - bulk_low
    beyond = np.maximum(bulk_low - lows, highs - bulk_high)
    is_stray = (beyond > margin * span) & (span > 0)
    is_saturated = (highs == depth.white) & (depth.white != 255)
    doubtful = is_stray & (beyond < ABSURD * span) & ~is_saturated
    if doubtful.any():
        is_stray[doubtful] = ~_are_in_spots(counted, width, tails[doubtful])
    low, high = lows[~is_stray].min(initial=bulk_low), highs[~is_stray].max(initial=bulk_high)
    return Extent(float(low), float(high), bulk_low, bulk_high, is_whole), tails[is_stray]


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
