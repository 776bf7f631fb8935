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
from glscluster.image.formats.animation import Animation, Disposal, Frame, Piece, composited
from glscluster.image.formats.base import OpenFile, check_size
from glscluster.image.formats.pillow import PillowFile

SIGNATURE_BYTES = 8
BIT_DEPTH_OFFSET = 24
RGBA_BANDS = {1: (0, 0, 0), 2: (0, 0, 0, 1), 3: (0, 1, 2)}  # By the number of bands that there are.
CHUNKS_THAT_SHOW = b"IHDR PLTE tRNS IDAT iCCP sRGB gAMA cHRM cICP pHYs acTL fcTL fdAT".split()


class Chunk(NamedTuple):
    """A chunk's type, and where its content lies."""

    kind: bytes
    start: int
    size: int


class PngAnimation(Animation):
    """The frames of a PNG. libpng decodes each as a file of its own, at any depth."""

    def frames(self) -> Iterator[Frame]:
        is_grey = self.image.mode in ("1", "L", "LA", "I;16")
        return composited(self._pieces(), self.image, self.max_pixels, is_grey=is_grey)

    def _pieces(self) -> Iterator[Piece]:
        file = OpenFile(io.BytesIO(self.content), None)
        shared: dict[bytes, bytes] = {}
        # A poster has no control chunk, and is gone before the first frame.
        control = struct.pack(">4x4I4x2B", *self.image.size, 0, 0, Disposal.CLEAR, 0)
        stream: list[bytes] = []
        count = 0
        for kind, start, size in _chunks(file):
            content = file.read(size, start)
            if len(content) < size:
                raise EOFError("truncated")
            if kind in (b"IDAT", b"fdAT"):
                stream.append(content[4:] if kind == b"fdAT" else content)
            elif stream and kind in (b"fcTL", b"IEND"):
                is_poster = self.has_poster and not count
                yield self._piece(shared, control, b"".join(stream), is_poster=is_poster)
                stream = []
                count += 1
                if count == self.frame_count:
                    return
            if kind == b"fcTL":
                control = content
            elif kind in (b"IHDR", b"PLTE", b"tRNS"):
                shared[kind] = content
        raise EOFError("truncated")

    def _piece(
        self, shared: dict[bytes, bytes], control: bytes, stream: bytes, *, is_poster: bool
    ) -> Piece:
        """Decode a frame from the file's `shared` chunks, its own fcTL and its compressed rows."""
        width, height, left, top, ticks, rate, disposal, blend = struct.unpack(">4x4I2H2B", control)
        check_size(width, height, self.max_pixels)
        alone = io.BytesIO()
        alone.write(self.content[:SIGNATURE_BYTES])
        own = {b"IHDR": control[4:12] + shared[b"IHDR"][8:], b"IDAT": stream, b"IEND": b""}
        for kind, content in (shared | own).items():
            PngImagePlugin.putchunk(alone, kind, content)
        samples = np.atleast_3d(imagecodecs.png_decode(alone.getvalue()))
        pixels = samples
        if samples.shape[2] < 4:
            pixels = np.full((height, width, 4), np.iinfo(samples.dtype).max, samples.dtype)
            for channel, band in enumerate(RGBA_BANDS[samples.shape[2]]):
                pixels[..., channel] = samples[..., band]
        milliseconds = None if is_poster else 1000 * ticks / (rate or 100)
        return Piece(pixels, top, left, bool(blend), Disposal(disposal), milliseconds)


class PngFile(PillowFile):
    """A PNG file, still or animated."""

    formats = ("PNG",)
    animation_type = PngAnimation

    def chunks_that_show(self) -> list[tuple[bytes, bytes]]:
        """Return the name and content of each chunk that decides how it looks: no text or time."""
        chunks = []
        for kind, start, size in _chunks(self.file):
            if kind in CHUNKS_THAT_SHOW:
                chunks.append((kind, self.file.read(size, start)))
            if kind == b"IHDR" and self._orientation() in range(2, 9):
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


def _chunks(file: OpenFile) -> Iterator[Chunk]:
    """Yield the file's chunks in order."""
    start = SIGNATURE_BYTES
    while len(head := file.read(8, start)) == 8:
        size, kind = struct.unpack(">I4s", head)
        yield Chunk(kind, start + 8, size)
        if kind == b"IEND":
            return
        start += size + 12  # With its length, type and checksum.
