"""The tables that a command makes from its JSON objects, one for each image."""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from glscluster.errors import printable
from glscluster.measures.formulas import SIMILARITIES, title
from glscluster.reports.csv_files import summaries_csv
from glscluster.reports.tables import Cell, Table, counted, duration, number

if TYPE_CHECKING:
    from glscluster.reports.pages import Chart

Summary = Mapping[str, Any]
Cluster = Mapping[str, Any]

SHOWN_MEASURES = ("mse", "psnr", "cf1", "cf2", "cf3", "db", *SIMILARITIES)
MAX_SHOWN_BANDS = 13
MAX_DECIMALS = 9
AREA_UNITS = {"m2": {"m²": 1.0, "ha": 1e4, "km²": 1e6}, "um2": {"µm²": 1.0, "mm²": 1e6}}
MIN_TOTAL_IN_UNIT = {"ha": 10, "km²": 1000, "mm²": 10}  # Below this, a smaller unit is used.


class ReportLayout(NamedTuple):
    """How a command shows its results. Each function takes the objects of its JSON."""

    title: str  # The report's.
    captions: tuple[str, str]  # Those of an image's two previews.
    tables: Callable[[Sequence[Summary]], list[Table]]  # It is given no image that failed.
    chart: "Callable[[Sequence[Summary]], Chart | None] | None" = None  # For a report of several,
    review: Callable[[Sequence[Summary]], Table] | None = None  # and a table that follows it.
    csv: Callable[[Sequence[Summary]], str] = summaries_csv  # What `--format csv` prints.
    sizes: "Callable[[Sequence[Summary]], tuple[Table, Chart] | None] | None" = None  # Of objects.

    def tables_of(self, summaries: Sequence[Summary]) -> list[Table]:
        """Return the tables of those `summaries` that did not fail."""
        done = [summary for summary in summaries if "error" not in summary]
        return self.tables(done) if done else []


def name_of(summary: Summary) -> str:
    """Return the name of the image in `summary`, with its page unless that is the first."""
    page = summary.get("page") or 1
    return f"{summary['image']}, page {page}" if page > 1 else summary["image"]


def short_names(summaries: Sequence[Summary]) -> tuple[list[str], list[str]]:
    """Return the images' names for the rows of a table, and the table's notes on them.

    The folder that several share is left out, and said in a note. A first page is numbered too, if
    others of its file are listed.
    """
    images = [summary["image"] for summary in summaries]
    start = os.path.commonprefix(images) if len(set(images)) > 1 else ""  # noqa: RUF071
    folder = start[: start.rfind(os.sep) + 1]
    paged = {summary["image"] for summary in summaries if (summary.get("page") or 1) > 1}
    names = [
        f"{image}, page {summary.get('page') or 1}" if image in paged else image
        for image, summary in zip(images, summaries, strict=True)
    ]
    notes = [f"Names are within {folder}"] if folder else []
    return [name.removeprefix(folder) for name in names], notes


def share(cluster: Cluster) -> str:
    """Return the fraction of `cluster` in per cent, or a dash for a background."""
    return "-" if cluster["fraction"] is None else f"{cluster['fraction']:.1%}"


def bar_of(summary: Summary) -> Cell:
    """Return a bar of the colours in `summary`, each as long as its share of the pixels."""
    pixels = sum(cluster["pixels"] for cluster in summary["clusters"])
    return Cell(colours=tuple((c["hex"], c["pixels"] / pixels) for c in summary["clusters"]))


def area_format(clusters: Sequence[Cluster]) -> tuple[str, Callable[[Cluster], str]]:
    """Return a unit that suits all these `clusters`, and a function that spells an area in it."""
    areas = [cluster["area"] for cluster in clusters]
    units = AREA_UNITS[clusters[0]["area_unit"]]
    total = sum(areas)
    *_, unit = (name for name in units if total >= MIN_TOTAL_IN_UNIT.get(name, 0) * units[name])
    largest = max(areas) / units[unit]
    smallest = min(filter(None, areas), default=0) / units[unit]
    decimals = max(_decimals_for(largest, digits=4), _decimals_for(smallest, digits=1))
    return unit, lambda cluster: f"{cluster['area'] / units[unit]:,.{decimals}f}"


def _decimals_for(value: float, digits: int) -> int:
    """Return how many decimals show this many significant `digits` of a positive `value`."""
    if not 0 < value < math.inf:
        return 0
    return min(max(digits - 1 - math.floor(math.log10(value)), 0), MAX_DECIMALS)


