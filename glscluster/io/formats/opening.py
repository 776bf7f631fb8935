"""From a source to an open image: the choice of format, and its failures in plain words."""

import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from glscluster.errors import GlsclusterError, InputError, one_line
from glscluster.io.files import path_of, read_error
from glscluster.io.formats.arrays import ArrayImage
from glscluster.io.formats.base import OpenImage
from glscluster.options.checks import Source
from glscluster.options.reading import ReadingOptions

TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
FORMATS = ("JPEG", "PNG", "GIF", "BMP", "PPM", "WEBP", "AVIF", "JPEG2000", "ICO", "QOI")


@contextmanager
def open_image(source: Source, reading: ReadingOptions) -> Iterator[OpenImage]:
    path = path_of(source)
    if path is None and not hasattr(source, "getexif"):
        yield ArrayImage(source, reading)
        return
    from PIL import Image, UnidentifiedImageError

    from glscluster.io.formats.pillow import PillowImage, our_size_limit_only

    if path is None:
        yield PillowImage(source, reading)
        return
    with _opened(path) as file, our_size_limit_only(), _in_plain_words():
        start = file.read(4)
        file.seek(0)
        if start in TIFF_STARTS:
            from glscluster.io.formats.tiff import TiffImage

            yield TiffImage(file, reading)
            return
        try:
            image = Image.open(file, formats=FORMATS)
        except UnidentifiedImageError:
            raise InputError("not an image in a format that glscluster reads") from None
        yield PillowImage(image, reading)


def _opened(path: Path) -> IO[bytes]:
    try:
        status = path.stat()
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
        if "truncated" in str(error).lower():
            raise InputError("the file is truncated") from error
        raise InputError(f"the file is damaged or truncated ({one_line(error)})") from error
