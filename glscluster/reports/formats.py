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
ROWS_A_FLOAT = 36  # A float cannot break across pages.
FLOATS_AT_ONCE = 8  # LaTeX can hold back only so many.


def as_text(tables: Sequence[Table]) -> str:
    """Aligned columns that are never cut or wrapped."""
    parts = []
    for table in map(Table.without_colours, tables):
        rows = [
            table.headers,
            *([f"{'*' * cell.best}{cell}" for cell in row] for row in table.rows),
        ]
        widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
        lines = [table.title] if table.title else []
        for row in rows if table.rows else ():
            gaps = (" " * (width - cell_len(text)) for text, width in zip(row, widths, strict=True))
            padded = (
                text + gap if n < table.labels else gap + text
                for n, (text, gap) in enumerate(zip(row, gaps, strict=True))
            )
            lines.append("  ".join(padded).rstrip())
        parts.append("\n".join(lines + table.footnotes) + "\n")
    return "\n".join(parts)


def as_markdown(tables: Sequence[Table]) -> str:
    def text(cell: Cell | str) -> str:
        escaped = re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", str(cell))
        return f"**{escaped}**" if isinstance(cell, Cell) and cell.best else escaped

    parts = []
    for table in map(Table.without_colours, tables):
        rule = [":--" if n < table.labels else "--:" for n in range(len(table.headers))]
        rows = [map(text, table.headers), rule, *(map(text, row) for row in table.rows)]
        parts += [f"### {text(table.title)}"] if table.title else []
        parts += ["\n".join(f"| {' | '.join(row)} |" for row in rows)] if table.rows else []
        parts += map(text, table.footnotes)
    return "\n\n".join(parts) + "\n"


def as_latex(tables: Sequence[Table]) -> str:
    """Floats for a document that loads booktabs and graphicx."""
    return "\n".join(_floats(tables))


def _floats(tables: Sequence[Table]) -> list[str]:
    floats = []
    for table in map(Table.without_colours, tables):
        for first in range(0, max(len(table.rows), 1), ROWS_A_FLOAT):
            lines = [r"\begin{table}[htbp]", r"\centering"]
            if table.title:
                caption = (
                    table.title
                    + " (continued)" * bool(first)
                    + f". {table.terms}" * bool(table.terms)
                )
                lines.append(rf"\caption{{{_latex(caption)}}}")
            if table.label and not first:
                lines.append(rf"\label{{tab:{table.label.replace('_', '-')}}}")
            if table.rows:
                lines += _tabular(table, table.rows[first : first + ROWS_A_FLOAT])
            lines += (rf"\par\smallskip{{\footnotesize {_latex(note)}}}" for note in table.notes)
            floats.append("\n".join([*lines, r"\end{table}"]) + "\n")
    return floats


def as_latex_document(tables: Sequence[Table]) -> str:
    floats = _floats(tables)
    pages = (
        floats[first : first + FLOATS_AT_ONCE] for first in range(0, len(floats), FLOATS_AT_ONCE)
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
    """pdfLaTeX stops at a letter that its fonts lack, so those are given as code points."""

    def letter(char: str) -> str:
        if char in LATEX_ESCAPES:
            return LATEX_ESCAPES[char]
        is_latin = char < "\u017f" and char not in "ĦħĸĿŀŉŦŧ"
        return char if is_latin else f"{{[}}U+{ord(char):04X}{{]}}"

    text = str(content)
    if not re.search(r"[^0-9. ±]", text):  # Most cells, of which there may be millions.
        return text.replace("±", LATEX_ESCAPES["±"])
    return "".join(map(letter, unicodedata.normalize("NFC", text))).replace("--", "-{}-")
