"""The tables that `evaluate` prints, from the objects of its JSON."""

import dataclasses
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from glscluster.commands.evaluate.masks import mean_of, pooled
from glscluster.measures.formulas import MASK_MEASURES, NEED_REFERENCES, overlap_measures, title
from glscluster.reports.image_tables import Summary, name_of, palette_tables, short_names
from glscluster.reports.tables import Cell, Table, number

CENTRES_FROM = {
    "record": "Centres are those in the picture's record.",
    "means": "Centres are the cluster means.",
    "picture": "Centres are the picture's colours.",
}


def evaluation_tables(summaries: Sequence[Summary]) -> list[Table]:
    """Return any palette, the measures, and then the agreement with any references."""
    scored = [summary for summary in summaries if "error" not in summary]
    if not scored:
        return []
    means = [_mean(at_one_k) for at_one_k in _at_each_k(scored)]
    *tables, measures = palette_tables(scored, means)
    sources = dict.fromkeys(summary["centers"] for summary in scored)
    notes = [CENTRES_FROM[source] for source in sources if source in CENTRES_FROM]
    tables.append(dataclasses.replace(measures, notes=measures.notes + notes))
    if any(name in scored[0]["metrics"] for name in NEED_REFERENCES):
        tables.append(_reference_table(scored, means))
    if any("overlap" in summary for summary in scored):
        tables.append(_mask_table(scored))
    return tables


def _mask_table(summaries: Sequence[Summary]) -> Table:
    """Return the agreement with masks: of each image, their mean, and of all taken together."""
    rows = list(summaries)
    for at_one_k in _at_each_k(summaries):
        metrics = [summary["metrics"] for summary in at_one_k]
        means = {name: mean_of(metrics, name) for name in MASK_MEASURES}
        mean = {**_mean(at_one_k), "metrics": means}
        rows.append(mean)
        if overlaps := [summary["overlap"] for summary in at_one_k if "overlap" in summary]:
            total = pooled(overlaps)
            measures = overlap_measures(total)
            rows.append(mean | {"image": "Pooled", "metrics": measures, "overlap": total})

    columns = {"Image": _row_names(summaries, rows[len(summaries) :])}
    if len(set(map(name_of, summaries))) < len(summaries):
        columns["k"] = [str(row["k"]) for row in rows]
    for measure in MASK_MEASURES:
        columns[title(measure)] = [number(row["metrics"].get(measure)) for row in rows]
    for heading, key in (("Found", "found_objects"), ("True", "true_objects")):
        columns[heading] = [f"{row['overlap'][key]:,}" if "overlap" in row else "" for row in rows]
    note = "In a black-and-white mask, objects that touch count as one."
    return _table("Against the masks", columns, notes=[note])


def _reference_table(summaries: Sequence[Summary], means: Sequence[Summary]) -> Table:
    """Return the agreements apart, since a row of all the measures would not fit a terminal."""
    rows = [*summaries, *means]
    columns = {"Image": _row_names(summaries, means), "k": [str(row["k"]) for row in rows]}
    for measure in NEED_REFERENCES:
        columns[title(measure)] = [number(row["metrics"].get(measure)) for row in rows]
    return _table("Against the references", columns)


def _row_names(summaries: Sequence[Summary], totals: Sequence[Summary]) -> list[str]:
    """Return the images' names as the first table has them, and then the `totals`' names."""
    names, _ = short_names(summaries)
    return names + [total["image"] for total in totals]


def _table(heading: str, columns: dict[str, list[str]], notes: Sequence[str] = ()) -> Table:
    """Return a table of these texts, whose first column names the rows."""
    cells = [(header, list(map(Cell, texts))) for header, texts in columns.items()]
    return Table.of_columns(heading, cells, notes=notes)


def _at_each_k(summaries: Sequence[Summary]) -> list[Sequence[Summary]]:
    """Return the images' objects for each k that was asked for, if there are several images."""
    by_image = defaultdict(list)
    for summary in summaries:
        by_image[name_of(summary)].append(summary)
    if len(by_image) < 2:
        return []
    return list(zip(*by_image.values(), strict=True))


def _mean(summaries: Sequence[Summary]) -> Summary:
    """Return the mean of some images' objects. A measure that any of them lacks has none."""
    mean: dict[str, Any] = {
        "image": f"Mean of {len(summaries)}",
        "k": f"{round(fmean(summary['k'] for summary in summaries), 1):g}",
        "seconds": fmean(summary["seconds"] for summary in summaries),
    }
    for stage in ("search", "metrics"):
        if all(stage in summary for summary in summaries):
            mean[stage] = {}
            for name in summaries[0][stage]:
                values = [summary[stage].get(name) for summary in summaries]
                mean[stage][name] = None if None in values else fmean(values)
    return mean
