"""The work on one image of a batch. It writes nothing, so it can run anywhere, and run twice."""

import dataclasses
from collections.abc import Callable, Set
from typing import Any, NamedTuple

from glscluster.batch.command import Request, Result
from glscluster.errors import GlsclusterError, InputError, printable
from glscluster.files import TIFF_SUFFIXES, Content
from glscluster.image.source import memory_needed
from glscluster.jit.waiting import work_clock
from glscluster.labels.records import LABEL_MAP, LASTING_SIDECARS, Record
from glscluster.parallel.limits import room_for
from glscluster.parallel.processes import is_worker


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
