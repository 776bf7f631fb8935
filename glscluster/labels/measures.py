"""Sums over each piece of a window, which add up across the seams to those of whole pieces."""

import itertools
import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.image.windows import Shape, Window
from glscluster.labels import kernels
from glscluster.labels.kernels import (
    BOTTOM,
    DIAGONAL,
    FIRST,
    LEFT,
    PIXELS,
    RIGHT,
    STRAIGHT,
    VERTICAL,
    XX,
    XY,
    YY,
    X,
    Y,
)
from glscluster.labels.pieces import Pieces

MARGIN = 2  # A pixel's share of a perimeter depends on whether its neighbours lie on the rim.
# Benkrid and Crookes's perimeter, as scikit-image has it: the straight and the diagonal steps that
# a rim pixel adds, by the rim pixels at its sides and at its corners.
STEPS = np.zeros((5, 5, 2))
STEPS[2:4, :3] = 1, 0
STEPS[0, 2] = STEPS[1, 3] = 0, 1
STEPS[1, 1:3] = 0.5, 0.5


class Quantity(NamedTuple):
    """Something to be summed over each piece, such as its bands."""

    rows: ndarray
    places: ndarray | None = None  # Each pixel's row, unless the pixels have one each, in order.


@dataclass(frozen=True)
class Measures:
    """A row for each piece. Coordinates are those of pixels' middles, from 0."""

    image_width: int
    labels: ndarray
    sums: ndarray  # The kernels' columns, and then those of the quantities.
    bounds: ndarray

    @property
    def pixels(self) -> ndarray:
        return self.sums[:, PIXELS].astype(np.int64)

    @property
    def quantities(self) -> ndarray:
        return self.sums[:, kernels.SUMS :]

    @property
    def centroid(self) -> ndarray:
        """x and y."""
        return self.sums.T[[X, Y]] / self.sums[:, PIXELS]

    @property
    def box(self) -> tuple[ndarray, ...]:
        """Left, top, and just past the right and the bottom."""
        bounds = self.bounds.T
        top = bounds[FIRST] // self.image_width
        return bounds[LEFT].copy(), top, -bounds[RIGHT], -bounds[BOTTOM]

    def perimeter(self, pixel_width: float = 1, pixel_height: float = 1) -> ndarray:
        """Return the length of each rim, for pixels of this size."""
        straight = self.sums[:, STRAIGHT] * pixel_width
        straight += self.sums[:, VERTICAL] * (pixel_height - pixel_width)
        return straight + self.sums[:, DIAGONAL] * math.hypot(pixel_width, pixel_height)

    def axes(self, pixel_width: float = 1, pixel_height: float = 1) -> tuple[ndarray, ndarray]:
        """Return the major and minor axes of the ellipses that have the same second moments."""
        sums = self.sums.T
        count = sums[PIXELS]
        # About a whole pixel the sums stay exact, however far it lies from the corner.
        near_x, near_y = np.rint(self.centroid)
        dx = sums[X] - count * near_x
        dy = sums[Y] - count * near_y
        xx = (sums[XX] - near_x * (sums[X] + dx) - dx * dx / count) * pixel_width**2
        yy = (sums[YY] - near_y * (sums[Y] + dy) - dy * dy / count) * pixel_height**2
        xy = sums[XY] - near_x * sums[Y] - near_y * dx - dx * dy / count
        mean = (xx + yy) / 2
        spread = np.hypot((xx - yy) / 2, xy * pixel_width * pixel_height)
        return 4 * np.sqrt((mean + spread) / count), 4 * np.sqrt((mean - spread).clip(0) / count)


class Part(NamedTuple):
    """The measures of a window, and the piece at each pixel of its sides, or -1."""

    window: Window
    measures: Measures
    sides: list[ndarray]  # Top, bottom, left and right.


def with_margin(window: Window, shape: Shape) -> Window:
    """Return the window in which `measure_part` needs the labels."""
    return window.grown(MARGIN).within(Window.whole(shape))


def measure_part(
    values: ndarray,
    window: Window,
    shape: Shape,
    skipped: Collection[int],
    quantities: Sequence[Quantity],
) -> Part:
    """Measure the pieces in one window of an image of this `shape`.

    `values` are the labels `with_margin`. The quantities are of the window alone.
    """
    inner = window.within(with_margin(window, shape))
    pieces = Pieces.of(np.ascontiguousarray(values[inner]), skipped)
    count = len(pieces.labels)
    shape_sums = np.zeros((count, kernels.SUMS))
    bounds = np.full((count, kernels.BOUNDS), np.iinfo(np.int64).max)
    kernels.add_shapes(pieces.runs, window.corner, shape[1], shape_sums, bounds)
    kernels.add_perimeters(pieces.runs, _rim(values, inner), STEPS, shape_sums)
    sums = [shape_sums]
    for rows, places in quantities:
        if places is None:
            places = np.arange(len(rows), dtype=np.uint32)
        sums.append(np.zeros((count, rows.shape[1])))
        kernels.add_samples(pieces.runs, rows, places.reshape(window.shape), sums[-1])
    measures = Measures(shape[1], pieces.labels, np.hstack(sums), bounds)
    return Part(window, measures, _pieces_on_the_sides(pieces, window.shape))


