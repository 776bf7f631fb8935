"""The first pass over the images: finding each one's marks, and reading them in any form."""

import dataclasses
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from glscluster.batch.inputs import Input, NameMatcher, walk
from glscluster.batch.sharing import Sharing
from glscluster.commands.classify.fitting import grid_for, is_light_fixed
from glscluster.commands.classify.grid import GridSample
from glscluster.commands.classify.marks.rasters import read_raster
from glscluster.commands.classify.marks.shapes import read_shapes
from glscluster.commands.classify.marks.strokes import Strokes
from glscluster.commands.classify.options import ClassOptions
from glscluster.core.points import Points, spread_over
from glscluster.errors import InputError, OptionError, printable
from glscluster.files import about, identity, is_folder, path_of
from glscluster.image.decoded import Decoded
from glscluster.image.formats.opening import EXTENSIONS
from glscluster.image.masks import check_same_ground, check_same_size
from glscluster.image.options import MAX_PIXELS, ReadingOptions
from glscluster.image.source import ImageSource, decode, read_header
from glscluster.options import Source
from glscluster.palette import json_format
from glscluster.palette.files import read_text
from glscluster.palette.pooling import PixelPool, PixelSet

MAX_UNMARKED_IMAGES = 9
SHAPE_SUFFIXES = (".geojson", ".json")
MAX_SHAPE_BYTES = 200_000_000


class FitImage(NamedTuple):
    """What the first pass keeps of an image, which may have no marks."""

    units: PixelSet  # Its layout and scale, with one pixel.
    grid: GridSample  # What it shows of its light.
    is_fixed: bool  # Whether its light is to be left as it is.
    strokes: Strokes | None
    marks: str  # What messages call the file of those.


class OwnMarks(NamedTuple):
    """The marks that go with one image."""

    source: Source
    is_first_page: bool = True  # Of its file's pages in use. Marks with one page belong to that.
    is_shared: bool = False  # Whether they are shapes for several maps, which may miss this one.
    title: str = ""  # What messages call them.

    def absolute(self, image: Input) -> "OwnMarks":
        """Return them for a worker in any folder, with a title that has their path as typed."""
        path = path_of(self.source)
        if path is None:
            return self._replace(title=f"the marks of {image.name}")
        return self._replace(source=path.absolute(), title=f"the marks {printable(path)}")


class _MarksError(InputError):
    """A file of marks cannot be used. The message names it."""


def read_fit_images(
    sharing: Sharing, options: ClassOptions, marks: Any
) -> tuple[list[Input], list[FitImage], PixelSet]:
    """Return the marked inputs and a few others, what is seen of each, and their shared units.

    A marked image that cannot be used is an error. Any other fails when it is to be labelled.
    """
    inputs = [item._replace(reading=item.reading.opaque()) for item in sharing.inputs]
    matched = match_marks(marks, inputs)
    others = [n for n, item in enumerate(inputs) if matched[n] is None and not item.error]
    chosen = [others[each] for each in spread_over(len(others), MAX_UNMARKED_IMAGES)]
    chosen = sorted(chosen + [n for n, own in enumerate(matched) if own is not None])
    path = path_of(marks)
    marked_files = {item.path for item, own in zip(inputs, matched, strict=True) if own is not None}
    is_shared = path is not None and not is_folder(path) and len(marked_files) > 1
    visits = []
    for n in chosen:
        item = inputs[n]
        is_first_page = n == 0 or inputs[n - 1].path != item.path
        own = None
        if (source := matched[n]) is not None:
            own = OwnMarks(source, is_first_page, is_shared).absolute(item)
        visits.append((item, partial(_read_fit_image, options, item.absolute(), own)))
    outcomes = list(sharing.visit(visits, "Reading the marks", counting=False))

    seen = {}
    pool = PixelPool(sharing.reading.range)  # It only settles the units.
    for n, outcome in zip(chosen, outcomes, strict=True):
        if isinstance(outcome, FitImage):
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
        raise OptionError("`marks=` has marks on none of the images")
    return [inputs[n] for n in seen], kept, pool.total() if len(kept) > 1 else kept[0].units


