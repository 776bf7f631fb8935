"""From the files and folders that a user names to a list of images."""

import dataclasses
import os
from collections.abc import Container, Hashable, Iterable, Iterator, Sequence, Set
from pathlib import Path
from typing import NamedTuple

from glscluster.batch.options import TIFF_SUFFIXES
from glscluster.errors import InputError, printable
from glscluster.files import identity, path_digest, path_of, reason
from glscluster.image.options import ReadingOptions
from glscluster.image.reading import EXTENSIONS, read_header
from glscluster.labels.records import read_record
from glscluster.options import Source

STUDY_FILE = "study.jsonl"  # Marks a folder whose pictures are our plots.


class Input(NamedTuple):
    path: Path  # As typed. An array gets a name such as "image 1".
    relative: Path  # To the folder that was named; for a file that was named, its name.
    error: str | None = None
    reading: ReadingOptions = ReadingOptions()  # With its own mask and page.
    truths: "Sequence[Source]" = ()
    array: "Source | None" = None

    @property
    def name(self) -> str:
        return printable(self.path)

    @property
    def source(self) -> Source:
        """Absolute, since a worker may have another working folder."""
        return self.path.absolute() if self.array is None else self.array


def find_inputs(
    sources: "Iterable[Source]", *, recursive: bool = False, skipped: Iterable[Path] = ()
) -> list[Input]:
    """In the order given, each once. Folders are sorted by name, without our own pictures."""
    left_out = {identity(path) for path in skipped} - {None}
    found: dict[Hashable, Input] = {}
    for number, source in enumerate(sources, 1):
        if (path := path_of(source)) is None:
            found[number] = Input(Path(f"image {number}"), Path(f"image {number}"), array=source)
            continue
        inputs = [Input(path, Path(path.name))]
        if is_folder(path):
            inside = walk(path, recursive=recursive, left_out=left_out)
            hint = "" if recursive else "; `recursive=True` looks in its subfolders too"
            inputs = [item for item in inside if not _is_ours(item.path)]
            inputs = inputs or [Input(path, Path(), f"no images in this folder{hint}")]
        for item in inputs:
            found.setdefault(path_digest(item.path), item)
    return list(found.values())


def walk(
    folder: Path,
    *,
    recursive: bool,
    left_out: Set[Hashable] = frozenset(),
    root: Path | None = None,
    suffixes: Container[str] = EXTENSIONS,
) -> Iterator[Input]:
    """The image files in a folder, less those whose `identity` is `left_out`."""
    root = root or folder
    # A link back to a folder on the way here would never end.
    left_out = {*left_out, identity(folder)}
    try:
        paths = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    except OSError as error:
        yield Input(folder, Path(), reason(error))
        return
    for path in paths:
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
    """An input for each of these pages, or for all that the file has."""
    if pages is None or item.error:
        return [item]
    if isinstance(pages, str):
        try:
            first = dataclasses.replace(item.reading, page=1)
            pages = range(1, read_header(item.path, first).pages + 1)
        except InputError as error:
            return [item._replace(error=str(error))]
    return [item._replace(reading=dataclasses.replace(item.reading, page=page)) for page in pages]


def is_folder(path: Path) -> bool:
    return os.path.isdir(path)  # noqa: PTH112 - `Path.is_dir` raises on a name that is too long.


def _leads_up(path: Path, root: Path) -> bool:
    """Whether it is a link to a folder that holds the one being searched."""
    return path.is_symlink() and root.resolve().is_relative_to(path.resolve())


def _is_ours(path: Path) -> bool:
    return path.suffix.lower() in (".png", *TIFF_SUFFIXES) and read_record(path) is not None
