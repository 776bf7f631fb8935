"""The PNG files that glscluster writes, and previews for pages."""

import base64
import io
from typing import Any

import numpy as np
from numpy import ndarray
from PIL import Image, PngImagePlugin

from glscluster.io.records import RECORD_KEY, Record


def indexed_png(values: ndarray, rgba: ndarray, record: Record | None = None) -> bytes:
    """Its pixel values are the uint8 `values`, and row n of `rgba` is the colour of n."""
    picture = Image.fromarray(np.ascontiguousarray(values))
    picture.putpalette(rgba[:, :3].tobytes())
    return _png(picture, record, rgba[:, 3].tobytes().rstrip(b"\xff") or None)


def grey_png(values: ndarray, excluded_value: int | None, record: Record) -> bytes:
    return _png(Image.fromarray(values), record, excluded_value)


def mask_png(inside: ndarray, record: Record) -> bytes:
    packed = np.packbits(inside, axis=1).tobytes()
    return _png(Image.frombytes("1", (inside.shape[1], inside.shape[0]), packed), record)


def preview_webp(rgba: ndarray, longest_side: int) -> bytes:
    preview, file = Image.fromarray(rgba), io.BytesIO()
    preview.thumbnail((longest_side, longest_side), Image.Resampling.BILINEAR)
    preview.save(file, "WEBP", quality=80, method=0)
    return file.getvalue()


def data_address(image_format: str, content: bytes) -> str:
    return f"data:image/{image_format};base64,{base64.b64encode(content).decode()}"


def _png(
    picture: Image.Image, record: Record | None, transparency: bytes | int | None = None
) -> bytes:
    options: dict[str, Any] = {} if transparency is None else {"transparency": transparency}
    if record is not None:
        text, options["pnginfo"] = record.as_text(), PngImagePlugin.PngInfo()
        # Pillow refuses to open a picture whose compressed text grows past its limit.
        options["pnginfo"].add_text(RECORD_KEY, text, zip=len(text) < PngImagePlugin.MAX_TEXT_CHUNK)
    file = io.BytesIO()
    picture.save(file, "PNG", compress_level=1, **options)
    return file.getvalue()
