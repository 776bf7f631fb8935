"""JPEG files."""

import io
import struct

import imagecodecs
from PIL import Image

from glscluster.errors import InputError
from glscluster.image.decoded import Decoded
from glscluster.image.formats.base import OpenFile, with_white
from glscluster.image.formats.pillow import PillowFile
from glscluster.image.options import ReadingOptions

START_OF_SCAN, END_OF_IMAGE = b"\xff\xda", b"\xff\xd9"
STARTS_OF_FRAME = set(range(0xFFC0, 0xFFD0)) - {0xFFC4, 0xFFC8, 0xFFCC}


class JpegFile(PillowFile):
    formats = ("JPEG",)

    def _open(self) -> Image.Image:
        """Pillow refuses a header that is not of 8 bits, so it is shown a copy that says it is."""
        place = _precision_place(self.file)
        self._bits = self.file.read(1, place)[0] if place else 8
        if self._bits == 8:
            return super()._open()
        content = self.file.read(place) + b"\x08" + self.file.read(start=place + 1)
        return Image.open(io.BytesIO(content), formats=self.formats)

    @staticmethod
    def _count_frames(image: Image.Image, reading: ReadingOptions) -> int:
        """A camera's further frames are previews and depth maps, read only if they are named."""
        return getattr(image, "n_frames", 1) if reading.page else 1

    def _stored(self) -> Decoded:
        content = self.file.read()
        end = content.rfind(END_OF_IMAGE)
        is_whole = end > 0 and content.find(START_OF_SCAN, end) < 0
        # Over twice as fast as Pillow, but it would fill in a truncated file with grey.
        if is_whole and self.page == 0 and self.image.mode in ("L", "RGB"):
            return Decoded.plain(*with_white(imagecodecs.jpeg8_decode(content), self._bits))
        if self._bits != 8:
            raise InputError(
                f"it is truncated, or a kind of {self._bits}-bit JPEG that is not read"
            )
        return super()._stored()

    @property
    def _itemsize(self) -> int:
        return -(-self._bits // 8)


def _precision_place(file: OpenFile) -> int:
    """Of the byte that gives the bits a sample; 0 if the segments do not lead to it."""
    start = 2
    while len(head := file.read(5, start)) == 5 and head[0] == 0xFF:
        marker, size = struct.unpack_from(">2H", head)
        if marker in STARTS_OF_FRAME:
            return start + 4
        start += 1 if marker == 0xFFFF else 2 + size  # Any number of 0xFF may pad a marker.
    return 0
