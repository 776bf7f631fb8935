"""The tables of `classify`, from the objects of its JSON."""

import statistics
from collections.abc import Sequence

from glscluster.reports.charts import Chart, chart
from glscluster.reports.image_tables import (
    Summary,
    area_unit_for,
    bar_of,
    colours_table,
    name_of,
    share,
    totals,
)
from glscluster.reports.tables import Cell, Table, number

WORST_LISTED = 5


def class_tables(summaries: Sequence[Summary]) -> list[Table]:
    if len(summaries) == 1:
        return [colours_table(summaries[0], "Class", "mean")]
    whole, areas = totals(summaries, "The classes"), _area_columns(summaries)
    shown = [cluster for cluster in whole["clusters"] if cluster["fraction"] is not None]
    counted = [cluster for cluster in shown if "objects" in cluster]
    names = {cluster["index"]: cluster["name"] or f"Class {cluster['index']}" for cluster in shown}
    rows = [
        [
            Cell(name_of(summary)),
            bar_of(summary),
            *(Cell(share(summary["clusters"][each["index"]])) for each in shown),
            *(column[row] for column in areas.values()),
            *(Cell(f"{summary['clusters'][each['index']]['objects']:,}") for each in counted),
        ]
        for row, summary in enumerate(summaries)
    ]
    headers = [
        "Image",
        "",
        *names.values(),
        *(f"{names[n]}, {unit}" for n, unit in areas),
        *(f"{names[c['index']]}, objects" for c in counted),
    ]
    return [colours_table(whole, "Class"), Table("", headers, rows, 2)]


def _area_columns(summaries: Sequence[Summary]) -> dict[tuple[int, str], list[Cell]]:
    """By class and unit, where all the images have areas in one."""
    clusters = [summary["clusters"] for summary in summaries]
    if len({each[0].get("area_unit") for each in clusters}) > 1 or "area" not in clusters[0][0]:
        return {}
    unit, size = area_unit_for(clusters[0])
    return {
        (alike[0]["index"], unit): [Cell(number(each["area"] / size)) for each in alike]
        for alike in zip(*clusters, strict=True)
        if alike[0]["fraction"] is not None
    }


def fractions_chart(summaries: Sequence[Summary]) -> Chart | None:
    series = [
        (cluster, [100 * summary["clusters"][position]["fraction"] for summary in summaries])
        for position, cluster in enumerate(summaries[0]["clusters"])
        if cluster["fraction"] is not None
    ]
    caption = "Each class's share in per cent, by image in the order of the table"
    return chart(caption, [str(n + 1) for n in range(len(summaries))], series) if series else None


def worst_fits(summaries: Sequence[Summary]) -> Table:
    misfits = {name_of(summary): summary["metrics"]["mse"] ** 0.5 for summary in summaries}
    usual = statistics.median(misfits.values())
    rows = [
        [
            Cell(name),
            Cell(number(misfits[name], 3)),
            Cell(number(misfits[name] / usual if usual else None, 3)),
        ]
        for name in sorted(misfits, key=misfits.__getitem__, reverse=True)[:WORST_LISTED]
    ]
    note = (
        "The misfit is the root mean square distance of pixels from the means of their classes, on "
        "a scale of 0-255. One well above the median suggests a bad exposure, or another material."
    )
    title = "The images that fit the classes worst"
    return Table(title, ["Image", "Misfit", "Over the median"], rows, notes=[note])
