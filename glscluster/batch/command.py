"""What a command hands to a batch. The batch knows nothing else about it."""

from collections.abc import Callable, Set
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Protocol

from glscluster.files import TIFF_SUFFIXES, Content
from glscluster.image.options import ReadingOptions
from glscluster.labels.records import Provenance, Record
from glscluster.options import Source
from glscluster.reports.layouts import Layout

PICTURE_SUFFIXES = (".png", *TIFF_SUFFIXES)


class Request(Protocol):
    """A dataclass with all that a task needs. The batch makes a copy for each image."""

    __dataclass_fields__: ClassVar[dict[str, Any]]

    @property
    def source(self) -> Source:
        """The image."""

    @property
    def reading(self) -> ReadingOptions:
        """How to read it."""

    @property
    def may_stream(self) -> bool:
        """Whether the task reads a large image in windows, and so needs less memory."""

    @property
    def scratch(self) -> Path | None:
        """A folder for temporary files, in place of the system's."""

    def provenance(self) -> Provenance:
        """Describe the job, so that a finished picture can be recognised."""


class Result(Protocol):
    """What a task makes of one image."""

    def record(self, provenance: Provenance) -> Record:
        """Return the picture's record, whose `result` is the JSON object with its `notes`."""

    def encode(self, suffix: str, record: Record) -> Content:
        """Return the picture, with this `record`, in the format that `suffix` names."""

    def sidecars(self, suffixes: Set[str], record: Record) -> dict[str, Content]:
        """Return the files with these `suffixes` that go beside the picture, by suffix.

        A PNG or TIFF must carry the link of `record`. For one like ".objects.csv" give
        `stored_rows`, which the folder gathers into objects.csv.
        """

    def previews(self) -> tuple[str, str]:
        """Return two small pictures for the report, as data addresses."""


@dataclass(frozen=True, kw_only=True)
class BatchCommand:
    """A command that writes a picture of each input.

    Attributes
    ----------
    task
        Turns a request into a result. It must pickle, and write nothing.
    name
        The `task` of its records. Results of another name are replaced only by force.
    activity
        What the progress bar says.
    layout
        Its tables and charts.
    suffixes
        What a picture that the user names may end in.
    plain
        Whether its pictures are for publishing. They then carry no record, start no tables and keep
        their sources' names.
    in_place
        Whether each picture replaces its source, and nothing else is written.
    """

    task: Callable[[Any], Result]
    name: str
    activity: str
    layout: Layout
    suffixes: tuple[str, ...] = PICTURE_SUFFIXES
    plain: bool = False
    in_place: bool = False
