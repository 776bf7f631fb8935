"""The work on one image of a batch. It writes nothing, so it can run anywhere, and run twice."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, cast

from glscluster.batch.folder import COMPANIONS
from glscluster.errors import GlsclusterError, InputError, printable
from glscluster.files import Content
from glscluster.image.source import memory_needed
from glscluster.labels.records import Record
from glscluster.labels.request import Request
from glscluster.labels.result import Result
from glscluster.labels.summary import Summary
from glscluster.palette.palette import Palette
from glscluster.parallel.memory import room_for

Task = Callable[[Any], Result]


@dataclass(frozen=True)
class Job:
    task: Task
    request: Request[Any]
    companions: frozenset[str] = frozenset()
    previews: bool = False
    finished: Record | None = None  # That of an earlier picture, which may make this job needless.
    as_tiff: bool = False


@dataclass
class Outcome:
    summary: Summary
    seconds: float | None = None
    picture: Content | None = None  # `None` if the earlier picture stands.
    companions: dict[str, Content] = field(default_factory=dict)  # By what they add to its stem.
    record: Record | None = None
    previews: tuple[str, str] | None = None
    palette: Palette | None = None
    k_scores: dict[int, float] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)


def run_job(job: Job | GlsclusterError) -> Outcome | GlsclusterError:
    """An error in place of a job, for an input that has already failed, keeps its turn."""
    if isinstance(job, GlsclusterError):
        return job
    try:
        with room_for(memory_of(job)):
            return _carry_out(job)
    except GlsclusterError as error:
        return error.with_traceback(None)  # Which would hold on to the image.
    except Exception as error:  # Even a fault of ours must not cost the rest of the batch.
        return InputError(printable(f"unexpected {error!r}; please report this"))


def memory_of(job: Job | GlsclusterError) -> int:
    if isinstance(job, GlsclusterError):
        return 0
    request = job.request
    return memory_needed(request.source, request.reading, may_stream=request.may_stream)


def _carry_out(job: Job) -> Outcome:
    started, provenance = time.perf_counter(), job.request.provenance()
    finished = job.finished if job.finished and job.finished.job == provenance else None
    if finished and not job.previews:
        return Outcome(cast(Summary, finished.result))

    result = job.task(job.request)
    record = result.record(provenance)
    outcome = Outcome(cast(Summary, record.result), palette=result.palette, notices=result.notices)
    outcome.k_scores, outcome.record = result.fit.k_scores, record
    outcome.previews = result.previews() if job.previews else None
    # Where this release would answer otherwise than the one that wrote it, the page must not.
    if not (finished and finished.result == record.result):
        outcome.companions = result.companions(job.companions, record)
        outcome.picture = result.tiff(record) if job.as_tiff else result.png(record)
        if job.as_tiff:  # The picture is the map.
            outcome.companions.pop(COMPANIONS["map"], None)
        outcome.seconds = round(time.perf_counter() - started, 6)
    return outcome
