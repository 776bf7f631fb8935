"""Labels in compressed tiles, ready to be written as a TIFF."""

import math
import threading
from pathlib import Path
from tempfile import SpooledTemporaryFile

import numpy as np
from numpy import ndarray

from glscluster.files import writing
from glscluster.image.windows import Shape, Window, windows_over
from glscluster.parallel.threads import thread_map

TILE = (256, 256)
REDUCTION = 4  # From one overview to the next.
MOST_IN_MEMORY = 32_000_000


class LabelTiles:
    """Threads may put tiles in any order. Many go to a nameless file in `folder`."""

    def __init__(
        self, shape: Shape, tile: Shape, dtype: np.dtype, folder: Path | None = None
    ) -> None:
        self.shape, self.tile, self.dtype, self._folder = shape, tile, dtype, folder
        self._file = SpooledTemporaryFile(MOST_IN_MEMORY, dir=str(folder) if folder else None)  # noqa: SIM115
        self._places: dict[tuple[int, int], tuple[int, int]] = {}
        self._lock, self.size = threading.Lock(), 0

    def __del__(self) -> None:
        self._file.close()

    @classmethod
    def of(cls, values: ndarray) -> "LabelTiles":
        tiles = cls((values.shape[0], values.shape[1]), TILE, values.dtype)
        lines = windows_over(tiles.shape, (TILE[0], tiles.shape[1]))
        thread_map(lambda window: tiles.put(window, values[window]), lines)
        return tiles

    def put(self, window: Window, values: ndarray) -> None:
        """The window must cut no tile."""
        from imagecodecs import deflate_encode

        for key, extent in window.tiles(self.tile):
            tile = np.zeros(self.tile, self.dtype)
            tile[window.within(extent)] = values[extent.within(window)]
            packed = deflate_encode(tile.tobytes(), level=1)
            with self._lock, writing(self._folder or Path("a temporary file")):
                self._file.seek(self.size)
                self._file.write(packed)
                self._places[key] = self.size, len(packed)
                self.size += len(packed)

    def packed(self, key: tuple[int, int]) -> bytes:
        start, length = self._places[key]
        with self._lock:
            self._file.seek(start)
            return self._file.read(length)

    def get(self, window: Window | None = None, step: int = 1) -> ndarray:
        """Every `step`th label. Tiles and the window's corner must be multiples of that."""
        from imagecodecs import deflate_decode

        window = window or Window.whole(self.shape)
        values = np.empty([-(-side // step) for side in window.shape], self.dtype)
        for key, extent in window.tiles(self.tile):
            unpacked = deflate_decode(
                self.packed(key), out=math.prod(self.tile) * self.dtype.itemsize
            )
            tile = np.frombuffer(unpacked, self.dtype).reshape(self.tile)
            part = tile[window.within(extent)][::step, ::step]
            top, left = (start // step for start in extent.within(window).corner)
            values[top : top + part.shape[0], left : left + part.shape[1]] = part
        return values

    def with_overviews(self) -> "list[LabelTiles]":
        """Itself, and ever smaller copies until one is hardly larger than a tile."""
        if max(self.shape) <= 2 * TILE[0]:
            return [self]
        height, width = (-(-side // REDUCTION) for side in self.shape)
        smaller = LabelTiles((height, width), self.tile, self.dtype, self._folder)

        def reduce(window: Window) -> None:
            spans = (slice(REDUCTION * span.start, REDUCTION * span.stop) for span in window)
            smaller.put(
                window, self.get(Window(*spans).within(Window.whole(self.shape)), REDUCTION)
            )

        thread_map(reduce, windows_over(smaller.shape, self.tile))
        return [self, *smaller.with_overviews()]
