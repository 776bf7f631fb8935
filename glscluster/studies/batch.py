"""Clustering files into a folder. Jobs run anywhere; only this process writes, in input order."""

import dataclasses
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from glscluster.errors import GlsclusterError, InputError, OptionError, OutputError
from glscluster.files import (
    DiskError,
    check_not_an_input,
    check_replaceable,
    path_digest,
    printable,
    write_whole,
)
from glscluster.images.decoding import EXTENSIONS, path_of
from glscluster.images.palette import Palette
from glscluster.images.palette_files import check_palette_target, load_palette, save_palette
from glscluster.reports.pages import PAGE_MARK, batch_page
from glscluster.request import Request
from glscluster.settings import Reading, Settings
from glscluster.studies.counterparts import gather_inputs
from glscluster.studies.events import Watcher
from glscluster.studies.executors import open_pool
from glscluster.studies.folder import OutputFolder, locked
from glscluster.studies.jobs import Job, Outcome, run_job
from glscluster.studies.ledger import Ledger
from glscluster.studies.pool import Pool
from glscluster.studies.shared_palette import Contribution, contribute, fit_shared
from glscluster.studies.sources import Input

Summary = dict[str, Any]


@dataclass(frozen=True)
class BatchOptions:
    output: Path
    recursive: bool
    shared_palette: bool
    weight_by: str
    palette: str | None
    save_palette: Path | None
    labels: bool
    masks: bool
    report: Path | None
    resume: bool
    force: bool
    scheduler: str | None


