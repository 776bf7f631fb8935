"""Writing PNG files. libdeflate packs labels four times faster than Pillow does."""

import struct
import zlib
from collections.abc import Iterable

import numpy as np
from numpy import ndarray
from PIL import Image

from glscluster.labels.records import RECORD_KEY, Record

SIGNATURE = b"\x89PNG\r\n\x1a\n"
GREY, RGB, INDEXED, GREY_ALPHA, RGBA = 0, 2, 3, 4, 6  # PNG's colour types.
UP_FILTER = 2
MAX_CHUNK_BYTES = 1 << 24
MAX_COMPRESSED_TEXT = 1 << 20  # Pillow refuses a picture whose compressed text grows past this.


def indexed_png(values: ndarray, rgba: ndarray, record: Record | None = None) -> bytes:
    """Encode uint8 labels as the pixel values, with row n of `rgba` as the colour of n."""
    return _encode(values, values.shape[1], 8, INDEXED, palette_chunks(rgba), record)


def grey_png(values: ndarray, excluded_value: int | None, record: Record) -> bytes:
    """Encode labels of 8 or 16 bits as grey levels, of which one may be transparent."""
    chunks = {} if excluded_value is None else {b"tRNS": excluded_value.to_bytes(2)}
    rows = np.ascontiguousarray(values, values.dtype.newbyteorder(">")).view(np.uint8)
    return _encode(rows, values.shape[1], 8 * values.itemsize, GREY, chunks, record)


def mask_png(inside: ndarray, record: Record) -> bytes:
    """Encode booleans as black and white."""
    return _encode(np.packbits(inside, axis=1), inside.shape[1], 1, GREY, {}, record)


def overlay_png(rgba: ndarray, record: Record) -> bytes:
    """Encode a picture in full colour, as a sidecar of the picture with this record."""
    height, width = rgba.shape[:2]
    is_opaque = rgba[..., 3].min() == 255
    pixels = Image.fromarray(rgba).tobytes("raw", "RGB") if is_opaque else rgba.tobytes()
    rows = np.frombuffer(pixels, np.uint8).reshape(height, -1)
    return _encode(rows, width, 8, RGB if is_opaque else RGBA, {}, record.for_a_sidecar())


def palette_chunks(rgba: ndarray) -> dict[bytes, bytes]:
    """Return the chunks with the colours and opacities of an (n, 4) uint8 palette."""
    return {b"PLTE": rgba[:, :3].tobytes(), b"tRNS": rgba[:, 3].tobytes().rstrip(b"\xff")}


def _encode(
    rows: ndarray,
    width: int,
    bits: int,
    colour_type: int,
    chunks: dict[bytes, bytes],
    record: Record | None = None,
) -> bytes:
    """Encode rows of packed pixels, with these `chunks` and the record before them."""
    from imagecodecs import deflate_encode

    height = len(rows)
    filtered = bytearray(height * (1 + rows.shape[1]))  # Each row starts with 0: no filter.
    view = np.frombuffer(filtered, np.uint8).reshape(height, -1)
    view[:, 1:] = rows
    if colour_type in (RGB, RGBA):  # Labels gain nothing from filters.
        view[1:, 0] = UP_FILTER
        view[1:, 1:] -= rows[:-1]
    packed = deflate_encode(filtered, level=1)

    if record is not None:
        keyword = RECORD_KEY.encode() + b"\0"
        text = record.as_text().encode("ascii")
        if len(text) < MAX_COMPRESSED_TEXT:
            chunks = chunks | {b"zTXt": keyword + b"\0" + zlib.compress(text)}
        else:
            chunks = chunks | {b"tEXt": keyword + text}
    head = header(width, height, bits, colour_type)
    return file_of([head, *chunks.items(), (b"IDAT", bytes(packed))])


def header(width: int, height: int, bits: int, colour_type: int) -> tuple[bytes, bytes]:
    """Return the name and the content of a PNG's first chunk."""
    return b"IHDR", struct.pack(">IIBBxxx", width, height, bits, colour_type)


def file_of(chunks: Iterable[tuple[bytes, bytes]]) -> bytes:
    """Return a PNG of these chunks, each a name and a content. Empty ones are left out."""
    parts = [SIGNATURE]
    for name, content in chunks:
        step = MAX_CHUNK_BYTES if name == b"IDAT" else len(content) or 1
        for start in range(0, len(content), step):
            parts += _chunk(name, content[start : start + step])
    return b"".join([*parts, *_chunk(b"IEND", b"")])


def _chunk(name: bytes, content: bytes) -> list[bytes]:
    """Return the parts of a chunk. Pillow's `putchunk` would cost every run its import."""
    checksum = zlib.crc32(content, zlib.crc32(name))
    return [len(content).to_bytes(4), name, content, checksum.to_bytes(4)]
