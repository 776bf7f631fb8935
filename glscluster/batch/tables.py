"""The folder's tables: a view of the records and objects of the pictures that the index lists."""

import csv
import io
import os
import re
import time
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Set
from pathlib import Path
from typing import Any

from glscluster.batch.index import ID_DIGITS, Entry, Index
from glscluster.batch.object_tables import OBJECT_TABLES, ROWS_FOLDER, ObjectTable, is_object_table
from glscluster.errors import DiskError, OutputError, printable
from glscluster.files import (
    Content,
    check_target,
    content_digest,
    digest,
    file_stamp,
    set_aside,
    write_whole,
    writing,
)
from glscluster.labels.records import read_record
from glscluster.reports.csv_files import (
    CLUSTERS_COLUMNS,
    METRICS_COLUMNS,
    cell,
    cluster_rows,
    encoded,
    metrics_row,
    rows_as_csv,
)

METRICS, CLUSTERS = "metrics.csv", "clusters.csv"
LEAST_INTERVAL = 2.0


class Tables:
    """The caller holds the folder's lock."""

    def __init__(self, index: Index, notice: Callable[[str], None]) -> None:
        self.index, self.folder, self._notice = index, index.folder, notice
        self._results: dict[str, tuple[Hashable, Mapping[str, Any] | None]] = {}
        self._seconds: dict[str, float] = {}
        self._are_blocked: set[str] = set()
        self._due = time.monotonic() + LEAST_INTERVAL

    def exist(self) -> bool:
        return self.index.path.exists() or any(map(self._rows_in, (METRICS, CLUSTERS)))

    def open(self, kinds: Set[str], *, force: bool) -> None:
        """Read the index or, where there is none, make it. `kinds` are the companions to come."""
        if not self.index.read():
            self._recover(force=force)
        for name in (f"{kind}.csv" for kind in kinds & OBJECT_TABLES.keys()):
            if name not in self.index.table_digests:
                check_target(self.folder / name, is_object_table, force=force)

    def _recover(self, *, force: bool) -> None:
        if not self.exist():
            for name in (METRICS, CLUSTERS):
                check_target(self.folder / name, lambda _: False, force=force)
        rows = self._rows_in(CLUSTERS) + self._rows_in(METRICS)
        by_output = {row.get("output") or row.get("source_id"): row for row in rows}
        entries = filter(None, map(self._entry_of, by_output.values()))
        self.index.replace(_with_one_own_picture(entries))
        for name, text in self._texts().items():
            if self._is_part_of(name, text):
                self.index.table_digests[name] = [_digest((self.folder / name).read_bytes())]
        for name, table in self._object_tables().items():
            if table.listed and is_object_table(self.folder / name):
                self.index.table_digests[name] = [table.digest()]

    def remember(self, picture: str, result: Mapping[str, Any], seconds: float | None) -> None:
        """Spares reading the record of a picture that was just written."""
        self._results[picture] = file_stamp(self.folder / picture), result
        if seconds is not None:
            self._seconds[picture] = seconds

    def palette_ids(self) -> list[str | None]:
        """Of each picture that was listed when the tables were last written."""
        known = (self._results.get(entry.picture or "") for entry in self.index.entries.values())
        return [each[1].get("palette_id") for each in known if each and each[1]]

    @property
    def is_due(self) -> bool:
        return time.monotonic() > self._due

    def write(self, *, with_objects: bool) -> None:
        """Tables of objects may be very long, so a run asks for them only as it ends."""
        started, index = time.monotonic(), self.index
        texts = {name: encoded(text) for name, text in self._texts().items()}
        contents: dict[str, tuple[Content, str]] = {n: (t, _digest(t)) for n, t in texts.items()}
        for name, table in self._object_tables().items() if with_objects else ():
            if table.listed:
                contents[name] = table, table.digest()
            elif name in index.table_digests:
                self._remove(name)
        # Should a kill come between the index and a table, either form of that is known as ours.
        for name, (_, its_digest) in contents.items():
            index.table_digests.setdefault(name, []).append(its_digest)
        index.write()
        for name, (content, its_digest) in contents.items():
            self._write_or_leave_beside(name, content, its_digest)
        index.write()
        self._due = time.monotonic() + max(LEAST_INTERVAL, 30 * (time.monotonic() - started))

    def _write_or_leave_beside(self, name: str, content: Content, its_digest: str) -> None:
        spare, written = name.replace(".", ".new."), self.index.table_digests
        try:
            self._replace(name, content, its_digest)
        except DiskError:
            raise
        except OutputError as error:  # As when Excel has it open.
            self._replace(spare, content, its_digest)
            if name not in self._are_blocked:
                self._notice(f"{error}; the table is in {spare} until that can be replaced")
            self._are_blocked.add(name)
        else:
            if spare in written and self._is_untouched(spare):
                with writing(self.folder / spare):
                    (self.folder / spare).unlink()
            written.pop(spare, None)

    def _replace(self, name: str, content: Content, its_digest: str) -> None:
        self._set_aside_if_edited(name)
        write_whole(self.folder / name, content, under_lock=True)
        self.index.table_digests[name] = [its_digest]

    def _remove(self, name: str) -> None:
        self._set_aside_if_edited(name)
        with writing(self.folder / name):
            (self.folder / name).unlink(missing_ok=True)
        del self.index.table_digests[name]

    def _set_aside_if_edited(self, name: str) -> None:
        path = self.folder / name
        with writing(path):
            if os.path.lexists(path) and not self._is_untouched(name):
                self._notice(set_aside(path))

    def _is_untouched(self, name: str) -> bool:
        path = self.folder / name
        if not path.is_file():
            return False
        is_of_objects = name.partition(".")[0] in OBJECT_TABLES
        found = content_digest(path) if is_of_objects else _digest(path.read_bytes())
        return found in self.index.table_digests.get(name, ())

    def _object_tables(self) -> dict[str, ObjectTable]:
        entries = self.index.entries.values() if (self.folder / ROWS_FOLDER).is_dir() else ()
        pictures = [(e.image, e.page, e.picture) for e in sorted(entries, key=_order) if e.picture]
        return {f"{k}.csv": ObjectTable.of(self.folder, k, pictures) for k in OBJECT_TABLES}

    def _texts(self) -> dict[str, str]:
        earlier = {(r.get("output"), r.get("palette_id")): r for r in self._rows_in(METRICS)}
        summaries = []
        for entry in sorted(self.index.entries.values(), key=_order):
            summary: dict[str, Any] = {"image": printable(entry.image), "page": entry.page}
            summary["source_id"] = f"s{entry.source_id}"
            if entry.picture is None:
                summaries.append(summary | {"error": entry.error})
            elif (result := self._result(entry.picture)) is None:
                del self.index.entries[entry.key]
                self._notice(f"{summary['image']}: its picture is gone, so it leaves the tables")
            else:
                # Records hold no time, so a picture that stands keeps the one in the table.
                output = printable(entry.picture)
                took = earlier.get((cell(output), result.get("palette_id")), {}).get("seconds")
                seconds = self._seconds.get(entry.picture, took if _is_time(took) else None)
                summaries.append(summary | {"output": output, "seconds": seconds, **result})
        return {
            CLUSTERS: rows_as_csv(
                CLUSTERS_COLUMNS, [r for s in summaries for r in cluster_rows(s)]
            ),
            METRICS: rows_as_csv(METRICS_COLUMNS, [metrics_row(summary) for summary in summaries]),
        }

    def _result(self, picture: str) -> Mapping[str, Any] | None:
        stamp = file_stamp(self.folder / picture)
        if picture not in self._results or self._results[picture][0] != stamp:
            record = read_record(self.folder / picture)
            self._results[picture] = stamp, record.result if record else None
        return self._results[picture][1]

    def _rows_in(self, name: str) -> list[dict[str, str]]:
        """Also as a spreadsheet saves it. None unless it began as ours."""
        path = self.folder / name
        text = path.read_text("utf-8-sig", errors="replace") if path.is_file() else ""
        if not (delimiter := re.match(r'[^\n]*?([,;\t])"?palette_id', text)):
            return []
        try:
            return list(csv.DictReader(io.StringIO(text), delimiter=delimiter[1], restval=""))
        except csv.Error:
            return []

    def _entry_of(self, row: dict[str, str]) -> Entry | None:
        image, output = (
            re.sub(r"^'(?=\s*[=+@-])", "", row.get(n, "")) for n in ("image", "output")
        )
        if not output:
            is_error = row.get("error") and row.get("source_id")
            return (
                Entry(image, 1, row["source_id"][1:], "", None, row["error"]) if is_error else None
            )
        is_inside = not Path(output).is_absolute() and ".." not in Path(output).parts
        record = read_record(self.folder / output) if is_inside else None
        if record is None:
            return None
        source_id = (record.job.path or "")[:ID_DIGITS]
        return Entry(image, record.job.page, source_id, "", output)

    def _is_part_of(self, name: str, text: str) -> bool:
        """Whether the file says nothing that `text` does not."""
        if not (rows := self._rows_in(name)):
            return False
        ours = csv.DictReader(io.StringIO(text))
        known = {tuple(row.get(column) for column in rows[0]) for row in ours}
        return all(None not in row and tuple(row.values()) in known for row in rows)


def _with_one_own_picture(entries: Iterable[Entry]) -> Iterator[Entry]:
    """Of a source's pictures, that of the same name is its own. The user named the others."""
    seen = set()
    for entry in sorted(entries, key=lambda e: Path(e.picture or "").stem != Path(e.image).stem):
        yield entry._replace(is_named=entry.key in seen and entry.picture is not None)
        seen.add(entry.key)


def _order(entry: Entry) -> tuple[bool, str, int]:
    return entry.picture is None, entry.picture or entry.source_id, entry.page


def _is_time(text: str | None) -> bool:
    return bool(text and re.fullmatch(r"[\d.e-]+", text))


def _digest(content: bytes) -> str:
    """Blind to the times in `metrics.csv`, so that equal runs leave equal indexes."""
    columns_before = METRICS_COLUMNS.index("seconds")
    if b",seconds," in content[:1000]:
        times = rb'^((?:(?:"(?:[^"]|"")*"|[^,\n"]*),){%d})[\d.e-]*' % columns_before
        content = re.sub(times, rb"\1", content, flags=re.MULTILINE)
    return digest(content)[:16]
