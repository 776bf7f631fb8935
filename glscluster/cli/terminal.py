"""All printing: results to standard output, everything else to standard error."""

import json
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import click

from glscluster.reports.tables import Table
from glscluster.studies.events import Watcher

COMPILING = "compiling for this machine, which takes about 20 seconds; later runs reuse the code"


class TerminalWatcher(Watcher):
    """Shows a progress bar only on a terminal, and only for work of more than one step."""

    def __init__(self, stack: ExitStack, verbose: bool) -> None:
        self.failures = 0
        self._stack, self._verbose = stack, verbose
        self._progress: Any = None

    def begin(self, activity: str, steps: int) -> None:
        if steps > 1 and sys.stderr.isatty() and self._progress is None:
            from glscluster.cli.drawing import progress_bar

            self._progress = self._stack.enter_context(progress_bar())
            self._task = self._progress.add_task(activity)
        if self._progress is not None:
            self._progress.reset(self._task, description=activity, total=steps)

    def advance(self, steps: int = 1) -> None:
        if self._progress is not None:
            self._progress.advance(self._task, steps)

    def notice(self, message: str) -> None:
        self._say(f"note: {message}")

    def failure(self, message: str) -> None:
        self.failures += 1
        self._say(f"error: {message}")

    def k_scores(self, subject: str, scores: Mapping[int, float]) -> None:
        if self._verbose and scores:
            best = min(scores.values())
            lines = (
                f"  k = {k:<3} {score:9.0f}{'  <- chosen' * (score == best)}"
                for k, score in scores.items()
            )
            self._say(
                "\n".join([f"{subject}: the mixture's score for each k (lower is better)", *lines])
            )

    def _say(self, text: str) -> None:
        if self._progress is None:
            click.echo(text, err=True)
        else:
            self._progress.console.out(text, highlight=False)


@contextmanager
def watching(jobs: int | None, verbose: bool = False) -> Iterator[TerminalWatcher]:
    from glscluster.kernels.jit import announcing_compilation
    from glscluster.threads import thread_limit

    with ExitStack() as stack:
        watcher = TerminalWatcher(stack, verbose)
        stack.enter_context(thread_limit(jobs))
        if sys.stderr.isatty():
            stack.enter_context(announcing_compilation(lambda: watcher.notice(COMPILING)))
        yield watcher


def print_results(
    form: str, data: Any, tables: Callable[[], Sequence[Table]], csv: Callable[[], str]
) -> None:
    if form == "json":
        click.echo(json.dumps(data, allow_nan=False))
    elif form == "csv":
        click.echo(csv(), nl=False)
    elif form == "table" and sys.stdout.isatty():
        from glscluster.cli.drawing import draw_tables

        draw_tables(tables())
    else:
        from glscluster.reports.formats import as_latex, as_markdown, as_text

        click.echo(
            {"table": as_text, "markdown": as_markdown, "latex": as_latex}[form](tables()), nl=False
        )


def print_summaries(form: str, summaries: Sequence[Mapping[str, Any]]) -> None:
    from glscluster.reports.csv_files import summaries_csv
    from glscluster.reports.image_tables import image_tables

    print_results(
        form, summaries, lambda: image_tables(summaries), lambda: summaries_csv(summaries)
    )
