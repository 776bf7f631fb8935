"""Each pixel's object, kept as runs so that an image of any size takes little memory."""

import io
import tempfile
import threading
import weakref
from pathlib import Path
from typing import IO

import numpy as np
from numpy import ndarray

from glscluster.files import writing
from glscluster.image.windows import Shape, Window, windows_over
from glscluster.labels import kernels
from glscluster.labels.pieces import Pieces
from glscluster.labels.tiles import LabelTiles

TILE = (256, 256)
WINDOW = (1024, 4096)
_LOCK = threading.Lock()  # For the files' positions. A lock of a map's own would not pickle.


class ObjectMap:
    """The pieces of an image's windows, and the object that each is a part of.

    Parameters
    ----------
    shape
        The image's height and width.
    on_disk
        Whether to keep the runs in a nameless file.
    folder
        Where that goes, in place of the system's folder for temporary files.

    Attributes
    ----------
    numbers
        The object of each piece, in the order in which they were added. Set it before reading.
    """

    def __init__(self, shape: Shape, *, on_disk: bool, folder: Path | None = None) -> None:
        self.shape = shape
        self.on_disk = on_disk
        self.folder = folder
        self.numbers = np.empty(0, np.int32)
        self._file: IO[bytes] = io.BytesIO()
        if on_disk:
            with writing(folder or Path("a temporary file")):
                self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
            weakref.finalize(self, self._file.close)
        self._spans: list[tuple[Window, int, int]] = []  # Each window's start and length.
        self._count = 0

    def add(self, window: Window, pieces: Pieces) -> None:
        """Keep the pieces of a window. All are added before any is read."""
        runs = np.array([pieces.row, pieces.start, pieces.stop, pieces.piece + self._count], "i4")
        self._count += len(pieces.labels)
        self._spans.append((window, self._file.tell(), runs.nbytes))
        with writing(self.folder or Path("a temporary file")):
            self._file.write(runs.tobytes())

    def read(self, window: Window | None = None) -> ndarray:
        """Return the int32 number of each pixel's object, or 0, in a window or in the image."""
        window = window or Window.whole(self.shape)
        height, width = window.shape
        numbers = np.zeros(window.shape, np.int32)
        for stored, position, length in self._spans:
            if min(stored.within(window).shape) <= 0:
                continue
            with _LOCK:
                self._file.seek(position)
                runs = np.frombuffer(self._file.read(length), "i4").reshape(4, -1)
            down, across = np.subtract(stored.corner, window.corner)
            rows = slice(*runs[0].searchsorted([-down, height - down]))
            row, start, stop, piece = runs[:, rows].astype(np.int64)
            moved = row + down, (start + across).clip(0), (stop + across).clip(max=width), piece
            kernels.paint(moved, self.numbers, numbers)
        return numbers

    def pyramid(self) -> list[LabelTiles]:
        """Return the numbers compressed for a TIFF, in 16 bits if they fit."""
        dtype = np.dtype(np.uint16 if self.numbers.max(initial=0) < 2**16 else np.uint32)
        if not self.on_disk:
            return [LabelTiles.of(self.read().astype(dtype))]
        tiles = LabelTiles(self.shape, TILE, dtype, self.folder)
        for window in windows_over(self.shape, WINDOW):
            tiles.put(window, self.read(window))
        return tiles.with_overviews()
