"""CSV that spreadsheets and pandas both open, with users' text kept as text."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from glscluster.measures import AGREEMENTS, MEASURES

Row = Mapping[str, Any]

RUN_KEY = ("image", "method", "objective", "run")
METRICS_COLUMNS = (
    *("image", "output", "width", "height", "k", "method", "objective", "seed", "seconds"),
    *("excluded_pixels", *MEASURES, "color_space", "palette_id", "source_id", "error"),
)
CLUSTERS_COLUMNS = (
    *("image", "index", "name", "hex", "center_r", "center_g", "center_b"),
    *("mean_r", "mean_g", "mean_b", "pixels", "fraction", "palette_id", "output"),
)


def cell(value: Any) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    if isinstance(value, str):
        return "'" + value if value.lstrip().startswith(("=", "+", "-", "@")) else value
    return "" if value is None else str(value)


def cells(row: Row, columns: Sequence[str]) -> list[str]:
    return [cell(row.get(column)) for column in columns]


def as_csv(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows(rows)
    return text.getvalue()


def encoded(text: str) -> bytes:
    """Excel takes a file for UTF-8 only if it has a byte-order mark."""
    return text.encode("ascii" if text.isascii() else "utf-8-sig", errors="backslashreplace")


def metrics_row(summary: Row) -> dict[str, Any]:
    return {**summary, **summary.get("metrics", {})}


def cluster_rows(summary: Row) -> list[dict[str, Any]]:
    return [
        {**summary, **cluster}
        | {
            f"{kind}_{channel}": value
            for kind in ("center", "mean")
            for channel, value in zip("rgb", cluster[kind] or (), strict=False)
        }
        for cluster in summary.get("clusters", ())
    ]


def summaries_csv(summaries: Sequence[Row]) -> str:
    """What `--format csv` prints: the columns of `metrics.csv`, and any that `evaluate` adds."""
    rows = [metrics_row(summary) for summary in summaries]
    extra = [
        name for name in ("clustering", "centers", *AGREEMENTS) if any(name in row for row in rows)
    ]
    columns = [name for name in METRICS_COLUMNS if name != "source_id"] + extra
    return as_csv(columns, (cells(row, columns) for row in rows))


def runs_csv(runs: Sequence[Row]) -> str:
    stages = ("search", "refined")
    measures = list(runs[0]["refined"]) if runs else []
    columns = [
        *RUN_KEY,
        "seed",
        "evaluations",
        "seconds",
        "cell_score",
        "gls_exploit",
        "gls_explore",
    ]
    columns += [f"{stage}_{name}" for stage in stages for name in (*measures, "centers")]
    flat = (
        {
            **run,
            **{
                f"{stage}_{name}": value
                for stage in stages
                for name, value in (run[stage] or {}).items()
            },
        }
        for run in runs
    )
    return as_csv(columns, (cells(row, columns) for row in flat))


def convergence_csv(runs: Sequence[Row]) -> str:
    rows = (
        [*key, cell(spent), cell(best)]
        for run in runs
        for key in [cells(run, RUN_KEY)]
        for spent, best in run["convergence"]
    )
    return as_csv([*RUN_KEY, "evaluations", "best"], rows)
