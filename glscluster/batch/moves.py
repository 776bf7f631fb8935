"""Following sources that were renamed, moved or deleted since they were last run."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Set
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from glscluster.batch.folder import OutputFolder
from glscluster.batch.manifest import Entry, Manifest
from glscluster.errors import InputError, printable
from glscluster.files import content_digest, real_path

MAX_INPUT_FOLDERS_TRIED = 8  # As the working folder of an earlier run.

Ids = tuple[str, str]  # A source's `source_id` and `relative_id`.
OldPaths = dict[Entry, Path | None]  # Where lost sources were, if that is known.


class Fates(NamedTuple):
    """What became of the listed sources that are not among this run's."""

    moved: dict[str, Path]  # The new path of each, by `source_id`.
    deleted: set[str]  # The `source_id` of each.
    absent: list[str]  # The names of those that are gone, but keep their rows.


def follow_sources(
    folder: OutputFolder,
    ids: Mapping[Path, Ids],
    searched: Set[Path],
    *,
    recursive: bool,
) -> list[tuple[str, str]]:
    """Bring the manifest's entries up to date, and return a note and a name for each lost image.

    `ids` has the `source_id` and `relative_id` of each of this run's sources.
    A moved source's entries get its new path. A deleted source's are dropped, but it counts as
    deleted only if it lay in a folder that this run `searched`. So are errors that will be retried.
    """
    manifest = folder.manifest

    def was_searched(source: Path) -> bool:
        real = real_path(source)
        return not searched.isdisjoint(real.parents if recursive else [real.parent])

    fates = _trace(folder, ids, was_searched)
    retried = {own for own, _ in ids.values()} | {manifest.ids_of(path)[0] for path in searched}

    kept = []
    notes = []
    for entry in manifest.entries.values():
        if entry.source_id in fates.deleted:
            if entry.picture:
                notes.append(("it is gone, so it leaves the tables", printable(entry.image)))
            continue
        followed = entry
        if source := fates.moved.get(entry.source_id):
            own, relative = ids[source]
            followed = entry._replace(image=str(source), source_id=own, relative_id=relative)
        if not (followed.error and followed.source_id in retried):
            kept.append(followed)
    manifest.replace(kept)
    for image in fates.absent:
        notes.append(("it is gone; its rows stay until its folder is an input", printable(image)))
    return list(dict.fromkeys(notes))


def _trace(
    folder: OutputFolder, ids: Mapping[Path, Ids], was_searched: Callable[[Path], bool]
) -> Fates:
    """Find out what became of the listed sources that are not among those with these `ids`."""
    manifest = folder.manifest
    listed = {entry.source_id: entry for entry in manifest.entries.values() if entry.error}
    listed |= {entry.source_id: entry for entry in manifest.entries.values() if entry.picture}
    newcomers = {relative: source for source, (own, relative) in ids.items() if own not in listed}
    present = {own for own, _ in ids.values()}
    lost = [entry for entry in listed.values() if entry.source_id not in present]

    output = manifest.folder.resolve()
    nearby = dict.fromkeys(source.parent for source in ids)
    # The folders from which an earlier run may have typed its relative paths.
    bases = [Path.cwd(), output, *output.parents, *list(nearby)[:MAX_INPUT_FOLDERS_TRIED]]

    fates = Fates({}, set(), [])
    lost_by_folder: dict[Path, OldPaths] = defaultdict(dict)
    for entry in lost:
        if entry.relative_id in newcomers:  # It moved together with the output folder.
            fates.moved[entry.source_id] = newcomers.pop(entry.relative_id)
        elif not entry.is_stack:
            place = _locate(entry, manifest, bases)
            if place is None or not os.path.lexists(place):
                lost_by_folder[(place or Path(entry.image)).parent][entry] = place

    finder = _Finder(folder, list(newcomers.values()))
    for places in lost_by_folder.values():
        found, new_folder = finder.find(places)
        for entry, old_place in places.items():
            place = new_folder / Path(entry.image).name if new_folder else old_place
            if entry in found:
                fates.moved[entry.source_id] = found[entry]
            elif place and was_searched(place):
                fates.deleted.add(entry.source_id)
            elif place and Path(entry.image).parent in nearby:
                fates.absent.append(entry.image)
    return fates


def _locate(entry: Entry, manifest: Manifest, bases: Iterable[Path]) -> Path | None:
    """Return where a source was, if its path was typed relative to one of the `bases`."""
    for base in bases:
        source_id, relative_id = manifest.ids_of(base / entry.image)
        if source_id == entry.source_id or relative_id == entry.relative_id:
            return base / entry.image
    return None


class _Finder:
    """Looks for lost sources among the newcomers, which have no entry yet."""

    def __init__(self, folder: OutputFolder, newcomers: list[Path]) -> None:
        self._folder = folder
        self._unclaimed = dict.fromkeys(newcomers)
        self._by_content: dict[str, list[Path]] | None = None

    def find(self, places: OldPaths) -> tuple[dict[Entry, Path], Path | None]:
        """Return where one folder's lost sources now are and, if it moved whole, where that is.

        One that is surely gone is known by its content. One that could not be located may still
        exist, so it follows only where its whole folder does, under the same names. Half will do
        for entries made from tables alone, which cannot be located once their project has moved.
        """
        found: dict[Entry, Path] = {}
        taken: set[Path] = set()
        for entry, place in places.items():
            copies = [path for path in self._with_content_of(entry) if path not in taken]
            namesakes = [path for path in copies if path.name == Path(entry.image).name]
            if choices := namesakes or (copies if place else []):
                found[entry] = choices[0]
                taken.add(choices[0])

        pictures = sum(entry.picture is not None for entry in places)
        may_exist = any(entry.relative_id and not place for entry, place in places.items())
        needed = pictures if may_exist else pictures / 2
        commonest = Counter(path.parent for path in found.values()).most_common(1)
        new_folder = next((folder for folder, count in commonest if count >= needed), None)
        if new_folder is None:
            found = {entry: path for entry, path in found.items() if places[entry]}
        else:
            for entry in places.keys() - found.keys():
                edited = new_folder / Path(entry.image).name
                if edited in self._unclaimed and edited not in taken:
                    found[entry] = edited
        for path in found.values():
            del self._unclaimed[path]
        return found, new_folder

    def _with_content_of(self, entry: Entry) -> list[Path]:
        """Return the unclaimed newcomers whose bytes are those that its picture was made from."""
        if not (entry.picture and self._unclaimed):
            return []
        record = self._folder.record_of(self._folder.root / entry.picture)
        if record is None:
            return []
        if self._by_content is None:
            self._by_content = defaultdict(list)
            for path in self._unclaimed:
                with suppress(InputError):
                    self._by_content[content_digest(path)].append(path)
        copies = self._by_content.get(record.job.content or "", [])
        return [path for path in copies if path in self._unclaimed]
