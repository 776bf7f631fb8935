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

STRIP, RUN_UP = 128, 6  # Strips are dithered side by side, each from a few lines early.
# Texture hides bands. Dithering falls halfway to its least where roughness is this share of the
# gap between colours.
HIDING, LEAST_SHARE = 0.5, 0.55
LONGEST_ERROR = 1.0  # In gaps to the next colours.
FLAT_SAMPLE, FLAT_REACH, LEAST_FLAT = 8000, 4, 0.0008
# A flat colour has this many times the pixels of any other within this many levels.
FLAT_PEAK, FLAT_LEVELS = 3, 6


def dithered(
    places: ndarray,
    points: ndarray,
    nearest: ndarray,
    is_alone: ndarray,
    centres: ndarray,
    amount: float | None,
    most: float = 1.0,
) -> ndarray:
    """A uint8 label for each of the (height, width) `places`, which number rows of the next three.

    With no `amount`, each pixel gets as much as its surroundings need, up to the `most`.
    """
    squares = ((centres[:, None] - centres) ** 2).sum(axis=2)
    numbers = np.argsort(squares, axis=1, kind="stable")[:, np.arange(GROUP) % len(centres)]
    gaps = np.sqrt(
        np.take_along_axis(squares, numbers[:, 1 : min(3, len(centres))], axis=1).mean(axis=1)
    )
    near = np.ascontiguousarray(centres[numbers].swapaxes(1, 2), np.float32)
    palette = near, numbers.astype(np.uint8), ((LONGEST_ERROR * gaps) ** 2).astype(np.float32)
    colours = points, nearest, is_alone, axes_for(points.shape[1])
    lightness = np.ascontiguousarray(points[:, 0])
    hiding = (1 / np.maximum(HIDING * gaps, 1e-6)).astype(np.float32)[nearest]
    labels = np.empty(places.shape, np.uint8)

    def dither(lines: slice) -> None:
        first = max(0, lines.start - RUN_UP)
        part = places[first : lines.stop]
        if amount is None:
            strengths = _roughness(lightness.take(part)) * hiding.take(part)
            strengths = np.float32(most * LEAST_SHARE) + np.float32(most * (1 - LEAST_SHARE)) / (
                1 + strengths
            )
        else:
            strengths = np.full(part.shape, amount, np.float32)
        errors = np.zeros((2, part.shape[1] + 2, points.shape[1]), np.float32)
        own = np.empty(part.shape, np.uint8)
        diffuse(part, strengths, colours, palette, errors, own)
        labels[lines] = own[lines.start - first :]

    thread_map(dither, chunks(len(places), STRIP))
    return labels


def _roughness(lightness: ndarray) -> ndarray:
    roughness = np.empty_like(lightness)
    measure_roughness(np.pad(lightness, 1, "edge"), roughness)
    return roughness


def flat_colours(counted: Counted, shape: Shape) -> tuple[ndarray, ndarray]:
    """The points that fill areas on their own, and the share of each, from the largest down.

    The levels of a gradient fill areas too, but each has others beside it that are as common.
    """
    points, (height, width) = counted.points, shape
    lines, columns = np.divmod(spread_over(len(counted), FLAT_SAMPLE), width)
    own = counted.places_of(lines * width + columns)
    is_flat = own < len(points)
    for down, across in ((0, 1), (1, 0), (0, FLAT_REACH), (FLAT_REACH, 0)):
        others = np.minimum(lines + down, height - 1) * width + np.minimum(
            columns + across, width - 1
        )
        is_flat &= counted.places_of(others) == own
    found, counts = np.unique(own[is_flat], return_counts=True)
    shares = counts / max(1, (own < len(points)).sum())
    rows, weights = points.rows[found].astype(np.int16), points.all_weights()[found]
    (large,) = (shares >= LEAST_FLAT).nonzero()
    are_close = np.abs(rows[large, None] - rows).max(axis=2, initial=0) <= FLAT_LEVELS
    rivals = (are_close & (FLAT_PEAK * weights > weights[large, None])).sum(axis=1) - 1
    peaks = large[rivals < 2]
    peaks = peaks[np.argsort(-shares[peaks], kind="stable")]
    return found[peaks], shares[peaks]
