"""Bytes that may outgrow memory while a large image is worked on."""

import shutil
import threading
import weakref
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, Any

from glscluster.files import writing

MAX_BYTES_IN_MEMORY = 32_000_000

Span = tuple[int, int]  # A start and a length.


class ScratchFile:
    """Bytes that threads append and read back. It can stand as the `Content` of a file.

    Once they outgrow memory they go in a nameless file, in `folder` if there is one.
    """

    def __init__(self, folder: Path | None = None, content: bytes = b"") -> None:
        self.folder = folder
        self.size = 0
        directory = str(folder) if folder else None
        self._file = SpooledTemporaryFile(MAX_BYTES_IN_MEMORY, dir=directory)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._lock = threading.Lock()
        self.append(content)

    def append(self, content: bytes | bytearray) -> Span:
        """Add some bytes at the end, and return where they lie."""
        with self._lock, writing(self.folder or Path("a temporary file")):
            self._file.seek(self.size)
            self._file.write(content)
            self.size += len(content)
            return self.size - len(content), len(content)

    def read(self, span: Span) -> bytes:
        """Return the bytes that were appended at `span`."""
        start, length = span
        with self._lock:
            self._file.seek(start)
            return self._file.read(length)

    def write(self, file: IO[bytes]) -> None:
        """Copy all the bytes to `file`."""
        with self._lock:
            self._file.seek(0)
            shutil.copyfileobj(self._file, file)

    def __reduce__(self) -> tuple[Any, ...]:
        return ScratchFile, (None, self.read((0, self.size)))
