"""Tables, swatches and the progress bar on a terminal, with rich."""

import bisect
import dataclasses
import itertools
import os
from collections.abc import Sequence
from pathlib import PurePath
from typing import Any

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from glscluster.reports.tables import Cell, Table

SWATCH_WIDTH, BAR_WIDTH = 4, 10
LEAST_NAME_WIDTH = 12


def progress_bar() -> Any:
    from rich import progress

    columns = progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeRemainingColumn()
    return progress.Progress(
        "{task.description}", *columns, console=Console(stderr=True), transient=True
    )


def draw_tables(tables: Sequence[Table]) -> None:
    console = Console(highlight=False, markup=False, emoji=False)
    has_colour = console.color_system is not None and not console.no_color
    for position, table in enumerate(tables):
        table = table if has_colour else table.without_colours()
        if position:
            console.print()
        if table.title:
            console.print(table.title, style="bold")
        for heading, part in _narrowed(table, console.width) if table.rows else ():
            if heading:
                console.print(heading, style="italic")
            for number, drawn in enumerate(_fitted(part, console.width)):
                if number:
                    console.print()
                console.print(drawn)
        for note in table.footnotes:
            console.print(note, style="dim")


def _layout(table: Table, *, stacked: bool) -> tuple[list[list[Text]], list[int]]:
    """The cells, and each column's width with the gap after it."""
    rows = [
        [_text(cell, stacked and n >= table.labels) for n, cell in enumerate(row)]
        for row in table.rows
    ]
    columns = zip(table.headers, *([text.plain for text in row] for row in rows), strict=True)
    return rows, [
        1 + max(cell_len(line) for text in column for line in text.split("\n"))
        for column in columns
    ]


def _narrowed(table: Table, width: int) -> list[tuple[str, Table]]:
    """Where a table is too wide, what its images' names have in common becomes a heading."""

    def fits(table: Table) -> bool:
        return sum(_layout(table, stacked=True)[1]) <= width

    if table.headers[0] != "Image" or fits(table):
        return [("", table)]
    names = list(dict.fromkeys(row[0].text for row in table.rows))
    if len(names) == 1 or len(names) < len(table.rows):
        return [
            (
                name,
                Table(
                    "",
                    table.headers[1:],
                    [row[1:] for row in table.rows if row[0].text == name],
                    table.labels - 1,
                ),
            )
            for name in names
        ]
    folder = next(
        (
            f"{up}{os.sep}"
            for up in PurePath(names[0]).parents
            if all(name.startswith(f"{up}{os.sep}") for name in names)
        ),
        "",
    )
    rows = [[Cell(row[0].text.removeprefix(folder)), *row[1:]] for row in table.rows]
    table = dataclasses.replace(table, rows=rows)
    return [(folder and f"In {folder}", table if fits(table) else table.without_colours())]


def _fitted(table: Table, width: int) -> list[RichTable]:
    """No number is ever cut: cells are stacked, then names folded, then the columns split."""
    rows, widths = _layout(table, stacked=False)
    if sum(widths) > width:
        rows, widths = _layout(table, stacked=True)
    for name in range(table.labels):
        if widths[name] > LEAST_NAME_WIDTH:
            widths[name] = max(LEAST_NAME_WIDTH, widths[name] - max(0, sum(widths) - width))

    labels = list(range(table.labels))
    parts: list[list[int]] = [[]]
    for n in range(table.labels, len(widths)):
        if parts[-1] and sum(widths[shown] for shown in [*labels, *parts[-1], n]) > width:
            parts.append([])
        parts[-1].append(n)
    roomy = len(parts) == 1 and sum(widths) + len(widths) <= width
    drawn = []
    for part in parts:
        rich = RichTable(
            box=box.SIMPLE_HEAD, show_edge=False, padding=(0, int(roomy), 0, 0), pad_edge=False
        )
        for n in labels + part:
            rich.add_column(
                Text(table.headers[n]),
                justify="left" if n < table.labels else "right",
                width=widths[n] - 1,
                overflow="fold",
            )
        for row in rows:
            rich.add_row(*(row[n] for n in labels + part))
        drawn.append(rich)
    return drawn


def _text(cell: Cell, stacked: bool) -> Text:
    if cell.colours:
        width = SWATCH_WIDTH if len(cell.colours) == 1 else BAR_WIDTH
        ends = list(itertools.accumulate(share for _, share in cell.colours))
        places = (bisect.bisect(ends, ends[-1] * (n + 0.5) / width) for n in range(width))
        return Text.assemble(*(("█", cell.colours[place][0]) for place in places))
    shown = cell.text.replace(" ", "\n") if stacked and cell.text.count(" ") > 1 else cell.text
    text = Text.assemble((f"{'*' * cell.best}{shown}", "bold" if cell.best else ""))
    if cell.deviation:
        text.append(f"\n±{cell.deviation}" if stacked else f" ± {cell.deviation}", "dim")
    return text
