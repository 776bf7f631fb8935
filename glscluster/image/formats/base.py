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
from glscluster.image.image import Placement
from glscluster.image.options import MAX_BANDS, PixelSize, ReadingOptions
from glscluster.image.windows import Shape, Window

if TYPE_CHECKING:
    from glscluster.image.formats.gdal import Raster
    from glscluster.image.formats.grids import Grid


MAX_DPI = 5e7  # A PNG can say little more.
MAX_SEGMENT_BYTES = 150_000_000  # A larger tile or strip makes reading in windows pointless.


class Header(NamedTuple):
    """The size of one page at one level, as it is stored: before any orientation turns it."""

    height: int
    width: int
    bands: int
    itemsize: int  # Bytes a sample, once it is decoded and scaled.
    pages: int  # Of the whole file.


class OpenFile(NamedTuple):
    """A file that is open for reading. Decoders get the handle, so no name is taken for a URL."""

    handle: IO[bytes]
    path: Path | None  # `None` for a file in memory.

    def read(self, size: int = -1, start: int = 0) -> bytes:
        """Return `size` bytes from `start`; by default, the whole file."""
        self.handle.seek(start)
        return self.handle.read(size)


class OpenImage(ABC):
    """A source, opened at the page and level that the options ask for. No pixel is read yet.

    A format gives its `header` and `_stored` samples, and overrides whatever else it declares.

    Parameters
    ----------
    file
        The file that it comes from, or `None` for pixels that are already in memory.
    reading
        The options that choose the page, the level and the bands.
    pages
        How many pages or frames the source has.
    noun
        What messages call one of those.
    """

    levels = 1  # How many sizes the page is stored in.
    is_lossy = False
    gdal_driver: str | None = None  # Set by formats that tags or sidecar files can make maps.
    has_map_tags = False

    def __init__(
        self, file: OpenFile | None, reading: ReadingOptions, pages: int = 1, noun: str = "page"
    ) -> None:
        if reading.page and reading.page > pages:
            raise InputError(f"`page=` asks for {noun} {reading.page}, but it has only {pages}")
        self.reading = reading
        self.pages = pages
        self.page = (reading.page or 1) - 1
        self._path = file.path if file else None
        self._noun = noun

    @property
    @abstractmethod
    def header(self) -> Header:
        """The size of the chosen page and level."""

    @property
    def segment_shape(self) -> Shape | None:
        """The shape of its tiles or strips, if it can be read a window at a time."""
        return None

    def check(self, *, whole: bool = True) -> None:
        """Refuse, from the header alone, what cannot be read `whole`, or else in windows."""
        reading = self.reading
        height, width, bands, *_ = self.header
        if reading.level >= self.levels:
            last = self.levels - 1
            raise InputError(f"`level=` asks for level {reading.level}, but its last is {last}")
        if not height * width * bands:
            raise InputError("it has no pixels")
        if whole:
            check_size(width, height, reading.max_pixels)
        if bands > MAX_BANDS and not isinstance(reading.bands, tuple | list):
            raise InputError(f"it has {bands:,} bands; choose up to {MAX_BANDS:,} with `bands=`")

    def decode(self, *, indices: bool = False, window: Window | None = None) -> Decoded:
        """Return the samples, upright, with all that the file declares about them.

        Parameters
        ----------
        indices
            Give a palette image's indices, and not their colours.
        window
            Read only this part. The image must have a `segment_shape`.
        """
        if window:
            decoded = self._window(window)
        else:
            self.check()
            decoded = self._indices() if indices else self._stored()
        decoded.profile = self._profile()
        decoded.is_lossy = self.is_lossy
        self._add_map_metadata(decoded, window or Window.whole(self.header[:2]))
        if self.grid:  # It places the pixels as they are stored, so they are not turned.
            decoded.alpha_is_a_mask = True
        else:
            decoded.turn_upright(self._orientation())
        if self.grid and self.grid.has_unknown_unit and not self.reading.pixel_size:
            decoded.notices.append("its grid's unit is unknown; for areas, give `pixel_size=`")
        if self.reading.page is None and self.pages > 1:
            which = "the first" if self.page == 0 else f"number {self.page + 1}"
            decoded.notices.append(
                f"only {which} of {self.pages} {self._noun}s is used; choose others with `page=`"
            )
        return decoded

    def placement(self) -> Placement | None:
        """Return where its pixels lie or how large they are, if the options or the file say."""
        given = self.reading.pixel_area()
        if self.grid:
            return self.grid.measured(given)
        return given or self._pixel_area()

    def dpi(self) -> tuple[float, float] | None:
        """Return the dots an inch at which the upright image is shown, if the file says."""
        declared = self._dpi()
        if declared is None or not all(1 <= each < MAX_DPI for each in declared):
            return None
        across, down = map(float, declared)
        return (down, across) if self._orientation() in (5, 6, 7, 8) else (across, down)

    @property
    def is_map(self) -> bool:
        """Whether GDAL has a say in it, so that a fourth band is likelier data than alpha."""
        return self.raster is not None

    @property
    def grid(self) -> "Grid | None":
        """Where it lies in the world, if it is georeferenced."""
        return self.raster.grid if self.raster else None

    @cached_property
    def raster(self) -> "Raster | None":
        """What GDAL knows of the file, if it has anything in or beside it for GDAL to read."""
        path = self._path
        if not (path and self.gdal_driver and (self.has_map_tags or has_map_sidecar(path))):
            return None
        from glscluster.image.formats.gdal import Raster

        prefix = self._gdal_name(path).removesuffix(str(path))
        return Raster(path, self.gdal_driver, prefix=prefix, shape=self.header[:2])

    @abstractmethod
    def _stored(self) -> Decoded:
        """Return every sample, neither turned nor masked."""

    def _indices(self) -> Decoded:
        """Return every sample, with a palette image's indices in place of its colours."""
        return self._stored()

    def _window(self, window: Window) -> Decoded:
        """Return a part of `_stored`. Only a format that has a `segment_shape` is asked."""
        raise NotImplementedError

    def _profile(self) -> bytes | None:
        """Return the colour space that the file declares, as an ICC profile."""
        return None

    def _orientation(self) -> object:
        """Return how the image is turned, as EXIF numbers it."""
        return None

    def _dpi(self) -> tuple[float, float] | None:
        """Return the dots an inch, across and down, as they are stored."""
        return None

    def _pixel_area(self) -> PixelSize | None:
        """Return the size of a pixel, as a microscope declares it."""
        return None

    def _gdal_name(self, path: Path) -> str:
        """Return the path, after any prefix that GDAL needs to open the chosen page."""
        return str(path)

    def _add_map_metadata(self, decoded: Decoded, window: Window) -> None:
        """Add GDAL's masks, band names and scales to samples that another library decoded."""
        raster = self.raster
        if raster is None:
            return
        bands = list(range(raster.bands))
        # GDAL has fewer bands for a palette, and for channels that lie in several directories.
        if raster.bands in (decoded.samples.shape[2], decoded.alpha_band):
            raster.describe_bands(decoded)
            bands = [band for band in decoded.bands_in_use(self.reading.bands) if band in bands]
        valid = raster.valid_pixels(window, bands, with_no_data=True)
        if valid is not None:
            decoded.include_only(valid)


def check_size(width: int, height: int, max_pixels: int, planes: int = 1) -> None:
    """Refuse an image of over `max_pixels`, counting any `planes` that are decoded together."""
    pixels = width * height * planes
    if pixels > max_pixels:
        size = f"{width}x{height}x{planes}" if planes > 1 else f"{width}x{height}"
        raise InputError(
            f"{size} is {pixels:,} pixels, over the limit of {max_pixels:,}; "
            "raise it with `max_pixels=`"
        )


def with_white(samples: ndarray, bits: int) -> tuple[ndarray, int | None]:
    """Return samples of this depth, and their white. Those of under 8 bits become 0-255 levels."""
    if samples.dtype.kind == "f":
        return (samples.astype(np.float32) if samples.itemsize < 4 else samples), None
    if samples.dtype.kind == "i":
        return samples, 2 ** (bits - 1) - 1
    white = 2**bits - 1
    if bits >= 8:
        return samples, white
    levels = np.rint(np.arange(white + 1) * 255 / white).astype(np.uint8)
    return levels[samples.astype(np.uint8, copy=False)], 255
