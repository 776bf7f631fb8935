"""Sampling an image for `classify`: some pixels, each with a neighbour and its surroundings."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.commands.classify.kernels import even_means
from glscluster.core.points import Points, spread_over
from glscluster.image.image import Image
from glscluster.parallel.threads import chunks, thread_map

MIDDLE = 12  # Of a 5 x 5 square.
CLEAR_OF_NOISE, FEW_BANDS = 4, 16
VALUES_AT_ONCE = 250_000


class Neighbourhoods(NamedTuple):
    """Rows of samples. The difference between the first two is mostly noise."""

    pixels: ndarray
    neighbours: ndarray
    means: ndarray  # Of the pixels around each, on its side of any edge.
    weights: ndarray

    @classmethod
    def of(cls, points: Points) -> "Neighbourhoods":
        """From `sample_neighbourhoods`, perhaps pooled."""
        pixels, neighbours, means = np.hsplit(points.rows.astype(float), 3)
        # A thin line fills no square, but stands far clearer of the mean than noise would.
        noise = np.maximum(np.median(np.abs(pixels - neighbours), axis=0), 1e-30)
        is_thin = (((pixels - means) / noise) ** 2).mean(axis=1) > CLEAR_OF_NOISE**2
        if pixels.shape[1] <= FEW_BANDS:  # In a spectrum, every mixed pixel does.
            means[is_thin] = pixels[is_thin]
        return cls(pixels, neighbours, means, points.all_weights() / points.total)


def sample_neighbourhoods(image: Image, count: int) -> Points:
    """About `count` rows, each the three parts end to end, that weigh as much as the image."""
    image = image.without_outliers
    counted, points, (height, width) = image.counted, image.points, image.shape
    chosen = spread_over(len(counted), round(count * len(counted) / points.total))
    chosen = chosen[counted.places_of(chosen) < len(points)]
    if not len(chosen):
        chosen = np.flatnonzero(counted.places_of(np.arange(len(counted))) < len(points))
    steps = np.arange(-2, 3)

    def gather(part: slice) -> tuple[ndarray, ndarray]:
        lines, columns = (each[:, None] + steps for each in np.divmod(chosen[part], width))
        starts, columns = lines.clip(0, height - 1) * width, columns.clip(0, width - 1)
        places = counted.places_of((starts[:, :, None] + columns[:, None]).reshape(-1, 25))
        squares = points.rows.take(places, axis=0, mode="clip").astype(np.float32, copy=False)
        return squares, places < len(points)

    def with_neighbours(squares: ndarray, is_inside: ndarray) -> tuple[ndarray, ndarray]:
        pixels = squares[:, MIDDLE]
        beside = MIDDLE + (1 if width > 1 else 5)
        return pixels, np.where(is_inside[:, beside, None], squares[:, beside], pixels)

    some = slice(None, None, 1 + len(chosen) // 500)
    variances = np.subtract(*with_neighbours(*gather(some)), dtype=float).var(axis=0)
    precisions = 1 / np.maximum(variances, 1e-12 * (image.extent.high - image.extent.low or 1) ** 2)

    def rows_of(part: slice) -> ndarray:
        squares, is_inside = gather(part)
        means = np.empty((len(squares), points.width))
        even_means(squares, is_inside, precisions, means, np.empty(points.width))
        return np.hstack([*with_neighbours(squares, is_inside), means], dtype=np.float32)

    parts = chunks(len(chosen), 1 + VALUES_AT_ONCE // (25 * points.width))
    weights = np.full(len(chosen), points.total / len(chosen))
    return Points(np.vstack(thread_map(rows_of, parts)), weights)
