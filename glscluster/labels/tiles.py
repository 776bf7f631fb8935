"""Labels in compressed tiles or strips, ready to be written as a TIFF."""

from pathlib import Path

import numpy as np
from numpy import ndarray

from glscluster.image.windows import Shape, Window, windows_over
from glscluster.labels.scratch import ScratchFile, Span
from glscluster.parallel.threads import thread_map

STRIP_PIXELS = 2**18
OVERVIEW_FACTOR = 4
MAX_SIDE_WITHOUT_OVERVIEW = 512


class LabelTiles:
    """An unsigned label map whose tiles threads may put in any order.

    `tile` is a height and width that are multiples of 16, or `None` for strips. Once the tiles
    outgrow memory they go in a temporary file, in `folder` if there is one.
    """

    def __init__(
        self, shape: Shape, tile: Shape | None, dtype: np.dtype, folder: Path | None = None
    ) -> None:
        self.shape = shape
        self.is_tiled = tile is not None
        self.tile = tile or (16 * max(1, STRIP_PIXELS // (16 * shape[1])), shape[1])
        self.dtype = dtype
        self.file = ScratchFile(folder)
        self._spans: dict[tuple[int, int], Span] = {}  # By the tile's row and column.

    @classmethod
    def of(cls, values: ndarray) -> "LabelTiles":
        """Compress a whole label map. It is kept in strips, since ImageJ cannot open tiles."""
        strips = cls((values.shape[0], values.shape[1]), None, values.dtype)
        windows = windows_over(strips.shape, strips.tile)
        thread_map(lambda window: strips.put(window, values[window]), windows)
        return strips

    def put(self, window: Window, values: ndarray) -> None:
        """Store the labels of a window, which must cut no tile."""
        from imagecodecs import deflate_encode

        for key, extent in window.tiles(self.tile):
            tile = values[extent.within(window)]
            if self.is_tiled and tile.shape != self.tile:  # TIFF pads tiles, but not strips.
                padded = np.zeros(self.tile, self.dtype)
                padded[window.within(extent)] = tile
                tile = padded
            packed = deflate_encode(tile.astype(self.dtype, copy=False).tobytes(), level=1)
            self._spans[key] = self.file.append(packed)

    def compressed(self, key: tuple[int, int]) -> bytes:
        """Return the compressed tile in this row and column of tiles."""
        return self.file.read(self._spans[key])

    def get(self, window: Window | None = None, step: int = 1) -> ndarray:
        """Return every `step`th label of a window or of the map. `step` must divide the corner."""
        from imagecodecs import deflate_decode

        window = window or Window.whole(self.shape)
        values = np.empty([-(-side // step) for side in window.shape], self.dtype)
        tile_bytes = self.tile[0] * self.tile[1] * self.dtype.itemsize
        for key, extent in window.tiles(self.tile):
            unpacked = deflate_decode(self.compressed(key), out=tile_bytes)
            tile = np.frombuffer(unpacked, self.dtype).reshape(-1, self.tile[1])
            part = tile[window.within(extent)][::step, ::step]
            top, left = (start // step for start in extent.within(window).corner)
            values[top : top + part.shape[0], left : left + part.shape[1]] = part
        return values

    def with_overviews(self) -> "list[LabelTiles]":
        """Return itself, and then ever smaller copies until one is small enough to show whole."""
        if max(self.shape) <= MAX_SIDE_WITHOUT_OVERVIEW:
            return [self]
        height, width = (-(-side // OVERVIEW_FACTOR) for side in self.shape)
        tile = self.tile if self.is_tiled else None
        smaller = LabelTiles((height, width), tile, self.dtype, self.file.folder)

        def reduce(window: Window) -> None:
            spans = (slice(OVERVIEW_FACTOR * s.start, OVERVIEW_FACTOR * s.stop) for s in window)
            source = Window(*spans).within(Window.whole(self.shape))
            smaller.put(window, self.get(source, OVERVIEW_FACTOR))

        thread_map(reduce, windows_over(smaller.shape, smaller.tile))
        return [self, *smaller.with_overviews()]
