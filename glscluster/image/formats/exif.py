"""What EXIF says of an image's orientation and colour space."""

import struct
from collections.abc import Callable
from contextlib import suppress

from PIL.ExifTags import IFD, Base, Interop
from PIL.Image import Exif

from glscluster.image.colour.profiles import ADOBE_GAMMA, ADOBE_RGB, described_profile

SRGB = 1
# What Pillow raises for a block that is damaged or lacks a part. Viewers pass over it.
UNREADABLE = (SyntaxError, KeyError, ValueError, TypeError, struct.error)


def orientation(read: Callable[[], Exif]) -> object:
    with suppress(*UNREADABLE):
        return read().get(Base.Orientation)
    return None


def camera_profile(read: Callable[[], Exif]) -> bytes | None:
    """Cameras embed no profile for Adobe RGB, but mark it with an index of R03."""
    with suppress(*UNREADABLE):
        exif = read()
        is_marked = exif.get_ifd(IFD.Interop).get(Interop.InteropIndex) == "R03"
        if is_marked and exif.get_ifd(IFD.Exif).get(Base.ColorSpace) != SRGB:
            return described_profile(ADOBE_RGB, ADOBE_GAMMA)
    return None
