"""Tables as plain text, Markdown and LaTeX. Users' text stays text in each."""

import re
import unicodedata
from collections.abc import Sequence

from rich.cells import cell_len

from glscluster.reports.tables import Cell, Table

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
        widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
        lines = [table.title] if table.title else []
        for row in rows if table.rows else ():
            padded = []
            for column, (text, width) in enumerate(zip(row, widths, strict=True)):
                gap = " " * (width - cell_len(text))
                padded.append(text + gap if column < table.labels else gap + text)
            lines.append("  ".join(padded).rstrip())
        parts.append("\n".join(lines + table.footnotes) + "\n")
    return "\n".join(parts)


def as_markdown(tables: Sequence[Table]) -> str:
    """Return `tables` in GitHub's Markdown."""

    def text(cell: Cell | str) -> str:
        escaped = re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", str(cell))
        return f"**{escaped}**" if isinstance(cell, Cell) and cell.best else escaped

    parts = []
    for table in map(Table.without_colours, tables):
        rule = [":--" if n < table.labels else "--:" for n in range(len(table.headers))]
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
    floats = []
    for table in map(Table.without_colours, tables):
        for first in range(0, max(len(table.rows), 1), MAX_ROWS_PER_FLOAT):
            lines = [r"\begin{table}[htbp]", r"\centering"]
            if table.title:
                caption = f"{table.title} (continued)" if first else table.title
                if table.terms:
                    caption += f". {table.terms}"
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
    def line(row: Sequence[Cell | str]) -> str:
        texts = (
            rf"\textbf{{{_latex(cell)}}}" if isinstance(cell, Cell) and cell.best else _latex(cell)
            for cell in row
        )
        return " & ".join(texts) + r" \\"

    columns = "l" * table.labels + "r" * (len(table.headers) - table.labels)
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
