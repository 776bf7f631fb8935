"""Images that Pillow reads. Formats with deeper samples or more metadata have subclasses."""

import struct
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pkgutil import resolve_name
from typing import IO, TYPE_CHECKING, Any

import numpy as np
from PIL import Image, PngImagePlugin
from PIL.ExifTags import IFD, Base, Interop

from glscluster.image.colour.profiles import ADOBE_GAMMA, ADOBE_RGB, described_profile
from glscluster.image.decoded import Decoded
from glscluster.image.formats.base import Header, OpenFile, OpenImage
from glscluster.image.options import ReadingOptions
from glscluster.image.preparing import MIN_ALPHA
from glscluster.image.windows import Window

if TYPE_CHECKING:
    from glscluster.image.formats.animation import Animation

DEEP_GREY_BYTES = {"I;16": 2, "I;16B": 2, "I;16L": 2, "I;16N": 2, "I": 4, "F": 4}
LOSSY_FORMATS = ("JPEG", "MPO", "AVIF", "HEIF")
GDAL_DRIVERS = {"JPEG": "JPEG", "MPO": "JPEG", "PNG": "PNG", "GIF": "GIF", "BMP": "BMP"}
MAX_TEXT_BYTES = 64 << 20  # In one PNG chunk: editors store long histories there.

EXIF_KEYS = ("exif", "Raw profile type exif")  # The second is ImageMagick's, in PNG text.
EXIF_SRGB = 1
UNITS_PER_INCH = {2: 1.0, 3: 2.54}  # By the number that EXIF and TIFF give a unit of resolution.
# What Pillow raises for EXIF that is damaged or lacks a part. Viewers ignore such a block.
UNREADABLE = (SyntaxError, KeyError, ValueError, TypeError, struct.error)

BMP_HEADER_START = 14
BMP_V5_HEADER = struct.Struct("<I52x4s52x2I4x")  # Its length, colour space and profile's place.
BMP_EMBEDDED_PROFILE = b"DEBM"
RIFF_HEADER_BYTES = 12
WEBP_FRAME_HEADER_BYTES = 16

_reader_count = 0
_reader_lock = threading.Lock()
_saved_limits = (Image.MAX_IMAGE_PIXELS, PngImagePlugin.MAX_TEXT_CHUNK)


@contextmanager
def without_pillows_limits() -> Iterator[None]:
    """Lift Pillow's own limits, which are globals, for as long as any thread is reading."""
    global _reader_count, _saved_limits
    with _reader_lock:
        if _reader_count == 0:
            _saved_limits = (Image.MAX_IMAGE_PIXELS, PngImagePlugin.MAX_TEXT_CHUNK)
            Image.MAX_IMAGE_PIXELS = None
            PngImagePlugin.MAX_TEXT_CHUNK = MAX_TEXT_BYTES
        _reader_count += 1
    try:
        yield
    finally:
        with _reader_lock:
            _reader_count -= 1
            if _reader_count == 0:
                Image.MAX_IMAGE_PIXELS, PngImagePlugin.MAX_TEXT_CHUNK = _saved_limits


def open_with_pillow(handle: IO[bytes], plugin: str) -> Image.Image:
    """Read a file's header with one of Pillow's plugins, such as "PngImagePlugin:PngImageFile".

    `Image.open` would import the others too, one of which runs Ghostscript.
    """
    handle.seek(0)
    return resolve_name(f"PIL.{plugin}")(handle)


