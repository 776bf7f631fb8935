"""The nested boxes in which JPEG 2000 and AVIF files keep their headers."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from glscluster.image.formats.base import OpenFile

# The boxes that hold others of interest, and the bytes that come before the first.
CONTAINERS = {b"jp2h": 0, b"meta": 4, b"iprp": 0, b"ipco": 0}


class Box(NamedTuple):
    kind: bytes
    start: int  # Of its content.
    size: int


def boxes(file: OpenFile, start: int = 0, end: int | None = None) -> Iterator[Box]:
    """Every box in order, those inside `CONTAINERS` too."""
    end = file.handle.seek(0, 2) if end is None else end
    while start + 8 <= end:
        size, kind = struct.unpack(">I4s", file.read(8, start))
        content = start + 8
        if size == 1:
            size, content = int.from_bytes(file.read(8, content)), content + 8
        start = min(start + size, end) if size else end
        if start < content:
            return
        yield Box(kind, content, start - content)
        if kind in CONTAINERS:
            yield from boxes(file, content + CONTAINERS[kind], start)


def contents(file: OpenFile, kind: bytes) -> Iterator[bytes]:
    return (file.read(box.size, box.start) for box in boxes(file) if box.kind == kind)
