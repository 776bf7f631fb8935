"""The tables that `evaluate` prints, from the objects of its JSON."""

import dataclasses
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from glscluster.measures.formulas import NEED_REFERENCES, title
from glscluster.reports.image_tables import Summary, name_of, palette_tables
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
    means = _means_over_images(scored)
    *tables, measures = palette_tables(scored, means)
    sources = dict.fromkeys(summary["centers"] for summary in scored)
    notes = [CENTRES_FROM[source] for source in sources if source in CENTRES_FROM]
    tables.append(dataclasses.replace(measures, notes=notes))
    if any(name in scored[0]["metrics"] for name in NEED_REFERENCES):
        tables.append(_reference_table([*scored, *means]))
    return tables


def _reference_table(summaries: Sequence[Summary]) -> Table:
    """Return the agreements apart, since a row of all the measures would not fit a terminal."""
    rows = [
        [
            Cell(name_of(summary)),
            Cell(str(summary["k"])),
            *(Cell(number(summary["metrics"].get(name))) for name in NEED_REFERENCES),
        ]
        for summary in summaries
    ]
    return Table("Against the references", ["Image", "k", *map(title, NEED_REFERENCES)], rows)


def _means_over_images(summaries: Sequence[Summary]) -> list[Summary]:
    """Return a row of means for each k that was asked for, if there are several images."""
    by_image = defaultdict(list)
    for summary in summaries:
        by_image[name_of(summary)].append(summary)
    if len(by_image) < 2:
        return []
    return [_mean(at_one_k) for at_one_k in zip(*by_image.values(), strict=True)]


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
