"""An open TIFF file."""

from functools import cached_property
from pathlib import Path

import numpy as np
from PIL.Image import Exif
from tifffile import COMPRESSION, PHOTOMETRIC

from glscluster.errors import InputError
from glscluster.image.decoded import Decoded, upright
from glscluster.image.formats import exif
from glscluster.image.formats.base import Header, OpenFile, OpenImage, check_size
from glscluster.image.formats.tiff import colours, microscopes, segments
from glscluster.image.formats.tiff.pages import open_pages
from glscluster.image.options import PixelArea, ReadingOptions
from glscluster.image.windows import Shape, Window
from glscluster.parallel.threads import allowed_threads

# ModelPixelScale, ModelTiepoint, ModelTransformation, GeoKeyDirectory and GDAL's no-data value.
MAP_TAGS = (33550, 33922, 34264, 34735, 42113)
MOST_SEGMENT_BYTES = 150_000_000


class TiffImage(OpenImage):
    gdal_driver = "GTiff"

    def __init__(self, file: OpenFile, reading: ReadingOptions) -> None:
        tiff, pages = open_pages(file)
        super().__init__(file, reading, len(pages))
        self._file, self._page = file, pages[self.page]
        self.levels = len(self._page.levels)
        self._level = min(reading.level, self.levels - 1)  # `check` refuses one past the last.
        # Levels and later frames often leave out the tags of the image as a whole.
        self._full = self._page.directory(0).keyframe
        self._directory = directory = self._page.directory(self._level).keyframe
        if directory.dtype is None or directory.dtype.kind not in "buif":
            raise InputError("its samples are not real numbers")

        self.is_lossy = directory.compression in (COMPRESSION.JPEG, COMPRESSION.OJPEG)
        self.keeps_values = (
            np.min(directory.bitspersample) >= 8
            and not (colours.needs_converting(directory) or colours.needs_libtiff(directory))
            and all(directory.databytecounts)  # tifffile may fill an empty tile with 0.
        )
        self.has_map_tags = any(tag in self._full.tags for tag in MAP_TAGS) or any(
            series.keyframe.is_mask for series in tiff.series
        )

    @property
    def header(self) -> Header:
        directory = self._directory
        bands = len(self._page.planes) * directory.samplesperpixel
        height, width = directory.imagelength, directory.imagewidth
        return Header(height, width, bands, directory.dtype.itemsize, self.pages)

    @property
    def segment_shape(self) -> Shape | None:
        directory, shape = self._directory, segments.segment_shape(self._directory)
        is_plain = not (
            colours.needs_libtiff(directory)
            or self._page.levels[0].is_truncated
            or directory.imagedepth > 1
            or (directory.photometric == PHOTOMETRIC.PALETTE and directory.extrasamples)
            or self._orientation() in range(2, 9)
        )
        segment_bytes = shape[0] * shape[1] * self.header.bands * self.header.itemsize
        return shape if is_plain and 0 < segment_bytes <= MOST_SEGMENT_BYTES else None

    def check(self, *, whole: bool = True) -> None:
        super().check(whole=whole)
        height, width, *_ = self.header
        if whole:
            check_size(width, height, self.reading.max_pixels, self._directory.imagedepth)
        self._page.check_is_complete(self._level)

    def _stored(self) -> Decoded:
        return self._converted(self._unconverted())

    def _window(self, window: Window) -> Decoded:
        return self._converted(self._described(self._page.read_window(self._level, window)))

    def _converted(self, decoded: Decoded) -> Decoded:
        if self.reading.bands is None:
            colours.check_is_known(self._directory)
            if colours.needs_converting(self._directory):
                colours.convert(decoded, self._directory)
        decoded.is_inverted = self._directory.photometric == PHOTOMETRIC.MINISWHITE
        return decoded

    def _indices(self) -> Decoded:
        is_palette = self._directory.photometric == PHOTOMETRIC.PALETTE
        return self._unconverted() if is_palette else self._stored()

    def _profile(self) -> bytes | None:
        with self._full.parent.filehandle.lock:  # Other threads may be reading windows.
            return self._declared_profile

    @cached_property
    def _declared_profile(self) -> bytes | None:
        declared = colours.declared_profile(self._full)
        if declared or "ExifTag" not in self._full.tags:
            return declared
        return exif.camera_profile(self._exif)

    def _exif(self) -> Exif:
        """tifffile stops short of its innermost directory."""
        tags = Exif()
        self._file.handle.seek(0)
        tags.load_from_fp(self._file.handle)
        return tags

    def _orientation(self) -> object:
        return self._full.tags.valueof("Orientation")

    def _pixel_area(self) -> PixelArea | None:
        area = microscopes.pixel_area(self._page.levels[0])
        shrinkage = self._full.imagewidth * self._full.imagelength / np.prod(self.header[:2])
        return area and PixelArea(float(area.area * shrinkage), area.unit)

    def _gdal_name(self, path: Path) -> str:
        directory = self._page.directory(0)
        return f"GTIFF_DIR:off:{directory.offset}:{path}" if any(directory.treeindex) else str(path)

    def _unconverted(self) -> Decoded:
        if colours.needs_libtiff(self._directory):
            return self._from_libtiff()
        return self._described(self._page.read(self._level, allowed_threads()))

    def _described(self, samples: np.ndarray) -> Decoded:
        decoded = colours.as_stored(samples, self._directory)
        series = self._page.levels[0]
        if len(self._page.planes) > 1 or (decoded.model == "bands" and "C" in series.axes):
            decoded.model, decoded.alpha_band = "channels", None
        return decoded

    def _from_libtiff(self) -> Decoded:
        from imagecodecs import tiff_decode

        directory = self._page.directory(self._level)
        if directory.is_subifd or self._directory.bitspersample != 8:
            raise InputError("its kind of YCbCr or JPEG cannot be read; save it as plain RGB")
        rgba = tiff_decode(self._file.read(), directory.index, asrgb=True)
        # libtiff has made the flips of the orientation, but no turn. Each flip undoes itself.
        flips = (self._directory.tags.valueof("Orientation", 1) - 1) % 4 + 1
        return Decoded.plain(upright(rgba, flips)[..., :3])
