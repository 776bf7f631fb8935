"""What the layout of a picture says about its colours.

The mixture is fitted to the colours of all the pixels, which no flip or turn changes. A survey adds
what they cannot show: which colours are blends on edges, how much is noise, and whether surfaces
are flat, as in a map, or textured, as in a photograph.
"""

import dataclasses
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy import ndarray

from glscluster.core.choosing_k.kernels import (
    CONTRAST,
    DEPTH,
    ROUGHNESS,
    measure_drift,
    probe_sites,
)
from glscluster.core.counting import Counted
from glscluster.core.kernels.blocks import axes_for
from glscluster.core.points import Points

SITES = 96**2
MAX_LATTICE_POINTS = 16 * SITES  # The lattice is finer where most of the image is excluded.
SIDE_PER_REACH = 400  # Neighbours lie a pixel away for each this many along the image's side.
NOISE_QUANTILES = 0.4, 0.6
# Texture is the drift over this many sites, less the drift to the next site.
DRIFT_QUANTILES = 0.54, 0.7
DRIFT_LAG = 4
# That is grain, give or take this factor, as far as it is within this many variances of the noise.
GRAIN_MARGIN = 1.25
MAX_GRAIN_IN_NOISES = 20


@dataclass(frozen=True)
class Survey:
    """Pixels on a lattice, each compared with its neighbours. All the measures are distances."""

    sites: Points  # Their weights sum to the number of pixels.
    depths: ndarray  # How far each lies between two opposite neighbours: a blend is deep.
    contrasts: ndarray  # How far each is from its most different next neighbour.
    noise: float  # How far a typical pixel is from its true colour.
    texture: float  # How far the colour typically drifts over a 24th of the picture.
    step: float  # Between 8-bit levels; 0 for deeper samples.

    def converted(self, convert: Callable[[ndarray], ndarray], factor: float) -> "Survey":
        """Return the survey in other coordinates, where distances are `factor` times as long."""
        return dataclasses.replace(
            self,
            sites=Points(convert(self.sites.rows), self.sites.weights),
            depths=self.depths * factor,
            contrasts=self.contrasts * factor,
            noise=self.noise * factor,
            texture=self.texture * factor,
            step=self.step * factor,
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
