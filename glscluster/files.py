"""Telling files apart, and writing them so that none is ever seen half-written."""

import errno
import functools
import hashlib
import io
import itertools
import os
import re
import shutil
from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import IO, Any, Protocol, cast

from glscluster.errors import (
    DiskError,
    GlsclusterError,
    InputError,
    MissingFileError,
    OutputError,
    naming,
    printable,
)

TIFF_SUFFIXES = (".tif", ".tiff")
LOCK_NAME = ".glscluster.lock"
PART_NAME = re.compile(r"\.[0-9a-f]{16}\.part")
MIN_BYTES_TO_CACHE_DIGEST = 2_000_000
DISK_ERRORS = {errno.ENOSPC, errno.EDQUOT, errno.EROFS}
NO_LOCK_ERRORS = {errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP}


class Writable(Protocol):
    """The content of a file that is too large to hold as bytes."""

    def write(self, file: IO[bytes]) -> None:
        """Write all of it to an empty file. This may be called more than once."""


Content = bytes | Writable


def path_of(source: object) -> Path | None:
    """Return the path that `source` names, or `None` for an array, bytes or a stack."""
    return Path(source) if isinstance(source, str | os.PathLike) else None


def paths_of(source: object) -> list[Path]:
    """Return the files that `source` is read from: one, those of a stack, or none."""
    path = path_of(source)
    return [path] if path else [Path(each) for each in getattr(source, "paths", ())]


def about(source: object, role: str = "") -> AbstractContextManager[None]:
    """Put the file's `role`, such as "the mask", and its name before any `InputError` inside."""
    path = path_of(source)
    return naming(f"{role} {printable(path) if path else ''}".strip())


def write_whole(path: Path, content: Content) -> None:
    """Write `content` to `path`, which appears only when it is complete."""
    remove_parts(path.parent)
    write_together({path: content})


def write_together(contents: Mapping[Path, Content], *, remove: Iterable[Path] = ()) -> None:
    """Write the files in `contents`, and `remove` those that they make obsolete.

    Nothing changes until all are complete. They then take their names in order.
    """
    parts: dict[Path, Path] = {}
    try:
        for path, content in contents.items():
            parts[path] = _part_beside(path)
            with writing(path):
                _write_new(parts[path], content)
        for path in remove:
            with writing(path):
                path.unlink(missing_ok=True)
        for path, content in contents.items():
            with writing(path):
                try:
                    parts[path].replace(path)
                except FileNotFoundError:
                    # Another run took it for a leftover. No run removes a file of this name.
                    parts[path] = parts[path].with_suffix(".again")
                    _write_new(parts[path], content)
                    parts[path].replace(path)
            del parts[path]
    finally:
        for part in parts.values():
            with suppress(OSError):
                part.unlink()


def replace_in_place(path: Path, content: Content) -> None:
    """Give an existing file new `content`, in one step, with its owner and permissions.

    A symbolic link stays, and its target is replaced. Other hard links keep the old content.
    """
    target = Path(os.path.realpath(path))
    part = _part_beside(target)
    try:
        with writing(path):
            status = target.stat()
            with open(part, "xb", opener=functools.partial(os.open, mode=0o600)) as file:
                write_content(file, content)
                file.flush()
                os.fsync(file.fileno())  # The only copy must not be lost to a power cut.
            own = part.stat()
            if (own.st_uid, own.st_gid) != (status.st_uid, status.st_gid):
                os.chown(part, status.st_uid, status.st_gid)
            shutil.copystat(target, part)  # Its mode, and extended attributes such as ACLs.
            os.utime(part)  # Caches and backups must see that it has changed.
            part.replace(target)
    finally:
        with suppress(OSError):
            part.unlink()


def _part_beside(path: Path) -> Path:
    """Return a new hidden name, which matches `PART_NAME`, for the unfinished content of `path`."""
    return path.with_name(f".{os.urandom(8).hex()}.part")


