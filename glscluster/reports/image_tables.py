"""The tables of `cluster` and `evaluate`, from the objects of their JSON."""

from collections.abc import Mapping, Sequence
from typing import Any

from glscluster.metrics.formulas import AGREEMENTS, title
from glscluster.reports.tables import Cell, Table, duration, number

Summary = Mapping[str, Any]

SHOWN_MEASURES = ("mse", "psnr", "cf1", "cf2", "cf3", "db")
MOST_SHOWN_BANDS = 13
AREA_UNITS = {"m2": {"m²": 1.0, "ha": 1e4}, "um2": {"µm²": 1.0, "mm²": 1e6}}
CENTRES_FROM = {
    "record": "Centres are those in the picture's record.",
    "means": "Centres are the cluster means.",
    "picture": "Centres are the picture's colours.",
}


def name_of(summary: Summary) -> str:
    page = summary.get("page")
    return summary["image"] + (f", page {page}" if page and page > 1 else "")


def colours_table(summary: Summary) -> Table:
    clusters = summary["clusters"]
    named = any(cluster["name"] for cluster in clusters)
    digits = 1 if max(abs(value) for cluster in clusters for value in cluster["center"]) > 2 else 4
    bands = [f"Band {band}" for band in summary.get("bands", ())] or ["R", "G", "B"]
    bands = bands if len(bands) <= MOST_SHOWN_BANDS else []
    has_alpha, (area_header, areas) = "alpha" in clusters[0], _areas(clusters)
    rows = [
        [
            Cell(str(cluster["index"])),
            Cell(colours=((cluster["hex"], 1.0),)),
            Cell(cluster["hex"]),
            *[Cell(cluster["name"])] * named,
            *(Cell(f"{value:.{digits}f}") for value in cluster["center"][: len(bands)]),
            *[Cell(f"{cluster.get('alpha', 0):.0f}")] * has_alpha,
            Cell(f"{cluster['pixels']:,}"),
            Cell(f"{cluster['fraction']:.1%}"),
            *areas[position : position + 1],
        ]
        for position, cluster in enumerate(clusters)
    ]
    headers = ["Cluster", "", "Hex", *["Name"] * named, *bands, *["Alpha"] * has_alpha]
    headers += ["Pixels", "Share", *area_header]
    heading = name_of(summary) + (f" -> {summary['output']}" if "output" in summary else "")
    notes = (
        [f"{summary['excluded_pixels']:,} pixels are excluded."]
        if summary["excluded_pixels"]
        else []
    )
    return Table(heading, headers, rows, 3 + named, notes)


def _areas(clusters: Sequence[Mapping[str, Any]]) -> tuple[list[str], list[Cell]]:
    """A header and cells, or none, in the largest unit that the image has ten of."""
    if clusters[0].get("area") is None:
        return [], []
    total, units = (
        sum(cluster["area"] for cluster in clusters),
        AREA_UNITS[clusters[0]["area_unit"]],
    )
    unit = max(units, key=lambda name: units[name] if total >= 10 * units[name] else -units[name])
    return [f"Area, {unit}"], [Cell(number(cluster["area"] / units[unit])) for cluster in clusters]


def measures_table(summaries: Sequence[Summary], *, bars: bool = False) -> Table:
    """A row for each, or two where the search's objective is shown before and after k-means."""
    staged = any("search" in summary for summary in summaries)
    measures = [*SHOWN_MEASURES, *(name for name in AGREEMENTS if name in summaries[0]["metrics"])]
    rows = []
    for summary in summaries:
        bar = Cell(
            colours=tuple((cluster["hex"], cluster["fraction"]) for cluster in summary["clusters"])
        )
        for stage, key in (("search", "search"), ("k-means", "metrics")):
            if key in summary:
                labels = [Cell(name_of(summary)), *[Cell(stage)] * staged, *[bar] * bars]
                values = (Cell(number(summary[key].get(name))) for name in measures)
                time = Cell(duration(summary["seconds"]) if key == "metrics" else "")
                rows.append([*labels, Cell(str(summary["k"])), *values, time])
    headers = [
        "Image",
        *["After"] * staged,
        *["Colours"] * bars,
        "k",
        *map(title, measures),
        "Time",
    ]
    sources = dict.fromkeys(summary.get("centers") for summary in summaries)
    notes = [CENTRES_FROM[source] for source in sources if source in CENTRES_FROM]
    return Table("", headers, rows, 1 + staged + bars, notes)


def image_tables(summaries: Sequence[Summary]) -> list[Table]:
    """One image gets its colours in full. Several get a row each, and any palette they share."""
    done = [summary for summary in summaries if "error" not in summary]
    if not done:
        return []
    if len(summaries) == 1:
        return [colours_table(done[0]), measures_table(done)]
    shared = len(done) > 1 and len({summary["palette_id"] for summary in done}) == 1
    return [*([colours_table(_totals(done))] if shared else []), measures_table(done, bars=True)]


def _totals(summaries: Sequence[Summary]) -> Summary:
    clusters = [dict(cluster) for cluster in summaries[0]["clusters"]]
    units = {summary["clusters"][0].get("area_unit") for summary in summaries}
    for position, cluster in enumerate(clusters):
        alike = [summary["clusters"][position] for summary in summaries]
        cluster["pixels"] = sum(each["pixels"] for each in alike)
        has_areas = len(units) == 1 and None not in units
        cluster["area"] = sum(each["area"] for each in alike) if has_areas else None
    pixels = sum(cluster["pixels"] for cluster in clusters)
    return {
        "image": f"The palette, over all {len(summaries)} images",
        "bands": summaries[0].get("bands", ()),
        "excluded_pixels": sum(summary["excluded_pixels"] for summary in summaries),
        "clusters": [cluster | {"fraction": cluster["pixels"] / pixels} for cluster in clusters],
    }
