"""An output folder whose pictures hold no record. A hidden folder holds those for them.

Such pictures are served by name, so each keeps the name of its source: none gets a lasting tag.
"""

import os
from collections.abc import Hashable, Mapping, Sequence, Set
from contextlib import suppress
from pathlib import Path

from glscluster.batch.folder import OutputFolder
from glscluster.batch.index import Entry, Index
from glscluster.batch.inputs import Input
from glscluster.commands.quantize.task import check_picture_target
from glscluster.errors import InputError, OutputError, printable
from glscluster.files import Content, content_digest, digest, write_whole
from glscluster.labels.records import Record
from glscluster.options import folded

RECORDS = ".glscluster.records"


class BareFolder(OutputFolder):
    def __init__(
        self,
        index: Index,
        inputs: Set[Hashable],
        files: Sequence[Input],
        *,
        force: bool,
        only: Path | None,
    ) -> None:
        """Of hero.png and hero.jpg, the PNG keeps its name and the other becomes hero.jpg.png."""
        super().__init__(index, inputs, force=force, only=only)
        self._names: dict[Path, Path] = {}
        taken = set()
        for item in sorted(files, key=lambda item: item.relative.suffix.lower() != ".png"):
            if item.error or item.path in self._names:
                continue
            plain, whole = item.relative.with_suffix(".png"), Path(f"{item.relative}.png")
            if folded(plain) in taken and (folded(whole) in taken or item.relative == plain):
                whole = plain.with_stem(f"{plain.stem}-{self.index.ids_of(item.path)[1][:8]}")
            self._names[item.path] = whole if folded(plain) in taken else plain
            taken.add(folded(self._names[item.path]))

    def picture_for(self, item: Input, entry: Entry, *, is_paged: bool) -> Path:
        picture = self.only or self.root / self._names[item.path]
        is_numbered = not self.only and (is_paged or entry.page > 1)
        return picture.with_stem(f"{picture.stem}-page{entry.page:03}") if is_numbered else picture

    def record_of(self, picture: Path, *, whole: bool = False) -> Record | None:
        return _stored(self.root, picture)[1]

    def earlier_companions(self, picture: Path) -> frozenset[str]:
        return frozenset()

    def store(
        self,
        picture: Path,
        content: Content,
        record: Record,
        companions: Mapping[str, Content],
        unlisted: Entry | None = None,
    ) -> None:
        """A picture that the user named leaves nothing beside it."""
        assert isinstance(content, bytes) and unlisted
        source, earlier = _stored(self.root, picture)
        if earlier and not (self.force or self.only or source == unlisted.relative_id):
            job, other = record.job, earlier.job
            if job.path != other.path and job.content != other.content:
                raise OutputError(
                    f"{printable(picture)} was made from another image; "
                    "choose another `output=`, or replace it with `force=True`"
                )
        check_picture_target(picture, content, self.inputs, force=self.force or bool(earlier))
        write_whole(picture, content)
        if self.only is None:
            kept = f"{digest(content)} {unlisted.relative_id}\n{record.as_text()}"
            write_whole(_record_path(self.root, picture), kept.encode())


def without_own_pictures(files: Sequence[Input], named: Set[Path], root: Path) -> list[Input]:
    """They hold no record, by which a search would pass them over. Those that were `named` stay."""
    root = root.absolute()
    return [
        each
        for each in files
        if each.path in named or _stored(root, each.path.absolute())[1] is None
    ]


def _stored(root: Path, picture: Path) -> tuple[str | None, Record | None]:
    """Its source's `relative_id`, and its record, while the picture is as it was written."""
    with suppress(OSError, ValueError, LookupError, TypeError, InputError):
        heading, _, text = _record_path(root, picture).read_text().partition("\n")
        written, source = heading.split()
        if content_digest(picture) == written:
            return source, Record.from_text(text)
    return None, None


def _record_path(root: Path, picture: Path) -> Path:
    return root / RECORDS / digest(os.fsencode(picture.relative_to(root).as_posix()))[:24]
