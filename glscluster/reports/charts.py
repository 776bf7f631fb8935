"""Small line charts for pages, which a template draws as SVG with no plotting library."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from glscluster.errors import printable
from glscluster.reports.tables import number

WIDTH = 560
HEIGHT = 220
MAX_X_TICKS = 13
MAX_TICK_LETTERS = 80  # In all, which is as many as fit across.


class Line(NamedTuple):
    """One cluster's line."""

    name: str
    colour: str
    points: str  # As SVG spells them.


class Chart(NamedTuple):
    """All that the template needs to draw one."""

    caption: str
    lines: list[Line]
    x_ticks: list[tuple[float, str]]  # Each one's place, and its text.
    y_ticks: list[tuple[float, str]]
    size: tuple[int, int] = WIDTH, HEIGHT


def spectra(summary: Mapping[str, Any]) -> Chart | None:
    """Return each cluster's centre by band, if the image in `summary` has more than three."""
    if len(summary.get("bands", ())) <= 3:
        return None
    names = summary.get("band_names") or summary["bands"]
    series = [(cluster, cluster["center"]) for cluster in summary["clusters"]]
    return chart("Each cluster's centre, by band", list(map(printable, names)), series)


def chart(
    caption: str, names: Sequence[str], series: Sequence[tuple[Mapping[str, Any], Sequence[float]]]
) -> Chart:
    """Return a line for each cluster in `series`, through its value at each of the `names`."""
    ticks = _round_ticks(min(min(v) for _, v in series), max(max(v) for _, v in series))

    def x(position: int) -> float:
        return round(WIDTH * position / max(1, len(names) - 1), 1)

    def y(value: float) -> float:
        return round(HEIGHT * (ticks[-1] - value) / (ticks[-1] - ticks[0]), 1)

    lines = [
        Line(
            cluster["name"] or str(cluster["index"]),
            cluster["hex"],
            " ".join(f"{x(position)},{y(value)}" for position, value in enumerate(values)),
        )
        for cluster, values in series
    ]
    x_ticks = [(x(position), name) for position, name in enumerate(names)]
    y_ticks = [(y(tick), f"{float(number(tick, 6)):g}") for tick in ticks]
    room = min(MAX_X_TICKS, MAX_TICK_LETTERS / (1 + max(map(len, names))))
    return Chart(caption, lines, x_ticks[:: math.ceil(len(names) / room)], y_ticks)


def _round_ticks(low: float, high: float) -> list[float]:
    """Return about six round values that span `low` to `high`."""
    span = (high - low) or abs(high) or 1.0
    power = 10 ** math.floor(math.log10(span / 5))
    step = next(each * power for each in (1, 2, 5, 10) if span / (each * power) <= 6)
    first = math.floor(low / step)
    return [step * n for n in range(first, max(first + 1, math.ceil(high / step)) + 1)]
