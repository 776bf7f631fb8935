"""Image files with a given trap in them, and what the reader makes of one."""

import struct
import zlib
from pathlib import Path

import numpy as np
import tifffile

from glscluster.image.options import ReadingOptions
from glscluster.image.source import read_image
from tests.samples import BLUE, GREEN, RED, stripes

PIXELS = stripes(BLUE, RED, GREEN)
DEEP = stripes((1000, 2000, 3001), (40000, 50001, 60002), dtype=np.uint16)
TEN_BIT = stripes((120, 240, 640), (800, 240, 160), (920, 880, 480), dtype=np.uint16, width=32)

D65 = (0.3127, 0.3290)
SRGB = (0.64, 0.33, 0.30, 0.60, 0.15, 0.06)
ADOBE_RGB = (0.64, 0.33, 0.21, 0.71, 0.15, 0.06)
DISPLAY_P3 = (0.68, 0.32, 0.265, 0.69, 0.15, 0.06)
MUTED = stripes((180, 70, 60), (90, 150, 80), (70, 90, 170), width=32, height=32)


def read(source, **options):
    return read_image(source, ReadingOptions(**options))


def samples(source, **options):
    return read(source, **options).samples()


def included(source, **options):
    image = read(source, **options)
    return np.ones(image.shape, bool) if image.included is None else image.included


def shown(source, **options):
    image = read(source, **options)
    return image.shown(image.scale)[..., :3]


def write(name, content):
    Path(name).write_bytes(content)
    return name


def tiff(pixels, name="a.tif", **options):
    tifffile.imwrite(name, pixels, **options)
    return name


def retagged(name, **values):
    """With tags of the first directory changed to what tifffile would not write."""
    with tifffile.TiffFile(name, mode="r+") as file:
        for tag, value in values.items():
            file.pages[0].tags[tag].overwrite(value)
    return name


def orientation(number):
    return [(274, "H", 1, number)]


def with_alpha(pixels, alpha):
    return np.dstack([pixels, np.broadcast_to(alpha, pixels.shape[:2]).astype(pixels.dtype)])


def chunk(kind, content=b""):
    checksum = zlib.crc32(kind + content)
    return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", checksum)


def with_chunks(png, before=b"", after=b""):
    """Before the pixels, and after them."""
    return png[:33] + before + png[33:-12] + after + png[-12:]


def in_srgb(pixels, primaries=SRGB, gamma=None):
    """By the textbook's formulas. With no `gamma`, the pixels have sRGB's curve."""

    def to_xyz(chromaticities):
        x, y = np.reshape((*chromaticities, *D65), (4, 2)).T
        columns = np.array([x / y, np.ones(4), (1 - x - y) / y])
        return columns[:, :3] * np.linalg.solve(columns[:, :3], columns[:, 3])

    share = pixels / 255
    curved = np.where(share > 0.04045, ((share + 0.055) / 1.055) ** 2.4, share / 12.92)
    light = curved if gamma is None else share**gamma
    light = (light @ np.linalg.solve(to_xyz(SRGB), to_xyz(primaries)).T).clip(0, 1)
    return 255 * np.where(light > 0.0031308, 1.055 * light ** (1 / 2.4) - 0.055, 12.92 * light)
