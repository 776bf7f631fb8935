"""The folder's tables: a view of the records and objects of the pictures that it lists."""

import csv
import io
import os
import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Set
from contextlib import suppress
from typing import Any

from glscluster.batch.folder import OutputFolder, table_of
from glscluster.batch.manifest import Entry, Receipt
from glscluster.errors import DiskError, InputError, OutputError, printable
from glscluster.files import (
    Content,
    check_target,
    content_digest,
    digest,
    set_aside,
    write_together,
    writing,
    written_digest,
)
from glscluster.reports.csv_files import (
    METRICS_COLUMNS,
    cell,
    clusters_csv,
    encoded,
    metrics_row,
    rows_as_csv,
)

METRICS = "metrics.csv"
CLUSTERS = "clusters.csv"
MIN_SECONDS_BETWEEN_WRITES = 2.0
MAX_SHARE_OF_TIME = 1 / 30  # That a run spends on writing its tables.


class Tables:
    """The tables of `folder`, whose lock the caller holds. `notice` shows a note."""

    def __init__(self, folder: OutputFolder, notice: Callable[[str], None]) -> None:
        self.folder = folder
        self._manifest = folder.manifest
        self._notice = notice
        self._seconds: dict[str, float | None] = {}  # Of each picture that this run has listed.
        self._unmade: dict[str, list[Entry]] | None = None
        self._blocked: set[str] = set()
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
        for table in filter(None, map(table_of, sidecars)):
            if f"{table}.csv" not in self._manifest.receipts:
                from glscluster.batch.object_tables import is_object_table

                check_target(root / f"{table}.csv", is_object_table, force=self.folder.force)

    def made(self, picture: str, seconds: float | None) -> None:
        """Note that this run has made `picture` in so many `seconds`, or skipped it."""
        self._seconds[picture] = seconds

    def drop_outdated(self, source_id: str, source: object) -> list[str]:
        """Unlist, and return, the pictures made from earlier content of `source`, as a run ends."""
        if self._unmade is None:
            self._unmade = defaultdict(list)
            for entry in self._manifest.entries.values():
                if entry.picture and entry.picture not in self._seconds:
                    self._unmade[entry.source_id].append(entry)
        entries = self._unmade.pop(source_id, [])
        content = None
        with suppress(InputError):
            content = content_digest(source) if entries else None
        dropped = []
        for entry in entries:
            assert entry.picture is not None
            record = self.folder.record_of(self.folder.root / entry.picture)
            if record and record.job.content != content:
                del self._manifest.entries[entry.key]
                dropped.append(entry.picture)
        return dropped

    def palette_ids(self) -> list[str | None]:
        """Return that of each picture in the tables."""
        results = (self._result_of(entry) for entry in self._manifest.entries.values())
        return [result.get("palette_id") for result in results if result]

    @property
    def is_due(self) -> bool:
        """Whether a run should bring the tables up to date, for whoever is watching them."""
        return time.monotonic() > self._due

    def write(self, *, with_objects: bool) -> None:
        """Write the tables. Those of objects may be very long, so they need `with_objects`."""
        started = time.monotonic()
        contents: dict[str, Content] = {name: encoded(text) for name, text in self.texts().items()}
        for name, table in self.object_tables() if with_objects else ():
            if table is not None:
                contents[name] = table
            elif name in self._manifest.receipts:
                self._remove(name)
        for name, content in contents.items():
            self._write_or_leave_beside(name, content)
        self.folder.drop_obsolete_receipts()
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
                self._notice(f"{image}: its picture is gone, so it leaves the tables")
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
        record = self.folder.record_of(self.folder.root / entry.picture) if entry.picture else None
        return record.result if record else None

    def _write_or_leave_beside(self, name: str, content: Content) -> None:
        """Write a table, or NAME.new.csv while a program such as Excel has it locked."""
        spare = name.removesuffix(".csv") + ".new.csv"
        its_digest = table_digest(content) if _is_short(name) else written_digest(content)
        try:
            self._replace(Receipt(name, its_digest), content)
        except DiskError:
            raise
        except OutputError as error:
            self._replace(Receipt(spare, its_digest), content)
            if name not in self._blocked:
                self._notice(f"{error}; the table is in {spare} until that can be replaced")
            self._blocked.add(name)
        else:
            if spare in self._manifest.receipts and self._is_untouched(spare):
                self._remove(spare)
            self._manifest.receipts.pop(spare, None)

    def _replace(self, receipt: Receipt, content: Content) -> None:
        self._set_aside_if_edited(receipt.file)
        self._manifest.add_receipts([receipt])
        write_together({self.folder.root / receipt.file: content})
        self._manifest.keep_only(receipt)

    def _remove(self, name: str) -> None:
        self._set_aside_if_edited(name)
        write_together({}, remove=[self.folder.root / name])
        del self._manifest.receipts[name]

    def _set_aside_if_edited(self, name: str) -> None:
        path = self.folder.root / name
        with writing(path):
            if os.path.lexists(path) and not self._is_untouched(name):
                self._notice(set_aside(path))

    def _is_untouched(self, name: str) -> bool:
        path = self.folder.root / name
        if not path.is_file():
            return False
        found = table_digest(path.read_bytes()) if _is_short(name) else content_digest(path)
        return found in self._manifest.receipts.get(name, ())


def table_digest(content: Content) -> str:
    """Hash metrics.csv or clusters.csv without its times, so equal runs leave equal manifests."""
    assert isinstance(content, bytes)
    if b",seconds," in content[:1000]:
        columns_before = METRICS_COLUMNS.index("seconds")
        times = rb'^((?:(?:"(?:[^"]|"")*"|[^,\n"]*),){%d})[\d.e-]*' % columns_before
        content = re.sub(times, rb"\1", content, flags=re.MULTILINE)
    return digest(content)[:16]


def _is_short(name: str) -> bool:
    """Return whether a table is of images or clusters, and so fits in memory."""
    return name.replace(".new.", ".") in (METRICS, CLUSTERS)


def _order(entry: Entry) -> tuple[bool, str, int]:
    return entry.picture is None, entry.picture or entry.source_id, entry.page
