"""The label maps that glscluster writes as TIFF, which GIS programs and slide viewers open."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
from numpy import ndarray

from glscluster.image.image import EvenPixels, Placement
from glscluster.image.windows import Window
from glscluster.labels.records import RECORD_KEY, Record
from glscluster.labels.tiles import LabelTiles

NO_DATA_TAG = 42113
MOST_CLASSIC_BYTES = 2**32 - 2**27  # Past this it takes a BigTIFF.
MICROMETRES_A_CENTIMETRE = 1e4


@dataclass(frozen=True)
class LabelTiff:
    levels: Sequence[LabelTiles]  # From the largest down.
    colours: ndarray  # (k, 3) uint8. The value k means no data.
    placement: Placement | None
    record: Record

    def write(self, file: IO[bytes]) -> None:
        import tifffile

        dtype, k = self.levels[0].dtype, len(self.colours)
        table = np.zeros((3, 256**dtype.itemsize), np.uint16)
        table[:, :k] = self.colours.T.astype(np.uint16) * 257
        no_data = [(NO_DATA_TAG, "s", 0, str(k), True)] if k < table.shape[1] else []
        is_big = sum(level.size for level in self.levels) > MOST_CLASSIC_BYTES
        with tifffile.TiffWriter(file, bigtiff=is_big) as tiff:
            for level in self.levels:
                own: dict[str, Any] = {"subfiletype": 1, "extratags": no_data}
                if level is self.levels[0]:
                    own = {"description": self.record.as_text(), **self._placing(no_data)}
                tiff.write(
                    (level.packed(key) for key, _ in Window.whole(level.shape).tiles(level.tile)),
                    shape=level.shape,
                    dtype=dtype,
                    tile=level.tile,
                    compression="zlib",
                    photometric="palette",
                    colormap=table,
                    software=RECORD_KEY,
                    metadata=None,
                    **own,
                )

    def __reduce__(self) -> tuple[Any, ...]:
        """It reaches another process as the file's bytes."""
        self.write(file := io.BytesIO())
        return bytes, (file.getvalue(),)

    def _placing(self, tags: list[Any]) -> dict[str, Any]:
        placement = self.placement
        if placement and not isinstance(placement, EvenPixels):
            from glscluster.image.formats.grids import Grid

            assert isinstance(placement, Grid)
            return {"extratags": tags + placement.tiff_tags()}
        if isinstance(placement, EvenPixels) and placement.unit == "um2":
            across = MICROMETRES_A_CENTIMETRE / placement.area**0.5
            if across < 2**32:
                return {
                    "extratags": tags,
                    "resolution": (across,) * 2,
                    "resolutionunit": "centimeter",
                }
        return {"extratags": tags}
