"""An output folder whose pictures hold no record. A hidden folder holds those for them."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from glscluster.batch.folder import OutputFolder
from glscluster.batch.index import Entry
from glscluster.errors import InputError
from glscluster.io.files import Content, content_digest, digest, write_whole
from glscluster.io.records import Record
from glscluster.tasks.quantize import check_picture_target

RECORDS = ".glscluster.records"


class BareFolder(OutputFolder):
    def record_of(self, picture: Path, *, whole: bool = False) -> Record | None:
        """Only while the picture is as it was written."""
        with suppress(OSError, ValueError, LookupError, TypeError, InputError):
            written, _, text = self._record_path(picture).read_text().partition("\n")
            return Record.from_text(text) if content_digest(picture) == written else None
        return None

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
        assert isinstance(content, bytes)
        is_ours = self.record_of(picture) is not None
        check_picture_target(picture, content, self.inputs, force=self.force or is_ours)
        write_whole(picture, content)
        if self.only is None:
            write_whole(
                self._record_path(picture), f"{digest(content)}\n{record.as_text()}".encode()
            )
        self._note_name(picture)

    def _record_path(self, picture: Path) -> Path:
        return self.root / RECORDS / digest(os.fsencode(picture.relative_to(self.root)))[:24]
