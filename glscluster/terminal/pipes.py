"""`-` for standard input and output. Such a run has one image, and keeps no folder."""

import dataclasses
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from glscluster.batch.options import PIPE, BatchOptions
from glscluster.errors import InputError, OptionError, naming, printable
from glscluster.jit.compiling import work_clock
from glscluster.parallel.progress import Watcher
from glscluster.terminal.commands import with_flags
from glscluster.terminal.printing import print_summaries

if TYPE_CHECKING:
    from glscluster.batch.runner import BatchCommand
    from glscluster.reports.image_tables import ReportLayout

MAX_BYTES = 2_000_000_000
NEED_A_FOLDER = {"labels", "masks", "report", "resume", "scheduler", "recursive", "stack"}


def is_piped(inputs: Sequence[Path], options: BatchOptions) -> bool:
    """Return whether - is the input or the output. Refuses at once a pipe that could not work."""
    if PIPE not in (*inputs, options.output):
        return False
    if clashes := NEED_A_FOLDER & options.given:
        raise OptionError(f"`{min(clashes)}=` cannot go with - for input or output")
    if len(inputs) > 1 or isinstance(options.pages, str) or len(options.pages or ()) > 1:
        raise OptionError("with - for input or output there is one image, of one page")
    if options.output == PIPE and sys.stdout.isatty():
        raise OptionError("a PNG is not sent to a terminal; redirect it, or name a file with -o")
    if inputs[0] == PIPE and sys.stdin.isatty():
        raise OptionError("- reads an image from a pipe or a file, not from a terminal")
    return True


class Piped(NamedTuple):
    """The result of a piped run, before it is written."""

    result: Any
    layout: "ReportLayout"
    source: Path
    target: Path
    started: float

    @property
    def name(self) -> str:
        """What messages call the image."""
        return _name_of(self.source)

    def deliver(self, options: Any) -> int:
        """Write the picture, print its table, and return the exit status.

        If the picture takes standard output, a table goes to standard error, and only if asked for.
        """
        result = self.result
        if self.target == PIPE:
            record = result.record(result.request.provenance())
            sys.stdout.buffer.write(result.encode(".png", record))
            sys.stdout.buffer.flush()
            if "format" not in options.given:
                return 0
        else:
            result.save(self.target, force=options.force)
        summary = {
            "image": printable(self.source),
            "output": printable(self.target),
            "seconds": round(work_clock() - self.started, 6),
            **result.summary(),
            "notes": [with_flags(note) for note in result.notices],
        }
        with redirect_stdout(sys.stderr if self.target == PIPE else sys.stdout):
            print_summaries(options.format, self.layout, [summary])
        return 0


def run_piped(
    command: "BatchCommand", request: Any, source: Path, options: BatchOptions, watcher: Watcher
) -> Piped:
    """Carry out the request on one file, or on standard input, in this process."""
    from glscluster.batch.outputs import named_picture

    started = work_clock()
    target = options.output
    if target != PIPE:
        target = named_picture(target, command.suffixes) or target / "stdin.png"
    reading = request.reading
    if options.pages:
        reading = dataclasses.replace(reading, page=options.pages[0])
    with naming(_name_of(source)):
        image = _standard_input() if source == PIPE else source
        request = dataclasses.replace(request, source=image, reading=reading, may_stream=False)
        result: Any = command.task(request)
    for notice in result.notices:
        watcher.notice(notice, _name_of(source))
    return Piped(result, command.layout, source, target, started)


def _standard_input() -> bytes:
    content = sys.stdin.buffer.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise InputError(f"it is over {MAX_BYTES:,} bytes; save it as a file")
    return content


def _name_of(source: Path) -> str:
    return "standard input" if source == PIPE else printable(source)
