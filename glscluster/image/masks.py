"""The mask that a user gives with an image: the pixels to use are not black in it."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
from numpy import ndarray

from glscluster.errors import InputError
from glscluster.files import about
from glscluster.image.colour.profiles import inks_to_srgb
from glscluster.image.decoded import Decoded
from glscluster.image.formats.opening import open_image
from glscluster.image.options import ReadingOptions
from glscluster.image.preparing import MIN_ALPHA
from glscluster.image.windows import Shape, Window

MaskReader = Callable[[Window], ndarray | None]


@contextmanager
def open_mask(reading: ReadingOptions, shape: Shape, *, in_parts: bool) -> Iterator[MaskReader]:
    """Yield a function from a window to its pixels in use, or to `None` if there is no mask.

    `shape` is the image's. With `in_parts`, a tiled or striped mask is never held whole.
    """
    if reading.mask is None:
        yield lambda window: None
        return
    with ExitStack() as stack:
        with about(reading.mask, "the mask"):
            plain = ReadingOptions(max_pixels=reading.max_pixels)
            mask = stack.enter_context(open_image(reading.mask, plain))
            # Black in a lossy mask depends on its brightest pixel, so that is read whole.
            is_streamed = in_parts and not mask.is_lossy and mask.segment_shape is not None
            whole = None if is_streamed else _pixels_in_use(mask.decode())
            check_same_size(mask.header[:2] if whole is None else whole.shape, shape)

        def read(window: Window) -> ndarray:
            if whole is not None:
                return whole[window]
            with about(reading.mask, "the mask"):
                return _pixels_in_use(mask.decode(window=window))

        yield read


def check_same_size(shape: tuple[int, ...], image_shape: tuple[int, ...]) -> None:
    """Refuse a mask or a label image that is not of its image's height and width."""
    if shape[:2] != image_shape[:2]:
        raise InputError(
            f"its size is {shape[1]}x{shape[0]}, but the image's is "
            f"{image_shape[1]}x{image_shape[0]}"
        )


def _pixels_in_use(mask: Decoded) -> ndarray:
    """Return which pixels are neither black nor transparent in the mask."""
    if mask.shown_inverted or mask.is_inverted:
        raise InputError(
            "it is a min-is-white TIFF, whose set pixels show as black; save it as PNG"
        )
    samples = mask.take(mask.bands_in_use(None))
    if mask.model == "cmyk":
        samples = inks_to_srgb(samples, mask.white, None)
    alpha = mask.opacity()
    if alpha is not None:
        mask.include_only(alpha >= MIN_ALPHA["cut"])
    # Lossy compression sprinkles the black around every edge with faint specks.
    black = samples.max() / 2 if mask.is_lossy else 0
    shown = np.logical_or.reduce([np.abs(band) > black for band in np.moveaxis(samples, 2, 0)])
    return shown if mask.included is None else shown & mask.included
