"""The tables that a command makes from its JSON objects, one for each image."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from glscluster.errors import printable
from glscluster.measures.formulas import title
from glscluster.reports.csv_files import summaries_csv
from glscluster.reports.tables import Cell, Table, duration, number

if TYPE_CHECKING:
    from glscluster.reports.pages import Chart

Summary = Mapping[str, Any]
Cluster = Mapping[str, Any]

SHOWN_MEASURES = ("mse", "psnr", "cf1", "cf2", "cf3", "db", "ssim", "fsim")
MAX_SHOWN_BANDS = 13
AREA_UNITS = {"m2": {"m²": 1.0, "ha": 1e4}, "um2": {"µm²": 1.0, "mm²": 1e6}}


def name_of(summary: Summary) -> str:
    """Return the name of the image in `summary`, with its page unless that is the first."""
    page = summary.get("page") or 1
    return f"{summary['image']}, page {page}" if page > 1 else summary["image"]


def share(cluster: Cluster) -> str:
    """Return the fraction of `cluster` in per cent, or a dash for a background."""
    return "-" if cluster["fraction"] is None else f"{cluster['fraction']:.1%}"


def bar_of(summary: Summary) -> Cell:
    """Return a bar of the colours in `summary`, each as long as its share of the pixels."""
    pixels = sum(cluster["pixels"] for cluster in summary["clusters"])
    return Cell(colours=tuple((c["hex"], c["pixels"] / pixels) for c in summary["clusters"]))


def band_headers(summary: Summary) -> list[str]:
    """Return a header for each band in `summary`: its name, its number, or R, G and B."""
    if summary.get("band_names"):
        return [printable(name) for name in summary["band_names"]]
    return [f"Band {band}" for band in summary.get("bands", ())] or ["R", "G", "B"]


def area_unit_for(clusters: Sequence[Cluster]) -> tuple[str, float]:
    """Return the name and size of the largest unit that these `clusters` together have ten of."""
    total = sum(cluster["area"] for cluster in clusters)
    smallest, *larger = AREA_UNITS[clusters[0]["area_unit"]].items()
    return next(((name, size) for name, size in reversed(larger) if total >= 10 * size), smallest)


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

    bands = band_headers(summary)
    largest = max(abs(value) for cluster in clusters for value in cluster["center"])
    digits = 1 if largest > 2 else 4
    shown = [cluster.get(values) or cluster["center"] for cluster in clusters]
    for position, band in enumerate(bands if len(bands) <= MAX_SHOWN_BANDS else ()):
        columns.append((band, [Cell(f"{each[position]:.{digits}f}") for each in shown]))
    if "alpha" in clusters[0]:
        columns.append(("Alpha", [Cell(f"{cluster['alpha']:.0f}") for cluster in clusters]))
    columns.append(("Pixels", [Cell(f"{cluster['pixels']:,}") for cluster in clusters]))
    columns.append(("Share", [Cell(share(cluster)) for cluster in clusters]))
    if clusters[0].get("area") is not None:
        unit, size = area_unit_for(clusters)
        columns.append((f"Area, {unit}", [Cell(number(c["area"] / size)) for c in clusters]))
    for key in ("objects", "debris"):
        if key in clusters[0]:
            counts = (cluster.get(key) for cluster in clusters)
            columns.append((key.title(), [Cell("-" if n is None else f"{n:,}") for n in counts]))

    heading = name_of(summary)
    if "output" in summary:
        heading += f" -> {summary['output']}"
    notes = []
    if summary["excluded_pixels"]:
        notes.append(f"{summary['excluded_pixels']:,} pixels are excluded.")
    return Table.of_columns(heading, columns, labels, notes)


def measures_table(summaries: Sequence[Summary], *, bars: bool = False) -> Table:
    """Return a row for each of the `summaries`, or two if it was measured before k-means too.

    With `bars`, each image's colours are shown.
    """
    has_stages = any("search" in summary for summary in summaries)
    measures = [m for m in SHOWN_MEASURES if any(m in each["metrics"] for each in summaries)]
    labels = ["Image"]
    if has_stages:
        labels.append("After")
    if bars:
        labels.append("Colours")

    rows = []
    for summary in summaries:
        for stage, key in (("search", "search"), ("k-means", "metrics")):
            if key not in summary:
                continue
            row = [Cell(name_of(summary))]
            if has_stages:
                row.append(Cell(stage))
            if bars:
                row.append(bar_of(summary) if "clusters" in summary else Cell())
            row.append(Cell(str(summary["k"])))
            row += [Cell(number(summary[key].get(name))) for name in measures]
            row.append(Cell(duration(summary["seconds"]) if key == "metrics" else ""))
            rows.append(row)
    return Table("", [*labels, "k", *map(title, measures), "Time"], rows, len(labels))


def palette_tables(summaries: Sequence[Summary], extra_rows: Sequence[Summary] = ()) -> list[Table]:
    """Return the colours of one image, or any palette that several share, and then the measures.

    `extra_rows`, such as means, follow the measures of the `summaries`.
    """
    if len(summaries) == 1:
        return [colours_table(summaries[0]), measures_table([*summaries, *extra_rows])]
    tables = []
    if len({summary["palette_id"] for summary in summaries}) == 1:
        tables.append(colours_table(totals(summaries, "The palette")))
    return [*tables, measures_table([*summaries, *extra_rows], bars=True)]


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


class Layout(NamedTuple):
    """A command's tables and charts. Each function takes the objects of its JSON.

    Attributes
    ----------
    title
        The report's.
    captions
        Those of an image's two previews.
    tables
        For one image, or for several. It is given none that failed.
    chart
        Shown in a report of several images.
    review
        A table that follows that chart.
    csv
        What `--format csv` prints.
    sizes
        Gives a table and a chart of the objects, if there are any, for a report.
    """

    title: str
    captions: tuple[str, str]
    tables: Callable[[Sequence[Summary]], list[Table]]
    chart: "Callable[[Sequence[Summary]], Chart | None] | None" = None
    review: Callable[[Sequence[Summary]], Table] | None = None
    csv: Callable[[Sequence[Summary]], str] = summaries_csv
    sizes: "Callable[[Sequence[Summary]], tuple[Table, Chart] | None] | None" = None

    def tables_of(self, summaries: Sequence[Summary]) -> list[Table]:
        """Return the tables of those `summaries` that did not fail."""
        done = [summary for summary in summaries if "error" not in summary]
        return self.tables(done) if done else []
