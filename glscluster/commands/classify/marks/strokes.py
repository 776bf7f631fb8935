"""Strokes, in whatever form they came, and the classes and training pixels that they give."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.commands.classify.model import names_for
from glscluster.commands.classify.options import MAX_CLASSES
from glscluster.core.points import spread_over
from glscluster.errors import InputError
from glscluster.labels.objects.pieces import Pieces
from glscluster.options import folded

Colour = tuple[int, ...]

SAME_PAINT = 20  # Colours that differ by no more than this in any channel are one paint.
MAX_STROKE_PIXELS = 500  # Lest one large patch crowd out the other strokes.
PIXELS_PER_CLASS = 200  # To train on, within these bounds on the total.
MIN_TRAINING_PIXELS = 1600
MAX_TRAINING_PIXELS = 6000
MAX_NAMED_FILES = 3


class Paint(NamedTuple):
    """How some marks say which class they are. Each form of marks gives one or two of these."""

    colour: Colour | None = None  # Red, green and blue, from 0 to 255.
    value: int | None = None  # The number in a label image.
    name: str = ""  # The class's name in GeoJSON.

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
    """Marked pixels. A stroke is a connected piece of one paint, or one shape."""

    rows: ndarray
    columns: ndarray
    numbers: ndarray  # The stroke of each pixel.
    paints: Sequence[Paint]  # The paint of each stroke.

    @classmethod
    def of_labels(cls, labels: ndarray, paints: Sequence[Paint]) -> "Strokes":
        """Return those of a (height, width) array, where 0 is unmarked and n is `paints[n - 1]`."""
        rows, columns, numbers, pieces = pixels_of_pieces(labels)
        return cls(rows, columns, numbers, [paints[label - 1] for label in pieces.labels])

    def thinned(self) -> "Strokes":
        """Return at most `MAX_STROKE_PIXELS` of each stroke."""
        kept = _thinned(self.numbers, MAX_STROKE_PIXELS)
        return Strokes(self.rows[kept], self.columns[kept], self.numbers[kept], self.paints)


class MarkedPixels(NamedTuple):
    """The row and column of some pixels, and the numbers of their images, strokes and classes."""

    places: ndarray
    images: ndarray
    strokes: ndarray
    labels: ndarray

    def take(self, chosen: ndarray) -> "MarkedPixels":
        """Return the `chosen` ones."""
        return MarkedPixels(*(column[chosen] for column in self))


class MarkedClass(NamedTuple):
    """A class's name, which may be empty, and the paints that stand for it."""

    name: str
    paints: list[Paint]

    @property
    def keys(self) -> list[str]:
        """What `names=` may call it."""
        return list(dict.fromkeys(key for paint in self.paints for key in paint.keys))

    @property
    def title(self) -> str:
        """What messages call it."""
        return self.name or self.keys[0]


def pixels_of_pieces(labels: ndarray) -> tuple[ndarray, ndarray, ndarray, Pieces]:
    """Return the row, the column and the piece of each pixel that is not 0, and the pieces."""
    pieces = Pieces.of(labels, [0])
    lengths = pieces.stop - pieces.start
    columns = np.arange(lengths.sum()) + np.repeat(pieces.stop - lengths.cumsum(), lengths)
    return pieces.row.repeat(lengths), columns, pieces.piece.repeat(lengths), pieces


def classes_of(
    marked: Sequence[Strokes], files: Sequence[str], names: Mapping[Any, str]
) -> list[MarkedClass]:
    """Return the classes of the strokes that came from some `files`, given the user's `names`.

    They are in the order of their label values, names or hex colours, which more strokes of the
    same paints do not change. Paints of one name are one class.
    """
    used = [own.paints[number] for own in marked for number in np.unique(own.numbers)]
    paints: list[Paint] = []
    for paint in dict.fromkeys(used):
        if len(paints) <= MAX_CLASSES and not any(map(paint.is_same_as, paints)):
            paints.append(paint)
    paints.sort(key=lambda paint: (paint.value or 0, folded(paint.keys[0])))
    given = [paint.name for paint in paints]
    if len(paints) > 1:
        given = names_for([paint.keys for paint in paints], given, names)
    by_name: dict[str | Paint, MarkedClass] = {}
    for name, paint in zip(given, paints, strict=True):
        by_name.setdefault(folded(name) or paint, MarkedClass(name, [])).paints.append(paint)
    classes = list(by_name.values())

    where = " and ".join(list(dict.fromkeys(files))[:MAX_NAMED_FILES])
    if len(classes) == 1:
        raise InputError(
            f"{where}: only one class is marked, {classes[0].title}; mark the background too, "
            "in another colour or with a value other than 0"
        )
    if not 2 <= len(classes) <= MAX_CLASSES:
        raise InputError(f"{where}: {len(classes)} classes; mark from 2 to {MAX_CLASSES}")
    return classes


def training_pixels(marked: Mapping[int, Strokes], classes: Sequence[MarkedClass]) -> MarkedPixels:
    """Return enough pixels of each class, from the strokes that are `marked` on numbered images."""
    label_of: dict[Paint, int] = {}
    for paint in {paint for strokes in marked.values() for paint in strokes.paints}:
        matches = (n for n, each in enumerate(classes) if any(map(paint.is_same_as, each.paints)))
        label_of[paint] = next(matches, 0)  # A paint that matches none has no pixels.
    parts = []
    first_stroke = 0
    for image, (rows, columns, numbers, paints) in marked.items():
        labels = np.array([label_of[paint] for paint in paints], int)[numbers]
        places = np.column_stack([rows, columns])
        parts.append((places, np.full(len(rows), image), numbers + first_stroke, labels))
        first_stroke += len(paints)
    pixels = MarkedPixels(*map(np.concatenate, zip(*parts, strict=True)))
    total = min(max(MIN_TRAINING_PIXELS, PIXELS_PER_CLASS * len(classes)), MAX_TRAINING_PIXELS)
    return pixels.take(_thinned(pixels.labels, total // len(classes)))


def _thinned(groups: ndarray, limit: int) -> ndarray:
    """Return the indices of at most `limit` rows from each of their `groups`, in order."""
    order = np.argsort(groups, kind="stable")
    parts = np.split(order, np.flatnonzero(np.diff(groups[order])) + 1)
    return np.sort(np.concatenate([part[spread_over(len(part), limit)] for part in parts]))
