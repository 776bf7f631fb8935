"""objects.csv and its like. Each picture's rows are kept apart, and streamed into the table."""

import codecs
import csv
import io
import tempfile
import weakref
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import IO, NamedTuple

from glscluster.batch.folder import OutputFolder
from glscluster.batch.manifest import Entry
from glscluster.errors import printable
from glscluster.files import Content, marked, write_content, writing
from glscluster.labels.objects.rows import Heading, as_line, read_heading

FIRST_COLUMNS = ("image", "page", "output")
BYTES_AT_ONCE = 1 << 20
MAX_BYTES_IN_MEMORY = 1 << 24

is_object_table = marked(",".join([*FIRST_COLUMNS, "object,"]))


def heading_of(rows: Path) -> Heading | None:
    """Return the heading of a file of `rows`, or `None` unless it is there and whole."""
    try:
        with rows.open("rb") as file:
            return read_heading(file)
    except OSError:
        return None


class _Part(NamedTuple):
    """One picture's rows."""

    rows: Path | IO[bytes]
    heading: Heading
    first_cells: bytes  # They go in front of each row.


class ObjectTable:
    """The content of a table of objects. Only a little of it is ever in memory."""

    def __init__(self, parts: list[_Part]) -> None:
        self._parts = parts
        self._columns = list(dict.fromkeys(name for p in parts for name in p.heading.columns))

    @classmethod
    def of_folder(
        cls, folder: OutputFolder, table: str, entries: Iterable[Entry]
    ) -> "ObjectTable | None":
        """Return a `table`, such as "objects", of the `entries`' pictures, if any has rows.

        Rows that another job wrote than the one that wrote their picture are stale, and left out.
        """
        parts = []
        for entry in entries:
            if entry.picture is None:
                continue
            picture = folder.root / entry.picture
            rows = folder.rows_path(picture, table)
            heading = heading_of(rows)
            record = folder.record_of(picture)
            if heading and record and heading.job_digest == record.job_digest:
                parts.append(_Part(rows, heading, _first_cells(entry, entry.picture)))
        return cls(parts) if parts else None

    @classmethod
    def of_one(cls, rows: Content, entry: Entry, picture: str) -> "ObjectTable":
        """Return the table of the `rows` of one `picture`, which is in no folder's tables."""
        file = tempfile.SpooledTemporaryFile(MAX_BYTES_IN_MEMORY)  # noqa: SIM115
        with writing(Path(picture)):
            write_content(file, rows)
        file.seek(0)
        heading = read_heading(file)
        assert heading is not None
        table = cls([_Part(file, heading, _first_cells(entry, picture))])
        weakref.finalize(table, file.close)
        return table

    def write(self, file: IO[bytes]) -> None:
        """Write the table to `file`, with the columns of all its pictures."""
        if not all(part.heading.is_ascii and part.first_cells.isascii() for part in self._parts):
            file.write(codecs.BOM_UTF8)
        file.write(f"{as_line(*FIRST_COLUMNS, *self._columns)[:-1]}\n".encode())
        for rows, heading, first_cells in self._parts:
            with _opened(rows) as source:
                source.seek(-heading.size, io.SEEK_END)
                while lines := source.readlines(BYTES_AT_ONCE):
                    file.write(
                        first_cells + first_cells.join(self._aligned(lines, heading.columns))
                    )

    def _aligned(self, lines: list[bytes], columns: list[str]) -> list[bytes]:
        """Return the lines with blanks in the columns that only other pictures have."""
        if columns == self._columns:
            return lines
        text = io.StringIO()
        rows = csv.DictReader((line.decode(errors="replace") for line in lines), columns)
        csv.DictWriter(text, self._columns, lineterminator="\n").writerows(rows)
        return text.getvalue().encode().splitlines(keepends=True)


def _first_cells(entry: Entry, picture: str) -> bytes:
    """Return the image, page and output cells that begin each of a picture's rows."""
    line = as_line(printable(entry.image), str(entry.page), printable(picture))
    return line.encode(errors="backslashreplace")


def _opened(rows: Path | IO[bytes]) -> AbstractContextManager[IO[bytes]]:
    """Open `rows` if it is a path. A file that is already open is left open."""
    return rows.open("rb") if isinstance(rows, Path) else nullcontext(rows)
