"""Writing PNG files. libdeflate packs labels four times faster than Pillow does."""

import io
import struct
from collections.abc import Iterable

import numpy as np
from numpy import ndarray
from PIL import Image, PngImagePlugin

from glscluster.labels.records import RECORD_KEY, Record

SIGNATURE = b"\x89PNG\r\n\x1a\n"
GREY, RGB, INDEXED, GREY_ALPHA, RGBA = 0, 2, 3, 4, 6  # PNG's colour types.
UP_FILTER = 2
MAX_CHUNK_BYTES = 1 << 24


def indexed_png(values: ndarray, rgba: ndarray, record: Record | None = None) -> bytes:
    """Encode uint8 labels as the pixel values, with row n of `rgba` as the colour of n."""
    return encode(values, values.shape[1], 8, INDEXED, palette_chunks(rgba), record)


def grey_png(values: ndarray, excluded_value: int | None, record: Record) -> bytes:
    """Encode labels of 8 or 16 bits as grey levels, of which one may be transparent."""
    chunks = {} if excluded_value is None else {b"tRNS": excluded_value.to_bytes(2)}
    rows = np.ascontiguousarray(values, values.dtype.newbyteorder(">")).view(np.uint8)
    return encode(rows, values.shape[1], 8 * values.itemsize, GREY, chunks, record)


def mask_png(inside: ndarray, record: Record) -> bytes:
    """Encode booleans as black and white."""
    return encode(np.packbits(inside, axis=1), inside.shape[1], 1, GREY, {}, record)


def overlay_png(rgba: ndarray, record: Record) -> bytes:
    """Encode a picture in full colour, as a sidecar of the picture with this record."""
    height, width = rgba.shape[:2]
    is_opaque = rgba[..., 3].min() == 255
    pixels = Image.fromarray(rgba).tobytes("raw", "RGB") if is_opaque else rgba.tobytes()
    rows = np.frombuffer(pixels, np.uint8).reshape(height, -1)
    return encode(rows, width, 8, RGB if is_opaque else RGBA, {}, record.for_a_sidecar())


def palette_chunks(rgba: ndarray) -> dict[bytes, bytes]:
    return {b"PLTE": rgba[:, :3].tobytes(), b"tRNS": rgba[:, 3].tobytes().rstrip(b"\xff")}


def encode(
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
        text = record.as_text()
        info = PngImagePlugin.PngInfo()
        # Pillow refuses to open a picture whose compressed text grows past its limit.
        info.add_text(RECORD_KEY, text, zip=len(text) < PngImagePlugin.MAX_TEXT_CHUNK)
        chunks = chunks | {name: content for name, content, _ in info.chunks}
    head = header(width, height, bits, colour_type)
    return file_of([head, *chunks.items(), (b"IDAT", bytes(packed))])


def header(width: int, height: int, bits: int, colour_type: int) -> tuple[bytes, bytes]:
    """Return the name and the content of a PNG's first chunk."""
    return b"IHDR", struct.pack(">IIBBxxx", width, height, bits, colour_type)


def file_of(chunks: Iterable[tuple[bytes, bytes]]) -> bytes:
    """Return a PNG of these chunks, each a name and a content. Empty ones are left out."""
    file = io.BytesIO()
    file.write(SIGNATURE)
    for name, content in chunks:
        step = MAX_CHUNK_BYTES if name == b"IDAT" else len(content) or 1
        for start in range(0, len(content), step):
            PngImagePlugin.putchunk(file, name, content[start : start + step])
    PngImagePlugin.putchunk(file, b"IEND")
    return file.getvalue()