class PillowImage(OpenImage):
    """The pixels that a Pillow image holds at its present frame, or will once it is loaded."""

    page_noun = "frame"

    def __init__(
        self,
        image: Image.Image,
        reading: ReadingOptions,
        file: OpenFile | None = None,
        frames: int = 1,
    ) -> None:
        super().__init__(file, reading, frames)
        self.image = image
        self.is_lossy = image.format in LOSSY_FORMATS
        self.gdal_driver = GDAL_DRIVERS.get(image.format or "")

    @property
    def header(self) -> Header:
        bands = Image.getmodebands(_plain_mode(self.image))
        return Header(self.image.height, self.image.width, bands, self._itemsize, self.pages)

    def _read(self, window: Window | None, *, indices: bool) -> Decoded:
        if indices and self.image.mode == "P":
            return _palette_indices(self.image)
        return samples_of(self.image)

    def _profile(self) -> bytes | None:
        info = self.image.info
        if self.image.mode == "LAB":  # Pillow converts that itself.
            return None
        if info.get("icc_profile") or "srgb" in info:
            return info.get("icc_profile")
        if info.get("gamma") or "chromaticity" in info:
            gamma = 1 / info["gamma"] if info.get("gamma") else None
            return described_profile(info.get("chromaticity"), gamma)
        with suppress(*UNREADABLE):
            return camera_profile(self._exif())
        return None

    def _dpi(self) -> tuple[float, float] | None:
        if self.image.info.get("dpi"):
            return self.image.info["dpi"]
        with suppress(*UNREADABLE):
            exif = self._exif()
            factor = UNITS_PER_INCH[exif.get(Base.ResolutionUnit, 2)]
            return float(exif[Base.XResolution]) * factor, float(exif[Base.YResolution]) * factor
        return None

    def _orientation(self) -> object:
        with suppress(*UNREADABLE):
            return self._exif().get(Base.Orientation)
        return None

    def _exif(self) -> Image.Exif:
        return parse_exif(self.image.info)

    @property
    def _itemsize(self) -> int:
        """The bytes of one decoded sample."""
        return DEEP_GREY_BYTES.get(self.image.mode, 1)


class PillowFile(PillowImage):
    """A file whose header Pillow reads. An animation's later frames come from `Animation`."""

    plugin: str  # For `open_with_pillow`.

    def __init__(self, file: OpenFile, reading: ReadingOptions) -> None:
        self.file = file
        self.reading = reading
        image, frames = self._open()
        super().__init__(image, reading, file, frames)

    def animation(self) -> "Animation":
        """Return the file as an animation, whose frames can be streamed."""
        from glscluster.image.formats.animation import shared_animation

        return shared_animation(self.file, self.plugin, self.reading.max_pixels)

    def decode_frames(self) -> Iterator[tuple[Decoded, float | None]]:
        """Yield each frame of an animation, upright and with its profile, and its milliseconds."""
        orientation = self._orientation()
        for pixels, milliseconds in self.animation().frames():
            decoded = Decoded.plain(pixels)
            self._add_colour_space(decoded)
            decoded.turn_upright(orientation)
            yield decoded, milliseconds

    def _open(self) -> tuple[Image.Image, int]:
        """Return Pillow's image, not yet loaded, and the number of frames."""
        if self.reading.page in (None, 1):
            image = open_with_pillow(self.file.handle, self.plugin)
            return image, getattr(image, "n_frames", 1)
        animation = self.animation()  # Counting frames anew for each would take quadratic time.
        return animation.image, animation.frame_count

    def _read(self, window: Window | None, *, indices: bool) -> Decoded:
        if indices and self.image.mode == "P":
            if self.page == 0:
                return _palette_indices(self.image)
            if self.image.format != "GIF":  # Its frames share no palette.
                image = open_with_pillow(self.file.handle, self.plugin)
                image.seek(self.page)
                return _palette_indices(image)
        decoded = self._first_frame() if self.page == 0 else self._later_frame()
        if self.reading.nodata is not None and self.pages == 1:
            values = self._values_before_lookup()
            if values is not None:
                decoded.is_recoded = True
                decoded.include_only(values != self.reading.nodata)
        return decoded

    def _values_before_lookup(self) -> np.ndarray | None:
        """Return the palette indices or the bits that `nodata` refers to, if the file has such."""
        return np.asarray(self.image) if self.image.mode in ("P", "1") else None

    def _first_frame(self) -> Decoded:
        return samples_of(self.image)

    def _later_frame(self) -> Decoded:
        return Decoded.plain(self.animation().frame(self.page).pixels)


class GifFile(PillowFile):
    """A GIF file, still or animated."""

    plugin = "GifImagePlugin:GifImageFile"


class IcoFile(PillowFile):
    """The largest icon in an ICO file."""

    plugin = "IcoImagePlugin:IcoImageFile"


class QoiFile(PillowFile):
    """A QOI file."""

    plugin = "QoiImagePlugin:QoiImageFile"


