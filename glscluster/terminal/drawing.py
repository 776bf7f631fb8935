"""Tables, swatches and the progress bar on a terminal, with rich."""

import bisect
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.measure import measure_renderables
from rich.table import Column
from rich.table import Table as RichTable
from rich.text import Text

from glscluster.reports.tables import Cell, Table

SWATCH_WIDTH = 4
BAR_WIDTH = 10
MIN_NAME_WIDTH = 14
MIN_WRAP_WIDTH = 6  # So "250 ms" stays on one line.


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
            first, *others = _parts(table if has_colour else table.without_colours(), console)
            console.print(first)
            for part in others:
                console.print("", part)
        for note in table.footnotes:
            console.print(note, style="dim")


def _parts(table: Table, console: Console) -> Iterator[RichTable]:
    """Yield a table in as many parts as it takes for no number to be cut, each with the names.

    rich folds the names and wraps the other cells to fit, but would then cut the numbers.
    """
    rows = [list(map(Text, table.headers)), *(list(map(_text, row)) for row in table.rows)]
    sizes = [
        measure_renderables(console, console.options, each) for each in zip(*rows, strict=True)
    ]
    names = range(table.text_columns)
    numbers = range(table.text_columns, len(sizes))
    room = console.width - sum(min(sizes[n].maximum, MIN_NAME_WIDTH) + 1 for n in names)
    widths = [size.maximum for size in sizes]
    if sum(widths[n] + 1 for n in numbers) > room:
        widths = [max(size.minimum, min(size.maximum, MIN_WRAP_WIDTH)) for size in sizes]
    is_roomy = sum(size.maximum + 2 for size in sizes) <= console.width

    parts: list[list[int]] = [[]]
    for column in numbers:
        if parts[-1] and sum(widths[n] + 1 for n in [*parts[-1], column]) > room:
            parts.append([])
        parts[-1].append(column)
    for part in parts:
        drawn = RichTable(
            *(Column(rows[0][n], overflow="fold") for n in names),
            *(Column(rows[0][n], justify="right", width=widths[n]) for n in part),
            box=box.SIMPLE_HEAD,
            show_edge=False,
            padding=(0, 1 if is_roomy else 0, 0, 0),
            pad_edge=False,
        )
        for row in rows[1:]:
            drawn.add_row(*(row[n] for n in [*names, *part]))
        yield drawn


def _text(cell: Cell) -> Text:
    """Return a cell as styled text. Its colours become blocks, as many as each one's share."""
    if cell.colours:
        width = SWATCH_WIDTH if len(cell.colours) == 1 else BAR_WIDTH
        ends = list(itertools.accumulate(share for _, share in cell.colours))
        places = (bisect.bisect(ends, ends[-1] * (n + 0.5) / width) for n in range(width))
        return Text.assemble(*(("█", cell.colours[place][0]) for place in places))
    text = Text.assemble((f"*{cell.text}", "bold")) if cell.best else Text(cell.text)
    if cell.deviation:
        text.append(f" ±{cell.deviation}", "dim")
    return text
