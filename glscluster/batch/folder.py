"""The output folder: which files are ours, which may be replaced, and writing them.

A file is ours if it has a record: one that it carries, or one that is kept for its very bytes. It
is replaced only by a complete file of the same command and the same source.

A record that a file cannot carry is kept as a receipt in the manifest. A picture that the user
names must not litter a folder that has no manifest, so its receipt goes to the user's cache.
"""

import dataclasses
import json
import os
from collections.abc import Hashable, Mapping, Set
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from glscluster.batch.manifest import Entry, Manifest, Receipt
from glscluster.errors import OutputError, printable
from glscluster.files import (
    TIFF_SUFFIXES,
    Content,
    check_not_input,
    check_target,
    content_digest,
    digest,
    file_stamp,
    names_in,
    remove_parts,
    user_cache,
    write_together,
    written_digest,
)
from glscluster.labels.records import (
    LABEL_MAP,
    LABELS,
    LASTING_SIDECARS,
    MASKS,
    OVERLAY,
    Provenance,
    Record,
    can_carry_record,
    parse_record,
    read_record,
)

ROWS_FOLDER = ".glscluster.rows"  # Each picture's share of objects.csv and its like.
RESULTS_FOLDER = ".glscluster.results"  # The JSON of pictures that carry none, for resuming.
OLD_RECORDS_FOLDER = ".glscluster.records"
GDAL_SIDECARS = (".aux.xml", ".ovr", ".msk")  # GDAL reads these as a part of their TIFF.
MAX_CACHED_RECEIPTS = 100  # In each of 256 subfolders. The oldest go first.


