"""PNG files, through libpng: Pillow cuts 16-bit colour, and misses transparency in 2-bit grey."""

import struct
from collections.abc import Iterator
from functools import cached_property

import imagecodecs
import numpy as np
from PIL import ExifTags, Image

from glscluster.image.colour.profiles import CodePoints
from glscluster.image.decoded import NOT_UPRIGHT, Decoded
from glscluster.image.formats.base import OpenFile
from glscluster.image.formats.pillow import PillowFile, parse_exif

SIGNATURE_BYTES = 8
BIT_DEPTH_OFFSET = 24
CHUNKS_THAT_SHOW = b"IHDR PLTE tRNS IDAT iCCP sRGB gAMA cHRM cICP pHYs acTL fcTL fdAT".split()


class PngFile(PillowFile):
    """A PNG file, still or animated."""

    plugin = "PngImagePlugin:PngImageFile"

    def chunks_that_show(self) -> list[tuple[bytes, bytes]]:
        """Return the name and content of each chunk that decides how it looks: no text or time."""
        chunks = []
        for kind, start, size in png_chunks(self.file):
            if kind in CHUNKS_THAT_SHOW:
                chunks.append((kind, self.file.read(size, start)))
            if kind == b"IHDR" and self._orientation() in NOT_UPRIGHT:
                tags = Image.Exif()
                tags[ExifTags.Base.Orientation] = self._orientation()
                chunks.append((b"eXIf", tags.tobytes().removeprefix(b"Exif\0\0")))
        return chunks

    def _first_frame(self) -> Decoded:
        return Decoded.plain(imagecodecs.png_decode(self.file.read()))

    def _values_before_lookup(self) -> np.ndarray | None:
        bits = self.file.read(1, BIT_DEPTH_OFFSET)[0]
        if self.image.mode == "L" and bits < 8:
            return np.asarray(self.image) // (255 // (2**bits - 1))
        return super()._values_before_lookup()

    def _code_points(self) -> CodePoints | None:
        """Return those of the cICP chunk, which overrules every other declaration."""
        content = self._chunks_that_pillow_skips.get(b"cICP", b"")
        if len(content) != 4:
            return None
        primaries, transfer, _, is_full_range = content
        return CodePoints(primaries, transfer, bool(is_full_range))

    def _exif(self) -> Image.Exif:
        block = self._chunks_that_pillow_skips.get(b"eXIf")
        return super()._exif() if block is None else parse_exif({"exif": block})

    @property
    def _itemsize(self) -> int:
        return 2 if self.file.read(1, BIT_DEPTH_OFFSET) == b"\x10" else 1

    @cached_property
    def _chunks_that_pillow_skips(self) -> dict[bytes, bytes]:
        """The content of cICP, and of eXIf, which may follow the pixels of the first frame."""
        found = {}
        for kind, start, size in png_chunks(self.file):
            if kind == b"fdAT":
                break
            if kind in (b"cICP", b"eXIf"):
                found[kind] = self.file.read(size, start)
        return found


def png_chunks(file: OpenFile) -> Iterator[tuple[bytes, int, int]]:
    """Yield each chunk's type, and the start and the size of its content."""
    start = SIGNATURE_BYTES
    while len(head := file.read(8, start)) == 8:
        size, kind = struct.unpack(">I4s", head)
        yield kind, start + 8, size
        if kind == b"IEND":
            return
        start += size + 12  # With its length, type and checksum.
