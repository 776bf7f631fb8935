"""What Pillow reads. Formats whose deep samples it would cut have subclasses of their own."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from PIL import ExifTags, Image, PngImagePlugin

from glscluster.io.formats.base import Header, OpenImage
from glscluster.options.reading import ReadingOptions
from glscluster.pixels.decoded import Decoded

DEEP_GREY_MODES = ("I", "I;16", "I;16B", "I;16L", "I;16N", "F")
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
    def __init__(self, image: Image.Image, reading: ReadingOptions) -> None:
        super().__init__(reading, getattr(image, "n_frames", 1), "frame")
        self.image = image
        if reading.page:
            image.seek(self.page)

    @property
    def header(self) -> Header:
        image = self.image
        return Header(image.height, image.width, len(image.getbands()), 1, self.pages)

    def decode(self) -> Decoded:
        image = self.image
        mode = image.mode
        if mode not in (*DEEP_GREY_MODES, "CMYK"):
            mode = ("L" if mode in ("1", "L", "LA") else "RGB") + "A" * image.has_transparency_data
        samples = np.asarray(image if mode == image.mode else image.convert(mode))
        decoded = Decoded(samples, 255, "cmyk") if mode == "CMYK" else Decoded.plain(samples)
        decoded.profile = image.info.get("icc_profile")
        decoded.is_lossy = image.format in ("JPEG", "MPO")
        decoded.turn_upright(image.getexif().get(ExifTags.Base.Orientation))
        return decoded

    def decode_indices(self) -> Decoded:
        if self.image.mode != "P":
            return self.decode()
        decoded = Decoded.plain(np.asarray(self.image))
        if self.image.has_transparency_data:
            decoded.include_only(np.asarray(self.image.convert("RGBA").getchannel("A")) >= 128)
        decoded.turn_upright(self.image.getexif().get(ExifTags.Base.Orientation))
        return decoded
