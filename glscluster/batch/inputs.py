"""From the files and folders that a user names to a list of images."""

import dataclasses
import os
import re
from collections import defaultdict
from collections.abc import Container, Hashable, Iterable, Iterator, Sequence, Set
from pathlib import Path
from typing import NamedTuple

from glscluster.errors import InputError, OptionError, printable
from glscluster.files import identity, is_folder, path_digest, path_of, reason
from glscluster.image.formats.extensions import EXTENSIONS, one_file_per_slide
from glscluster.image.options import ReadingOptions
from glscluster.image.reading import read_header
from glscluster.image.stack import Stack
from glscluster.labels.records import can_carry_record, read_record
from glscluster.options import Source
from glscluster.reports.tables import counted

STUDY_FILE = "study.jsonl"  # Marks a folder whose pictures are our plots.


class Input(NamedTuple):
    """One image to work on."""

    path: Path  # As typed. For an array or a stack it is only a name, such as "image 1".
    relative: Path  # To the folder that was named; for a file that was named, its name.
    error: str | None = None
    reading: ReadingOptions = ReadingOptions()  # With its own mask and page.
    truths: "Sequence[Source]" = ()  # Its reference segmentations.
    array: "Source | None" = None
    stack: Stack | None = None  # The files that are its bands, if there are several.

    @property
    def name(self) -> str:
        """What messages and tables call it."""
        return printable(self.path)

    @property
    def files(self) -> tuple[Path, ...]:
        """Its one file, or those of its bands."""
        return self.stack.paths if self.stack else (self.path,)

    @property
    def source(self) -> Source:
        """What to read. Paths are absolute, since a worker may have another working folder."""
        if self.array is not None:
            return self.array
        return self.stack or self.path.absolute()

    def absolute(self) -> "Input":
        """Return a copy that can be sent to a worker."""
        return self._replace(path=self.path.absolute())


def find_inputs(
    sources: "Iterable[Source]", *, recursive: bool = False, skipped: Iterable[Path] = ()
) -> list[Input]:
    """Return the images among `sources` in the order given, each once.

    A folder's are sorted by name, without our own pictures or what is `skipped`.
    """
    left_out = {identity(path) for path in skipped} - {None}
    found: dict[Hashable, Input] = {}
    for number, source in enumerate(sources, 1):
        path = path_of(source)
        if path is None:
            name = Path(f"image {number}")
            found[number] = Input(name, name, array=source)
            continue
        inputs = [Input(path, Path(path.name))]
        if is_folder(path):
            inside = walk(path, recursive=recursive, left_out=left_out)
            hint = "" if recursive else "; `recursive=True` looks in its subfolders too"
            inputs = [item for item in inside if not _carries_record(item.path)]
            inputs = inputs or [Input(path, Path(), f"no images in this folder{hint}")]
        for item in inputs:
            found.setdefault(path_digest(item.path), item)
    return list(found.values())


def find_stack(
    sources: "Iterable[Source]", *, recursive: bool = False, skipped: Iterable[Path] = ()
) -> Input:
    """Return the one image whose bands are the files that `find_inputs` finds.

    The numbers in the names of a folder's files are compared by value, so B2 comes before B10.
    """
    typed = list(map(path_of, sources))
    paths = [path for path in typed if path]
    if not paths or len(paths) < len(typed):
        raise OptionError("`stack=True` takes files and folders; stack arrays with NumPy")
    skipped = list(skipped)
    bands: dict[str, Input] = {}
    for path in paths:
        found = find_inputs([path], recursive=recursive, skipped=skipped)
        for item in sorted(found, key=lambda item: _natural_order(item.relative)):
            if item.error:
                return item
            bands.setdefault(path_digest(item.path), item)
    stack = Stack(tuple(item.path.absolute() for item in bands.values()))
    name = paths[0] if len(paths) == 1 else Path(f"{paths[0]} + {len(paths) - 1} more")
    return Input(name, Path(f"{stack.name}.stack"), stack=stack)


def walk(
    folder: Path,
    *,
    recursive: bool,
    left_out: Set[Hashable] = frozenset(),
    root: Path | None = None,
    suffixes: Container[str] = EXTENSIONS,
) -> Iterator[Input]:
    """Yield by name the files in `folder` that have these `suffixes`, with paths from `root`.

    Files and folders whose `identity` is `left_out` are passed over.
    """
    root = root or folder
    left_out = {*left_out, identity(folder)}  # A link back to it would never end.
    try:
        paths = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    except OSError as error:
        yield Input(folder, Path(), reason(error))
        return
    for path in one_file_per_slide(paths):
        if identity(path) in left_out:
            continue
        if not is_folder(path):
            # A broken link is an image that failed. A pipe or a device is none.
            is_special = os.path.exists(path) and not path.is_file()  # noqa: PTH110
            if path.suffix.lower() in suffixes and not is_special:
                yield Input(path, path.relative_to(root))
        elif recursive and not os.path.lexists(path / STUDY_FILE) and not _leads_up(path, root):
            yield from walk(path, recursive=True, left_out=left_out, root=root, suffixes=suffixes)


def with_pages(item: Input, pages: Sequence[int] | str | None) -> list[Input]:
    """Return a copy of `item` for each of these `pages`, or for "all" that it has."""
    if pages is None or item.error:
        return [item]
    if isinstance(pages, str):
        try:
            first = dataclasses.replace(item.reading, page=1)
            pages = range(1, read_header(item.stack or item.path, first).pages + 1)
        except InputError as error:
            return [item._replace(error=str(error))]
    return [item._replace(reading=dataclasses.replace(item.reading, page=page)) for page in pages]


def shared_grids(paths: Sequence[Path]) -> list[tuple[list[Path], str]]:
    """Return each group of maps among `paths` that cover the same ground, with a note on it."""
    if len(paths) < 2:
        return []
    from glscluster.image.formats.stacks import footprint_of

    by_footprint = defaultdict(list)
    for path in paths:
        if footprint := footprint_of(path):
            by_footprint[footprint].append(path)
    note = (
        "{} and {} lie on one grid, so their areas are not added up; "
        "if they are the bands of one image, use `stack=True`"
    )
    return [
        (group, note.format(printable(group[0]), counted(len(group) - 1, "other file")))
        for group in by_footprint.values()
        if len(group) > 1
    ]


def _natural_order(path: Path) -> list[str | int]:
    """Return a key under which the numbers in names sort by value."""
    parts = re.split(r"([0-9]+)", str(path.with_suffix("")) if path.name else "")
    return [int(part) if position % 2 else part for position, part in enumerate(parts)]


def _leads_up(path: Path, root: Path) -> bool:
    """Return whether `path` is a link to a folder that holds `root`."""
    return path.is_symlink() and root.resolve().is_relative_to(path.resolve())


def _carries_record(path: Path) -> bool:
    return can_carry_record(path) and read_record(path) is not None
