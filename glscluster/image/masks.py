"""The mask that a user gives with an image: the pixels to use are not black in it."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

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

MAX_GRID_OFFSET = 1.5  # In pixels. Dates and programs differ by half a pixel, or by one.

MaskReader = Callable[[Window], ndarray | None]


def read_mask(reading: ReadingOptions, decoded: Decoded) -> ndarray | None:
    """Return which pixels of a whole image its mask keeps, or `None` if it has no mask."""
    shape = decoded.samples.shape[0], decoded.samples.shape[1]
    with open_mask(reading, shape, decoded.grid, in_parts=False) as read:
        return read(Window.whole(shape))


@contextmanager
def open_mask(
    reading: ReadingOptions, shape: Shape, grid: object = None, *, in_parts: bool
) -> Iterator[MaskReader]:
    """Yield a function from a window to its pixels in use, or to `None` if there is no mask.

    `shape` and `grid` are the image's. With `in_parts`, a tiled or striped mask is not held whole.
    """
    if reading.mask is None:
        yield lambda window: None
        return
    with ExitStack() as stack:
        with about(reading.mask, "the mask"):
            plain = ReadingOptions(max_pixels=reading.max_pixels)
            mask = stack.enter_context(open_image(reading.mask, plain))
            if mask.is_min_white:
                raise InputError(
                    "it is a min-is-white TIFF, whose set pixels show as black; save it as PNG"
                )
            # Black in a lossy mask depends on its brightest pixel, so that is read whole.
            is_streamed = in_parts and not mask.is_lossy and mask.segment_shape is not None
            whole = None if is_streamed else _pixels_in_use(mask.decode())
            check_same_size(mask.header.shape if whole is None else whole.shape, shape)
            check_same_ground(mask.grid, grid)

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


def check_same_ground(grid: Any, image_grid: Any) -> None:
    """Refuse a mask or a label image that is a map of other ground than its image, of equal size.

    Each grid may be any placement, or `None`. Only two that have transforms are compared, and not
    by their coordinate systems, since formats spell the same one in different ways.
    """
    if not (getattr(grid, "transform", None) and getattr(image_grid, "transform", None)):
        return
    height, width = grid.shape
    corners = np.array([[0, width, 0], [0, 0, height], [1, 1, 1]])
    offset = np.abs(image_grid.pixels_from(grid) @ corners - corners).max()
    if offset > MAX_GRID_OFFSET:
        raise InputError(
            f"it is a map of other ground than the image, off by up to {offset:,.0f} pixels; "
            "warp it onto the image's grid"
        )


def _pixels_in_use(mask: Decoded) -> ndarray:
    """Return which pixels are neither black nor transparent in the mask."""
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
