"""What each source's picture is called."""

import re
from collections import Counter
from collections.abc import Sequence, Set
from pathlib import Path

from glscluster.batch.folder import OutputFolder
from glscluster.batch.inputs import Input
from glscluster.batch.manifest import Entry
from glscluster.files import names_in
from glscluster.labels.records import LASTING_SIDECARS, OVERLAY
from glscluster.options import folded

TAG_DIGITS = 8


class LastingNames:
    """Names for a folder that grows: a picture keeps its name, and a later namesake gets a tag.

    No picture's name ends in the suffix of one of the `sidecars`.
    """

    def __init__(self, folder: OutputFolder, inputs: Sequence[Input], sidecars: Set[str]) -> None:
        self._folder = folder
        self._page_counts = Counter(item.path for item in inputs)
        self._reserved = (*LASTING_SIDECARS, OVERLAY, *sidecars)
        self._spellings: dict[Path, dict[str, str]] = {}

    def picture_for(self, item: Input, entry: Entry) -> Path:
        """Return the picture that `entry` has; else the name of `item`, with a tag if need be."""
        manifest = self._folder.manifest
        simple = self._folder.root / item.relative.with_suffix(".png")
        listed = manifest.picture_of(entry)
        own_stems = rf"{re.escape(simple.stem)}(-page\d+)?(-[0-9a-f]{{{TAG_DIGITS}}})?"
        if listed and listed.parent == simple.parent and re.fullmatch(own_stems, listed.stem):
            return listed
        if manifest.owner_of(simple) == (entry.source_id, entry.page):
            return simple

        if self._page_counts[item.path] > 1:
            choices = [_with_page(simple, entry.page)]
        elif item.reading.page:
            choices = [simple, _with_page(simple, entry.page)]
        else:
            choices = [simple]
        tagged = _with_tag(choices[-1], entry.source_id)
        for picture in (tagged, *choices):
            if self._is_unlisted_picture_of(picture, entry):
                return picture
        return next(filter(self._is_free, choices), tagged)

    def take(self, picture: Path) -> None:
        """Note that `picture` has been written."""
        self._names_in(picture.parent).setdefault(folded(picture.name), picture.name)

    def _is_unlisted_picture_of(self, picture: Path, entry: Entry) -> bool:
        """Return whether its record names this source, as after a kill or a lost manifest."""
        record = self._folder.record_of(picture)
        if record is None or self._folder.manifest.owner_of(picture):
            return False
        return (record.job.path or "").startswith(entry.source_id) and record.job.page == entry.page

    def _is_free(self, picture: Path) -> bool:
        """Return whether no picture of ours has this name, in any case, and no sidecar could."""
        name = folded(picture.name)
        spelling = self._names_in(picture.parent).get(name, picture.name)
        if spelling != picture.name or name.endswith(self._reserved):
            return False
        return self._folder.record_of(picture) is None

    def _names_in(self, folder: Path) -> dict[str, str]:
        """Return names by their folded form: they may be copied to a disk that ignores case."""
        if folder not in self._spellings:
            self._spellings[folder] = {folded(name): name for name in names_in(folder)}
        return self._spellings[folder]


class SourceNames:
    """Names for pictures that are served by name, so that each follows from its source's alone.

    Of hero.png and hero.jpg, the PNG keeps its name and the other becomes hero.jpg.png.
    """

    def __init__(self, folder: OutputFolder, inputs: Sequence[Input]) -> None:
        self._page_counts = Counter(item.path for item in inputs)
        self._pictures: dict[Path, Path] = {}
        taken: set[str] = set()
        for item in sorted(inputs, key=lambda item: item.relative.suffix.lower() != ".png"):
            if item.error or item.path in self._pictures:
                continue
            simple = item.relative.with_suffix(".png")
            choices = (
                [simple] if item.relative == simple else [simple, Path(f"{item.relative}.png")]
            )
            name = next((each for each in choices if folded(each) not in taken), None)
            if name is None:
                name = _with_tag(simple, folder.manifest.ids_of(*item.files)[1])
            taken.add(folded(name))
            self._pictures[item.path] = folder.root / name

    def picture_for(self, item: Input, entry: Entry) -> Path:
        """Return the picture of `item`, with the page of `entry` unless it is the only one."""
        picture = self._pictures[item.path]
        is_numbered = self._page_counts[item.path] > 1 or entry.page > 1
        return _with_page(picture, entry.page) if is_numbered else picture

    def take(self, picture: Path) -> None:
        """Do nothing: no name depends on which `picture` has been written."""


def _with_page(picture: Path, page: int) -> Path:
    return picture.with_stem(f"{picture.stem}-page{page:03}")


def _with_tag(picture: Path, source_id: str) -> Path:
    return picture.with_stem(f"{picture.stem}-{source_id[:TAG_DIGITS]}")
