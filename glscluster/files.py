"""Telling files apart, and writing them so that none is ever seen half-written."""

import errno
import functools
import hashlib
import itertools
import os
from collections.abc import Callable, Container, Hashable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import IO, Any, Protocol

import numpy as np

from glscluster.errors import (
    DiskError,
    GlsclusterError,
    InputError,
    MissingFileError,
    OutputError,
    naming,
    printable,
)

NOTHING_MORE_FITS = {errno.ENOSPC, errno.EDQUOT, errno.EROFS}
LARGE_FILE = 2_000_000
LOCK_NAME = ".glscluster.lock"
NO_LOCKS = {errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP}


class Writable(Protocol):
    def write(self, file: IO[bytes]) -> None: ...


Content = bytes | Writable


def path_of(source: object) -> Path | None:
    return Path(source) if isinstance(source, str | os.PathLike) else None


def about(source: object, role: str = "") -> AbstractContextManager[None]:
    """Name the file, and the part that it plays, in any `InputError` inside."""
    path = path_of(source)
    return naming(f"{role} {printable(path) if path else ''}".strip())


@contextmanager
def written_whole(path: Path, *, under_lock: bool = False) -> Iterator[IO[bytes]]:
    """A hidden file beside `path`, which takes its name once it is complete.

    Under a lock there is no rival, so the name is reused, and what a killed run left goes away.
    """
    tag = digest(os.fsencode(path.name))[:16] if under_lock else os.urandom(8).hex()
    unfinished = path.with_name(f".{tag}.part")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished.unlink(missing_ok=True)
        try:
            with unfinished.open("xb") as file:
                yield file
            unfinished.replace(path)
        except BaseException:
            unfinished.unlink(missing_ok=True)
            raise


def write_whole(path: Path, content: Content, *, under_lock: bool = False) -> None:
    with written_whole(path, under_lock=under_lock) as file:
        if isinstance(content, bytes):
            file.write(content)
        else:
            content.write(file)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn the system's errors into ours."""
    try:
        yield
    except GlsclusterError:
        raise
    except OSError as error:
        kind = DiskError if error.errno in NOTHING_MORE_FITS else OutputError
        raise kind(f"cannot write {printable(path)}: {reason(error)}") from error


@contextmanager
def locked(folder: Path, timeout: float = -1) -> Iterator[None]:
    """Keep other runs from writing in this folder, where its file system has locks.

    The system frees the lock of a run that is killed.
    """
    from filelock import FileLock, Timeout

    lock = FileLock(folder / LOCK_NAME)
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire(timeout)
        except Timeout as error:
            busy = f"another run is writing in {printable(folder)}; choose another `output=`"
            raise OutputError(busy) from error
        except NotImplementedError:
            pass
        except OSError as error:
            if error.errno not in NO_LOCKS:
                raise
    try:
        yield
    finally:
        lock.release()


def check_target(
    path: Path,
    is_ours: Callable[[Path], object],
    inputs: Container[Hashable] = (),
    *,
    force: bool,
) -> None:
    """Refuse to replace an input (by its `identity`) or, without `force`, another's file."""
    if not os.path.lexists(path):
        return
    if (found := identity(path)) is not None and found in inputs:
        raise OutputError(
            f"{printable(path)} is an input, and is never replaced; choose another name"
        )
    if not force and not is_ours(path):
        raise OutputError(
            f"{printable(path)} is not a file that glscluster wrote; "
            "choose another name, or replace it with `force=True`"
        )


def set_aside(path: Path) -> str:
    """Give a file of ours that someone edited another name. Returns a note that says so."""
    tags = (f"edited-{n}" if n > 1 else "edited" for n in itertools.count(1))
    copies = (path.with_suffix(f".{tag}{path.suffix}") for tag in tags)
    with writing(path):
        kept = path.rename(next(copy for copy in copies if not os.path.lexists(copy)))
    return f"{printable(path)} was edited, and is kept as {printable(kept.name)}"


def marked(mark: str) -> Callable[[Path], bool]:
    """A test for `check_target`: our text files carry this mark near their start."""

    def has_mark(path: Path) -> bool:
        if not path.is_file():
            return False
        with writing(path), path.open("rb") as file:
            return mark.encode() in file.read(1024)

    return has_mark


def check_version(stored: dict[str, Any], newest: int) -> None:
    version = stored.get("version", newest)
    if not isinstance(version, int | float):
        raise InputError(f'its "version" must be a number, not {version!r}')
    if version > newest:
        raise InputError(f"its format is version {version}, which needs a newer glscluster")


def read_error(error: OSError) -> InputError:
    return (MissingFileError if error.errno == errno.ENOENT else InputError)(reason(error))


def reason(error: OSError) -> str:
    return (error.strerror or str(error)).lower()


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def content_digest(source: object) -> str:
    """Of a file's bytes, or of an array's."""
    if (path := path_of(source)) is None:
        return digest(source if isinstance(source, bytes) else np.asarray(source).tobytes())
    try:
        if not path.is_file() and path.stat():
            raise InputError("not a regular file")
        is_large = path.stat().st_size > LARGE_FILE
        return _remembered_digest(path, file_stamp(path)) if is_large else _file_digest(path)
    except OSError as error:
        raise read_error(error) from error


def _file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@functools.lru_cache(maxsize=16)
def _remembered_digest(path: Path, stamp: Hashable) -> str:
    """Every page of a stack asks for the same one."""
    return _file_digest(path)


def file_stamp(path: Path) -> Hashable:
    """Changes whenever the file does; `None` if there is no such file."""
    try:
        status = path.stat()
    except OSError:
        return None
    return path.absolute(), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def real_path(path: Path) -> Path:
    """The same however the folder is reached. A link to a file is a source of its own."""
    return Path(os.path.realpath(path.parent), path.name)


def path_digest(path: Path) -> str:
    return digest(os.fsencode(real_path(path)))


def identity(path: Path) -> Hashable:
    """The same for every name of one file, links included; `None` if there is no such file."""
    try:
        status = path.stat()
    except OSError:
        return None
    # Some network and cloud drives number no file.
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(path)
