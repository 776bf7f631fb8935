"""From the files and folders that a user names to a list of images."""

import os
import unicodedata
from collections.abc import Iterable, Iterator, Sequence, Set
from pathlib import Path
from typing import NamedTuple

from glscluster.files import identity, path_digest, printable, reason
from glscluster.images.decoding import EXTENSIONS
from glscluster.images.picture import read_record
from glscluster.settings import Reading

STUDY_JOURNAL = "study.jsonl"  # Marks a folder whose pictures are our plots.


class Input(NamedTuple):
    path: Path  # As typed.
    relative: Path  # To the folder that was named; for a file that was named, its name.
    error: str | None = None
    reading: Reading = Reading()  # With its own mask.
    truths: Sequence[Path] = ()

    @property
    def name(self) -> str:
        return printable(self.path)


def find_inputs(
    paths: Iterable[str | os.PathLike[str]],
    *,
    recursive: bool = False,
    skipped: Iterable[Path] = (),
) -> list[Input]:
    """In the order given, each once. Folders are sorted by name, without our own pictures."""
    left_out = {identity(path) for path in skipped} - {None}
    found: dict[str, Input] = {}
    for path in map(Path, paths):
        inputs = [Input(path, Path(path.name))]
        if os.path.isdir(path):  # noqa: PTH112 - `Path.is_dir` raises on a name that is too long.
            inputs = [
                item
                for item in walk(path, recursive=recursive, left_out=left_out)
                if not _is_ours(item)
            ]
            hint = "" if recursive else "; -r looks in its subfolders too"
            inputs = inputs or [Input(path, Path(), f"no images to cluster in this folder{hint}")]
        for item in inputs:
            found.setdefault(path_digest(item.path), item)
    return list(found.values())


def _is_ours(item: Input) -> bool:
    return item.path.suffix.lower() == ".png" and read_record(item.path) is not None


def walk(
    folder: Path, *, recursive: bool, left_out: Set[object] = frozenset(), root: Path | None = None
) -> Iterator[Input]:
    """The image files in a folder, less those whose `identity` is `left_out`."""
    root = root or folder
    try:
        paths = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    except OSError as error:
        yield Input(folder, Path(), reason(error))
        return
    for path in paths:
        if identity(path) in left_out:
            continue
        if not os.path.isdir(path):  # noqa: PTH112
            if path.suffix.lower() in EXTENSIONS:
                yield Input(path, path.relative_to(root))
        elif recursive and not os.path.lexists(path / STUDY_JOURNAL):
            # A link back to a folder on the way here would never end.
            yield from walk(path, recursive=True, left_out={*left_out, identity(folder)}, root=root)


def folded(name: str | Path) -> str:
    """Equal for names that some file system takes for the same."""
    return unicodedata.normalize("NFC", str(name)).casefold()
