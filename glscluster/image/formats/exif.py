"""What EXIF says of an image's orientation and colour space."""

import struct
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from PIL.ExifTags import IFD, Base, Interop
from PIL.Image import Exif, Image

from glscluster.image.colour.profiles import ADOBE_GAMMA, ADOBE_RGB, described_profile

SRGB_COLOUR_SPACE = 1
UNITS_PER_INCH = {2: 1.0, 3: 2.54}  # By the number that EXIF and TIFF give a unit of resolution.
EXIF_KEYS = ("exif", "Raw profile type exif")  # The second is ImageMagick's, in PNG text.
# What Pillow raises for a block that is damaged or lacks a part. Viewers ignore such a block.
UNREADABLE = (SyntaxError, KeyError, ValueError, TypeError, struct.error)


def from_info(info: Mapping[Any, Any]) -> Exif:
    """Parse the EXIF block in `info`, the metadata of a Pillow image.

    The image's own `getexif` would add an orientation from XMP, which viewers ignore.
    """
    blank = Image()
    blank.info = {key: info[key] for key in EXIF_KEYS if key in info}
    return blank.getexif()


def orientation(read_exif: Callable[[], Exif]) -> object:
    """Return the orientation in the tags that `read_exif` gives, or `None`."""
    with suppress(*UNREADABLE):
        return read_exif().get(Base.Orientation)
    return None


def dpi(read_exif: Callable[[], Exif]) -> tuple[float, float] | None:
    """Return the dots an inch, across and down, in the tags that `read_exif` gives, or `None`."""
    with suppress(*UNREADABLE):
        exif = read_exif()
        factor = UNITS_PER_INCH[exif.get(Base.ResolutionUnit, 2)]
        return float(exif[Base.XResolution]) * factor, float(exif[Base.YResolution]) * factor
    return None


def camera_profile(read_exif: Callable[[], Exif]) -> bytes | None:
    """Return Adobe RGB's profile if the tags that `read_exif` gives call for it.

    Cameras embed no profile for Adobe RGB, but set the interoperability index to R03.
    """
    with suppress(*UNREADABLE):
        exif = read_exif()
        is_marked = exif.get_ifd(IFD.Interop).get(Interop.InteropIndex) == "R03"
        if is_marked and exif.get_ifd(IFD.Exif).get(Base.ColorSpace) != SRGB_COLOUR_SPACE:
            return described_profile(ADOBE_RGB, ADOBE_GAMMA)
    return None
