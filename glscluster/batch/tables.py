"""The folder's tables: a view of the records and objects of the pictures that it lists."""

import csv
import io
import re
import time
from collections.abc import Callable, Iterator, Mapping, Set
from contextlib import suppress
from typing import Any

from glscluster.batch.folder import OutputFolder, object_table_name
from glscluster.batch.manifest import CLUSTERS, METRICS, Entry
from glscluster.errors import DiskError, InputError, OutputError, printable
from glscluster.files import Content, check_target, content_digest
from glscluster.reports.csv_files import (
    METRICS_COLUMNS,
    cell,
    clusters_csv,
    encoded,
    metrics_row,
    rows_as_csv,
)

MIN_SECONDS_BETWEEN_WRITES = 2.0
MAX_SHARE_OF_TIME = 1 / 30  # That a run spends on writing its tables.


class Tables:
    """The tables of `folder`, whose lock the caller holds. `notice` is a `Watcher`'s."""

    def __init__(self, folder: OutputFolder, notice: Callable[..., None]) -> None:
        self.folder = folder
        self._manifest = folder.manifest
        self._notice = notice
        self._seconds: dict[str, float | None] = {}  # Of each picture that this run has listed.
        self._blocked: set[str] = set()  # Tables that a program has locked, as the user was told.
        self._due = time.monotonic() + MIN_SECONDS_BETWEEN_WRITES

    def exist(self) -> bool:
        """Return whether the folder has tables of ours, with or without a manifest."""
        return self._manifest.has_tables or any(map(self.rows_in, (METRICS, CLUSTERS)))

    def open(self, sidecars: Set[str]) -> None:
        """Read or rebuild the manifest, and refuse to replace others' files of our tables' names.

        `sidecars` are the suffixes of the files to come, some of which may be rows of a table.
        """
        root = self.folder.root
        self._manifest.read()
        if not self.exist():
            for name in (METRICS, CLUSTERS):
                check_target(root / name, lambda _: False, force=self.folder.force)
        elif not self._manifest.has_tables:
            from glscluster.batch.migration import rebuild_manifest

            rebuild_manifest(self)
        self._manifest.has_tables = True
        for table in filter(None, map(object_table_name, sidecars)):
            if f"{table}.csv" not in self._manifest.receipts:
                from glscluster.batch.object_tables import is_object_table

                check_target(root / f"{table}.csv", is_object_table, force=self.folder.force)

    def add(self, entry: Entry, seconds: float | None = None) -> None:
        """List a picture that took so many `seconds` or was skipped, or list an error.

        Now and then this writes the tables, for whoever is watching a long run.
        """
        self._manifest.add(entry)
        if entry.picture:
            self._seconds[entry.picture] = seconds
        if time.monotonic() > self._due:
            self._manifest.read()  # Another run may have added to it.
            self.write(with_objects=False)

    def drop_outdated(self, sources: Mapping[str, object]) -> list[Entry]:
        """Unlist and return the pictures made from earlier content of these `sources`, by id."""
        outdated = []
        for entry in list(self._manifest.entries.values()):
            if (
                not entry.picture
                or entry.picture in self._seconds
                or entry.source_id not in sources
            ):
                continue
            content = None
            with suppress(InputError):
                content = content_digest(sources[entry.source_id])
            record = self.folder.record_of(self.folder.root / entry.picture)
            if record and record.job.content != content:
                outdated.append(self._manifest.entries.pop(entry.key))
        return outdated

    def palette_ids(self) -> list[str | None]:
        """Return the `palette_id` of each picture in the tables."""
        results = (self._result_of(entry) for entry in self._manifest.entries.values())
        return [result.get("palette_id") for result in results if result]

    def write(self, *, with_objects: bool) -> None:
        """Write the tables. Those of objects may be very long, so they need `with_objects`."""
        started = time.monotonic()
        contents: dict[str, Content] = {name: encoded(text) for name, text in self.texts().items()}
        for name, table in self.object_tables() if with_objects else ():
            if table is not None:
                contents[name] = table
            elif name in self._manifest.receipts:
                self._manifest.remove_listed(name, self._notice)
        for name, content in contents.items():
            self._write_or_leave_beside(name, content)
        self._manifest.drop_obsolete_receipts()
        self._manifest.write()
        ended = time.monotonic()
        self._due = ended + max(MIN_SECONDS_BETWEEN_WRITES, (ended - started) / MAX_SHARE_OF_TIME)

    def texts(self) -> dict[str, str]:
        """Return metrics.csv and clusters.csv, and unlist the pictures that are gone."""
        # Records hold no time, so a picture that stands keeps the one in the table.
        earlier_seconds = {
            (row.get("output"), row.get("palette_id")): row["seconds"]
            for row in self.rows_in(METRICS)
            if re.fullmatch(r"[\d.e-]+", row.get("seconds", ""))
        }
        summaries = []
        for entry in sorted(self._manifest.entries.values(), key=_order):
            image = printable(entry.image)
            summary = {"image": image, "page": entry.page, "source_id": f"s{entry.source_id}"}
            if entry.picture is None:
                summaries.append(summary | {"error": entry.error})
            elif (result := self._result_of(entry)) is None:
                del self._manifest.entries[entry.key]
                self._notice("its picture is gone, so it leaves the tables", image)
            else:
                output = printable(entry.picture)
                earlier = earlier_seconds.get((cell(output), result.get("palette_id")))
                seconds = self._seconds.get(entry.picture) or earlier
                summaries.append(summary | {"output": output, "seconds": seconds, **result})
        metrics = rows_as_csv(METRICS_COLUMNS, [metrics_row(summary) for summary in summaries])
        return {CLUSTERS: clusters_csv(summaries), METRICS: metrics}

    def object_tables(self) -> Iterator[tuple[str, Content | None]]:
        """Yield the name of each table of objects, and its content if any picture has rows."""
        for table in self.folder.object_tables():
            from glscluster.batch.object_tables import ObjectTable

            entries = sorted(self._manifest.entries.values(), key=_order)
            yield f"{table}.csv", ObjectTable.of_folder(self.folder, table, entries)

    def rows_in(self, name: str) -> list[dict[str, str]]:
        """Return the rows of table `name`, even as a spreadsheet saved it, if it began as ours."""
        path = self.folder.root / name
        text = path.read_text("utf-8-sig", errors="replace") if path.is_file() else ""
        delimiter = re.match(r'[^\n]*?([,;\t])"?palette_id', text)
        if delimiter is None:
            return []
        try:
            return list(csv.DictReader(io.StringIO(text), delimiter=delimiter[1], restval=""))
        except csv.Error:
            return []

    def _result_of(self, entry: Entry) -> dict[str, Any] | None:
        """Return the JSON object in the record of its picture, if that is still there."""
        record = self.folder.record_of(self.folder.root / entry.picture) if entry.picture else None
        return record.result if record else None

    def _write_or_leave_beside(self, name: str, content: Content) -> None:
        """Write a table, or NAME.new.csv while a program such as Excel has it locked."""
        manifest = self._manifest
        spare = name.removesuffix(".csv") + ".new.csv"
        try:
            manifest.write_listed(name, content, self._notice)
        except DiskError:
            raise
        except OutputError as error:
            manifest.write_listed(spare, content, self._notice)
            if name not in self._blocked:
                self._notice(f"{error}; the table is in {spare} until that can be replaced")
            self._blocked.add(name)
        else:
            if manifest.receipt_of(self.folder.root / spare):
                manifest.remove_listed(spare, self._notice)
            manifest.receipts.pop(spare, None)


def _order(entry: Entry) -> tuple[bool, str, int]:
    """Return the key that sorts the tables' rows: by picture, with the errors last."""
    return entry.picture is None, entry.picture or entry.source_id, entry.page
