"""The paper's study: every method on every image and objective, many times, on equal terms."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path

from glscluster.batch.inputs import Input
from glscluster.commands.compare.folder import StudyFolder
from glscluster.commands.compare.options import StudyOptions
from glscluster.commands.compare.pictures import with_picture_measures
from glscluster.commands.compare.previews import Preview
from glscluster.commands.compare.results import Study
from glscluster.commands.compare.running import Failure, RunJob, StudyImage, do_runs
from glscluster.commands.compare.runs import Group, Run, groups_of
from glscluster.commands.compare.stored import Design
from glscluster.core.methods import build
from glscluster.errors import InputError, OptionError
from glscluster.files import content_digest, digest, locked
from glscluster.image.options import ReadingOptions
from glscluster.image.reading import read_image
from glscluster.labels.reading import classes_of, read_references
from glscluster.measures.agreement import cross_tabulate
from glscluster.optimizers.plugins import GUIDED
from glscluster.palette.pooling import PixelSet
from glscluster.parallel.executors import open_pool
from glscluster.parallel.progress import Watcher

RUNS_A_JOB = 10
RUNS_WORTH_A_PROCESS = 60  # Starting one takes as long as this many runs.


def run_study(
    inputs: Sequence[Input],
    options: StudyOptions,
    reading: ReadingOptions,
    watcher: Watcher,
    *,
    output: Path | None = None,
    resume: bool = False,
    force: bool = False,
    scheduler: str | None = None,
) -> Study:
    """With `resume`, the study in `output` keeps its runs and supplies the options not given."""
    if not resume or output is None:
        _check(options, inputs)
    with locked(output, timeout=1) if output else nullcontext():
        folder = output and StudyFolder(output, inputs, watcher, resume=resume, force=force)
        finished: list[Run] = []
        if folder:
            if resume and folder.stored:
                options = options.resuming(folder.stored.design.options)
                earlier = folder.stored.design.reading.stored()
                reading = reading.inheriting(earlier)
                inputs = [
                    each._replace(reading=each.reading.inheriting(earlier)) for each in inputs
                ]
            _check(options, inputs)
            design = Design(options, reading, {each.name: _digest(each) for each in inputs})
            finished = folder.runs_kept_by(design)
            _check_code_is_named(design, finished)
            folder.rewrite(design, finished)
        comparison = Comparison(inputs, options, watcher, finished)
        for runs in comparison.missing_runs(scheduler):
            if folder:
                folder.add(runs)
        comparison.measure_pictures()
        study = comparison.study()
        if folder:
            folder.rewrite(design, list(comparison.runs.values()))
            if study.records:
                folder.write_results(study, comparison.previews)
    return study


class Comparison:
    def __init__(
        self, inputs: Sequence[Input], options: StudyOptions, watcher: Watcher, finished: list[Run]
    ) -> None:
        self.inputs, self.options, self.watcher = inputs, options, watcher
        self.runs = {run.key: run for run in finished}
        self.groups: list[Group] = []  # Those that the images so far allow.
        self.errors: dict[str, str] = {}
        self.failures: dict[str, str] = {}
        self.previews: dict[str, Preview] = {}

    def missing_runs(self, scheduler: str | None) -> Iterator[list[Run]]:
        """Do the runs that are not finished, and yield them a few at a time.

        A method that fails is stopped and its new runs are dropped, so its code may be mended.
        """
        wanted, earlier = len(self.inputs) * self.options.runs_an_image, set(self.runs)
        self.watcher.begin("Running", wanted)
        self.watcher.advance(len(self.runs))
        processes = 1 + (wanted - len(self.runs)) // RUNS_WORTH_A_PROCESS
        with open_pool(processes, scheduler, processes=True) as pool:
            for runs in pool.map(do_runs, self._jobs()):
                if isinstance(runs, Failure):
                    self._note(runs)
                    continue
                self.runs |= {run.key: run for run in runs}
                yield runs
                self.watcher.advance(len(runs))
        self.runs = {
            key: run
            for key, run in self.runs.items()
            if key in earlier or run.group.method not in self.failures
        }

    def measure_pictures(self) -> None:
        lacking: dict[str, list[Run]] = {}
        for run in self._records():
            if run.number < self.options.picture_runs and run.refined.metrics.get("fsim") is None:
                lacking.setdefault(run.group.image, []).append(run)
        self.watcher.begin("Measuring", len(lacking))
        for each in (each for each in self.inputs if each.name in lacking):
            self.runs |= {run.key: run for run in with_picture_measures(each, lacking[each.name])}
            self.watcher.advance()

    def study(self) -> Study:
        study = Study(
            self.options.without(self.failures), self._records(), self.errors, self.failures
        )
        for notice in study.samples.short_runs:
            self.watcher.notice(notice)
        return study

    def _records(self) -> list[Run]:
        groups = (group for group in self.groups if group.method not in self.failures)
        return [self.runs[group, number] for group in groups for number in range(self.options.runs)]

    def _note(self, failure: Failure) -> None:
        if (group := failure.group).method not in self.failures:
            self.failures[group.method] = message = (
                f"{failure.cause}, on {group.image} at k = {group.k} with seed {failure.seed}"
            )
            self.watcher.failure(f"{message}; the study goes on without it")

    def _jobs(self) -> Iterator[RunJob]:
        """Each image is read only when its turn comes."""
        for each in self.inputs:
            try:
                image = self._read(each)
                for group in groups_of([each.name], self.options):
                    yield from self._jobs_of(group, image)
            except InputError as error:
                self.errors[each.name] = self.watcher.worded(str(error))
                self.watcher.failure(f"{each.name}: {error}")

    def _jobs_of(self, group: Group, image: StudyImage) -> Iterator[RunJob]:
        if (colours := len(image.fitted.points)) < group.k:
            raise InputError(f"it has only {colours} distinct colour(s), fewer than k = {group.k}")
        self.groups.append(group)
        numbers = [n for n in range(self.options.runs) if (group, n) not in self.runs]
        size = 1 if self.options.exact else RUNS_A_JOB
        for first in range(0, len(numbers), size):
            if group.method not in self.failures:
                yield RunJob(image, self.options, group, numbers[first : first + size])

    def _read(self, each: Input) -> StudyImage:
        if each.error:
            raise InputError(each.error)
        image = read_image(each.source, each.reading)
        references = read_references(each.truths, image, each.reading.max_pixels)
        truths = [cross_tabulate(classes_of(image), segments) for segments in references]
        for notice in image.notices:
            self.watcher.notice(f"{each.name}: {notice}")
        self.previews[each.name] = Preview.of(image)
        return StudyImage(PixelSet.of(image, surveyed=False), image.points, truths)


def _check(options: StudyOptions, inputs: Sequence[Input]) -> None:
    options.check_whole(
        len(inputs), has_references=all(each.truths or each.error for each in inputs)
    )
    for method in options.methods:
        if not options.lacks_code_of(method):
            build(method, options.set, options.plugins)


def _check_code_is_named(design: Design, finished: Sequence[Run]) -> None:
    options = design.options
    done = Counter((run.group.image, run.group.k, run.group.method) for run in finished)
    wanted = options.runs * len(options.objectives)
    readable = [name for name, content in design.images.items() if content]
    for group in groups_of(readable, options):
        if options.lacks_code_of(group.method) and done[group[:3]] < wanted:
            raise OptionError(
                f"{group.method} has runs to do, and a study never loads code by itself; name it "
                f"again among all the `methods=`, as in mine.py:{group.method.removeprefix(GUIDED)}"
            )


def _digest(each: Input) -> str | None:
    sources = [each.source, *each.truths, *[each.reading.mask] * (each.reading.mask is not None)]
    try:
        return digest("".join(map(content_digest, sources)).encode())
    except InputError:
        return None
