"""Every error that glscluster raises on purpose, and the wording of errors and notes.

Messages name an option as Python spells it, in backticks: `max_pixels=`, `force=True`. The
commands respell those as flags.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

MAX_QUOTED_LENGTH = 300


class GlsclusterError(Exception):
    """The base class. The message is one line that names the cause."""


class OptionError(GlsclusterError, ValueError):
    """An option has a value that cannot work, whatever the input."""


class InputError(GlsclusterError, ValueError):
    """An image, mask or palette cannot be used."""


class MissingFileError(InputError):
    """There is no file of that name."""


class OutputError(GlsclusterError, OSError):
    """A result cannot be written, or would replace a file that must be kept."""


class DiskError(OutputError):
    """A write failed for a reason that will stop every other write too."""


class SchedulerError(GlsclusterError, ConnectionError):
    """A Dask scheduler or its workers cannot do the work."""


class OptimizerError(GlsclusterError, RuntimeError):
    """An optimiser raised an error, or did not keep to the protocol."""


class Note(str):
    """The text of a note whose numbers differ from image to image, with a name for its `kind`.

    A terminal shows only the first few notes of a kind. A plain string is a kind of its own.
    """

    kind: str

    def __new__(cls, text: str, kind: str = "") -> Self:
        note = super().__new__(cls, text)
        note.kind = kind or text
        return note


@contextmanager
def naming(subject: str) -> Iterator[None]:
    """Put `subject`, such as a file's name, before the message of any `InputError` inside."""
    try:
        yield
    except InputError as error:
        if not subject:
            raise
        raise type(error)(f"{subject}: {error}") from error


def printable(name: object) -> str:
    """Return a name as typed, but with control characters and undecodable bytes spelled out."""

    def spelled(letter: str) -> str:
        if "\udc80" <= letter <= "\udcff":  # How Python holds a byte that it cannot decode.
            return f"\\x{ord(letter) - 0xDC00:02x}"
        is_odd = letter < " " or "\x7f" <= letter <= "\x9f" or "\ud800" <= letter <= "\udfff"
        return repr(letter)[1:-1] if is_odd else letter

    text = str(name)
    return text if text.isprintable() else "".join(map(spelled, text))


def one_line(error: BaseException) -> str:
    """Return what another library's error says, on one short line."""
    return printable(" ".join(str(error).split()))[:MAX_QUOTED_LENGTH] or type(error).__name__
