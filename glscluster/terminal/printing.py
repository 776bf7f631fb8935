"""All printing: results to standard output, everything else to standard error."""

import json
import os
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, redirect_stdout
from typing import TYPE_CHECKING, Any

import click

from glscluster.errors import Note, printable
from glscluster.jit.compiling import compilation
from glscluster.parallel.progress import Watcher
from glscluster.reports.tables import Table, duration
from glscluster.terminal.commands import with_flags

if TYPE_CHECKING:
    from glscluster.reports.image_tables import ReportLayout

COMPILING = "compiling for this machine; later runs reuse the code, and start at once"
MAX_SIMILAR_NOTES = 5
MIN_SECONDS_BETWEEN_DRAWS = 0.1


class TerminalWatcher(Watcher):
    """Shows a progress bar only on a terminal, and only for work of more than one step."""

    def __init__(self, stack: ExitStack, verbose: bool) -> None:
        self.failures = 0
        self.started = time.perf_counter()
        self._notes: Counter[str] = Counter()
        self._stack = stack
        self._verbose = verbose
        self._progress: Any = None
        self._task: Any = None
        self._drawn = 0.0
        self._process = os.getpid()

    @property
    def is_in_worker(self) -> bool:
        """Whether this is the copy in a forked worker, which shows nothing."""
        return os.getpid() != self._process

    def begin(self, activity: str, steps: int) -> None:
        if self._task is not None:
            self._progress.remove_task(self._task)
        self._task = self._bar(activity, steps)

    def advance(self, steps: int = 1) -> None:
        self._advance(self._task, steps)

    @contextmanager
    def part(self, activity: str, steps: int) -> Iterator[Callable[[], None]]:
        task = self._bar(activity, steps)
        try:
            yield lambda: self._advance(task, 1)
        finally:
            if task is not None:
                self._progress.remove_task(task)

    def _advance(self, task: Any, steps: int) -> None:
        """Move the bar with this id, if it is shown."""
        if task is None:
            return
        self._progress.advance(task, steps)
        if time.perf_counter() > self._drawn + MIN_SECONDS_BETWEEN_DRAWS:
            self._drawn = time.perf_counter()
            self._progress.refresh()

    def _bar(self, activity: str, steps: int) -> Any:
        """Add a progress bar and return its id, or `None` where none is shown."""
        if steps <= 1 or self.is_in_worker or not sys.stderr.isatty():
            return None
        if self._progress is None:
            from glscluster.terminal.drawing import progress_bar

            self._progress = self._stack.enter_context(progress_bar())
        return self._progress.add_task(activity, total=steps)

    def worded(self, message: str) -> str:
        return with_flags(message)

    def notice(self, message: str, subject: str = "") -> None:
        """Print a note, unless several of its kind have been printed."""
        kind = message.kind if isinstance(message, Note) else message
        self._notes[kind] += 1
        if self._notes[kind] <= MAX_SIMILAR_NOTES:
            about = f"{subject}: " if subject else ""
            self._say(f"note: {about}{self.worded(message)}")
        elif self._notes[kind] == MAX_SIMILAR_NOTES + 1:
            self._say("note: more notes like that one are not shown; --format json has them all")

    def failure(self, message: str) -> None:
        self.failures += 1
        self._say(f"error: {self.worded(message)}")

    def k_scores(self, subject: str, scores: Mapping[int, float]) -> None:
        if not self._verbose or not scores:
            return
        self._say(f"{subject}: the mixture's score by classes (lower is better)")
        for k, score in scores.items():
            mark = "  <- chosen" if score == min(scores.values()) else ""
            self._say(f"  {k:>3} {score:9.0f}{mark}")

    def _say(self, text: str) -> None:
        """Print a line on standard error, above any progress bar."""
        if self._progress is None:
            click.echo(text, err=True)
        else:
            self._progress.console.out(text, highlight=False)


@contextmanager
def watching(
    jobs: int | None, verbose: bool = False, *, searches: bool = False
) -> Iterator[TerminalWatcher]:
    """Set up a command's threads, progress bar and messages.

    For a command that `searches`, a second core helps with any compiling.
    """
    from glscluster.parallel.threads import allowed_threads, thread_limit

    def on_compiling() -> None:
        if watcher.is_in_worker:
            return
        if sys.stderr.isatty():
            watcher.notice(COMPILING)
        if has_help:
            from glscluster.terminal.rehearsal import rehearsing

            stack.enter_context(rehearsing())

    with ExitStack() as stack:
        watcher = TerminalWatcher(stack, verbose)
        stack.enter_context(thread_limit(jobs))
        stack.enter_context(redirect_stdout(sys.stderr))  # A user's optimiser may print.
        stack.enter_context(watcher.listening())
        has_help = searches and allowed_threads() > 1
        stack.enter_context(compilation.announcing(on_compiling))
        yield watcher


def print_results(
    form: str, data: Any, tables: Callable[[], Sequence[Table]], csv: Callable[[], str]
) -> None:
    """Print `data` as JSON, or else its tables or its CSV, which are made only if needed."""
    if form == "json":
        click.echo(json.dumps(data, allow_nan=False))
    elif form == "csv":
        click.echo(csv(), nl=False)
    elif form == "table" and sys.stdout.isatty():
        from glscluster.terminal.drawing import draw_tables

        draw_tables(tables())
    else:
        from glscluster.reports.tables import as_latex, as_markdown, as_text

        writers = {"table": as_text, "markdown": as_markdown, "latex": as_latex}
        click.echo(writers[form](tables()), nl=False)


def print_summaries(
    form: str, layout: "ReportLayout", summaries: Sequence[Mapping[str, Any]]
) -> None:
    """Print a command's JSON objects in the format asked for."""
    print_results(
        form, summaries, lambda: layout.tables_of(summaries), lambda: layout.csv(summaries)
    )


def print_batch(
    options: Any,
    layout: "ReportLayout",
    summaries: Sequence[Mapping[str, Any]],
    verb: str,
    watcher: TerminalWatcher,
) -> int:
    """Print the results and, for several, a closing line. Returns the exit status."""
    print_summaries(options.format, layout, summaries)
    if len(summaries) > 1:
        times = [summary["seconds"] for summary in summaries if "error" not in summary]
        skipped = times.count(None)
        failed = len(summaries) - len(times)
        counts = {verb: len(times) - skipped, "already finished": skipped, "failed": failed}
        tally = ", ".join(f"{count} {what}" for what, count in counts.items() if count)
        elapsed = duration(time.perf_counter() - watcher.started)
        closing = f"{tally} in {elapsed}"
        if times and not getattr(options, "in_place", False):
            closing += f"; results are in {printable(options.output)}"
        click.echo(closing, err=True)
    return int(watcher.failures > 0)
