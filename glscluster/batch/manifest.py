"""An output folder's one hidden manifest.

It lists which source each row of the tables stands for, and which files are ours though they have
no room for a record. It is a JSON object a line, so that a run adds to it cheaply and a kill costs
at most a line. A source is known by two digests of its path, so it tells no more than the tables.
"""

import json
import os
from collections.abc import Hashable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from glscluster.files import (
    about,
    check_version,
    digest,
    joint_digest,
    real_path,
    write_together,
    writing,
)

MANIFEST_NAME = ".glscluster.index"
MANIFEST_VERSION = 2
ID_DIGITS = 11
DAMAGE = (json.JSONDecodeError, UnicodeError, TypeError, LookupError, AttributeError)


class Entry(NamedTuple):
    """One page of one source, with its picture or its error."""

    image: str  # The source's path, as typed.
    page: int
    source_id: str  # From its absolute path.
    relative_id: str  # From its path relative to this folder, which outlasts a move of both.
    picture: str | None = None
    error: str | None = None
    is_named: bool = False  # The user named the picture, so the source may have others.
    is_stack: bool = False  # The source is several files, so `image` is no path.

    @property
    def key(self) -> Hashable:
        """What it replaces: a page has at most one picture of its own, and one error."""
        kind = "error" if self.picture is None else "picture"
        return self.picture if self.is_named else (self.source_id, self.page, kind)


class Receipt(NamedTuple):
    """Says that a file is ours for as long as it has these very bytes."""

    file: str
    digest: str
    record: str | None = None  # The one that it cannot carry. A table has none.
    relative_id: str | None = None  # That of its source.


class Manifest:
    """The manifest of `folder`, empty until it is read. Only `write` needs the folder's lock.

    Attributes
    ----------
    entries
        By their keys.
    receipts
        By file and digest. One is added before its file is written, so that after a kill both the
        old content and the new are known as ours.
    has_tables
        Whether the folder has tables, and `entries` are their rows.
    obsolete_lines
        How many receipts have been followed by another for the same file.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.path = folder / MANIFEST_NAME
        self.entries: dict[Hashable, Entry] = {}
        self.receipts: dict[str, dict[str, Receipt]] = {}
        self.has_tables = False
        self.obsolete_lines = 0
        self._key_of_picture: dict[str, Hashable] = {}
        self._real_folder = os.path.realpath(folder)

    def ids_of(self, *source: Path) -> tuple[str, str]:
        """Return the `source_id` and `relative_id` of a file, or of the files of a stack."""
        absolute = [real_path(path) for path in source]
        relative = [self._relative(path) for path in absolute]
        return _id_of(map(str, absolute)), _id_of(relative)

    def name_of(self, path: Path) -> str:
        """Return the name under which a file inside the folder is listed."""
        return path.relative_to(self.folder).as_posix()

    def picture_of(self, entry: Entry) -> Path | None:
        """Return the picture that is listed for the source and page of `entry`."""
        listed = self.entries.get((entry.source_id, entry.page, "picture"))
        return self.folder / listed.picture if listed and listed.picture else None

    def owner_of(self, picture: Path) -> tuple[str, int] | None:
        """Return the `source_id` and page that `picture` is listed for."""
        name = self.name_of(picture)
        entry = self.entries.get(self._key_of_picture.get(name))
        return (entry.source_id, entry.page) if entry and entry.picture == name else None

    def read(self) -> None:
        """Load the file, if there is one, passing over any damaged lines."""
        self.replace(())
        self.receipts = {}
        self.has_tables = False
        self.obsolete_lines = 0
        try:
            lines = self.path.read_bytes().splitlines()
        except OSError:
            return
        for line in lines:
            with suppress(*DAMAGE):
                self._load(json.loads(line))

    def replace(self, entries: Iterable[Entry]) -> None:
        """List these `entries` and no others, until the next `read`."""
        self.entries = {}
        self._key_of_picture = {}
        for entry in entries:
            self._put(entry)

    def add(self, *lines: Entry | Receipt) -> None:
        """List these entries and receipts, and append them to the file."""
        for line in lines:
            self._put(line)
        with writing(self.path):
            self.folder.mkdir(parents=True, exist_ok=True)
            with self.path.open("a") as file:
                texts = [] if file.tell() else [self._heading()]
                texts += map(_as_text, lines)
                # Each starts its own line, whatever a kill or a rival has left before it.
                file.write("".join(f"\n{text}" for text in texts))

    def add_receipts(self, receipts: Iterable[Receipt]) -> None:
        """Add those of the `receipts` that are not listed yet."""
        new = [r for r in receipts if self.receipts.get(r.file, {}).get(r.digest) != r]
        if new:
            self.add(*new)

    def keep_only(self, receipt: Receipt) -> None:
        """Forget a file's other receipts, now that it has the content of this one."""
        self.receipts[receipt.file] = {receipt.digest: receipt}

    def write(self) -> None:
        """Write the file afresh, in an order that does not depend on the folder's history."""
        receipts = [each for alike in self.receipts.values() for each in alike.values()]
        lines = sorted([*map(_as_text, self.entries.values()), *map(_as_text, receipts)])
        write_together({self.path: "\n".join([self._heading(), *lines]).encode()})

    def _heading(self) -> str:
        return json.dumps({"version": MANIFEST_VERSION, "has_tables": self.has_tables})

    def _load(self, stored: dict[str, Any]) -> None:
        if "version" not in stored:
            kind = Receipt if "file" in stored else Entry
            self._put(kind(**{name: stored[name] for name in kind._fields if name in stored}))
            return
        with about(self.path):
            check_version(stored, MANIFEST_VERSION)
        if stored["version"] == 1:  # It had only the tables' digests, in its heading.
            for name, digests in stored["tables"].items():
                self.receipts[name] = {each: Receipt(name, each) for each in digests}
        self.has_tables |= stored.get("has_tables", True)

    def _put(self, line: Entry | Receipt) -> None:
        if isinstance(line, Receipt):
            self.obsolete_lines += line.file in self.receipts
            self.receipts.setdefault(line.file, {})[line.digest] = line
            return
        if line.picture is not None:
            # A success ends its source's error, and a picture has only one entry.
            self.entries.pop((line.source_id, line.page, "error"), None)
            holder = self.entries.get(self._key_of_picture.get(line.picture))
            if holder and holder.picture == line.picture:
                del self.entries[holder.key]
            self._key_of_picture[line.picture] = line.key
        self.entries[line.key] = line

    def _relative(self, path: Path) -> str:
        try:
            return os.path.relpath(path, self._real_folder).replace(os.sep, "/")
        except ValueError:  # It is on another drive.
            return str(path)


def _id_of(paths: Iterable[str]) -> str:
    return joint_digest([digest(os.fsencode(path)) for path in paths])[:ID_DIGITS]


def _as_text(line: Entry | Receipt) -> str:
    fields = line._asdict().items()
    return json.dumps({name: value for name, value in fields if value not in (None, False)})
