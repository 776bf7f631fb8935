"""Dithering where banding would show, and nowhere else."""

import numpy as np
from numpy import ndarray

from glscluster.commands.quantize.kernels import diffuse, measure_roughness
from glscluster.core.counting import Counted
from glscluster.core.kernels.blocks import axes_for
from glscluster.core.points import spread_over
from glscluster.image.windows import Shape
from glscluster.jit.lanes import GROUP
from glscluster.parallel.threads import chunks, thread_map

# Strips are dithered side by side, each from a few lines early.
STRIP_ROWS = 128  # Strips are dithered side by side,
RUN_UP_ROWS = 6  # each from a few rows early.
# Texture hides bands. Dithering falls halfway to `MIN_STRENGTH` where roughness is this share of
# the gap between colours.
HIDING_ROUGHNESS = 0.5
MIN_STRENGTH = 0.55
MAX_ERROR = 1.0  # In gaps to the next colours.

FLAT_SAMPLE_SIZE = 8000
FLAT_REACH = 4  # A flat pixel equals those next to it, and those this far away.
MIN_FLAT_SHARE = 0.0008
FLAT_PEAK_RATIO = 3  # A flat colour has this many times the pixels of any other
FLAT_PEAK_LEVELS = 6  # within this many levels.


def dithered(
    places: ndarray,
    points: ndarray,
    nearest: ndarray,
    is_alone: ndarray,
    centres: ndarray,
    amount: float | None,
    max_strength: float = 1.0,
) -> ndarray:
    """Give each pixel the number of one of the `centres`, by error diffusion.

    `places` is (height, width), and holds each pixel's row in the next three: its colour, its
    nearest centre, and whether it is left undithered. With no `amount`, each pixel gets as much
    as its surroundings need, up to `max_strength`.
    """
    squares = ((centres[:, None] - centres) ** 2).sum(axis=2)
    neighbours = np.argsort(squares, axis=1, kind="stable")[:, np.arange(GROUP) % len(centres)]
    closest_two = neighbours[:, 1 : min(3, len(centres))]
    gaps = np.sqrt(np.take_along_axis(squares, closest_two, axis=1).mean(axis=1))
    palette = (
        np.ascontiguousarray(centres[neighbours].swapaxes(1, 2), np.float32),
        neighbours.astype(np.uint8),
        ((MAX_ERROR * gaps) ** 2).astype(np.float32),
    )
    colours = points, nearest, is_alone, axes_for(points.shape[1])
    lightness = np.ascontiguousarray(points[:, 0])
    hiding = (1 / np.maximum(HIDING_ROUGHNESS * gaps, 1e-6)).astype(np.float32)[nearest]
    floor = np.float32(max_strength * MIN_STRENGTH)
    rise = np.float32(max_strength * (1 - MIN_STRENGTH))
    labels = np.empty(places.shape, np.uint8)

    def dither(rows: slice) -> None:
        first = max(0, rows.start - RUN_UP_ROWS)
        part = places[first : rows.stop]
        if amount is None:
            strengths = floor + rise / (1 + _roughness(lightness.take(part)) * hiding.take(part))
        else:
            strengths = np.full(part.shape, amount, np.float32)
        errors = np.zeros((2, part.shape[1] + 2, points.shape[1]), np.float32)
        strip = np.empty(part.shape, np.uint8)
        diffuse(part, strengths, colours, palette, errors, strip)
        labels[rows] = strip[rows.start - first :]

    thread_map(dither, chunks(len(places), STRIP_ROWS))
    return labels


def _roughness(lightness: ndarray) -> ndarray:
    roughness = np.empty_like(lightness)
    measure_roughness(np.pad(lightness, 1, "edge"), roughness)
    return roughness


def flat_colours(counted: Counted, shape: Shape) -> tuple[ndarray, ndarray]:
    """Return the points that fill areas on their own, and each one's share, largest first.

    The levels of a gradient fill areas too, but each has others beside it that are as common.
    """
    points = counted.points
    height, width = shape
    y, x = np.divmod(spread_over(len(counted), FLAT_SAMPLE_SIZE), width)
    own = counted.places_of(y * width + x)
    is_flat = own < len(points)
    for down, across in ((0, 1), (1, 0), (0, FLAT_REACH), (FLAT_REACH, 0)):
        others = np.minimum(y + down, height - 1) * width + np.minimum(x + across, width - 1)
        is_flat &= counted.places_of(others) == own
    found, counts = np.unique(own[is_flat], return_counts=True)
    shares = counts / max(1, (own < len(points)).sum())
    colours = points.rows[found].astype(np.int16)
    weights = points.all_weights()[found]
    large = np.flatnonzero(shares >= MIN_FLAT_SHARE)
    are_close = np.abs(colours[large, None] - colours).max(axis=2, initial=0) <= FLAT_PEAK_LEVELS
    rivals = (are_close & (FLAT_PEAK_RATIO * weights > weights[large, None])).sum(axis=1) - 1
    peaks = large[rivals < 2]
    peaks = peaks[np.argsort(-shares[peaks], kind="stable")]
    return found[peaks], shares[peaks]
