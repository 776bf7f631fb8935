"""One picture's rows of a table of objects: a line with its job's digest, and then CSV."""

import codecs
import csv
import io
from collections.abc import Mapping
from typing import IO, NamedTuple

from numpy import ndarray

from glscluster.files import Content

ROWS_AT_ONCE = 20_000
MAX_ROWS_AS_BYTES = 100_000  # More are formatted while they are written, to bound memory.
MAX_LINE_LENGTH = 100_000


class Heading(NamedTuple):
    """The first two lines of stored rows."""

    job_digest: str
    columns: list[str]
    size: int  # Of the rows, in bytes.
    is_ascii: bool


def stored_rows(columns: Mapping[str, ndarray], job_digest: str) -> Content:
    """Return the content of the file that keeps these `columns` for the picture of one job.

    Text must be `printable`, so that a row is a line.
    """
    rows = _Rows(columns, job_digest)
    if rows.length > MAX_ROWS_AS_BYTES:
        return rows
    file = io.BytesIO()
    rows.write(file)
    return file.getvalue()


def read_heading(file: IO[bytes]) -> Heading | None:
    """Read `file` up to its first row. Returns `None` unless all its rows are there."""
    first = file.readline(MAX_LINE_LENGTH)
    second = file.readline(MAX_LINE_LENGTH)
    try:
        job_digest, size = first.decode("utf-8-sig").split()
        columns = next(csv.reader([second.decode()]))
        heading = Heading(job_digest, columns, int(size), first.isascii())
    except (ValueError, csv.Error):
        return None
    start = file.tell()
    end = file.seek(0, io.SEEK_END)
    file.seek(start)
    return heading if end - start == heading.size else None


def as_cell(text: str) -> str:
    """Put an apostrophe before `text` if a spreadsheet would run it as a formula."""
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text


def as_line(*texts: str) -> str:
    """Return these cells, safe and quoted, each with a comma after it."""
    line = io.StringIO()
    csv.writer(line, lineterminator="\n").writerow([*map(as_cell, texts), "-"])
    return line.getvalue().removesuffix("-\n")


class _Rows(NamedTuple):
    """The content of a file of rows, which are formatted as they are written."""

    columns: Mapping[str, ndarray]
    job_digest: str

    @property
    def length(self) -> int:
        return len(next(iter(self.columns.values())))

    def write(self, file: IO[bytes]) -> None:
        columns = self.columns.values()
        texts = {text for column in columns if column.dtype.kind in "OU" for text in set(column)}
        quoted = {text: as_line(text)[:-1] for text in texts}
        if not all(text.isascii() for text in (*texts, *self.columns)):
            file.write(codecs.BOM_UTF8)
        heading_start = file.tell()
        file.write(self._heading(0))

        # One format for a whole row is three times as fast as the csv module.
        form = ",".join("%.12g" if column.dtype.kind == "f" else "%s" for column in columns) + "\n"
        size = 0
        for start in range(0, self.length, ROWS_AT_ONCE):
            cells = (_cells(column[start : start + ROWS_AT_ONCE], quoted) for column in columns)
            text = "".join(map(form.__mod__, zip(*cells, strict=True)))
            size += file.write(text.encode(errors="backslashreplace"))
        file.seek(heading_start)
        file.write(self._heading(size))

    def _heading(self, size: int) -> bytes:
        """Return a heading whose length does not depend on `size`."""
        return f"{self.job_digest} {size:012}\n{as_line(*self.columns)[:-1]}\n".encode()


def _cells(column: ndarray, quoted: Mapping[str, str]) -> list[object]:
    """Return a column as Python's values, with any text in its `quoted` form."""
    values = column.tolist()
    return [quoted[text] for text in values] if column.dtype.kind in "OU" else values
