"""A table of cells, and its forms in plain text, Markdown and LaTeX."""

import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple


class Cell(NamedTuple):
    """One value in a table."""

    text: str = ""
    deviation: str = ""  # Shown after a plus-minus sign, or beneath where space is short.
    best: bool = False  # Shown in bold, or with a star.
    colours: tuple[tuple[str, float], ...] = ()  # A bar of hex colours, each with its share.

    def __str__(self) -> str:
        return f"{self.text} ± {self.deviation}" if self.deviation else self.text


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """Rows of cells, under a title and a header for each column."""

    title: str
    headers: list[str]
    rows: list[list[Cell]]
    text_columns: int = 1  # So many, from the left, hold text; the rest hold numbers.
    notes: list[str] = field(default_factory=list)
    settings: str = ""  # Those of the study that it is from. LaTeX has them in the caption.
    label: str = ""  # For LaTeX's references.

    @classmethod
    def of_columns(
        cls,
        title: str,
        columns: Sequence[tuple[str, Sequence[Cell]]],
        text_columns: int = 1,
        notes: Sequence[str] = (),
    ) -> "Table":
        """Make a table from the header and the cells of each of its `columns`."""
        rows = [list(row) for row in zip(*(cells for _, cells in columns), strict=True)]
        return cls(title, [header for header, _ in columns], rows, text_columns, list(notes))

    @property
    def footnotes(self) -> list[str]:
        """The settings, if there are any, and the notes."""
        return [self.settings, *self.notes] if self.settings else self.notes

    def without_colours(self) -> "Table":
        """Return the table without its columns of swatches and bars."""
        if not any(cell.colours for row in self.rows for cell in row):
            return self
        kept = [n for n in range(len(self.headers)) if not any(row[n].colours for row in self.rows)]
        rows = [[row[n] for n in kept] for row in self.rows]
        text_columns = sum(n < self.text_columns for n in kept)
        return replace(
            self, headers=[self.headers[n] for n in kept], rows=rows, text_columns=text_columns
        )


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


LATEX_ESCAPES = {letter: f"\\{letter}" for letter in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "`": r"\textasciigrave{}",
    "±": r"$\pm$",
}
MAX_ROWS_PER_FLOAT = 36  # A float cannot break across pages.
MAX_PENDING_FLOATS = 8  # LaTeX can hold back only so many.


def as_text(tables: Sequence[Table]) -> str:
    """Return `tables` as aligned columns that are never cut or wrapped."""
    parts = []
    for table in map(Table.without_colours, tables):
        rows = [table.headers]
        rows += [[f"*{cell}" if cell.best else str(cell) for cell in row] for row in table.rows]
        widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
        lines = [table.title] if table.title else []
        for row in rows if table.rows else ():
            padded = []
            for column, (text, width) in enumerate(zip(row, widths, strict=True)):
                gap = " " * (width - _width(text))
                padded.append(text + gap if column < table.text_columns else gap + text)
            lines.append("  ".join(padded).rstrip())
        parts.append("\n".join(lines + table.footnotes) + "\n")
    return "\n".join(parts)


def _width(text: str) -> int:
    """Return how many columns of a terminal `text` takes."""
    if text.isascii():  # The usual case, which need not wait for the import.
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def as_markdown(tables: Sequence[Table]) -> str:
    """Return `tables` in GitHub's Markdown."""

    def text(cell: Cell | str) -> str:
        escaped = re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", str(cell))
        return f"**{escaped}**" if isinstance(cell, Cell) and cell.best else escaped

    parts = []
    for table in map(Table.without_colours, tables):
        rule = [":--" if n < table.text_columns else "--:" for n in range(len(table.headers))]
        rows = [map(text, table.headers), rule, *(map(text, row) for row in table.rows)]
        if table.title:
            parts.append(f"### {text(table.title)}")
        if table.rows:
            parts.append("\n".join(f"| {' | '.join(row)} |" for row in rows))
        parts += map(text, table.footnotes)
    return "\n\n".join(parts) + "\n"


def as_latex(tables: Sequence[Table]) -> str:
    """Return `tables` as floats for a document that loads booktabs and graphicx."""
    return "\n".join(_floats(tables))


def _floats(tables: Sequence[Table]) -> list[str]:
    """Return a LaTeX float for each table, or several for a long one."""
    floats = []
    for table in map(Table.without_colours, tables):
        for first in range(0, max(len(table.rows), 1), MAX_ROWS_PER_FLOAT):
            lines = [r"\begin{table}[htbp]", r"\centering"]
            if table.title:
                caption = f"{table.title} (continued)" if first else table.title
                if table.settings:
                    caption += f". {table.settings}"
                lines.append(rf"\caption{{{_latex(caption)}}}")
            if table.label and not first:
                lines.append(rf"\label{{tab:{table.label.replace('_', '-')}}}")
            if table.rows:
                lines += _tabular(table, table.rows[first : first + MAX_ROWS_PER_FLOAT])
            lines += (rf"\par\smallskip{{\footnotesize {_latex(note)}}}" for note in table.notes)
            floats.append("\n".join([*lines, r"\end{table}"]) + "\n")
    return floats


def as_latex_document(tables: Sequence[Table]) -> str:
    """Return `tables` as a whole LaTeX document."""
    floats = _floats(tables)
    pages = (
        floats[first : first + MAX_PENDING_FLOATS]
        for first in range(0, len(floats), MAX_PENDING_FLOATS)
    )
    body = "\\clearpage\n".join(map("\n".join, pages))
    return (
        "\\documentclass{article}\n\\usepackage[T1]{fontenc}\n\\usepackage[margin=2cm]{geometry}\n"
        f"\\usepackage{{booktabs,graphicx}}\n\\begin{{document}}\n\n{body}\n\\end{{document}}\n"
    )


def _tabular(table: Table, rows: Sequence[Sequence[Cell]]) -> list[str]:
    """Return the lines of a tabular with these `rows`, which shrinks to the width of the page."""

    def line(row: Sequence[Cell | str]) -> str:
        texts = (
            rf"\textbf{{{_latex(cell)}}}" if isinstance(cell, Cell) and cell.best else _latex(cell)
            for cell in row
        )
        return " & ".join(texts) + r" \\"

    columns = "l" * table.text_columns + "r" * (len(table.headers) - table.text_columns)
    return [
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{columns}}}",
        r"\toprule",
        line(table.headers),
        r"\midrule",
        *map(line, rows),
        r"\bottomrule",
        r"\end{tabular}}",
    ]


def _latex(content: Cell | str) -> str:
    """Escape `content`, giving as code points the letters that pdfLaTeX's fonts lack."""

    def letter(char: str) -> str:
        if char in LATEX_ESCAPES:
            return LATEX_ESCAPES[char]
        is_latin = char < "\u017f" and char not in "ĦħĸĿŀŉŦŧ"
        return char if is_latin else f"{{[}}U+{ord(char):04X}{{]}}"

    text = str(content)
    if not re.search(r"[^0-9. ±]", text):  # Most cells, of which there may be millions.
        return text.replace("±", LATEX_ESCAPES["±"])
    return "".join(map(letter, unicodedata.normalize("NFC", text))).replace("--", "-{}-")
