"""Splitting the objects of one class where they touch.

An object is a hill, in a relief that is each pixel's distance from the class's border times its
contrast with the surroundings. A neck or a dim line between two objects is then a pass between two
hills. Hills are one object if the pass is shallow, or if together they make an ellipse.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.labels.objects import kernels
from glscluster.labels.objects.kernels import PIXELS, YY
from glscluster.labels.objects.pieces import Pieces, PixelValues

# Lengths are in radii of the class's objects.
DEPTH_BLUR = 0.15
CONTRAST_BLUR = 0.3
SURROUNDINGS = 1.0  # How far outside a piece its surroundings are sampled.
MIN_PEAK = 0.4
MIN_DROP = 0.08  # From the lower peak to the pass: in radii, or as a share of a higher peak.
ROUGHNESS = 0.5  # In pixels: what the grid alone adds to a depth, unless that is blurred.
MIN_ELLIPSE_FIT = 0.98
MIN_HOLE_FIT = 0.85  # The gaps among round objects have points, and fit an ellipse worse.
MAX_HOLE_RADIUS = 1.5
BLUR_PASSES = 2


class _Hills(NamedTuple):
    """One watershed of some pieces, with its basins merged into objects."""

    basins: ndarray  # The peak that each pixel climbs to, from 1.
    objects: ndarray  # For each basin, the highest one of its object.
    fits: ndarray  # For each piece, how well ellipses fit its objects.


def split_mask(mask: ndarray, radius: float, samples: PixelValues | None = None) -> ndarray:
    """Return an int32 image in which objects that touch have different values, above 0.

    An object's value also covers its holes. Objects that do not touch may share a value.

    Parameters
    ----------
    mask
        True on the class.
    radius
        That of its usual object, in pixels, or 0 if that is unknown.
    samples
        The image's. Without them, only shapes count.
    """
    own = Pieces.of(mask, [False])
    filled = _with_holes_filled(mask, radius)
    pieces = own if filled is mask else Pieces.of(filled, [False])
    is_clump = ellipse_fits(pieces.moments()) < MIN_ELLIPSE_FIT
    if not is_clump.any():
        return filled.astype(np.int32)
    owners = pieces.at(own.row, own.start)
    contrast = None
    if samples is not None:
        contrast = _contrast(own.only_runs(is_clump[owners]), mask, samples, radius)
    clumps = pieces.only(is_clump)
    hills = _hills(clumps, mask.shape, radius, contrast)
    # The basins' image is reused, to save memory.
    parts = pieces.only(~is_clump).paint(np.ones(len(is_clump), np.int32), hills.basins)
    kernels.renumber(clumps.runs, parts, hills.objects, parts)

    # A small gap among objects looks like a hole in one. It is whichever gives rounder objects.
    has_holes = is_clump & (np.bincount(owners, own.stop - own.start) < pieces.sizes)
    if has_holes.any():
        holed = Pieces(own.row, own.start, own.stop, owners, pieces.labels).only(has_holes)
        others = _hills(holed, mask.shape, radius, contrast)
        chosen = pieces.only(others.fits > hills.fits)
        kernels.renumber(chosen.runs, others.basins, others.objects, parts)
    return parts


def depths(pieces: Pieces, shape: tuple[int, ...]) -> ndarray:
    """Return each pixel's distance from the nearest that is in none of the pieces."""
    depth = np.zeros(shape, np.float32)
    room = shape[1] + 2
    kernels.distance_transform(pieces.runs, np.empty(room, np.int64), np.empty((2, room)), depth)
    return depth


def ellipse_fits(moments: ndarray) -> ndarray:
    """Return each shape's area over that of the ellipse with its moments: 1 for an ellipse."""
    fits = np.empty(len(moments))
    kernels.ellipse_fits(moments, fits)
    return fits


def _with_holes_filled(mask: ndarray, radius: float) -> ndarray:
    """Fill the holes that lie within an object, such as a ring's, and not among several."""
    gaps = Pieces.of(mask, [True], by_corners=False)
    moments = gaps.moments()
    is_hole = (ellipse_fits(moments) >= MIN_HOLE_FIT) & ~gaps.reach_a_side(mask.shape)
    if radius:
        is_hole &= moments[:, PIXELS] <= math.pi * (MAX_HOLE_RADIUS * radius) ** 2
    if not is_hole.any():
        return mask
    return gaps.only(is_hole).paint(is_hole, mask.copy())