class OutputFolder:
    """The folder `root`, which is made when something is first written.

    With `force`, any file but an input is replaced. `is_own` says that the user gave the folder
    for our results, so that hidden files may be started in it.
    """

    def __init__(self, root: Path, *, force: bool = False, is_own: bool = True) -> None:
        self.root = root
        self.force = force
        self.inputs: Set[Hashable] = frozenset()  # The `identity` of each file that the run reads.
        self.has_tables = False  # Whether this run keeps tables, which then gather the objects.
        self.manifest = Manifest(root)
        self._is_own = is_own
        self._records: dict[Path, tuple[Hashable, Record | None]] = {}
        self._cleared: set[Path] = set()
        if os.path.lexists(root / OLD_RECORDS_FOLDER):
            from glscluster.batch.migration import import_old_records

            import_old_records(self)
        self.manifest.read()

    def record_of(self, path: Path) -> Record | None:
        """Return the record of a file in the folder, or `None` if the file is not ours."""
        stamp = file_stamp(path)
        if stamp is None:
            return None
        if path not in self._records or self._records[path][0] != stamp:
            self._records[path] = stamp, self._read_record(path)
        return self._records[path][1]

    def result_path(self, picture: Path) -> Path:
        """Return where the whole record of a plain `picture` is kept."""
        return self.root / RESULTS_FOLDER / f"{self.manifest.name_of(picture)}.json"

    def rows_path(self, picture: Path, table: str) -> Path:
        """Return where the rows that `picture` has in a `table`, such as "objects", are kept."""
        return self.root / ROWS_FOLDER / table / f"{self.manifest.name_of(picture)}.rows"

    def object_tables(self) -> list[str]:
        """Return the names, such as "objects", of the tables that any picture has had rows in."""
        return sorted(name for name in names_in(self.root / ROWS_FOLDER) if name[0] != ".")

    def lasting_sidecars(self, picture: Path) -> set[str]:
        """Return the suffixes of the sidecars that `picture` has and that are rewritten with it."""
        if picture.suffix.lower() != ".png":
            return set()
        return {suffix for suffix in LASTING_SIDECARS if self._our_sidecars(picture, suffix)}

    def finished_record(self, picture: Path, sidecars: Set[str]) -> Record | None:
        """Return the record of `picture`, if it and these `sidecars` are whole and go together."""
        record = read_record(picture, whole=True)
        if record is None or record.result is None:
            return None
        needed = set(sidecars)
        if record.has_map and picture.suffix.lower() == ".png":
            needed.add(LABEL_MAP)
        if record.is_preview:
            needed.discard(LABELS)
        if MASKS in needed:
            needed.remove(MASKS)
            needed.update(f"{MASKS}/{label}.png" for label in range(record.result["k"]))
        is_finished = all(
            self._job_digest_of(picture, suffix) == record.job_digest for suffix in needed
        )
        return record if is_finished else None

    def remove_leftovers(self, folder: Path) -> None:
        """Remove what killed runs left in `folder`, the first time that it is asked."""
        if folder not in self._cleared:
            self._cleared.add(folder)
            remove_parts(folder)

    def check_command(self, path: Path, command: str) -> None:
        """Raise `OutputError` if `path` is the result of another `command` than this one."""
        record = None if self.force else self.record_of(path)
        if record and record.job.task != command:
            _refuse(path, f"is a result of {printable(record.job.task)}")

    def store(
        self,
        picture: Path,
        contents: Mapping[str, Content],
        record: Record,
        entry: Entry,
        *,
        plain: bool = False,
        keep_sidecars: bool = False,
    ) -> None:
        """Write a `picture` and its sidecars, and remove the sidecars that it no longer has.

        `contents` has each file by what it adds to the picture's stem. `record` is the picture's,
        which it does not carry if it is `plain`, and `entry` is its source.
        """
        files, attached = self._placed(picture, contents, entry)
        earlier = [] if keep_sidecars else self._earlier_sidecars(picture)
        owned = list(dict.fromkeys([*files, *earlier]))
        for path in owned:
            self._check_replaceable(path, files.get(path), picture, record.job, entry)
        earlier_attached = _gdal_sidecars(owned)
        if self.has_tables:
            rows = (self.rows_path(picture, table) for table in self.object_tables())
            earlier_attached += filter(os.path.lexists, rows)
        for path in earlier_attached:
            check_not_input(path, self.inputs)

        for path, content in files.items():
            if plain or not can_carry_record(path):
                self._keep_receipt(path, content, record, entry)
        files = attached | files
        files[picture] = files.pop(picture)  # It goes last, since it vouches for the others.
        for path in files:
            self.remove_leftovers(path.parent)
        obsolete = [path for path in (*earlier, *earlier_attached) if path not in files]
        write_together(files, remove=obsolete)

        for path in files.keys() & self._records.keys():
            del self._records[path]
        if not plain:
            self._records[picture] = file_stamp(picture), record

    def store_result(self, picture: Path, record: Record) -> None:
        """Keep the whole `record` of a plain `picture`, so that a later run can skip it."""
        path = self.result_path(picture)
        self.remove_leftovers(path.parent)
        write_together({path: record.as_text().encode()})

    def _placed(
        self, picture: Path, contents: Mapping[str, Content], entry: Entry
    ) -> tuple[dict[Path, Content], dict[Path, Content]]:
        """Return by path the files that need a record, and those that only go with them."""
        files: dict[Path, Content] = {}
        attached: dict[Path, Content] = {}
        for suffix, content in contents.items():
            path = _beside(picture, suffix)
            table = object_table_name(suffix)
            if suffix.endswith(GDAL_SIDECARS):
                attached[path] = content
            elif table is None:
                files[path] = content
            elif self.has_tables:
                attached[self.rows_path(picture, table)] = content
            else:
                from glscluster.batch.object_tables import ObjectTable

                files[path] = ObjectTable.of_one(content, entry, picture.name)
        return files, attached

    def _check_replaceable(
        self, path: Path, content: Content | None, picture: Path, job: Provenance, entry: Entry
    ) -> None:
        """Raise `OutputError` unless `path` is free, or is this job's own earlier work.

        `path` is the `picture` of `job`, whose source is `entry`, or one of its sidecars. It is
        about to get this `content` or, with `None`, to be deleted.
        """
        if not os.path.lexists(path):
            return
        check_not_input(path, self.inputs)
        if self.force or (isinstance(content, bytes) and _holds(path, content)):
            return
        record = self.record_of(path)
        if record is None:
            check_target(path, lambda _: self._is_old_table(path, picture), force=False)
            return
        self.check_command(path, job.task)
        earlier = self.record_of(picture)
        if path != picture and earlier and earlier.job_digest == record.job_digest:
            return  # It goes with the picture, which is checked too.
        receipt = self.manifest.receipt_of(path) or _cached_receipt(path)
        is_same_source = (
            job.has_same_source(record.job)
            or (job.array and record.job.array)  # With no name, another is as good as an edit.
            or self.manifest.owner_of(picture) == (entry.source_id, entry.page)
            or (receipt and entry.relative_id and receipt.relative_id == entry.relative_id)
        )
        if not is_same_source:
            _refuse(path, "was made from another image")

    def _earlier_sidecars(self, picture: Path) -> list[Path]:
        """Return the sidecars of ours that lie beside `picture`."""
        if picture.suffix.lower() != ".png":  # They may be those of a PNG with the same stem.
            return []
        earlier = self.record_of(picture)
        suffixes = {*LASTING_SIDECARS, OVERLAY, *(earlier.sidecars if earlier else ())}
        return [path for suffix in sorted(suffixes) for path in self._our_sidecars(picture, suffix)]

    def _our_sidecars(self, picture: Path, suffix: str) -> list[Path]:
        """Return the sidecar with this `suffix`, or the files of its masks, if they are ours."""
        if not os.path.lexists(str(picture).removesuffix(picture.suffix) + suffix):
            return []  # The usual answer, for which making a `Path` would double the time.
        path = _beside(picture, suffix)
        paths = [path]
        if suffix == MASKS:
            paths = [path / name for name in names_in(path) if name.removesuffix(".png").isdigit()]
        return [
            each for each in paths if self._is_sidecar(each) or self._is_old_table(each, picture)
        ]

    def _is_sidecar(self, path: Path) -> bool:
        """Return whether a file is a sidecar of ours, and not a picture that is named like one."""
        record = self.record_of(path)
        if record is None or path.suffix != ".png":
            return record is not None
        # A PNG sidecar's record says nothing of its source's content.
        return not (record.result or record.job.content or record.job.array)

    def _is_old_table(self, path: Path, picture: Path) -> bool:
        """Return whether `path` is a table that 0.2, which kept no receipt, wrote for `picture`."""
        earlier = self.record_of(picture)
        if path.suffix != ".csv" or earlier is None or earlier.version >= 3:
            return False
        from glscluster.batch.object_tables import is_object_table

        return is_object_table(path)

    def _job_digest_of(self, picture: Path, suffix: str) -> str | None:
        """Return the digest of the job that wrote a sidecar, if that file is whole."""
        path = _beside(picture, suffix)
        table = object_table_name(suffix)
        if table and self.has_tables:
            from glscluster.batch.object_tables import heading_of

            heading = heading_of(self.rows_path(picture, table))
            return heading.job_digest if heading else None
        record = read_record(path, whole=True) if can_carry_record(path) else self.record_of(path)
        return record.job_digest if record else None

    def _read_record(self, path: Path) -> Record | None:
        """Return the record in the manifest, in the file or in the user's cache, in that order."""
        receipt = self.manifest.receipt_of(path)
        if receipt is None and (carried := read_record(path)):
            return carried
        receipt = receipt or _cached_receipt(path)
        return parse_record(receipt.record) if receipt and receipt.record else None

    def _keep_receipt(self, path: Path, content: Content, record: Record, entry: Entry) -> None:
        """Keep a short `record` for a file that is to get this `content`, which carries none."""
        short = dataclasses.replace(record, result=None).as_text()
        name = self.manifest.name_of(path)
        receipt = Receipt(name, written_digest(content), short, entry.relative_id)
        if self._is_own or os.path.lexists(self.manifest.path):
            self.manifest.add_receipts([receipt])
        else:
            _cache_receipt(receipt)


