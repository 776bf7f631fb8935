"""Running a command on files. Jobs run anywhere; only this process writes, in the inputs' order."""

import dataclasses
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from glscluster.batch.folder import OutputFolder
from glscluster.batch.inputs import Input, gather_inputs, shared_grids, with_pages
from glscluster.batch.jobs import BatchCommand, Job, Outcome, Request, memory_of, run_job
from glscluster.batch.manifest import Entry
from glscluster.batch.naming import LastingNames, SourceNames
from glscluster.batch.options import PIPE, BatchOptions
from glscluster.batch.outputs import named_picture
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
    identity,
    is_folder,
    locked,
    paths_of,
    replace_in_place,
    write_whole,
    writing,
)
from glscluster.image.options import ReadingOptions
from glscluster.labels.records import MASKS
from glscluster.parallel.pool import Pool, open_pool
from glscluster.parallel.progress import Watcher
from glscluster.reports.image_tables import name_of
from glscluster.reports.tables import counted

Summary = dict[str, Any]  # An object of the JSON.


class Batch:
    """One run of a command: finds the inputs, and refuses at once what could not be written.

    Parameters
    ----------
    command
        What to do with each image.
    paths
        The files and folders that the user named.
    reading
        How to read them.
    options
        Where to write, and how to run.
    watcher
        Hears of progress, notes and failures.
    sidecars
        The suffixes of the files that are wanted beside each picture.
    also_read
        Other inputs, such as a palette. Those that are files are never replaced.

    Attributes
    ----------
    inputs
        One for each page of each image.
    protected
        The `identity` of each file that is read.
    kept
        After `run`, what its `keep` returned for each image, by name.
    """

    def __init__(
        self,
        command: BatchCommand,
        paths: Sequence[Path],
        reading: ReadingOptions,
        options: BatchOptions,
        watcher: Watcher,
        *,
        sidecars: Set[str] = frozenset(),
        also_read: Iterable[object] = (),
    ) -> None:
        output = options.output
        if PIPE in (*paths, output):
            raise OptionError("this command does not take - for input or output")
        self.kept: dict[str, Any] = {}
        self._command = command
        self._options = options
        self.watcher = watcher
        self._sidecars = frozenset(sidecars)
        self._searched = {path.resolve() for path in paths if is_folder(path)}
        self._notes_of_all: list[str] = []
        self._maps: dict[Path, list[Summary]] = defaultdict(list)  # A file's has one for each page.
        self._previews: dict[str, tuple[str, str]] = {}
        self._named = named_picture(output, command.suffixes)

        root = output.parent if self._named else output
        self._folder = OutputFolder(root, force=options.force, plain=command.plain)
        self.inputs = self._find_inputs(paths, reading)
        if self._named and len(self.inputs) > 1:
            raise OptionError(
                f"`output=` names one picture, but there are {len(self.inputs)}; name a folder"
            )
        read = [path for item in self.inputs for path in (*item.files, item.reading.mask)]
        self.protected = {identity(path) for each in (*also_read, *read) for path in paths_of(each)}
        self._folder.inputs = self.protected
        if options.report:
            from glscluster.reports.pages import check_page_target

            title = command.layout.title
            check_page_target(options.report, title, self.protected, force=options.force)

        self._entries = [self._entry_for(item) for item in self.inputs]
        self._names = (
            SourceNames(self._folder, self.inputs)
            if command.plain
            else LastingNames(self._folder, self.inputs, self._sidecars)
        )
        self._tables = Tables(self._folder, watcher.notice)
        self._folder.has_tables = self._keeps_tables()

    @contextmanager
    def started(self) -> Iterator[Pool]:
        """Take stock of the folder, and yield the workers."""
        with self._lock():  # This shows at once whether the folder can be written.
            self._take_stock()
        with open_pool(len(self.inputs), self._options.scheduler) as pool:
            yield pool

    def leave_out(self, position: int, error: str) -> None:
        """Fail the input at this `position` with this `error`, before the run."""
        self.inputs[position] = self.inputs[position]._replace(error=error)

    def note(self, text: str, summary: Any = None) -> None:
        """Show a note, and put it in one image's `summary` or, before the run, in all of them."""
        if summary is None:
            self.watcher.notice(text)
            self._notes_of_all.append(text)
        else:
            self.watcher.notice(text, name_of(summary))
            summary["notes"].append(self.watcher.worded(text))

    def run(
        self, request: Request, pool: Pool, keep: Callable[[Any], Any] | None = None
    ) -> list[Summary]:
        """Make and write each input's picture, and return an object of the JSON for each.

        `request` is copied for each image, and `pool` is what `started` yielded. `keep` runs in the
        worker on each result, and what it returns goes in `kept`.
        """
        self.watcher.begin(self._command.activity, len(self.inputs))
        sources = list(zip(self.inputs, self._entries, strict=True))
        jobs = (self._job(request, item, entry, keep) for item, entry in sources)
        summaries = []
        try:
            for source, outcome in zip(sources, pool.map(run_job, jobs, memory_of), strict=True):
                summaries.append(self._accept(*source, outcome))
                if self._tables.is_due:
                    self._write_tables(with_objects=False)
                self.watcher.advance()
        except BaseException:
            with suppress(OutputError):
                self._write_tables(with_objects=True)
            raise
        self._write_tables(with_objects=True, summaries=summaries)
        if not self._folder.has_tables:
            self._folder.compact()
        self._note_shared_grids()
        if self._options.report:
            self._write_report(self._options.report, summaries)
        return summaries

    def _find_inputs(self, paths: Sequence[Path], reading: ReadingOptions) -> list[Input]:
        options = self._options
        skipped = None if self._command.in_place else options.output
        files = gather_inputs(paths, reading, recursive=options.recursive, skipped=skipped)
        if self._command.in_place:
            return self._replaceable(files, paths)
        # A search passes over our other pictures by the records that they carry.
        if self._command.plain and self._folder.manifest.receipts:
            named = set(paths)
            others = [item for item in files if item.path in named or not self._is_ours(item.path)]
            none = Input(paths[0], Path(), "no images in this folder but earlier results")
            files = others or [none]
        return [page for item in files for page in with_pages(item, options.pages)]

    def _replaceable(self, files: Sequence[Input], paths: Sequence[Path]) -> list[Input]:
        """Return each file once, less those of other formats that a search found."""
        found: dict[str, Input] = {}
        for item in files:
            if (
                item.error
                or item.path in paths
                or item.path.suffix.lower() in self._command.suffixes
            ):
                found.setdefault(os.path.realpath(item.path), item)
        return list(found.values()) or [Input(paths[0], Path(), "no PNG or GIF in this folder")]

    def _is_ours(self, path: Path) -> bool:
        """Return whether a file that a search found is a plain picture in the output folder."""
        root = self._folder.root
        if not path.absolute().is_relative_to(root.absolute()):
            return False
        inside = root / path.absolute().relative_to(root.absolute())
        return self._folder.receipt_of(inside) is not None

    def _keeps_tables(self) -> bool:
        """Return whether this run writes tables: it starts them, or may change their pictures."""
        if self._command.in_place:
            return False
        if self._command.plain:
            return self._options.force and self._tables.exist()
        return self._named is None or self._tables.exist()

    def _take_stock(self) -> None:
        """Follow moved sources, refuse another command's results, and clear up after kills."""
        folder = self._folder
        notes = []
        if folder.has_tables:
            self._tables.open(self._sidecars)
        if folder.has_tables and folder.manifest.entries:
            from glscluster.batch.moves import follow_sources

            recursive = self._options.recursive
            notes = follow_sources(folder, self.inputs, self._searched, recursive=recursive)
        folder.tidy(folder.root)
        for item, entry in zip(self.inputs, self._entries, strict=True):
            if not item.error and not self._command.in_place:
                picture = self._picture_for(item, entry)
                folder.check_command(picture, self._command.name)
                folder.tidy(picture.parent)
        if folder.has_tables:
            folder.manifest.write()
        for note in notes:
            self.watcher.notice(note)

    def _job(
        self, request: Request, item: Input, entry: Entry, keep: Callable[[Any], Any] | None
    ) -> Job | GlsclusterError:
        if item.error:
            return InputError(item.error)
        folder = self._folder
        picture = self._picture_for(item, entry)
        sidecars = self._sidecars | folder.lasting_sidecars(picture)
        may_skip = self._options.resume and not self._command.in_place
        has_own_scratch = folder.has_tables and not self._options.scheduler
        request = dataclasses.replace(
            request,
            source=item.source,
            reading=item.reading,
            may_stream=request.may_stream and MASKS not in self._sidecars,  # A PNG is made whole.
            scratch=folder.root if has_own_scratch else None,
        )
        return Job(
            task=self._command.task,
            request=request,
            suffix=picture.suffix,
            sidecars=sidecars,
            previews=self._options.report is not None,
            finished=folder.finished_record(picture, sidecars) if may_skip else None,
            keep=keep,
        )

    def _accept(self, item: Input, entry: Entry, outcome: Outcome | GlsclusterError) -> Summary:
        """Write a job's files or list its error, and return its object of the JSON."""
        summary: Summary = {"image": item.name, "page": entry.page}
        try:
            if isinstance(outcome, GlsclusterError):
                raise outcome
            summary["output"] = printable(self._store(item, entry, outcome))
        except DiskError as full:
            raise DiskError(f"{full}; once there is room, `resume=True` finishes") from full
        except GlsclusterError as error:
            message = self.watcher.worded(self._explained(error, item))
            self.watcher.failure(f"{name_of(summary)}: {message}")
            if self._folder.has_tables and not self._command.plain:
                with self._lock():
                    self._folder.manifest.add(entry._replace(error=message))
            return summary | {"error": message, "notes": []}

        name = name_of(summary)
        summary["seconds"] = outcome.seconds
        summary |= outcome.record.result or {}
        own_notes = summary.get("notes", [])
        if outcome.contents is not None:
            for note in own_notes:
                self.watcher.notice(note, name)
        summary["notes"] = list(map(self.watcher.worded, [*self._notes_of_all, *own_notes]))
        if outcome.record.has_map:
            self._maps[item.path].append(summary)
        if outcome.previews:
            self._previews[name] = outcome.previews
        if outcome.kept is not None:
            self.kept[name] = outcome.kept
        return summary

    def _store(self, item: Input, entry: Entry, outcome: Outcome) -> Path:
        """Write a job's files, list its picture, and return the picture's path."""
        if self._command.in_place:
            return self._replace_source(item, outcome)
        folder = self._folder
        with self._lock():
            picture = self._picture_for(item, entry)  # Another source may have taken its name.
            if outcome.contents is not None:
                folder.store(picture, outcome.contents, outcome.record, entry)
                self._names.take(picture)
                if self._command.plain and not self._named:
                    folder.store_result(picture, outcome.record)
            if folder.has_tables and not self._command.plain:
                name = folder.manifest.name_of(picture)
                is_named = self._named is not None and picture != folder.manifest.picture_of(entry)
                folder.manifest.add(entry._replace(picture=name, is_named=is_named))
                self._tables.made(name, outcome.seconds)
        return picture

    def _replace_source(self, item: Input, outcome: Outcome) -> Path:
        """Put a complete picture in the place of its source, unless it is the same."""
        assert outcome.contents is not None
        content = outcome.contents[item.path.suffix]
        self._folder.tidy(item.path.resolve().parent)
        with writing(item.path):
            is_same = item.path.read_bytes() == content
        if not is_same:
            replace_in_place(item.path, content)
        return item.path

    def _write_tables(self, *, with_objects: bool, summaries: Sequence[Summary] = ()) -> None:
        """Write the folder's tables, if it has any. `summaries` come at the end of a whole run."""
        if not self._folder.has_tables:
            return
        with self._lock():
            self._folder.manifest.read()  # Another run may have added to it.
            if summaries:
                self._drop_outdated(summaries)
            self._tables.write(with_objects=with_objects)
        self._note_other_palettes(summaries)

    def _write_report(self, path: Path, summaries: Sequence[Summary]) -> None:
        """Write the page, unless a list of failures would replace an earlier one."""
        from glscluster.reports.pages import batch_page

        if path.exists() and all("error" in summary for summary in summaries):
            self.watcher.notice(f"no image succeeded, so {printable(path)} is left as it was")
        else:
            write_whole(path, batch_page(self._command.layout, summaries, self._previews).encode())

    def _drop_outdated(self, summaries: Sequence[Summary]) -> None:
        """Unlist the pictures that this run did not replace, though their sources have changed."""
        for item, entry, summary in zip(self.inputs, self._entries, summaries, strict=True):
            for picture in self._tables.drop_outdated(entry.source_id, item.source):
                text = "its source has changed, so it leaves the tables"
                self.watcher.notice(text, printable(picture))
                summary["notes"].append(f"{printable(picture)}: {text}")

    def _note_other_palettes(self, summaries: Sequence[Summary]) -> None:
        """Warn where rows that were meant to be compared stand beside some that cannot be."""
        own = {each["palette_id"] for each in summaries if "palette_id" in each}
        if len(own) != 1 or self._command.plain:
            return
        if len(summaries) == 1:
            record = self._folder.record_of(self._picture_for(self.inputs[0], self._entries[0]))
            if record is None or record.job.palette is None:  # It was fitted to this image alone.
                return
        if others := sum(each not in own for each in self._tables.palette_ids()):
            self._note_about(
                [each for each in summaries if "error" not in each],
                f"the tables also hold {counted(others, 'picture')} of other clusters or "
                "classes; compare only rows of one palette_id, or choose another `output=`",
            )

    def _note_shared_grids(self) -> None:
        """Mark the maps that cover the same ground, whose areas must not be added up."""
        for paths, note in shared_grids(list(self._maps)):
            summaries = [summary for path in paths for summary in self._maps[path]]
            for summary in summaries:
                summary["shares_grid"] = True
            self._note_about(summaries, note)

    def _note_about(self, summaries: Sequence[Summary], text: str) -> None:
        """Show a note once, and put it in each of these objects."""
        self.watcher.notice(text)
        worded = self.watcher.worded(text)
        for summary in summaries:
            summary["notes"].append(worded)

    def _entry_for(self, item: Input) -> Entry:
        ids = self._folder.manifest.ids_of(*item.files)
        return Entry(str(item.path), item.reading.page or 1, *ids, is_stack=bool(item.stack))

    def _picture_for(self, item: Input, entry: Entry) -> Path:
        if self._command.in_place:
            return item.path
        return self._named or self._names.picture_for(item, entry)

    def _explained(self, error: GlsclusterError, item: Input) -> str:
        is_missing = isinstance(error, MissingFileError)
        if self._options.scheduler and is_missing and all(path.exists() for path in item.files):
            return f"a Dask worker cannot see it ({error}); workers must share the file system"
        return str(error)

    def _lock(self) -> AbstractContextManager[None]:
        return locked(self._folder.root) if self._folder.has_tables else nullcontext()
