"""The tables and the chart of `classify`, from the objects of its JSON."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from glscluster.reports.csv_files import clusters_csv
from glscluster.reports.image_tables import (
    ReportLayout,
    Summary,
    area_format,
    bar_of,
    colours_table,
    name_of,
    share,
    totals,
)
from glscluster.reports.pages import Chart, chart
from glscluster.reports.tables import Cell, Table, number

MAX_WORST_FITS = 5
MAX_COLUMNS = 6  # Of numbers. With more, areas and counts get tables of their own.


def class_tables(summaries: Sequence[Summary]) -> list[Table]:
    """Return the classes and, for several `summaries`, how much of each class each image has."""
    if len(summaries) == 1:
        return [colours_table(summaries[0], "Class", "mean")]
    whole = totals(summaries, "The classes")
    tables = [colours_table(whole, "Class"), *_tables_by_image(summaries)]
    return [*tables, most_uncertain(summaries)] if "uncertainty" in summaries[0] else tables


def _tables_by_image(summaries: Sequence[Summary]) -> list[Table]:
    """Return each class's share, area and objects in each image, to fit 80 columns."""
    first = summaries[0]["clusters"]
    measures: dict[str, Callable[[Any], str]] = {"share": share}
    units = {summary["clusters"][0].get("area_unit") for summary in summaries}
    if len(units) == 1 and "area" in first[0]:
        unit, spell = area_format([each for summary in summaries for each in summary["clusters"]])
        measures[unit] = spell
    if "objects" in first[0]:
        measures["objects"] = lambda cluster: f"{cluster['objects']:,}"
    shown = [position for position, each in enumerate(first) if each["fraction"] is not None]

    def column(position: int, measure: str) -> list[Cell]:
        return [Cell(measures[measure](summary["clusters"][position])) for summary in summaries]

    names = [name_of(summary) for summary in summaries]
    bars = ("", [bar_of(summary) for summary in summaries])
    if len(measures) * len(shown) <= MAX_COLUMNS:
        columns = [("Image", [Cell(name) for name in names]), bars]
        for measure in measures:
            suffix = "" if measure == "share" else f", {measure}"
            for position in shown:
                name = first[position]["name"] or f"Class {position}"
                columns.append((name + suffix, column(position, measure)))
        return [Table.of_columns("", columns, text_columns=2)]

    if len({Path(name).parent for name in names}) == 1:
        names = [Path(name).name for name in names]
    images = ("Image", [Cell(name) for name in names])
    tables = []
    for measure in measures:
        labels = [images, bars] if measure == "share" else [images]
        columns = [(first[each]["name"] or str(each), column(each, measure)) for each in shown]
        title = f"By class: {measure}"
        tables.append(Table.of_columns(title, labels + columns, text_columns=len(labels)))
    return tables


def most_uncertain(summaries: Sequence[Summary]) -> Table:
    """Return those of the `summaries` in which classes from marks are most often a close call."""
    ranked = sorted(summaries, key=lambda summary: -summary["uncertainty"])[:MAX_WORST_FITS]
    rows = [[Cell(name_of(each)), Cell(f"{each['uncertainty']:.1%}")] for each in ranked]
    return Table("Where more marks would help most", ["Image", "Uncertain pixels"], rows)


def fractions_chart(summaries: Sequence[Summary]) -> Chart | None:
    """Return a line for each class, through its share in each of the `summaries`."""
    series = [
        (cluster, [100 * summary["clusters"][position]["fraction"] for summary in summaries])
        for position, cluster in enumerate(summaries[0]["clusters"])
        if cluster["fraction"] is not None
    ]
    caption = "Each class's share in per cent, by image in the order of the table"
    return chart(caption, [str(n + 1) for n in range(len(summaries))], series) if series else None


def object_sizes(summaries: Sequence[Summary]) -> tuple[Table, Chart] | None:
    """Return each class's usual object, and a histogram of their sizes, over the `summaries`."""
    summaries = [summary for summary in summaries if "object_sizes" in summary]
    rows = []
    series = []
    octaves = max((len(each) for s in summaries for each in s["object_sizes"]), default=0)
    for index, cluster in enumerate(summaries[0]["clusters"] if summaries else ()):
        counts = [0] * octaves
        for summary in summaries:
            for octave, count in enumerate(summary["object_sizes"][index]):
                counts[octave] += count
        if not any(counts):
            continue
        series.append((cluster, [100 * count / sum(counts) for count in counts]))
        scale = next(filter(None, (each["object_scales"][index] for each in summaries)), None)
        usual = ["-"] * 3
        if scale:
            shape = "round" if scale["is_round"] else "other"
            usual = [shape, f"{2 * scale['radius']:,.0f}", f"{scale['pixels']:,.0f}"]
        debris = sum(summary["clusters"][index]["debris"] for summary in summaries)
        texts = [cluster["name"] or f"Class {index}", *usual, f"{sum(counts):,}", f"{debris:,}"]
        rows.append([Cell(text) for text in texts])
    if not series:
        return None
    headings = ["Class", "Shape", "Usual width, px", "Usual area, px", "Objects", "Debris"]
    caption = "Each class's objects in per cent, by area: from so many pixels to twice as many"
    histogram = chart(caption, [f"{2**octave:,}" for octave in range(octaves)], series)
    return Table("The objects' sizes", headings, rows, text_columns=2), histogram


def worst_fits(summaries: Sequence[Summary]) -> Table:
    """Return those of the `summaries` whose pixels lie farthest from the means of their classes."""
    ranked = sorted(summaries, key=lambda each: -(each.get("misfit") or 0))[:MAX_WORST_FITS]
    rows = [[Cell(name_of(each)), Cell(number(each.get("misfit"), 3))] for each in ranked]
    note = (
        "The misfit is how far pixels lie from their classes, where 1 is as in the images that "
        "those were fitted to. One well above that suggests another material, or quite other light."
    )
    return Table("The images that fit the classes worst", ["Image", "Misfit"], rows, notes=[note])


LAYOUT = ReportLayout(
    title="Classes",
    captions=("Overlay", "Classes"),
    tables=class_tables,
    chart=fractions_chart,
    review=worst_fits,
    csv=clusters_csv,
    sizes=object_sizes,
)
