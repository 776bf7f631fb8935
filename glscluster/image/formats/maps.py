"""Images whose samples, masks and overviews all come from GDAL."""

import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.errors import InputError
from glscluster.image.decoded import NOT_UPRIGHT, RGB, Decoded, Model
from glscluster.image.formats.base import MAX_SEGMENT_BYTES, Header, OpenFile, OpenImage, with_white
from glscluster.image.formats.gdal import Raster
from glscluster.image.options import ReadingOptions
from glscluster.image.windows import Shape, Window, windows_over
from glscluster.parallel.threads import thread_map

BYTES_PER_READ = 8_000_000  # A whole image is read in parts of about this size, side by side.
# Of the header beside a raw scene.
MAX_HEADER_BYTES = 1_000_000
BYTES_TO_SKIP = re.compile(rb"^\s*(?:header offset\s*=|skipbytes)\s*(\d+)", re.I | re.M)


class FormatTraits(NamedTuple):
    """What a format's own header says of a map, and GDAL does not."""

    driver: str
    prefix: str = ""  # Before the path, for GDAL to open a later page.
    pages: int = 1
    is_rgb: bool = False  # Then any further bands are extras, which are unused by default.
    has_palette: bool = False  # GDAL also makes up palettes, for one-bit and inverted grey.
    is_min_white: bool = False
    is_premultiplied: bool = False
    is_lossy: bool = False
    profile: bytes | None = None
    orientation: object = None
    # Fills an array with a window of the full size, where that is much faster than GDAL.
    read_window: Callable[[Window, ndarray], None] | None = None


class MapImage(OpenImage):
    """A GeoTIFF, a JPEG 2000 scene, a raw scene, or an overview that only GDAL finds."""

    raster: Raster

    def __init__(self, file: OpenFile, reading: ReadingOptions, traits: FormatTraits) -> None:
        super().__init__(file, reading, traits.pages)
        self._traits = traits
        self.raster = Raster(
            file.path or file.read(), traits.driver, prefix=traits.prefix, level=reading.level
        )
        if self.raster.type_name.startswith("complex"):
            raise InputError("its samples are not real numbers")
        self._dtype = np.dtype(self.raster.type_name)
        self.bits = self.raster.bits or 8 * self._dtype.itemsize
        self.levels = self.raster.levels
        self.is_lossy = traits.is_lossy
        self.is_min_white = traits.is_min_white

    @property
    def header(self) -> Header:
        height, width = self.raster.shape
        itemsize = max(self._dtype.itemsize, 4) if self.raster.is_scaled else self._dtype.itemsize
        return Header(height, width, self.raster.bands, itemsize, self.pages)

    @property
    def segment_shape(self) -> Shape | None:
        is_turned = self.raster.grid is None and self._orientation() in NOT_UPRIGHT
        if is_turned or self._block_bytes > MAX_SEGMENT_BYTES:
            return None
        return self._block_shape

    def _profile(self) -> bytes | None:
        return self._traits.profile

    def _orientation(self) -> object:
        return self._traits.orientation

    def _add_map_metadata(self, decoded: Decoded, window: Window) -> None:
        """Do nothing, since `_read` has added it."""

    def _read(self, window: Window | None, *, indices: bool) -> Decoded:
        raster = self.raster
        window = window or Window.whole(raster.shape)
        decoded = self._describe(self._read_samples(window))
        raster.annotate(decoded, window, self.reading)
        has_palette = self._traits.has_palette and raster.band_colours[0] == "palette"
        if has_palette and not indices and self.reading.bands is None:
            table = raster.colour_table()
            is_visible = table[:, 3] > 0
            if not is_visible.all():
                decoded.include_only(is_visible.take(decoded.samples[..., 0], mode="clip"))
            decoded.scales = decoded.offsets = ()
            self._expand(decoded, self.bits, table[:, :3])
        elif has_palette or raster.is_scaled:  # Indices and measurements keep their values.
            self._expand(decoded, max(self.bits, 8))
        else:
            self._expand(decoded, self.bits)
        return decoded

    def _read_samples(self, window: Window) -> ndarray:
        """Return the window's samples as (rows, columns, bands), read on all allowed threads."""
        samples = np.empty((*window.shape, self.raster.bands), self._dtype)
        block_height, block_width = self._block_shape
        blocks = max(1, BYTES_PER_READ // self._block_bytes)
        across = min(blocks, math.ceil(window.shape[1] / block_width))
        part_shape = (block_height * (blocks // across), block_width * across)

        read = self._traits.read_window
        if read is None or self.reading.level:
            read = self.raster.read
        parts = windows_over(window.shape, part_shape)
        thread_map(lambda part: read(part.moved(*window.corner), samples[part]), parts)
        return samples

    def _describe(self, stored: ndarray) -> Decoded:
        """Return the samples with their depth, colour model, alpha band and no-data values."""
        colours = self.raster.band_colours
        alpha_band = colours.index("alpha", 1) if "alpha" in colours[1:] else None
        colour_bands = len(colours) - (alpha_band is not None)
        model: Model = "bands"
        if colour_bands == 1:
            model = "grey"
        elif colours[:3] == RGB and (colour_bands == 3 or self._traits.is_rgb):
            model = "rgb"
        return Decoded(
            *with_white(stored, max(self.bits, 8)),
            model,
            alpha_band=alpha_band,
            is_premultiplied=self._traits.is_premultiplied,
            no_data=self.raster.no_data,
        )

    @property
    def _block_shape(self) -> Shape:
        """The smallest piece that can be read alone: of uncompressed strips, that is a row."""
        height, width = self.raster.block_shape
        if width == self.raster.shape[1] and not self.raster.is_compressed:
            return 1, width
        return height, width

    @property
    def _block_bytes(self) -> int:
        return math.prod(self._block_shape) * self.raster.bands * self._dtype.itemsize


def open_raw(file: OpenFile, header_path: Path, reading: ReadingOptions) -> MapImage:
    """Open a raw scene: bare samples, with ENVI's or ESRI's header in a file beside them."""
    if not header_path.is_file():
        raise InputError("the header beside it is not a regular file")
    with header_path.open("rb") as header_file:
        header = header_file.read(MAX_HEADER_BYTES)
    driver = "ENVI" if header.lstrip()[:4].upper() == b"ENVI" else "EHdr"
    image = MapImage(file, reading, FormatTraits(driver))

    # GDAL would fill the missing part of a short file with zeros.
    skipped = BYTES_TO_SKIP.search(header)
    height, width, bands, *_ = image.header
    size = (int(skipped[1]) if skipped else 0) + height * width * bands * image.bits // 8
    if file.handle.seek(0, 2) < size:
        raise InputError("the file is truncated")
    return image