class BmpFile(PillowFile):
    """A BMP file. Pillow ignores the colour profile that version 5 of its header may point to."""

    plugin = "BmpImagePlugin:BmpImageFile"

    def _profile(self) -> bytes | None:
        header = self.file.read(BMP_V5_HEADER.size, BMP_HEADER_START).ljust(BMP_V5_HEADER.size)
        length, colour_space, start, size = BMP_V5_HEADER.unpack(header)
        if length != BMP_V5_HEADER.size or colour_space != BMP_EMBEDDED_PROFILE:
            return None
        return self.file.read(start=BMP_HEADER_START + start)[:size]


class PnmFile(PillowFile):
    """A Netpbm file. Pillow would rescale deep grey, and cut deep colour to 8 bits."""

    plugin = "PpmImagePlugin:PpmImageFile"

    def _first_frame(self) -> Decoded:
        if self._itemsize != 2:
            return super()._first_frame()
        from netpbmfile import NetpbmFile

        file = NetpbmFile(self.file.handle)
        images = file.asarray().reshape(-1, file.height, file.width, file.depth)
        return Decoded.plain(images[0].astype(np.uint16), file.maxval)

    @property
    def _itemsize(self) -> int:
        # Where the largest value is not 255, Pillow keeps it last among its decoder's settings.
        settings = self.image.tile[0].args if self.image.tile else None  # type: ignore[attr-defined]
        is_deep = self.image.mode == "I" or (isinstance(settings, tuple) and settings[-1] > 255)
        return 2 if is_deep else super()._itemsize


class WebpFile(PillowFile):
    """A WebP file, still or animated. Pillow does not say whether it is lossy."""

    plugin = "WebPImagePlugin:WebPImageFile"

    def __init__(self, file: OpenFile, reading: ReadingOptions) -> None:
        super().__init__(file, reading)
        self.is_lossy = _is_lossy_webp(file)


def _is_lossy_webp(file: OpenFile) -> bool:
    """Return whether a WebP file's first chunk of pixels is of the lossy kind."""
    start = RIFF_HEADER_BYTES
    while len(head := file.read(8, start)) == 8:
        kind, size = struct.unpack("<4sI", head)
        if kind in (b"VP8 ", b"VP8L"):
            return kind == b"VP8 "
        if kind == b"ANMF":  # A frame, whose own chunks lie inside it.
            start += 8 + WEBP_FRAME_HEADER_BYTES
        else:
            start += 8 + size + size % 2
    return False


def parse_exif(info: Mapping[Any, Any]) -> Image.Exif:
    """Parse the EXIF block in `info`, the metadata of a Pillow image.

    The image's own `getexif` would add an orientation from XMP, which viewers ignore.
    """
    blank = Image.Image()
    blank.info = {key: info[key] for key in EXIF_KEYS if key in info}
    return blank.getexif()


def camera_profile(exif: Image.Exif) -> bytes | None:
    """Return Adobe RGB's profile if EXIF calls for it. Cameras embed none, but mark it as R03."""
    is_marked = exif.get_ifd(IFD.Interop).get(Interop.InteropIndex) == "R03"
    if is_marked and exif.get_ifd(IFD.Exif).get(Base.ColorSpace) != EXIF_SRGB:
        return described_profile(ADOBE_RGB, ADOBE_GAMMA)
    return None


def samples_of(image: Image.Image) -> Decoded:
    """Return a Pillow image's pixels as grey, RGB or CMYK, with alpha if it has transparency."""
    mode = _plain_mode(image)
    # Pillow copies the whole image even to convert it to the mode that it has.
    samples = np.asarray(image if mode == image.mode else image.convert(mode))
    if mode == "CMYK":
        return Decoded(samples, 255, "cmyk")
    if mode.startswith("I;"):
        samples = samples.astype(np.uint16)  # In the machine's byte order.
    return Decoded.plain(samples)


def _plain_mode(image: Image.Image) -> str:
    """Return the mode in which an image's samples are taken: no palette, YCbCr or the like."""
    if image.mode in DEEP_GREY_BYTES or image.mode == "CMYK":
        return image.mode
    mode = "L" if image.mode in ("1", "L", "LA", "La") else "RGB"
    return mode + "A" if image.has_transparency_data else mode


def _palette_indices(image: Image.Image) -> Decoded:
    """Return a palette image's indices, with its transparent pixels excluded."""
    decoded = Decoded.plain(np.asarray(image))
    if image.has_transparency_data:
        alpha = np.asarray(image.convert("RGBA").getchannel("A"))
        decoded.include_only(alpha >= MIN_ALPHA["soft"])
    return decoded
