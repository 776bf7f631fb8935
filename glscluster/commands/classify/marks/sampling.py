"""The second pass over the images: the planes at the marks, and at some unmarked pixels."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.commands.classify.marks.labelling import Viewer
from glscluster.commands.classify.marks.pyramid import REACH, plane_names
from glscluster.image.preparing import NoPixelsError
from glscluster.image.source import ImageSource
from glscluster.image.windows import Window
from glscluster.parallel.threads import thread_map

UNMARKED_PIXELS = 3000
UNMARKED_TILES = 10  # Over all the images. Each has at least one.
TILE = 512
DRAWS_PER_PIXEL = 50


class Rows(NamedTuple):
    """Some pixels: their numbers among those asked for, their planes and their evened samples."""

    numbers: ndarray
    planes: ndarray
    samples: ndarray

    @classmethod
    def joined(cls, parts: Sequence["Rows"]) -> "Rows":
        """Return several as one."""
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, chosen: ndarray) -> "Rows":
        """Return the `chosen` ones."""
        return Rows(*(column[chosen] for column in self))


def sample_planes(
    viewer: Viewer, places: ndarray, numbers: ndarray, images: int, source: ImageSource
) -> Rows:
    """Return the included ones of some marked pixels, and unmarked ones with the number -1.

    Parameters
    ----------
    viewer, source
        Those of the image.
    places, numbers
        The row and column of each marked pixel, and its number.
    images
        How many images share the unmarked pixels.
    """
    unmarked = _unmarked_places(source, images)
    places = np.vstack([places, unmarked])
    numbers = np.append(numbers, np.full(len(unmarked), -1))
    tiles = _tiles_of(places, source)

    def sample(tile: int) -> Rows:
        return _rows_at(places[tiles == tile], numbers[tiles == tile], viewer, source)

    return Rows.joined(thread_map(sample, np.unique(tiles).tolist()))


def _tiles_of(places: ndarray, source: ImageSource) -> ndarray:
    """Return the number of the tile that holds each of `places`. Tiles are about `TILE` a side."""
    counts = np.maximum(1, np.rint(np.divide(source.shape, TILE))).astype(int)
    return places * counts // source.shape @ (counts[1], 1)


def _unmarked_places(source: ImageSource, images: int) -> ndarray:
    """Return an image's share of random pixels. They lie in few tiles, as each needs a pyramid."""
    count = math.ceil(UNMARKED_PIXELS / images)
    places = np.random.default_rng(0).integers(0, source.shape, (DRAWS_PER_PIXEL * count, 2))
    sample = source.sample
    if sample.included is not None:
        is_included = sample.included[*(places * sample.shape // source.shape).T]
        places = places[is_included] if is_included.any() else places
    tiles = _tiles_of(places, source)
    chosen = list(dict.fromkeys(tiles[:count].tolist()))[: math.ceil(UNMARKED_TILES / images)]
    return places[np.isin(tiles, chosen)][:count]


def _rows_at(places: ndarray, numbers: ndarray, viewer: Viewer, source: ImageSource) -> Rows:
    """Return the rows of those `places`, which lie close together, that are not excluded."""
    window = Window(*(slice(int(each.min()), int(each.max()) + 1) for each in places.T))
    image = source.sample
    if source.is_streamed:
        try:
            around = window.grown(REACH).within(Window.whole(source.shape))
            image = source.read(around, counting=False)
        except NoPixelsError:
            count = len(plane_names(len(viewer.axes)))
            return Rows(numbers[:0], np.empty((0, count)), np.empty((0, image.points.width)))
    indices = image.counted.places_of((places - image.corner) @ (image.shape[1], 1))
    is_included = indices < len(image.points)
    places = places[is_included]
    pyramid, outer = viewer.pyramid(image, window, source.shape)
    gains, biases = viewer.light.at((places + 0.5) / source.shape)
    samples = image.points.rows[indices[is_included]] * gains + biases
    return Rows(numbers[is_included], pyramid.at(*(places - outer.corner).T), samples)
