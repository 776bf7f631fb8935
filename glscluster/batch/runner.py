"""Running a task on files. Jobs run anywhere; only this process writes, in the inputs' order."""

import dataclasses
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path

from glscluster.batch.folder import OutputFolder
from glscluster.batch.index import Entry, Index
from glscluster.batch.inputs import Input, is_folder, with_pages
from glscluster.batch.jobs import Job, Outcome, Task, memory_of, run_job
from glscluster.batch.matching import gather_inputs
from glscluster.batch.moves import follow_moves
from glscluster.batch.options import PIPE, TIFF_SUFFIXES, BatchOptions
from glscluster.batch.tables import Tables
from glscluster.errors import (
    DiskError,
    GlsclusterError,
    InputError,
    MissingFileError,
    OptionError,
    OutputError,
    printable,
)
from glscluster.files import (
    check_target,
    content_digest,
    identity,
    locked,
    marked,
    path_of,
    real_path,
    write_whole,
)
from glscluster.image.options import ReadingOptions
from glscluster.image.reading import EXTENSIONS
from glscluster.labels.records import read_record
from glscluster.labels.request import Request
from glscluster.labels.summary import Summary
from glscluster.parallel.executors import open_pool
from glscluster.parallel.pool import Pool
from glscluster.parallel.progress import Watcher
from glscluster.reports.image_tables import name_of
from glscluster.reports.pages import PAGE_MARK, batch_page
from glscluster.reports.tables import counted


