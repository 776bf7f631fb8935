"""False colours, for bands that have none of their own."""

import functools
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.core.points import Points, spread_over
from glscluster.image.colour.scale import as_bytes
from glscluster.image.colour.spaces import OKLAB, from_srgb
from glscluster.measures.formulas import PEAK

# Bands are added up in these colours, as the channels of Fiji's composites are.
CHANNEL_COLOURS = np.array(
    [[1, 0, 0], [0, 1, 0], [0, 0, 1], [0.6, 0.6, 0.6], [0, 1, 1], [1, 0, 1], [1, 1, 0]]
)
# The quantiles that are shown as black and white. A microscope's signal is often sparse.
BAND_QUANTILES = (0.01, 0.99)
CHANNEL_QUANTILES = (0.01, 0.998)
STRETCH_SAMPLE_SIZE = 20_000
# In Oklab, between the colours of a few clusters; k clusters get the second over k's cube root.
MIN_COLOUR_GAP = 0.11
GAMUT_SIDE = 0.28


class Composite(NamedTuple):
    """A false-colour picture: some columns of the samples, each stretched and given a colour."""

    columns: tuple[int, ...]
    colours: ndarray  # A row of red, green and blue, from 0 to 1, for each column.
    black: ndarray  # The value in each column that adds nothing.
    white: ndarray  # The value that adds its whole colour.

    @classmethod
    def of(cls, points: Points, columns: tuple[int, ...]) -> "Composite":
        """Fit the stretch of `columns` to `points`. One is grey; over three are a microscope's."""
        chosen = spread_over(len(points), STRETCH_SAMPLE_SIZE)
        values = points.rows.take(chosen, axis=0)[:, columns]
        weights = None if points.weights is None else points.weights[chosen]
        ends = CHANNEL_QUANTILES if len(columns) > 3 else BAND_QUANTILES
        black, white = np.quantile(values, ends, axis=0, weights=weights, method="inverted_cdf")
        white = np.where(white > black, white, values.max(axis=0)).astype(float)
        white = np.where(white > black, white, black + 1.0)
        colours = np.ones((1, 3)) if len(columns) == 1 else CHANNEL_COLOURS[: len(columns)]
        return cls(columns, colours, black.astype(float), white)

    def shown(self, rows: ndarray) -> ndarray:
        """Return uint8 RGB for `rows` of samples, whose last axis is the bands."""
        shares = ((rows[..., self.columns] - self.black) / (self.white - self.black)).clip(0, 1)
        return as_bytes(PEAK * np.einsum("...c,cj->...j", shares, self.colours))


def false_colours(centres: ndarray) -> ndarray:
    """Return distinct uint8 colours for `centres`, where no image says how their bands look."""
    columns = tuple(range(min(3, centres.shape[1])))
    composite = Composite.of(Points(centres), columns)
    return distinct_colours(composite.shown(centres), np.ones(len(centres)))


def distinct_colours(colours: ndarray, sizes: ndarray) -> ndarray:
    """Return the colours, each changed as little as it takes to differ from larger clusters'.

    `colours` is (k, 3) uint8, and `sizes` are those of the k clusters.
    """
    candidates, candidates_oklab = _candidate_colours()
    gap = min(MIN_COLOUR_GAP, GAMUT_SIDE / len(colours) ** (1 / 3))
    distinct = colours.copy()
    oklab = from_srgb(colours, OKLAB)
    clearance = np.full(len(candidates), np.inf)  # From each candidate to the nearest colour taken.
    order = np.argsort(-sizes, kind="stable")
    for taken, cluster in enumerate(order):
        if taken and np.linalg.norm(oklab[order[:taken]] - oklab[cluster], axis=1).min() < gap:
            changes = np.linalg.norm(candidates_oklab - oklab[cluster], axis=1)
            best = np.where(clearance >= min(gap, clearance.max()), changes, np.inf).argmin()
            distinct[cluster] = candidates[best]
            oklab[cluster] = candidates_oklab[best]
        clearance = np.minimum(clearance, np.linalg.norm(candidates_oklab - oklab[cluster], axis=1))
    return distinct


@functools.cache
def _candidate_colours() -> tuple[ndarray, ndarray]:
    """Return a 16 x 16 x 16 grid of colours, as uint8 sRGB and in Oklab."""
    colours = (np.indices((16, 16, 16)).reshape(3, -1).T * 17).astype(np.uint8)
    return colours, from_srgb(colours, OKLAB)
