"""Everything that decides what a task makes of one image."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Generic, TypeVar

from glscluster.files import about, content_digest, path_digest, path_of
from glscluster.image.options import ReadingOptions
from glscluster.labels.records import Provenance
from glscluster.options import Options, Source

TaskOptions = TypeVar("TaskOptions", bound=Options)


@dataclass(frozen=True)
class Request(Generic[TaskOptions]):
    task: ClassVar[str]
    source: Source
    options: TaskOptions
    reading: ReadingOptions
    may_stream: bool = True
    scratch: Path | None = None  # A folder for a scene's labels, in place of the system's.

    def input_files(self) -> list[Path]:
        return [path for source in (self.source, self.reading.mask) if (path := path_of(source))]

    def provenance(self) -> Provenance:
        path, mask = path_of(self.source), self.reading.mask
        with about(mask, "the mask"):
            mask_digest = None if mask is None else content_digest(mask)
        return Provenance(
            settings=self.options.changes(),
            reading=self.reading.stored(),
            content=content_digest(path) if path else None,
            path=path_digest(path) if path else None,
            mask=mask_digest,
            task=self.task,
        )