class Batch:
    def __init__(
        self,
        paths: Sequence[Path],
        settings: Settings,
        reading: Reading,
        options: BatchOptions,
        watcher: Watcher,
    ) -> None:
        self.options, self.watcher = options, watcher
        self.template = Request(Path(), settings, reading)
        if options.palette is not None:
            self.template = self.template.with_palette(load_palette(options.palette))
        self.inputs = gather_inputs(
            paths, self.template.reading, recursive=options.recursive, skipped=options.output
        )
        sources = [source for item in self.inputs for source in (item.path, item.reading.mask)]
        read = [path for source in (*sources, options.palette) if (path := path_of(source))]

        is_named = options.output.suffix.lower() == ".png" and not options.output.is_dir()
        root, only = (options.output.parent, options.output) if is_named else (options.output, None)
        self.folder = OutputFolder(root, read, force=options.force, only=only)
        # A picture named outright adds no tables to its folder, but keeps ours there up to date.
        self.ledger = Ledger(root, force=options.force)
        self.has_tables = not is_named or self.ledger.exists()
        self.previews: dict[str, tuple[str, str]] = {}
        self._check_before_starting()

    def run(self) -> list[Summary]:
        """An object of the JSON for each input."""
        with self._lock():  # Shows at once whether the folder can be written.
            if self.has_tables:
                self.folder.listed = self.ledger.pictures_by_image()
        with open_pool(len(self.inputs), self.options.scheduler) as pool:
            if self.options.shared_palette:
                self._fit_shared_palette(pool)
            elif self.template.palette and self.options.save_palette:
                self._save_palette(self.template.palette)
            try:
                summaries = self._cluster_each(pool)
            except BaseException:
                with suppress(OutputError):
                    self._write_tables()
                raise
        self._write_tables()
        if self.options.report:
            write_whole(self.options.report, batch_page(summaries, self.previews).encode())
        return summaries

    def _check_before_starting(self) -> None:
        options, several = self.options, len(self.inputs) > 1
        if options.shared_palette and options.palette:
            raise OptionError("--palette fits nothing, so it cannot go with --shared-palette")
        if options.output.suffix.lower() in EXTENSIONS - {".png"} and not options.output.is_dir():
            raise OptionError(
                f"pictures are PNG, so -o must end in .png, not {printable(options.output)}"
            )
        if several and self.folder.only:
            raise OptionError(
                f"-o names one picture, but there are {len(self.inputs)} inputs; name a folder"
            )
        if several and options.save_palette and not (options.shared_palette or options.palette):
            raise OptionError("--save-palette with several inputs needs --shared-palette")
        if options.report:
            if options.report.suffix.lower() not in (".html", ".htm"):
                raise OptionError(f"--report must end in .html, not {printable(options.report)}")
            check_not_an_input(options.report, self.folder.inputs)
            check_replaceable(options.report, PAGE_MARK.encode(), force=options.force)
        if options.save_palette:
            check_not_an_input(options.save_palette, self.folder.inputs)
            check_palette_target(options.save_palette, force=options.force)

    def _request(self, item: Input) -> Request:
        if item.error:
            raise InputError(item.error)
        return dataclasses.replace(self.template, source=item.path.absolute(), reading=item.reading)

    def _fit_shared_palette(self, pool: Pool) -> None:
        requests = {}
        for position, item in enumerate(self.inputs):
            with suppress(InputError):  # Reported in its turn, below.
                requests[position] = self._request(item)

        def readable() -> Iterator[Contribution]:
            self.watcher.begin("Gathering colours", len(requests))
            for position, found in zip(
                requests, pool.map(contribute, requests.values()), strict=True
            ):
                self.watcher.advance()
                if isinstance(found, GlsclusterError):
                    self.inputs[position] = self.inputs[position]._replace(error=str(found))
                else:
                    yield found

        template = self.template
        fitted = fit_shared(readable(), template.settings, template.reading, self.options.weight_by)
        if fitted is None:
            return
        for notice in fitted.notices:
            self.watcher.notice(f"the shared palette: {notice}")
        self.watcher.k_scores("the shared palette", fitted.k_scores)
        palette = self._save_palette(fitted.labelling.palette)
        self.template = dataclasses.replace(template, palette=palette, shared=True)

    def _save_palette(self, palette: Palette) -> Palette:
        target = self.options.save_palette
        return save_palette(palette, target, force=self.options.force) if target else palette

    def _cluster_each(self, pool: Pool) -> list[Summary]:
        self.watcher.begin("Clustering", len(self.inputs))
        outcomes = pool.map(run_job, map(self._job, self.inputs))
        return [
            self._accept(item, outcome) for item, outcome in zip(self.inputs, outcomes, strict=True)
        ]

    def _job(self, item: Input) -> Job | Outcome:
        options = self.options
        try:
            request = self._request(item)
        except InputError as error:
            return Outcome(error=str(error))
        picture = self.folder.picture_for(item)
        had_labels, had_masks = self.folder.earlier_companions(picture)
        labels, masks = options.labels or had_labels, options.masks or had_masks
        must_fit = options.save_palette is not None and request.palette is None
        finished = None
        if options.resume and not must_fit:
            finished = self.folder.finished_record(picture, labels=labels, masks=masks)
        return Job(request, labels, masks, options.report is not None, finished)

    def _accept(self, item: Input, outcome: Outcome) -> Summary:
        picture, error = None, outcome.error
        if error is None:
            try:
                with self._lock():
                    picture = self.folder.store(item, outcome)
            except DiskError as full:
                raise DiskError(
                    f"{full}; once there is room, --resume finishes the batch"
                ) from full
            except OutputError as refusal:
                error = str(refusal)
        elif self.options.scheduler and "no such file" in error and item.path.exists():
            error = (
                f"a Dask worker cannot see the file ({error}); workers must share the file system"
            )

        summary: Summary = {"image": item.name, "error": error}
        if picture is None:
            self.watcher.failure(f"{item.name}: {error}")
        else:
            seconds = outcome.seconds and round(outcome.seconds, 6)
            summary = {"image": item.name, "output": printable(picture), "seconds": seconds}
            summary |= outcome.summary
        self.ledger.add(summary, picture, path_digest(item.path))
        if picture is not None:
            self._pass_on(item, outcome)
        if self.ledger.is_due:
            self._write_tables()
        self.watcher.advance()
        return summary

    def _pass_on(self, item: Input, outcome: Outcome) -> None:
        for notice in outcome.notices:
            self.watcher.notice(f"{item.name}: {notice}")
        self.watcher.k_scores(item.name, outcome.k_scores)
        if outcome.previews:
            self.previews[item.name] = outcome.previews
        if outcome.palette and self.template.palette is None:
            self._save_palette(outcome.palette)

    def _write_tables(self) -> None:
        if self.has_tables:
            with self._lock():
                self.ledger.write()

    def _lock(self) -> AbstractContextManager[None]:
        return locked(self.folder.root) if self.has_tables else nullcontext()
