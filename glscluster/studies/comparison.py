"""The paper's study: every method on every image and objective, many times, on equal terms."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from glscluster.clustering.colours import Indexed, index_pixels
from glscluster.errors import InputError
from glscluster.files import digest
from glscluster.images.decoding import path_of
from glscluster.images.reading import read_image
from glscluster.images.spaces import Space
from glscluster.plan import Plan
from glscluster.request import reading_options, source_digest
from glscluster.settings import Reading, Source
from glscluster.studies.counterparts import gather_inputs
from glscluster.studies.evaluation import truth_tables
from glscluster.studies.events import Watcher
from glscluster.studies.executors import open_pool
from glscluster.studies.folder import locked
from glscluster.studies.journal import Journal
from glscluster.studies.runs import Run, RunJob, Subject, do_runs
from glscluster.studies.study import Study
from glscluster.studies.study_files import StudyFolder

RUNS_A_JOB = 10
RUNS_WORTH_A_PROCESS = 60  # Starting one takes as long as this many runs.
PREVIEW_SIDE = 300


@dataclass(frozen=True)
class Entry:
    """An image of the study, or why it cannot be one."""

    name: str
    source: Source
    reading: Reading
    truths: Sequence[Source]
    error: str | None = None

    def digest(self) -> str | None:
        sources = [
            self.source,
            *self.truths,
            *([] if self.reading.mask is None else [self.reading.mask]),
        ]
        try:
            return digest("".join(map(source_digest, sources)).encode())
        except InputError:
            return None


def entries_for(
    images: Sequence[Source],
    truths: Sequence[Source],
    reading: Reading,
    *,
    recursive: bool,
    output: Path | None,
) -> list[Entry]:
    paths = [path for image in images if (path := path_of(image))]
    truth_paths = [path for truth in truths if (path := path_of(truth))]
    truth_arrays = [truth for truth in truths if path_of(truth) is None]
    inputs = gather_inputs(paths, reading, truth_paths, recursive=recursive, skipped=output)
    arrays = [image for image in images if path_of(image) is None]
    return [
        *(
            Entry(item.name, item.path, item.reading, [*item.truths, *truth_arrays], item.error)
            for item in inputs
        ),
        *(
            Entry(f"array {number}", array, reading, truths)
            for number, array in enumerate(arrays, 1)
        ),
    ]


class Comparison:
    def __init__(self, entries: Sequence[Entry], plan: Plan, watcher: Watcher) -> None:
        self.entries, self.plan, self.watcher = entries, plan, watcher
        self.errors: dict[str, str] = {}
        self.previews: dict[str, tuple[Indexed, Space]] = {}
        self.runs: dict[tuple[Any, ...], Run] = {}

    def run(
        self,
        output: Path | None,
        *,
        resume: bool = False,
        force: bool = False,
        scheduler: str | None = None,
    ) -> Study:
        with locked(output, timeout=1) if output else nullcontext():
            folder = journal = None
            if output:
                inputs = [
                    path
                    for entry in self.entries
                    for source in (entry.source, *entry.truths)
                    if (path := path_of(source))
                ]
                folder, journal = (
                    StudyFolder(output, inputs, force=force),
                    Journal(output, self._design()),
                )
                self.runs = {_key(run): run for run in journal.open(resume=resume, force=force)}
            wanted = [(entry.name, *cell) for entry in self.entries for cell in self._cells()]
            missing = len(wanted) - len(self.runs)
            self.watcher.begin("Running", len(wanted))
            self.watcher.advance(len(self.runs))
            with open_pool(1 + missing // RUNS_WORTH_A_PROCESS, scheduler, processes=True) as pool:
                for runs in pool.map(do_runs, self._jobs()):
                    if journal:
                        journal.append(runs)
                    self.runs |= {_key(run): run for run in runs}
                    self.watcher.advance(len(runs))
            done = [
                self.runs[key] for key in wanted if key in self.runs and key[0] not in self.errors
            ]
            study = Study(self.plan, done, self.errors)
            if folder and done:
                folder.write(study, self.previews, self.watcher)
        return study

    def _design(self) -> dict[str, Any]:
        """All that decides the numbers."""
        plan = {name: value for name, value in vars(self.plan).items() if name != "against"}
        images = [[entry.name, entry.digest()] for entry in self.entries]
        return plan | reading_options(self.entries[0].reading) | {"images": images}

    def _cells(self) -> Iterator[tuple[str, str | None, int]]:
        for method in self.plan.methods:
            for objective in self.plan.objectives_of(method):
                yield from ((method, objective, number) for number in range(self.plan.runs))

    def _jobs(self) -> Iterator[RunJob]:
        """Each image is read only when its turn comes."""
        for entry in self.entries:
            try:
                subject = self._subject(entry)
            except InputError as error:
                self.errors[entry.name] = str(error)
                self.watcher.failure(f"{entry.name}: {error}")
                continue
            for method in self.plan.methods:
                for objective in self.plan.objectives_of(method):
                    numbers = [
                        n
                        for n in range(self.plan.runs)
                        if (entry.name, method, objective, n) not in self.runs
                    ]
                    size = 1 if self.plan.exact else RUNS_A_JOB
                    for first in range(0, len(numbers), size):
                        yield RunJob(
                            subject, self.plan, method, objective, numbers[first : first + size]
                        )

    def _subject(self, entry: Entry) -> Subject:
        if entry.error:
            raise InputError(entry.error)
        image = read_image(entry.source, entry.reading)
        colours, places, space = image.colours, image.indexed.places, Space("rgb", image.scale)
        if len(colours) < self.plan.k:
            raise InputError(
                f"it has only {len(colours)} distinct colour(s), fewer than k = {self.plan.k}"
            )
        for notice in image.notices:
            self.watcher.notice(f"{entry.name}: {notice}")
        step = -(-max(places.shape) // PREVIEW_SIDE)
        few = places[::step, ::step]
        included = few < len(colours)
        pixels = colours.samples.T.take(few, axis=0, mode="clip")
        self.previews[entry.name] = (
            index_pixels(pixels, included if included.any() else None),
            space,
        )
        tables = truth_tables(places, len(colours), entry.truths, entry.reading.max_pixels)
        return Subject(entry.name, colours, space, tables)


def _key(run: Run) -> tuple[Any, ...]:
    return run["image"], run["method"], run["objective"], run["run"]
