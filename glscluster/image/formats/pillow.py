"""What Pillow reads. Formats with deeper samples or more to declare have subclasses."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from PIL import Image, PngImagePlugin

from glscluster.image.colour.profiles import described_profile
from glscluster.image.decoded import Decoded
from glscluster.image.formats import exif
from glscluster.image.formats.base import Header, OpenFile, OpenImage
from glscluster.image.options import ReadingOptions
from glscluster.image.preparing import LEAST_ALPHA

DEEP_GREY_BYTES = {"I;16": 2, "I;16B": 2, "I;16L": 2, "I;16N": 2, "I": 4, "F": 4}
GDAL_DRIVERS = {"JPEG": "JPEG", "MPO": "JPEG", "PNG": "PNG", "GIF": "GIF", "BMP": "BMP"}
MOST_TEXT = 64 << 20  # In one PNG chunk: editors store long histories there.

_readers, _readers_lock = 0, threading.Lock()
_pillows_limits = Image.MAX_IMAGE_PIXELS, PngImagePlugin.MAX_TEXT_CHUNK


@contextmanager
def our_size_limit_only() -> Iterator[None]:
    """Lift Pillow's own limits, which are globals, for as long as any thread is reading."""
    global _readers, _pillows_limits
    with _readers_lock:
        if not _readers:
            _pillows_limits = Image.MAX_IMAGE_PIXELS, PngImagePlugin.MAX_TEXT_CHUNK
            Image.MAX_IMAGE_PIXELS, PngImagePlugin.MAX_TEXT_CHUNK = None, MOST_TEXT
        _readers += 1
    try:
        yield
    finally:
        with _readers_lock:
            _readers -= 1
            if not _readers:
                Image.MAX_IMAGE_PIXELS, PngImagePlugin.MAX_TEXT_CHUNK = _pillows_limits


class PillowImage(OpenImage):
    """The pixels that an image of Pillow's holds, or will once it is loaded."""

    def __init__(
        self,
        image: Image.Image,
        reading: ReadingOptions,
        file: OpenFile | None = None,
        frames: int = 1,
    ) -> None:
        super().__init__(file, reading, frames, "frame")
        self.image, self.is_lossy = image, image.format in ("JPEG", "MPO", "AVIF", "HEIF")
        self.gdal_driver = GDAL_DRIVERS.get(image.format or "")

    @property
    def header(self) -> Header:
        image = self.image
        bands = Image.getmodebands(self._plain_mode)
        return Header(image.height, image.width, bands, self._itemsize, self.pages)

    def _stored(self) -> Decoded:
        image, mode = self._frame(), self._plain_mode
        # Pillow copies the whole image even to convert it to the mode that it has.
        samples = np.asarray(image if mode == image.mode else image.convert(mode))
        if mode == "CMYK":
            return Decoded(samples, 255, "cmyk")
        return Decoded.plain(samples.astype(np.uint16) if mode.startswith("I;") else samples)

    def _indices(self) -> Decoded:
        image = self._frame()
        if image.mode != "P":
            return self._stored()
        decoded = Decoded.plain(np.asarray(image))
        if image.has_transparency_data:
            alpha = np.asarray(image.convert("RGBA").getchannel("A"))
            decoded.include_only(alpha >= LEAST_ALPHA["soft"])
        return decoded

    def _profile(self) -> bytes | None:
        info = self.image.info
        if self.image.mode == "LAB":  # Pillow has converted that.
            return None
        if info.get("icc_profile") or "srgb" in info:
            return info.get("icc_profile")
        if info.get("gamma") or "chromaticity" in info:
            gamma = 1 / info["gamma"] if info.get("gamma") else None
            return described_profile(info.get("chromaticity"), gamma)
        return exif.camera_profile(self._exif)

    def _orientation(self) -> object:
        return exif.orientation(self._exif)

    def _exif(self) -> Image.Exif:
        return self.image.getexif()

    def _frame(self) -> Image.Image:
        """Not before the size is checked: the way to a frame is to decode all before it."""
        if self.page:
            self.image.seek(self.page)
            self.check()
        return self.image

    @property
    def _itemsize(self) -> int:
        return DEEP_GREY_BYTES.get(self.image.mode, 1)

    @property
    def _plain_mode(self) -> str:
        image = self.image
        if image.mode in (*DEEP_GREY_BYTES, "CMYK"):
            return image.mode
        colour = "L" if image.mode in ("1", "L", "LA", "La") else "RGB"
        return colour + "A" * image.has_transparency_data


class PillowFile(PillowImage):
    """A file in one of these formats. Pillow's whole list has one that runs Ghostscript."""

    formats: tuple[str, ...] = ("GIF", "ICO", "QOI")

    def __init__(self, file: OpenFile, reading: ReadingOptions) -> None:
        self.file = file
        image = self._open()
        super().__init__(image, reading, file, self._count_frames(image, reading))

    def _open(self) -> Image.Image:
        return Image.open(self.file.handle, formats=self.formats)

    @staticmethod
    def _count_frames(image: Image.Image, reading: ReadingOptions) -> int:
        return getattr(image, "n_frames", 1)
