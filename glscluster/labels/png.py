"""The PNG files that glscluster writes, and previews for pages."""

import base64
import io
import math
import struct
from pathlib import Path

import numpy as np
from numpy import ndarray
from PIL import Image, PngImagePlugin

from glscluster.labels.records import RECORD_KEY, Record

SIGNATURE, GREY, INDEXED = b"\x89PNG\r\n\x1a\n", 0, 3
RGB, RGBA, UP_FILTER = 2, 6, 2
LONGEST_CHUNK = 1 << 24
# libdeflate's levels, up to so many bytes: 10 packs 5% to 10% better than 6, in ten times as long.
HARDEST_LEVEL = 12
LEVELS_BY_SIZE = ((100_000, HARDEST_LEVEL), (4_000_000, 10), (math.inf, 6))


def indexed_png(values: ndarray, rgba: ndarray, record: Record | None = None) -> bytes:
    """Its pixel values are the uint8 `values`, and row n of `rgba` is the colour of n."""
    return _png(values, (values.shape[1], 8, INDEXED), _palette_chunks(rgba), record)


def grey_png(values: ndarray, excluded_value: int | None, record: Record) -> bytes:
    """Of 8 or 16 bits."""
    chunks = {} if excluded_value is None else {b"tRNS": excluded_value.to_bytes(2)}
    lines = np.ascontiguousarray(values, values.dtype.newbyteorder(">")).view(np.uint8)
    return _png(lines, (values.shape[1], 8 * values.itemsize, GREY), chunks, record)


def mask_png(inside: ndarray, record: Record) -> bytes:
    return _png(np.packbits(inside, axis=1), (inside.shape[1], 1, GREY), {}, record)


def smallest_png(values: ndarray, rgba: ndarray, *, hardest: bool = False) -> bytes:
    """As `indexed_png`, but with no record, as few bits a pixel as will do, and harder packing."""
    bits = next(bits for bits in (1, 2, 4, 8) if len(rgba) <= 1 << bits)
    # Translucent entries go first, since the list of opacities may stop after the last of them.
    order = np.argsort(rgba[:, 3] == 255, kind="stable")
    if rgba[:, 3].min() < 255:
        values = np.argsort(order).astype(np.uint8).take(values)
    lines = values
    if bits < 8:
        picture = Image.frombytes("P", values.shape[::-1], values.tobytes())
        lines = np.frombuffer(picture.tobytes("raw", f"P;{bits}"), np.uint8)
    level = next(level for most, level in LEVELS_BY_SIZE if hardest or lines.size <= most)
    form = values.shape[1], bits, INDEXED
    return _png(lines.reshape(len(values), -1), form, _palette_chunks(rgba[order]), None, level)


def is_smallest_png(path: Path) -> bool:
    """Whether `smallest_png` made it: it bears no mark, but packs to the same bytes again."""
    try:
        with Image.open(path, formats=["PNG"]) as picture:
            if picture.mode != "P" or picture.info.keys() - {"transparency"}:
                return False
            picture.apply_transparency()
            rgba = np.array(picture.getpalette("RGBA"), np.uint8).reshape(-1, 4)
            values, content = np.asarray(picture), path.read_bytes()
        return any(smallest_png(values, rgba, hardest=each) == content for each in (False, True))
    except Exception:  # Any file at all may be asked about, and its reader may raise anything.
        return False


def overlay_png(rgba: ndarray, record: Record) -> bytes:
    """In full colour, as a companion of the picture with this record."""
    is_opaque, (height, width) = rgba[..., 3].min() == 255, rgba.shape[:2]
    pixels = Image.fromarray(rgba).tobytes("raw", "RGB") if is_opaque else rgba.tobytes()
    lines = np.frombuffer(pixels, np.uint8).reshape(height, -1)
    form = width, 8, RGB if is_opaque else RGBA
    return _png(lines, form, {}, record.for_a_companion())


def preview_webp(rgba: ndarray, longest_side: int) -> bytes:
    preview, file = Image.fromarray(rgba), io.BytesIO()
    preview.thumbnail((longest_side, longest_side), Image.Resampling.BILINEAR)
    preview.save(file, "WEBP", quality=80, method=0)
    return file.getvalue()


def data_address(image_format: str, content: bytes) -> str:
    return f"data:image/{image_format};base64,{base64.b64encode(content).decode()}"


def _palette_chunks(rgba: ndarray) -> dict[bytes, bytes]:
    return {b"PLTE": rgba[:, :3].tobytes(), b"tRNS": rgba[:, 3].tobytes().rstrip(b"\xff")}


def _png(
    lines: ndarray,
    form: tuple[int, int, int],
    chunks: dict[bytes, bytes],
    record: Record | None,
    level: int = 1,
) -> bytes:
    """`form` is the width, the bits of a pixel and the colour type.

    Labels gain nothing from PNG's filters, and libdeflate packs them four times faster than Pillow.
    """
    from imagecodecs import deflate_encode

    header = {b"IHDR": struct.pack(">IIBBxxx", form[0], len(lines), *form[1:])}
    filtered = bytearray(len(lines) * (1 + lines.shape[1]))  # Each line starts with 0: no filter.
    rows = np.frombuffer(filtered, np.uint8).reshape(len(lines), -1)
    rows[:, 1:] = lines
    if form[2] in (RGB, RGBA):
        rows[1:, 0] = UP_FILTER
        rows[1:, 1:] -= lines[:-1]
    packed, text = deflate_encode(filtered, level=level), PngImagePlugin.PngInfo()
    if record is not None:
        # Pillow refuses to open a picture whose compressed text grows past its limit.
        stored = record.as_text()
        text.add_text(RECORD_KEY, stored, zip=len(stored) < PngImagePlugin.MAX_TEXT_CHUNK)
    file = io.BytesIO()
    file.write(SIGNATURE)
    for name, content in (header | chunks | {each[0]: each[1] for each in text.chunks}).items():
        if content:
            PngImagePlugin.putchunk(file, name, content)
    for start in range(0, len(packed), LONGEST_CHUNK):
        PngImagePlugin.putchunk(file, b"IDAT", bytes(packed[start : start + LONGEST_CHUNK]))
    PngImagePlugin.putchunk(file, b"IEND")
    return file.getvalue()
