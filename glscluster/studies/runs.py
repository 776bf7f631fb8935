"""The runs of a comparison: one method, objective and seed each, on an image already read."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from glscluster.clustering.agreement import Contingency, agreement
from glscluster.clustering.cloud import Cloud
from glscluster.clustering.colours import Colours
from glscluster.clustering.kmeans import kmeans
from glscluster.clustering.problem import PENALTY
from glscluster.clustering.searching import fit_without_search, search_centres
from glscluster.images.palette import Palette, darkest_first
from glscluster.images.spaces import Space
from glscluster.labelling import Labelling
from glscluster.optimizers.search import Search
from glscluster.plan import Plan

CHECKPOINTS = 50
MOST_STEERINGS = 100

Run = dict[str, Any]

_warmed_up: set[str] = set()


@dataclass(frozen=True)
class Subject:
    """All that runs need of an image, small enough to send to another process."""

    name: str
    colours: Colours
    space: Space
    truths: list[Contingency]  # Colours against each reference's segments.


@dataclass(frozen=True)
class RunJob:
    subject: Subject
    plan: Plan
    method: str
    objective: str | None
    numbers: Sequence[int]


def do_runs(job: RunJob) -> list[Run]:
    colours, space = job.subject.colours, job.subject.space
    cloud = Cloud(space.points(colours.samples), colours.weights, codes=colours.codes)
    if job.method not in _warmed_up:
        # The first call of a kernel loads or compiles it, which is no part of a run's time.
        _warmed_up.add(job.method)
        _do_run(job, cloud, job.numbers[0])
    return [_do_run(job, cloud, number) for number in job.numbers]


def _do_run(job: RunJob, cloud: Cloud, number: int) -> Run:
    subject, k = job.subject, job.plan.k
    settings = job.plan.settings(job.method, job.objective, number)
    box = subject.space.box(subject.colours.samples)
    search = found = None
    started = time.perf_counter()
    if job.objective is None:
        refined = fit_without_search(cloud, k, box, settings)
    else:
        search = search_centres(cloud, k, box, settings, exact=job.plan.exact)
        found = search.best.reshape(k, 3)
        refined = kmeans(cloud, found)
    run: Run = {
        "image": subject.name,
        "method": job.method,
        "objective": job.objective,
        "run": number,
        "seed": settings.seed,
        "evaluations": search and search.spent,
        "seconds": round(time.perf_counter() - started, 6),
    }
    for stage, points in (("search", found), ("refined", refined)):
        run[stage] = run[f"{stage}_centers"] = None
        if points is not None:
            palette = Palette(darkest_first(subject.space.samples(points.T).T), subject.space.scale)
            labelling = Labelling.nearest(subject.colours, palette, cloud)
            tables = [table.with_rows_as(labelling.labels) for table in subject.truths]
            filled = {"clusters": int((labelling.sizes > 0).sum())}
            run[stage] = labelling.metrics(settings.weights) | agreement(tables) | filled
            run[f"{stage}_centers"] = palette.centers.tolist()
    return run | _course(search)


def _course(search: Search | None) -> Run:
    if search is None:
        return dict.fromkeys(("cell_score", "gls_exploit", "gls_explore")) | {
            "convergence": [],
            "steering": [],
        }
    spent, scores = np.array(search.history).T
    marks = np.unique(np.linspace(spent[0], search.budget, CHECKPOINTS).round().astype(int))
    best = [
        float(score) if score < PENALTY else None
        for score in scores[np.searchsorted(spent, marks, "right") - 1]
    ]
    steering = search.steering
    return {
        "cell_score": best[-1],
        "gls_exploit": sum(firing.exploited for firing in steering),
        "gls_explore": sum(firing.explored for firing in steering),
        "convergence": list(map(list, zip(marks.tolist(), best, strict=True))),
        "steering": list(map(list, steering[:: 1 + len(steering) // MOST_STEERINGS])),
    }