def _write_new(path: Path, content: Content) -> None:
    """Write `content` to a file that does not exist yet, making its folder if need be."""
    if not is_folder(path.parent):
        path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("xb") as file:
        write_content(file, content)


def write_content(file: IO[bytes], content: Content) -> None:
    """Write `content` to an open, empty `file`."""
    if isinstance(content, bytes):
        file.write(content)
    else:
        content.write(file)


def remove_parts(folder: Path) -> None:
    """Remove the unfinished files that killed runs have left in `folder`."""
    for name in filter(PART_NAME.fullmatch, names_in(folder)):
        with suppress(OSError):
            (folder / name).unlink()


def names_in(folder: Path) -> list[str]:
    """Return the names in `folder`, or none if it cannot be listed."""
    try:
        return os.listdir(folder)  # noqa: PTH208 - a `Path` for each is several times slower.
    except OSError:
        return []


def is_folder(path: Path) -> bool:
    """Return whether `path` is a folder. `Path.is_dir` raises on a name that is too long."""
    return os.path.isdir(path)  # noqa: PTH112


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn any `OSError` inside into an `OutputError` that names `path`."""
    try:
        yield
    except GlsclusterError:
        raise
    except FileExistsError as error:  # Only making a folder raises it here.
        cause = f"{printable(error.filename)} is a file, not a folder"
        raise OutputError(f"cannot write {printable(path)}: {cause}") from error
    except OSError as error:
        kind = DiskError if error.errno in DISK_ERRORS else OutputError
        raise kind(f"cannot write {printable(path)}: {reason(error)}") from error


class FolderLock:
    """Makes `folder`, and keeps other runs from writing in it, where its file system has locks.

    Entering waits `timeout` seconds for another run, or for ever. A killed run's lock is freed.
    """

    def __init__(self, folder: Path, timeout: float = -1) -> None:
        from filelock import FileLock

        self._folder = folder
        self._lock = FileLock(folder / LOCK_NAME, timeout)

    def __enter__(self) -> None:
        with writing(self._folder):
            if not is_folder(self._folder):
                self._folder.mkdir(parents=True, exist_ok=True)
            try:
                self._lock.acquire()
            except TimeoutError as error:
                busy = f"another run is writing in {printable(self._folder)}"
                raise OutputError(f"{busy}; choose another `output=`") from error
            except NotImplementedError:
                pass
            except OSError as error:
                if error.errno not in NO_LOCK_ERRORS:
                    raise

    def __exit__(self, *_: object) -> None:
        self._lock.release()


def check_target(
    path: Path,
    is_ours: Callable[[Path], object],
    inputs: Container[Hashable] = (),
    *,
    force: bool,
) -> None:
    """Raise `OutputError` if the file at `path`, which is about to be written, must be kept.

    One whose `identity` is among the `inputs` always is. Any other needs `is_ours` or `force`.
    """
    if not os.path.lexists(path):
        return
    check_not_input(path, inputs)
    if not force and not is_ours(path):
        raise OutputError(
            f"{printable(path)} is not known as a file that glscluster wrote; "
            "choose another name, or replace it with `force=True`"
        )


def check_not_input(path: Path, inputs: Container[Hashable]) -> None:
    """Raise `OutputError` if the `identity` of `path` is among those of the `inputs`."""
    found = identity(path)
    if found is not None and found in inputs:
        raise OutputError(
            f"{printable(path)} is an input, and is never replaced; choose another name"
        )


def free_name(path: Path, tag: str) -> Path:
    """Return NAME.TAG.SUFFIX for `path` or, if that is taken, NAME.TAG-2.SUFFIX and so on."""
    tags = (f"{tag}-{n}" if n > 1 else tag for n in itertools.count(1))
    names = (path.with_suffix(f".{each}{path.suffix}") for each in tags)
    return next(name for name in names if not os.path.lexists(name))


def user_cache() -> Path:
    """Return the folder for what glscluster keeps between runs, and can do without."""
    caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    return Path(caches, "glscluster")


def marked(mark: str) -> Callable[[Path], bool]:
    """Return a test, for `check_target`, of whether a file has `mark` near its start."""

    def has_mark(path: Path) -> bool:
        if not path.is_file():
            return False
        with writing(path), path.open("rb") as file:
            return mark.encode() in file.read(1024)

    return has_mark


def check_version(stored: dict[str, Any], newest: int) -> None:
    """Raise `InputError` if the "version" in `stored` is past the `newest` that we read."""
    version = stored.get("version", newest)
    if not isinstance(version, int | float):
        raise InputError(f'its "version" must be a number, not {version!r}')
    if version > newest:
        raise InputError(f"its format is version {version}, which needs a newer glscluster")


def read_error(error: OSError) -> InputError:
    """Return our own error for one that came from reading an input."""
    kind = MissingFileError if error.errno == errno.ENOENT else InputError
    return kind(reason(error))


def reason(error: OSError) -> str:
    """Return what `error` says, without its number or path."""
    return (error.strerror or str(error)).lower()


def digest(content: bytes) -> str:
    """Return the SHA-256 of `content`, in hex."""
    return hashlib.sha256(content).hexdigest()


def joint_digest(digests: list[str]) -> str:
    """Return one digest for several, in their order. One alone stands for itself."""
    return digests[0] if len(digests) == 1 else digest(" ".join(digests).encode())


def content_digest(source: object) -> str:
    """Return the SHA-256 of a file, of the files of a stack, of bytes or of an array."""
    if isinstance(source, bytes):
        return digest(source)
    if path := path_of(source):
        return _digest_of_input(path)
    digests = []
    for band in paths_of(source):
        with about(band.name):
            digests.append(_digest_of_input(band))
    if digests:
        return joint_digest(digests)
    import numpy as np

    return digest(np.asarray(source).tobytes())


def _digest_of_input(path: Path) -> str:
    """Return the SHA-256 of a file, or raise `InputError` if it cannot be read."""
    try:
        size = path.stat().st_size
        if not path.is_file():
            raise InputError("not a regular file")
        if size > MIN_BYTES_TO_CACHE_DIGEST:
            return _cached_digest(path, file_stamp(path))
        return _file_digest(path)
    except OSError as error:
        raise read_error(error) from error


def _file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@functools.lru_cache(maxsize=16)
def _cached_digest(path: Path, stamp: Hashable) -> str:
    """Hash a file once for all its pages, for as long as its `stamp` stays the same."""
    return _file_digest(path)


def file_stamp(path: Path) -> Hashable:
    """Return a value that changes whenever the file does, or `None` if there is no file."""
    try:
        status = path.stat()
    except OSError:
        return None
    return path.absolute(), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def real_path(path: Path) -> Path:
    """Resolve the links among the folders of `path`. A link to a file is a source of its own."""
    return Path(os.path.realpath(path.parent), path.name)


def path_digest(*paths: Path) -> str:
    """Return the SHA-256 of a file's real path, or one for the files of a stack."""
    return joint_digest([digest(os.fsencode(real_path(path))) for path in paths])


def identity(path: Path) -> Hashable:
    """Return a value that all names of one file share, or `None` if there is no such file."""
    try:
        status = path.stat()
    except OSError:
        return None
    # Some network and cloud drives number no file.
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(path)


def written_digest(content: Content) -> str:
    """Return the SHA-256 that a file would have with this `content`, which must not seek."""
    file = _HashingFile()
    write_content(cast(IO[bytes], file), content)
    return file.hash.hexdigest()


class _HashingFile(io.RawIOBase):
    """A file that keeps only the hash of what is written to it."""

    def __init__(self) -> None:
        self.hash = hashlib.sha256()

    def writable(self) -> bool:
        return True

    def write(self, content: Any) -> int:
        self.hash.update(content)
        return len(content)
