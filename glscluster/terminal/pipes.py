"""`-` for standard input and output. Such a run has one image, and keeps no folder."""

import dataclasses
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

from glscluster.batch.options import PIPE, BatchOptions
from glscluster.errors import InputError, OptionError, naming, printable
from glscluster.terminal.printing import print_summaries, watching

if TYPE_CHECKING:
    from glscluster.labels.request import Request
    from glscluster.labels.result import Result

MOST_BYTES = 2_000_000_000
NEED_A_FOLDER = {"labels", "masks", "report", "resume", "scheduler", "recursive"}


def is_piped(inputs: Sequence[Path], batch: BatchOptions) -> bool:
    """Refuses, before anything is read, a pipe that could not work."""
    if PIPE not in (*inputs, batch.output):
        return False
    if clashes := sorted(NEED_A_FOLDER & batch.given):
        raise OptionError(f"`{clashes[0]}=` cannot go with - for input or output")
    if len(inputs) > 1 or isinstance(batch.pages, str) or len(batch.pages or ()) > 1:
        raise OptionError("with - for input or output there is one image, of one page")
    if batch.output == PIPE and sys.stdout.isatty():
        raise OptionError("a PNG is not sent to a terminal; redirect it, or name a file with -o")
    if inputs[0] == PIPE and sys.stdin.isatty():
        raise OptionError("- reads an image from a pipe or a file, not from a terminal")
    return True


def run_piped(
    task: "Callable[[Any], Result]",
    template: "Request[Any]",
    source: Path,
    batch: BatchOptions,
    form: str | None,
    jobs: int | None,
    verbose: bool = False,
) -> int:
    """Where the picture takes standard output, a table that is asked for goes to standard error."""
    from glscluster.image.reading import EXTENSIONS

    started, content = time.perf_counter(), None
    name, target = "standard input" if source == PIPE else printable(source), batch.output
    if target != PIPE and (target.is_dir() or target.suffix.lower() not in EXTENSIONS):
        target /= "stdin.png"
    if target != PIPE and target.suffix.lower() not in batch.picture_suffixes:
        raise OptionError(f"`output=` cannot be a {target.suffix} file; name a .png")
    with watching(jobs, verbose) as watcher, naming(name):
        if source == PIPE and len(content := sys.stdin.buffer.read(MOST_BYTES + 1)) > MOST_BYTES:
            raise InputError(f"it is over {MOST_BYTES:,} bytes; save it as a file")
        reading = template.reading.inheriting({"page": batch.pages[0]} if batch.pages else {})
        request = dataclasses.replace(
            template,
            source=source if content is None else content,
            reading=reading,
            may_stream=False,
        )
        result = task(request)
        for notice in result.notices:
            watcher.notice(f"{name}: {notice}")
        watcher.k_scores(name, result.fit.k_scores)
    if target == PIPE:
        sys.stdout.buffer.write(result.png(result.record(request.provenance())))
        sys.stdout.buffer.flush()
    else:
        result.save(target, force=batch.force)
    seconds = round(time.perf_counter() - started, 6)
    summary = {"image": printable(source), "output": printable(target), "seconds": seconds}
    if form or target != PIPE:
        with redirect_stdout(sys.stderr if target == PIPE else sys.stdout):
            print_summaries(form or "table", [summary | result.summary()])
    return 0
