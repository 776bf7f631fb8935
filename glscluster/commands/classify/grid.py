"""What an image shows of its light before any classes are known."""

import math
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.commands.classify.light import Light
from glscluster.commands.classify.sampling import Patches, Sample, around, sample_image
from glscluster.commands.classify.shading import fit_shading
from glscluster.commands.classify.shared_light import Tones, brightness_of
from glscluster.core.points import spread_over
from glscluster.image.image import Image
from glscluster.image.source import sampled_lines

GRID_PLACES = 4096
GRID_VALUES = 200_000
MIN_SIDE = 24
MIN_SPACING = 3  # Any closer, and places would share their noise, which would then seem smooth.
MIN_PLACES = 200


class GridSample(NamedTuple):
    """An image at a few thousand places.

    Attributes
    ----------
    sample
        The image there, as it is stored.
    fill
        The value of its padding or undeclared no-data, which the sample leaves out.
    shading
        The correction for its shading.
    tones
        The sample's brightness and colours after that correction.
    """

    sample: Sample
    fill: ndarray | None
    shading: Light
    tones: Tones

    @classmethod
    def of(cls, image: Image, *, with_shading: bool) -> "GridSample":
        """Sample a whole image, or the sample of one that is read in parts."""
        image = image.without_outliers
        bands = image.points.width
        # An image must get the light that it would if it were streamed.
        kept = sampled_lines(image.shape, image.layout.band_count * image.points.rows.itemsize)
        height, width = (len(each) for each in kept)
        rows, columns = _grid_lines((height, width), min(GRID_PLACES, GRID_VALUES // bands))
        patches = Patches.gather(
            image,
            kept[0][around(rows, 0, height)].repeat(len(columns), axis=1),
            np.tile(kept[1][around(columns, 1, width)], len(rows)),
        )
        fill = patches.fill()
        patches = patches.without(fill)

        down = (rows + 0.5) / height
        across = (columns + 0.5) / width
        places = np.column_stack([down.repeat(len(columns)), np.tile(across, len(rows))])
        sample = patches.described(places, np.ones(len(places)), image.scale.view[1])
        if len(sample.weights) < min(MIN_PLACES, len(places)):  # The grid misses a small mask.
            sample = sample_image(image, image.shape, MIN_PLACES, None, fill)
            with_shading = False

        tint = _tint(sample.means)
        shading = Light.even(bands)
        if with_shading:
            is_valid = patches.is_included.reshape(len(rows), len(columns))
            brightness = np.zeros(is_valid.shape)
            brightness[is_valid] = brightness_of(sample.means)
            shading = fit_shading(brightness, is_valid, down, across, tint, image.scale.step)
        gains, biases = shading.at(sample.places)
        tones = Tones.of(sample.means * gains + biases, tint)
        return cls(sample, fill, shading, tones)


def _grid_lines(shape: tuple[int, int], places: int) -> list[ndarray]:
    """Return rows and columns that cross at about so many `places`."""
    places = min(places, max(MIN_SIDE**2, math.prod(shape) // MIN_SPACING**2))
    step = math.sqrt(math.prod(shape) / places)
    shorter = min(min(shape), max(MIN_SIDE, round(min(shape) / step)))
    longer = min(max(shape), max(1, places // shorter))
    counts = (shorter, longer) if shape[0] <= shape[1] else (longer, shorter)
    return [_mirrored(side, count) for side, count in zip(shape, counts, strict=True)]


def _mirrored(side: int, count: int) -> ndarray:
    """Return about `count` numbers below `side`, which a flip leaves as they are."""
    half = spread_over((side + 1) // 2, (count + 1) // 2)
    return np.union1d(half, side - 1 - half)


def _tint(rows: ndarray) -> ndarray:
    """Return each band's median size over the mean of those, or ones if the ground is black."""
    ground = np.median(np.abs(rows[:: 1 + len(rows) // 500]), axis=0).astype(float)
    return ground / ground.mean() if ground.any() else np.ones(len(ground))
