"""A raster as GDAL reads it, through rasterio, from local files only."""

import os
import re
import threading
import warnings
import weakref
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from numpy import ndarray
from rasterio._err import CPLE_BaseError
from rasterio.enums import Interleaving, MaskFlags
from rasterio.errors import NotGeoreferencedWarning, RasterioIOError
from rasterio.io import MemoryFile

from glscluster.errors import InputError, one_line
from glscluster.image.decoded import Decoded
from glscluster.image.formats.grids import Grid
from glscluster.image.formats.sidecars import check_sidecars
from glscluster.image.options import ReadingOptions
from glscluster.image.windows import Shape, Window
from glscluster.parallel.threads import allowed_threads

SETTINGS = {
    "CPL_VSIL_CURL_ALLOWED_FILENAME": "none",
    # Sidecars are then looked for by the names that were checked, and no folder is listed.
    "GDAL_DISABLE_READDIR_ON_OPEN": "TRUE",
    # Otherwise one large strip is reported as rows, each of which costs all those above it.
    "GDAL_ENABLE_TIFF_SPLIT": "NO",
    # Uncompressed samples bypass the block cache, which is up to four times as fast.
    "GTIFF_DIRECT_IO": "YES",
}
JPEG2000 = "JP2OpenJPEG"
# With more bands than this in separate planes, NumPy interleaves them faster than GDAL does.
MAX_BANDS_TO_SCATTER = 16
PLACEHOLDER_NAME = re.compile(r"Band \d+")  # ENVI's headers give this to a band with no name.

_warnings_lock = threading.Lock()  # The warning filters are a global.


class Raster:
    """One page of a file, at one size, with GDAL's account of its grid, bands and masks.

    Each read opens the file anew, which takes a millisecond. So threads share no dataset, and
    GDAL's block cache never holds more than the windows that are being read.

    `source` is a path or a file's content. Only `driver` may open it, so it is never a VRT or a web
    service. `prefix` selects a later page. `level` is the number of one of GDAL's overviews, from
    1; `shape` is instead the size of a reduced copy that another library decodes.
    """

    def __init__(
        self,
        source: Path | bytes,
        driver: str,
        *,
        prefix: str = "",
        level: int = 0,
        shape: Shape | None = None,
    ) -> None:
        self._driver = driver
        self._name = prefix + self._local_name(source)
        self._options: dict[str, int] = {}  # Those that open the chosen level.
        with self._open() as dataset:
            _check_overviews_are_local(dataset)
            self.levels = 1 + len(dataset.overviews(1))
            self.bands: int = dataset.count
            self.type_name: str = dataset.dtypes[0]
            self.band_colours = _band_colours(dataset)
            self.is_compressed = dataset.compression is not None or driver == JPEG2000
            self.shape: Shape = shape or dataset.shape
            self.block_shape: Shape = dataset.block_shapes[0]
            self.no_data: tuple[float | None, ...] = dataset.nodatavals
            self.bits = int(dataset.tags(1, ns="IMAGE_STRUCTURE").get("NBITS", 0))  # If declared.
            self._names = [_band_name(text) for text in dataset.descriptions]
            self._scales = dataset.scales
            self._offsets = dataset.offsets
            self.is_scaled = any(scale != 1 for scale in self._scales) or any(self._offsets)
            self._mask_flags = [set(flags) for flags in dataset.mask_flag_enums]
            if 0 < level < self.levels:
                self._options["overview_level"] = level - 1
                with self._open(**self._options) as overview:
                    self.shape = overview.shape
                    self.block_shape = overview.block_shapes[0]
                    self.is_compressed = True  # An external overview has its own compression.
            self.grid = Grid.of_dataset(dataset, self.shape)

    def read(self, window: Window, out: ndarray) -> None:
        """Fill `out`, which is (rows, columns, bands), with the samples in the window."""
        with self._open(**self._options) as dataset, _locating_damage(window):
            planes = out.transpose(2, 0, 1)
            if dataset.interleaving == Interleaving.pixel or self.bands <= MAX_BANDS_TO_SCATTER:
                dataset.read(window=_as_rasterio(window), out=planes)
            else:
                planes[:] = dataset.read(window=_as_rasterio(window))

    def colour_table(self) -> ndarray:
        """Return the first band's palette, as (entries, 4) RGBA bytes."""
        with self._open() as dataset:
            return np.array(list(dataset.colormap(1).values())).astype(np.uint8)

    def annotate(self, decoded: Decoded, window: Window, reading: ReadingOptions) -> None:
        """Give the bands in `decoded` their names and scales, and exclude what GDAL masks."""
        bands = list(range(self.bands))
        count = decoded.samples.shape[2]
        # GDAL has fewer bands for a palette, and for channels that lie in several directories.
        if self.bands in (count, decoded.alpha_band):
            added = count - self.bands  # A PNG's colour key becomes an alpha band.
            if any(self._names):
                decoded.band_names = self._names + [""] * added
            if self.is_scaled:
                decoded.scales = self._scales + (1.0,) * added
                decoded.offsets = self._offsets + (0.0,) * added
            bands = [band for band in decoded.bands_in_use(reading.bands) if band in bands]

        # Alpha is applied later. So are no-data values, if `decoded` has them: to mask by those,
        # GDAL would decode the samples a second time.
        skipped = [{MaskFlags.all_valid}, {MaskFlags.per_dataset, MaskFlags.alpha}]
        if decoded.no_data:
            skipped.append({MaskFlags.nodata})
        masked = [band for band in bands if self._mask_flags[band] not in skipped]
        if masked:
            decoded.include_only(self._valid_pixels(window, masked))

    def _valid_pixels(self, window: Window, bands: list[int]) -> ndarray:
        """Return which pixels in the window are kept by the masks of all these bands."""
        flags = self._mask_flags[bands[0]]
        if MaskFlags.per_dataset in flags:
            bands = bands[:1]
        with self._open(**self._options) as dataset, _locating_damage(window):
            if set(dataset.mask_flag_enums[bands[0]]) == flags:
                return self._read_masks(dataset, bands, window)
        with self._open() as dataset:  # The mask has no overview, so the full one is shrunk.
            return self._read_masks(dataset, bands, window)

    def _read_masks(self, dataset: Any, bands: list[int], window: Window) -> ndarray:
        """Read the masks of a dataset that may be larger than `self.shape`, and intersect them."""
        zoom = (dataset.height / self.shape[0], dataset.width / self.shape[1])
        masks = dataset.read_masks(
            [band + 1 for band in bands],
            window=_as_rasterio(window, zoom),
            out_shape=(len(bands), *window.shape),
        )
        return masks.all(axis=0)

    def _local_name(self, source: Path | bytes) -> str:
        """Return GDAL's name for the source, once nothing beside it could lead GDAL elsewhere."""
        if isinstance(source, bytes):
            in_memory = MemoryFile(source)
            weakref.finalize(self, in_memory.close)
            return in_memory.name
        path = source.absolute()  # A relative name could be read as a URL.
        if os.fsencode(path).decode(errors="replace") != str(path):
            raise InputError("GDAL cannot open a map whose name is not UTF-8; rename it")
        for sidecar in check_sidecars(path):
            with open_dataset(str(sidecar), driver="GTiff") as dataset:
                _check_overviews_are_local(dataset)
        return str(path)

    def _open(self, **options: Any) -> AbstractContextManager[Any]:
        return open_dataset(self._name, driver=self._driver, **options)


