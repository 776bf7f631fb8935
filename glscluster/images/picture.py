"""The PNG files that glscluster writes, and the record that each carries."""

import io
import json
import os
from collections.abc import Container
from pathlib import Path
from typing import Any

import numpy as np
from numpy import ndarray
from PIL import Image, PngImagePlugin

from glscluster.errors import InputError
from glscluster.files import check_not_an_input, not_ours

RECORD_KEY = "glscluster"
RECORD_VERSION = 1

Record = dict[str, Any]


def encode_picture(
    labels: ndarray, shown: ndarray, has_excluded: bool, record: Record | None
) -> bytes:
    """An indexed PNG whose pixel values are `labels`; the value after the last is transparent."""
    picture = Image.fromarray(labels)
    picture.putpalette(shown.tobytes() + bytes(3 * has_excluded))
    return _png(picture, record, len(shown) if has_excluded else None)


def encode_label_map(labels: ndarray, excluded_value: int | None, record: Record) -> bytes:
    return _png(Image.fromarray(labels), record, excluded_value)


def encode_mask(inside: ndarray, record: Record) -> bytes:
    height, width = inside.shape
    return _png(
        Image.frombytes("1", (width, height), np.packbits(inside, axis=1).tobytes()), record
    )


def encode_preview(rgba: ndarray, longest_side: int) -> bytes:
    """A small WebP of a photograph."""
    preview, file = Image.fromarray(rgba), io.BytesIO()
    preview.thumbnail((longest_side, longest_side), Image.Resampling.BILINEAR)
    preview.save(file, "WEBP", quality=80, method=0)
    return file.getvalue()


def _png(picture: Image.Image, record: Record | None, transparent: int | None = None) -> bytes:
    options: dict[str, Any] = {} if transparent is None else {"transparency": transparent}
    if record is not None:
        options["pnginfo"] = text = PngImagePlugin.PngInfo()
        text.add_text(RECORD_KEY, json.dumps({"version": RECORD_VERSION} | record, allow_nan=False))
    file = io.BytesIO()
    picture.save(file, "PNG", compress_level=1, **options)
    return file.getvalue()


def read_record(path: Path, *, whole: bool = False) -> Record | None:
    """`None` unless glscluster wrote the file and, with `whole`, its checksums all hold."""
    try:
        if not path.is_file():
            return None
        with PngImagePlugin.PngImageFile(path) as picture:
            record = json.loads(picture.info[RECORD_KEY])
            if whole:
                picture.verify()
    except (OSError, SyntaxError, KeyError, ValueError):
        return None
    return record if isinstance(record, dict) and "version" in record else None


def check_picture_target(
    path: Path, inputs: Container[tuple[int, int] | None], *, force: bool
) -> None:
    """Refuse to replace one of the `inputs` or, without `force`, a file that has no record."""
    check_not_an_input(path, inputs)
    if os.path.lexists(path) and not force and read_record(path) is None:
        raise not_ours(path)


def check_version(stored: dict[str, Any], newest: int) -> None:
    version = stored.get("version", newest)
    if not isinstance(version, int | float):
        raise InputError(f'its "version" must be a number, not {version!r}')
    if version > newest:
        raise InputError(f"its format is version {version}, which needs a newer glscluster")
