"""An image as the tasks see it: what a viewer would show, less any excluded pixels."""

import dataclasses
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from numpy import ndarray

from glscluster.core.counting import Counted
from glscluster.core.points import Points
from glscluster.image.colour.display import Composite
from glscluster.image.colour.scale import Depth, Extent, Scale
from glscluster.image.windows import Window


class Placement(Protocol):
    """Where an image lies in the world, or at least how large its pixels are."""

    @property
    def unit(self) -> str | None:
        """Of areas: "m2", "um2", or `None` if they are unknown."""

    @property
    def sides(self) -> tuple[float, float] | None:
        """A pixel's width and height in metres or micrometres, if all pixels have the same."""

    def areas(self, window: Window) -> ndarray | float:
        """Of the pixels there: one for each, or one for all."""


@dataclass(frozen=True)
class EvenPixels:
    """The placement of an image whose pixels are all of one size."""

    area: float
    unit: str
    aspect: float = 1.0  # A pixel's width over its height.

    @property
    def sides(self) -> tuple[float, float]:
        return math.sqrt(self.area * self.aspect), math.sqrt(self.area / self.aspect)

    def areas(self, window: Window) -> float:
        return self.area


@dataclass(frozen=True)
class Layout:
    """What the columns of the samples are. Images that share a fit must agree in it."""

    depth: Depth
    bands: tuple[int, ...]  # Their numbers in the file. Up to three always make three columns.
    shown: tuple[int, ...] | None  # The columns that pictures show, unless they are a colour.
    has_alpha: bool = False  # In a fourth column, from 0 to 255.
    names: tuple[str, ...] = ()  # The file's name for each of `bands`, if it names them all.

    @property
    def band_count(self) -> int:
        """The number of bands in use. Grey is one band, though it fills three columns."""
        return len(self.bands)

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

    @property
    def width(self) -> int:
        return max(3, len(self.bands))


@dataclass(frozen=True)
class Image:
    counted: Counted
    shape: tuple[int, int]
    layout: Layout
    extent: Extent
    scale: Scale
    strays: ndarray  # The numbers of the points that no fit should heed.
    notices: list[str]
    placement: Placement | None = None
    corner: tuple[int, int] = (0, 0)  # Its first line and column, where it is part of a scene.

    @property
    def points(self) -> Points:
        return self.counted.points

    @property
    def excluded_pixels(self) -> int:
        return len(self.counted) - round(self.points.total)

    @property  # Caching `self` would be a cycle, which keeps the pixels until a collection.
    def without_strays(self) -> "Image":
        return self._without_strays if len(self.strays) else self

    @cached_property
    def _without_strays(self) -> "Image":
        kept = np.ones(len(self.points), bool)
        kept[self.strays] = False
        return self.only(kept)

    @cached_property
    def included(self) -> ndarray | None:
        """(height, width), or `None` if every pixel is."""
        if self.counted.places is None or not self.excluded_pixels:
            return None
        return (self.counted.places < len(self.points)).reshape(self.shape)

    @cached_property
    def composite(self) -> Composite | None:
        return None if self.layout.shown is None else Composite.of(self.points, self.layout.shown)

    def only(self, kept: ndarray) -> "Image":
        """With the pixels of all but the `kept` points excluded."""
        strays = self.strays[kept[self.strays]]
        strays = (kept.cumsum() - 1)[strays] if len(strays) else strays
        return dataclasses.replace(self, counted=self.counted.only(kept), strays=strays)

    def paint(self, values: ndarray, excluded: int, dtype: type[np.integer]) -> ndarray:
        """(height, width): each pixel's entry of `values`, which has one for each point."""
        return self.counted.spread(values, excluded, dtype).reshape(self.shape)

    def samples(self, lines: slice = slice(None), columns: slice = slice(None)) -> ndarray:
        """(lines, columns, samples). An excluded pixel holds another's."""
        if self.counted.places is None:
            return self.points.rows.reshape(*self.shape, -1)[lines, columns]
        places = self.counted.places.reshape(self.shape)[lines, columns]
        return self.points.rows.take(places, axis=0, mode="clip")

    def cropped(self, window: Window) -> "Image":
        """With each pixel there as a point of its own."""
        counted = Counted(Points(self.samples(*window).reshape(-1, self.points.width)))
        if self.included is not None:
            counted = counted.only(self.included[window].ravel())
        corner = window.moved(*self.corner).corner
        return dataclasses.replace(
            self, counted=counted, shape=window.shape, strays=self.strays[:0], corner=corner
        )

    def shown(self, scale: Scale, step: int = 1) -> ndarray:
        """Every `step`th pixel as uint8 RGBA."""
        samples = self.samples(*[slice(None, None, step)] * 2)
        rgba = np.empty((*samples.shape[:2], 4), np.uint8)
        rgba[..., :3] = (
            self.composite.shown(samples) if self.composite else scale.shown_bytes(samples[..., :3])
        )
        rgba[..., 3] = samples[..., 3] if self.layout.has_alpha else 255
        if self.included is not None:
            rgba *= self.included[::step, ::step, None]
        return rgba
