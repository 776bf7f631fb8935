"""PNG files, through libpng: Pillow cuts 16-bit colour, and misses transparency in 2-bit grey."""

import io
import struct
from collections.abc import Iterator
from functools import cached_property

import imagecodecs
from PIL import ExifTags, Image, PngImagePlugin

from glscluster.image.colour.profiles import coded_profile
from glscluster.image.decoded import Decoded
from glscluster.image.formats.base import check_size
from glscluster.image.formats.pillow import PillowFile

SIGNATURE_BYTES, BIT_DEPTH_PLACE = 8, 24
CHUNKS_THAT_SHOW = b"IHDR PLTE tRNS IDAT IEND iCCP sRGB gAMA cHRM cICP".split()


class PngFile(PillowFile):
    formats = ("PNG",)

    def _stored(self) -> Decoded:
        if self.page == 0:
            return Decoded.plain(imagecodecs.png_decode(self.file.read()))
        if self._itemsize == 1:
            return super()._stored()
        # Only when it decodes them all does it lay each frame over those before.
        check_size(*self.image.size, self.reading.max_pixels, self.pages)
        return Decoded.plain(imagecodecs.apng_decode(self.file.read())[self.page].copy())

    def without_notes(self) -> bytes:
        """The file with only what decides how its first frame looks: no text, time or place."""
        bare, turned = io.BytesIO(), Image.Exif()
        bare.write(self.file.read(SIGNATURE_BYTES))
        for kind, start, size in self._chunks():
            if kind in CHUNKS_THAT_SHOW:
                PngImagePlugin.putchunk(bare, kind, self.file.read(size, start))
            if kind == b"IHDR" and self._orientation() in range(2, 9):
                turned[ExifTags.Base.Orientation] = self._orientation()
                PngImagePlugin.putchunk(bare, b"eXIf", turned.tobytes().removeprefix(b"Exif\0\0"))
        return bare.getvalue()

    def _profile(self) -> bytes | None:
        """Code points rank above a profile, which ranks above sRGB, gamma and chromaticities."""
        if len(code_points := self._unread_chunks.get(b"cICP", b"")) == 4:
            primaries, transfer, _, is_full_range = code_points
            return coded_profile(primaries, transfer, is_full_range=bool(is_full_range))
        return super()._profile()

    def _exif(self) -> Image.Exif:
        if b"eXIf" in self._unread_chunks:
            self.image.info["exif"] = self._unread_chunks[b"eXIf"]
        # PNG's own method would decode the pixels again, to see what follows them.
        return Image.Image.getexif(self.image)

    @property
    def _itemsize(self) -> int:
        return 2 if self.file.read(1, BIT_DEPTH_PLACE) == b"\x10" else 1

    @cached_property
    def _unread_chunks(self) -> dict[bytes, bytes]:
        return {
            kind: self.file.read(size, start)
            for kind, start, size in self._chunks()
            if kind in (b"cICP", b"eXIf")
        }

    def _chunks(self) -> Iterator[tuple[bytes, int, int]]:
        """The type of each, and the start and size of its content."""
        start, kind = SIGNATURE_BYTES, b""
        while kind != b"IEND" and len(head := self.file.read(8, start)) == 8:
            size, kind = struct.unpack(">I4s", head)
            yield kind, start + 8, size
            start += size + 12
