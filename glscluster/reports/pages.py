"""Self-contained HTML pages, with line charts in SVG. The templates escape all text."""

import functools
import math
from collections.abc import Container, Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from glscluster.errors import OutputError, printable
from glscluster.files import check_target, marked
from glscluster.reports.image_tables import ReportLayout, Summary, name_of
from glscluster.reports.tables import Table, number
from glscluster.version import __version__

PAGE_MARK = '<meta name="generator" content="glscluster'
CHART_WIDTH = 560
CHART_HEIGHT = 220
MAX_X_TICKS = 13
MAX_TICK_LETTERS = 80  # In all, which is as many as fit across.


class Line(NamedTuple):
    """One cluster's line."""

    name: str
    colour: str
    points: str  # As SVG spells them.


class Chart(NamedTuple):
    """All that the template needs to draw a line chart."""

    caption: str
    lines: list[Line]
    x_ticks: list[tuple[float, str]]  # Each one's place, and its text.
    y_ticks: list[tuple[float, str]]
    size: tuple[int, int] = CHART_WIDTH, CHART_HEIGHT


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
        return round(CHART_WIDTH * position / max(1, len(names) - 1), 1)

    def y(value: float) -> float:
        return round(CHART_HEIGHT * (ticks[-1] - value) / (ticks[-1] - ticks[0]), 1)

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


def check_page_target(path: Path, title: str, inputs: Container[Hashable], *, force: bool) -> None:
    """Call `check_target` for a report. Another `title` marks that of another command."""
    check_target(path, marked(PAGE_MARK), inputs, force=force)
    if not force and path.exists() and not marked(f"<title>{title}</title>")(path):
        raise OutputError(
            f"{printable(path)} is another command's report; "
            "choose another name, or replace it with `force=True`"
        )


def batch_page(
    layout: ReportLayout, summaries: Sequence[Summary], previews: Mapping[str, tuple[str, str]]
) -> str:
    """Return the report of a batch's `summaries`, with two `previews` for each image's name."""
    done = [each for each in summaries if "error" not in each]
    is_several = len(done) > 1
    images = [
        {
            "name": name_of(each),
            "previews": zip(previews[name_of(each)], layout.captions, strict=True),
            "tables": layout.tables([each]),
            "chart": spectra(each),
        }
        for each in done
    ]
    return render(
        "batch.html",
        heading=layout.title,
        errors={name_of(each): each["error"] for each in summaries if "error" in each},
        overview=layout.tables(done) if is_several else [],
        trend=layout.chart(done) if is_several and layout.chart else None,
        review=layout.review(done) if is_several and layout.review else None,
        sizes=layout.sizes(done) if done and layout.sizes else None,
        images=images,
    )


def tables_as_html(tables: Sequence[Table]) -> str:
    """Return `tables` as a fragment of HTML, for a notebook."""
    return "".join(map(_environment().get_template("parts.html").module.table, tables))


def render(template: str, **values: Any) -> str:
    """Fill in the `template` of this name with these `values`."""
    page = _environment().get_template(template)
    return str(page.render(mark=PAGE_MARK, version=__version__, **values))


@functools.cache
def _environment() -> Any:
    """Return Jinja's environment for our templates."""
    import jinja2

    return jinja2.Environment(
        loader=jinja2.PackageLoader("glscluster.reports"),
        autoescape=True,
        trim_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
