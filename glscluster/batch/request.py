"""What a command is asked to do with one image, and how a function's argument becomes that."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

from glscluster.errors import InputError
from glscluster.files import path_of, paths_of
from glscluster.image.options import ReadingOptions
from glscluster.labels.records import Provenance
from glscluster.options import Options, Source

OwnOptions = TypeVar("OwnOptions", bound=Options)


@dataclass(frozen=True, eq=False, repr=False)
class Request(Generic[OwnOptions]):
    """Everything that decides the result. A batch fills in the `source` of each image."""

    command: ClassVar[str]

    source: Source
    options: OwnOptions
    reading: ReadingOptions
    may_stream: bool = True
    scratch: Path | None = None  # A folder for a streamed image's labels, in place of the system's.

    def input_files(self) -> list[Path]:
        """Return the files that are read, and so must never be replaced."""
        return [*paths_of(self.source), *paths_of(self.reading.mask)]

    def provenance(self) -> Provenance:
        """Return what a picture's record says that it was made from."""
        return Provenance.of(
            self.command,
            self.source,
            settings=self.options.changes(),
            reading=self.reading.stored(),
            mask=self.reading.mask,
        )


def sources_in(given: Any) -> list[Source]:
    """Return a list of the paths or arrays in an argument that may be one, or several."""
    if given is None:
        return []
    is_one = path_of(given) or isinstance(given, bytes) or hasattr(given, "__array_interface__")
    return [given] if is_one else list(given)


def one_source(image: Any, reading: ReadingOptions) -> Source:
    """Return a function's image as it is or, with `stack`, its files as the bands of one."""
    if not reading.stack:
        return image
    from glscluster.batch.inputs import gather_inputs

    (stacked,) = gather_inputs(sources_in(image), ReadingOptions(stack=True))
    if stacked.error:
        raise InputError(f"{stacked.name}: {stacked.error}")
    return stacked.source
