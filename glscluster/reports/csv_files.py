"""CSV that spreadsheets and pandas both open, with users' text kept as text."""

import csv
import io
import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from glscluster.labels.objects.rows import as_cell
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
    """Return `value` as it is spelled in a cell."""
    if isinstance(value, str):
        return as_cell(value)
    return "" if value is None else str(value)


def as_csv(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """Return a heading of `columns`, and then the `rows` as they are."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows(rows)
    return text.getvalue()


def rows_as_csv(first_columns: Sequence[str], rows: Sequence[Row]) -> str:
    """Return the `rows`, with these `first_columns` and then any others that they have."""
    columns = list(dict.fromkeys(itertools.chain(first_columns, *rows)))
    return as_csv(columns, (_cells(row, columns) for row in rows))


def encoded(text: str) -> bytes:
    """Encode `text`. Excel takes a file for UTF-8 only if it has a byte-order mark."""
    return text.encode("ascii" if text.isascii() else "utf-8-sig", errors="backslashreplace")


def metrics_row(summary: Row) -> dict[str, Any]:
    """Return the row in metrics.csv of a `summary`: its measures and all its single values."""
    single = {name: value for name, value in summary.items() if not isinstance(value, list | dict)}
    return single | summary.get("metrics", {})


def summaries_csv(summaries: Sequence[Row]) -> str:
    """Return a row for each of the `summaries`, with the columns of metrics.csv but `source_id`."""
    columns = [name for name in METRICS_COLUMNS if name != "source_id"]
    return rows_as_csv(columns, [metrics_row(summary) for summary in summaries])


def clusters_csv(summaries: Sequence[Row]) -> str:
    """Return a row for each cluster of the `summaries`, as in clusters.csv."""
    return rows_as_csv(CLUSTERS_COLUMNS, [row for each in summaries for row in _cluster_rows(each)])


def _cluster_rows(summary: Row) -> list[dict[str, Any]]:
    """Return the rows of one image in clusters.csv."""
    of_the_image = {name: summary.get(name) for name in ("image", "palette_id", "output", "page")}
    clusters = summary.get("clusters", ())
    bands = _band_positions(summary, len(clusters[0]["center"])) if clusters else {}
    rows = []
    for cluster in clusters:
        row = of_the_image | cluster
        for kind in ("center", "mean"):
            values = row.pop(kind)
            row |= {f"{kind}_{band}": values[n] if values else None for band, n in bands.items()}
        rows.append(row)
    return rows


def _band_positions(summary: Row, width: int) -> dict[str, int]:
    """Return each column's suffix, and the position of its value among a centre's `width`."""
    names = summary.get("band_names") or summary.get("bands", ())
    if len(set(names)) < len(names):
        names = summary.get("bands", ())
    # Three values always fill the columns that every table has.
    positions = {"r": 0, "g": 1, "b": 2} if width == 3 else {}
    return positions | {str(name): position for position, name in enumerate(names)}


def _cells(row: Row, columns: Sequence[str]) -> list[Any]:
    """Escape only the text: the writer spells numbers and `None` as `cell` does, but faster."""
    return [as_cell(each) if isinstance(each, str) else each for each in map(row.get, columns)]
