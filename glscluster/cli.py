"""The entry point, and the one place where errors become messages."""

import atexit
import importlib
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress

import click

from glscluster.errors import GlsclusterError, OptionError, printable
from glscluster.parallel.processes import (
    call_on_large_stack,
    quick_exit,
    set_up_own_process,
    stop_signals,
)
from glscluster.terminal.commands import with_flags
from glscluster.version import __version__

FAILED = 1
WRONG_CALL = 2
INTERRUPTED = 130
COMMANDS = ("cluster", "classify", "segment", "quantize", "evaluate", "compare")


class Commands(click.Group):
    """Each is the function of its name in its folder's `command.py`, loaded when it is called."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name not in COMMANDS:
            return None
        return getattr(importlib.import_module(f"glscluster.commands.{name}.command"), name)


@click.group(
    cls=Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="glscluster")
def glscluster() -> None:
    """Find the colours, materials and regions of images, and make small PNGs.

    \b
    Examples:
      glscluster cluster photo.jpg -k 8
      glscluster classify slides/ --objects
      glscluster segment photo.jpg --overlay
      glscluster quantize logo.png -o small.png

    Each command has its own --help.
    """


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    try:
        return int(glscluster.main(arguments, "glscluster", standalone_mode=False) or 0)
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
    with suppress(OSError):  # The terminal may be gone.
        click.echo(f"error: {printable(with_flags(message))}", err=True)
    return status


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
