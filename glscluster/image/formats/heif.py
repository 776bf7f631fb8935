"""AVIF and HEIC, the two kinds of HEIF file."""

import io
import struct
from fractions import Fraction
from functools import cached_property

import numpy as np

from glscluster.errors import InputError
from glscluster.image.colour.profiles import CodePoints
from glscluster.image.decoded import Decoded
from glscluster.image.formats.base import Header, OpenFile, OpenImage, check_size
from glscluster.image.formats.boxes import boxes, contents
from glscluster.image.formats.pillow import PillowFile
from glscluster.image.options import ReadingOptions
from glscluster.image.windows import Window
from glscluster.parallel.threads import allowed_threads

# Flags in the third byte of the codec's configuration.
HIGH_BIT_DEPTH = 0x40
TWELVE_BIT = 0x20
# A crop's width, height and two offsets, each as a numerator and a denominator.
CLEAN_APERTURE = struct.Struct(">4IiIiI")


class AvifFile(PillowFile):
    """An AVIF file. Pillow would cut a deep one to 8 bits, and ignores code points and crops."""

    plugin = "AvifImagePlugin:AvifImageFile"

    @property
    def header(self) -> Header:
        height, width = self._crop.shape
        return super().header._replace(height=height, width=width)

    def check(self, *, whole: bool = True) -> None:
        super().check(whole=whole)
        check_size(*self.image.size, self.reading.max_pixels)  # All is decoded, then cropped.

    def _read(self, window: Window | None, *, indices: bool) -> Decoded:
        if self._bits == 8:
            decoded = super()._read(window, indices=indices)
        else:
            from imagecodecs import avif_decode

            samples = avif_decode(self.file.read(), self.page, numthreads=allowed_threads())
            decoded = Decoded.plain(samples, 2**self._bits - 1)
        decoded.samples = decoded.samples[self._crop]
        return decoded

    def _code_points(self) -> CodePoints | None:
        """Return those of the first `nclx` box, unless there is an ICC profile."""
        if self.image.info.get("icc_profile"):
            return None
        for colour in contents(self.file, b"colr"):
            if colour.startswith(b"nclx"):
                return CodePoints(*struct.unpack_from(">HH", colour, 4))
        return None

    @property
    def _itemsize(self) -> int:
        return 1 if self._bits == 8 else 2

    @cached_property
    def _bits(self) -> int:
        """The depth in the first codec configuration. Those of alpha or a gain map follow it."""
        flags = next(contents(self.file, b"av1C"), bytes(3))[2]
        if not flags & HIGH_BIT_DEPTH:
            return 8
        return 12 if flags & TWELVE_BIT else 10

    @cached_property
    def _crop(self) -> Window:
        """The part to show, before any turn. A crop that is invalid is ignored, as in browsers."""
        whole = Window.whole((self.image.height, self.image.width))
        aperture = _primary_properties(self.file).get(b"clap", b"")
        if len(aperture) != CLEAN_APERTURE.size:
            return whole
        terms = CLEAN_APERTURE.unpack(aperture)
        if not all(terms[1::2]):
            return whole
        width, height, x_offset, y_offset = map(Fraction, terms[::2], terms[1::2])
        rows = _centred_span(self.image.height, height, y_offset)
        columns = _centred_span(self.image.width, width, x_offset)
        return Window(rows, columns) if rows and columns else whole


class HeicImage(OpenImage):
    """One image of a HEIC file: by default, its primary one. libheif crops it and turns it.

    It is read through pillow-heif's own interface, since its Pillow plugin cuts deep colour.
    """

    page_noun = "frame"
    is_lossy = True

    def __init__(self, file: OpenFile, reading: ReadingOptions) -> None:
        try:
            from pillow_heif import open_heif
        except ImportError:
            raise InputError(
                'HEIC needs the heic extra: pip install ".[heic]" in a clone'
            ) from None
        frames = open_heif(file.read(), convert_hdr_to_8bit=False, hdr_to_16bit=False)
        super().__init__(file, reading, len(frames))
        if reading.page is None:
            self.page = frames.primary_index
        self._frame = frames[self.page]
        self._bits = self._frame.info["bit_depth"]

    @property
    def header(self) -> Header:
        width, height = self._frame.size
        bands = len(self._frame.mode.partition(";")[0])  # A mode is such as "RGBA;10".
        return Header(height, width, bands, 1 if self._bits <= 8 else 2, self.pages)

    def _read(self, window: Window | None, *, indices: bool) -> Decoded:
        width = self._frame.size[0]
        samples = np.array(np.asarray(self._frame)[:, :width])  # Its rows may be padded.
        decoded = Decoded.plain(samples, 2**self._bits - 1)
        decoded.is_premultiplied = self._frame.premultiplied_alpha
        return decoded

    def _profile(self) -> bytes | None:
        return self._frame.info.get("icc_profile")

    def _code_points(self) -> CodePoints | None:
        codes = self._frame.info.get("nclx_profile")
        if not codes or self._frame.info.get("icc_profile"):
            return None
        return CodePoints(codes["color_primaries"], codes["transfer_characteristics"])


def _centred_span(side: int, length: Fraction, offset: Fraction) -> slice | None:
    """Return `length` pixels centred `offset` from the middle of `side`, if they are whole."""
    start = (side - length) / 2 + offset
    stop = start + length
    if start.denominator == stop.denominator == 1 and 0 <= start < stop <= side:
        return slice(int(start), int(stop))
    return None


def _primary_properties(file: OpenFile) -> dict[bytes, bytes]:
    """Return the main image's properties by type. A thumbnail or a gain map has its own."""
    primary = next(contents(file, b"pitm"), None)
    container = next((box for box in boxes(file) if box.kind == b"ipco"), None)
    if primary is None or container is None:
        return {}
    properties = list(boxes(file, container.start, container.start + container.size))
    primary_id = int.from_bytes(primary[4:])
    found = {}
    for table in contents(file, b"ipma"):
        for number in _property_numbers(table).get(primary_id, []):
            if 1 <= number <= len(properties):
                box = properties[number - 1]
                found[box.kind] = file.read(box.size, box.start)
    return found


def _property_numbers(table: bytes) -> dict[int, list[int]]:
    """Parse an `ipma` box into the numbers, from 1, of each item's properties."""
    id_bytes = 2 if table[0] == 0 else 4
    number_bytes = 2 if table[3] & 1 else 1
    number_mask = 2 ** (8 * number_bytes - 1) - 1  # The top bit marks a property as essential.
    entries = io.BytesIO(table[8:])
    numbers = {}
    while item_id := entries.read(id_bytes):
        count = int.from_bytes(entries.read(1))
        numbers[int.from_bytes(item_id)] = [
            int.from_bytes(entries.read(number_bytes)) & number_mask for _ in range(count)
        ]
    return numbers
