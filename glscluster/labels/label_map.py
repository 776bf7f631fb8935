"""A label for each pixel of an image, however it was found."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np
from numpy import ndarray

from glscluster.image.image import Image
from glscluster.image.preparing import NoPixelsError
from glscluster.image.windows import Shape, Window, windows_over
from glscluster.labels.tiles import LabelTiles

AREA_WINDOW = (256, 4096)  # Where pixels differ in area, they are summed in windows of this shape.
MAX_PREVIEW_SIDE = 4096


class LabelMap(ABC):
    """Labels from 0 to k - 1. Where they are stored unsigned, k marks an excluded pixel."""

    is_streamed = False

    def __init__(self, image: Image, k: int, shape: Shape) -> None:
        self.image = image  # Only a sample, if the image is streamed.
        self.k = k
        self.shape = shape

    @abstractmethod
    def read(self, window: Window | None = None) -> ndarray:
        """Return the unsigned labels in a window, or all of them."""

    def pyramid(self) -> list[LabelTiles]:
        """Return the labels compressed for a TIFF, at full size and then smaller."""
        return LabelTiles.of(self.read()).with_overviews()

    def for_a_picture(self) -> ndarray:
        """Return the unsigned labels at a size that a PNG can hold."""
        return self.read()

    @property
    def may_exclude(self) -> bool:
        """Whether pictures need an entry for excluded pixels."""
        return self.is_streamed or self.image.excluded_pixels > 0

    def signed(self) -> ndarray:
        """Return all the labels as int16, with -1 for an excluded pixel."""
        labels = self.read().astype(np.int16)
        if self.may_exclude:
            labels[labels == self.k] = -1
        return labels

    def areas(self, counts: ndarray) -> ndarray | None:
        """Return each label's area from its count of pixels, if the size of a pixel is known."""
        placement = self.image.placement
        if placement is None or placement.unit is None:
            return None
        pixel_area = placement.areas(Window.whole((1, 1)))
        if not isinstance(pixel_area, ndarray):
            return counts * pixel_area
        areas = np.zeros(self.k + 1)
        for window in windows_over(self.shape, AREA_WINDOW):
            each = np.ravel(placement.areas(window))
            areas += np.bincount(self.read(window).ravel(), each, self.k + 1)
        return areas[:-1]


class PointLabels(LabelMap):
    """The labels of an image in memory: one for each of its points, such as a distinct colour."""

    def __init__(self, image: Image, k: int, labels: ndarray) -> None:
        super().__init__(image, k, image.shape)
        self.labels = labels

    @classmethod
    def of_pixels(cls, image: Image, k: int, labels: ndarray) -> "PointLabels":
        """Take (height, width) labels, which need not follow the colours.

        A pixel is excluded if its label is negative, or k.
        """
        image = image.cropped(Window.whole(image.shape))
        flat = labels.ravel() if image.included is None else labels[image.included]
        if not len(flat):
            raise NoPixelsError("no pixel has a label")
        if flat.min() < 0 or flat.max() == k:
            is_labelled = (flat >= 0) & (flat < k)
            return cls(image.only(is_labelled), k, flat[is_labelled])
        return cls(image, k, flat)

    def read(self, window: Window | None = None) -> ndarray:
        return self._painted if window is None else self._painted[window]

    def signed(self) -> ndarray:
        return self.image.paint(self.labels, -1, np.int16)

    @cached_property
    def _painted(self) -> ndarray:
        """Each pixel's label, in 8 bits if they fit."""
        if self.k + self.may_exclude > 256:
            return self.image.paint(self.labels, self.k, np.uint16)
        return self.image.paint(self.labels, self.k % 256, np.uint8)


class PixelLabels(LabelMap):
    """Labels that are held as a (height, width) array, beside an image that keeps its points."""

    def __init__(self, image: Image, k: int, values: ndarray) -> None:
        """A pixel is excluded from both if the `image` excludes it, or its value is k."""
        included = image.included
        if included is not None:
            values = np.where(included, values, values.dtype.type(k))
        if values.max() == k and np.count_nonzero(values == k) > image.excluded_pixels:
            image = PointLabels.of_pixels(image, k, values).image
        super().__init__(image, k, image.shape)
        self._values = values

    def read(self, window: Window | None = None) -> ndarray:
        return self._values if window is None else self._values[window]


class TiledLabels(LabelMap):
    """The labels of a streamed image, in compressed tiles."""

    is_streamed = True

    def __init__(self, sample: Image, k: int, tiles: LabelTiles) -> None:
        super().__init__(sample, k, tiles.shape)
        self._levels = tiles.with_overviews()

    def read(self, window: Window | None = None) -> ndarray:
        return self._levels[0].get(window)

    def pyramid(self) -> list[LabelTiles]:
        return self._levels

    def for_a_picture(self) -> ndarray:
        return next(level for level in self._levels if max(level.shape) <= MAX_PREVIEW_SIDE).get()
