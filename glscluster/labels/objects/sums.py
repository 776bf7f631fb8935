"""Sums over each piece of a window, which add up across the seams to those of whole pieces."""

import itertools
import math
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.image.windows import Shape, Window
from glscluster.labels.objects import kernels
from glscluster.labels.objects.kernels import (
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
from glscluster.labels.objects.pieces import Pieces, PixelValues

MARGIN = 2  # A pixel's share of a perimeter depends on whether its neighbours lie on the rim.
# Benkrid and Crookes's perimeter, as scikit-image has it: the straight and the diagonal steps that
# a rim pixel adds, by the rim pixels at its sides and at its corners.
PERIMETER_STEPS = np.zeros((5, 5, 2))
PERIMETER_STEPS[2:4, :3] = 1, 0
PERIMETER_STEPS[0, 2] = PERIMETER_STEPS[1, 3] = 0, 1
PERIMETER_STEPS[1, 1:3] = 0.5, 0.5


class PieceSums(NamedTuple):
    """The sums and bounds of each piece. Coordinates are those of pixels' middles, from 0."""

    image_width: int
    labels: ndarray
    sums: ndarray  # The kernels' columns, and then those of the quantities.
    bounds: ndarray  # In the kernels' columns.
    convex_pixels: ndarray  # Those within its convex hull.

    @property
    def pixels(self) -> ndarray:
        """The number of pixels in each."""
        return self.sums[:, PIXELS].astype(np.int64)

    @property
    def quantities(self) -> ndarray:
        """The sums of the pixels' own values, such as their bands."""
        return self.sums[:, kernels.SUMS :]

    @property
    def centroid(self) -> ndarray:
        """A row of x, and one of y."""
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


def ellipse_axes(
    moments: ndarray, pixel_width: float = 1, pixel_height: float = 1
) -> tuple[ndarray, ndarray]:
    """Return the major and minor axes of the ellipses that have these rows of `moments`."""
    sums = moments.T
    count = sums[PIXELS]
    # About a whole pixel the sums stay exact, however far it lies from the corner.
    near_x, near_y = np.rint(sums[[X, Y]] / count)
    dx = sums[X] - count * near_x
    dy = sums[Y] - count * near_y
    xx = (sums[XX] - near_x * (sums[X] + dx) - dx * dx / count) * pixel_width**2
    yy = (sums[YY] - near_y * (sums[Y] + dy) - dy * dy / count) * pixel_height**2
    xy = sums[XY] - near_x * sums[Y] - near_y * dx - dx * dy / count
    mean = (xx + yy) / 2
    spread = np.hypot((xx - yy) / 2, xy * pixel_width * pixel_height)
    return 4 * np.sqrt((mean + spread) / count), 4 * np.sqrt((mean - spread).clip(0) / count)


class WindowSums(NamedTuple):
    """The measures of a window's pieces, and what it takes to join them to their neighbours."""

    window: Window
    measures: PieceSums
    sides: list[ndarray]  # The piece at each pixel of the top, bottom, left and right, or -1.
    # For the bottom and the right: whether each pixel goes on to the three beyond the side.
    links: list[ndarray]
    spans: ndarray  # The `row_spans` of the pieces on its sides, in the image's coordinates.


def with_margin(window: Window, shape: Shape) -> Window:
    """Return the window in which `sum_window` needs the labels."""
    return window.grown(MARGIN).within(Window.whole(shape))


def sum_window(
    values: ndarray,
    labels: ndarray,
    window: Window,
    shape: Shape,
    skipped: Collection[int],
    quantities: Sequence[PixelValues],
) -> tuple[WindowSums, Pieces]:
    """Find the pieces in one `window` of an image of this `shape`, and add up their pixels.

    Neighbours of one value are one piece, unless the value is `skipped`. `values` covers the window
    `with_margin`. The `labels` of the pixels, and the `quantities` to sum, cover the window alone.
    """
    inner = window.within(with_margin(window, shape))
    pieces = Pieces.of(np.ascontiguousarray(values[inner]), skipped)
    pieces.labels[pieces.piece] = labels[pieces.row, pieces.start]
    count = len(pieces.labels)
    shape_sums = np.zeros((count, kernels.SUMS))
    bounds = np.full((count, kernels.BOUNDS), np.iinfo(np.int64).max)
    kernels.add_shapes(pieces.runs, window.corner, shape[1], shape_sums, bounds)
    padded = _padded(values, inner)
    kernels.add_perimeters(pieces.runs, _rim(padded), PERIMETER_STEPS, shape_sums)
    sums = np.hstack([shape_sums, *map(pieces.sums, quantities)])
    measures = PieceSums(shape[1], pieces.labels, sums, bounds, pieces.convex_sizes())

    top, left = window.corner
    spans = pieces.only(pieces.reach_a_side(window.shape)).row_spans()
    placed = np.array([spans.row + top, spans.start + left, spans.stop + left, spans.piece], "i4")
    links = [_links_down(padded), _links_down(padded.T)]
    return WindowSums(
        window, measures, _pieces_on_the_sides(pieces, window.shape), links, placed
    ), pieces


def join_windows(parts: Iterable[WindowSums]) -> tuple[PieceSums, ndarray]:
    """Join the windows' pieces across their seams, and put the whole pieces in raster order.

    The windows come row by row from the top left. Also returns the whole piece that each of their
    pieces, in turn, went into.
    """
    found, touching, spans = _find_seams(parts)
    image_width = found[0].image_width
    labels = np.concatenate([each.labels for each in found])
    sums = np.concatenate([each.sums for each in found])
    bounds = np.concatenate([each.bounds for each in found])
    convex_pixels = np.concatenate([each.convex_pixels for each in found])
    found.clear()  # There may be millions of pieces.
    roots = np.arange(len(labels))
    kernels.unite_pairs(touching, roots)
    is_root = roots == np.arange(len(labels))
    np.add.at(sums, roots[~is_root], sums[~is_root])
    np.minimum.at(bounds, roots[~is_root], bounds[~is_root])

    is_joined = np.bincount(roots, minlength=len(roots)) > 1
    row, start, stop, piece = spans[:, is_joined[roots[spans[3]]]].astype(np.int64)
    hulls = Pieces(row, start, stop, roots[piece], labels).convex_sizes()
    convex_pixels[is_joined] = hulls[is_joined]

    order = np.flatnonzero(is_root)[bounds[is_root, FIRST].argsort(kind="stable")]
    places = np.empty(len(labels), np.int32)
    places[order] = np.arange(len(order))
    sums = sums.take(order, 0)
    whole = PieceSums(image_width, labels[order], sums, bounds.take(order, 0), convex_pixels[order])
    return whole, places[roots]


def _find_seams(parts: Iterable[WindowSums]) -> tuple[list[PieceSums], ndarray, ndarray]:
    """Return each part's measures, the pairs of pieces that are one, and all the parts' spans.

    The pieces are numbered over all parts.
    """
    found = []
    spans = []
    pairs = [np.empty((0, 2), np.int64)]
    count = 0
    above = None
    for _, row_of_parts in itertools.groupby(parts, lambda part: part.window.rows):
        tops = []
        bottoms = []
        links_down = []
        on_the_left = None
        for part in row_of_parts:
            top, bottom, left, right = (np.where(s < 0, -1, s + count) for s in part.sides)
            if on_the_left is not None:
                pairs.append(_linked_pairs(*on_the_left, left))
            on_the_left = right, part.links[1]
            spans.append(part.spans + np.array([[0], [0], [0], [count]], np.int32))
            count += len(part.measures.labels)
            found.append(part.measures)
            tops.append(top)
            bottoms.append(bottom)
            links_down.append(part.links[0])
        if above is not None:
            pairs.append(_linked_pairs(*above, np.concatenate(tops)))
        above = np.concatenate(bottoms), np.hstack(links_down)
    return found, np.concatenate(pairs), np.hstack(spans)


def _padded(values: ndarray, inner: Window) -> ndarray:
    """Return the values plus 1 in `inner` and the whole margin, which is 0 outside the image."""
    height, width = inner.shape
    top, left = inner.corner
    wide_enough = np.min_scalar_type(int(values.max()) + 1)
    padded = np.zeros((height + 2 * MARGIN, width + 2 * MARGIN), wide_enough)
    place = Window.whole(values.shape).moved(MARGIN - top, MARGIN - left)
    np.add(values, 1, out=padded[place], dtype=wide_enough, casting="unsafe")
    return padded


def _links_down(padded: ndarray) -> ndarray:
    """Return whether each pixel of the window's last row equals each of the three below it."""
    last = padded[-MARGIN - 1, MARGIN:-MARGIN]
    below = padded[-MARGIN, MARGIN - 1 :]
    return np.array([last == below[shift : shift + len(last)] for shift in range(3)])


def _rim(padded: ndarray) -> ndarray:
    """Return `padded` with a margin of 1, and with 0 wherever a pixel is on no piece's rim."""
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


def _linked_pairs(side: ndarray, links: ndarray, beyond: ndarray) -> ndarray:
    """Return the pairs of pieces, on a `side` and `beyond` it, that the side's `links` join."""
    shifts, places = (links & (side >= 0)).nonzero()
    # A window's corner may link to a pixel that only the next row of windows has.
    pairs = np.column_stack([side[places], np.pad(beyond, 1, constant_values=-1)[places + shifts]])
    is_new = np.diff(pairs, axis=0, prepend=-2).any(axis=1)
    return pairs[is_new & (pairs[:, 1] >= 0)]
