"""One run: a method with one seed, on one image at one k under one objective."""

import dataclasses
import math
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.batch.inputs import Input
from glscluster.commands.compare.options import StudyOptions
from glscluster.core.labelling import nearest
from glscluster.core.points import Points
from glscluster.core.problem import PENALTY
from glscluster.errors import OptimizerError, OptionError
from glscluster.image.colour.spaces import Space
from glscluster.image.image import Image
from glscluster.image.source import bytes_needed, read_header, read_image
from glscluster.labels.reading import read_references
from glscluster.measures.agreement import (
    Contingency,
    Partition,
    agreement,
    cross_tabulate,
    partition_by_point,
)
from glscluster.measures.formulas import SIMILARITIES, Metrics
from glscluster.measures.pictures import PictureMeasures
from glscluster.measures.tally import Tally
from glscluster.optimizers.search import Search, Steering
from glscluster.palette.fitting import Fitter
from glscluster.palette.options import FittingOptions
from glscluster.palette.palette import Palette, darkest_first
from glscluster.palette.pooling import PixelSet
from glscluster.parallel.limits import room_for
from glscluster.parallel.threads import thread_map
from glscluster.reports.csv_files import as_csv, cell, rows_as_csv

SEARCH = "search"
REFINED = "refined"
STAGES = {SEARCH: "before k-means", REFINED: "after k-means"}
CHECKPOINTS = 50  # Points of a convergence curve.
MAX_GLS_ROUNDS = 100  # That are kept of one run.
KEY_COLUMNS = ("image", "method", "objective", "run")
RUN_COLUMNS = ("seed", "evaluations", "seconds", "cell_score", "gls_exploit", "gls_explore")

_warmed_up: set[tuple[str, str | None, int]] = set()  # Method, objective and width.


class Group(NamedTuple):
    """Runs that differ only in their seed."""

    image: str
    k: int
    method: str
    objective: str | None  # `None` for a method that has no search.


def groups_of(images: Iterable[str], options: StudyOptions) -> Iterator[Group]:
    """Yield each group of a study of these images, in the order of its tables."""
    for image in images:
        for k in options.k:
            for method in options.methods:
                for objective in options.objectives_of(method):
                    yield Group(image, k, method, objective)


@dataclass(frozen=True, slots=True)
class Stage:
    """The centres before or after k-means, and their exact measures."""

    centers: ndarray  # In the image's units, dark to light. Alpha is last, if there is any.
    clusters: int  # How many hold pixels.
    metrics: Metrics

    @classmethod
    def from_json(cls, run: Mapping[str, Any], name: str) -> "Stage":
        """Return the stage of this name in a stored run."""
        metrics = {key: None if value is None else float(value) for key, value in run[name].items()}
        clusters = int(metrics.pop("clusters") or 0)
        return cls(np.array(run[f"{name}_centers"], float), clusters, metrics)