def joined(parts: Iterable[Part]) -> Measures:
    """Join the parts' pieces across their seams, and put the whole pieces in raster order.

    The parts come row by row from the top left.
    """
    found, touching = _gathered(parts)
    image_width = found[0].image_width
    labels = np.concatenate([each.labels for each in found])
    sums = np.concatenate([each.sums for each in found])
    bounds = np.concatenate([each.bounds for each in found])
    found.clear()  # There may be millions of pieces.
    roots = np.arange(len(labels))
    is_one_label = labels[touching[:, 0]] == labels[touching[:, 1]]
    kernels.unite_pairs(touching[is_one_label], roots)
    is_root = roots == np.arange(len(labels))
    np.add.at(sums, roots[~is_root], sums[~is_root])
    np.minimum.at(bounds, roots[~is_root], bounds[~is_root])
    order = np.flatnonzero(is_root)[bounds[is_root, FIRST].argsort(kind="stable")]
    return Measures(image_width, labels[order], sums.take(order, 0), bounds.take(order, 0))


def _gathered(parts: Iterable[Part]) -> tuple[list[Measures], ndarray]:
    """Return each part's measures, and the pairs of pieces that touch, numbered over all parts."""
    found = []
    pairs = [np.empty((0, 2), np.int64)]
    count = 0
    above = None
    for _, row_of_parts in itertools.groupby(parts, lambda part: part.window.rows):
        tops = []
        bottoms = []
        on_the_left = None
        for part in row_of_parts:
            top, bottom, left, right = (np.where(s < 0, -1, s + count) for s in part.sides)
            if on_the_left is not None:
                pairs.append(_touching(on_the_left, left))
            on_the_left = right
            count += len(part.measures.labels)
            found.append(part.measures)
            tops.append(top)
            bottoms.append(bottom)
        if above is not None:
            pairs.append(_touching(above, np.concatenate(tops)))
        above = np.concatenate(bottoms)
    return found, np.concatenate(pairs)


def _rim(values: ndarray, inner: Window) -> ndarray:
    """Mark the rims in `inner` and a pixel around it: with the label plus 1, and elsewhere 0."""
    height, width = inner.shape
    top, left = inner.corner
    wide_enough = np.min_scalar_type(int(values.max()) + 1)
    padded = np.zeros((height + 2 * MARGIN, width + 2 * MARGIN), wide_enough)
    place = Window.whole(values.shape).moved(MARGIN - top, MARGIN - left)
    np.add(values, 1, out=padded[place], dtype=wide_enough)
    middle = padded[1:-1, 1:-1]
    differs = middle != padded[:-2, 1:-1]
    for side in (padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:]):
        differs |= middle != side
    return middle * differs


def _pieces_on_the_sides(pieces: Pieces, shape: Shape) -> list[ndarray]:
    """Return the piece at each pixel of the top, bottom, left and right side, or -1."""
    height, width = shape
    row, start, stop, piece = pieces.runs
    top, bottom = np.full((2, width), -1)
    left, right = np.full((2, height), -1)
    for side, number in ((top, 0), (bottom, height - 1)):
        runs = slice(*row.searchsorted([number, number + 1]))
        lengths = stop[runs] - start[runs]
        gaps = start[runs] - (lengths.cumsum() - lengths)
        side[np.arange(lengths.sum()) + gaps.repeat(lengths)] = piece[runs].repeat(lengths)
    for side, reaches in ((left, start == 0), (right, stop == width)):
        side[row[reaches]] = piece[reaches]
    return [top, bottom, left, right]


def _touching(one: ndarray, other: ndarray) -> ndarray:
    """Return the pairs of pieces that meet across a seam, at a side or a corner."""
    shifted = (one, other), (one[1:], other[:-1]), (one[:-1], other[1:])
    pairs = np.concatenate([np.column_stack(each) for each in shifted])
    is_new = np.diff(pairs, axis=0, prepend=-2).any(axis=1)
    return pairs[is_new & (pairs >= 0).all(axis=1)]
