"""The marks on one image, whatever form they came in, and which class each stroke stands for."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.labels.objects.pieces import Pieces

Colour = tuple[int, ...]

SAME_PAINT = 20  # Colours that differ by no more than this in any channel are one paint.


class Paint(NamedTuple):
    """How some marks say which class they are. Each form of marks gives one or two of these.

    Attributes
    ----------
    colour
        Red, green and blue, from 0 to 255.
    value
        The number in a label image.
    name
        The class's name in GeoJSON.
    """

    colour: Colour | None = None
    value: int | None = None
    name: str = ""

    @property
    def keys(self) -> list[str]:
        """What `names=` may call it. Messages use the first."""
        value = "" if self.value is None else str(self.value)
        return [key for key in (self.name, value, bytes(self.colour or ()).hex()) if key]

    def is_same_as(self, other: "Paint") -> bool:
        """Return whether two files mean one class by these."""
        if self.name or other.name:
            return self.name.casefold() == other.name.casefold()
        if self.colour is None or other.colour is None:
            return self.value == other.value
        tolerance = SAME_PAINT if None in (self.value, other.value) else 0
        return colour_distance(self.colour, other.colour) <= tolerance


def colour_distance(one: Colour, other: Colour) -> int:
    """Return the greatest difference in any channel."""
    return max(abs(a - b) for a, b in zip(one, other, strict=False))


class Strokes(NamedTuple):
    """Marked pixels. A stroke is a connected piece of one paint, or one shape.

    Attributes
    ----------
    rows, columns, numbers
        For each pixel: where it is, and the number of its stroke.
    paints
        For each stroke.
    """

    rows: ndarray
    columns: ndarray
    numbers: ndarray
    paints: Sequence[Paint]

    @classmethod
    def of_labels(cls, labels: ndarray, paints: Sequence[Paint]) -> "Strokes":
        """Return those of a (height, width) array, where 0 is unmarked and n is `paints[n - 1]`."""
        rows, columns, numbers, pieces = pixels_of_pieces(labels)
        return cls(rows, columns, numbers, [paints[label - 1] for label in pieces.labels])

    def take(self, chosen: ndarray) -> "Strokes":
        """Return the `chosen` pixels."""
        return Strokes(self.rows[chosen], self.columns[chosen], self.numbers[chosen], self.paints)


def pixels_of_pieces(labels: ndarray) -> tuple[ndarray, ndarray, ndarray, Pieces]:
    """Return the row, the column and the piece of each pixel that is not 0, and the pieces."""
    pieces = Pieces.of(labels, [0])
    lengths = pieces.stop - pieces.start
    columns = np.arange(lengths.sum()) + np.repeat(pieces.stop - lengths.cumsum(), lengths)
    return pieces.row.repeat(lengths), columns, pieces.piece.repeat(lengths), pieces
