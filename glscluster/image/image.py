"""An image as the commands see it: weighted points, and where each pixel finds its point."""

import dataclasses
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
from numpy import ndarray

from glscluster.core.counting import Counted
from glscluster.core.points import Points
from glscluster.image.colour.display import Composite
from glscluster.image.colour.scale import Depth, Extent, Scale
from glscluster.image.windows import Shape, Window


class Placement(Protocol):
    """Where an image lies in the world, or at least how large its pixels are."""

    @property
    def unit(self) -> str | None:
        """The unit of areas: "m2", "um2", or `None` if they are unknown."""

    @property
    def sides(self) -> tuple[float, float] | None:
        """A pixel's width and height in metres or micrometres, if all pixels have the same."""

    def areas(self, window: Window) -> ndarray | float:
        """Return the areas of the pixels in `window`: one for each, or one for all."""


class Layout(NamedTuple):
    """What the columns of an image's points are."""

    depth: Depth
    bands: tuple[int, ...]  # The numbers, from 1, of the file's bands that are in use.
    shown: tuple[int, ...] | None  # The columns of a false-colour picture, if it has one.
    has_alpha: bool = False  # Whether a fourth column holds opacity, from 0 to 255.
    names: tuple[str, ...] = ()  # The file's name for each of `bands`, or nothing.
    is_padded: bool = False  # Whether two bands stand for red and green, beside a blue of zeros.

    @property
    def band_count(self) -> int:
        """The number of bands in use. Grey is one band, though it fills three columns."""
        return len(self.bands)

    @property
    def width(self) -> int:
        """The number of columns, not counting alpha."""
        return 3 if self.band_count == 1 or self.is_padded else self.band_count

    @property
    def has_rgb_columns(self) -> bool:
        """Whether the columns are reported as red, green and blue, and not as bands."""
        return self.width == 3 and not self.names

    @property
    def column_names(self) -> tuple[str, ...]:
        """A heading for each band: "r", "g" and "b", or else the bands' names or numbers."""
        if self.has_rgb_columns:
            return ("r", "g", "b")
        return self.names or tuple(str(band) for band in self.bands)


@dataclass(eq=False, repr=False)
class Image:
    """The included pixels of an image, or of one window of it, as weighted points."""

    counted: Counted  # The points, and each pixel's point in reading order.
    shape: Shape
    layout: Layout
    extent: Extent  # The lowest and highest values, not counting outliers.
    scale: Scale  # The values that are black and white.
    outliers: ndarray  # The indices of the points, such as hot pixels, that a fit should ignore.
    notices: list[str]
    placement: Placement | None = None
    corner: tuple[int, int] = (0, 0)  # Its first row and column in the whole image.

    @property
    def points(self) -> Points:
        return self.counted.points

    @property
    def excluded_pixels(self) -> int:
        return len(self.counted) - round(self.points.total)

    @property  # Caching `self` would be a cycle, which keeps the pixels until a collection.
    def without_outliers(self) -> "Image":
        """The image with its outliers excluded."""
        return self._inliers if len(self.outliers) else self

    @cached_property
    def _inliers(self) -> "Image":
        kept = np.ones(len(self.points), bool)
        kept[self.outliers] = False
        return self.only(kept)

    @cached_property
    def included(self) -> ndarray | None:
        """(height, width) bool, or `None` if every pixel is included."""
        if self.counted.places is None or not self.excluded_pixels:
            return None
        return (self.counted.places < len(self.points)).reshape(self.shape)

    @cached_property
    def composite(self) -> Composite | None:
        """The false colours in which bands are shown; `None` for grey and for a colour."""
        return None if self.layout.shown is None else Composite.of(self.points, self.layout.shown)

    def only(self, kept: ndarray) -> "Image":
        """Return the image with the pixels excluded whose points are false in `kept`."""
        indices = self.outliers[kept[self.outliers]]
        if len(indices):
            indices = (kept.cumsum() - 1)[indices]
        return dataclasses.replace(self, counted=self.counted.only(kept), outliers=indices)

    def paint(self, values: ndarray, excluded: int, dtype: type[np.integer]) -> ndarray:
        """Return a (height, width) array of `dtype` in which each pixel has its point's value.

        `values` has one for each point. Pixels that have no point get the value `excluded`.
        """
        return self.counted.spread(values, excluded, dtype).reshape(self.shape)

    def samples(self, rows: slice = slice(None), columns: slice = slice(None)) -> ndarray:
        """Return the samples in some `rows` and `columns`. An excluded pixel holds another's."""
        if self.counted.places is None:
            return self.points.rows.reshape(*self.shape, -1)[rows, columns]
        places = self.counted.places.reshape(self.shape)[rows, columns]
        return self.points.rows.take(places, axis=0, mode="clip")

    def cropped(self, window: Window) -> "Image":
        """Return the part in `window`, with each pixel as a point of its own."""
        counted = Counted(Points(self.samples(*window).reshape(-1, self.points.width)))
        if self.included is not None:
            counted = counted.only(self.included[window].ravel())
        corner = window.moved(*self.corner).corner
        return dataclasses.replace(
            self, counted=counted, shape=window.shape, outliers=self.outliers[:0], corner=corner
        )

    def shown(self, scale: Scale, step: int = 1) -> ndarray:
        """Return every `step`th row and column as uint8 RGBA, black and white as `scale` says."""
        spaced = slice(None, None, step)
        samples = self.samples(spaced, spaced)
        rgba = np.empty((*samples.shape[:2], 4), np.uint8)
        if self.composite:
            rgba[..., :3] = self.composite.shown(samples)
        else:
            rgba[..., :3] = scale.shown_bytes(samples[..., :3])
        rgba[..., 3] = samples[..., 3] if self.layout.has_alpha else 255
        if self.included is not None:
            rgba *= self.included[spaced, spaced, None]
        return rgba