class Batch:
    def __init__(
        self,
        paths: Sequence[Path],
        reading: ReadingOptions,
        options: BatchOptions,
        watcher: Watcher,
        also_read: Iterable[object] = (),
    ) -> None:
        """Finds the inputs, and refuses at once what could not be written."""
        self.options, self.watcher, output = options, watcher, options.output
        if PIPE in (*paths, output):
            raise OptionError("only cluster and quantize take - for input or output")
        files = gather_inputs(paths, reading, recursive=options.recursive, skipped=output)
        if options.bare:  # Only `quantize` needs all that this imports.
            from glscluster.batch.bare_folder import BareFolder, without_own_pictures

            files = without_own_pictures(files, set(paths), output)
        self.inputs = [page for item in files for page in with_pages(item, options.pages)]
        self._searched = {path.resolve() for path in paths if is_folder(path)}
        self._pages = Counter(item.path for item in self.inputs)
        self._previews: dict[str, tuple[str, str]] = {}
        self._made: set[str] = set()

        is_named = output.suffix.lower() in EXTENSIONS and not is_folder(output)
        suffixes = options.picture_suffixes
        if is_named and output.suffix.lower() not in suffixes:
            kinds = " or a ".join(suffixes[:2])
            raise OptionError(f"`output=` must be a folder or a {kinds}, not {printable(output)}")
        if is_named and len(self.inputs) > 1:
            raise OptionError(
                f"`output=` names one picture, but there are {len(self.inputs)}; name a folder"
            )
        read = (*also_read, *(each for item in files for each in (item.path, item.reading.mask)))
        self.protected = {identity(path) for each in read if (path := path_of(each))}
        if options.report:
            check_target(options.report, marked(PAGE_MARK), self.protected, force=options.force)

        self.index = Index(output.parent if is_named else output)
        only = output if is_named else None
        self.folder = (
            BareFolder(self.index, self.protected, files, force=options.force, only=only)
            if options.bare
            else OutputFolder(self.index, self.protected, force=options.force, only=only)
        )
        self.tables = Tables(self.index, watcher.notice)
        # A picture named outright adds no tables to its folder, but keeps ours there up to date.
        self._has_tables = not options.bare and (not is_named or self.tables.exist())

    @contextmanager
    def started(self) -> Iterator[Pool]:
        """Take stock of the folder, and start the workers."""
        if self._has_tables:
            self._take_stock()
        with open_pool(len(self.inputs), self.options.scheduler) as pool:
            yield pool

    def leave_out(self, position: int, error: str) -> None:
        self.inputs[position] = self.inputs[position]._replace(error=error)

    def run(
        self,
        task: Task,
        template: Request,
        pool: Pool,
        activity: str,
        on_outcome: Callable[[Outcome], None] | None = None,
    ) -> list[Summary]:
        """An object of the JSON for each input. With `on_outcome`, no finished one is skipped."""
        self.watcher.begin(activity, len(self.inputs))
        resume, summaries = self.options.resume and on_outcome is None, []
        jobs = (self._job(task, template, item, resume=resume) for item in self.inputs)
        try:
            for item, outcome in zip(self.inputs, pool.map(run_job, jobs, memory_of), strict=True):
                summaries.append(self._accept(item, outcome))
                if on_outcome and isinstance(outcome, Outcome):
                    on_outcome(outcome)
                if self.tables.is_due:
                    self._write_tables()
                self.watcher.advance()
        except BaseException:
            with suppress(OutputError):
                self._write_tables(with_objects=True)
            raise
        self._write_tables(with_objects=True, at_the_end=True)
        self._note_other_palettes(summaries)
        if self.options.report:
            write_whole(self.options.report, batch_page(summaries, self._previews).encode())
        return summaries

    def _note_other_palettes(self, summaries: Sequence[Summary]) -> None:
        """Rows that were meant to be compared may now stand beside some that cannot be."""
        own = {each["palette_id"] for each in summaries if "palette_id" in each}
        is_shared = len(summaries) > 1 or summaries[0].get("method") in ("classes", "palette")
        if self._has_tables and len(own) == 1 and is_shared:
            others = sum(each not in own for each in self.tables.palette_ids())
            if others:
                self.watcher.notice(
                    f"the tables also hold {counted(others, 'picture')} of other clusters or "
                    "classes; compare only rows of one palette_id, or choose another `output=`"
                )

    def _take_stock(self) -> None:
        index = self.index
        with self._lock():  # Shows at once whether the folder can be written.
            self.tables.open(self.options.companions, force=self.options.force)
            deleted, absent = follow_moves(index, list(self._pages), self._was_searched)
            if any(entry.error for entry in index.entries.values()):
                retried = {index.ids_of(path)[0] for path in (*self._pages, *self._searched)}
                entries = index.entries.values()
                index.replace([e for e in entries if not (e.error and e.source_id in retried)])
            index.write()
        for image in dict.fromkeys(entry.image for entry in deleted if entry.picture):
            self.watcher.notice(f"{printable(image)}: it is gone, so it leaves the tables")
        for image in absent:
            self.watcher.notice(
                f"{printable(image)}: it is gone; its rows stay until its folder is an input"
            )

    def _job(
        self, task: Task, template: Request, item: Input, *, resume: bool
    ) -> Job | GlsclusterError:
        if item.error:
            return InputError(item.error)
        picture = self._picture_for(item, self._entry_for(item))
        as_tiff, kinds = picture.suffix.lower() in TIFF_SUFFIXES, self.options.companions
        kinds |= frozenset() if as_tiff else self.folder.earlier_companions(picture)
        finished = self.folder.finished_record(picture, kinds) if resume else None
        request = dataclasses.replace(
            template,
            source=item.source,
            reading=item.reading,
            may_stream=template.may_stream and not self.options.masks,  # A PNG is made whole.
            scratch=None if self.options.scheduler or not self._has_tables else self.index.folder,
        )
        return Job(task, request, kinds, self.options.report is not None, finished, as_tiff)

    def _accept(self, item: Input, outcome: Outcome | GlsclusterError) -> Summary:
        entry = self._entry_for(item)
        summary = Summary(image=item.name, page=entry.page)
        try:
            if isinstance(outcome, GlsclusterError):
                raise outcome
            summary["output"] = printable(self._store(item, entry, outcome))
        except DiskError as full:
            raise DiskError(f"{full}; once there is room, `resume=True` finishes") from full
        except GlsclusterError as error:
            summary["error"] = self.watcher.worded(self._explained(error, item))
            self.watcher.failure(f"{name_of(summary)}: {summary['error']}")
            if self._has_tables:
                with self._lock():
                    self.index.add(entry._replace(error=summary["error"]))
            return summary

        for notice in outcome.notices:
            self.watcher.notice(f"{name_of(summary)}: {notice}")
        self.watcher.k_scores(name_of(summary), outcome.k_scores)
        if outcome.previews:
            self._previews[name_of(summary)] = outcome.previews
        return summary | Summary(seconds=outcome.seconds) | outcome.summary

    def _store(self, item: Input, entry: Entry, outcome: Outcome) -> Path:
        with self._lock():
            picture = self._picture_for(item, entry)  # Another source may have taken its name.
            if outcome.picture is not None and outcome.record:
                unlisted = None if self._has_tables else entry
                self.folder.store(
                    picture, outcome.picture, outcome.record, outcome.companions, unlisted
                )
            if self._has_tables:
                name = picture.relative_to(self.index.folder).as_posix()
                is_own = picture == self.index.picture_of(entry.source_id, entry.page)
                is_named = self.folder.only is not None and not is_own
                self.index.add(entry._replace(picture=name, is_named=is_named))
                self.tables.remember(name, outcome.summary, outcome.seconds)
                self._made.add(name)
        return picture

    def _write_tables(self, *, with_objects: bool = False, at_the_end: bool = False) -> None:
        if self._has_tables:
            with self._lock():
                self.index.read()  # Another run may have added to it.
                if at_the_end:
                    self._drop_outdated()
                self.tables.write(with_objects=with_objects)

    def _drop_outdated(self) -> None:
        """Pictures that this run did not replace, though their sources have changed."""
        others = [
            e for e in self.index.entries.values() if e.picture and e.picture not in self._made
        ]
        sources = {self.index.ids_of(path)[0]: path for path in self._pages} if others else {}
        contents: dict[Path, str | None] = {}
        for entry in others:
            if (source := sources.get(entry.source_id)) is None:
                continue
            if source not in contents:
                contents[source] = None
                with suppress(InputError):
                    contents[source] = content_digest(source)
            record = read_record(self.index.folder / (entry.picture or ""))
            if record and record.job.content != contents[source]:
                del self.index.entries[entry.key]
                self.watcher.notice(
                    f"{printable(entry.picture)}: its source has changed, so it leaves the tables"
                )

    def _entry_for(self, item: Input) -> Entry:
        return self.index.entry_for(item.path, item.reading.page or 1)

    def _picture_for(self, item: Input, entry: Entry) -> Path:
        return self.folder.picture_for(item, entry, is_paged=self._pages[item.path] > 1)

    def _was_searched(self, source: Path) -> bool:
        source = real_path(source)
        folders = source.parents if self.options.recursive else [source.parent]
        return not self._searched.isdisjoint(folders)

    def _explained(self, error: GlsclusterError, item: Input) -> str:
        if self.options.scheduler and isinstance(error, MissingFileError) and item.path.exists():
            return f"a Dask worker cannot see it ({error}); workers must share the file system"
        return str(error)

    def _lock(self) -> AbstractContextManager[None]:
        return locked(self.index.folder) if self._has_tables else nullcontext()
