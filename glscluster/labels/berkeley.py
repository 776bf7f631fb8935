"""Reading BSDS500's references: a MATLAB 5 file with cells `groundTruth`, each a `Segmentation`.

`scipy.io.loadmat` cannot do this job: one wrong byte in a file can crash the interpreter
(SciPy 1.17). This reads only that one layout, and checks every length.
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
MAX_REFERENCES = 100
BYTES_PER_PIXEL = 64  # A file may hold this much once inflated, and `SPARE_BYTES` more.
SPARE_BYTES = 1 << 26
NOT_BERKELEY = "it has no `groundTruth` cells with a `Segmentation` each, as BSDS500's files have"

HEADER_BYTES = 128
HEADER_END = b"\x00\x01IM"  # Version 5, little-endian.
# The types of an element.
COMPRESSED = 15
DTYPES = {
    1: "i1",
    2: "u1",
    3: "<i2",
    4: "<u2",
    5: "<i4",
    6: "<u4",
    7: "<f4",
    9: "<f8",
    12: "<i8",
    13: "<u8",
}
# The classes of a value.
CELL_ARRAY = 1
STRUCTURE = 2
NUMERIC = range(6, 16)


def read_segmentations(path: Path, image_pixels: int) -> list[ndarray]:
    """Return (height, width) labels for each person who segmented an image of this size."""
    max_bytes = SPARE_BYTES + BYTES_PER_PIXEL * image_pixels
    try:
        variables = map(_Value, _variables(path, max_bytes))
        truth = next((value for value in variables if value.name == b"groundTruth"), None)
        if truth is None or truth.kind != CELL_ARRAY or 0 in truth.shape:
            raise InputError(NOT_BERKELEY)
        cells = list(islice(truth.elements, MAX_REFERENCES + 1))
        if len(cells) > MAX_REFERENCES:
            raise InputError(f"it has over {MAX_REFERENCES} references")
        if len(cells) != np.prod(truth.shape):
            raise ValueError("cells are missing")
        return [_Value(cell).field(b"Segmentation").matrix() for _, cell in cells]
    except InputError:
        raise
    except OSError as error:
        raise read_error(error) from error
    except (ValueError, LookupError, StopIteration, struct.error, zlib.error) as error:
        raise InputError("it is a damaged MATLAB file") from error


class _Value:
    """Any MATLAB value: a class, a shape, a name, and further `elements` to be read once."""

    def __init__(self, content: memoryview) -> None:
        self.elements = _elements(content)
        (_, flags), (_, shape), (_, name) = islice(self.elements, 3)
        self.kind = flags[0]
        self.shape = np.frombuffer(shape, "<u4")
        self.name = bytes(name)

    def field(self, wanted: bytes) -> "_Value":
        """Return a field of a single structure."""
        if self.kind == STRUCTURE and (self.shape == 1).all():
            (_, packed_length), (_, names) = islice(self.elements, 2)
            (length,) = struct.unpack("<I", packed_length)
            for start, (_, value) in zip(range(0, len(names), length), self.elements, strict=True):
                if bytes(names[start : start + length]).rstrip(b"\0") == wanted:
                    return _Value(value)
        raise InputError(NOT_BERKELEY)

    def matrix(self) -> ndarray:
        """Return the numbers of a matrix."""
        if self.kind not in NUMERIC or len(self.shape) != 2:
            raise InputError(NOT_BERKELEY)
        element_type, content = next(self.elements)
        return np.frombuffer(content, DTYPES[element_type]).reshape(self.shape, order="F").copy()


def _variables(path: Path, max_bytes: int) -> Iterator[memoryview]:
    """Yield the inflated bytes of each variable in a file."""
    too_large = InputError("it holds too much to be the references of an image of this size")
    size = path.stat().st_size
    if size > max_bytes:
        raise too_large
    content = path.read_bytes() if size else b""  # A pipe has no size, and might never end.
    if not content[:HEADER_BYTES].endswith(HEADER_END):
        raise InputError("it is no MATLAB file of version 5 to 7, as BSDS500's are")
    room = max_bytes
    for element_type, variable in _elements(memoryview(content)[HEADER_BYTES:]):
        if element_type != COMPRESSED:
            yield variable
            continue
        inflater = zlib.decompressobj()
        inflated = inflater.decompress(variable, room + 1)
        room -= len(inflated)
        if room < 0:
            raise too_large
        if not inflater.eof:
            raise ValueError("cut short")
        for _, inner in islice(_elements(memoryview(inflated)), 1):
            yield inner


def _elements(content: memoryview) -> Iterator[tuple[int, memoryview]]:
    """Yield the type and the bytes of each element in a run of them."""
    while content:
        element_type, size = struct.unpack_from("<II", content)
        if element_type >> 16:  # Up to four bytes are packed into the tag.
            size, element_type = divmod(element_type, 1 << 16)
            start = 4
            end = 8
        else:
            padding = 0 if element_type == COMPRESSED else -size % 8
            start = 8
            end = start + size + padding
        if start + size > len(content):
            raise ValueError("cut short")
        yield element_type, content[start : start + size]
        content = content[end:]
