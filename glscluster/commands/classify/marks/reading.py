"""Finding each image's marks, and reading them in whichever form they are."""

import dataclasses
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from glscluster.batch.inputs import Input, NameMatcher, walk
from glscluster.commands.classify.marks.rasters import read_raster
from glscluster.commands.classify.marks.shapes import read_shapes
from glscluster.commands.classify.marks.strokes import Strokes
from glscluster.errors import InputError, OptionError, printable
from glscluster.files import about, identity, is_folder, path_of
from glscluster.image.decoded import Decoded
from glscluster.image.formats.extensions import EXTENSIONS
from glscluster.image.masks import check_same_size
from glscluster.image.options import MAX_PIXELS, ReadingOptions
from glscluster.image.reading import decode, read_header
from glscluster.image.source import ImageSource
from glscluster.options import Source
from glscluster.palette import json_format
from glscluster.palette.files import read_text

SHAPE_SUFFIXES = (".geojson", ".json")
MAX_SHAPE_BYTES = 200_000_000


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
