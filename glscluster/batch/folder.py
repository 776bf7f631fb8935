"""The output folder: what each source's picture is called, and what may be replaced."""

import re
from collections.abc import Hashable, Mapping, Set
from contextlib import suppress
from pathlib import Path

from glscluster.batch.index import Entry, Index
from glscluster.batch.inputs import Input, is_folder
from glscluster.batch.object_tables import (
    OBJECT_TABLES,
    Listed,
    ObjectTable,
    heading_of,
    is_object_table,
    rows_path,
)
from glscluster.files import Content, check_target, write_whole, writing
from glscluster.labels.records import Record, read_record
from glscluster.options import folded

# What each kind of companion adds to its picture's stem. Masks are numbered, in a folder.
COMPANIONS = {
    "labels": ".labels.png",
    "masks": ".masks",
    "map": ".labels.tif",
    "overlay": ".overlay.png",
}
LASTING = ("labels", "masks", "map")  # Once there, they are rewritten. The others are removed.


class OutputFolder:
    def __init__(
        self, index: Index, inputs: Set[Hashable], *, force: bool, only: Path | None
    ) -> None:
        """`inputs` holds their `identity`. `only` is the one picture, where the user named it."""
        self.index, self.root, self.inputs = index, index.folder, inputs
        self.force, self.only = force, only
        self._spellings: dict[Path, dict[str, str]] = {}

    def picture_for(self, item: Input, entry: Entry, *, is_paged: bool) -> Path:
        """The one that it has; else its own name if that is free; else that name with a tag."""
        if self.only:
            return self.only
        plain = self.root / item.relative.with_suffix(".png")
        earlier = self.index.picture_of(entry.source_id, entry.page)
        own_names = rf"{re.escape(plain.stem)}(-page\d+)?(-[0-9a-f]{{8}})?"
        if earlier and earlier.parent == plain.parent and re.fullmatch(own_names, earlier.stem):
            return earlier

        if self.index.owner_of(plain) == (entry.source_id, entry.page):
            return plain

        paged = plain.with_stem(f"{plain.stem}-page{entry.page:03}")
        names = [paged] if is_paged else [plain, paged] if item.reading.page else [plain]
        tagged = names[-1].with_stem(f"{names[-1].stem}-{entry.source_id[:8]}")
        records = {name: read_record(name) for name in (tagged, *names)}
        for name, record in records.items():
            is_its_own = record and (record.job.path or "").startswith(entry.source_id)
            if (
                record
                and is_its_own
                and record.job.page == entry.page
                and not self.index.owner_of(name)
            ):
                return name
        return next((name for name in names if not records[name] and self._is_free(name)), tagged)

    def record_of(self, picture: Path, *, whole: bool = False) -> Record | None:
        return read_record(picture, whole=whole)

    def earlier_companions(self, picture: Path) -> frozenset[str]:
        """The lasting kinds that it has. A new picture must not leave them out of date."""
        return frozenset(kind for kind in LASTING if _our_companions(picture, kind))

    def finished_record(self, picture: Path, kinds: Set[str]) -> Record | None:
        """The picture's record, if it and these companions are whole and belong together."""
        record = self.record_of(picture, whole=True)
        if record is None or record.result is None:
            return None
        if record.has_map and picture.suffix.lower() == ".png":
            kinds = {"map", *(kinds - {"labels"} if record.is_preview else kinds)}
        for kind in kinds & OBJECT_TABLES.keys():
            if not heading_of(rows_path(self.root, picture, kind), record.link):
                return None
        for kind in kinds & COMPANIONS.keys():
            paths = [_beside(picture, COMPANIONS[kind])]
            if kind == "masks":
                paths = [paths[0] / f"{cluster}.png" for cluster in range(record.result["k"])]
            companions = (read_record(path, whole=True) for path in paths)
            if not all(companion and companion.link == record.link for companion in companions):
                return None
        return record

    def store(
        self,
        picture: Path,
        content: Content,
        record: Record,
        companions: Mapping[str, Content],
        unlisted: Entry | None = None,
    ) -> None:
        """Write the picture last: it vouches for its companions. The caller holds the lock.

        One that is `unlisted`, in a folder with no tables, has its table of objects beside it.
        """
        files = {
            _beside(picture, suffix): each
            for suffix, each in companions.items()
            if suffix not in OBJECT_TABLES.values()
        }
        earlier = (path for kind in COMPANIONS for path in _our_companions(picture, kind))
        surplus = [
            path for path in earlier if path not in files and picture.suffix.lower() == ".png"
        ]
        files[picture] = content
        for path in (*files, *surplus):
            check_target(path, read_record, self.inputs, force=self.force)
        tables = self._tables_of(picture, companions, unlisted)
        surplus += [path for path, table in tables.items() if table is None]
        files = {path: table for path, table in tables.items() if table is not None} | files
        for path in surplus:
            with writing(path):
                path.unlink()
        for path, each in files.items():
            write_whole(path, each, under_lock=True)
        self._names_in(picture.parent).setdefault(folded(picture.name), picture.name)

    def _tables_of(
        self, picture: Path, companions: Mapping[str, Content], unlisted: Entry | None
    ) -> dict[Path, Content | None]:
        """The files that hold its objects, with `None` for those that are now out of date."""
        tables: dict[Path, Content | None] = {}
        for kind, suffix in OBJECT_TABLES.items():
            rows = companions.get(suffix)
            path = _beside(picture, suffix) if unlisted else rows_path(self.root, picture, kind)
            if unlisted and isinstance(rows, bytes):
                check_target(path, is_object_table, self.inputs, force=self.force)
                rows = ObjectTable([Listed.of(rows, None, *unlisted[:2], picture.name)])
            if rows is not None or (is_object_table(path) if unlisted else path.is_file()):
                tables[path] = rows
        return tables

    def _is_free(self, picture: Path) -> bool:
        name = folded(picture.name)
        is_spelled_alike = self._names_in(picture.parent).get(name, picture.name) == picture.name
        return is_spelled_alike and not name.endswith(tuple(COMPANIONS.values()))

    def _names_in(self, folder: Path) -> dict[str, str]:
        """Names by their folded form: the folder may be copied to a disk that ignores case."""
        if folder not in self._spellings:
            self._spellings[folder] = {}
            with suppress(OSError):
                self._spellings[folder] = {folded(p.name): p.name for p in folder.iterdir()}
        return self._spellings[folder]


def _beside(picture: Path, suffix: str) -> Path:
    return picture.parent / (picture.stem + suffix)


def _our_companions(picture: Path, kind: str) -> list[Path]:
    paths = [_beside(picture, COMPANIONS[kind])]
    if kind == "masks":
        inside = paths[0].glob("*.png") if is_folder(paths[0]) else ()
        paths = [path for path in inside if path.stem.isdigit()]
    return [path for path in paths if read_record(path)]
