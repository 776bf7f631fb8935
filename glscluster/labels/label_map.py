"""A label for each pixel, however it was found, and what follows from those labels."""

import dataclasses
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy import ndarray

from glscluster.core.labelling import nearest
from glscluster.core.points import Points
from glscluster.image.colour.spaces import Space
from glscluster.image.image import Image, Placement
from glscluster.image.preparing import NoPixelsError
from glscluster.image.windows import Shape, Window, windows_over
from glscluster.labels.tiles import LabelTiles
from glscluster.measures.formulas import PEAK
from glscluster.measures.tally import Tally
from glscluster.palette.fitting import NEARLY_OPAQUE, TRANSPARENT
from glscluster.palette.palette import Palette

PIXELS_AT_ONCE = 1_000_000


@dataclass(frozen=True)
class Labelling:
    image: Image
    palette: Palette
    labels: ndarray  # Integers, one for each of the image's points.

    @classmethod
    def nearest(
        cls, image: Image, palette: Palette, has_excluded: bool | None = None
    ) -> "Labelling":
        """Each pixel's nearest centre.

        Where the whole image `has_excluded` pixels, those nearer still to transparent join them,
        unless that would cut a hole in something solid.
        """
        has_excluded = image.excluded_pixels > 0 if has_excluded is None else has_excluded
        image = with_alpha_if_needed(image, palette)
        has_alpha = image.layout.has_alpha
        centres, space = palette.rows(with_alpha=has_alpha), palette.space(with_alpha=has_alpha)
        if not (has_alpha and has_excluded):
            return cls(image, palette, nearest(image.points, centres, space))
        labels = nearest(image.points, np.vstack([centres, TRANSPARENT]), space)
        labels = without_holes(image.points, labels, centres, space)
        visible = labels < len(palette)
        if not visible.any():
            raise NoPixelsError("every pixel is nearer to transparent than to any of the colours")
        return cls(image if visible.all() else image.only(visible), palette, labels[visible])

    @classmethod
    def of_pixels(cls, image: Image, palette: Palette, labels: ndarray) -> "Labelling":
        """From (height, width) labels, which need not follow the colours.

        A pixel is excluded if its label is negative, or k.
        """
        image = with_alpha_if_needed(image, palette).cropped(Window.whole(image.shape))
        flat = labels.ravel() if image.included is None else labels[image.included]
        if not len(flat):
            raise NoPixelsError("no pixel has a label")
        if flat.min() < 0 or flat.max() == len(palette):
            kept = (flat >= 0) & (flat < len(palette))
            image, flat = image.only(kept), flat[kept]
        return cls(image, palette, flat)

    @property
    def shape(self) -> Shape:
        return self.image.shape

    @property
    def placement(self) -> Placement | None:
        return self.image.placement

    @cached_property
    def areas(self) -> ndarray | None:
        """Of each cluster, in the placement's unit."""
        if self.placement is None or self.placement.unit is None:
            return None
        k, areas = len(self.palette), np.zeros(len(self.palette))
        for window in windows_over(
            self.shape, (1 + PIXELS_AT_ONCE // self.shape[1], self.shape[1])
        ):
            each = self.placement.areas(window.moved(*self.image.corner))
            if not isinstance(each, ndarray):
                return self.tally.sizes * each
            areas += np.bincount(self.pixel_values[window].ravel(), each.ravel(), k)[:k]
        return areas

    @property
    def labels_by_pixel(self) -> ndarray:
        """(height, width) int16, with -1 for an excluded pixel."""
        return self.image.paint(self.labels, -1, np.int16)

    @property
    def picture_values(self) -> ndarray:
        return self.pixel_values

    @cached_property
    def levels(self) -> "list[LabelTiles]":
        return LabelTiles.of(self.pixel_values).with_overviews()

    @cached_property
    def tally(self) -> Tally:
        has_alpha, palette = self.image.layout.has_alpha, self.palette
        centres, space = palette.rows(with_alpha=has_alpha), palette.space(with_alpha=has_alpha)
        return Tally.of(self.image.points, self.labels, centres, space)

    @cached_property
    def pixel_values(self) -> ndarray:
        """(height, width), as pictures store them: unsigned, with k for an excluded pixel."""
        k = len(self.palette)
        if k + bool(self.image.excluded_pixels) > 256:
            return self.image.paint(self.labels, k, np.uint16)
        return self.image.paint(self.labels, k % 256, np.uint8)


def without_holes(points: Points, labels: ndarray, centres: ndarray, space: Space) -> ndarray:
    """Solid points that are labelled transparent, after the last centre, take their nearest."""
    (holes,) = ((labels == len(centres)) & (points.rows[:, 3] >= NEARLY_OPAQUE)).nonzero()
    if len(holes):
        labels[holes] = nearest(points.take(holes), centres, space)
    return labels


def with_alpha_if_needed(image: Image, palette: Palette) -> Image:
    """An opaque image meets a translucent palette as one whose alpha is 255 throughout."""
    return image if palette.alpha is None else with_alpha(image)


def with_alpha(image: Image) -> Image:
    if image.layout.has_alpha:
        return image
    points = image.points
    rows = np.hstack([points.rows, np.full((len(points), 1), PEAK, np.uint8)])
    counted = dataclasses.replace(image.counted, points=Points(rows, points.weights))
    layout = dataclasses.replace(image.layout, has_alpha=True)
    return dataclasses.replace(image, counted=counted, layout=layout)
