"""One picture's rows of a table of objects: the record's link on a line, and then CSV."""

import codecs
import csv
import io
from collections.abc import Mapping
from typing import IO, NamedTuple

import numpy as np
from numpy import ndarray

ROWS_AT_ONCE = 20_000
LONGEST_LINE = 100_000


class Heading(NamedTuple):
    link: str
    columns: list[str]
    size: int  # Of the rows, in bytes.
    is_ascii: bool


def as_cell(text: str) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text


def as_line(*texts: str) -> str:
    """These cells, safe and quoted, each with a comma after it."""
    line = io.StringIO()
    csv.writer(line, lineterminator="\n").writerow([*map(as_cell, texts), "-"])
    return line.getvalue().removesuffix("-\n")


def stored_rows(columns: Mapping[str, ndarray], link: str) -> bytes:
    """Text must be `printable`, so that a row is a line."""
    # One format for a whole row is three times as fast as the csv module.
    form = ",".join("%.12g" if c.dtype.kind == "f" else "%s" for c in columns.values()) + "\n"
    parts = []
    for start in range(0, len(next(iter(columns.values()))), ROWS_AT_ONCE):
        cells = (_cells(column[start : start + ROWS_AT_ONCE]) for column in columns.values())
        text = "".join(map(form.__mod__, zip(*cells, strict=True)))
        parts.append(text.encode(errors="backslashreplace"))
    mark = b"" if all(part.isascii() for part in parts) else codecs.BOM_UTF8
    heading = f"{link} {sum(map(len, parts))}\n{','.join(columns)}\n"
    return b"".join([mark, heading.encode(), *parts])


def read_heading(file: IO[bytes]) -> Heading | None:
    """Leaves the file at its first row. `None` unless it is whole."""
    first, columns = file.readline(LONGEST_LINE), file.readline(LONGEST_LINE)
    try:
        link, size = first.decode("utf-8-sig").split()
        heading = Heading(link, columns.decode().strip().split(","), int(size), first.isascii())
    except ValueError:
        return None
    start, end = file.tell(), file.seek(0, io.SEEK_END)
    file.seek(start)
    return heading if end - start == heading.size else None


def _cells(column: ndarray) -> list[object]:
    values = column.tolist()
    if column.dtype != np.dtype(object):
        return values
    cells = {text: as_line(text)[:-1] for text in set(values)}
    return [cells[text] for text in values]
