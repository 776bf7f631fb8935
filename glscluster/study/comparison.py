"""The paper's study: every method on every image and objective, many times, on equal terms."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path

from glscluster.clustering.methods import build
from glscluster.errors import InputError
from glscluster.io.files import content_digest, digest, locked
from glscluster.io.images import read_image
from glscluster.io.inputs import Input
from glscluster.io.label_maps import classes_of, read_references
from glscluster.metrics.agreement import cross_tabulate
from glscluster.options.reading import ReadingOptions
from glscluster.options.study import StudyOptions
from glscluster.parallel.executors import open_pool
from glscluster.parallel.progress import Watcher
from glscluster.pixels.pooling import PixelSet
from glscluster.study.folder import StudyFolder
from glscluster.study.previews import Preview
from glscluster.study.results import Study
from glscluster.study.running import RunJob, StudyImage, do_runs
from glscluster.study.runs import Group, Run, groups_of
from glscluster.study.stored import Design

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
                options = options.inheriting(folder.stored.design.options.changes())
                earlier = folder.stored.design.reading.stored()
                reading = reading.inheriting(earlier)
                inputs = [
                    each._replace(reading=each.reading.inheriting(earlier)) for each in inputs
                ]
            _check(options, inputs)
            images = {each.name: _digest(each) for each in inputs}
            finished = folder.begin(Design(options, reading, images))
        comparison = Comparison(inputs, options, watcher, finished)
        for runs in comparison.missing_runs(scheduler):
            if folder:
                folder.add(runs)
        study = comparison.study()
        if folder and study.records:
            folder.write_results(study, comparison.previews)
    return study


class Comparison:
    def __init__(
        self, inputs: Sequence[Input], options: StudyOptions, watcher: Watcher, finished: list[Run]
    ) -> None:
        self.inputs, self.options, self.watcher = inputs, options, watcher
        self.runs = {(run.group, run.number): run for run in finished}
        self.groups: list[Group] = []  # Those that the images so far allow.
        self.errors: dict[str, str] = {}
        self.previews: dict[str, Preview] = {}

    def missing_runs(self, scheduler: str | None) -> Iterator[list[Run]]:
        """Do the runs that are not finished, and yield them a few at a time."""
        wanted = len(self.inputs) * self.options.runs_an_image
        self.watcher.begin("Running", wanted)
        self.watcher.advance(len(self.runs))
        processes = 1 + (wanted - len(self.runs)) // RUNS_WORTH_A_PROCESS
        with open_pool(processes, scheduler, processes=True) as pool:
            for runs in pool.map(do_runs, self._jobs()):
                self.runs |= {(run.group, run.number): run for run in runs}
                yield runs
                self.watcher.advance(len(runs))

    def study(self) -> Study:
        numbers = range(self.options.runs)
        records = [self.runs[group, number] for group in self.groups for number in numbers]
        return Study(self.options, records, self.errors)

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
    options.check_whole(len(inputs))
    for method in options.methods:
        build(method, options.set)


def _digest(each: Input) -> str | None:
    sources = [each.source, *each.truths, *[each.reading.mask] * (each.reading.mask is not None)]
    try:
        return digest("".join(map(content_digest, sources)).encode())
    except InputError:
        return None