@dataclass(frozen=True, slots=True)
class Trace:
    """The course of a search."""

    evaluations: int
    checkpoints: ndarray  # In evaluations.
    best: ndarray  # The best score so far at each checkpoint; NaN while a cluster is empty.
    exploited: int  # How many coordinates took this branch of GLS.
    explored: int
    steering: ndarray  # Some of GLS's rounds, a row each, with the fields of `Steering`.
    is_exact: bool = True  # Before version 3, `best` was noted only after each batch of positions.

    @classmethod
    def of(cls, search: Search) -> "Trace":
        """Return the course of a finished search, thinned to a size that can be stored."""
        spent, scores = np.array(search.history).T
        evenly = np.linspace(0, search.budget, CHECKPOINTS + 1)[1:]
        checkpoints = np.unique(evenly.round().clip(min=spent[0]))
        best = scores[np.searchsorted(spent, checkpoints, "right") - 1]
        rounds = search.steering
        return cls(
            evaluations=search.spent,
            checkpoints=checkpoints.astype(int),
            best=np.where(best < PENALTY, best, np.nan),
            exploited=sum(each.exploited for each in rounds),
            explored=sum(each.explored for each in rounds),
            steering=_steering_rows(rounds[:: 1 + len(rounds) // MAX_GLS_ROUNDS]),
        )

    @classmethod
    def from_json(cls, run: Mapping[str, Any]) -> "Trace":
        """Return the course of a stored run."""
        checkpoints, best = np.array(run["convergence"], float).T
        return cls(
            evaluations=int(run["evaluations"]),
            checkpoints=checkpoints.astype(int),
            best=best,
            exploited=int(run["gls_exploit"]),
            explored=int(run["gls_explore"]),
            steering=_steering_rows(run["steering"]),
            is_exact=bool(run.get("exact_convergence")),
        )

    def best_at(self, evaluations: ndarray) -> ndarray:
        """Return the best score after each number of evaluations; NaN before the first."""
        places = np.searchsorted(self.checkpoints, evaluations, "right") - 1
        return np.where(places < 0, np.nan, self.best[places])

    def convergence(self) -> list[tuple[int, float | None]]:
        """Return each checkpoint with its best score, as JSON can hold them."""
        best = [None if math.isnan(score) else score for score in self.best.tolist()]
        return list(zip(self.checkpoints.tolist(), best, strict=True))


@dataclass(frozen=True, slots=True)
class Run:
    """A finished run. A method without a search has no `search` and no `trace`."""

    group: Group
    number: int  # In its group, from 0.
    seed: int
    start: str
    seconds: float
    refined: Stage
    search: Stage | None = None
    trace: Trace | None = None

    @property
    def key(self) -> tuple[Group, int]:
        """What tells it from the study's other runs."""
        return self.group, self.number

    def at(self, stage: str) -> Stage:
        """Return the stage of this name. Without a search, both stages are the result."""
        return self.search if stage == SEARCH and self.search else self.refined

    def summary(self) -> dict[str, Any]:
        """Return the run's object in the command's JSON."""
        trace = self.trace
        summary = self.group._asdict() | {
            "run": self.number,
            "seed": self.seed,
            "start": self.start,
            "evaluations": trace.evaluations if trace else None,
            "seconds": self.seconds,
            "cell_score": trace.convergence()[-1][1] if trace else None,
            "gls_exploit": trace.exploited if trace else None,
            "gls_explore": trace.explored if trace else None,
        }
        for name, stage in ((SEARCH, self.search), (REFINED, self.refined)):
            summary[name] = stage.metrics | {"clusters": stage.clusters} if stage else None
            summary[f"{name}_centers"] = stage.centers.tolist() if stage else None
        return summary

    def to_json(self) -> dict[str, Any]:
        """Return the run's line in `study.jsonl`: its summary, and the course of its search."""
        return self.summary() | {
            "convergence": self.trace.convergence() if self.trace else [],
            "exact_convergence": self.trace.is_exact if self.trace else None,
            "steering": self.trace.steering.tolist() if self.trace else [],
        }

    @classmethod
    def from_json(cls, run: Mapping[str, Any]) -> "Run":
        """Return the run that `to_json` described."""
        has_search = run["objective"] is not None
        return cls(
            group=Group(str(run["image"]), int(run["k"]), run["method"], run["objective"]),
            number=int(run["run"]),
            seed=int(run["seed"]),
            start=str(run["start"]),
            seconds=float(run["seconds"]),
            refined=Stage.from_json(run, REFINED),
            search=Stage.from_json(run, SEARCH) if has_search else None,
            trace=Trace.from_json(run) if has_search else None,
        )


def runs_csv(runs: Sequence[Run]) -> str:
    """Return the text of `runs.csv`, which has a row for each run."""
    measures = [*runs[0].refined.metrics, "clusters", "centers"] if runs else []
    by_stage = [f"{stage}_{name}" for stage in STAGES for name in measures]
    rows = []
    for run in runs:
        row = run.summary()
        for stage in STAGES:
            metrics = row.pop(stage) or {}
            row |= {f"{stage}_{name}": value for name, value in metrics.items()}
        rows.append(row)
    return rows_as_csv([*KEY_COLUMNS, *RUN_COLUMNS, *by_stage, "k", "start"], rows)


def convergence_csv(runs: Sequence[Run]) -> str:
    """Return the text of `convergence.csv`, which has a row for each checkpoint of each search."""

    def rows() -> Iterator[list[str]]:
        for run in runs:
            if run.trace is None:
                continue
            image, k, method, objective = map(cell, run.group)
            for spent, best in run.trace.convergence():
                yield [image, method, objective, str(run.number), str(spent), cell(best), k]

    return as_csv([*KEY_COLUMNS, "evaluations", "best", "k"], rows())


def _steering_rows(rounds: Sequence[Sequence[float]]) -> ndarray:
    """Return GLS's rounds as an array with a row for each, even if there are none."""
    return np.array(rounds, float).reshape(-1, len(Steering._fields))


@dataclass(frozen=True)
class StudyImage:
    """All that runs need of an image, small enough to send to another process."""

    fitted: PixelSet
    measured: Points  # With the outliers, which no fit heeds.
    truths: list[Contingency]  # The measured points against each reference's segments.

    @classmethod
    def of(cls, image: Image, references: Sequence[Partition] = ()) -> "StudyImage":
        """Reduce an image and its reference segmentations to points and counts."""
        truths = [cross_tabulate(partition_by_point(image), segments) for segments in references]
        # A study writes no picture, so no palette entry is kept for excluded pixels.
        fitted = dataclasses.replace(PixelSet.of(image, surveyed=False), has_excluded=False)
        return cls(fitted, image.points, truths)


@dataclass(frozen=True)
class RunJob:
    """Some runs of one group."""

    image: StudyImage
    options: StudyOptions
    group: Group
    numbers: Sequence[int]


class Failure(NamedTuple):
    """A run in which a user's optimiser failed."""

    group: Group
    seed: int
    cause: str


def do_runs(job: RunJob) -> list[Run] | Failure:
    """Return a job's runs, or the first of them that fails."""
    fitter = Fitter(job.image.fitted, FittingOptions(), exact=job.options.exact)
    _warm_up(job, fitter)
    runs = []
    for number in job.numbers:
        try:
            runs.append(_do_run(job, fitter, number))
        except (OptimizerError, OptionError) as error:  # A worker may be unable to load it.
            return Failure(job.group, job.options.seed + number, str(error))
    return runs


def with_picture_measures(source: Input, runs: Sequence[Run]) -> list[Run]:
    """Return runs of one image with their SSIM, FSIM and BDE, which take longer than a run."""
    image = read_image(source.source, source.reading)
    references = read_references(source.truths, image, source.reading.max_pixels)
    measures = PictureMeasures(image, references)
    space = Space("rgb", image.scale, has_alpha=image.layout.has_alpha)
    memory = 2 * bytes_needed(read_header(source.source, source.reading))

    def measure(centres: ndarray) -> Metrics:
        with room_for(memory):
            labels = nearest(image.points, centres, space)
            return measures.of(image.paint(labels, len(centres), np.uint16), centres)

    # After k-means many runs have the same centres, which are measured once.
    stages = [stage for run in runs for stage in (run.search, run.refined) if stage]
    distinct = {stage.centers.tobytes(): stage.centers for stage in stages}
    found = dict(zip(distinct, thread_map(measure, list(distinct.values())), strict=True))

    def completed(stage: Stage) -> Stage:
        return dataclasses.replace(stage, metrics=stage.metrics | found[stage.centers.tobytes()])

    return [
        dataclasses.replace(
            run, refined=completed(run.refined), search=run.search and completed(run.search)
        )
        for run in runs
    ]


def _warm_up(job: RunJob, fitter: Fitter) -> None:
    """Load or compile the kernels that a job needs, since that is no part of a run's time."""
    group = job.group
    if job.options.plugin_of(group.method):
        group = group._replace(method="de")  # The user's code may be slow, or count its calls.
    kind = (group.method, group.objective, job.image.measured.width)
    if kind not in _warmed_up:
        _warmed_up.add(kind)
        _do_run(dataclasses.replace(job, group=group), fitter, job.numbers[0])


def _do_run(job: RunJob, fitter: Fitter, number: int) -> Run:
    """Fit the job's image with the seed of this run, and time and measure the fit."""
    options = job.options.for_run(job.group.method, job.group.objective, number)
    started = time.perf_counter()
    fit = fitter.search(job.group.k, options)
    seconds = round(time.perf_counter() - started, 6)
    return Run(
        job.group,
        number,
        options.seed,
        job.options.start_of(job.group.method),
        seconds,
        refined=_measured(job, fit.palette, fitter.space),
        search=_measured(job, fit.unrefined, fitter.space) if fit.unrefined else None,
        trace=Trace.of(fit.search) if fit.search else None,
    )


def _measured(job: RunJob, palette: Palette, space: Space) -> Stage:
    """Return a palette's centres with their exact measures, when each pixel takes its nearest."""
    points = job.image.measured
    centres = palette.rows(with_alpha=space.has_alpha)
    centres = centres[darkest_first(centres)]
    labels = nearest(points, centres, space)
    tally = Tally.of(points, labels, centres, space)
    metrics = tally.metrics(job.options.weights)
    metrics |= agreement([table.with_rows_as(labels) for table in job.image.truths])
    # `with_picture_measures` fills these in.
    metrics |= dict.fromkeys(SIMILARITIES)
    if job.image.truths:
        metrics["bde"] = None
    return Stage(centres, int((tally.sizes > 0).sum()), metrics)