def object_table_name(suffix: str) -> str | None:
    """Return "objects" for ".objects.csv" and so on, or `None` for a sidecar that is no table."""
    return suffix[1:].removesuffix(".csv") if suffix.endswith(".csv") else None


def _cache_path(name: str, file_digest: str) -> Path:
    """Return where the user's cache keeps the receipt of a file with this name and content."""
    key = digest(os.fsencode(name) + file_digest.encode())
    return user_cache() / "receipts" / key[:2] / key[2:]


def _cached_receipt(path: Path) -> Receipt | None:
    """Return the receipt that the user's cache has for this file, wherever it has been moved."""
    try:
        return Receipt(*json.loads(_cache_path(path.name, content_digest(path)).read_bytes()))
    except (OSError, ValueError, TypeError):
        return None


def _cache_receipt(receipt: Receipt) -> None:
    """Store `receipt` in the user's cache. If that fails, the next run only asks for `force`."""
    path = _cache_path(receipt.file, receipt.digest)
    with suppress(OSError):
        write_together({path: json.dumps(receipt).encode()})
        if len(names_in(path.parent)) > MAX_CACHED_RECEIPTS:
            min(path.parent.iterdir(), key=os.path.getmtime).unlink()


def _gdal_sidecars(paths: list[Path]) -> list[Path]:
    """Return the files that GDAL keeps beside any TIFF among `paths`."""
    tiffs = [path for path in paths if path.suffix.lower() in TIFF_SUFFIXES]
    sidecars = (Path(f"{tiff}{suffix}") for tiff in tiffs for suffix in GDAL_SIDECARS)
    return list(filter(os.path.lexists, sidecars))


def _beside(picture: Path, suffix: str) -> Path:
    return picture.parent / (picture.stem + suffix)


def _holds(path: Path, content: bytes) -> bool:
    """Return whether the file at `path` already has exactly this `content`."""
    try:
        return path.stat().st_size == len(content) and path.read_bytes() == content
    except OSError:
        return False


def _refuse(path: Path, why: str) -> NoReturn:
    raise OutputError(
        f"{printable(path)} {why}; choose another `output=`, or replace it with `force=True`"
    )
