"""Surveying an image for `-k auto`: pixels on a lattice, each compared with its neighbours."""

import math

import numpy as np
from numpy import ndarray

from glscluster.core.choosing_k.choice import Conversion
from glscluster.core.choosing_k.survey import SITES, Survey
from glscluster.core.counting import Counted
from glscluster.core.kernels.blocks import axes_for
from glscluster.core.kernels.survey import (
    CONTRAST,
    DEPTH,
    ROUGHNESS,
    measure_drift,
    probe_sites,
    sum_areas,
)
from glscluster.core.method import AutoK
from glscluster.core.points import Points, spread_over
from glscluster.image.colour.spaces import Space
from glscluster.measures.formulas import PEAK

MAX_LATTICE_POINTS = 16 * SITES  # The lattice is finer where most of the image is excluded.
SIDE_PER_REACH = 400  # Neighbours lie a pixel away for each this many along the image's side.
NOISE_QUANTILES = 0.4, 0.6
# Texture is the drift over this many sites, less the drift to the next site.
DRIFT_QUANTILES = 0.54, 0.7
DRIFT_LAG = 4
# That is grain, give or take this factor, as far as it is within this many variances of the noise.
GRAIN_MARGIN = 1.25
MAX_GRAIN_IN_NOISES = 20

_EACH_ITS_OWN = np.empty(0, np.uint32)


def survey(counted: Counted, shape: tuple[int, int], step: float) -> Survey:
    """Survey an image of this `shape`, whose 8-bit levels lie `step` apart.

    A flipped or transposed image has the same pixels surveyed.
    """
    points = counted.points
    spacing = math.sqrt(max(points.total / SITES, len(counted) / MAX_LATTICE_POINTS))
    lattice = _symmetric_steps(shape[0], spacing), _symmetric_steps(shape[1], spacing)
    reach = max(1, round(math.sqrt(points.total) / SIDE_PER_REACH))
    values = np.empty((*map(len, lattice), points.width))
    found = np.empty((3, *values.shape[:2]))
    probe_sites(*as_kernels_take_it(counted), shape, lattice, reach, values, found)

    rows = values.reshape(-1, points.width)
    found = found.reshape(3, -1)
    is_included = ~np.isnan(rows[:, 0])
    if not is_included.any():  # The lattice missed the few pixels that there are.
        first = Points(points.rows[:1], np.array([points.total], float))
        return Survey(first, np.zeros(1), np.zeros(1), noise=0.0, texture=0.0, step=step)
    if not is_included.all():
        rows = rows[is_included]
        found = found[:, is_included]

    # A pixel differs from the mean of four others by 1 + 1/4 times the variance of the noise.
    noise_variance = _trimmed_mean(found[ROUGHNESS], *NOISE_QUANTILES) / 1.25
    grain = min(GRAIN_MARGIN * _drift(values, 1), MAX_GRAIN_IN_NOISES * noise_variance)
    return Survey(
        Points(rows, np.full(len(rows), points.total / len(rows))),
        np.sqrt(found[DEPTH]),
        np.sqrt(found[CONTRAST]),
        noise=math.sqrt(noise_variance),
        texture=math.sqrt(max(_drift(values, DRIFT_LAG) - grain, 0)),
        step=step,
    )


def auto_k_in(space: Space, found: Survey, max_k: int) -> AutoK:
    """Ask for k to be chosen for a cloud in this space. Classes are judged in RGB all the same."""
    rgb = space.in_rgb
    black, white = space.scale.range
    found = found.converted(rgb.inward, PEAK / (white - black))
    if space.name == rgb.name:
        return AutoK(found, max_k)
    conversion = Conversion(
        to_fit=lambda rows: space.inward(rgb.outward(rows)),
        to_survey=lambda rows: rgb.inward(space.outward(rows)),
    )
    return AutoK(found, max_k, conversion)


def _symmetric_steps(length: int, spacing: float) -> ndarray:
    """Return numbers below `length`, about `spacing` apart, that lie alike from either end."""
    count = min(length, max(1, round(length / spacing)))
    first_half = ((np.arange((count + 1) // 2) + 0.5) * (length / count)).astype(np.int64)
    is_taken = np.zeros(length, bool)  # `np.union1d` would import `numpy.ma`, which is slow.
    is_taken[first_half] = True
    return np.flatnonzero(is_taken | is_taken[::-1])


def _drift(values: ndarray, lag: int) -> float:
    """Return the typical squared distance between sites of one surface, this `lag` apart."""
    drifts = np.empty(values.shape[:2])
    measure_drift(values, axes_for(values.shape[2]), lag, drifts)
    known = drifts[drifts < np.inf]
    return _trimmed_mean(known, *DRIFT_QUANTILES) if len(known) else 0.0


def _trimmed_mean(values: ndarray, low: float, high: float) -> float:
    """Return the mean of the values between two quantiles. Unlike one, it is smooth on integers."""
    ordered = np.sort(values)
    return float(ordered[int(low * len(values)) : int(high * len(values)) + 1].mean())


def as_kernels_take_it(counted: Counted) -> tuple[ndarray, ndarray, tuple[int, ...]]:
    """Return the `rows`, `places` and `axes` that kernels read an image by."""
    places = _EACH_ITS_OWN if counted.places is None else counted.places
    return counted.points.rows, places, axes_for(counted.points.width)


def area_sums(
    counted: Counted, shape: tuple[int, int], cells: tuple[int, int], taps: int
) -> ndarray:
    """By cell: the sums of its taps' offsets from the first point and of their squares; a count."""

    def taps_along(axis: int) -> ndarray:
        length, count = shape[axis], taps * cells[axis]
        if length > 2 * count:
            return spread_over(length, count).reshape(-1, taps)
        return ((np.arange(count) + 0.5) * (length / count)).astype(np.int64).reshape(-1, taps)

    starts, columns = taps_along(0) * shape[1], taps_along(1)
    sums = np.zeros((len(starts), len(columns), counted.points.width + 2))
    sum_areas(*as_kernels_take_it(counted), starts, columns, sums)
    return sums
