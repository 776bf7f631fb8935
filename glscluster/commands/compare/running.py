"""Doing runs: the same fit as `cluster` makes, measured before and after its k-means."""

import dataclasses
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.batch.inputs import Input
from glscluster.commands.compare.options import StudyOptions
from glscluster.commands.compare.runs import Group, Run, Stage, Trace
from glscluster.core.labelling import nearest
from glscluster.core.points import Points
from glscluster.errors import OptimizerError, OptionError
from glscluster.image.colour.spaces import Space
from glscluster.image.image import Image
from glscluster.image.reading import bytes_needed, read_header, read_image
from glscluster.labels.reading import read_references
from glscluster.measures.agreement import (
    Contingency,
    Partition,
    agreement,
    cross_tabulate,
    partition_by_point,
)
from glscluster.measures.formulas import Metrics
from glscluster.measures.pictures import PictureMeasures
from glscluster.measures.tally import Tally
from glscluster.palette.fitting import Fitter
from glscluster.palette.options import FittingOptions
from glscluster.palette.palette import Palette, darkest_first
from glscluster.palette.pooling import PixelSet
from glscluster.parallel.limits import room_for
from glscluster.parallel.threads import thread_map

_warmed_up: set[tuple[str, str | None, int]] = set()  # Method, objective and width.


@dataclass(frozen=True)
class StudyImage:
    """All that runs need of an image, small enough to send to another process."""

    fitted: PixelSet
    measured: Points  # With the outliers, which no fit heeds.
    truths: list[Contingency]  # The measured points against each reference's segments.

    @classmethod
    def of(cls, image: Image, references: Sequence[Partition] = ()) -> "StudyImage":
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
    metrics |= {"ssim": None, "fsim": None}
    if job.image.truths:
        metrics["bde"] = None
    return Stage(centres, int((tally.sizes > 0).sum()), metrics)
