"""Doing runs: the same fit as `cluster` makes, measured before and after its k-means."""

import dataclasses
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from glscluster.commands.compare.options import StudyOptions
from glscluster.commands.compare.runs import Group, Run, Stage, Trace
from glscluster.core.labelling import nearest
from glscluster.core.points import Points
from glscluster.errors import OptimizerError, OptionError
from glscluster.image.colour.spaces import Space
from glscluster.measures.agreement import Contingency, agreement
from glscluster.measures.formulas import PICTURE_MEASURES
from glscluster.measures.tally import Tally
from glscluster.palette.fitting import Fitter
from glscluster.palette.options import FittingOptions
from glscluster.palette.palette import Palette, darkest_first
from glscluster.palette.pooling import PixelSet

_warmed_up: set[tuple[str, str | None, int]] = set()


@dataclass(frozen=True)
class StudyImage:
    """All that runs need of an image, small enough to send to another process."""

    fitted: PixelSet
    measured: Points  # With the strays, which no fit heeds.
    truths: list[Contingency]  # The measured points against each reference's segments.


@dataclass(frozen=True)
class RunJob:
    image: StudyImage
    options: StudyOptions
    group: Group
    numbers: Sequence[int]


class Failure(NamedTuple):
    group: Group
    seed: int
    cause: str


def do_runs(job: RunJob) -> list[Run] | Failure:
    # A study writes no picture, so no entry is kept for excluded pixels.
    pixels = dataclasses.replace(job.image.fitted, has_excluded=False)
    fitter = Fitter(pixels, FittingOptions(), exact=job.options.exact)
    # The user's code is run no more often than was asked, so `de` stands in for it here.
    trial = (
        job.group._replace(method="de") if job.options.plugin_of(job.group.method) else job.group
    )
    kind = trial.method, trial.objective, job.image.measured.width
    if kind not in _warmed_up:
        # The first call of a kernel loads or compiles it, which is no part of a run's time.
        _warmed_up.add(kind)
        _do_run(dataclasses.replace(job, group=trial), fitter, job.numbers[0])
    runs = []
    for number in job.numbers:
        try:
            runs.append(_do_run(job, fitter, number))
        except (OptimizerError, OptionError) as error:  # A worker may be unable to load it.
            return Failure(job.group, job.options.seed + number, str(error))
    return runs


def _do_run(job: RunJob, fitter: Fitter, number: int) -> Run:
    options = job.options.search(job.group.method, job.group.objective, number)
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
    points, centres = job.image.measured, palette.rows(with_alpha=space.has_alpha)
    centres = centres[darkest_first(centres)]
    labels = nearest(points, centres, space)
    tally = Tally.of(points, labels, centres, space)
    agreements = agreement([table.with_rows_as(labels) for table in job.image.truths])
    later = dict.fromkeys(PICTURE_MEASURES if agreements else PICTURE_MEASURES[:2])
    metrics = tally.metrics(job.options.weights) | agreements | later
    return Stage(centres, int((tally.sizes > 0).sum()), metrics)
