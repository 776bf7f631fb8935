"""The 8-connected pieces of an array of labels, and doing away with the small ones."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.labels import kernels

ROUNDS = 4  # Enough for heavy speckle. Each one widens the `reach`.


class Pieces(NamedTuple):
    """As runs along the rows, in raster order, which is also how the pieces are numbered."""

    row: ndarray
    start: ndarray
    stop: ndarray
    piece: ndarray
    labels: ndarray  # One for each piece.

    @classmethod
    def of(cls, values: ndarray, skipped: Collection[int], *, by_corners: bool = True) -> "Pieces":
        """Find the pieces of the labels that are not `skipped`. Corners connect `by_corners`."""
        changes = np.ones(values.shape, bool)
        np.not_equal(values[:, 1:], values[:, :-1], out=changes[:, 1:])
        places = np.flatnonzero(changes)
        lengths = np.diff(places, append=values.size)
        label = values.take(places)
        (kept,) = np.isin(label, list(skipped), invert=True).nonzero()
        places = places[kept]
        label = label[kept].astype(np.int32)
        row = places // values.shape[1]
        start = places - row * values.shape[1]
        stop = start + lengths[kept]
        piece = np.empty_like(row)
        count = kernels.number_pieces(row, start, stop, label, int(not by_corners), piece)
        labels = np.empty(count, np.int32)
        labels[piece] = label
        return cls(row, start, stop, piece, labels)

    @property
    def runs(self) -> tuple[ndarray, ...]:
        return self.row, self.start, self.stop, self.piece

    @property
    def sizes(self) -> ndarray:
        return np.bincount(self.piece, self.stop - self.start).astype(np.int64)


def without_small_pieces(values: ndarray, k: int, min_size: int) -> ndarray:
    """Give pieces under `min_size` pixels the label with which they have the longest border.

    One that touches only small pieces joins a greater one, and is looked at again in the next
    round. Pixels of value k are excluded, so an island among them stays, however small.
    """
    for _ in range(ROUNDS if min_size > 1 else 0):
        values = np.ascontiguousarray(values)
        pieces = Pieces.of(values, [k])
        sizes = pieces.sizes
        (small,) = (sizes < min_size)[pieces.piece].nonzero()
        small = small[pieces.piece[small].argsort(kind="stable")]
        runs = tuple(column[small] for column in pieces.runs)
        before = values
        values = values.copy()
        marks = np.zeros(values.shape, np.uint16)
        votes = np.full((k, 2), -1)
        if not kernels.absorb(runs, sizes, before, marks, votes, values):
            break
    return values


def reach(min_size: int) -> int:
    """Return how far from a pixel the labels can sway what `without_small_pieces` makes of it.

    In each round that is across its own piece, and then across a neighbour.
    """
    return ROUNDS * 2 * max(0, min_size - 1)
