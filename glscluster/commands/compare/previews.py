"""A small copy of an image, on which to show any run's centres."""

import math
from dataclasses import dataclass

import numpy as np
from numpy import ndarray

from glscluster.core.labelling import nearest
from glscluster.core.points import Points
from glscluster.image.colour.display import Composite
from glscluster.image.colour.spaces import Space
from glscluster.image.image import Image
from glscluster.palette.palette import Palette

MAX_SIDE = 300


@dataclass(frozen=True)
class Preview:
    original: ndarray  # (height, width, 4) uint8, transparent where a pixel is excluded.
    samples: ndarray  # A row a pixel.
    space: Space
    composite: Composite | None  # How bands that are no colour are shown.

    @classmethod
    def of(cls, image: Image) -> "Preview":
        """Return a preview made of every few pixels of an image."""
        step = math.ceil(max(image.shape) / MAX_SIDE)
        sparse = slice(None, None, step)
        samples = image.samples(sparse, sparse).reshape(-1, image.points.width).copy()
        space = Space("rgb", image.scale, has_alpha=image.layout.has_alpha)
        return cls(image.shown(image.scale, step), samples, space, image.composite)

    def painted(self, centres: ndarray) -> ndarray:
        """Return a picture like `original`, with each pixel in the colour of its nearest centre."""
        colours = self.composite.shown(centres) if self.composite else None
        palette = Palette.of_rows(centres, self.space, colors=colours)
        labels = nearest(Points(self.samples), centres, self.space).reshape(self.original.shape[:2])
        is_included = self.original[..., 3] > 0
        return palette.rgba[np.where(is_included, labels, len(palette))]
