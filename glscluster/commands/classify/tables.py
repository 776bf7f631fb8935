"""The tables and the chart of `classify`, from the objects of its JSON."""

import statistics
from collections.abc import Sequence

from glscluster.reports.charts import Chart, chart
from glscluster.reports.csv_files import clusters_csv
from glscluster.reports.image_tables import (
    Summary,
    area_unit_for,
    bar_of,
    colours_table,
    name_of,
    share,
    totals,
)
from glscluster.reports.layouts import Layout
from glscluster.reports.tables import Cell, Table, number

MAX_WORST_FITS = 5


def class_tables(summaries: Sequence[Summary]) -> list[Table]:
    """Return the classes and, for several `summaries`, how much of each class each image has."""
    if len(summaries) == 1:
        return [colours_table(summaries[0], "Class", "mean")]
    whole = totals(summaries, "The classes")
    # For each class but the background: its name, and its object in each image.
    classes = [
        (each["name"] or f"Class {each['index']}", [s["clusters"][position] for s in summaries])
        for position, each in enumerate(whole["clusters"])
        if each["fraction"] is not None
    ]
    columns = [
        ("Image", [Cell(name_of(summary)) for summary in summaries]),
        ("", [bar_of(summary) for summary in summaries]),
    ]
    for name, by_image in classes:
        columns.append((name, [Cell(share(each)) for each in by_image]))

    first = summaries[0]["clusters"]
    units = {summary["clusters"][0].get("area_unit") for summary in summaries}
    if len(units) == 1 and "area" in first[0]:
        unit, size = area_unit_for(first)
        for name, by_image in classes:
            columns.append((f"{name}, {unit}", [Cell(number(c["area"] / size)) for c in by_image]))
    if "objects" in first[0]:
        for name, by_image in classes:
            columns.append((f"{name}, objects", [Cell(f"{c['objects']:,}") for c in by_image]))
    tables = [colours_table(whole, "Class"), Table.of_columns("", columns, labels=2)]
    return [*tables, most_uncertain(summaries)] if "uncertainty" in summaries[0] else tables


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
    return Table("The objects' sizes", headings, rows, labels=2), histogram


def worst_fits(summaries: Sequence[Summary]) -> Table:
    """Return those of the `summaries` whose pixels lie farthest from the means of their classes."""
    misfits = {name_of(summary): summary["metrics"]["mse"] ** 0.5 for summary in summaries}
    median = statistics.median(misfits.values())
    rows = [
        [
            Cell(name),
            Cell(number(misfits[name], 3)),
            Cell(number(misfits[name] / median if median else None, 3)),
        ]
        for name in sorted(misfits, key=misfits.__getitem__, reverse=True)[:MAX_WORST_FITS]
    ]
    note = (
        "The misfit is the root mean square distance of pixels from the means of their classes, on "
        "a scale of 0-255. One well above the median suggests a bad exposure, or another material."
    )
    title = "The images that fit the classes worst"
    return Table(title, ["Image", "Misfit", "Over the median"], rows, notes=[note])


LAYOUT = Layout(
    title="Classes",
    captions=("Outlined", "Classes"),
    tables=class_tables,
    chart=fractions_chart,
    review=worst_fits,
    csv=clusters_csv,
    sizes=object_sizes,
)
