"""Images that are given as arrays."""

import numpy as np
from numpy import ndarray

from glscluster.errors import InputError
from glscluster.image.decoded import Decoded
from glscluster.image.formats.base import Header, OpenImage
from glscluster.image.options import ReadingOptions
from glscluster.image.windows import Window

MAX_COLOUR_CHANNELS = 4  # RGBA
MAX_ROWS_OF_THREE_COLUMNS = 100  # A longer (n, 3) array is likelier colours than a grey image.
MIN_SQUARE_SIDE = 32  # Two equal axes this long are likelier two sides than a side and bands.


class ArrayImage(OpenImage):
    """An array, (height, width) or (height, width, bands). Masked pixels are excluded."""

    def __init__(self, source: object, reading: ReadingOptions) -> None:
        super().__init__(None, reading)
        try:
            array = np.asarray(source)
        except ValueError as error:
            raise InputError(f"the image is not a rectangular array: {error}") from error
        if array.dtype.kind not in "buif":
            raise InputError(
                f"an image must be a path, bytes or an array of real numbers, not {array.dtype}"
            )
        _check_shape(array.shape, has_bands=reading.bands is not None)
        self._array = np.atleast_3d(array)
        # Not `np.ma.getmask`, which would import that module for every array.
        mask = getattr(source, "mask", False) if isinstance(source, np.ndarray) else False
        self._masked = np.atleast_3d(mask) if mask is not False and np.any(mask) else None

    @property
    def header(self) -> Header:
        height, width, bands = self._array.shape
        return Header(height, width, bands, self._array.itemsize, 1)

    def _read(self, window: Window | None, *, indices: bool) -> Decoded:
        array = self._array
        if self._masked is not None:
            array = np.where(self._masked, array.dtype.type(0), array)
        decoded = Decoded.plain(_in_image_type(array))
        if self.reading.bands is not None:  # Then nothing says that the last one is alpha.
            decoded.alpha_band = None
        if self._masked is not None:
            bands = decoded.bands_in_use(self.reading.bands)
            decoded.include_only(~np.logical_or.reduce([self._masked[..., band] for band in bands]))
        return decoded


def _in_image_type(array: ndarray) -> ndarray:
    """Convert booleans, and integer types that are chosen for arithmetic and imply no depth."""
    if array.dtype == bool:
        return array * np.uint8(255)
    if array.dtype.kind == "f" or (array.dtype.kind == "u" and array.itemsize <= 2):
        return array
    if array.min() >= 0 and array.max() <= 255:
        return array.astype(np.uint8)
    return array.astype(np.float64) if array.itemsize > 2 else array


def _check_shape(shape: tuple[int, ...], *, has_bands: bool) -> None:
    """Refuse a shape that is no image's, or is most likely a mistake."""
    if len(shape) not in (2, 3) or 0 in shape:
        raise InputError(f"an image must be (height, width) or (height, width, bands), not {shape}")
    if len(shape) == 2 and shape[1] == 3 and shape[0] > MAX_ROWS_OF_THREE_COLUMNS:
        raise InputError(
            f"an array of shape {shape} looks like a list of colours; "
            "reshape it to (height, width, 3), or use GLSKMeans"
        )
    if len(shape) == 3 and not has_bands and _has_channels_first(*shape):
        raise InputError(
            f"an array of shape {shape} seems to have its channels first; put them last with "
            'np.moveaxis(image, 0, -1) or, if they are last, pass `bands="all"`'
        )


def _has_channels_first(first: int, middle: int, last: int) -> bool:
    """Return whether axes of these lengths look like (bands, height, width)."""
    if last <= MAX_COLOUR_CHANNELS:
        return False
    first_is_short = first < middle and (first <= MAX_COLOUR_CHANNELS or 4 * first <= last)
    others_are_square = middle == last and last >= MIN_SQUARE_SIDE and first != middle
    return first_is_short or others_are_square
