"""The tables of `cluster` and `evaluate`, from the objects of their JSON."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

from glscluster.measures.formulas import NEED_REFERENCES, title
from glscluster.reports.tables import Cell, Table, duration, number

Summary = Mapping[str, Any]

SHOWN_MEASURES = ("mse", "psnr", "cf1", "cf2", "cf3", "db", "ssim", "fsim")
MOST_SHOWN_BANDS, MOST_SHOWN_REGIONS = 13, 40
AREA_UNITS = {"m2": {"m²": 1.0, "ha": 1e4}, "um2": {"µm²": 1.0, "mm²": 1e6}}
CENTRES_FROM = {
    "record": "Centres are those in the picture's record.",
    "means": "Centres are the cluster means.",
    "picture": "Centres are the picture's colours.",
}


def name_of(summary: Summary) -> str:
    page = summary.get("page")
    return summary["image"] + (f", page {page}" if page and page > 1 else "")


def share(cluster: Mapping[str, Any]) -> str:
    return "-" if cluster["fraction"] is None else f"{cluster['fraction']:.1%}"


def bar_of(summary: Summary) -> Cell:
    pixels = sum(cluster["pixels"] for cluster in summary["clusters"])
    return Cell(colours=tuple((c["hex"], c["pixels"] / pixels) for c in summary["clusters"]))


def colours_table(summary: Summary, noun: str = "Cluster", values: str = "center") -> Table:
    clusters = summary["clusters"]
    named = any(cluster["name"] for cluster in clusters)
    digits = 1 if max(abs(value) for cluster in clusters for value in cluster["center"]) > 2 else 4
    bands = [f"Band {band}" for band in summary.get("bands", ())] or ["R", "G", "B"]
    bands = bands if len(bands) <= MOST_SHOWN_BANDS else []
    has_objects = "objects" in clusters[0]
    has_alpha, (area_header, areas) = "alpha" in clusters[0], _areas(clusters)
    rows = [
        [
            Cell(str(cluster["index"])),
            Cell(colours=((cluster["hex"], 1.0),)),
            Cell(cluster["hex"]),
            *[Cell(cluster["name"])] * named,
            *(
                Cell(f"{value:.{digits}f}")
                for value in (cluster.get(values) or cluster["center"])[: len(bands)]
            ),
            *[Cell(f"{cluster.get('alpha', 0):.0f}")] * has_alpha,
            Cell(f"{cluster['pixels']:,}"),
            Cell(share(cluster)),
            *areas[position : position + 1],
            *[Cell("-" if cluster.get("objects") is None else f"{cluster['objects']:,}")]
            * has_objects,
        ]
        for position, cluster in enumerate(clusters)
    ]
    headers = [noun, "", "Hex", *["Name"] * named, *bands, *["Alpha"] * has_alpha]
    headers += ["Pixels", "Share", *area_header, *["Objects"] * has_objects]
    heading = name_of(summary) + (f" -> {summary['output']}" if "output" in summary else "")
    notes = (
        [f"{summary['excluded_pixels']:,} pixels are excluded."]
        if summary["excluded_pixels"]
        else []
    )
    return Table(heading, headers, rows, 3 + named, notes)


def _areas(clusters: Sequence[Mapping[str, Any]]) -> tuple[list[str], list[Cell]]:
    """A header and cells, or none."""
    if clusters[0].get("area") is None:
        return [], []
    unit, size = area_unit_for(clusters)
    return [f"Area, {unit}"], [Cell(number(cluster["area"] / size)) for cluster in clusters]


def area_unit_for(clusters: Sequence[Mapping[str, Any]]) -> tuple[str, float]:
    """The largest that the image has ten of, and its size."""
    total, units = sum(each["area"] for each in clusters), AREA_UNITS[clusters[0]["area_unit"]]
    unit = max(units, key=lambda name: units[name] if total >= 10 * units[name] else -units[name])
    return unit, units[unit]


def measures_table(summaries: Sequence[Summary], *, bars: bool = False) -> Table:
    """A row for each, or two where the search's objective is shown before and after k-means."""
    staged = any("search" in summary for summary in summaries)
    measures = _measured(summaries, SHOWN_MEASURES)
    rows = []
    for summary in [*summaries, *_means(summaries, measures)]:
        bar = bar_of(summary) if "clusters" in summary else Cell()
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


def reference_tables(summaries: Sequence[Summary]) -> list[Table]:
    """One if `evaluate` had references. With the other measures, a row would not fit a terminal."""
    measures = _measured(summaries, NEED_REFERENCES)
    rows = [
        [
            Cell(name_of(summary)),
            Cell(str(summary["k"])),
            *(Cell(number(summary["metrics"].get(name))) for name in measures),
        ]
        for summary in [*summaries, *_means(summaries, measures)]
    ]
    headers = ["Image", "k", *map(title, measures)]
    return [Table("Against the references", headers, rows)] if measures else []


