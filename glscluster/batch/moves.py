"""Following sources that were renamed, moved or deleted since they were last run."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from glscluster.batch.index import Entry, Index
from glscluster.errors import InputError
from glscluster.files import content_digest
from glscluster.labels.records import read_record

MOST_BASES = 8


def follow_moves(
    index: Index, sources: Sequence[Path], was_searched: Callable[[Path], bool]
) -> tuple[list[Entry], list[str]]:
    """Hand moved sources' entries to their new paths. Drop, and return, deleted sources'.

    A source counts as deleted only if this run searched the folder that held it. The names of
    those that are merely absent from beside its inputs are returned too.
    """
    if not index.entries:
        return [], []
    ids = {source: index.ids_of(source) for source in sources}
    listed = {entry.source_id: entry for entry in index.entries.values() if entry.error}
    listed |= {entry.source_id: entry for entry in index.entries.values() if entry.picture}
    newcomers = {relative: source for source, (own, relative) in ids.items() if own not in listed}
    present = {own for own, _ in ids.values()}

    output, nearby = index.folder.resolve(), dict.fromkeys(source.parent for source in sources)
    bases = [Path.cwd(), output, *output.parents, *list(nearby)[:MOST_BASES]]

    moved: dict[str, Path] = {}
    lost: dict[Path, dict[Entry, Path | None]] = defaultdict(dict)
    for entry in listed.values():
        if entry.source_id in present:
            continue
        if entry.relative_id in newcomers:
            moved[entry.source_id] = newcomers.pop(entry.relative_id)
        elif (place := _locate(entry, index, bases)) is None or not os.path.lexists(place):
            lost[place.parent if place else Path(entry.image).parent][entry] = place

    deleted, absent, finder = set(), [], _Finder(index.folder, list(newcomers.values()))
    for places in lost.values():
        found, new_folder = finder.find(places)
        moved |= {entry.source_id: source for entry, source in found.items()}
        for entry, place in places.items():
            place = new_folder / Path(entry.image).name if new_folder else place
            if entry not in found and place and was_searched(place):
                deleted.add(entry.source_id)
            elif entry not in found and place and Path(entry.image).parent in nearby:
                absent.append(entry.image)

    def followed(entry: Entry) -> Entry:
        if (source := moved.get(entry.source_id)) is None:
            return entry
        return entry._replace(
            image=str(source), source_id=ids[source][0], relative_id=ids[source][1]
        )

    entries = list(index.entries.values())
    index.replace(followed(entry) for entry in entries if entry.source_id not in deleted)
    return [entry for entry in entries if entry.source_id in deleted], absent


def _locate(entry: Entry, index: Index, bases: Iterable[Path]) -> Path | None:
    """Its typed path is relative to some working folder, which may be one of the `bases`."""
    for base in bases:
        source_id, relative_id = index.ids_of(base / entry.image)
        if source_id == entry.source_id or relative_id == entry.relative_id:
            return base / entry.image
    return None


class _Finder:
    """Looks for lost sources among those that have no entry yet."""

    def __init__(self, folder: Path, newcomers: list[Path]) -> None:
        self._folder, self._free = folder, dict.fromkeys(newcomers)
        self._by_content: dict[str, list[Path]] | None = None

    def find(self, places: dict[Entry, Path | None]) -> tuple[dict[Entry, Path], Path | None]:
        """Where the lost sources of one folder are now and, if it moved as a whole, where that is.

        One that is surely gone is known by its content. One that could not be located may still
        exist, so it follows only where its whole folder does, under the same names. Half will do
        for entries made from tables alone, which cannot be located once their project has moved.
        """
        found: dict[Entry, Path] = {}
        taken: set[Path] = set()
        for entry, place in places.items():
            twins = [
                path for path in self._twins(entry) if path in self._free and path not in taken
            ]
            namesakes = [path for path in twins if path.name == Path(entry.image).name]
            if choices := namesakes or (place and twins):
                found[entry] = choices[0]
                taken.add(choices[0])
        folders = Counter(path.parent for path in found.values()).most_common(1)
        knowable = sum(entry.picture is not None for entry in places)
        may_exist = any(entry.relative_id and not place for entry, place in places.items())
        needed = knowable if may_exist else knowable / 2
        new_folder = folders[0][0] if folders and folders[0][1] >= needed else None
        if new_folder is None:
            found = {entry: path for entry, path in found.items() if places[entry]}
        else:
            for entry in places.keys() - found.keys():
                edited = new_folder / Path(entry.image).name
                if edited in self._free and edited not in taken:
                    found[entry] = edited
        for path in found.values():
            del self._free[path]
        return found, new_folder

    def _twins(self, entry: Entry) -> list[Path]:
        record = read_record(self._folder / entry.picture) if entry.picture and self._free else None
        if record is None:
            return []
        if self._by_content is None:
            self._by_content = defaultdict(list)
            for path in self._free:
                with suppress(InputError):
                    self._by_content[content_digest(path)].append(path)
        return self._by_content.get(record.job.content or "", [])
