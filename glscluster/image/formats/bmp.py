"""BMP files. Pillow does not tell the profile that the fifth version of the header may hold."""

import struct

from glscluster.image.formats.pillow import PillowFile

HEADER_START, FIFTH_HEADER = 14, struct.Struct("<I52x4s52x2I4x")
EMBEDDED = b"DEBM"


class BmpFile(PillowFile):
    formats = ("BMP",)

    def _profile(self) -> bytes | None:
        header = self.file.read(FIFTH_HEADER.size, HEADER_START).ljust(FIFTH_HEADER.size)
        length, space, start, size = FIFTH_HEADER.unpack(header)
        if (length, space) != (FIFTH_HEADER.size, EMBEDDED):
            return None
        return self.file.read(start=HEADER_START + start)[:size]
