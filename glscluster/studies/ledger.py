"""`metrics.csv` and `clusters.csv`: this run's rows, merged with those of earlier runs."""

import csv
import io
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from glscluster.errors import OutputError
from glscluster.files import printable, write_error, write_whole
from glscluster.reports.csv_files import (
    CLUSTERS_COLUMNS,
    METRICS_COLUMNS,
    as_csv,
    cell,
    cells,
    cluster_rows,
    encoded,
    metrics_row,
)

METRICS, CLUSTERS = "metrics.csv", "clusters.csv"
OUTPUT, SECONDS, PALETTE, SOURCE = map(
    METRICS_COLUMNS.index, ("output", "seconds", "palette_id", "source_id")
)
CLUSTER_OUTPUT = CLUSTERS_COLUMNS.index("output")
LEAST_INTERVAL = 2.0


class Ledger:
    """Rows wait here between writes, since each write rewrites both files whole."""

    def __init__(self, folder: Path, *, force: bool) -> None:
        self.folder, self.force = folder, force
        self._waiting: list[dict[str, Any]] = []
        self._due = time.monotonic() + LEAST_INTERVAL

    def exists(self) -> bool:
        try:
            return bool(self._read(METRICS, METRICS_COLUMNS))
        except OutputError:
            return False

    def pictures_by_image(self) -> dict[str, Path]:
        """By the `image` cell. Refuses, before any work is done, tables that are not ours."""
        self._read(CLUSTERS, CLUSTERS_COLUMNS)
        rows = self._read(METRICS, METRICS_COLUMNS)
        names = {row[0]: Path(row[OUTPUT].removeprefix("'")) for row in rows if row[OUTPUT]}
        return {image: self.folder / name for image, name in names.items()}

    def add(self, summary: dict[str, Any], picture: Path | None, source_digest: str) -> None:
        output = picture and printable(picture.relative_to(self.folder).as_posix())
        self._waiting.append(summary | {"output": output, "source_id": f"s{source_digest[:11]}"})

    @property
    def is_due(self) -> bool:
        return time.monotonic() > self._due

    def write(self) -> None:
        """The caller holds the folder's lock."""
        if not self._waiting:
            return
        started = time.monotonic()
        write_whole(
            self.folder / CLUSTERS,
            encoded(as_csv(CLUSTERS_COLUMNS, self._clusters())),
            under_lock=True,
        )
        write_whole(
            self.folder / METRICS,
            encoded(as_csv(METRICS_COLUMNS, self._metrics())),
            under_lock=True,
        )
        self._waiting = []
        self._due = time.monotonic() + max(LEAST_INTERVAL, 30 * (time.monotonic() - started))

    def _metrics(self) -> list[list[str]]:
        """A picture has one row. A source's error has one too, until the source is next tried."""
        rows = {_key(row): row for row in self._read(METRICS, METRICS_COLUMNS)}
        for summary in self._waiting:
            row = cells(metrics_row(summary), METRICS_COLUMNS)
            rows.pop((True, row[SOURCE]), None)
            earlier = rows.get(_key(row))
            if earlier and not row[SECONDS] and earlier[PALETTE] == row[PALETTE]:
                row[SECONDS] = earlier[SECONDS]  # A resumed picture keeps the time that it took.
            rows[_key(row)] = row
        return [rows[key] for key in sorted(rows)]

    def _clusters(self) -> list[list[str]]:
        rewritten = {cell(summary["output"]) for summary in self._waiting}
        rows = [
            row
            for row in self._read(CLUSTERS, CLUSTERS_COLUMNS)
            if row[CLUSTER_OUTPUT] not in rewritten
        ]
        rows += (
            cells(row, CLUSTERS_COLUMNS)
            for summary in self._waiting
            for row in cluster_rows(summary)
        )
        return sorted(rows, key=lambda row: row[CLUSTER_OUTPUT])

    def _read(self, name: str, columns: Sequence[str]) -> list[list[str]]:
        path = self.folder / name
        try:
            header, *rows = filter(any, csv.reader(io.StringIO(path.read_text("utf-8-sig"))))
            if header == list(columns) and all(len(row) == len(columns) for row in rows):
                return rows
        except (FileNotFoundError, NotADirectoryError):
            return []
        except OSError as error:
            raise write_error(path, error) from error
        except (ValueError, csv.Error):  # Empty, not UTF-8, or not CSV.
            pass
        if self.force:
            return []
        raise OutputError(
            f"{printable(path)} has other columns, or another encoding, than glscluster writes; "
            "move it, choose another -o, or replace it with --force"
        )


def _key(row: list[str]) -> tuple[bool, str]:
    return not row[OUTPUT], row[OUTPUT] or row[SOURCE]
