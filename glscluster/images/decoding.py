"""From a path or an array to samples: the choice of decoder, and its failures in plain words."""

import logging
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np

from glscluster.errors import GlsclusterError, InputError
from glscluster.files import read_error
from glscluster.images.decoded import Decoded, bits_of, check_size, choose_page
from glscluster.settings import Reading, Source

EXTENSIONS = frozenset(
    [
        ".jpg",
        ".jpeg",
        ".jpe",
        ".jfif",
        ".mpo",
        ".png",
        ".apng",
        ".tif",
        ".tiff",
        ".webp",
        ".gif",
        ".bmp",
        ".avif",
        ".heic",
        ".heif",
        ".pbm",
        ".pgm",
        ".ppm",
        ".pnm",
        ".jp2",
        ".ico",
        ".qoi",
    ]
)
TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")

# Bytes a pixel at the peak of a job. A deep image may have as many colours as pixels.
SHALLOW_COST, DEEP_COST = 14, 110

# Without a handler, the decoders' remarks on harmless oddities would go to standard error.
for _decoder in ("tifffile", "imagecodecs"):
    logging.getLogger(_decoder).addHandler(logging.NullHandler())


def path_of(source: object) -> Path | None:
    return Path(source) if isinstance(source, str | os.PathLike) else None


def decode(source: Source, reading: Reading, *, indices: bool = False) -> Decoded:
    path = path_of(source)
    if path is None:
        return _from_array(source, reading)
    from glscluster.images.pillow_files import decode_with_pillow

    with opened(path) as file:
        if _is_tiff(file):
            from glscluster.images.tiff_files import decode_tiff

            return decode_tiff(file, reading, indices=indices)
        return decode_with_pillow(file, reading, indices=indices)


def memory_needed(path: Path, reading: Reading) -> int:
    """Roughly, from the header; 0 for a file that will be refused anyway."""
    from glscluster.images.pillow_files import open_header

    try:
        with opened(path) as file:
            if _is_tiff(file):
                from glscluster.images.tiff_files import page_size

                pixels, size, is_deep = page_size(file, reading.page)
            else:
                header = open_header(file)
                pixels, size = header.width * header.height, 0
                is_deep = any(
                    "RGB" in str(tile.args) and "16" in str(tile.args) for tile in header.tile
                )
    except InputError:
        return 0
    return (
        0
        if pixels > reading.max_pixels
        else size + pixels * (DEEP_COST if is_deep else SHALLOW_COST)
    )


@contextmanager
def opened(path: Path) -> Iterator[IO[bytes]]:
    """An open image file. Decoders get the handle, so that no name is ever taken for an address."""
    from glscluster.images.pillow_files import our_size_limit_only

    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise InputError("not a regular file")
        if not status.st_size:
            raise InputError("the file is empty")
        file = path.open("rb")
    except OSError as error:
        raise read_error(error) from error
    with file, our_size_limit_only():
        try:
            yield file
        except (GlsclusterError, MemoryError):
            raise
        except Exception as error:  # Decoders raise every kind of error on damaged files.
            detail = " ".join(str(error).split()) or type(error).__name__
            if "truncated" in detail.lower():
                raise InputError("the file is truncated") from error
            raise InputError(f"the file is damaged or truncated ({detail})") from error


def _is_tiff(file: IO[bytes]) -> bool:
    start = file.read(4)
    file.seek(0)
    return start in TIFF_STARTS


def _from_array(source: Source, reading: Reading) -> Decoded:
    if hasattr(source, "getexif") and not reading.bands:
        from glscluster.images.pillow_files import decode_open_image

        return decode_open_image(source)  # type: ignore[arg-type]
    try:
        array = np.asarray(source)
    except ValueError as error:
        raise InputError(f"the image is not a rectangular array: {error}") from error
    if array.dtype.kind not in "buif":
        raise InputError(f"an image must be a path or an array of real numbers, not {array.dtype}")
    _check_shape(array.shape, has_bands=bool(reading.bands))
    check_size(array.shape[1], array.shape[0], reading.max_pixels)
    choose_page(reading.page, 1, "page")

    bits = bits_of(array.dtype)
    if array.dtype == bool:
        array = array * np.uint8(255)
    elif array.dtype.kind == "i" or (array.dtype.kind == "u" and array.itemsize > 2):
        # Such types are chosen for arithmetic, and say nothing of the data's depth.
        if array.min() >= 0 and array.max() <= 255:
            array, bits = array.astype(np.uint8), 8
        elif array.itemsize > 2:
            bits = None
    decoded = Decoded(np.atleast_3d(array), bits)
    if reading.bands:
        decoded.choose_bands(reading.bands)
    else:
        decoded.split_off_alpha()
    if isinstance(source, np.ndarray) and np.ndim(masked := getattr(source, "mask", False)):
        decoded.include_only(np.asarray(~np.atleast_3d(masked).any(axis=2)))
    return decoded


def _check_shape(shape: tuple[int, ...], *, has_bands: bool) -> None:
    if len(shape) == 2 and shape[1] == 3 and shape[0] > 100:
        raise InputError(
            f"an array of shape {shape} looks like a list of colours; "
            "reshape it to (height, width, 3), or use GLSKMeans"
        )
    too_many = len(shape) == 3 and shape[2] > 4 and not has_bands
    if len(shape) not in (2, 3) or 0 in shape or too_many:
        advice = "; put its channels last, or choose among them with bands="
        raise InputError(
            f"an image must be (height, width) or (height, width, 1 to 4), not {shape}"
            + advice * too_many
        )
