"""JPEG 2000, through imagecodecs: Pillow cuts deep colour to 8 bits, and has four bands at most."""

import struct

import imagecodecs
import numpy as np

from glscluster.errors import InputError
from glscluster.image.decoded import Decoded
from glscluster.image.formats.base import Header, OpenFile, OpenImage, with_white
from glscluster.image.formats.boxes import boxes, contents
from glscluster.image.options import ReadingOptions
from glscluster.parallel.threads import allowed_threads

CODESTREAM_START = b"\xff\x4f\xff\x51"  # The SIZ marker follows at once.
CODING_STYLE = b"\xff\x52"
GEO_JP2 = bytes.fromhex("b14bf8bd083d4b43a5ae8cd7d5a6ce03")
CMYK, GREY = 12, 17  # Of the enumerated colour spaces.


class Jpeg2000Image(OpenImage):
    gdal_driver = "JP2OpenJPEG"

    def __init__(self, file: OpenFile, reading: ReadingOptions) -> None:
        super().__init__(file, reading)
        self._file, self._start, self._colour, self._palette = file, 0, b"", b""
        if file.read(4) != CODESTREAM_START:
            self._read_boxes()
        start = file.read(1 << 16, self._start)
        if not start.startswith(CODESTREAM_START):
            raise InputError("the file is damaged or truncated")
        length, right, bottom, left, top, bands = struct.unpack_from(">H2x4I16xH", start, 4)
        depths = self._palette[3 : 3 + self._palette[2]] if self._palette else start[42:43]
        self._bits = (max(depths) & 0x7F) + 1
        self._shape = bottom - top, right - left, len(depths) if self._palette else bands
        self.keeps_values = self._bits >= 8 and not self._palette
        # Of the two wavelets, that numbered 0 is irreversible.
        style = start.find(CODING_STYLE, 4 + length)
        self.is_lossy = style > 0 and start[style + 13] == 0

    @property
    def header(self) -> Header:
        return Header(*self._shape, -(-self._bits // 8), 1)

    def _stored(self) -> Decoded:
        space = int.from_bytes(self._colour[3:7]) if self._colour[:1] == b"\1" else None
        # Given the boxes too, the decoder would apply a profile itself, and only for 8 or 16 bits.
        is_bare = (space in (None, CMYK)) and not self._palette
        decoded = self._decoded(self._start if is_bare else 0)
        count = decoded.samples.shape[2]
        if space == CMYK and count >= 4:
            decoded.model, decoded.alpha_band = "cmyk", None
        elif count > 1 and not self._has_alpha and (space == GREY or self.has_map_tags):
            decoded.model = "rgb" if count >= 3 and space != GREY else "bands"
            decoded.alpha_band = None
        return decoded

    def _indices(self) -> Decoded:
        return self._decoded(self._start) if self._palette else self._stored()

    def _profile(self) -> bytes | None:
        is_icc = self._colour[:1] in (b"\2", b"\3")
        return self._colour[3:] if is_icc and not self._palette else None

    @property
    def _has_alpha(self) -> bool:
        """Each channel's definition is its number, its type (1 or 2 for opacity) and its colour."""
        definitions = next(contents(self._file, b"cdef"), b"\0\0")[2:] if self._start else b""
        return any(kind in (1, 2) for _, kind, _ in struct.iter_unpack(">3H", definitions))

    def _decoded(self, start: int) -> Decoded:
        content = self._file.read(start=start)
        samples = imagecodecs.jpeg2k_decode(content, planar=False, numthreads=allowed_threads())
        return Decoded.plain(*with_white(np.atleast_3d(samples), self._bits))

    def _read_boxes(self) -> None:
        file = self._file
        self._colour = next(contents(file, b"colr"), b"")
        self._palette = next(contents(file, b"pclr"), b"")
        for box in boxes(file):
            if box.kind == b"jp2c":
                self._start = self._start or box.start
            elif box.kind == b"asoc" or (box.kind, file.read(16, box.start)) == (b"uuid", GEO_JP2):
                self.has_map_tags = True
