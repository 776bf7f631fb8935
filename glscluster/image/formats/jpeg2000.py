"""JPEG 2000: pictures through imagecodecs, which keeps their depth, and maps through GDAL."""

import math
import struct

import imagecodecs
import numpy as np

from glscluster.errors import InputError
from glscluster.image.decoded import Decoded
from glscluster.image.formats.base import Header, OpenFile, OpenImage, with_white
from glscluster.image.formats.boxes import boxes, contents
from glscluster.image.formats.sidecars import has_map_sidecar
from glscluster.image.options import ReadingOptions
from glscluster.image.windows import Window
from glscluster.parallel.threads import allowed_threads

CODESTREAM_START = b"\xff\x4f\xff\x51"  # The start marker, then that of the sizes (SIZ).
SIZES = struct.Struct(">4xH2x4I16xH")  # The marker's length, the image's edges, the components.
CODING_STYLE = b"\xff\x52"
WAVELET_OFFSET = 13  # From the marker of the coding style.
IRREVERSIBLE_WAVELET = 0
GEO_JP2 = bytes.fromhex("b14bf8bd083d4b43a5ae8cd7d5a6ce03")
CMYK = 12  # This and the next are enumerated colour spaces.
GREY = 17
OPACITY_TYPES = (1, 2)


def open_jpeg2000(file: OpenFile, reading: ReadingOptions) -> OpenImage:
    """Open a JPEG 2000 file, with GDAL if it is a map or if imagecodecs cannot decode it."""
    picture = Jpeg2000Image(file, reading)
    if not picture.needs_gdal():
        return picture
    from glscluster.image.formats.maps import FormatTraits, MapImage

    traits = FormatTraits(
        picture.gdal_driver, is_rgb=True, is_lossy=picture.is_lossy, profile=picture.profile()
    )
    return MapImage(file, reading, traits)


class Jpeg2000Image(OpenImage):
    """A JP2 file or a bare codestream. Pillow would cut it to 8 bits and four bands."""

    gdal_driver: str = "JP2OpenJPEG"
    # A bare codestream has no boxes.
    _codestream_start = 0
    _colour_box = b""
    _palette_box = b""
    _channels_box = b""

    def __init__(self, file: OpenFile, reading: ReadingOptions) -> None:
        super().__init__(file, reading)
        self._file = file
        if file.read(4) != CODESTREAM_START:
            self._read_boxes()
        self._read_codestream_header()

    def needs_gdal(self) -> bool:
        """Return whether it is a map, has bands of unlike depths, or is wanted at a lower level."""
        if self._palette_box or self._colour_space == CMYK:
            return False
        is_map = self.has_map_tags or (self._path is not None and has_map_sidecar(self._path))
        return is_map or len(set(self._depths)) > 1 or self.reading.level > 0

    @property
    def header(self) -> Header:
        return Header(*self._shape, len(self._depths), math.ceil(max(self._depths) / 8), 1)

    def _read(self, window: Window | None, *, indices: bool) -> Decoded:
        if indices and self._palette_box:
            return self._decode_from(self._codestream_start)
        space = self._colour_space
        # Given the boxes too, the decoder would apply a profile itself, and only for 8 or 16 bits.
        skips_boxes = space in (None, CMYK) and not self._palette_box
        decoded = self._decode_from(self._codestream_start if skips_boxes else 0)
        bands = decoded.samples.shape[2]
        if space == CMYK and bands >= 4:
            decoded.model = "cmyk"
            decoded.alpha_band = None
        elif bands in (2, 3, 4) and not (self._declares_alpha or self._palette_box):
            decoded.model = "bands" if bands == 2 or space == GREY else "rgb"
            decoded.alpha_band = None
        return decoded

    def _profile(self) -> bytes | None:
        is_icc = self._colour_box[:1] in (b"\2", b"\3")
        return self._colour_box[3:] if is_icc and not self._palette_box else None

    @property
    def _colour_space(self) -> int | None:
        """The number of its colour space; `None` if it has a profile instead, or says nothing."""
        is_enumerated = self._colour_box[:1] == b"\1"
        return int.from_bytes(self._colour_box[3:7]) if is_enumerated else None

    @property
    def _declares_alpha(self) -> bool:
        """Whether a channel is opacity. Each is defined by its number, its type and its colour."""
        definitions = struct.iter_unpack(">3H", self._channels_box[2:])
        return any(kind in OPACITY_TYPES for _, kind, _ in definitions)

    def _decode_from(self, start: int) -> Decoded:
        content = self._file.read(start=start)
        samples = imagecodecs.jpeg2k_decode(content, planar=False, numthreads=allowed_threads())
        return Decoded.plain(*with_white(np.atleast_3d(samples), max(self._depths)))

    def _read_boxes(self) -> None:
        """Find the colour space, the palette, the codestream and any georeferencing."""
        file = self._file
        self._colour_box = next(contents(file, b"colr"), b"")
        self._palette_box = next(contents(file, b"pclr"), b"")
        self._channels_box = next(contents(file, b"cdef"), b"")
        for box in boxes(file):
            if box.kind == b"jp2c":
                self._codestream_start = self._codestream_start or box.start
            elif box.kind == b"uuid":
                self.has_map_tags |= file.read(len(GEO_JP2), box.start) == GEO_JP2
            elif box.kind == b"xml ":
                self.has_map_tags |= b"<GDALMultiDomainMetadata" in file.read(256, box.start)
            elif box.kind == b"asoc":  # GML.
                self.has_map_tags = True

    def _read_codestream_header(self) -> None:
        """Find the size, the bits of each band, and whether the compression is lossy."""
        start = self._file.read(1 << 16, self._codestream_start)
        if not start.startswith(CODESTREAM_START):
            raise InputError("the file is damaged or truncated")
        length, right, bottom, left, top, components = SIZES.unpack_from(start)
        self._shape = (bottom - top, right - left)
        if self._palette_box:
            depths = self._palette_box[3 : 3 + self._palette_box[2]]
        else:
            depths = start[SIZES.size :: 3][:components]
        self._depths = [(depth & 0x7F) + 1 for depth in depths]  # The top bit means signed.
        style = start.find(CODING_STYLE, 4 + length)
        self.is_lossy = style > 0 and start[style + WAVELET_OFFSET] == IRREVERSIBLE_WAVELET
