"""The nested boxes in which JPEG 2000 and AVIF files keep their headers."""

import os
import struct
from collections.abc import Iterator
from typing import NamedTuple

from glscluster.image.formats.base import OpenFile

# The boxes that hold others of interest, and the bytes that come before the first of those.
CONTAINERS = {b"jp2h": 0, b"meta": 4, b"iprp": 0, b"ipco": 0}


class Box(NamedTuple):
    """A box's type, and where its content lies."""

    kind: bytes
    start: int
    size: int


def boxes(file: OpenFile, start: int = 0, end: int | None = None) -> Iterator[Box]:
    """Yield each box of `file` from byte `start` to `end`, and those inside `CONTAINERS`."""
    if end is None:
        end = file.handle.seek(0, os.SEEK_END)
    while start + 8 <= end:
        size, kind = struct.unpack(">I4s", file.read(8, start))
        content_start = start + 8
        if size == 1:  # The size follows, in 64 bits.
            size = int.from_bytes(file.read(8, content_start))
            content_start += 8
        box_end = min(start + size, end) if size else end  # A size of 0 takes all the rest.
        if box_end < content_start:
            return
        yield Box(kind, content_start, box_end - content_start)
        if kind in CONTAINERS:
            yield from boxes(file, content_start + CONTAINERS[kind], box_end)
        start = box_end


def contents(file: OpenFile, kind: bytes) -> Iterator[bytes]:
    """Yield the content of each box in `file` whose type is `kind`."""
    return (file.read(box.size, box.start) for box in boxes(file) if box.kind == kind)
