"""Images that are given as arrays."""

import numpy as np

from glscluster.errors import InputError
from glscluster.image.decoded import Decoded
from glscluster.image.formats.base import Header, OpenImage
from glscluster.image.options import ReadingOptions

MOST_PLAIN_CHANNELS = 4
LEAST_SQUARE = 32  # Two equal axes this long are likelier an image's sides than a side and bands.


class ArrayImage(OpenImage):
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
        self._masked = getattr(source, "mask", False) if isinstance(source, np.ndarray) else False

    @property
    def header(self) -> Header:
        height, width, bands = self._array.shape
        return Header(height, width, bands, self._array.itemsize, 1)

    def _stored(self) -> Decoded:
        array = self._array
        masked = np.atleast_3d(self._masked) if np.any(self._masked) else None
        if masked is not None:
            array = np.where(masked, array.dtype.type(0), array)
        if array.dtype == bool:
            array = array * np.uint8(255)
        elif array.dtype.kind == "i" or (array.dtype.kind == "u" and array.itemsize > 2):
            # Such types are chosen for arithmetic, and say nothing of the data's depth.
            if array.min() >= 0 and array.max() <= 255:
                array = array.astype(np.uint8)
            elif array.itemsize > 2:
                array = array.astype(np.float64)
        decoded = Decoded.plain(array)
        if self.reading.bands is not None:  # Then nothing says that the last one is alpha.
            decoded.alpha_band = None
        if masked is not None:
            bands = decoded.bands_in_use(self.reading.bands)
            decoded.include_only(~np.logical_or.reduce([masked[..., band] for band in bands]))
        return decoded


def _check_shape(shape: tuple[int, ...], *, has_bands: bool) -> None:
    if len(shape) not in (2, 3) or 0 in shape:
        raise InputError(f"an image must be (height, width) or (height, width, bands), not {shape}")
    if len(shape) == 2 and shape[1] == 3 and shape[0] > 100:
        raise InputError(
            f"an array of shape {shape} looks like a list of colours; "
            "reshape it to (height, width, 3), or use GLSKMeans"
        )
    if len(shape) == 3 and not has_bands and _looks_channel_first(*shape):
        raise InputError(
            f"an array of shape {shape} seems to have its channels first; put them last with "
            'np.moveaxis(image, 0, -1) or, if they are last, pass `bands="all"`'
        )


def _looks_channel_first(first: int, middle: int, last: int) -> bool:
    if last <= MOST_PLAIN_CHANNELS:
        return False
    is_thin = first < middle and (first <= MOST_PLAIN_CHANNELS or 4 * first <= last)
    return is_thin or (first != middle == last >= LEAST_SQUARE)
