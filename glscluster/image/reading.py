"""Reading a whole image, from a file, an array or one of Pillow's images."""

import dataclasses

from glscluster.image.decoded import Decoded
from glscluster.image.formats.base import Header, OpenImage
from glscluster.image.formats.extensions import EXTENSIONS as EXTENSIONS
from glscluster.image.formats.opening import open_image
from glscluster.image.image import Image
from glscluster.image.masks import open_mask
from glscluster.image.options import ReadingOptions
from glscluster.image.preparing import prepare
from glscluster.image.windows import Window
from glscluster.options import Source

# At a job's peak, beside two copies of the samples. Translucent pixels are fitted in six columns.
PIXEL_BYTES = 16
PIXEL_BYTES_WITH_ALPHA = 28


def read_image(source: Source, reading: ReadingOptions, *, counting: bool = True) -> Image:
    """Read what a viewer would show, less any excluded pixels."""
    with open_image(source, reading) as opened:
        return read_opened(opened, counting=counting)


def read_opened(opened: OpenImage, *, counting: bool = True) -> Image:
    """Read an open image whole. Without `counting`, equal pixels need not become one point."""
    decoded = opened.decode()
    shape = decoded.samples.shape[0], decoded.samples.shape[1]
    with open_mask(opened.reading, shape, in_parts=False) as read_mask:
        mask = read_mask(Window.whole(shape))
    image = prepare(decoded, opened.reading, mask, counting=counting)
    return dataclasses.replace(image, placement=opened.placement())


def decode(source: Source, reading: ReadingOptions, *, indices: bool = False) -> Decoded:
    """Return every band as it is stored, but upright. With `indices`, no palette is looked up."""
    with open_image(source, reading) as opened:
        return opened.decode(indices=indices)


def read_header(source: Source, reading: ReadingOptions) -> Header:
    with open_image(source, reading) as opened:
        return opened.header


def bytes_needed(header: Header) -> int:
    """Estimate the peak of a job that reads the image whole."""
    extra = PIXEL_BYTES_WITH_ALPHA if header.bands in (2, 4) else PIXEL_BYTES
    return header.height * header.width * (2 * header.bands * header.itemsize + extra)
