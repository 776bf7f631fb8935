"""The work on one image of a batch. It writes nothing, so it can run anywhere, and run twice."""

import json
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from glscluster.clusterer import cluster_image
from glscluster.errors import GlsclusterError
from glscluster.files import digest, printable
from glscluster.images.palette import Palette
from glscluster.images.picture import Record, encode_label_map, encode_mask
from glscluster.request import Request
from glscluster.studies.memory import room_for


@dataclass(frozen=True)
class Job:
    request: Request
    labels: bool = False
    masks: bool = False
    previews: bool = False
    finished: Record | None = None  # The record of an earlier picture that may make this needless.


@dataclass
class Outcome:
    summary: dict[str, Any] = field(default_factory=dict)
    seconds: float | None = None
    picture: bytes | None = None  # `None` if the earlier picture stands, or on an error.
    label_map: bytes | None = None
    masks: list[bytes] = field(default_factory=list)
    previews: tuple[str, str] | None = None
    palette: Palette | None = None
    k_scores: dict[int, float] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)
    error: str | None = None


def run_job(job: Job | Outcome) -> Outcome:
    """An outcome in place of a job, for an input that has already failed, keeps its turn."""
    if isinstance(job, Outcome):
        return job
    try:
        assert isinstance(job.request.source, Path)
        with room_for(job.request.source, job.request.reading):
            return _cluster(job)
    except GlsclusterError as error:
        return Outcome(error=str(error))
    except Exception as error:  # Even a fault of ours must not cost the rest of the batch.
        return Outcome(error=printable(f"unexpected {error!r}; please report this"))


def _cluster(job: Job) -> Outcome:
    started, fingerprint = time.perf_counter(), job.request.fingerprint()
    finished = job.finished if job.finished and job.finished["job"] == fingerprint else None
    if finished and not job.previews:
        return Outcome(finished["result"])

    result = cluster_image(job.request)
    record = result.record(fingerprint)
    outcome = Outcome(record["result"], palette=result.palette, notices=result.notices)
    outcome.k_scores = result.fit.k_scores
    outcome.previews = result.previews() if job.previews else None
    if finished:
        return outcome

    outcome.picture = result.png(record)
    companion, values = companion_record(fingerprint), result.pixel_values
    if job.labels:
        excluded_value = result.k if result.image.excluded_pixels else None
        outcome.label_map = encode_label_map(values, excluded_value, companion)
    if job.masks:
        outcome.masks = [encode_mask(values == cluster, companion) for cluster in range(result.k)]
    outcome.seconds = time.perf_counter() - started
    return outcome


def companion_record(fingerprint: dict[str, Any]) -> Record:
    """What a label map or mask carries: whose it is, and which picture it goes with."""
    picture = digest(json.dumps(fingerprint, sort_keys=True).encode())
    return {"job": {"path": fingerprint["path"]}, "companion_of": picture}
