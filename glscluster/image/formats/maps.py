"""What GDAL knows of a raster, through rasterio: its grid, no-data values and masks."""

import os
import threading
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio.enums import MaskFlags
from rasterio.errors import NotGeoreferencedWarning

from glscluster.errors import InputError
from glscluster.image.decoded import Decoded
from glscluster.image.formats.grids import Grid
from glscluster.image.formats.sidecars import checked_sidecars
from glscluster.image.windows import Window

LOCAL_ONLY = {
    "CPL_VSIL_CURL_ALLOWED_FILENAME": "none",
    # Sidecars are then looked for by the names that were checked, and no folder is listed.
    "GDAL_DISABLE_READDIR_ON_OPEN": "TRUE",
}

_warnings_lock = threading.Lock()  # The filters are a global.


class MapFile:
    def __init__(self, path: Path, name: str, driver: str, shape: tuple[int, int] | None) -> None:
        """`name` is GDAL's for the page, and `shape` that of the level in use, if it has levels."""
        if os.fsencode(name).decode(errors="replace") != name:
            raise InputError("GDAL cannot open a map whose name is not UTF-8; rename it")
        for sidecar in checked_sidecars(path.absolute()):
            _check_is_local(str(sidecar), "GTiff")
        _check_is_local(name, driver)
        self._name, self._driver = name, driver
        with self.opened() as dataset:
            self.shape = height, width = shape or dataset.shape
            self._flags, self._no_data = dataset.mask_flag_enums, dataset.nodatavals
            self._scales = dataset.width / width, dataset.height / height
            scales = *self._scales, 1
            transform = rasterio.Affine(*np.multiply(dataset.transform[:6], scales * 2).tolist())
            is_placed = not dataset.transform.is_identity
            self.grid = Grid(dataset.crs, transform, self.shape) if is_placed else None
            points, crs = dataset.gcps
            if points and not is_placed:
                pins = [(p.row / scales[1], p.col / scales[0], p.x, p.y, p.z) for p in points]
                self.grid = Grid(crs, None, self.shape, control_points=pins)

    def opened(self) -> AbstractContextManager[Any]:
        """As rasterio's dataset."""
        return _opened(self._name, self._driver)

    def mark_missing(self, decoded: Decoded, window: Window | None, *, by_value: bool) -> None:
        """`by_value` spares GDAL a second decoding, where the samples are those that it reads."""
        # A mask of the whole file has this flag alone; alpha is dealt with as in any image.
        masked = [1] if self._flags[0] == [MaskFlags.per_dataset] else []
        if by_value and len(self._flags) == decoded.samples.shape[2]:
            decoded.no_data = self._no_data
        else:
            masked += [band for band, own in enumerate(self._flags, 1) if MaskFlags.nodata in own]
        if not masked:
            return
        window = window or Window.whole(self.shape)
        (top, left), (height, width) = window.corner, window.shape
        part = rasterio.windows.Window(*np.multiply((left, top, width, height), self._scales * 2))
        with self.opened() as dataset:
            for band in masked:
                decoded.include_only(
                    dataset.read_masks(band, window=part, out_shape=window.shape) > 0
                )


@contextmanager
def _opened(name: str, driver: str) -> Iterator[Any]:
    """By the one driver that its format has: never as a VRT or a web service."""
    with rasterio.Env(**LOCAL_ONLY):
        with _warnings_lock, warnings.catch_warnings():
            warnings.simplefilter("ignore", NotGeoreferencedWarning)
            dataset = rasterio.open(name, driver=driver)
        with dataset:
            yield dataset


def _check_is_local(name: str, driver: str) -> None:
    """GDAL opens the overviews that a file names as soon as it is asked for a mask."""
    with _opened(name, driver) as dataset:
        if dataset.get_tag_item("OVERVIEW_FILE", "OVERVIEWS") is not None:
            raise InputError(
                "it points to overviews in another file or at a network address, "
                "which glscluster does not follow"
            )