def _read_fit_image(
    options: ClassOptions, item: Input, marks: OwnMarks | None, source: ImageSource
) -> FitImage:
    """Read any `marks` on an open image, and sample its light."""
    name = marks.title if marks else ""
    try:
        strokes = None if marks is None else read_marks(marks, item, source)
    except InputError as error:
        raise _MarksError(f"{name}: {error}") from error
    if strokes is not None:
        strokes = strokes.thinned()
    image = source.sample
    one_pixel = Points(image.points.rows[:1].copy())
    units = PixelSet(one_pixel, image.layout, image.extent, image.scale, has_excluded=False)
    return FitImage(units, grid_for(image, options), is_light_fixed(image, options), strokes, name)


def match_marks(marks: Any, inputs: Sequence[Input]) -> "list[Source | None]":
    """Return the marks of each of the `inputs`, or `None`. Marks for no image are an error.

    `marks` is a folder or a file, which go by their stems; or the marks of the only image; or a
    file of shapes that several maps share; or a list with an entry for each image.
    """
    if isinstance(marks, list | tuple):
        if len(marks) != len(inputs):
            raise OptionError(f"`marks=` has {len(marks)} entries for {len(inputs)} image(s)")
        return list(marks)
    path = path_of(marks)
    images = list({item.path: item for item in inputs}.values())  # Pages share their file's.
    if len(images) == 1 and not (path and is_folder(path)):
        return [marks] * len(inputs)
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
    if not matched and not is_folder(path) and path.suffix.lower() in SHAPE_SUFFIXES:
        return [None if item.error else path for item in inputs]
    for file in files:
        if file.path not in matched.values():
            raise InputError(
                f"the marks {file.name}: no image is named {printable(file.path.stem)}.*"
            )
    return [matched.get(item.path) for item in inputs]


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


def read_marks(marks: OwnMarks, item: Input, source: ImageSource) -> Strokes | None:
    """Return the strokes on an open image, or `None` if they are on another page or map."""
    path = path_of(marks.source)
    plain = ReadingOptions(max_pixels=max(item.reading.max_pixels, MAX_PIXELS))
    as_stored = dataclasses.replace(plain, page=item.reading.page, level=item.reading.level)
    placement = source.sample.placement
    if path and path.suffix.lower() in SHAPE_SUFFIXES:
        if not marks.is_first_page:
            return None
        zoom = 1.0
        if as_stored.level:
            largest = read_header(item.source, dataclasses.replace(as_stored, level=0))
            zoom = read_header(item.source, as_stored).width / largest.width
        stored = json_format.parsed(read_text(path, MAX_SHAPE_BYTES))
        if marks.is_shared and getattr(placement, "transform", None) is None:
            raise InputError(
                f"no image is named {printable(path.stem)}.*, and only maps can share one file"
            )
        strokes = read_shapes(stored, source.shape, placement, zoom, is_shared=marks.is_shared)
        if strokes is None and not marks.is_shared:
            height, width = source.shape
            raise InputError(f"its shapes lie outside the image, whose size is {width}x{height}")
        return strokes

    if path and read_header(path, plain).pages > 1:
        plain = dataclasses.replace(plain, page=item.reading.page)
    elif not marks.is_first_page:
        return None
    decoded = decode(marks.source, plain)
    check_same_size(decoded.samples.shape, source.shape)
    check_same_ground(decoded.grid, placement)

    def read_image() -> Decoded | None:
        with suppress(InputError):
            # A grey file is no copy of an image in colour.
            if read_header(item.source, as_stored).bands <= (4 if decoded.model != "grey" else 2):
                image = decode(item.source, as_stored)
                return image if len(image.bands_in_use(None)) in (1, 3) else None
        return None

    return read_raster(decoded, lambda: decode(marks.source, plain, indices=True), read_image)
