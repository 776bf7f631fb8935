"""An output folder's one hidden manifest.

It lists which source each row of the tables stands for, and which files are ours though they have
no room for a record. It is a JSON object a line, so that a run adds to it cheaply and a kill costs
at most a line. A source is known by two digests of its path, so it tells no more than the tables.
"""

import json
import os
import re
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from glscluster.errors import InputError, printable
from glscluster.files import (
    Content,
    FolderLock,
    about,
    check_version,
    content_digest,
    digest,
    free_name,
    joint_digest,
    write_together,
    writing,
    written_digest,
)
from glscluster.reports.csv_files import METRICS_COLUMNS

MANIFEST_NAME = ".glscluster.index"
MANIFEST_VERSION = 2
METRICS = "metrics.csv"
CLUSTERS = "clusters.csv"
ID_DIGITS = 11
TABLE_DIGEST_DIGITS = 16
MIN_OBSOLETE_LINES_TO_COMPACT = 50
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
    def ids(self) -> tuple[str, str]:
        """Its `source_id` and `relative_id`."""
        return self.source_id, self.relative_id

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
    """The manifest of `folder`, empty until it is read. Only `write` needs the folder's lock."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.path = folder / MANIFEST_NAME
        self.has_tables = False
        self.entries: dict[Hashable, Entry] = {}  # The tables' rows, by their keys.
        # By file and digest. A receipt is added before its file is written, so that after a kill
        # both the old content and the new are known as ours.
        self.receipts: dict[str, dict[str, Receipt]] = {}
        self._obsolete_lines = 0  # Receipts that another for the same file has followed.
        self._key_of_picture: dict[str, Hashable] = {}
        self._places: dict[Path, tuple[Path, Path]] = {}

    def ids_of(self, *source: Path) -> tuple[str, str]:
        """Return the `source_id` and `relative_id` of a file, or of the files of a stack."""
        absolute = []
        relative = []
        for path in source:
            real, from_here = self._places_of(path.parent)
            absolute.append(str(real / path.name))
            relative.append((from_here / path.name).as_posix())
        return _id_of(absolute), _id_of(relative)

    def name_of(self, path: Path) -> str:
        """Return the name under which a file inside the folder is listed."""
        return "/".join(path.parts[len(self.folder.parts) :])

    def picture_of(self, entry: Entry) -> Path | None:
        """Return the picture that is listed for the source and page of `entry`."""
        listed = self.entries.get((entry.source_id, entry.page, "picture"))
        return self.folder / listed.picture if listed and listed.picture else None

    def owner_of(self, picture: Path) -> tuple[str, int] | None:
        """Return the `source_id` and page that `picture` is listed for."""
        name = self.name_of(picture)
        entry = self.entries.get(self._key_of_picture.get(name))
        return (entry.source_id, entry.page) if entry and entry.picture == name else None

    def receipt_of(self, path: Path) -> Receipt | None:
        """Return the receipt for the bytes that `path` now has, or `None` if there is none."""
        name = self.name_of(path)
        if name not in self.receipts:
            return None
        try:
            return self.receipts[name].get(receipt_digest(name, path))
        except (InputError, OSError):
            return None

    def read(self) -> None:
        """Load the file, if there is one, passing over any damaged lines."""
        self.replace(())
        self.receipts = {}
        self.has_tables = False
        self._obsolete_lines = 0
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

    def drop_obsolete_receipts(self) -> None:
        """Forget the receipts of files that have since been replaced or deleted."""
        for name, alike in list(self.receipts.items()):
            path = self.folder / name
            if not os.path.lexists(path):
                del self.receipts[name]
            elif len(alike) > 1 and (current := self.receipt_of(path)):
                self.keep_only(current)

    def compact(self) -> None:
        """Rewrite the file if it has grown long with obsolete lines. This takes the lock."""
        if self._obsolete_lines >= max(MIN_OBSOLETE_LINES_TO_COMPACT, len(self.receipts) // 2):
            with FolderLock(self.folder):
                self.read()
                self.drop_obsolete_receipts()
                self.write()

    def write_listed(self, name: str, content: Content, notice: Callable[[str], None]) -> None:
        """Write a file that users may edit, such as a table, with its receipt.

        A file of that name that is not as we wrote it is renamed first, and `notice` is told.
        """
        receipt = Receipt(name, receipt_digest(name, content))
        self._keep_if_edited(name, notice)
        self.add_receipts([receipt])
        write_together({self.folder / name: content})
        self.keep_only(receipt)

    def remove_listed(self, name: str, notice: Callable[[str], None]) -> None:
        """Delete a file that `write_listed` wrote, or rename it if it has been edited."""
        self._keep_if_edited(name, notice)
        write_together({}, remove=[self.folder / name])
        del self.receipts[name]

    def _keep_if_edited(self, name: str, notice: Callable[[str], None]) -> None:
        """Rename the file to NAME.edited.SUFFIX, unless it is as we wrote it."""
        path = self.folder / name
        if os.path.lexists(path) and not self.receipt_of(path):
            with writing(path):
                kept = path.rename(free_name(path, "edited"))
            notice(f"{printable(path)} was edited, and is kept as {printable(kept.name)}")

    def _heading(self) -> str:
        return json.dumps({"version": MANIFEST_VERSION, "has_tables": self.has_tables})

    def _load(self, stored: dict[str, Any]) -> None:
        """Take in one parsed line: the heading, a receipt or an entry."""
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
        """List a receipt, or an entry in place of those that it supersedes."""
        if isinstance(line, Receipt):
            self._obsolete_lines += line.file in self.receipts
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

    def _places_of(self, folder: Path) -> tuple[Path, Path]:
        """Return the real path of a source's `folder`, and its path from the manifest's."""
        if folder not in self._places:
            real = os.path.realpath(folder)
            try:
                relative = os.path.relpath(real, os.path.realpath(self.folder))
            except ValueError:  # It is on another drive.
                relative = real
            self._places[folder] = Path(real), Path(relative)
        return self._places[folder]


def receipt_digest(name: str, content: Content | Path) -> str:
    """Return the digest by which the manifest knows the file `name`, with this `content`.

    That of metrics.csv leaves out its times, so that equal runs leave equal manifests.
    """
    if name.replace(".new.", ".") not in (METRICS, CLUSTERS):
        return content_digest(content) if isinstance(content, Path) else written_digest(content)
    text = content.read_bytes() if isinstance(content, Path) and content.is_file() else content
    if not isinstance(text, bytes):
        return ""
    if b",seconds," in text.partition(b"\n")[0]:
        cell = rb'(?:"(?:[^"]|"")*"|[^,\n"]*),'
        times = rb"^((?:%b){%d})[\d.e-]*" % (cell, METRICS_COLUMNS.index("seconds"))
        text = re.sub(times, rb"\1", text, flags=re.MULTILINE)
    return digest(text)[:TABLE_DIGEST_DIGITS]


def _id_of(paths: Iterable[str]) -> str:
    return joint_digest([digest(os.fsencode(path)) for path in paths])[:ID_DIGITS]


def _as_text(line: Entry | Receipt) -> str:
    fields = line._asdict().items()
    return json.dumps({name: value for name, value in fields if value not in (None, False)})
