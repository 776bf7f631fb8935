"""Raw scenes: bare samples, with ENVI's or ESRI's header in a file beside them."""

import re
from pathlib import Path

from glscluster.errors import InputError
from glscluster.image.formats.base import OpenFile
from glscluster.image.formats.maps import FormatTraits, MapImage
from glscluster.image.options import ReadingOptions

MAX_HEADER_BYTES = 1_000_000
BYTES_TO_SKIP = re.compile(rb"^\s*(?:header offset\s*=|skipbytes)\s*(\d+)", re.I | re.M)


def open_raw(file: OpenFile, header_path: Path, reading: ReadingOptions) -> MapImage:
    """Open a raw scene with the driver that its header calls for."""
    if not header_path.is_file():
        raise InputError("the header beside it is not a regular file")
    with header_path.open("rb") as header_file:
        header = header_file.read(MAX_HEADER_BYTES)
    driver = "ENVI" if header.lstrip()[:4].upper() == b"ENVI" else "EHdr"
    image = MapImage(file, reading, FormatTraits(driver))

    # GDAL would fill the missing part of a short file with zeros.
    skipped = BYTES_TO_SKIP.search(header)
    height, width, bands, *_ = image.header
    size = (int(skipped[1]) if skipped else 0) + height * width * bands * image.bits // 8
    if file.handle.seek(0, 2) < size:
        raise InputError("the file is truncated")
    return image
