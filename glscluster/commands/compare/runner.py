"""The paper's study: every method on every image and objective, many times, on equal terms."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from glscluster.batch.inputs import Input, gather_inputs, shared_grids
from glscluster.batch.request import sources_in
from glscluster.commands.compare.folder import Design, StoredStudy, StudyFolder
from glscluster.commands.compare.options import CompareOptions, StudyOptions
from glscluster.commands.compare.resuming import check_same_study, repeat_runs
from glscluster.commands.compare.runs import (
    Failure,
    Group,
    Run,
    RunJob,
    StudyImage,
    do_runs,
    groups_of,
    with_picture_measures,
)
from glscluster.commands.compare.study import Study
from glscluster.core.method import make_optimizer
from glscluster.errors import InputError, OptionError, OutputError
from glscluster.files import FolderLock, content_digest, digest, path_of
from glscluster.image.options import ReadingOptions
from glscluster.image.source import read_image
from glscluster.labels.reading import read_references
from glscluster.measures.formulas import SIMILARITIES
from glscluster.options import Source
from glscluster.parallel.pool import open_pool
from glscluster.parallel.progress import Watcher

RUNS_PER_JOB = 10
RUNS_PER_PROCESS = 60  # Starting a process takes as long as this many runs.


def run_study(sources: "Sequence[Source]", given: CompareOptions, watcher: Watcher) -> Study:
    """Do, or with `resume` finish, the study of these images, and write it if it has a folder."""
    if given.resume and given.output is None:
        raise OptionError("`resume=True` needs the study's folder as `output=`")
    if not sources:
        raise OptionError("there are no images to compare on")
    runner = StudyRunner(sources, given, watcher)
    if not given.resume:
        runner.check()  # Before any folder is made.
    if given.output is None:
        return runner.run()

    output = Path(given.output)
    with FolderLock(output, timeout=1):
        folder = StudyFolder(output, runner.inputs, runner.note, force=given.force)
        if given.resume:
            runner.resume_in(folder)
        else:
            runner.start_in(folder)
        study = runner.run(folder.add)
        folder.finish(list(runner.runs.values()), study)
        if study.records:
            from glscluster.commands.compare.report import write_report

            write_report(study, runner.inputs, folder, watcher)
    return study


class StudyRunner:
    """A study in progress, of the images among `sources`, with the options that were `given`."""

    def __init__(
        self, sources: "Sequence[Source]", given: CompareOptions, watcher: Watcher
    ) -> None:
        self.sources = sources
        self.given = given
        self.watcher = watcher
        self.notes: list[str] = []
        self.runs: dict[tuple[Group, int], Run] = {}  # Those that are finished.
        self._groups: list[Group] = []  # Those that the images read so far allow.
        self._errors: dict[str, str] = {}  # By image.
        self._failures: dict[str, str] = {}  # By method.
        self._set_options(stored=None)

    def _set_options(self, stored: Design | None) -> None:
        """Take the given options, and the rest from any `stored` study, and find the images."""
        given = self.given
        self.options = given.only(StudyOptions)
        self.reading = given.only(ReadingOptions)
        if stored:
            self.options = self.options.resuming(stored.options)
            self.reading = self.reading.inheriting(stored.reading.stored())
        self.inputs = gather_inputs(
            self.sources,
            self.reading,
            sources_in(given.truth),
            recursive=given.recursive,
            skipped=path_of(given.output),
        )

    def check(self) -> None:
        """Refuse options that cannot work, before any run is done."""
        options = self.options
        has_references = all(each.truths or each.error for each in self.inputs)
        options.check_study(len(self.inputs), has_references=has_references)
        for method in options.methods:
            if not options.lacks_code_of(method):
                make_optimizer(method, options.set, options.plugins)

    def design(self) -> Design:
        """Return all that decides the study's numbers."""
        images = {each.name: _digest(each) for each in self.inputs}
        return Design(self.options, self.reading, images)

    def start_in(self, folder: StudyFolder) -> None:
        """Begin the study in `folder`. Another study that is there needs `force`."""
        design = self.design()
        if not self.given.force:
            for stored in folder.stored_studies():
                check_same_study(stored, design, resume=False)
        folder.start(design)

    def resume_in(self, folder: StudyFolder) -> None:
        """Go on from the first study in `folder` that fits what was asked, if it has any."""
        refusals = []
        for stored in folder.stored_studies():
            try:
                self._go_on_from(stored, folder)
            except (OutputError, OptionError) as error:
                refusals.append(error)
            else:
                return
        if refusals:
            raise refusals[0]
        self.check()
        folder.start(self.design())

    def _go_on_from(self, stored: StoredStudy, folder: StudyFolder) -> None:
        """Take over the runs of a `stored` study that still hold, or else refuse it."""
        self._set_options(stored.design)
        self.check()
        design = self.design()
        check_same_study(stored, design, resume=True)
        repeats = repeat_runs(stored, design, self.inputs)
        for method in repeats.unrepeatable:
            self.note(
                f"{method} gives another result each time with one seed, so a change to it since "
                "its stored runs would not be noticed"
            )
        if repeats.outdated:
            methods = ", ".join(repeats.outdated)
            copy = folder.keep_copy(stored.path)
            self.note(
                f"an upgrade has changed the results of {methods}, whose runs are therefore all "
                f"done again; the earlier ones are kept in {copy}"
            )
        kept = [run for run in stored.runs if run.group.method not in repeats.outdated]
        self.runs = {run.key: run for run in kept}
        folder.resume(stored.path, design, kept)

    def note(self, message: str) -> None:
        """Tell the user something, and keep it for the study's `notes`."""
        self.notes.append(self.watcher.worded(message))
        self.watcher.notice(message)

    def run(self, store: Callable[[list[Run]], None] = lambda runs: None) -> Study:
        """Do the runs that are not finished, passing them to `store` as they come, and measure."""
        files = [each.path for each in self.inputs if each.array is None and not each.error]
        for _, note in shared_grids(files):
            self.note(note)
        self._do_missing_runs(store)
        self._measure_pictures()
        options = self.options.without(self._failures)
        study = Study(options, self._records(), self._errors, self._failures, self.notes)
        for sentence in study.grouped.early_stops:
            self.note(sentence)
        return study

    def _do_missing_runs(self, store: Callable[[list[Run]], None]) -> None:
        """Add to `runs`. A method that fails loses its new ones, so that its code may be mended."""
        wanted = len(self.inputs) * self.options.runs_per_image
        earlier = set(self.runs)
        self.watcher.begin("Running", wanted)
        self.watcher.advance(len(earlier))
        processes = 1 + (wanted - len(earlier)) // RUNS_PER_PROCESS
        with open_pool(processes, self.given.scheduler, processes=True) as pool:
            for outcome in pool.map(do_runs, self._jobs()):
                if isinstance(outcome, Failure):
                    self._stop_method(outcome)
                    continue
                self.runs |= {run.key: run for run in outcome}
                store(outcome)
                self.watcher.advance(len(outcome))
        self.runs = {
            key: run
            for key, run in self.runs.items()
            if key in earlier or run.group.method not in self._failures
        }

    def _measure_pictures(self) -> None:
        """Give SSIM, FSIM and BDE to the first runs of each group, where they lack them."""
        lacking = defaultdict(list)
        for run in self._records():
            is_lacking = None in map(run.refined.metrics.get, SIMILARITIES)
            if is_lacking and run.number < self.options.picture_runs:
                lacking[run.group.image].append(run)
        self.watcher.begin("Measuring", len(lacking))
        for each in self.inputs:
            if each.name in lacking:
                measured = with_picture_measures(each, lacking[each.name])
                self.runs |= {run.key: run for run in measured}
                self.watcher.advance()

    def _records(self) -> list[Run]:
        """Return the runs of the methods that did not fail, in the order of the tables."""
        groups = [group for group in self._groups if group.method not in self._failures]
        return [self.runs[group, number] for group in groups for number in range(self.options.runs)]

    def _stop_method(self, failure: Failure) -> None:
        """Report a method's first failure. It gets no more jobs."""
        group = failure.group
        if group.method not in self._failures:
            message = f"{failure.cause}, on {group.image} at k = {group.k} with seed {failure.seed}"
            self._failures[group.method] = message
            self.watcher.failure(f"{message}; the study goes on without it")

    def _jobs(self) -> Iterator[RunJob]:
        """Yield the jobs that are left. Each image is read only when its turn comes."""
        for each in self.inputs:
            try:
                image = self._read(each)
                for group in groups_of([each.name], self.options):
                    yield from self._jobs_of(group, image)
            except InputError as error:
                self._errors[each.name] = self.watcher.worded(str(error))
                self.watcher.failure(f"{each.name}: {error}")

    def _jobs_of(self, group: Group, image: StudyImage) -> Iterator[RunJob]:
        """Yield the jobs that are left of one group."""
        colours = len(image.fitted.points)
        if colours < group.k:
            raise InputError(f"it has only {colours} distinct colour(s), fewer than k = {group.k}")
        self._groups.append(group)
        numbers = [n for n in range(self.options.runs) if (group, n) not in self.runs]
        size = 1 if self.options.exact else RUNS_PER_JOB
        for first in range(0, len(numbers), size):
            if group.method not in self._failures:
                yield RunJob(image, self.options, group, numbers[first : first + size])

    def _read(self, source: Input) -> StudyImage:
        """Read an image and its references, and keep its notes."""
        if source.error:
            raise InputError(source.error)
        image = read_image(source.source, source.reading)
        references = read_references(source.truths, image, source.reading.max_pixels)
        for notice in image.notices:
            self.note(f"{source.name}: {notice}")
        return StudyImage.of(image, references)


def _digest(image: Input) -> str | None:
    """Return one digest of an image, its references and its mask, or `None` if any is missing."""
    sources = [image.source, *image.truths]
    if image.reading.mask is not None:
        sources.append(image.reading.mask)
    try:
        return digest("".join(map(content_digest, sources)).encode())
    except InputError:
        return None
