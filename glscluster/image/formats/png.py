"""PNG files, through libpng: Pillow cuts 16-bit colour, and misses transparency in 2-bit grey."""

import io
import struct
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import imagecodecs
import numpy as np
from PIL import ExifTags, Image, PngImagePlugin

from glscluster.image.colour.profiles import CodePoints
from glscluster.image.decoded import Decoded
from glscluster.image.formats import exif
from glscluster.image.formats.animation import Animation, Frame, shared_animation
from glscluster.image.formats.base import OpenFile, check_size
from glscluster.image.formats.pillow import PillowFile

SIGNATURE_BYTES = 8
BIT_DEPTH_OFFSET = 24
CHUNKS_THAT_SHOW = b"IHDR PLTE tRNS IDAT IEND iCCP sRGB gAMA cHRM cICP".split()


class Chunk(NamedTuple):
    """A chunk's type, and where its content lies."""

    kind: bytes
    start: int
    size: int


class PngFile(PillowFile):
    """A PNG file, still or animated."""

    formats = ("PNG",)

    def animation(self) -> Animation:
        kind = DeepPngAnimation if self._itemsize == 2 else Animation
        return shared_animation(kind, self.file, self.formats, self.reading.max_pixels)

    def without_notes(self) -> bytes:
        """Return the file with only what decides how its first frame looks: no text or time."""
        stripped = io.BytesIO()
        stripped.write(self.file.read(SIGNATURE_BYTES))
        for kind, start, size in _chunks(self.file):
            if kind in CHUNKS_THAT_SHOW:
                PngImagePlugin.putchunk(stripped, kind, self.file.read(size, start))
            if kind == b"IHDR" and self._orientation() in range(2, 9):
                tags = Image.Exif()
                tags[ExifTags.Base.Orientation] = self._orientation()
                PngImagePlugin.putchunk(stripped, b"eXIf", tags.tobytes().removeprefix(b"Exif\0\0"))
        return stripped.getvalue()

    def _first_frame(self) -> Decoded:
        return Decoded.plain(imagecodecs.png_decode(self.file.read()))

    def _values_before_lookup(self) -> np.ndarray | None:
        bits = self.file.read(1, BIT_DEPTH_OFFSET)[0]
        if self.image.mode == "L" and bits < 8:
            return np.asarray(self.image) // (255 // (2**bits - 1))
        return super()._values_before_lookup()

    @property
    def _code_points(self) -> CodePoints | None:
        """Those of the cICP chunk, which overrules every other declaration."""
        content = self._chunks_that_pillow_skips.get(b"cICP", b"")
        if len(content) != 4:
            return None
        primaries, transfer, _, is_full_range = content
        return CodePoints(primaries, transfer, bool(is_full_range))

    def _exif(self) -> Image.Exif:
        block = self._chunks_that_pillow_skips.get(b"eXIf")
        return super()._exif() if block is None else exif.from_info({"exif": block})

    @property
    def _itemsize(self) -> int:
        return 2 if self.file.read(1, BIT_DEPTH_OFFSET) == b"\x10" else 1

    @cached_property
    def _chunks_that_pillow_skips(self) -> dict[bytes, bytes]:
        """The content of cICP, and of eXIf, which may follow the pixels of the first frame."""
        found = {}
        for kind, start, size in _chunks(self.file):
            if kind == b"fdAT":
                break
            if kind in (b"cICP", b"eXIf"):
                found[kind] = self.file.read(size, start)
        return found


class DeepPngAnimation(Animation):
    """A 16-bit animated PNG. libpng draws frames over each other only if it decodes them all."""

    def frames(self) -> Iterator[Frame]:
        check_size(*self.image.size, self.max_pixels, self.frame_count)
        file = OpenFile(io.BytesIO(self.content), None)
        durations: list[float | None] = []
        if self.image.info.get("default_image"):  # For viewers that do not animate.
            durations.append(None)
        for chunk in _chunks(file):
            if chunk.kind == b"fcTL":
                numerator, denominator = struct.unpack(">20x2H", file.read(24, chunk.start))
                durations.append(1000 * numerator / (denominator or 100))
        canvases = imagecodecs.apng_decode(self.content)
        for index in range(self.frame_count):
            pixels = canvases[index].copy()
            pixels.flags.writeable = False
            yield Frame(pixels, durations[index])


def _chunks(file: OpenFile) -> Iterator[Chunk]:
    """Yield the file's chunks in order."""
    start = SIGNATURE_BYTES
    while len(head := file.read(8, start)) == 8:
        size, kind = struct.unpack(">I4s", head)
        yield Chunk(kind, start + 8, size)
        if kind == b"IEND":
            return
        start += size + 12  # With its length, type and checksum.
