"""Measuring what an image's colours alone cannot show: its edges, its noise and its texture.

They are measured at *sites*: pixels on a lattice, which are compared with their neighbours.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.core.choosing_k.kernels import measure_drift, probe_sites
from glscluster.core.counting import Counted
from glscluster.core.kernels.blocks import axes_for
from glscluster.core.points import Points

SITES = 96**2
MAX_LATTICE_POINTS = 16 * SITES  # The lattice is finer where most of the image is excluded.
SIDE_PER_REACH = 400  # Neighbours lie a pixel away for each this many along the image's side.
DRIFT_LAG = 3  # In sites, which makes it a 32nd of the picture.
DRIFT_QUANTILE = 0.62  # A plain sky may cover half of a photograph.
GRAIN_MARGIN = 1.25  # Grain may cause this many times the squared drift at a lag of one site.


class Survey(NamedTuple):
    """An image's sites, and what was measured at them. All the measures are distances."""

    sites: Points  # Their weights sum to the number of pixels.
    depths: ndarray  # How far each lies between two opposite neighbours: a blend is deep.
    contrasts: ndarray  # How far each is from its most different next neighbour.
    noise: float  # How far a typical pixel is from its true colour.
    texture: float  # How far the colour typically drifts within a surface, apart from grain.
    step: float  # Between 8-bit levels; 0 for deeper samples.

    def converted(self, convert: Callable[[ndarray], ndarray], factor: float) -> "Survey":
        """Return the survey in other coordinates, where distances are `factor` times as long."""
        return Survey(
            Points(convert(self.sites.rows), self.sites.weights),
            depths=factor * self.depths,
            contrasts=factor * self.contrasts,
            noise=factor * self.noise,
            texture=factor * self.texture,
            step=factor * self.step,
        )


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
    probe_sites(*counted.kernel_arguments(), shape, lattice, reach, values, found)

    rows = values.reshape(-1, points.width)
    found = found.reshape(3, -1)
    is_included = ~np.isnan(rows[:, 0])
    if not is_included.any():  # The lattice missed the few pixels that there are.
        first = Points(points.rows[:1], np.array([points.total], float))
        return Survey(first, np.zeros(1), np.zeros(1), noise=0.0, texture=0.0, step=step)
    if not is_included.all():
        rows = rows[is_included]
        found = found[:, is_included]

    squared_depths, squared_contrasts, squared_roughness = found
    # A pixel differs from the mean of four others by 1 + 1/4 times the variance of the noise.
    noise_variance = _smooth_quantile(squared_roughness, 0.5) / 1.25
    squared_texture = _squared_drift(values, DRIFT_LAG) - GRAIN_MARGIN * _squared_drift(values, 1)
    return Survey(
        Points(rows, np.full(len(rows), points.total / len(rows))),
        np.sqrt(squared_depths),
        np.sqrt(squared_contrasts),
        noise=math.sqrt(noise_variance),
        texture=math.sqrt(max(squared_texture, 0)),
        step=step,
    )


def _symmetric_steps(length: int, spacing: float) -> ndarray:
    """Return numbers below `length`, about `spacing` apart, that lie alike from either end."""
    count = min(length, max(1, round(length / spacing)))
    first_half = ((np.arange((count + 1) // 2) + 0.5) * (length / count)).astype(np.int64)
    is_taken = np.zeros(length, bool)  # `np.union1d` would import `numpy.ma`, which is slow.
    is_taken[first_half] = True
    return np.flatnonzero(is_taken | is_taken[::-1])


def _squared_drift(values: ndarray, lag: int) -> float:
    """Return the typical squared distance between sites of one surface, this `lag` apart."""
    drifts = np.empty(values.shape[:2])
    measure_drift(values, axes_for(values.shape[2]), lag, drifts)
    known = drifts[drifts < np.inf]
    return _smooth_quantile(known, DRIFT_QUANTILE) if len(known) else 0.0


def _smooth_quantile(values: ndarray, quantile: float) -> float:
    """Return the mean of the fifth of the values around a quantile, which is smooth on integers."""
    first = int((quantile - 0.1) * len(values))
    last = int((quantile + 0.1) * len(values))
    return float(np.sort(values)[first : last + 1].mean())
