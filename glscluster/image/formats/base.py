"""What an open image offers whatever its format, and the steps that the formats share."""

from abc import ABC, abstractmethod
from functools import cached_property
from pathlib import Path
from typing import IO, TYPE_CHECKING, NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.errors import InputError
from glscluster.image.decoded import Decoded
from glscluster.image.formats.sidecars import has_map_sidecar
from glscluster.image.image import EvenPixels, Placement
from glscluster.image.options import MOST_BANDS, PixelArea, ReadingOptions
from glscluster.image.windows import Shape, Window

if TYPE_CHECKING:
    from glscluster.image.formats.maps import MapFile


class Header(NamedTuple):
    """One page at one level, as it is stored: before any orientation turns it."""

    height: int
    width: int
    bands: int
    itemsize: int  # Bytes a sample, once decoded.
    pages: int  # Of the whole file.


class OpenFile(NamedTuple):
    """Decoders get the handle, so that no name is ever taken for an address."""

    handle: IO[bytes]
    path: Path | None  # `None` for a file in memory.

    def read(self, size: int = -1, start: int = 0) -> bytes:
        self.handle.seek(start)
        return self.handle.read(size)


class OpenImage(ABC):
    """A source, opened at the page and level that the options ask for. No pixel is read yet.

    A format gives its `header` and `_stored` samples, and overrides whatever else it declares.
    """

    levels = 1  # How many sizes the page is stored in.
    is_lossy = False
    gdal_driver: str | None = None  # Set by formats that can be maps.
    has_map_tags = False
    keeps_values = False  # Whether `_stored` has the very bands and values that GDAL would read.

    def __init__(
        self, file: OpenFile | None, reading: ReadingOptions, pages: int = 1, noun: str = "page"
    ) -> None:
        if reading.page and reading.page > pages:
            raise InputError(f"`page=` asks for {noun} {reading.page}, but it has only {pages}")
        self.reading, self.pages, self.page = reading, pages, (reading.page or 1) - 1
        self._path, self._noun = file.path if file else None, noun

    @property
    @abstractmethod
    def header(self) -> Header: ...

    @abstractmethod
    def _stored(self) -> Decoded:
        """Every sample, neither turned nor masked."""

    def _indices(self) -> Decoded:
        """The same, except that a palette image gives its pixels' own values."""
        return self._stored()

    def _profile(self) -> bytes | None:
        """The colour space that the file declares, as an ICC profile."""
        return None

    def _orientation(self) -> object:
        """As EXIF numbers it."""
        return None

    def _pixel_area(self) -> PixelArea | None:
        """As a microscope declares it."""
        return None

    def _gdal_name(self, path: Path) -> str:
        return str(path)

    @property
    def segment_shape(self) -> Shape | None:
        """Of its tiles or strips, if it can be read a window at a time."""
        return None

    def _window(self, window: Window) -> Decoded:
        """That part of `_stored`, for a format that has a `segment_shape`."""
        raise NotImplementedError

    def check(self, *, whole: bool = True) -> None:
        """Refuse, from the header alone, what cannot be read."""
        reading, (height, width, bands, *_) = self.reading, self.header
        if reading.level >= self.levels:
            last = self.levels - 1
            raise InputError(f"`level=` asks for level {reading.level}, but its last is {last}")
        if not height * width * bands:
            raise InputError("it has no pixels")
        if whole:
            check_size(width, height, reading.max_pixels)
        if bands > MOST_BANDS and not isinstance(reading.bands, tuple | list):
            raise InputError(f"it has {bands:,} bands; choose up to {MOST_BANDS:,} with `bands=`")

    def decode(self, *, indices: bool = False, window: Window | None = None) -> Decoded:
        if window:
            decoded = self._window(window)
        else:
            self.check()
            decoded = self._indices() if indices else self._stored()
        decoded.profile, decoded.is_lossy = self._profile(), self.is_lossy
        if self.map_file:
            self.map_file.mark_missing(decoded, window, by_value=self.keeps_values)
        if self.map_file and self.map_file.grid:
            decoded.alpha_is_a_mask = True
        else:  # A grid places the pixels as they are stored.
            decoded.turn_upright(self._orientation())
        if self.reading.page is None and self.pages > 1:
            which = "the first" if self.page == 0 else f"number {self.page + 1}"
            decoded.notices.append(
                f"only {which} of {self.pages} {self._noun}s is used; choose others with `page=`"
            )
        return decoded

    def placement(self) -> Placement | None:
        given = self.reading.pixel_area()
        if self.map_file and self.map_file.grid:
            return self.map_file.grid.measured(given)
        area = given or self._pixel_area()
        return EvenPixels(*area) if area else None

    @cached_property
    def map_file(self) -> "MapFile | None":
        """What GDAL knows of the file, if it has anything in or beside it for GDAL to read."""
        path, driver = self._path, self.gdal_driver
        if not (path and driver and (self.has_map_tags or has_map_sidecar(path))):
            return None
        from glscluster.image.formats.maps import MapFile

        return MapFile(path, self._gdal_name(path.absolute()), driver, self.header[:2])


def check_size(width: int, height: int, most: int, planes: int = 1) -> None:
    """`planes` is for the few files whose frames or slices can only be decoded all at once."""
    if (pixels := width * height * planes) > most:
        size = f"{width}x{height}" + f"x{planes}" * (planes > 1)
        raise InputError(
            f"{size} is {pixels:,} pixels, over the limit of {most:,}; raise it with `max_pixels=`"
        )


def with_white(samples: ndarray, bits: int) -> tuple[ndarray, int | None]:
    """Samples of this depth, and their white. Those of under 8 bits become 0-255 levels."""
    if samples.dtype.kind == "f":
        return samples.astype(np.float32) if samples.itemsize < 4 else samples, None
    white = 2 ** (bits - (samples.dtype.kind == "i")) - 1
    if bits >= 8 or samples.dtype.kind == "i":
        return samples, white
    levels = np.rint(np.arange(white + 1) * 255 / white).astype(np.uint8)
    return levels[samples.astype(np.uint8, copy=False)], 255
