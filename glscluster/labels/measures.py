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
from glscluster.labels.kernels import BOTTOM, DIAGONAL, FIRST, LEFT, PIXELS, RIGHT, STRAIGHT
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

    shape: Shape  # Of the whole image.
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
        return self.sums.T[[kernels.X, kernels.Y]] / self.sums[:, PIXELS]

    @property
    def box(self) -> tuple[ndarray, ...]:
        """Left, top, and just past the right and the bottom."""
        bounds = self.bounds.T
        return bounds[LEFT].copy(), bounds[FIRST] // self.shape[1], -bounds[RIGHT], -bounds[BOTTOM]

    @property
    def perimeter(self) -> ndarray:
        return self.sums[:, STRAIGHT] + math.sqrt(2) * self.sums[:, DIAGONAL]

    @property
    def axes(self) -> tuple[ndarray, ndarray]:
        """The major and the minor one of the ellipse that has the same second moments."""
        n, x, y, xx, xy, yy = self.sums.T[:STRAIGHT].copy()
        # About a whole pixel the sums stay exact, however far it lies from the corner.
        a, b = np.rint(self.centroid)
        dx, dy = x - n * a, y - n * b
        across = xx - a * (x + dx) - dx * dx / n
        down = yy - b * (y + dy) - dy * dy / n
        both = xy - a * y - b * dx - dx * dy / n
        mean, spread = (across + down) / 2, np.hypot((across - down) / 2, both)
        return 4 * np.sqrt((mean + spread) / n), 4 * np.sqrt((mean - spread).clip(0) / n)


class Part(NamedTuple):
    """The measures of a window, and the piece at each pixel of its sides, or -1."""

    window: Window
    measures: Measures
    top: ndarray
    bottom: ndarray
    left: ndarray
    right: ndarray


def with_margin(window: Window, shape: Shape) -> Window:
    """Where `measure_part` needs the labels."""
    return window.grown(MARGIN).within(Window.whole(shape))


def measure_part(
    values: ndarray,
    window: Window,
    shape: Shape,
    skipped: Collection[int],
    quantities: Sequence[Quantity],
) -> Part:
    """`values` are those `with_margin`. The quantities are of the window alone."""
    inner = window.within(with_margin(window, shape))
    pieces = Pieces.of(np.ascontiguousarray(values[inner]), skipped)
    runs, count = pieces.runs, len(pieces.labels)
    sums = [np.zeros((count, kernels.SUMS))]
    bounds = np.full((count, kernels.BOUNDS), np.iinfo(np.int64).max)
    kernels.add_shapes(runs, window.corner, shape[1], sums[0], bounds)
    kernels.add_perimeters(runs, _rim(values, inner), STEPS, sums[0])
    for rows, places in quantities:
        places = np.arange(len(rows), dtype=np.uint32) if places is None else places
        sums.append(np.zeros((count, rows.shape[1])))
        kernels.add_samples(runs, rows, places.reshape(window.shape), sums[-1])
    measures = Measures(shape, pieces.labels, np.hstack(sums), bounds)
    return Part(window, measures, *_sides(pieces, window.shape))


def joined(parts: Iterable[Part]) -> Measures:
    """Whole pieces, in raster order. The parts come as `windows_over` gives their windows."""
    found: list[Measures] = []
    pairs, count, above = [np.empty((0, 2), np.int64)], 0, None
    for _, row in itertools.groupby(parts, lambda part: part.window.lines):
        tops, bottoms, before = [], [], None
        for _, measures, *sides in row:
            top, bottom, left, right = (np.where(side < 0, -1, side + count) for side in sides)
            pairs += _touching(before, left)
            before, count = right, count + len(measures.labels)
            found.append(measures)
            tops.append(top)
            bottoms.append(bottom)
        pairs += _touching(above, np.concatenate(tops))
        above = np.concatenate(bottoms)

    shape = found[0].shape
    labels, sums, bounds = (
        np.concatenate([getattr(each, name) for each in found])
        for name in ("labels", "sums", "bounds")
    )
    found.clear()
    touching, roots = np.concatenate(pairs), np.arange(count)
    kernels.unite_pairs(touching[labels[touching[:, 0]] == labels[touching[:, 1]]], roots)
    is_root = roots == np.arange(count)
    np.add.at(sums, roots[~is_root], sums[~is_root])
    np.minimum.at(bounds, roots[~is_root], bounds[~is_root])
    order = np.flatnonzero(is_root)[bounds[is_root, FIRST].argsort(kind="stable")]
    return Measures(shape, labels[order], sums.take(order, axis=0), bounds.take(order, axis=0))


def _rim(values: ndarray, inner: Window) -> ndarray:
    """Over `inner` and a pixel around it: the label plus 1 beside another label, and else 0."""
    height, width = inner.shape
    wide_enough = np.min_scalar_type(int(values.max()) + 1)
    padded = np.zeros((height + 2 * MARGIN, width + 2 * MARGIN), wide_enough)
    place = Window.whole(values.shape).moved(*(MARGIN - start for start in inner.corner))
    np.add(values, 1, out=padded[place], dtype=wide_enough)
    middle = padded[1:-1, 1:-1]
    differs = middle != padded[:-2, 1:-1]
    for side in (padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:]):
        differs |= middle != side
    return middle * differs


def _sides(pieces: Pieces, shape: Shape) -> list[ndarray]:
    line, start, stop, piece = pieces.runs
    top, bottom, left, right = (np.full(shape[axis], -1) for axis in (1, 1, 0, 0))
    for side, number in ((top, 0), (bottom, shape[0] - 1)):
        runs = slice(*line.searchsorted([number, number + 1]))
        lengths = stop[runs] - start[runs]
        gaps = start[runs] - (lengths.cumsum() - lengths)
        side[np.arange(lengths.sum()) + gaps.repeat(lengths)] = piece[runs].repeat(lengths)
    for side, reaches in ((left, start == 0), (right, stop == shape[1])):
        side[line[reaches]] = piece[reaches]
    return [top, bottom, left, right]


def _touching(one: ndarray | None, other: ndarray) -> list[ndarray]:
    """The pairs of pieces that meet across a seam, at a side or a corner."""
    if one is None:
        return []
    shifted = (one, other), (one[1:], other[:-1]), (one[:-1], other[1:])
    pairs = np.concatenate([np.column_stack(each) for each in shifted])
    is_new = np.diff(pairs, axis=0, prepend=-2).any(axis=1)
    return [pairs[is_new & (pairs >= 0).all(axis=1)]]
