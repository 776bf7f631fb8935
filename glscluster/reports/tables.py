"""A table before it has a format."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class Cell:
    """One value in a table."""

    text: str = ""
    deviation: str = ""  # Shown after a plus-minus sign, or beneath where space is short.
    best: bool = False  # Shown in bold, or with a star.
    colours: tuple[tuple[str, float], ...] = ()  # A bar of hex colours, each with its share.

    def __str__(self) -> str:
        return f"{self.text} ± {self.deviation}" if self.deviation else self.text


@dataclass(frozen=True)
class Table:
    """Rows of cells, under a title and a header for each column."""

    title: str
    headers: list[str]
    rows: list[list[Cell]]
    labels: int = 1  # How many columns, from the left, hold text; the rest hold numbers.
    notes: list[str] = field(default_factory=list)
    terms: str = ""  # Under which it holds. LaTeX has them in the caption.
    label: str = ""  # For LaTeX's references.

    @classmethod
    def of_columns(
        cls,
        title: str,
        columns: Sequence[tuple[str, Sequence[Cell]]],
        labels: int = 1,
        notes: Sequence[str] = (),
    ) -> "Table":
        """Make a table from the header and the cells of each of its `columns`."""
        rows = [list(row) for row in zip(*(cells for _, cells in columns), strict=True)]
        return cls(title, [header for header, _ in columns], rows, labels, list(notes))

    @property
    def footnotes(self) -> list[str]:
        """The terms, if there are any, and the notes."""
        return [self.terms, *self.notes] if self.terms else self.notes

    def without_colours(self) -> "Table":
        """Return the table without its columns of swatches and bars."""
        if not any(cell.colours for row in self.rows for cell in row):
            return self
        kept = [n for n in range(len(self.headers)) if not any(row[n].colours for row in self.rows)]
        rows = [[row[n] for n in kept] for row in self.rows]
        labels = sum(n < self.labels for n in kept)
        return replace(self, headers=[self.headers[n] for n in kept], rows=rows, labels=labels)


def number(value: float | None, digits: int = 4) -> str:
    """Spell `value` with this many significant `digits`, but whole numbers in full."""
    if value is None or not math.isfinite(value):
        return "-"
    if value == 0:
        return "0"
    magnitude = math.floor(math.log10(abs(float(f"{value:.{digits}g}"))))
    if not -4 <= magnitude < 7:
        return f"{value:.{min(digits, 2) - 1}e}"
    return f"{value:.{max(0, digits - 1 - magnitude)}f}"


def counted(count: int, noun: str) -> str:
    """Return `count` and `noun`, in the plural unless there is one."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def duration(seconds: float | None) -> str:
    """Spell `seconds` as such, or as milliseconds if they are under one."""
    if seconds is None:
        return "-"
    return f"{seconds * 1000:.0f} ms" if seconds < 0.9995 else f"{seconds:.1f} s"
