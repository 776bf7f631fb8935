"""From the files and folders that a user names to a list of images."""

import dataclasses
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from glscluster.errors import InputError
from glscluster.files import identity, path_digest, printable, reason
from glscluster.images.decoding import EXTENSIONS, path_of
from glscluster.images.picture import read_record
from glscluster.settings import Reading


class Input(NamedTuple):
    path: Path  # As typed.
    relative: Path  # To the folder that was named; for a file that was named, its name.
    error: str | None = None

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
            inputs = [item for item in _walk(path, path, recursive, left_out) if not _is_ours(item)]
            hint = "" if recursive else "; -r looks in its subfolders too"
            inputs = inputs or [Input(path, Path(), f"no images to cluster in this folder{hint}")]
        for item in inputs:
            found.setdefault(path_digest(item.path), item)
    return list(found.values())


def _is_ours(item: Input) -> bool:
    return item.path.suffix.lower() == ".png" and read_record(item.path) is not None


def _walk(root: Path, folder: Path, recursive: bool, left_out: set) -> Iterator[Input]:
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
        elif recursive:
            # A link back to a folder on the way here would never end.
            yield from _walk(root, path, recursive, left_out | {identity(folder)})


def folded(name: str | Path) -> str:
    """Equal for names that some file system takes for the same."""
    return unicodedata.normalize("NFC", str(name)).casefold()


class Counterparts:
    """The files that go with images of the same stem: masks, clusterings or references."""

    def __init__(self, paths: Sequence[Path], role: str) -> None:
        self.role, self.place = role, ", ".join(map(printable, paths))
        self.files: list[Path] = []
        self._by_stem: dict[str, list[Path]] = defaultdict(list)
        self._numbered: dict[str, list[Path]] = defaultdict(list)
        for path in paths:
            inside = (
                _walk(path, path, True, set()) if path.is_dir() else [Input(path, Path(path.name))]
            )
            for item in inside:
                if item.error:
                    raise InputError(f"{item.name}: {item.error}")
                self.files.append(item.path)
                stem = folded(item.relative.with_suffix(""))
                self._by_stem[stem].append(item.path)
                self._numbered[re.sub(r"[-_]\d+$", "", stem)].append(item.path)

    def one(self, image: Input) -> Path:
        matches = self._matching(self._by_stem, image)
        same_name = [path for path in matches if path.name == image.path.name]
        same_stem = [path for path in matches if path.stem == image.path.stem]
        matches = same_name or same_stem or matches
        if len(matches) > 1:
            names = " and ".join(printable(path.name) for path in matches)
            raise InputError(f"{names} could each be its {self.role}; keep only one")
        return matches[0]

    def all(self, image: Input) -> list[Path]:
        """Those with its stem or, failing that, with its stem and a number: `tiger_1.png`."""
        is_exact = folded(image.relative.with_suffix("")) in self._by_stem
        return self._matching(self._by_stem if is_exact else self._numbered, image)

    def _matching(self, index: dict[str, list[Path]], image: Input) -> list[Path]:
        for stem in (image.relative.with_suffix(""), image.relative.stem):
            if matches := index.get(folded(stem)):
                return matches
        raise InputError(
            f"there is no {self.role} named {printable(image.path.stem)}.* in {self.place}"
        )


class Masks:
    """`--mask` as one file for every image, or as a folder with one for each."""

    def __init__(self, reading: Reading) -> None:
        path = path_of(reading.mask)
        self.places = [path] if path else []
        self._folder = Counterparts([path], "mask") if path and path.is_dir() else None
        self.files = self._folder.files if self._folder else self.places

    def reading_for(self, image: Input, reading: Reading) -> Reading:
        if not self.places:
            return reading
        mask = self._folder.one(image) if self._folder else self.places[0]
        return dataclasses.replace(reading, mask=mask.absolute())


class References:
    """`--truth`: the files named are all one image's; folders, and several images, go by name."""

    def __init__(self, paths: Sequence[Path], images: int) -> None:
        self._paths = list(paths)
        by_name = images > 1 or any(path.is_dir() for path in paths)
        self._by_name = Counterparts(paths, "reference") if paths and by_name else None

    def of(self, image: Input) -> list[Path]:
        return self._by_name.all(image) if self._by_name else self._paths
