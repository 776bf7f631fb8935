"""JPEG files."""

import imagecodecs
from PIL import Image

from glscluster.io.formats.pillow import PillowFile
from glscluster.options.reading import ReadingOptions
from glscluster.pixels.decoded import Decoded

START_OF_SCAN, END_OF_IMAGE = b"\xff\xda", b"\xff\xd9"


class JpegFile(PillowFile):
    formats = ("JPEG",)

    @staticmethod
    def _count_frames(image: Image.Image, reading: ReadingOptions) -> int:
        """A camera's further frames are previews and depth maps, read only if they are named."""
        return getattr(image, "n_frames", 1) if reading.page else 1

    def _stored(self) -> Decoded:
        if self.page == 0 and self.image.mode in ("L", "RGB"):
            content = self.file.read()
            end = content.rfind(END_OF_IMAGE)
            # Over twice as fast as Pillow, but it would fill in a truncated file with grey.
            if end > 0 and content.find(START_OF_SCAN, end) < 0:
                return Decoded.plain(imagecodecs.jpeg8_decode(content))
        return super()._stored()