def _band_columns(summary: Summary, values: str) -> list[tuple[str, list[Cell]]]:
    """Return a column for each band, with each cluster's "center" or "mean", as `values` says."""
    rows = [cluster.get(values) or cluster["center"] for cluster in summary["clusters"]]
    if summary.get("band_names"):
        headers = [printable(name) for name in summary["band_names"]]
    elif summary.get("bands"):
        headers = [f"Band {band}" for band in summary["bands"]]
    elif all(len(set(row)) == 1 for row in rows):  # One band is held as three equal ones.
        headers = ["Value"]
    else:
        headers = ["R", "G", "B"]
    if len(headers) > MAX_SHOWN_BANDS:
        return []
    # By the median, since one centre may sit on an undeclared no-data value such as -9999.
    sizes = sorted(max(map(abs, row)) for row in rows)
    typical = next((size for size in sizes[(len(sizes) - 1) // 2 :] if size), 0)
    decimals = 1 if typical > 2 else max(4, _decimals_for(typical, digits=3))
    return [
        (header, [Cell(f"{row[band]:.{decimals}f}") for row in rows])
        for band, header in enumerate(headers)
    ]


def colours_table(summary: Summary, noun: str = "Cluster", values: str = "center") -> Table:
    """Return a row for each cluster in `summary`, under this `noun`.

    `values` says what to show for each band: its "center" or its "mean".
    """
    clusters = summary["clusters"]
    columns = [
        (noun, [Cell(str(cluster["index"])) for cluster in clusters]),
        ("", [Cell(colours=((cluster["hex"], 1.0),)) for cluster in clusters]),
        ("Hex", [Cell(cluster["hex"]) for cluster in clusters]),
    ]
    if any(cluster["name"] for cluster in clusters):
        columns.append(("Name", [Cell(cluster["name"]) for cluster in clusters]))
    labels = len(columns)

    columns += _band_columns(summary, values)
    if "alpha" in clusters[0]:
        columns.append(("Alpha", [Cell(f"{cluster['alpha']:.0f}") for cluster in clusters]))
    columns.append(("Pixels", [Cell(f"{cluster['pixels']:,}") for cluster in clusters]))
    columns.append(("Share", [Cell(share(cluster)) for cluster in clusters]))
    if clusters[0].get("area") is not None:
        unit, spell = area_format(clusters)
        columns.append((f"Area, {unit}", [Cell(spell(cluster)) for cluster in clusters]))
    for key in ("objects", "debris"):
        if key in clusters[0]:
            counts = (cluster.get(key) for cluster in clusters)
            columns.append((key.title(), [Cell("-" if n is None else f"{n:,}") for n in counts]))

    heading = name_of(summary)
    if "output" in summary:
        heading += f" -> {summary['output']}"
    notes = []
    if summary["excluded_pixels"]:
        notes.append(f"Excluded: {counted(summary['excluded_pixels'], 'pixel')}.")
    return Table.of_columns(heading, columns, labels, notes)


def _measures_table(images: Sequence[Summary], extra_rows: Sequence[Summary]) -> Table:
    """Return a row for each image, or two if it was measured before k-means too.

    The `extra_rows` follow. Several images each get a bar of their colours.
    """
    names, notes = short_names(images)
    names += map(name_of, extra_rows)
    summaries = [*images, *extra_rows]
    bars = len(images) > 1
    has_stages = any("search" in summary for summary in summaries)
    measures = [m for m in SHOWN_MEASURES if any(m in each["metrics"] for each in summaries)]
    labels = ["Image"]
    if has_stages:
        labels.append("After")
    if bars:
        labels.append("Colours")

    rows = []
    for image, summary in zip(names, summaries, strict=True):
        for stage, key in (("search", "search"), ("k-means", "metrics")):
            if key not in summary:
                continue
            row = [Cell(image)]
            if has_stages:
                row.append(Cell(stage))
            if bars:
                row.append(bar_of(summary) if "clusters" in summary else Cell())
            row.append(Cell(str(summary["k"])))
            row += [Cell(number(summary[key].get(name))) for name in measures]
            row.append(Cell(duration(summary["seconds"]) if key == "metrics" else ""))
            rows.append(row)
    return Table("", [*labels, "k", *map(title, measures), "Time"], rows, len(labels), notes)


def palette_tables(summaries: Sequence[Summary], extra_rows: Sequence[Summary] = ()) -> list[Table]:
    """Return the colours of one image, or any palette that several share, and then the measures.

    `extra_rows`, such as means, follow the measures of the `summaries`.
    """
    tables = []
    if len(summaries) == 1:
        tables.append(colours_table(summaries[0]))
    elif len({summary["palette_id"] for summary in summaries}) == 1:
        tables.append(colours_table(totals(summaries, "The palette")))
    return [*tables, _measures_table(summaries, extra_rows)]


def totals(summaries: Sequence[Summary], subject: str) -> Summary:
    """Add up `summaries` that share their clusters, under a title that starts with `subject`.

    Areas are left out if their units differ, or if some images cover the same ground.
    """
    first = summaries[0]
    units = {summary["clusters"][0].get("area_unit") for summary in summaries}
    areas_add_up = len(units) == 1 and not any(each.get("shares_grid") for each in summaries)
    clusters = [dict(cluster) for cluster in first["clusters"]]
    for position, cluster in enumerate(clusters):
        if not areas_add_up:
            cluster["area"] = None
        for key in ("pixels", "area", "objects", "debris"):
            if cluster.get(key) is not None:
                cluster[key] = sum(
                    summary["clusters"][position].get(key, 0) for summary in summaries
                )
    foreground = [cluster for cluster in clusters if cluster["fraction"] is not None]
    pixels = sum(cluster["pixels"] for cluster in foreground)
    for cluster in foreground:
        cluster["fraction"] = cluster["pixels"] / max(pixels, 1)
    names_agree = all(each.get("band_names") == first.get("band_names") for each in summaries)
    return {
        "image": f"{subject}, over all {len(summaries)} images",
        "bands": first.get("bands", ()),
        "band_names": first.get("band_names") if names_agree else None,
        "excluded_pixels": sum(summary["excluded_pixels"] for summary in summaries),
        "clusters": clusters,
    }
