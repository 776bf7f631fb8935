"""The first pass over the images: finding each one's marks, and reading them in any form."""

import dataclasses
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.batch.inputs import Input, NameMatcher, walk
from glscluster.batch.sharing import Sharing
from glscluster.commands.classify.fitting import grid_for, is_light_fixed
from glscluster.commands.classify.grid import GridSample
from glscluster.commands.classify.marks.rasters import read_raster
from glscluster.commands.classify.marks.shapes import read_shapes
from glscluster.commands.classify.marks.strokes import Paint, Strokes
from glscluster.commands.classify.model import names_for
from glscluster.commands.classify.options import MAX_CLASSES, ClassOptions
from glscluster.core.points import Points, spread_over
from glscluster.errors import InputError, OptionError, printable
from glscluster.files import about, identity, is_folder, path_of
from glscluster.image.decoded import Decoded
from glscluster.image.formats.opening import EXTENSIONS
from glscluster.image.masks import check_same_size
from glscluster.image.options import MAX_PIXELS, ReadingOptions
from glscluster.image.source import ImageSource, decode, read_header
from glscluster.options import Source, folded
from glscluster.palette import json_format
from glscluster.palette.files import read_text
from glscluster.palette.pooling import PixelPool, PixelSet

MAX_UNMARKED_IMAGES = 9
MAX_STROKE_PIXELS = 500  # Lest one large patch crowd out the other strokes.
PIXELS_PER_CLASS = 200  # To train on, within these bounds on the total.
MIN_TRAINING_PIXELS = 1600
MAX_TRAINING_PIXELS = 6000
MAX_NAMED_FILES = 3

SHAPE_SUFFIXES = (".geojson", ".json")
MAX_SHAPE_BYTES = 200_000_000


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
    most = min(
        max(MIN_TRAINING_PIXELS, PIXELS_PER_CLASS * len(classes)), MAX_TRAINING_PIXELS
    ) // len(classes)
    return classes, pixels.take(_thinned(pixels.labels, most))


def _thinned(groups: ndarray, most: int) -> ndarray:
    """Return the indices of at most so many rows from each of their `groups`, in order."""
    order = np.argsort(groups, kind="stable")
    parts = np.split(order, np.flatnonzero(np.diff(groups[order])) + 1)
    return np.sort(np.concatenate([part[spread_over(len(part), most)] for part in parts]))


def match_marks(marks: Any, inputs: Sequence[Input]) -> "list[Source | None]":
    """Return the marks of each of the `inputs`, or `None`. Marks for no image are an error.

    `marks` is a folder or a file, which go by their stems; or the marks of the only image; or a
    list with an entry for each image.
    """
    if isinstance(marks, list | tuple):
        if len(marks) != len(inputs):
            raise OptionError(f"`marks=` has {len(marks)} entries for {len(inputs)} image(s)")
        return list(marks)
    path = path_of(marks)
    images = list({item.path: item for item in inputs}.values())  # Pages share their file's.
    if len(images) == 1 and not (path and is_folder(path)):
        return [path.absolute() if path else marks] * len(inputs)
    if path is None:
        raise OptionError("for several images, `marks=` is a folder, or a list with one for each")

    with about(path, "the marks"):
        files = _files_in(path, images)
    matcher = NameMatcher([], "marks", images)
    for file in files:
        matcher.add(file)
    matched = {}
    for image in images:
        if matcher.has(image):
            with about(image.path):
                matched[image.path] = matcher.one(image, shareable=False)
    for file in files:
        if file.path not in matched.values():
            raise InputError(
                f"the marks {file.name}: no image is named {printable(file.path.stem)}.*"
            )
    return [matched[item.path].absolute() if item.path in matched else None for item in inputs]


def _files_in(path: Path, images: Sequence[Input]) -> list[Input]:
    """Return the files of marks at `path`. They may lie among the `images`."""
    if not is_folder(path):
        if not path.exists():
            raise InputError("no such file or directory")
        return [Input(path, Path(path.name))]
    inputs = {identity(file) for image in images for file in image.files} - {None}
    suffixes = {*EXTENSIONS, SHAPE_SUFFIXES[0]}
    stems = {image.path.stem for image in images}
    found = walk(path, recursive=True, left_out=inputs, suffixes={*suffixes, *SHAPE_SUFFIXES})
    # Other JSON, such as saved classes, may lie there too.
    files = [
        each for each in found if each.path.suffix.lower() != ".json" or each.path.stem in stems
    ]
    if not files:
        raise InputError("this folder holds no marks that are not also inputs")
    return files


def read_marks(
    marks: Source, item: Input, source: ImageSource, is_first_page: bool
) -> Strokes | None:
    """Return the strokes on an image, or `None` if they are on another page of its file.

    Parameters
    ----------
    marks
        A file or an array.
    item, source
        The image, as it was named and as it was opened.
    is_first_page
        Whether it is the first of its file's pages in use. Marks with one page belong to that.
    """
    path = path_of(marks)
    plain = ReadingOptions(max_pixels=max(item.reading.max_pixels, MAX_PIXELS))
    as_stored = dataclasses.replace(plain, page=item.reading.page, level=item.reading.level)
    if path and path.suffix.lower() in SHAPE_SUFFIXES:
        if not is_first_page:
            return None
        zoom = 1.0
        if as_stored.level:
            largest = read_header(item.source, dataclasses.replace(as_stored, level=0))
            zoom = read_header(item.source, as_stored).width / largest.width
        stored = json_format.parsed(read_text(path, MAX_SHAPE_BYTES))
        return read_shapes(stored, source.shape, source.sample.placement, zoom)

    if path and read_header(marks, plain).pages > 1:
        plain = dataclasses.replace(plain, page=item.reading.page)
    elif not is_first_page:
        return None
    decoded = decode(marks, plain)
    check_same_size(decoded.samples.shape, source.shape)

    def read_image() -> Decoded | None:
        with suppress(InputError):
            # A grey file is no copy of an image in colour.
            if read_header(item.source, as_stored).bands <= (4 if decoded.model != "grey" else 2):
                image = decode(item.source, as_stored)
                return image if len(image.bands_in_use(None)) in (1, 3) else None
        return None

    return read_raster(decoded, lambda: decode(marks, plain, indices=True), read_image)
