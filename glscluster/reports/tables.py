"""A table before it has a format."""

import math
from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class Cell:
    text: str = ""
    deviation: str = ""  # Shown after a plus-minus sign, or beneath where space is short.
    best: bool = False
    colours: tuple[tuple[str, float], ...] = ()  # A bar of hex colours, each with its share.

    def __str__(self) -> str:
        return f"{self.text} ± {self.deviation}" if self.deviation else self.text


@dataclass(frozen=True)
class Table:
    title: str
    headers: list[str]
    rows: list[list[Cell]]
    labels: int = 1  # How many columns, from the left, hold text; the rest hold numbers.
    notes: list[str] = field(default_factory=list)
    terms: str = ""  # Under which it holds. LaTeX has them in the caption.
    label: str = ""  # For LaTeX's references.

    @property
    def footnotes(self) -> list[str]:
        return [self.terms] * bool(self.terms) + self.notes

    def without_colours(self) -> "Table":
        if not any(cell.colours for row in self.rows for cell in row):
            return self
        kept = [n for n in range(len(self.headers)) if not any(row[n].colours for row in self.rows)]
        rows = [[row[n] for n in kept] for row in self.rows]
        labels = sum(n < self.labels for n in kept)
        return replace(self, headers=[self.headers[n] for n in kept], rows=rows, labels=labels)


def number(value: float | None, digits: int = 4) -> str:
    """With this many significant digits, but whole numbers in full."""
    if value is None or not math.isfinite(value):
        return "-"
    if value == 0:
        return "0"
    magnitude = math.floor(math.log10(abs(float(f"{value:.{digits}g}"))))
    if not -4 <= magnitude < 7:
        return f"{value:.{min(digits, 2) - 1}e}"
    return f"{value:.{max(0, digits - 1 - magnitude)}f}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    return f"{seconds * 1000:.0f} ms" if seconds < 0.9995 else f"{seconds:.1f} s"
