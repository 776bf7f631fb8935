"""The one reader of images, for files, arrays and Pillow's images alike."""

import dataclasses

import numpy as np
from numpy import ndarray

from glscluster.errors import InputError
from glscluster.files import about
from glscluster.image.colour.profiles import inks_to_srgb
from glscluster.image.decoded import Decoded
from glscluster.image.formats.base import Header, OpenImage
from glscluster.image.formats.opening import open_image
from glscluster.image.image import Image
from glscluster.image.options import ReadingOptions
from glscluster.image.preparing import LEAST_ALPHA, prepare
from glscluster.options import Source

EXTENSIONS = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".apng", ".gif", ".bmp", ".ico", ".qoi"}
    | {".webp", ".avif", ".heic", ".heif", ".jp2", ".pbm", ".pgm", ".ppm", ".pnm"}
    | {".tif", ".tiff", ".svs", ".bsq", ".bil", ".bip"}
)

# At a job's peak, beside two copies of the samples. Translucent pixels are fitted in six columns.
PIXEL_BYTES, PIXEL_BYTES_WITH_ALPHA = 16, 28


def read_image(source: Source, reading: ReadingOptions, *, counting: bool = True) -> Image:
    """What a viewer would show, less any excluded pixels."""
    with open_image(source, reading) as opened:
        return read_opened(opened, counting=counting)


def read_opened(opened: OpenImage, *, counting: bool = True) -> Image:
    decoded, reading, mask = opened.decode(), opened.reading, None
    if reading.mask is not None:
        with about(reading.mask, "the mask"):
            mask = shown_in_mask(
                decode(reading.mask, ReadingOptions(max_pixels=reading.max_pixels))
            )
            check_same_size(mask.shape, decoded.samples.shape)
    image = prepare(decoded, reading, mask, counting=counting)
    return dataclasses.replace(image, placement=opened.placement())


def decode(source: Source, reading: ReadingOptions, *, indices: bool = False) -> Decoded:
    """Every band as it is stored, but upright. With `indices`, a palette is not looked up."""
    with open_image(source, reading) as opened:
        return opened.decode(indices=indices)


def read_header(source: Source, reading: ReadingOptions) -> Header:
    with open_image(source, reading) as opened:
        return opened.header


def bytes_needed(header: Header) -> int:
    """At the peak of a job that reads it whole, roughly."""
    extra = PIXEL_BYTES_WITH_ALPHA if header.bands in (2, 4) else PIXEL_BYTES
    return header.height * header.width * (2 * header.bands * header.itemsize + extra)


def check_same_size(shape: tuple[int, ...], image_shape: tuple[int, ...]) -> None:
    if shape[:2] != image_shape[:2]:
        own, image = (f"{width}x{height}" for height, width, *_ in (shape, image_shape))
        raise InputError(f"its size is {own}, but the image's is {image}")


def shown_in_mask(mask: Decoded) -> ndarray:
    """Which pixels are neither black nor transparent in it."""
    if mask.is_inverted:
        raise InputError(
            "it is a min-is-white TIFF, whose set pixels show as black; save it as PNG"
        )
    samples = mask.take(mask.bands_in_use(None))
    if mask.model == "cmyk":
        samples = inks_to_srgb(samples, mask.white, None)
    if (alpha := mask.opacity()) is not None:
        mask.include_only(alpha >= LEAST_ALPHA["cut"])
    # Lossy compression sprinkles the black around every edge with faint specks.
    black = samples.max() / 2 if mask.is_lossy else 0
    shown = np.logical_or.reduce([np.abs(band) > black for band in np.moveaxis(samples, 2, 0)])
    return shown if mask.included is None else shown & mask.included
