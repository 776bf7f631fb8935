"""`runs.csv` and `convergence.csv`."""

from collections.abc import Iterator, Sequence
from typing import Any

from glscluster.commands.compare.runs import STAGES, Run
from glscluster.reports.csv_files import as_csv, cell, rows_as_csv

KEY_COLUMNS = ("image", "method", "objective", "run")
RUN_COLUMNS = ("seed", "evaluations", "seconds", "cell_score", "gls_exploit", "gls_explore")


def runs_csv(runs: Sequence[Run]) -> str:
    measures = [*runs[0].refined.metrics, "clusters", "centers"] if runs else []
    by_stage = [f"{stage}_{name}" for stage in STAGES for name in measures]
    return rows_as_csv([*KEY_COLUMNS, *RUN_COLUMNS, *by_stage, "k", "start"], [*map(_flat, runs)])


def convergence_csv(runs: Sequence[Run]) -> str:
    rows = (row for run in runs for row in _convergence_rows(run))
    return as_csv([*KEY_COLUMNS, "evaluations", "best", "k"], rows)


def _convergence_rows(run: Run) -> Iterator[list[str]]:
    image, k, method, objective = map(cell, run.group)
    for spent, best in run.trace.convergence() if run.trace else ():
        yield [image, method, objective, str(run.number), str(spent), cell(best), k]


def _flat(run: Run) -> dict[str, Any]:
    row = run.summary()
    for stage in STAGES:
        row |= {f"{stage}_{name}": value for name, value in (row.pop(stage) or {}).items()}
    return row
