"""From a source to an open image: the choice of format, and its failures in plain words."""

import dataclasses
import io
import logging
import re
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from pkgutil import resolve_name
from typing import IO, Any

from glscluster.errors import GlsclusterError, InputError, one_line
from glscluster.files import path_of, read_error
from glscluster.image.formats.arrays import ArrayImage
from glscluster.image.formats.base import OpenFile, OpenImage
from glscluster.image.formats.sidecars import envi_header
from glscluster.image.options import ReadingOptions
from glscluster.options import Source

# How a file starts, and the class that reads it, whose module is imported only then.
FORMATS = {
    rb"\xff\xd8\xff": "jpeg:JpegFile",
    rb"\x89PNG": "png:PngFile",
    rb"II[*+]\0|MM\0[*+]": "tiff.file:TiffImage",
    rb"RIFF....WEBP": "webp:WebpFile",
    rb"....ftyp(....){0,12}avi[fs]": "avif:AvifFile",
    rb"....ftyp(he[iv][cxms]|m[is]f1)": "heic:HeicImage",
    rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51": "jpeg2000:Jpeg2000Image",
    rb"P[1-6f]\s": "pnm:PnmFile",
    rb"BM": "bmp:BmpFile",
    rb"GIF8|\0\0\x01\0|qoif": "pillow:PillowFile",
}
SIGNATURE_BYTES = 64
# Pillow cuts the deep samples of these, or drops their colour space.
READ_AGAIN = ("PNG", "TIFF", "PPM", "JPEG2000", "AVIF", "HEIF")
WITHOUT_TILES = ("AVIF", "HEIF")  # These list none to load, but let go of their file once loaded.

# Without a handler, the decoders' remarks on harmless oddities would go to standard error.
for _decoder in ("tifffile", "imagecodecs"):
    logging.getLogger(_decoder).addHandler(logging.NullHandler())


@contextmanager
def open_image(source: Source, reading: ReadingOptions) -> Iterator[OpenImage]:
    """Whatever goes wrong inside, as it is opened or decoded, is an `InputError`."""
    path = path_of(source)
    if path is None and not (isinstance(source, bytes) or hasattr(source, "getexif")):
        yield ArrayImage(source, reading)
        return
    from glscluster.image.formats.pillow import our_size_limit_only

    with our_size_limit_only(), _in_plain_words():
        if isinstance(source, bytes):
            yield _from_file(None, io.BytesIO(source), reading)
        elif path is None:
            yield _from_pillow(source, reading)
        else:
            with _opened(path) as handle:
                yield _from_file(path, handle, reading)


def _format_of(file: OpenFile) -> Callable[[OpenFile, ReadingOptions], OpenImage] | None:
    start = file.read(SIGNATURE_BYTES)
    name = next((FORMATS[each] for each in FORMATS if re.match(each, start, re.DOTALL)), None)
    return resolve_name(f"{__package__}.{name}") if name else None


def _from_file(path: Path | None, handle: IO[bytes], reading: ReadingOptions) -> OpenImage:
    file = OpenFile(handle, path)
    if opener := _format_of(file):
        return opener(file, reading)
    if path and envi_header(path):
        from glscluster.image.formats.envi import EnviImage

        return EnviImage(path, file, reading)
    raise InputError(
        "not an image in a format that glscluster reads" if file.read(1) else "it is empty"
    )


def _from_pillow(image: Any, reading: ReadingOptions) -> OpenImage:
    """One that is not yet loaded is read from its file, at the frame that it is on."""
    from glscluster.image.formats.pillow import PillowImage

    if image.format in READ_AGAIN and image.fp and (image.tile or image.format in WITHOUT_TILES):
        path = Path(image.filename) if isinstance(image.filename, str) else Path()
        file = OpenFile(image.fp, path if path.is_file() else None)
        if opener := _format_of(file):
            opened = opener(file, reading)
            if reading.page or image.tell() == opened.page:
                return opened
            if opened.pages == image.n_frames:
                return opener(file, dataclasses.replace(reading, page=image.tell() + 1))
    return PillowImage(image, reading)


def _opened(path: Path) -> IO[bytes]:
    try:
        status = path.stat()
        if stat.S_ISDIR(status.st_mode):
            raise InputError("it is a folder; pass its files one at a time")
        if not stat.S_ISREG(status.st_mode):
            raise InputError("not a regular file")
        if not status.st_size:
            raise InputError("the file is empty")
        return path.open("rb")
    except OSError as error:
        raise read_error(error) from error


@contextmanager
def _in_plain_words() -> Iterator[None]:
    try:
        yield
    except (GlsclusterError, MemoryError):
        raise
    except Exception as error:  # Decoders raise every kind of error on damaged files.
        detail = one_line(error)
        if "truncated" in detail.lower():
            raise InputError("the file is truncated") from error
        # Pillow's words for any header that it cannot read hold nothing but the handle's address.
        detail = "" if detail.startswith("cannot identify") else f" ({detail})"
        raise InputError(f"the file is damaged or truncated{detail}") from error
