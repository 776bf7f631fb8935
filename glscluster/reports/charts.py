"""Small line charts for pages, which a template draws as SVG with no plotting library."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from glscluster.reports.tables import number

WIDTH, HEIGHT = 560, 220


class Line(NamedTuple):
    name: str
    colour: str
    points: str  # As SVG spells them.


class Chart(NamedTuple):
    caption: str
    lines: list[Line]
    across: list[tuple[float, str]]  # Ticks: each one's place, and its text.
    down: list[tuple[float, str]]
    size: tuple[int, int] = WIDTH, HEIGHT


def spectra(summary: Mapping[str, Any]) -> Chart | None:
    """For an image of more than three bands."""
    if "bands" not in summary:
        return None
    series = [(cluster, cluster["center"]) for cluster in summary["clusters"]]
    return chart("Each cluster's centre, by band", list(map(str, summary["bands"])), series)


def chart(
    caption: str, names: Sequence[str], series: Sequence[tuple[Mapping[str, Any], Sequence[float]]]
) -> Chart:
    """A line for each cluster, through its value at each of the `names`."""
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
    across = [(x(position), name) for position, name in enumerate(names)]
    down = [(y(tick), f"{float(number(tick, 6)):g}") for tick in ticks]
    return Chart(caption, lines, across[:: math.ceil(len(names) / 13)], down)


def _round_ticks(low: float, high: float) -> list[float]:
    span = (high - low) or abs(high) or 1.0
    power = 10 ** math.floor(math.log10(span / 5))
    step = next(each * power for each in (1, 2, 5, 10) if span / (each * power) <= 6)
    first = math.floor(low / step)
    return [step * n for n in range(first, max(first + 1, math.ceil(high / step)) + 1)]
