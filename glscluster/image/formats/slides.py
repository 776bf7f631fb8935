"""Whole-slide images, through OpenSlide, which knows how each scanner lays out its tiles.

Slides that are plain pyramids of JPEG tiles, as Aperio's and Philips' are, stay with tifffile,
which gives the same samples several times faster. OpenSlide opens only local files.
"""

from pathlib import Path
from typing import Any

import numpy as np
from openslide import OpenSlide, OpenSlideError, OpenSlideUnsupportedFormatError

from glscluster.errors import InputError, one_line
from glscluster.image.decoded import Decoded
from glscluster.image.formats.base import Header, OpenFile, OpenImage
from glscluster.image.formats.tiff.segments import read_overlapping_tiles
from glscluster.image.options import PixelSize, ReadingOptions, pixel_size_of
from glscluster.image.windows import Shape, Window, windows_over
from glscluster.parallel.threads import thread_map

DEFAULT_TILE_SIDE = 256  # For slides whose tiles lie on no grid.
READ_SHAPE = (2048, 2048)  # A whole level is read in such windows, to spare memory.
MIN_SCANNED_ALPHA = 128


class NoSlideError(InputError):
    """OpenSlide does not take the file."""


class SlideImage(OpenImage):
    """The scanned rectangle of a slide, at one level. What was not scanned is excluded."""

    is_lossy = True

    def __init__(self, file: OpenFile, reading: ReadingOptions) -> None:
        super().__init__(file, reading)
        assert file.path is not None
        try:
            self._slide = OpenSlide(file.path.absolute())
        except OpenSlideUnsupportedFormatError as error:
            raise NoSlideError("not a slide, or the files that go with it are missing") from error
        except OpenSlideError as error:
            raise NoSlideError(f"OpenSlide cannot open this slide ({one_line(error)})") from error
        self.levels = self._slide.level_count
        self._level = min(reading.level, self.levels - 1)  # `check` refuses one past the last.
        self._downsample = self._slide.level_downsamples[self._level]

        # Some scanners place a small scan on a canvas the size of the glass.
        full_width, full_height = self._slide.dimensions
        width, height = self._slide.level_dimensions[self._level]
        self._left = self._number("bounds-x", 0)
        self._top = self._number("bounds-y", 0)
        self._shape = (
            max(1, round(height * self._number("bounds-height", full_height) / full_height)),
            max(1, round(width * self._number("bounds-width", full_width) / full_width)),
        )

    @property
    def header(self) -> Header:
        return Header(*self._shape, 3, 1, 1)

    @property
    def segment_shape(self) -> Shape:
        height = self._number(f"level[{self._level}].tile-height", DEFAULT_TILE_SIDE)
        width = self._number(f"level[{self._level}].tile-width", DEFAULT_TILE_SIDE)
        return round(height), round(width)

    def _read(self, window: Window | None, *, indices: bool) -> Decoded:
        if window:
            return self._read_region(window)
        samples = np.empty((*self._shape, 3), np.uint8)
        included = np.ones(self._shape, bool)

        def read(window: Window) -> None:
            part = self._read_region(window)
            samples[window] = part.samples
            if part.included is not None:
                included[window] = part.included

        thread_map(read, windows_over(self._shape, READ_SHAPE))
        return Decoded(samples, 255, "rgb", included=None if included.all() else included)

    def _read_region(self, window: Window) -> Decoded:
        top, left = window.corner
        height, width = window.shape
        corner_at_full_size = (
            round(self._left + left * self._downsample),
            round(self._top + top * self._downsample),
        )
        region = self._slide.read_region(corner_at_full_size, self._level, (width, height))
        decoded = Decoded(np.asarray(region.convert("RGB")), 255, "rgb")
        is_scanned = np.asarray(region.getchannel("A")) >= MIN_SCANNED_ALPHA
        if not is_scanned.all():
            decoded.include_only(is_scanned)
        return decoded

    def _profile(self) -> bytes | None:
        # OpenSlide gives the profile's bytes only with a region, which may be empty.
        return self._slide.read_region((0, 0), 0, (0, 0)).info.get("icc_profile")

    def _pixel_size(self) -> PixelSize | None:
        width = self._number("mpp-x", 0)
        height = self._number("mpp-y", width)
        return pixel_size_of(width * self._downsample, height * self._downsample, "um")

    def _number(self, name: str, default: float) -> float:
        """Return one of the properties that OpenSlide defines for every scanner."""
        return float(self._slide.properties.get(f"openslide.{name}", default))


class TrestleSlide(SlideImage):
    """The full size of a Trestle slide, whose tiles tifffile decodes four times as fast."""

    def __init__(self, file: OpenFile, reading: ReadingOptions, directory: Any) -> None:
        super().__init__(file, reading)
        self._directory = directory
        directory.parent.filehandle.set_lock(True)

    def _read_region(self, window: Window) -> Decoded:
        return Decoded(read_overlapping_tiles(self._directory, self._shape, window), 255, "rgb")


def is_slide(path: Path) -> bool:
    """Return whether OpenSlide recognises the file at `path`."""
    return OpenSlide.detect_format(path.absolute()) is not None


def dicom_series(path: Path) -> str | None:
    """Return what identifies the slide that the file at `path` is part of; `None` if no slide."""
    if not is_slide(path):
        return None
    try:
        with OpenSlide(path.absolute()) as slide:
            return slide.properties.get("dicom.SeriesInstanceUID", str(path))
    except OpenSlideError:
        return str(path)  # It then fails by name when it is read.
