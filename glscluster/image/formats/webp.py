"""WebP files."""

import struct

from glscluster.image.formats.base import OpenFile
from glscluster.image.formats.pillow import PillowFile
from glscluster.image.options import ReadingOptions

RIFF_HEADER_BYTES, FRAME_HEADER_BYTES = 12, 16


class WebpFile(PillowFile):
    formats = ("WEBP",)

    def __init__(self, file: OpenFile, reading: ReadingOptions) -> None:
        super().__init__(file, reading)
        self.is_lossy = _starts_lossy(file)


def _starts_lossy(file: OpenFile) -> bool:
    """By the first chunk of pixels, which may lie inside a frame's chunk."""
    start = RIFF_HEADER_BYTES
    while len(head := file.read(8, start)) == 8:
        kind, size = struct.unpack("<4sI", head)
        if kind in (b"VP8 ", b"VP8L"):
            return kind == b"VP8 "
        start += 8 + (FRAME_HEADER_BYTES if kind == b"ANMF" else size + size % 2)
    return False