def _measured(summaries: Sequence[Summary], measures: Sequence[str]) -> list[str]:
    return [name for name in measures if any(name in each["metrics"] for each in summaries)]


def _means(summaries: Sequence[Summary], measures: Sequence[str]) -> list[Summary]:
    """Over the images that `evaluate` scored: one for each k that was asked of them."""
    by_image = defaultdict(list)
    for summary in summaries:
        if "centers" in summary:
            by_image[name_of(summary)].append(summary)
    if len(by_image) < 2:
        return []
    return [_mean(alike, measures) for alike in zip(*by_image.values(), strict=False)]


def _mean(summaries: Sequence[Summary], measures: Sequence[str]) -> Summary:
    """A measure that any of them lacks has no mean."""
    mean: dict[str, Any] = {
        "image": f"Mean of {len(summaries)}",
        "k": f"{round(fmean(summary['k'] for summary in summaries), 1):g}",
        "seconds": fmean(summary["seconds"] for summary in summaries),
    }
    for stage in ("search", "metrics"):
        if all(stage in summary for summary in summaries):
            columns = {name: [each[stage].get(name) for each in summaries] for name in measures}
            mean[stage] = {name: fmean(each) for name, each in columns.items() if None not in each}
    return mean


def cluster_tables(summaries: Sequence[Summary]) -> list[Table]:
    """One image gets its colours in full. Several get a row each, and any palette they share."""
    if len(summaries) == 1:
        return [
            colours_table(summaries[0]),
            measures_table(summaries),
            *reference_tables(summaries),
        ]
    is_shared = len({summary["palette_id"] for summary in summaries}) == 1
    palette = [colours_table(totals(summaries, "The palette"))] if is_shared else []
    return [*palette, measures_table(summaries, bars=True), *reference_tables(summaries)]


def region_tables(summaries: Sequence[Summary]) -> list[Table]:
    if len(summaries) == 1 and summaries[0]["k"] <= MOST_SHOWN_REGIONS:
        return [colours_table(summaries[0], "Region")]
    rows = [
        [Cell(name_of(each)), bar_of(each), Cell(f"{each['k']:,}"), Cell(duration(each["seconds"]))]
        for each in summaries
    ]
    return [Table("", ["Image", "", "Regions", "Time"], rows, 2)]


def size_tables(summaries: Sequence[Summary]) -> list[Table]:
    def sizes(before: int, after: int) -> list[Cell]:
        return [Cell(f"{before:,}"), Cell(f"{after:,}"), Cell(f"{after / before:.0%}")]

    rows = []
    for each in summaries:
        colours = (
            "as it was" if each["unchanged"] else str(each["k"] + bool(each["excluded_pixels"]))
        )
        psnr = number(each["metrics"]["psnr"]) if each["metrics"]["mse"] else "exact"
        names = Cell(name_of(each)), Cell(each["output"])
        rows.append([*names, Cell(colours), Cell(psnr), *sizes(each["input_bytes"], each["bytes"])])
    if len(summaries) > 1:
        sums = (sum(each[key] for each in summaries) for key in ("input_bytes", "bytes"))
        rows.append([Cell(f"All {len(summaries)}"), Cell(), Cell(), Cell(), *sizes(*sums)])
    headers = ["Image", "Output", "Colours", "PSNR", "Bytes before", "After", "Size"]
    return [Table("", headers, rows, 2)]


def totals(summaries: Sequence[Summary], subject: str) -> Summary:
    """For images that share their clusters."""
    clusters = [dict(cluster) for cluster in summaries[0]["clusters"]]
    has_one_unit = len({summary["clusters"][0].get("area_unit") for summary in summaries}) == 1
    for position, cluster in enumerate(clusters):
        cluster["area"] = cluster.get("area") if has_one_unit else None
        for key in ("pixels", "area", "objects"):
            if cluster.get(key) is not None:
                cluster[key] = sum(summary["clusters"][position][key] for summary in summaries)
    counted = [cluster for cluster in clusters if cluster["fraction"] is not None]
    pixels = sum(cluster["pixels"] for cluster in counted)
    for cluster in counted:
        cluster["fraction"] = cluster["pixels"] / max(pixels, 1)
    return {
        "image": f"{subject}, over all {len(summaries)} images",
        "bands": summaries[0].get("bands", ()),
        "excluded_pixels": sum(summary["excluded_pixels"] for summary in summaries),
        "clusters": clusters,
    }
