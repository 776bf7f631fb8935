"""Tables, swatches and the progress bar on a terminal, with rich."""

import bisect
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from glscluster.reports.tables import Cell, Table

SWATCH_WIDTH = 4
BAR_WIDTH = 10
MIN_NAME_WIDTH = 14


def progress_bar() -> Any:
    """Return rich's display of progress, on standard error.

    The caller refreshes it: with a thread for that, the command could not fork its workers.
    """
    from rich import progress

    columns = progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeRemainingColumn()
    return progress.Progress(
        "{task.description}",
        *columns,
        console=Console(stderr=True),
        transient=True,
        auto_refresh=False,
    )


def draw_tables(tables: Sequence[Table]) -> None:
    """Print `tables` to fit the terminal, in colour where it has any."""
    console = Console(highlight=False, markup=False, emoji=False)
    has_colour = console.color_system is not None and not console.no_color
    for position, table in enumerate(tables):
        if position:
            console.print()
        if table.title:
            console.print(table.title, style="bold")
        if table.rows:
            parts = _parts(table if has_colour else table.without_colours(), console.width)
            console.print(next(parts))
            for part in parts:
                console.print("", part)
        for note in table.footnotes:
            console.print(note, style="dim")


def _parts(table: Table, width: int) -> Iterator[RichTable]:
    """Yield a table in as many parts as it takes for no number to be cut.

    rich folds the names to fit, but would then cut the numbers. So where they are too wide, each
    cell is stacked on several lines, and then the columns are dealt out, each part with the names.
    """
    labels = list(range(table.labels))
    for stacked in (False, True):
        rows = [
            [_text(c, stacked and n not in labels) for n, c in enumerate(r)] for r in table.rows
        ]
        widths = [_width(column) for column in zip(table.headers, *rows, strict=True)]
        room = width - sum(min(widths[n], MIN_NAME_WIDTH) for n in labels)
        if sum(widths[table.labels :]) <= room:
            break

    parts: list[list[int]] = [[]]
    for column in range(table.labels, len(widths)):
        if parts[-1] and sum(widths[n] for n in [*parts[-1], column]) > room:
            parts.append([])
        parts[-1].append(column)
    gap = 1 if sum(widths) + len(widths) <= width else 0
    for part in parts:
        drawn = RichTable(
            box=box.SIMPLE_HEAD, show_edge=False, padding=(0, gap, 0, 0), pad_edge=False
        )
        for n in labels:
            drawn.add_column(Text(table.headers[n]), overflow="fold")
        for n in part:
            drawn.add_column(Text(table.headers[n]), justify="right", no_wrap=True)
        for row in rows:
            drawn.add_row(*(row[n] for n in labels + part))
        yield drawn


def _width(column: Sequence[str | Text]) -> int:
    """Return that of the longest line in `column`, with the gap after it."""
    return 1 + max(cell_len(line) for text in column for line in str(text).split("\n"))


def _text(cell: Cell, stacked: bool) -> Text:
    if cell.colours:
        width = SWATCH_WIDTH if len(cell.colours) == 1 else BAR_WIDTH
        ends = list(itertools.accumulate(share for _, share in cell.colours))
        places = (bisect.bisect(ends, ends[-1] * (n + 0.5) / width) for n in range(width))
        return Text.assemble(*(("█", cell.colours[place][0]) for place in places))
    shown = cell.text.replace(" ", "\n") if stacked and cell.text.count(" ") > 1 else cell.text
    text = Text.assemble((f"*{shown}", "bold")) if cell.best else Text(shown)
    if cell.deviation:
        text.append(f"\n±{cell.deviation}" if stacked else f" ± {cell.deviation}", "dim")
    return text
