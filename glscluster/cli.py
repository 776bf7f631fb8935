"""The entry point, and the one place where errors become messages.

Click is imported only after `run` has set up the process, which makes that import quicker.
"""

import atexit
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress

from glscluster.errors import GlsclusterError, OptionError, printable
from glscluster.parallel.processes import (
    call_on_large_stack,
    quick_exit,
    set_up_own_process,
    stop_signals,
)

FAILED = 1
WRONG_CALL = 2
INTERRUPTED = 130
COMMANDS = ("cluster", "classify", "segment", "quantize", "evaluate", "compare")
HELP = """Find the colours, materials and regions of images, and make small PNGs.

\b
Examples:
  glscluster cluster photo.jpg -k 8
  glscluster classify slides/ --objects
  glscluster segment photo.jpg --overlay
  glscluster quantize logo.png -o small.png

Each command has its own --help.
"""


def run() -> None:
    """The `glscluster` program: `main`, in a process that is ours to set up for a quick start."""
    set_up_own_process()
    atexit.register(quick_exit)  # Before the libraries' own, so that it runs after them.
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    for number in stop_signals():
        signal.signal(number, signal.default_int_handler)
    status = call_on_large_stack(main)
    if status == INTERRUPTED:
        os._exit(status)  # A normal exit would wait for the kernels that are still running.
    quick_exit.status = status
    sys.exit(status)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    import click

    from glscluster.terminal.commands import Program

    try:
        program = Program(COMMANDS, HELP)
        return int(program.main(arguments, "glscluster", standalone_mode=False) or 0)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return WRONG_CALL
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "glscluster"
        return _fail(
            f"{' '.join(error.format_message().split())} See {command} --help.", WRONG_CALL
        )
    except OptionError as error:
        return _fail(str(error), WRONG_CALL)
    except GlsclusterError as error:
        return _fail(str(error), FAILED)
    except OSError as error:
        cause = (error.strerror or str(error)).lower()
        return _fail(f"{error.filename or 'input or output failed'}: {cause}", FAILED)
    except MemoryError:
        return _fail("there is not enough memory; try -j 1, or fewer or smaller images", FAILED)
    except (click.Abort, KeyboardInterrupt):
        return _fail("interrupted; where files are written, --resume goes on", INTERRUPTED)


def _fail(message: str, status: int) -> int:
    """Print an error's line, and return `status`."""
    import click

    from glscluster.terminal.commands import with_flags

    with suppress(OSError):  # The terminal may be gone.
        click.echo(f"error: {printable(with_flags(message))}", err=True)
    return status
