"""WebP files. Pillow does not say whether one is lossy."""

import struct

from glscluster.image.formats.base import OpenFile
from glscluster.image.formats.pillow import PillowFile
from glscluster.image.options import ReadingOptions

RIFF_HEADER_BYTES = 12
FRAME_HEADER_BYTES = 16


class WebpFile(PillowFile):
    """A WebP file, still or animated. The parameters are those of `PillowFile`."""

    formats = ("WEBP",)

    def __init__(self, file: OpenFile, reading: ReadingOptions) -> None:
        super().__init__(file, reading)
        self.is_lossy = _first_frame_is_lossy(file)


def _first_frame_is_lossy(file: OpenFile) -> bool:
    """Return whether the first chunk of pixels is of the lossy kind."""
    start = RIFF_HEADER_BYTES
    while len(head := file.read(8, start)) == 8:
        kind, size = struct.unpack("<4sI", head)
        if kind in (b"VP8 ", b"VP8L"):
            return kind == b"VP8 "
        if kind == b"ANMF":  # A frame, whose own chunks lie inside it.
            start += 8 + FRAME_HEADER_BYTES
        else:
            start += 8 + size + size % 2
    return False
