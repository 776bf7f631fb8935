"""The output folder: which picture belongs to which source, and what may be replaced."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from glscluster.errors import InputError, OutputError
from glscluster.files import (
    content_digest,
    identity,
    path_digest,
    printable,
    write_error,
    write_whole,
)
from glscluster.images.picture import RECORD_VERSION, Record, check_picture_target, read_record
from glscluster.reports.csv_files import cell
from glscluster.studies.jobs import Outcome, companion_record
from glscluster.studies.sources import Input, folded

LOCK_NAME = ".glscluster.lock"
LABELS_SUFFIX, MASKS_SUFFIX = ".labels.png", ".masks"


@contextmanager
def locked(folder: Path, timeout: float = -1) -> Iterator[None]:
    """Keep other runs from writing in this folder. The system frees the lock of a killed one."""
    from filelock import FileLock, Timeout

    lock = FileLock(folder / LOCK_NAME)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire(timeout)
    except Timeout as error:
        raise OutputError(
            f"another run is writing in {printable(folder)}; choose another -o"
        ) from error
    except OSError as error:
        raise write_error(folder, error) from error
    try:
        yield
    finally:
        lock.release()


class OutputFolder:
    def __init__(self, root: Path, inputs: list[Path], *, force: bool, only: Path | None) -> None:
        """`only` is the one picture's path, where the user has named it."""
        self.root, self.force, self.only = root, force, only
        self.inputs = {identity(path) for path in inputs}
        self.listed: dict[str, Path] = {}  # The tables' pictures, by their `image` cell.
        self._spellings: dict[Path, dict[str, str]] = {}

    def picture_for(self, source: Input) -> Path:
        """Its own name if that is free or already its own, else that name with a lasting tag."""
        if self.only:
            return self.only
        plain, owner = self.root / source.relative.with_suffix(".png"), path_digest(source.path)
        tagged = plain.with_stem(f"{plain.stem}-{owner[:8]}")
        if _owner(tagged) == owner:
            return tagged
        if (holder := _owner(plain)) == owner:
            return plain
        if (moved := self._from_before_a_move(source, plain)) is not None:
            return moved
        spelling = self._names_in(plain.parent).get(folded(plain.name), plain.name)
        is_taken = spelling != plain.name or holder is not None
        return tagged if is_taken or folded(plain.name).endswith(LABELS_SUFFIX) else plain

    def _from_before_a_move(self, source: Input, plain: Path) -> Path | None:
        """A picture listed under this name, of this content, is this source's wherever it lies."""
        listed = self.listed.get(cell(source.name))
        if listed is None or listed.parent != plain.parent or not (record := read_record(listed)):
            return None
        with suppress(InputError):
            return listed if record["job"].get("content") == content_digest(source.path) else None
        return None

    def earlier_companions(self, picture: Path) -> tuple[bool, bool]:
        """Whether it has a label map, and masks. A new picture must not leave them out of date."""
        return _owner(label_map_of(picture)) is not None, bool(_our_masks(picture))

    def finished_record(self, picture: Path, *, labels: bool, masks: bool) -> Record | None:
        """The picture's record, if it and the wanted companions are whole and belong together."""
        record = read_record(picture, whole=True)
        if record is None or record["version"] != RECORD_VERSION or "result" not in record:
            return None
        companions = [label_map_of(picture)] * labels + masks_of(
            picture, record["result"]["k"]
        ) * masks
        expected = {"version": RECORD_VERSION} | companion_record(record["job"])
        return (
            record
            if all(read_record(path, whole=True) == expected for path in companions)
            else None
        )

    def store(self, source: Input, outcome: Outcome) -> Path:
        """Write the picture last: it vouches for its companions. The caller holds the lock."""
        picture = self.picture_for(source)
        if outcome.picture is None:
            return picture
        files = dict(zip(masks_of(picture, len(outcome.masks)), outcome.masks, strict=True))
        if outcome.label_map:
            files[label_map_of(picture)] = outcome.label_map
        files[picture] = outcome.picture
        for path in files:
            check_picture_target(path, self.inputs, force=self.force)
        surplus = (
            [path for path in _our_masks(picture) if path not in files] if outcome.masks else []
        )
        for path in surplus:
            check_picture_target(path, self.inputs, force=self.force)
            try:
                path.unlink()
            except OSError as error:
                raise write_error(path, error) from error
        for path, content in files.items():
            write_whole(path, content, under_lock=True)
        self._names_in(picture.parent).setdefault(folded(picture.name), picture.name)
        return picture

    def _names_in(self, folder: Path) -> dict[str, str]:
        """Names by their folded form: the folder may be copied to a disk that ignores case."""
        if folder not in self._spellings:
            self._spellings[folder] = {}
            with suppress(OSError):
                self._spellings[folder] = {
                    folded(path.name): path.name for path in folder.iterdir()
                }
        return self._spellings[folder]


def label_map_of(picture: Path) -> Path:
    return picture.with_name(picture.stem + LABELS_SUFFIX)


def _masks_folder(picture: Path) -> Path:
    return picture.with_name(picture.stem + MASKS_SUFFIX)


def masks_of(picture: Path, k: int) -> list[Path]:
    return [_masks_folder(picture) / f"{cluster}.png" for cluster in range(k)]


def _our_masks(picture: Path) -> list[Path]:
    folder = _masks_folder(picture)
    paths = folder.glob("*.png") if os.path.isdir(folder) else []  # noqa: PTH112
    return [path for path in paths if path.stem.isdigit() and _owner(path) is not None]


def _owner(path: Path) -> str | None:
    """The digest of the source's path; "" for a picture of an array; `None` if it is not ours."""
    record = read_record(path)
    return None if record is None else record.get("job", {}).get("path") or ""
