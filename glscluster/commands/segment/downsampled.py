"""The image at a small, fixed size, in the three channels that regions are found in."""

import math
from typing import NamedTuple

import numpy as np
import PIL.Image
from numpy import ndarray

from glscluster.commands.segment.kernels import sum_cells
from glscluster.core.pca import principal_axes
from glscluster.core.points import spread_over
from glscluster.image.colour.spaces import LAB, from_srgb
from glscluster.image.image import Image

REFERENCE_CELLS = 38_400  # 240 x 160. Sizes in the costs of merging are for this many.
MAX_SAMPLES_PER_SIDE = 4  # Of a cell. A larger one is averaged over a grid of its pixels.
LAB_WEIGHTS = np.array([[1], [1.6], [1.6]])  # Hue counts for more than lightness.
BANDS_SPREAD = 30.0  # Bands are scaled to about the spread of a photograph's colours.
PCA_SAMPLE_SIZE = 4000


class Downsampled(NamedTuple):
    """An image averaged in square cells."""

    means: ndarray  # (rows, columns, bands): each cell's samples.
    channels: ndarray  # (3, rows, columns) float32: Lab, or the bands' principal components.
    included: ndarray  # (rows, columns)
    cells: int  # As many as were asked for. A small image has fewer.

    @classmethod
    def of(cls, image: Image, cells: int) -> "Downsampled":
        """Average the image in about this many cells."""
        shape = _shape_for(image.shape, cells)
        means, included = _cell_means(image.without_outliers, shape)
        samples = means.reshape(included.size, -1)
        if image.layout.band_count > 1 and not image.layout.depth.is_colour:
            channels = _principal_components(samples, included.ravel())
        else:
            channels = from_srgb(image.scale.shown_bytes(samples), LAB).T * LAB_WEIGHTS
        return cls(means, channels.astype(np.float32).reshape(3, *shape), included, cells)

    @property
    def shape(self) -> tuple[int, int]:
        return self.included.shape[0], self.included.shape[1]

    def reduced(self, cells: int) -> "Downsampled":
        """Return it in fewer cells still, with no `means`."""
        size = _shape_for(self.shape, cells)[::-1]
        weights = self.included.astype(np.float32)

        def smaller(plane: ndarray) -> ndarray:
            return np.asarray(PIL.Image.fromarray(plane).resize(size, PIL.Image.Resampling.BOX))

        shares = smaller(weights)
        channels = np.array([smaller(plane * weights) for plane in self.channels])
        return Downsampled(self.means[:0], channels / np.maximum(shares, 1e-6), shares > 0, cells)


def _shape_for(shape: tuple[int, int], cells: int) -> tuple[int, int]:
    """Return the rows and columns of about this many cells over an image of this shape."""
    side = max(1.0, math.sqrt(math.prod(shape) / cells))
    rows = max(1, min(round(shape[0] / side), cells))
    return rows, max(1, min(round(shape[1] / side), 2 * cells // rows))


def _principal_components(samples: ndarray, included: ndarray) -> ndarray:
    """Return three principal components of the bands, once each has the same spread."""
    samples = np.pad(samples, [(0, 0), (0, max(0, 3 - samples.shape[1]))])  # Of two bands too.
    known = samples[included]
    sample = known[spread_over(len(known), PCA_SAMPLE_SIZE)]
    middle = sample.mean(axis=0)
    spreads = sample.std(axis=0)
    spreads[spreads == 0] = np.inf
    variances, axes = principal_axes((sample - middle) / spreads, np.ones(len(sample)), 3)
    return axes / spreads @ (samples - middle).T * (BANDS_SPREAD / math.sqrt(variances.sum() or 1))


def _cell_means(image: Image, shape: tuple[int, int]) -> tuple[ndarray, ndarray]:
    """Return each cell's mean samples, and whether it has any included pixel."""
    height, width = image.shape
    cell_side = max(height / shape[0], width / shape[1])
    per_side = min(MAX_SAMPLES_PER_SIDE, math.ceil(cell_side - 0.1))
    rows = _sample_positions(height, shape[0] * per_side).reshape(-1, per_side)
    columns = _sample_positions(width, shape[1] * per_side).reshape(-1, per_side)
    sums = np.zeros((*shape, image.points.width + 1))
    sum_cells(image.counted.kernel_arguments(), rows * width, columns, sums)
    means = sums[..., :-1] / np.maximum(sums[..., -1:], 1) + image.points.rows[0]
    included = sums[..., -1] > 0
    # The grid may have missed the few pixels that are included.
    return means, included if included.any() else ~included


def _sample_positions(length: int, count: int) -> ndarray:
    """Return `count` ascending positions below `length`, jittered if they might alias."""
    return spread_over(length, count) if length > 2 * count else middles_of(length, count)


def middles_of(length: int, count: int) -> ndarray:
    """Return the middle position in each of `count` equal parts of `length`."""
    return ((np.arange(count) + 0.5) * (length / count)).astype(np.int64)
