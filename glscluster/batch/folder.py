"""The output folder: which files are ours, which may be replaced, and writing them.

A file is ours if it has a record: one that it carries, or one that the manifest keeps for its very
bytes. It is replaced only by a complete file of the same command and the same source.
"""

import dataclasses
import os
from collections.abc import Hashable, Mapping, Set
from pathlib import Path
from typing import NoReturn

from glscluster.batch.manifest import Entry, Manifest, Receipt
from glscluster.errors import InputError, OutputError, printable
from glscluster.files import (
    TIFF_SUFFIXES,
    Content,
    check_not_input,
    check_target,
    content_digest,
    file_stamp,
    locked,
    names_in,
    remove_parts,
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
MIN_OBSOLETE_LINES_TO_COMPACT = 50


class OutputFolder:
    """The folder `root`, which is made when something is first written.

    A file whose `identity` is among the `inputs` is never replaced; with `force`, any other is.
    `plain` says that the pictures to be written carry no record.
    """

    def __init__(
        self,
        root: Path,
        inputs: Set[Hashable] = frozenset(),
        *,
        force: bool = False,
        plain: bool = False,
    ) -> None:
        self.root = root
        self.inputs = inputs
        self.force = force
        self.plain = plain
        self.has_tables = False  # Whether this run keeps tables, and so shares the folder by lock.
        self.manifest = Manifest(root)
        self._records: dict[Path, tuple[Hashable, Record | None]] = {}
        self._tidied: set[Path] = set()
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
            receipt = self.receipt_of(path)
            record = parse_record(receipt.record or "") if receipt else read_record(path)
            self._records[path] = stamp, record
        return self._records[path][1]

    def receipt_of(self, path: Path) -> Receipt | None:
        """Return the manifest's receipt for the bytes that `path` now has."""
        receipts = self.manifest.receipts.get(self.manifest.name_of(path))
        try:
            return receipts.get(content_digest(path)) if receipts else None
        except InputError:
            return None

    def results_path(self, picture: Path) -> Path:
        """Return where the whole record of a plain `picture` is kept."""
        return self.root / RESULTS_FOLDER / f"{self.manifest.name_of(picture)}.json"

    def rows_path(self, picture: Path, table: str) -> Path:
        """Return where the rows that `picture` has in a `table`, such as "objects", are kept."""
        return self.root / ROWS_FOLDER / table / f"{self.manifest.name_of(picture)}.rows"

    def object_tables(self) -> list[str]:
        """Return the names, such as "objects", of the tables that any picture has had rows in."""
        return sorted(name for name in names_in(self.root / ROWS_FOLDER) if name[0] != ".")

    def lasting_sidecars(self, picture: Path) -> set[str]:
        """Return the suffixes of those that `picture` has, which must be rewritten with it."""
        if self.plain or picture.suffix.lower() != ".png":
            return set()
        return {suffix for suffix in LASTING_SIDECARS if self._our_sidecars(picture, suffix)}

    def finished_record(self, picture: Path, sidecars: Set[str]) -> Record | None:
        """Return the record of `picture`, if it and these `sidecars` are whole and go together."""
        record = self._plain_record(picture) if self.plain else read_record(picture, whole=True)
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
        is_finished = all(self._link_of(picture, suffix) == record.link for suffix in needed)
        return record if is_finished else None

    def tidy(self, folder: Path) -> None:
        """Remove what killed runs left in `folder`, the first time that it is asked."""
        if folder not in self._tidied:
            self._tidied.add(folder)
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
        alone: bool = False,
    ) -> None:
        """Write a picture and its sidecars, and remove the sidecars that it no longer has.

        Parameters
        ----------
        picture
            Its path.
        contents
            Each file by what it adds to the picture's stem, the picture first.
        record
            The picture's.
        entry
            Its source.
        alone
            Whether to leave any earlier sidecars as they are.
        """
        files, attached = self._placed(picture, contents, entry)
        earlier = [] if alone else self._earlier_sidecars(picture)
        owned = list(dict.fromkeys([*files, *earlier]))
        for path in owned:
            self._check_replaceable(path, files.get(path), picture, record.job, entry)
        earlier_attached = self._earlier_attached(picture, owned)
        for path in earlier_attached:
            check_not_input(path, self.inputs)

        receipts = [
            self._receipt(path, content, record, entry)
            for path, content in files.items()
            if self.plain or not can_carry_record(path)
        ]
        self.manifest.add_receipts(receipts)

        files = attached | files
        files[picture] = files.pop(picture)  # It goes last, since it vouches for the others.
        for path in files:
            self.tidy(path.parent)
        obsolete = [path for path in (*earlier, *earlier_attached) if path not in files]
        write_together(files, remove=obsolete)

        for path in files.keys() & self._records.keys():
            del self._records[path]
        if not self.plain:
            self._records[picture] = file_stamp(picture), record

    def store_result(self, picture: Path, record: Record) -> None:
        """Keep the whole `record` of a plain `picture`, so that a later run can skip it."""
        path = self.results_path(picture)
        self.tidy(path.parent)
        write_together({path: record.as_text().encode()})

    def drop_obsolete_receipts(self) -> None:
        """Forget the receipts of files that have since been replaced or deleted."""
        receipts = self.manifest.receipts
        for name, alike in list(receipts.items()):
            path = self.root / name
            if not os.path.lexists(path):
                del receipts[name]
            elif len(alike) > 1 and (current := self.receipt_of(path)):
                self.manifest.keep_only(current)

    def compact(self) -> None:
        """Rewrite the manifest if it has grown long with obsolete lines."""
        limit = max(MIN_OBSOLETE_LINES_TO_COMPACT, len(self.manifest.receipts) // 2)
        if self.manifest.obsolete_lines >= limit:
            with locked(self.root):
                self.manifest.read()
                self.drop_obsolete_receipts()
                self.manifest.write()

    def _placed(
        self, picture: Path, contents: Mapping[str, Content], entry: Entry
    ) -> tuple[dict[Path, Content], dict[Path, Content]]:
        """Return by path the files that need a record, and those that only go with them."""
        files: dict[Path, Content] = {}
        attached: dict[Path, Content] = {}
        for suffix, content in contents.items():
            path = _beside(picture, suffix)
            table = table_of(suffix)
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
        """Raise `OutputError` unless `path` is free, or is this job's own earlier work."""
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
        if path != picture and earlier and earlier.link == record.link:
            return  # It goes with the picture, which is checked too.
        receipt = self.receipt_of(path)
        is_same_source = (
            job.has_same_source(record.job)
            or self.manifest.owner_of(picture) == (entry.source_id, entry.page)
            or (receipt and entry.relative_id and receipt.relative_id == entry.relative_id)
        )
        if not is_same_source:
            _refuse(path, "was made from another image")

    def _earlier_sidecars(self, picture: Path) -> list[Path]:
        """Return those of ours that lie beside `picture`."""
        if picture.suffix.lower() != ".png":  # They may be those of a PNG with the same stem.
            return []
        earlier = self.record_of(picture)
        suffixes = {*LASTING_SIDECARS, OVERLAY, *(earlier.sidecars if earlier else ())}
        return [path for suffix in sorted(suffixes) for path in self._our_sidecars(picture, suffix)]

    def _earlier_attached(self, picture: Path, owned: list[Path]) -> list[Path]:
        """Return the rows of `picture`, and what GDAL keeps beside any TIFF among `owned`."""
        tiffs = [path for path in owned if path.suffix.lower() in TIFF_SUFFIXES]
        paths = [Path(f"{tiff}{suffix}") for tiff in tiffs for suffix in GDAL_SIDECARS]
        if self.has_tables:
            paths += [self.rows_path(picture, table) for table in self.object_tables()]
        return list(filter(os.path.lexists, paths))

    def _our_sidecars(self, picture: Path, suffix: str) -> list[Path]:
        if not os.path.lexists(str(picture).removesuffix(picture.suffix) + suffix):
            return []  # The usual answer, for which making a `Path` would double the time.
        path = _beside(picture, suffix)
        paths = [path]
        if suffix == MASKS:
            paths = [path / name for name in names_in(path) if name.removesuffix(".png").isdigit()]
        return [each for each in paths if self.record_of(each) or self._is_old_table(each, picture)]

    def _is_old_table(self, path: Path, picture: Path) -> bool:
        """Return whether it is a table that was written beside `picture` before receipts were."""
        earlier = self.record_of(picture)
        if path.suffix != ".csv" or earlier is None or earlier.version >= 3:
            return False
        from glscluster.batch.object_tables import is_object_table

        return is_object_table(path)

    def _link_of(self, picture: Path, suffix: str) -> str | None:
        """Return the link of the picture that a sidecar was written with, if it is whole."""
        path = _beside(picture, suffix)
        table = table_of(suffix)
        if table and self.has_tables:
            from glscluster.batch.object_tables import heading_of

            heading = heading_of(self.rows_path(picture, table))
            return heading.link if heading else None
        record = read_record(path, whole=True) if can_carry_record(path) else self.record_of(path)
        return record.link if record else None

    def _plain_record(self, picture: Path) -> Record | None:
        """Return the whole record of a plain picture, if both are as they were written."""
        short = self.record_of(picture)
        try:
            record = parse_record(self.results_path(picture).read_text(errors="replace"))
        except OSError:
            return None
        return record if short and record and short.link == record.link else None

    def _receipt(self, path: Path, content: Content, record: Record, entry: Entry) -> Receipt:
        short = dataclasses.replace(record, result=None).as_text()
        name = self.manifest.name_of(path)
        return Receipt(name, written_digest(content), short, entry.relative_id)


def table_of(suffix: str) -> str | None:
    """Return "objects" for ".objects.csv" and so on, or `None` for a sidecar that is no table."""
    return suffix[1:].removesuffix(".csv") if suffix.endswith(".csv") else None


def _beside(picture: Path, suffix: str) -> Path:
    return picture.parent / (picture.stem + suffix)


def _holds(path: Path, content: bytes) -> bool:
    try:
        return path.stat().st_size == len(content) and path.read_bytes() == content
    except OSError:
        return False


def _refuse(path: Path, why: str) -> NoReturn:
    raise OutputError(
        f"{printable(path)} {why}; choose another `output=`, or replace it with `force=True`"
    )
