"""The work on one image of a batch. It writes nothing, so it can run anywhere, and run twice."""

import dataclasses
from collections.abc import Callable, Set
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Protocol

from glscluster.errors import GlsclusterError, InputError, printable
from glscluster.files import TIFF_SUFFIXES, Content
from glscluster.image.options import ReadingOptions
from glscluster.image.source import memory_needed
from glscluster.jit.waiting import work_clock
from glscluster.labels.records import LABEL_MAP, LASTING_SIDECARS, Provenance, Record
from glscluster.options import Source
from glscluster.parallel.limits import room_for
from glscluster.parallel.processes import is_worker
from glscluster.reports.image_tables import Layout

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


class Job(NamedTuple):
    """What a worker is given."""

    task: Callable[[Any], Result]
    request: Request
    suffix: str  # That of the picture's name.
    sidecars: Set[str]  # The suffixes of the other files that are wanted.
    previews: bool
    finished: Record | None  # That of an earlier picture, which may make this job needless.
    keep: Callable[[Any], Any] | None  # Takes from the result whatever else the command wants.


class Outcome(NamedTuple):
    """What a worker gives back."""

    record: Record  # The picture's, with the image's JSON object.
    contents: dict[str, Content] | None = None  # By suffix. `None` if the earlier files stand.
    seconds: float | None = None
    previews: tuple[str, str] | None = None
    kept: Any = None  # What the job's `keep` returned.


def run_job(job: Job | GlsclusterError) -> Outcome | GlsclusterError:
    """Carry out `job`, and return any error. One given in place of a job just keeps its turn."""
    if isinstance(job, GlsclusterError):
        return job
    try:
        # A worker gets only jobs that are known to be small.
        with room_for(0 if is_worker() else memory_of(job)):
            return _carry_out(job)
    except GlsclusterError as error:
        return error.with_traceback(None)  # Which would hold on to the image.
    except Exception as error:  # Even a fault of ours must not cost the rest of the batch.
        return InputError(printable(f"unexpected {error!r}; please report this"))


def memory_of(job: Job | GlsclusterError) -> int:
    """Return about how many bytes `job` takes at its peak."""
    if isinstance(job, GlsclusterError):
        return 0
    request = job.request
    return memory_needed(request.source, request.reading, may_stream=request.may_stream)


def contents_of(
    result: Result, record: Record, suffix: str, sidecars: Set[str] | None
) -> dict[str, Content]:
    """Return the files of `result`, by what they add to its picture's stem.

    They are the picture, which has this `record` and `suffix`, and any `sidecars`.
    """
    contents = {suffix: result.encode(suffix.lower(), record)}
    if sidecars is not None:
        contents |= result.sidecars(sidecars, record)
    if suffix.lower() in TIFF_SUFFIXES:  # The picture is the map.
        contents.pop(LABEL_MAP, None)
    for name, content in list(contents.items()):
        # GDAL keeps a TIFF's class names, and some coordinate systems, only in this file.
        if hasattr(content, "sidecar") and (xml := content.sidecar()):
            contents[f"{name}.aux.xml"] = xml
    return contents


def _carry_out(job: Job) -> Outcome:
    started = work_clock()
    provenance = job.request.provenance()
    finished = job.finished if job.finished and job.finished.job == provenance else None
    if finished and not job.previews:
        return Outcome(finished)

    result = job.task(job.request)
    passing_sidecars = tuple(sorted(job.sidecars - LASTING_SIDECARS))
    record = dataclasses.replace(result.record(provenance), sidecars=passing_sidecars)
    previews = result.previews() if job.previews else None
    kept = job.keep(result) if job.keep else None
    # If this release answers otherwise than the one that wrote the picture, both are replaced.
    if finished and finished.result == record.result:
        return Outcome(finished, previews=previews, kept=kept)
    contents = contents_of(result, record, job.suffix, job.sidecars)
    seconds = round(work_clock() - started, 6)
    return Outcome(record, contents, seconds, previews, kept)
