"""The image at a small, fixed size, in the three channels that regions are found in."""

import math
from dataclasses import dataclass

import numpy as np
import PIL.Image
from numpy import ndarray

from glscluster.commands.segment.kernels.pixels import sum_areas
from glscluster.core.counting import Counted
from glscluster.core.pca import principal_axes
from glscluster.core.points import spread_over
from glscluster.image.colour.spaces import LAB, from_srgb
from glscluster.image.image import Image

REFERENCE_CELLS = 38_400  # 240 x 160. Sizes in the costs of merging are for this many.
MAX_TAPS = 4  # Along each side of a cell.
CHROMA_WEIGHT = 1.6  # How much a and b count beside lightness.
BANDS_SPREAD = 30.0  # Bands are scaled to about the spread of a photograph's colours.


@dataclass(frozen=True)
class Downsampled:
    means: ndarray  # (rows, columns, bands): each cell's samples.
    channels: ndarray  # (3, rows, columns) float32: Lab, or the bands' principal components.
    included: ndarray  # (rows, columns)
    cells: int  # As many as were asked for.

    @classmethod
    def of(cls, image: Image, cells: int) -> "Downsampled":
        """Average the image in about this many square cells."""
        rows, columns = _shape_for(image.shape, cells)
        cell_side = max(image.shape[0] / rows, image.shape[1] / columns)
        taps = min(MAX_TAPS, math.ceil(cell_side - 0.1))
        sums = _area_sums(image.without_outliers.counted, image.shape, (rows, columns), taps)
        counts = sums[..., -1:]
        means = sums[..., :-2] / np.maximum(counts, 1) + image.without_outliers.points.rows[0]
        if not counts.any():  # The taps missed the few pixels that are included.
            counts = np.ones_like(counts)
        samples = means.reshape(rows * columns, -1)
        if len(image.layout.bands) > 1 and not image.layout.depth.is_colour:
            channels = _components(samples, counts.ravel() > 0)
        else:
            channels = from_srgb(image.scale.shown_bytes(samples), LAB).T * [
                [1],
                [CHROMA_WEIGHT],
                [CHROMA_WEIGHT],
            ]
        return cls(
            means, channels.astype(np.float32).reshape(3, rows, columns), counts[..., 0] > 0, cells
        )

    @property
    def shape(self) -> tuple[int, int]:
        return self.included.shape[0], self.included.shape[1]

    def reduced(self, cells: int) -> "Downsampled":
        """Return it smaller still, with no `means`."""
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


def _components(samples: ndarray, included: ndarray) -> ndarray:
    """Return three principal components of the bands, once each has the same spread."""
    samples = np.pad(samples, [(0, 0), (0, max(0, 3 - samples.shape[1]))])  # Of two bands too.
    known = samples[included]
    sample = known[spread_over(len(known), 4000)]
    middle = sample.mean(axis=0)
    spreads = sample.std(axis=0)
    spreads[spreads == 0] = np.inf
    variances, axes = principal_axes((sample - middle) / spreads, np.ones(len(sample)), 3)
    return axes / spreads @ (samples - middle).T * (BANDS_SPREAD / math.sqrt(variances.sum() or 1))


def _area_sums(
    counted: Counted, shape: tuple[int, int], cells: tuple[int, int], taps: int
) -> ndarray:
    """By cell: the sums of its taps' offsets from the first point and of their squares; a count."""

    def taps_along(axis: int) -> ndarray:
        length, count = shape[axis], taps * cells[axis]
        if length > 2 * count:
            return spread_over(length, count).reshape(-1, taps)
        return ((np.arange(count) + 0.5) * (length / count)).astype(np.int64).reshape(-1, taps)

    starts, columns = taps_along(0) * shape[1], taps_along(1)
    sums = np.zeros((len(starts), len(columns), counted.points.width + 2))
    sum_areas(*counted.kernel_arguments(), starts, columns, sums)
    return sums
