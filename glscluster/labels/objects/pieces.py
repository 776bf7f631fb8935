"""The connected components, or pieces, of an array of labels; and removing the small ones."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.labels.objects import kernels

MAX_ROUNDS = 4  # Enough for heavy speckle. Each one widens the `reach`.


class PixelValues(NamedTuple):
    """Some numbers for each pixel, such as its bands. Those at y, x are `rows[places[y, x]]`."""

    rows: ndarray
    places: ndarray


class Pieces(NamedTuple):
    """Connected components, as runs: run n is `[row[n], start[n] : stop[n]]`, of `piece[n]`.

    Runs are in raster order, and pieces are numbered in the order of their first pixels.
    """

    row: ndarray
    start: ndarray
    stop: ndarray
    piece: ndarray
    labels: ndarray  # One for each piece.

    @classmethod
    def of(cls, values: ndarray, skipped: Collection[int], *, by_corners: bool = True) -> "Pieces":
        """Find the pieces of the labels that are not `skipped`.

        They are 8-connected `by_corners`, and otherwise 4-connected.
        """
        width = values.shape[1]
        flat = values.ravel()
        starts_a_run = np.empty(len(flat) + 1, bool)
        np.not_equal(flat[1:], flat[:-1], out=starts_a_run[1:-1])
        starts_a_run[::width] = True
        (edges,) = starts_a_run.nonzero()
        label = flat.take(edges[:-1])
        is_kept = np.ones(len(label), bool)
        for value in skipped:
            is_kept &= label != value
        (kept,) = is_kept.nonzero()
        label = label.take(kept).astype(np.int32)
        row, start = np.divmod(edges.take(kept), width)
        stop = edges.take(kept + 1) - row * width
        piece = np.empty_like(row)
        count = kernels.number_pieces(row, start, stop, label, int(not by_corners), piece)
        labels = np.empty(count, np.int32)
        labels[piece] = label
        return cls(row, start, stop, piece, labels)

    @property
    def runs(self) -> tuple[ndarray, ...]:
        """The runs as the kernels take them."""
        return self.row, self.start, self.stop, self.piece

    @property
    def sizes(self) -> ndarray:
        """The number of pixels in each piece."""
        return np.bincount(self.piece, self.stop - self.start, len(self.labels)).astype(np.int64)

    def only(self, is_kept: ndarray) -> "Pieces":
        """Return the runs of the pieces that are kept. Those keep their numbers."""
        return self.only_runs(is_kept[self.piece])

    def only_runs(self, is_kept: ndarray) -> "Pieces":
        """Return the runs that are kept. Their pieces keep their numbers."""
        (kept,) = is_kept.nonzero()
        row, start, stop, piece = (column.take(kept) for column in self.runs)
        return Pieces(row, start, stop, piece, self.labels)

    def at(self, rows: ndarray, columns: ndarray) -> ndarray:
        """Return the piece at each of these pixels, which must lie in one."""
        width = self.stop.max(initial=0)
        firsts = self.row * width + self.start
        return self.piece[firsts.searchsorted(rows * width + columns, "right") - 1]

    def reach_a_side(self, shape: tuple[int, ...]) -> ndarray:
        """Return whether each piece has a pixel on a side of an array of this `shape`."""
        reaches = (self.row == 0) | (self.row == shape[0] - 1)
        reaches |= (self.start == 0) | (self.stop == shape[1])
        return np.bincount(self.piece[reaches], minlength=len(self.labels)) > 0

    def sums(self, values: PixelValues) -> ndarray:
        """Return a row for each piece: the sum of its pixels' `values`."""
        sums = np.zeros((len(self.labels), values.rows.shape[1]))
        kernels.add_samples(self.runs, *values, sums)
        return sums

    def moments(self) -> ndarray:
        """Return for each piece its sums of 1, x, y, xx, xy and yy, in the kernels' columns."""
        sums = np.zeros((len(self.labels), kernels.YY + 1))
        bounds = np.zeros((len(self.labels), kernels.BOUNDS), np.int64)
        kernels.add_shapes(self.runs, (0, 0), 0, sums, bounds)
        return sums

    def row_spans(self) -> "Pieces":
        """Return one run for each row of each piece, from its first pixel to its last, by piece."""
        tops = np.full(len(self.labels), self.row.max(initial=0) + 1)
        np.minimum.at(tops, self.piece, self.row)
        heights = np.zeros_like(tops)
        np.maximum.at(heights, self.piece, self.row - tops[self.piece] + 1)
        offsets = heights.cumsum() - heights - tops
        piece = np.arange(len(tops)).repeat(heights)
        places = offsets[self.piece] + self.row
        start = np.full(len(piece), self.stop.max(initial=0))
        np.minimum.at(start, places, self.start)
        stop = np.zeros_like(start)
        np.maximum.at(stop, places, self.stop)
        return Pieces(np.arange(len(piece)) - offsets[piece], start, stop, piece, self.labels)

    def convex_sizes(self) -> ndarray:
        """Return the number of pixels in each piece's convex hull."""
        spans = self.row_spans()
        firsts = spans.piece.searchsorted(np.arange(len(self.labels) + 1))
        heights = np.diff(firsts)
        hull = np.empty((2 * heights.max(initial=0) + 1, 2), np.int64)
        totals = np.zeros(len(heights), np.int64)
        for ends in (spans.start, 1 - spans.stop):  # The right side is the left, mirrored.
            kernels.add_hull_sides(ends, firsts, hull, totals)
        return heights - totals

    def paint(self, values: ndarray, image: ndarray) -> ndarray:
        """Give each piece's pixels in `image` its entry of `values`, and return the image."""
        kernels.paint(self.runs, values, image)
        return image


def without_small_pieces(values: ndarray, k: int, min_size: int) -> ndarray:
    """Give pieces under `min_size` pixels the label with which they have the longest border.

    One that touches only small pieces joins a greater one, and is looked at again in the next
    round. Pixels of value k are excluded, so an island among them stays, however small.
    """
    for _ in range(MAX_ROUNDS if min_size > 1 else 0):
        values = np.ascontiguousarray(values)
        pieces = Pieces.of(values, [k])
        sizes = pieces.sizes
        (small,) = (sizes < min_size)[pieces.piece].nonzero()
        small = small[pieces.piece[small].argsort(kind="stable")]
        runs = tuple(column[small] for column in pieces.runs)
        before = values
        values = values.copy()
        size_image = np.zeros(values.shape, np.uint16)
        votes = np.full((k, 2), -1)
        if not kernels.absorb(runs, sizes, before, size_image, votes, values):
            break
    return values


def reach(min_size: int) -> int:
    """Return how far from a pixel the labels can sway what `without_small_pieces` makes of it.

    In each round that is across its own piece, and then across a neighbour.
    """
    return MAX_ROUNDS * 2 * max(0, min_size - 1)
