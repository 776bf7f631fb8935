"""An output folder's hidden index: which source each picture stands for.

It is a JSON object a line, so that a run adds to it cheaply and a kill costs at most a line. A
source is known by two digests of its path, so the index tells no more than the tables do.
"""

import json
import os
from collections.abc import Hashable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from glscluster.files import (
    about,
    check_version,
    digest,
    real_path,
    write_whole,
    writing,
)

INDEX_NAME = ".glscluster.index"
INDEX_VERSION = 1
ID_DIGITS = 11


class Entry(NamedTuple):
    image: str  # The source's path, as typed.
    page: int
    source_id: str  # From its absolute path.
    relative_id: str  # From its path relative to this folder, which outlasts a move of both.
    picture: str | None = None
    error: str | None = None
    is_named: bool = False  # The user named the picture, so the source may have others.

    @property
    def key(self) -> Hashable:
        """Each page of a source has at most one picture of its own, and one error."""
        kind = "error" if self.picture is None else "picture"
        return self.picture if self.is_named else (self.source_id, self.page, kind)


class Index:
    """The caller holds the folder's lock while it is read or written."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.path = folder, folder / INDEX_NAME
        self.entries: dict[Hashable, Entry] = {}
        self.table_digests: dict[str, list[str]] = {}  # Of each table, as we may have left it.
        self._by_picture: dict[str, Hashable] = {}
        self._real_folder = os.path.realpath(folder)

    def ids_of(self, source: Path) -> tuple[str, str]:
        real = relative = str(real_path(source))
        with suppress(ValueError):  # On another drive.
            relative = os.path.relpath(real, self._real_folder).replace(os.sep, "/")
        return digest(os.fsencode(real))[:ID_DIGITS], digest(os.fsencode(relative))[:ID_DIGITS]

    def entry_for(self, source: Path, page: int) -> Entry:
        return Entry(str(source), page, *self.ids_of(source))

    def picture_of(self, source_id: str, page: int) -> Path | None:
        entry = self.entries.get((source_id, page, "picture"))
        return self.folder / entry.picture if entry and entry.picture else None

    def owner_of(self, picture: Path) -> tuple[str, int] | None:
        """The source and page that it is listed for."""
        name = picture.relative_to(self.folder).as_posix()
        entry = self.entries.get(self._by_picture.get(name))
        return (entry.source_id, entry.page) if entry and entry.picture == name else None

    def read(self) -> bool:
        """Whether there is a sound one."""
        self.replace(())
        try:
            lines = self.path.read_bytes().splitlines()
        except (FileNotFoundError, NotADirectoryError):
            return False
        has_heading = False
        for line in lines:
            with suppress(json.JSONDecodeError, UnicodeError, TypeError, LookupError):
                stored = json.loads(line)  # A kill may have cut it short.
                if "version" in stored:
                    with about(self.path):
                        check_version(stored, INDEX_VERSION)
                    self.table_digests, has_heading = stored["tables"], True
                else:
                    self._put(Entry(**{n: stored[n] for n in Entry._fields if n in stored}))
        return has_heading

    def replace(self, entries: Iterable[Entry]) -> None:
        self.entries, self._by_picture = {}, {}
        for entry in entries:
            self._put(entry)

    def add(self, entry: Entry) -> None:
        self._put(entry)
        with writing(self.path), self.path.open("a") as file:
            file.write(f"\n{json.dumps(entry._asdict())}")

    def write(self) -> None:
        heading = {"version": INDEX_VERSION, "tables": dict(sorted(self.table_digests.items()))}
        lines = sorted(json.dumps(entry._asdict()) for entry in self.entries.values())
        write_whole(self.path, "\n".join([json.dumps(heading), *lines]).encode(), under_lock=True)

    def _put(self, entry: Entry) -> None:
        """A picture has one entry. A source's error has one too, until the source succeeds."""
        if entry.picture is not None:
            self.entries.pop((entry.source_id, entry.page, "error"), None)
            holder = self.entries.get(self._by_picture.get(entry.picture))
            if holder and holder.picture == entry.picture:
                del self.entries[holder.key]
            self._by_picture[entry.picture] = entry.key
        self.entries[entry.key] = entry
