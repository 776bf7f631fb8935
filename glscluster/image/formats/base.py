"""`OpenImage`, which every format subclasses, and the steps that the formats share."""

from abc import ABC, abstractmethod
from functools import cached_property
from pathlib import Path
from typing import IO, TYPE_CHECKING, NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.errors import InputError, Note
from glscluster.image.decoded import TRANSPOSED, Decoded
from glscluster.image.formats.sidecars import has_map_sidecar
from glscluster.image.options import MAX_BANDS, PixelSize, ReadingOptions
from glscluster.image.windows import Shape, Window

if TYPE_CHECKING:
    from glscluster.image.colour.profiles import CodePoints
    from glscluster.image.formats.gdal import Raster
    from glscluster.image.formats.grids import Grid
    from glscluster.image.image import Placement

MAX_DPI = 5e7  # A PNG can say little more.
MAX_SEGMENT_BYTES = 150_000_000  # A larger tile or strip makes reading in windows pointless.


class Header(NamedTuple):
    """The size of one page at one level, as it is stored: before any orientation turns it."""

    height: int
    width: int
    bands: int
    itemsize: int  # Bytes a sample, once it is decoded and scaled.
    pages: int  # Of the whole file.

    @property
    def shape(self) -> Shape:
        return self.height, self.width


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

    A format gives `header` and `_read`, and overrides whatever else it declares.
    """

    page_noun = "page"  # What messages call one of its pages.
    levels = 1  # How many sizes the page is stored in.
    is_lossy = False
    is_min_white = False  # Whether 0 is white, as a TIFF may declare.
    gdal_driver: str | None = None  # Set by formats that tags or sidecar files can make maps.
    gdal_prefix = ""  # What GDAL needs before the path, to open the chosen page.
    has_map_tags = False

    def __init__(self, file: OpenFile | None, reading: ReadingOptions, pages: int = 1) -> None:
        if reading.page and reading.page > pages:
            asked = f"{self.page_noun} {reading.page}"
            raise InputError(f"`page=` asks for {asked}, but it has only {pages}")
        self.reading = reading
        self.pages = pages
        self.page = (reading.page or 1) - 1
        self._path = file.path if file else None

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
        if bands > MAX_BANDS and not isinstance(reading.bands, tuple):
            raise InputError(f"it has {bands:,} bands; choose up to {MAX_BANDS:,} with `bands=`")

    def decode(self, *, indices: bool = False, window: Window | None = None) -> Decoded:
        """Return the samples, upright, with all that the file declares about them.

        With `indices`, a palette image gives its indices and not their colours. Only an image that
        has a `segment_shape` takes a `window`.
        """
        if window is None:
            self.check()
        decoded = self._read(window, indices=indices)
        self._add_map_metadata(decoded, window or Window.whole(self.header.shape))
        self._add_colour_space(decoded)
        decoded.is_lossy = self.is_lossy
        decoded.grid = self.grid
        if self.grid:  # It places the pixels as they are stored, so they are not turned.
            decoded.alpha_is_a_mask = True
        else:
            decoded.turn_upright(self._orientation())
        if self.grid and self.grid.has_unknown_unit and not self.reading.pixel_size:
            decoded.notices.append("its grid's unit is unknown; for areas, give `pixel_size=`")
        if self.reading.page is None and self.pages > 1:
            which = "the first" if self.page == 0 else f"number {self.page + 1}"
            used = f"only {which} of {self.pages} {self.page_noun}s is used"
            decoded.notices.append(Note(f"{used}; choose others with `page=`", kind="pages"))
        return decoded

    def profile(self) -> bytes | None:
        """Return the colour space that the file declares, as an ICC profile."""
        code_points = self._code_points()
        return code_points.profile() if code_points else self._profile()

    def placement(self) -> "Placement | None":
        """Return where its pixels lie or how large they are, if the options or the file say."""
        given = self.reading.pixel_area()
        if self.grid:
            return self.grid.with_pixel_size(given)
        return given or self._pixel_size()

    def dpi(self) -> tuple[float, float] | None:
        """Return the dots an inch at which the upright image is shown, if the file says."""
        declared = self._dpi()
        if declared is None or not all(1 <= each < MAX_DPI for each in declared):
            return None
        across, down = map(float, declared)
        return (down, across) if self._orientation() in TRANSPOSED else (across, down)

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

        return Raster(path, self.gdal_driver, prefix=self.gdal_prefix, shape=self.header.shape)

    @abstractmethod
    def _read(self, window: Window | None, *, indices: bool) -> Decoded:
        """Return the samples that `decode` asks for, not yet turned upright."""

    def _code_points(self) -> "CodePoints | None":
        """Return the colour space, if the file gives it by number. It overrules `_profile`."""
        return None

    def _profile(self) -> bytes | None:
        """Return the ICC profile, or one made from the file's tags."""
        return None

    def _orientation(self) -> object:
        """Return how the image is turned, as EXIF numbers it."""
        return None

    def _dpi(self) -> tuple[float, float] | None:
        """Return the dots an inch, across and down, as they are stored."""
        return None

    def _pixel_size(self) -> PixelSize | None:
        """Return the size of a pixel, as a microscope declares it."""
        return None

    def _add_colour_space(self, decoded: Decoded) -> None:
        decoded.profile = self.profile()
        if code_points := self._code_points():
            decoded.hdr_to_srgb = code_points.hdr_converter()

    def _add_map_metadata(self, decoded: Decoded, window: Window) -> None:
        """Add GDAL's masks, band names and scales to samples that another library decoded."""
        if self.raster:
            self.raster.annotate(decoded, window, self.reading)

    def _expand(self, decoded: Decoded, bits: int, palette: ndarray | None = None) -> None:
        """Replace stored indices by a `palette`'s colours, or values of under 8 `bits` by levels.

        Deeper samples are measurements, which keep their values even if 0 is white.
        """
        is_inverted_grey = self.is_min_white and decoded.model == "grey"
        if palette is None and bits >= 8:
            decoded.shown_inverted = is_inverted_grey
            return
        if decoded.no_data or self.reading.nodata is not None:  # They refer to stored values.
            decoded.take(decoded.bands_in_use(self.reading.bands), self.reading.nodata)
        decoded.no_data = ()
        decoded.is_recoded = True
        if palette is not None:
            decoded.look_up(palette)
            return
        decoded.samples, decoded.white = with_white(decoded.samples, bits)
        if is_inverted_grey and self.reading.bands is None:
            decoded.samples[..., 0] = 255 - decoded.samples[..., 0]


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
