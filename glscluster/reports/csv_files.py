"""CSV that spreadsheets and pandas both open, with users' text kept as text."""

import csv
import io
import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from glscluster.labels.object_rows import as_cell
from glscluster.measures.formulas import MEASURES

Row = Mapping[str, Any]

# Columns that only some images have, such as those of further bands, follow these.
METRICS_COLUMNS = (
    *("image", "output", "width", "height", "k", "method", "objective", "seed", "seconds"),
    *("excluded_pixels", *MEASURES, "color_space", "palette_id", "source_id", "error", "page"),
)
CLUSTERS_COLUMNS = (
    *("image", "index", "name", "hex", "center_r", "center_g", "center_b"),
    *("mean_r", "mean_g", "mean_b", "pixels", "fraction", "palette_id", "output", "page"),
)


def cell(value: Any) -> str:
    if isinstance(value, str):
        return as_cell(value)
    return "" if value is None else str(value)


def cells(row: Row, columns: Sequence[str]) -> list[Any]:
    """The writer spells out numbers and `None` as `cell` does, but faster."""
    return [as_cell(each) if isinstance(each, str) else each for each in map(row.get, columns)]


def as_csv(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows(rows)
    return text.getvalue()


def encoded(text: str) -> bytes:
    """Excel takes a file for UTF-8 only if it has a byte-order mark."""
    return text.encode("ascii" if text.isascii() else "utf-8-sig", errors="backslashreplace")


def metrics_row(summary: Row) -> dict[str, Any]:
    single = {name: value for name, value in summary.items() if not isinstance(value, list | dict)}
    return single | summary.get("metrics", {})


def cluster_rows(summary: Row) -> list[dict[str, Any]]:
    of_the_image = {name: summary.get(name) for name in ("image", "palette_id", "output", "page")}
    bands, rows = summary.get("bands", "rgb"), []
    for cluster in summary.get("clusters", ()):
        row = of_the_image | cluster
        for kind in ("center", "mean"):
            values = row.pop(kind) or [None] * len(bands)
            row |= {f"{kind}_{band}": value for band, value in zip(bands, values, strict=True)}
        rows.append(row)
    return rows


def rows_as_csv(first_columns: Sequence[str], rows: Sequence[Row]) -> str:
    """With any further columns that the rows have."""
    columns = list(dict.fromkeys(itertools.chain(first_columns, *rows)))
    return as_csv(columns, (cells(row, columns) for row in rows))


def summaries_csv(summaries: Sequence[Row]) -> str:
    """What `--format csv` prints: the columns of `metrics.csv`, and any that `evaluate` adds.

    The answer of `classify` is in its classes, so it prints the rows of `clusters.csv`.
    """
    if any(each.get("method") == "classes" and "centers" not in each for each in summaries):
        return rows_as_csv(
            CLUSTERS_COLUMNS, [row for each in summaries for row in cluster_rows(each)]
        )
    columns = [name for name in METRICS_COLUMNS if name != "source_id"]
    return rows_as_csv(columns, [metrics_row(summary) for summary in summaries])
