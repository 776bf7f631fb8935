"""GIF files. Pillow decodes each frame, but would draw them otherwise than browsers do."""

import io
import struct
from collections.abc import Iterator

import numpy as np
from PIL import Image

from glscluster.image.formats.animation import Animation, Disposal, Frame, Piece, composited
from glscluster.image.formats.base import check_size
from glscluster.image.formats.pillow import PillowFile

SCREEN_BYTES = 13  # The signature and the screen's descriptor.
DESCRIPTOR_BYTES = 10  # Of a frame.
EXTENSION = 0x21
GRAPHIC_CONTROL = b"\x21\xf9"
IMAGE = 0x2C
TRAILER = 0x3B
DISPOSALS = {2: Disposal.CLEAR, 3: Disposal.RESTORE, 4: Disposal.RESTORE}


class GifAnimation(Animation):
    """The frames of a GIF. Where one is disposed of, the canvas becomes transparent."""

    @property
    def plays(self) -> int:
        repeats = self.image.info.get("loop")
        if repeats is None:
            return 1
        return repeats + 1 if repeats else 0

    def frames(self) -> Iterator[Frame]:
        return composited(self._pieces(), self.image, self.max_pixels, is_grey=False)

    def _pieces(self) -> Iterator[Piece]:
        content = self.content
        start = SCREEN_BYTES + _palette_bytes(content[10])
        screen = content[10:start]  # All but its size.
        control = b""
        while start < len(content) and content[start] != TRAILER:
            end = start + 1  # Stray bytes between blocks are passed over.
            if content[start] == EXTENSION:
                end = _end_of_blocks(content, start + 2)
                if content.startswith(GRAPHIC_CONTROL, start):
                    control = content[start:end]
            elif content[start] == IMAGE:
                palette_end = start + DESCRIPTOR_BYTES + _palette_bytes(content[start + 9])
                end = _end_of_blocks(content, palette_end + 1)
                yield self._piece(screen, control, content[start:end])
                control = b""
            start = end

    def _piece(self, screen: bytes, control: bytes, image: bytes) -> Piece:
        """Decode one frame's `image` as a GIF of its own."""
        left, top, width, height = struct.unpack_from("<4H", image, 1)
        check_size(width, height, self.max_pixels)
        pixels = np.zeros((height, width, 4), np.uint8)
        if pixels.size:
            alone = b"GIF89a" + image[5:9] + screen + control + b",\0\0\0\0" + image[5:] + b";"
            pixels = np.asarray(Image.open(io.BytesIO(alone), formats=["GIF"]).convert("RGBA"))
        flags, delay = struct.unpack_from("<BH", control, 3) if control else (0, None)
        disposal = DISPOSALS.get(flags >> 2 & 7, Disposal.KEEP)
        return Piece(pixels, top, left, True, disposal, None if delay is None else 10 * delay)


class GifFile(PillowFile):
    """A GIF file, still or animated."""

    formats = ("GIF",)
    animation_type = GifAnimation


def _palette_bytes(flags: int) -> int:
    """Return the size of the palette that follows a descriptor with these flags."""
    return 3 << (flags & 7) + 1 if flags & 0x80 else 0


def _end_of_blocks(content: bytes, start: int) -> int:
    """Return the end of a chain of blocks, each of which begins with its size."""
    while start < len(content) and content[start]:
        start += 1 + content[start]
    return start + 1