def _contrast(pieces: Pieces, mask: ndarray, samples: PixelValues, radius: float) -> ndarray:
    """Return a smooth image that is 1 at each piece's mean colour, and 0 at its surroundings'.

    Those are the pixels off the mask that lie about a radius beyond the ends of its runs.
    """
    gap = math.ceil(SURROUNDINGS * radius)
    x = np.concatenate([pieces.start - gap, pieces.stop + gap - 1]).clip(0, mask.shape[1] - 1)
    around = Pieces(np.tile(pieces.row, 2), x, x + 1, np.tile(pieces.piece, 2), pieces.labels)
    around = around.only_runs(~mask[around.row, x])
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        inside = pieces.sums(samples) / pieces.sizes[:, None]
        direction = inside - around.sums(samples) / around.sizes[:, None]
        direction /= (direction**2).sum(axis=1, keepdims=True)
        weights = np.column_stack([direction, -(direction * inside).sum(axis=1)])
    weights[~np.isfinite(weights).all(axis=1)] = 0  # It has no contrast, or no surroundings.
    contrast = np.zeros(mask.shape, np.float32)  # Less 1, so that the blur takes in no darkness.
    kernels.project_contrast(pieces.runs, *samples, weights, contrast)
    _blur(pieces, CONTRAST_BLUR * radius, contrast)
    contrast += 1
    return contrast


def _blur(pieces: Pieces, sigma: float, relief: ndarray) -> None:
    """Blur the pieces' pixels in place, with a standard deviation of `sigma`."""
    variance = sigma**2 / (2 * BLUR_PASSES)  # Of one direction of one pass.
    carry = 1 - (math.sqrt(1 + 4 * variance) - 1) / (2 * variance)
    for _ in range(BLUR_PASSES):
        kernels.blur(pieces.runs, carry, relief)


def _hills(
    pieces: Pieces, shape: tuple[int, ...], radius: float, contrast: ndarray | None
) -> _Hills:
    """Find the hills in the pieces' relief, and join those that are one object."""
    relief = depths(pieces, shape)
    if radius:
        _blur(pieces, DEPTH_BLUR * radius, relief)
    if contrast is not None:
        relief *= contrast
    basins = np.zeros(shape, np.int32)
    count = 1 + kernels.climb(pieces.runs, relief, np.empty(basins.size, np.int32), basins.ravel())
    peaks = np.zeros(count)
    moments = np.zeros((count, YY + 1))
    owners = np.zeros(count, np.int64)
    kernels.describe_basins(pieces.runs, relief, basins, peaks, moments, owners)

    roughness = ROUGHNESS / (1 + 2 * DEPTH_BLUR * radius)
    lowest_passes = peaks - np.maximum(MIN_DROP * np.maximum(peaks, radius), roughness)
    lowest_passes[peaks < MIN_PEAK * radius] = 0
    objects = np.arange(count, dtype=np.int32)
    pairs, levels = _passes(pieces, relief, basins)
    kernels.merge_basins(pairs, levels, peaks, lowest_passes, MIN_ELLIPSE_FIT, moments, objects)

    highest = np.flatnonzero(objects == np.arange(count))[1:]
    weights = moments[highest, PIXELS] * ellipse_fits(moments[highest])
    fits = np.bincount(owners[highest], weights, len(pieces.labels)) / pieces.sizes.clip(1)
    return _Hills(basins, objects, fits)


def _passes(pieces: Pieces, relief: ndarray, basins: ndarray) -> tuple[ndarray, ndarray]:
    """Return the two basins and the height at each place where basins meet, highest first."""
    count = int((pieces.stop - pieces.start).sum()) // 2  # A guess, which is seldom too few.
    room = -1
    while count > room:
        room = count
        pairs = np.empty((room, 2), np.int32)
        levels = np.empty(room, np.float32)
        count = kernels.find_passes(pieces.runs, relief, basins, pairs, levels)
    # Positive floats sort as their bits do. With its index below, that is a fast stable sort.
    keys = -levels[:count].view(np.int32).astype(np.int64) << 32 | np.arange(count)
    order = np.sort(keys) & 0xFFFFFFFF
    return pairs.take(order, axis=0), levels.take(order)