@contextmanager
def open_dataset(name: str, mode: str = "r", *, driver: str, **options: Any) -> Iterator[Any]:
    """Open a rasterio dataset with one driver and with the network switched off."""
    # GeoTIFF's own threads are slower than ours, but one JPEG 2000 tile is worth sharing.
    threads = allowed_threads() if driver == JPEG2000 else 1
    with rasterio.Env(GDAL_NUM_THREADS=str(threads), **SETTINGS):
        with _warnings_lock, warnings.catch_warnings():
            warnings.simplefilter("ignore", NotGeoreferencedWarning)
            dataset = rasterio.open(name, mode, driver=driver, **options)
        with dataset:
            yield dataset


def _check_overviews_are_local(dataset: Any) -> None:
    """Refuse a file that names its overviews: GDAL would open that name with any driver."""
    if dataset.get_tag_item("OVERVIEW_FILE", "OVERVIEWS") is not None:
        raise InputError(
            "it points to overviews in another file or at a network address, "
            "which glscluster does not follow"
        )


def _band_colours(dataset: Any) -> list[str]:
    """Return what each band means to GDAL, such as "red", "alpha" or "undefined"."""
    # rasterio raises here, once, any error that GDAL got over earlier, such as an unreadable CRS.
    with suppress(CPLE_BaseError):
        _ = dataset.colorinterp
    return [each.name for each in dataset.colorinterp]


def _band_name(description: str | None) -> str:
    """Return a band's name, or "" if it has none of its own."""
    name = (description or "").strip()
    return "" if PLACEHOLDER_NAME.fullmatch(name) else name


def _as_rasterio(window: Window, zoom: tuple[float, float] = (1, 1)) -> Any:
    """Return rasterio's form of the window, with its rows and columns multiplied by `zoom`."""
    top, left = window.corner
    height, width = window.shape
    return rasterio.windows.Window(left * zoom[1], top * zoom[0], width * zoom[1], height * zoom[0])


@contextmanager
def _locating_damage(window: Window) -> Iterator[None]:
    """Replace rasterio's "Read failed" with the place and with GDAL's own reason."""
    try:
        yield
    except RasterioIOError as error:
        top, left = window.corner
        raise InputError(
            f"its part from row {top:,} and column {left:,} is damaged or truncated "
            f"({one_line(error.__cause__ or error)})"
        ) from error
