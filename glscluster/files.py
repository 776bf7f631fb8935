"""Writing files so that none is ever seen half-written, and naming them in messages."""

import errno
import hashlib
import os
from collections.abc import Container
from pathlib import Path

from glscluster.errors import InputError, OutputError

NOTHING_MORE_FITS = {errno.ENOSPC, errno.EDQUOT, errno.EROFS}


class DiskError(OutputError):
    """A write failed for a reason that will stop every other write too."""


def write_whole(path: Path, content: bytes, *, under_lock: bool = False) -> None:
    """Write beside `path`, then rename.

    Under a lock there is no rival, so the name is reused, and what a killed run left goes away.
    """
    tag = digest(os.fsencode(path.name))[:16] if under_lock else os.urandom(8).hex()
    unfinished = path.with_name(f".{tag}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished.unlink(missing_ok=True)
        try:
            with unfinished.open("xb") as file:
                file.write(content)
            unfinished.replace(path)
        except BaseException:
            unfinished.unlink(missing_ok=True)
            raise
    except OSError as error:
        raise write_error(path, error) from error


def write_error(path: Path, error: OSError) -> OutputError:
    kind = DiskError if error.errno in NOTHING_MORE_FITS else OutputError
    return kind(f"cannot write {printable(path)}: {reason(error)}")


def not_ours(path: Path) -> OutputError:
    return OutputError(
        f"{printable(path)} is not a file that glscluster wrote; "
        "choose another name, or replace it with --force"
    )


def check_replaceable(path: Path, mark: bytes, *, force: bool) -> None:
    """Refuse to replace a text file unless it has, near its start, the mark that ours carry."""
    if force or not os.path.lexists(path):
        return
    try:
        with path.open("rb") as file:
            if mark in file.read(1024):
                return
    except OSError as error:
        raise write_error(path, error) from error
    raise not_ours(path)


def check_not_an_input(path: Path, inputs: Container[tuple[int, int] | None]) -> None:
    """`inputs` holds their `identity`."""
    if (found := identity(path)) is not None and found in inputs:
        raise OutputError(
            f"{printable(path)} is an input, and is never replaced; choose another name"
        )


def read_error(error: OSError) -> InputError:
    return InputError(reason(error))


def reason(error: OSError) -> str:
    return (error.strerror or str(error)).lower()


def printable(name: str | os.PathLike[str]) -> str:
    """A name as typed, except that control characters and undecodable bytes are spelled out."""
    text = os.fspath(name).encode(errors="surrogateescape").decode(errors="backslashreplace")
    return "".join(
        repr(letter)[1:-1] if letter < " " or "\x7f" <= letter <= "\x9f" else letter
        for letter in text
    )


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def content_digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise read_error(error) from error


def path_digest(path: Path) -> str:
    """The same however the folder is reached. A link to a file is a source of its own."""
    return digest(os.fsencode(Path(os.path.realpath(path.parent), path.name)))


def identity(path: Path) -> tuple[int, int] | None:
    """The same for every name of one file, links included; `None` if there is no such file."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
