"""Surveying an image for `-k auto`: single pixels, and a thumbnail of a fixed size."""

import math

import numpy as np
from numpy import ndarray

from glscluster.core.auto.choice import Conversion
from glscluster.core.auto.survey import SPACED_AREAS, Survey
from glscluster.core.counting import Counted
from glscluster.core.kernels.blocks import axes_for
from glscluster.core.kernels.survey import DOWN, probe_edges, sum_areas
from glscluster.core.method import AutoK
from glscluster.core.points import Points, spread_over
from glscluster.image.colour.spaces import Space
from glscluster.measures.formulas import PEAK

SURVEYED_PIXELS = 6000
EDGE_SHARE = 0.3
THUMBNAIL_CELLS = 16_000
TAPS = 4  # Along each side of a cell.
# Structure is at least this many times the grain of the thumbnail, or of 8-bit levels.
STRUCTURE = 1.35
FEW_COLOURS = 16  # What varies among so few is a pattern or a dither, and no noise.
LEAST_PAIRS = 20  # Of neighbouring areas, to tell the grain by.

_EACH_ITS_OWN = np.empty(0, np.uint32)


def survey(counted: Counted, shape: tuple[int, int], step: float) -> Survey:
    pixels, noise = _single_pixels(counted, shape)
    if step and len(counted.points) <= FEW_COLOURS:
        noise = min(noise, step)
    # A plane a sum, since NumPy is slow over a short last axis.
    sums = np.moveaxis(_thumbnail(counted, shape), 2, 0).copy()
    # An area is two cells by two, so that a patch of three by three fills one wherever it lies.
    sums = sums[:, :, 1:] + sums[:, :, :-1] if sums.shape[2] > 1 else sums
    sums = sums[:, 1:] + sums[:, :-1] if sums.shape[1] > 1 else sums
    filled = sums[-1] > sums[-1].max() / 2
    if not filled.any():  # The taps missed the few pixels that are included.
        return Survey(pixels, pixels, np.zeros(len(pixels)), noise, step, False)
    has_structure = _has_structure(sums[:, ::2, ::2], filled[::2, ::2], step)
    sums = sums.reshape(len(sums), -1)
    sums = sums if filled.all() else sums.compress(filled.ravel(), axis=1)
    taps, offsets = sums[-1], sums[:-2] / sums[-1]
    deviations = np.sqrt(np.maximum(sums[-2] / taps - np.einsum("cn,cn->n", offsets, offsets), 0))
    means = np.stack(list(offsets + counted.points.rows[0][:, None]), axis=1)
    areas = Points(means, taps * (counted.points.total / taps.sum()))
    is_tile = np.zeros_like(filled)
    is_tile[::2, ::2] = True
    tiles = np.flatnonzero(is_tile[filled]) if len(areas) > SPACED_AREAS else None
    return Survey(pixels, areas, deviations, noise, step, has_structure, tiles)


def auto_k_in(space: Space, found: Survey, max_k: int) -> AutoK:
    """For a cloud in this space. What counts as a class is judged in RGB all the same."""
    rgb, (black, white) = space.in_rgb, space.scale.range
    found = found.converted(rgb.inward, PEAK / (white - black))
    if space.name == rgb.name:
        return AutoK(found, max_k)
    conversion = Conversion(
        lambda rows: space.inward(rgb.outward(rows)), lambda rows: rgb.inward(space.outward(rows))
    )
    return AutoK(found, max_k, conversion)


def as_kernels_take_it(counted: Counted) -> tuple[ndarray, ndarray, tuple[int, ...]]:
    places = _EACH_ITS_OWN if counted.places is None else counted.places
    return counted.points.rows, places, axes_for(counted.points.width)


def _single_pixels(counted: Counted, shape: tuple[int, int]) -> tuple[Points, float]:
    points = counted.points
    # In hundreds, so that leaving out a stray does not change which pixels are seen.
    wanted = 100 * round(SURVEYED_PIXELS / 100 * len(counted) / points.total)
    chosen = spread_over(len(counted), wanted)
    chosen = chosen[counted.places_of(chosen) < len(points)]
    reach = max(1, round(math.sqrt(points.total) / 400))
    depth, roughness = found = np.empty((2, len(chosen)))
    room = np.empty((len(DOWN), points.width))
    probe_edges(*as_kernels_take_it(counted), shape, chosen, reach, room, found)
    is_flat = depth <= _quantile(depth, 1 - EDGE_SHARE)
    seen, counts = np.unique(counted.places_of(chosen[is_flat]), return_counts=True)
    flat = points.take(seen)
    # Two pixels differ by twice the noise's variance in each feature.
    noise = math.sqrt(_quantile(roughness[is_flat], 0.5) / (2 * points.width))
    return Points(flat.rows, counts * (points.total / counts.sum()), flat.codes), noise


def _thumbnail(counted: Counted, shape: tuple[int, int]) -> ndarray:
    side = max(1.0, math.sqrt(math.prod(shape) / THUMBNAIL_CELLS))
    lines, columns = (max(1, round(length / side)) for length in shape)
    return area_sums(counted, shape, (lines, columns), min(TAPS, math.ceil(1.3 * side)))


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


def _has_structure(sums: ndarray, filled: ndarray, step: float) -> bool:
    """Whether areas differ from a smooth surface by more than from the next area."""
    means = sums[: -2 : 1 + len(sums) // 8] / np.maximum(sums[-1], 1)
    across, down = filled[:, 1:] & filled[:, :-1], filled[1:] & filled[:-1]
    if (pairs := np.count_nonzero(across) + np.count_nonzero(down)) < LEAST_PAIRS:
        return False
    steps = np.diff(means, axis=2) * across, np.diff(means, axis=1) * down
    grain = sum(np.square(each).sum() for each in steps) / (2 * pairs * len(means))
    y, x = np.nonzero(filled) / np.array(filled.shape)[:, None]
    surface = np.array([np.ones_like(y), y, x, y * y, x * y, x * x])
    values = means.reshape(len(means), -1).compress(filled.ravel(), axis=1)
    values -= values[:, :1].copy()
    fitted = np.linalg.lstsq(surface @ surface.T, surface @ values.T)[0]
    return bool(np.mean((values - fitted.T @ surface) ** 2) > STRUCTURE**2 * max(grain, step**2))


def _quantile(values: ndarray, share: float) -> float:
    rank = int(share * (len(values) - 1))
    return float(np.partition(values, rank)[rank])
