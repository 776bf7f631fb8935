"""JPEG files, through libjpeg-turbo."""

import io
import struct

import imagecodecs
import numpy as np
from PIL import Image

from glscluster.errors import InputError
from glscluster.image.decoded import Decoded
from glscluster.image.formats.base import OpenFile, with_white
from glscluster.image.formats.pillow import PillowFile, open_with_pillow, samples_of

START_OF_SCAN = b"\xff\xda"
END_OF_IMAGE = b"\xff\xd9"
START_OF_FRAME_MARKERS = set(range(0xFFC0, 0xFFD0)) - {0xFFC4, 0xFFC8, 0xFFCC}


class JpegFile(PillowFile):
    """A JPEG file of any depth. A camera's further frames (MPO) are whole images of their own."""

    plugin = "JpegImagePlugin:jpeg_factory"

    def _open(self) -> tuple[Image.Image, int]:
        offset = _bit_depth_offset(self.file)
        self._bits = 8 if offset is None else self.file.read(1, offset)[0]
        handle = self.file.handle
        if offset is not None and self._bits != 8:
            # Pillow refuses a header that is not of 8 bits, so it gets a copy that says it is.
            handle = io.BytesIO(self.file.read(offset) + b"\x08" + self.file.read(start=offset + 1))
        image = open_with_pillow(handle, self.plugin)
        # Further frames are previews and depth maps, which count only if a page is asked for.
        return image, getattr(image, "n_frames", 1) if self.reading.page else 1

    def _first_frame(self) -> Decoded:
        content = self.file.read()
        end = content.rfind(END_OF_IMAGE)
        is_complete = end > 0 and content.find(START_OF_SCAN, end) < 0
        # imagecodecs is over twice as fast as Pillow, but would fill in a truncated file with grey.
        if not is_complete:
            return self._decode_with_pillow()
        samples, white = with_white(imagecodecs.jpeg8_decode(content), self._bits)
        if self.image.mode == "CMYK":  # Adobe stores inks inverted, and Pillow takes all so.
            return Decoded(np.subtract(white or 1, samples, out=samples), white, "cmyk")
        return Decoded.plain(samples, white)

    def _later_frame(self) -> Decoded:
        self.image.seek(self.page)
        self.check()  # Its size is its own.
        return self._decode_with_pillow()

    def _decode_with_pillow(self) -> Decoded:
        """Decode the frame that Pillow's image is on."""
        if self._bits != 8:
            raise InputError(
                f"it is truncated, or a kind of {self._bits}-bit JPEG that is not read"
            )
        return samples_of(self.image)

    @property
    def _itemsize(self) -> int:
        return 1 if self._bits <= 8 else 2


def _bit_depth_offset(file: OpenFile) -> int | None:
    """Return where the frame's header gives the bits a sample, if the segments lead there."""
    start = 2
    while len(head := file.read(5, start)) == 5 and head[0] == 0xFF:
        marker, size = struct.unpack_from(">2H", head)
        if marker in START_OF_FRAME_MARKERS:
            return start + 4
        start += 1 if marker == 0xFFFF else 2 + size  # Any number of 0xFF may pad a marker.
    return None
