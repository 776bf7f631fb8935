"""BSDS500's references: a MATLAB 5 file whose cells `groundTruth` each hold a `Segmentation`.

`scipy.io.loadmat` is not used: it inflates without limit, and a damaged or deeply nested file
crashes the interpreter. This reads only that one layout.
"""

import struct
import zlib
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
from numpy import ndarray

from glscluster.errors import InputError
from glscluster.files import read_error

SUFFIX = ".mat"
MOST_REFERENCES = 100
SPARE_BYTES, BYTES_A_PIXEL = 1 << 26, 64  # What a file may hold, once inflated.

HEADER_BYTES, HEADER_END = 128, b"\x00\x01IM"  # Version 5, little-endian.
COMPRESSED = 15
CELLS, STRUCTURE, NUMBERS = 1, 2, range(6, 16)
DTYPES = {1: "i1", 2: "u1", 3: "<i2", 4: "<u2", 5: "<i4", 6: "<u4", 7: "<f4", 9: "<f8"}
DTYPES |= {12: "<i8", 13: "<u8"}
NOT_BERKELEY = "it has no `groundTruth` cells with a `Segmentation` each, as BSDS500's files have"


def read_segmentations(path: Path, image_pixels: int) -> list[ndarray]:
    """(height, width) labels for each person who drew the image."""
    most_bytes = SPARE_BYTES + BYTES_A_PIXEL * image_pixels
    try:
        variables = (_Matrix(each) for each in _variables(path, most_bytes))
        truth = next((each for each in variables if each.name == b"groundTruth"), None)
        if truth is None or truth.kind != CELLS or 0 in truth.shape:
            raise InputError(NOT_BERKELEY)
        cells = list(islice(truth.parts, MOST_REFERENCES + 1))
        if len(cells) > MOST_REFERENCES:
            raise InputError(f"it has over {MOST_REFERENCES} references")
        if len(cells) != np.prod(truth.shape):
            raise ValueError("cells are missing")
        return [_Matrix(cell).field(b"Segmentation").labels() for _, cell in cells]
    except InputError:
        raise
    except OSError as error:
        raise read_error(error) from error
    except (ValueError, LookupError, StopIteration, struct.error, zlib.error) as error:
        raise InputError("it is a damaged MATLAB file") from error


class _Matrix:
    """Any MATLAB value. Its `parts` can be read once."""

    def __init__(self, content: memoryview) -> None:
        self.parts = _elements(content)
        (_, flags), (_, shape), (_, name) = islice(self.parts, 3)
        self.kind, self.shape, self.name = flags[0], np.frombuffer(shape, "<u4"), bytes(name)

    def field(self, wanted: bytes) -> "_Matrix":
        if self.kind == STRUCTURE and (self.shape == 1).all():
            (_, width), (_, names) = islice(self.parts, 2)
            (step,) = struct.unpack("<I", width)
            for start, (_, value) in zip(range(0, len(names), step), self.parts, strict=True):
                if bytes(names[start : start + step]).rstrip(b"\0") == wanted:
                    return _Matrix(value)
        raise InputError(NOT_BERKELEY)

    def labels(self) -> ndarray:
        if self.kind not in NUMBERS or len(self.shape) != 2:
            raise InputError(NOT_BERKELEY)
        kind, content = next(self.parts)
        return np.frombuffer(content, DTYPES[kind]).reshape(self.shape, order="F").copy()


def _variables(path: Path, most_bytes: int) -> Iterator[memoryview]:
    too_large = InputError("it holds too much to be the references of an image of this size")
    if (size := path.stat().st_size) > most_bytes:
        raise too_large
    content = path.read_bytes() if size else b""  # A pipe has no size, and might never end.
    if not content[:HEADER_BYTES].endswith(HEADER_END):
        raise InputError("it is no MATLAB file of version 5 to 7, as BSDS500's are")
    for kind, variable in _elements(memoryview(content)[HEADER_BYTES:]):
        if kind != COMPRESSED:
            yield variable
            continue
        inflater = zlib.decompressobj()
        inflated = inflater.decompress(variable, most_bytes + 1)
        if (most_bytes := most_bytes - len(inflated)) < 0:
            raise too_large
        if not inflater.eof:
            raise ValueError("cut short")
        yield from (each for _, each in islice(_elements(memoryview(inflated)), 1))


def _elements(content: memoryview) -> Iterator[tuple[int, memoryview]]:
    """The type and the bytes of each."""
    while content:
        kind, size = struct.unpack_from("<II", content)
        start, end = 8, 8 + size + (0 if kind == COMPRESSED else -size % 8)
        if kind >> 16:  # Up to four bytes are packed into the tag.
            kind, size, start, end = kind & 0xFFFF, kind >> 16, 4, 8
        if start + size > len(content):
            raise ValueError("cut short")
        yield kind, content[start : start + size]
        content = content[end:]
