"""BMP files. Pillow ignores the colour profile that version 5 of the header may point to."""

import struct

from glscluster.image.formats.pillow import PillowFile

HEADER_START = 14
V5_HEADER = struct.Struct("<I52x4s52x2I4x")  # Its length, colour space, and the profile's place.
EMBEDDED_PROFILE = b"DEBM"


class BmpFile(PillowFile):
    """A BMP file."""

    formats = ("BMP",)

    def _profile(self) -> bytes | None:
        header = self.file.read(V5_HEADER.size, HEADER_START).ljust(V5_HEADER.size)
        length, colour_space, start, size = V5_HEADER.unpack(header)
        if length != V5_HEADER.size or colour_space != EMBEDDED_PROFILE:
            return None
        return self.file.read(start=HEADER_START + start)[:size]
