"""Running a command on files. Jobs run anywhere; only this process writes, in the inputs' order."""

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from glscluster.batch.inputs import Input, note_shared_grids
from glscluster.batch.jobs import Job, Outcome, TaskResult, memory_of, run_job
from glscluster.batch.options import PIPE, BatchOptions
from glscluster.batch.outputs import PICTURE_SUFFIXES, Output, Summary, TabledOutput
from glscluster.batch.request import Request
from glscluster.errors import (
    DiskError,
    GlsclusterError,
    InputError,
    MissingFileError,
    OptionError,
    OutputError,
    printable,
)
from glscluster.files import identity, paths_of, write_whole
from glscluster.image.options import ReadingOptions
from glscluster.labels.records import MASKS
from glscluster.parallel.pool import Pool, open_pool
from glscluster.parallel.progress import Watcher
from glscluster.reports.image_tables import ReportLayout, name_of


class BatchCommand(NamedTuple):
    """All that a batch knows of a command that writes a picture of each input."""

    task: Callable[[Any], TaskResult]  # It takes a `Request`, pickles, and writes nothing.
    name: str  # The `task` of its records. Results of another name are replaced only by force.
    activity: str  # What the progress bar says.
    layout: ReportLayout
    suffixes: tuple[str, ...] = PICTURE_SUFFIXES  # What a picture that the user names may end in.
    output: type[Output] = TabledOutput


class Batch:
    """One run of a `command` on the files and folders at `paths`.

    `sidecars` are the suffixes of the files that are wanted beside each picture. `also_read` are
    other inputs, such as a palette; those that are files are never replaced.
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
        if PIPE in (*paths, options.output):
            raise OptionError("this command does not take - for input or output")
        self.watcher = watcher
        self.kept: dict[str, Any] = {}  # By image, what the `keep` of `run` returned.
        self._command = command
        self._options = options
        self._output = command.output(command, options, watcher, frozenset(sidecars))
        self._shared_notes: list[str] = []
        self._maps: dict[Path, list[Summary]] = defaultdict(list)  # A file's has one for each page.
        self._previews: dict[str, tuple[str, str]] = {}

        self.inputs = self._output.find_inputs(paths, reading)  # One for each page of each image.
        read = [path for item in self.inputs for path in (*item.files, item.reading.mask)]
        self.protected = {identity(path) for each in (*also_read, *read) for path in paths_of(each)}
        if options.report:
            from glscluster.reports.pages import check_page_target

            title = command.layout.title
            check_page_target(options.report, title, self.protected, force=options.force)

    @contextmanager
    def started(self) -> Iterator[Pool]:
        """Get the output ready, or refuse it, and yield the workers."""
        self._output.open(self.inputs, self.protected)
        with open_pool(len(self.inputs), self._options.scheduler) as pool:
            yield pool

    def leave_out(self, position: int, error: str) -> None:
        """Fail the input at this `position` with this `error`, before the run."""
        self.inputs[position] = self.inputs[position]._replace(error=error)

    def note(self, text: str, summary: Any = None) -> None:
        """Show a note, and put it in one image's `summary` or, before the run, in all of them."""
        if summary is None:
            self.watcher.notice(text)
            self._shared_notes.append(text)
        else:
            self.watcher.notice(text, name_of(summary))
            summary["notes"].append(self.watcher.worded(text))

    def run(
        self, request: Request[Any], pool: Pool, keep: Callable[[Any], Any] | None = None
    ) -> list[Summary]:
        """Make and write each input's picture, and return an object of the JSON for each.

        `request` is copied for each image, and `pool` is what `started` yielded. `keep` runs in the
        worker on each result, and what it returns goes in `kept`.
        """
        self.watcher.begin(self._command.activity, len(self.inputs))
        jobs = (self._job(request, item, keep) for item in self.inputs)
        summaries = []
        try:
            for item, outcome in zip(self.inputs, pool.map(run_job, jobs, memory_of), strict=True):
                summaries.append(self._store(item, outcome))
                self.watcher.advance()
        except BaseException:
            with suppress(OutputError):
                self._output.close([])
            raise
        self._output.close(summaries)
        note_shared_grids(self._maps, self.watcher)
        if self._options.report:
            self._write_report(self._options.report, summaries)
        return summaries

    def _job(
        self, request: Request[Any], item: Input, keep: Callable[[Any], Any] | None
    ) -> Job | GlsclusterError:
        """Return the job of one image, or its error if it is known to have failed."""
        if item.error:
            return InputError(item.error)
        try:
            target = self._output.target_of(item)
        except OutputError as error:
            return error
        request = dataclasses.replace(
            request,
            source=item.source,
            reading=item.reading,
            may_stream=request.may_stream and MASKS not in self._output.sidecars,  # PNGs are whole.
            scratch=target.scratch,
        )
        return Job(self._command.task, request, target, bool(self._options.report), keep)

    def _store(self, item: Input, outcome: Outcome | GlsclusterError) -> Summary:
        """Write a job's files or report its error, and return its object of the JSON."""
        summary: Summary = {"image": item.name, "page": item.reading.page or 1}
        name = name_of(summary)
        try:
            if isinstance(outcome, GlsclusterError):
                raise outcome
            summary["output"] = printable(self._output.store(item, outcome))
        except DiskError as full:
            raise DiskError(f"{full}; once there is room, `resume=True` finishes") from full
        except GlsclusterError as error:
            message = self.watcher.worded(self._explained(error, item))
            self.watcher.failure(f"{name}: {message}")
            self._output.store_error(item, message)
            return summary | {"error": message, "notes": []}

        summary["seconds"] = outcome.seconds
        summary |= outcome.record.result or {}
        own_notes = summary.get("notes", [])
        if outcome.contents is not None:
            for note in own_notes:
                self.watcher.notice(note, name)
        summary["notes"] = list(map(self.watcher.worded, [*self._shared_notes, *own_notes]))
        if outcome.record.has_map:
            self._maps[item.path].append(summary)
        if outcome.previews:
            self._previews[name] = outcome.previews
        if outcome.kept is not None:
            self.kept[name] = outcome.kept
        return summary

    def _explained(self, error: GlsclusterError, item: Input) -> str:
        """Return the message of `error`, with a hint if only a remote worker lacks the file."""
        is_missing = isinstance(error, MissingFileError)
        if self._options.scheduler and is_missing and all(path.exists() for path in item.files):
            return f"a Dask worker cannot see it ({error}); workers must share the file system"
        return str(error)

    def _write_report(self, path: Path, summaries: Sequence[Summary]) -> None:
        """Write the page, unless a list of failures would replace an earlier one."""
        from glscluster.reports.pages import batch_page

        if path.exists() and all("error" in summary for summary in summaries):
            self.watcher.notice(f"no image succeeded, so {printable(path)} is left as it was")
        else:
            write_whole(path, batch_page(self._command.layout, summaries, self._previews).encode())
