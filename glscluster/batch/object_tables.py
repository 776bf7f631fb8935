"""`objects.csv` and its like. Each picture's rows are kept apart, and streamed into the table."""

import codecs
import csv
import hashlib
import io
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, NamedTuple

from glscluster.errors import printable
from glscluster.files import marked
from glscluster.labels.object_rows import Heading, as_line, read_heading
from glscluster.labels.records import read_record

# What each kind adds to a picture's stem, among a result's companions.
OBJECT_TABLES = {"objects": ".objects.csv", "regions": ".regions.csv"}
ROWS_FOLDER = ".glscluster.rows"
FIRST_COLUMNS = "image,page,output,"
BYTES_AT_ONCE = 1 << 20

is_object_table = marked(f"{FIRST_COLUMNS}object,")


def rows_path(folder: Path, picture: Path, kind: str) -> Path:
    return folder / ROWS_FOLDER / kind / f"{picture.relative_to(folder)}.rows"


def heading_of(rows: Path | bytes, link: str | None = None) -> Heading | None:
    """`None` unless the rows are whole, and of the picture with this link if one is given."""
    try:
        with _opened(rows) as file:
            heading = read_heading(file)
    except OSError:
        return None
    return heading if heading and link in (None, heading.link) else None


class Listed(NamedTuple):
    """A picture's rows, and the cells that go in front of each."""

    rows: Path | bytes
    heading: Heading
    cells: bytes

    @classmethod
    def of(
        cls, rows: Path | bytes, link: str | None, image: str, page: int, output: str
    ) -> "Listed | None":
        heading = heading_of(rows, link)
        cells = as_line(printable(image), str(page), printable(output))
        return heading and cls(rows, heading, cells.encode(errors="backslashreplace"))


class ObjectTable:
    """Only a part of it is ever in memory."""

    def __init__(self, listed: Iterable[Listed | None]) -> None:
        self.listed = [each for each in listed if each]
        self._columns = list({name: None for each in self.listed for name in each.heading.columns})

    @classmethod
    def of(cls, folder: Path, kind: str, pictures: Iterable[tuple[str, int, str]]) -> "ObjectTable":
        """`pictures` has the source, the page and the name in the folder of each."""
        return cls(
            Listed.of(rows, record.link, image, page, name)
            for image, page, name in pictures
            if (rows := rows_path(folder, folder / name, kind)).is_file()
            and (record := read_record(folder / name))
        )

    def write(self, file: IO[bytes]) -> None:
        file.writelines(self._parts())

    def digest(self) -> str:
        running = hashlib.sha256()
        for part in self._parts():
            running.update(part)
        return running.hexdigest()

    def _parts(self) -> Iterator[bytes]:
        if not all(each.heading.is_ascii and each.cells.isascii() for each in self.listed):
            yield codecs.BOM_UTF8
        yield f"{FIRST_COLUMNS}{','.join(self._columns)}\n".encode()
        for rows, heading, cells in self.listed:
            with _opened(rows) as file:
                read_heading(file)
                while lines := file.readlines(BYTES_AT_ONCE):
                    yield cells + cells.join(self._aligned(lines, heading.columns))

    def _aligned(self, lines: list[bytes], columns: list[str]) -> list[bytes]:
        """With blanks in the columns that only other pictures have."""
        if columns == self._columns:
            return lines
        text = io.StringIO()
        rows = csv.DictReader((line.decode(errors="replace") for line in lines), columns)
        csv.DictWriter(text, self._columns, lineterminator="\n").writerows(rows)
        return text.getvalue().encode().splitlines(keepends=True)


def _opened(rows: Path | bytes) -> IO[bytes]:
    return io.BytesIO(rows) if isinstance(rows, bytes) else rows.open("rb")
