"""Making a folder's manifest from what else it holds: after an upgrade, or if it was lost."""

import csv
import dataclasses
import io
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from glscluster.batch.folder import OLD_RECORDS_FOLDER, OutputFolder
from glscluster.batch.manifest import CLUSTERS, ID_DIGITS, METRICS, Entry, Receipt, receipt_digest
from glscluster.batch.object_tables import is_object_table
from glscluster.batch.tables import Tables
from glscluster.files import FolderLock, digest, names_in, writing
from glscluster.labels.records import parse_record

OLD_NAME_DIGITS = 24


def import_old_records(folder: OutputFolder) -> None:
    """Move into the manifest of `folder` the records that 0.2 kept for plain pictures.

    Each was a file, named by a digest of its picture's name. It held the picture's digest and its
    source's `relative_id` on one line, and then the record.
    """
    old = folder.root / OLD_RECORDS_FOLDER
    with FolderLock(folder.root):
        folder.manifest.read()
        old_names = set(names_in(old))
        for picture in sorted(folder.root.rglob("*.png")):
            name = folder.manifest.name_of(picture)
            old_name = digest(os.fsencode(name))[:OLD_NAME_DIGITS]
            if old_name not in old_names:
                continue
            try:
                heading, _, text = (old / old_name).read_text().partition("\n")
                picture_digest, relative_id = heading.split()
            except (OSError, ValueError):
                continue
            record = parse_record(text)
            if record is None:
                continue
            short = dataclasses.replace(record, result=None, sidecars=()).as_text()
            folder.store_result(picture, record)
            folder.manifest.add(Receipt(name, picture_digest, short, relative_id))
        with writing(old):
            for old_name in old_names:
                (old / old_name).unlink(missing_ok=True)
        with suppress(OSError):
            old.rmdir()


def rebuild_manifest(tables: Tables) -> None:
    """List what `tables` have rows of, and vouch for each table that holds nothing else."""
    folder = tables.folder
    rows = tables.rows_in(CLUSTERS) + tables.rows_in(METRICS)
    by_output = {row.get("output") or row.get("source_id"): row for row in rows}
    entries = filter(None, (_entry_of(row, folder) for row in by_output.values()))
    folder.manifest.replace(_with_one_own_picture(entries))
    for name, text in tables.texts().items():
        if _are_among(tables.rows_in(name), text):
            folder.manifest.keep_only(Receipt(name, receipt_digest(name, folder.root / name)))
    for name, table in tables.object_tables():
        if table is not None and is_object_table(folder.root / name):
            folder.manifest.keep_only(Receipt(name, receipt_digest(name, table)))


def _entry_of(row: dict[str, str], folder: OutputFolder) -> Entry | None:
    """Return the entry that a table's row stands for, unless its picture is gone."""
    image = _unescaped(row.get("image", ""))
    output = _unescaped(row.get("output", ""))
    if not output:
        if row.get("error") and row.get("source_id"):
            return Entry(image, 1, row["source_id"][1:], "", error=row["error"])
        return None
    is_inside = not Path(output).is_absolute() and ".." not in Path(output).parts
    record = folder.record_of(folder.root / output) if is_inside else None
    if record is None:
        return None
    source_id = (record.job.path or "")[:ID_DIGITS]
    return Entry(image, record.job.page, source_id, "", output)


def _unescaped(cell: str) -> str:
    """Remove the apostrophe that keeps a spreadsheet from running a name as a formula."""
    return re.sub(r"^'(?=\s*[=+@-])", "", cell)


def _are_among(rows: list[dict[str, str]], text: str) -> bool:
    """Return whether there are rows, and they say nothing that the CSV in `text` does not."""
    if not rows:
        return False
    ours = csv.DictReader(io.StringIO(text))
    known = {tuple(row.get(column) for column in rows[0]) for row in ours}
    return all(None not in row and tuple(row.values()) in known for row in rows)


def _with_one_own_picture(entries: Iterable[Entry]) -> Iterator[Entry]:
    """Take a source's picture of the same name as its own, and others as named by the user."""
    seen = set()
    for entry in sorted(entries, key=lambda e: Path(e.picture or "").stem != Path(e.image).stem):
        yield entry._replace(is_named=entry.key in seen and entry.picture is not None)
        seen.add(entry.key)
