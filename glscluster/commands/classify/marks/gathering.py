"""The first pass over the images: their samples, their marks, and the classes that those make."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.batch.inputs import Input
from glscluster.batch.sharing import Sharing
from glscluster.commands.classify.fitting import grid_for, is_light_fixed
from glscluster.commands.classify.grid import GridSample
from glscluster.commands.classify.marks.reading import match_marks, read_marks
from glscluster.commands.classify.marks.strokes import Paint, Strokes
from glscluster.commands.classify.model import names_for
from glscluster.commands.classify.options import MAX_CLASSES, ClassOptions
from glscluster.core.points import Points, spread_over
from glscluster.errors import InputError, OptionError, printable
from glscluster.files import path_of
from glscluster.image.source import ImageSource
from glscluster.options import folded
from glscluster.palette.pooling import PixelPool, PixelSet

MAX_UNMARKED_IMAGES = 9
MAX_STROKE_PIXELS = 500  # Lest one large patch crowd out the other strokes.
PIXELS_PER_CLASS = 200  # To train on, within these bounds on the total.
MIN_PIXELS = 1600
MAX_PIXELS = 6000
MAX_NAMED_FILES = 3


class Seen(NamedTuple):
    """What the first pass keeps of an image.

    Attributes
    ----------
    units
        Its layout and scale, with one pixel.
    grid
        What it shows of its light.
    is_fixed
        Whether its light is to be left as it is.
    strokes
        Those on it, if any.
    marks
        What messages call the file of those.
    """

    units: PixelSet
    grid: GridSample
    is_fixed: bool
    strokes: Strokes | None
    marks: str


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


class _MarksError(InputError):
    """A file of marks cannot be used. The message names it."""


def gather(
    sharing: Sharing, options: ClassOptions, marks: Any
) -> tuple[list[Input], list[Seen], PixelSet]:
    """Return the marked inputs and a few others, what is seen of each, and their shared units.

    A marked image that cannot be used is an error. Any other fails when it is to be labelled.
    """
    inputs = [item._replace(reading=item.reading.opaque()) for item in sharing.inputs]
    matched = match_marks(marks, inputs)
    others = [n for n, item in enumerate(inputs) if matched[n] is None and not item.error]
    chosen = [others[each] for each in spread_over(len(others), MAX_UNMARKED_IMAGES)]
    chosen = sorted(chosen + [n for n, own in enumerate(matched) if own is not None])
    visits = []
    for n in chosen:
        is_first_page = n == 0 or inputs[n - 1].path != inputs[n].path
        see = partial(
            _see, options, inputs[n].absolute(), inputs[n].name, matched[n], is_first_page
        )
        visits.append((inputs[n], see))
    outcomes = list(sharing.visit(visits, "Reading the marks", counting=False))

    seen = {}
    pool = PixelPool(sharing.reading.range)  # It only settles the units.
    for n, outcome in zip(chosen, outcomes, strict=True):
        if isinstance(outcome, Seen):
            seen[n] = outcome
            pool.add(inputs[n].name, outcome.units)
        elif isinstance(outcome, _MarksError):
            raise InputError(str(outcome))
        elif matched[n] is not None:
            raise InputError(f"{inputs[n].name}: {outcome}")
    rejected = pool.rejected()
    for n in [n for n in seen if inputs[n].name in rejected]:
        if seen.pop(n).strokes is not None:
            raise InputError(f"{inputs[n].name}: {rejected[inputs[n].name]}")
    sharing.leave_out(rejected)
    kept = list(seen.values())
    if all(each.strokes is None for each in kept):
        raise OptionError("`marks=` has marks for no image")
    return [inputs[n] for n in seen], kept, pool.total() if len(kept) > 1 else kept[0].units


def _see(
    options: ClassOptions,
    item: Input,
    title: str,
    marks: Any,
    is_first_page: bool,
    source: ImageSource,
) -> Seen:
    """Return what is kept of the image with this `title`. See `read_marks` for the rest."""
    path = path_of(marks)
    name = f"the marks {printable(path)}" if path else f"the marks of {title}"
    try:
        strokes = None if marks is None else read_marks(marks, item, source, is_first_page)
    except InputError as error:
        raise _MarksError(f"{name}: {error}") from error
    if strokes is not None:
        strokes = strokes.take(_thinned(strokes.numbers, MAX_STROKE_PIXELS))
    image = source.sample
    one_pixel = Points(image.points.rows[:1].copy())
    units = PixelSet(one_pixel, image.layout, image.extent, image.scale, has_excluded=False)
    return Seen(units, grid_for(image, options), is_light_fixed(image, options), strokes, name)


def classes_of(
    seen: Sequence[Seen], names: Mapping[Any, str]
) -> tuple[list[MarkedClass], MarkedPixels]:
    """Return the classes of the strokes, given the user's `names`, and enough pixels of each.

    They are in the order of their label values, names or hex colours, which more strokes of the
    same paints do not change. Paints of one name are one class.
    """
    marked = {image: each.strokes for image, each in enumerate(seen) if each.strokes is not None}
    used = [own.paints[number] for own in marked.values() for number in np.unique(own.numbers)]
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
    if not 2 <= len(classes) <= MAX_CLASSES:
        files = " and ".join([seen[image].marks for image in marked][:MAX_NAMED_FILES])
        found = (
            f"only one class, {classes[0].title}"
            if len(classes) == 1
            else f"{len(classes)} classes"
        )
        raise InputError(f"{files}: {found}; mark from 2 to {MAX_CLASSES}, the background too")

    label_of = {
        paint: [any(map(paint.is_same_as, each.paints)) for each in classes].index(True)
        for paint in set(used)
    }
    parts = []
    first = 0
    for image, (rows, columns, numbers, own) in marked.items():
        labels = np.array([label_of.get(paint, 0) for paint in own], int)[numbers]
        places = np.column_stack([rows, columns])
        parts.append((places, np.full(len(rows), image), numbers + first, labels))
        first += len(own)
    pixels = MarkedPixels(*map(np.concatenate, zip(*parts, strict=True)))
    most = min(max(MIN_PIXELS, PIXELS_PER_CLASS * len(classes)), MAX_PIXELS) // len(classes)
    return classes, pixels.take(_thinned(pixels.labels, most))


def _thinned(groups: ndarray, most: int) -> ndarray:
    """Return the indices of at most so many rows from each of their `groups`, in order."""
    order = np.argsort(groups, kind="stable")
    parts = np.split(order, np.flatnonzero(np.diff(groups[order])) + 1)
    return np.sort(np.concatenate([part[spread_over(len(part), most)] for part in parts]))
