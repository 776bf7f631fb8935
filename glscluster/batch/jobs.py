"""The work on one image of a batch. It writes nothing, so it can run anywhere, and run twice."""

import dataclasses
from collections.abc import Callable, Set
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from glscluster.batch.request import Request
from glscluster.errors import GlsclusterError, InputError, printable
from glscluster.files import TIFF_SUFFIXES, Content
from glscluster.image.source import memory_needed
from glscluster.jit.compiling import work_clock
from glscluster.labels.records import LABEL_MAP, LASTING_SIDECARS, Provenance, Record
from glscluster.parallel.limits import room_for
from glscluster.parallel.processes import is_worker


class TaskResult(Protocol):
    """What a task makes of one image."""

    @property
    def request(self) -> Request[Any]:
        """What was asked for."""

    def record(self, provenance: Provenance) -> Record:
        """Return the picture's record, whose `result` is the JSON object with its `notes`."""

    def encode(self, suffix: str, record: Record) -> Content:
        """Return the picture, with this `record`, in the format that `suffix` names."""

    def sidecars(self, suffixes: Set[str], record: Record) -> dict[str, Content]:
        """Return the files with these `suffixes` that go beside the picture, by suffix.

        A PNG or TIFF must carry `record.job_digest`. For one like ".objects.csv" give
        `stored_rows`, which the folder gathers into objects.csv.
        """

    def previews(self) -> tuple[str, str]:
        """Return two small pictures for the report, as data addresses."""


class Target(NamedTuple):
    """What is to be made of one image."""

    suffix: str  # That of the picture's name.
    sidecars: Set[str] = frozenset()  # The suffixes of the other files that are wanted.
    finished: Record | None = None  # That of an earlier picture, which may make the job needless.
    scratch: Path | None = None  # A folder for temporary files, in place of the system's.


class Job(NamedTuple):
    """What a worker is given."""

    task: Callable[[Any], TaskResult]
    request: Request[Any]
    target: Target
    wants_previews: bool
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
    result: TaskResult, record: Record, suffix: str, sidecars: Set[str] | None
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
    """Run the task and encode its files, unless a finished picture already holds the same."""
    started = work_clock()
    target = job.target
    provenance = job.request.provenance()
    finished = target.finished if target.finished and target.finished.job == provenance else None
    if finished and not job.wants_previews:
        return Outcome(finished)

    result = job.task(job.request)
    transient_sidecars = tuple(sorted(target.sidecars - LASTING_SIDECARS))
    record = dataclasses.replace(result.record(provenance), sidecars=transient_sidecars)
    previews = result.previews() if job.wants_previews else None
    kept = job.keep(result) if job.keep else None
    # If this release answers otherwise than the one that wrote the picture, both are replaced.
    if finished and finished.result == record.result:
        return Outcome(finished, previews=previews, kept=kept)
    contents = contents_of(result, record, target.suffix, target.sidecars)
    seconds = round(work_clock() - started, 6)
    return Outcome(record, contents, seconds, previews, kept)
