"""Colours for samples that have none of their own."""

import functools
from dataclasses import dataclass

import numpy as np
from numpy import ndarray

from glscluster.core.points import Points, spread_over
from glscluster.image.colour.scale import as_bytes
from glscluster.image.colour.spaces import OKLAB, from_srgb
from glscluster.measures.formulas import PEAK

# A microscope's channels are added up in these colours, as Fiji's composites are.
CHANNEL_COLOURS = np.array(
    [[1, 0, 0], [0, 1, 0], [0, 0, 1], [0.6, 0.6, 0.6], [0, 1, 1], [1, 0, 1], [1, 1, 0]]
)
SCENE_TAILS, CHANNEL_TAILS = (0.01, 0.99), (0.01, 0.998)  # A channel's signal is often sparse.
STRETCH_SAMPLE = 20_000
LEAST_GAP = 0.11  # In Oklab, between the colours of a few clusters. Many must do with less.


@dataclass(frozen=True)
class Composite:
    """Some columns of the samples, each stretched and given a colour."""

    columns: tuple[int, ...]
    colours: ndarray
    black: ndarray
    white: ndarray

    @classmethod
    def of(cls, points: Points, columns: tuple[int, ...]) -> "Composite":
        """One column is grey. More than three are a microscope's channels."""
        chosen = spread_over(len(points), STRETCH_SAMPLE)
        values = points.rows.take(chosen, axis=0)[:, columns]
        weights = None if points.weights is None else points.weights[chosen]
        tails = CHANNEL_TAILS if len(columns) > 3 else SCENE_TAILS
        black, white = np.quantile(values, tails, axis=0, weights=weights, method="inverted_cdf")
        white = np.where(white > black, white, values.max(axis=0)).astype(float)
        colours = np.ones((1, 3)) if len(columns) == 1 else CHANNEL_COLOURS[: len(columns)]
        return cls(
            columns, colours, black.astype(float), np.where(white > black, white, black + 1.0)
        )

    def shown(self, rows: ndarray) -> ndarray:
        shares = ((rows[..., self.columns] - self.black) / (self.white - self.black)).clip(0, 1)
        return as_bytes(PEAK * np.einsum("...c,cj->...j", shares, self.colours))


def false_colours(centres: ndarray) -> ndarray:
    """For centres of many bands, where there is no image to say how they look."""
    composite = Composite.of(Points(centres), (0, 1, 2))
    return told_apart(composite.shown(centres), np.ones(len(centres)))


def told_apart(colours: ndarray, sizes: ndarray) -> ndarray:
    """uint8 colours, each changed as little as it takes to differ from those of larger clusters."""
    choices, choice_places = _choices()
    gap = min(LEAST_GAP, 0.28 / len(colours) ** (1 / 3))
    apart, places = colours.copy(), from_srgb(colours, OKLAB)
    room = np.full(len(choices), np.inf)  # From each choice to the nearest colour that is taken.
    order = np.argsort(-sizes, kind="stable")
    for taken, cluster in enumerate(order):
        if taken and np.linalg.norm(places[order[:taken]] - places[cluster], axis=1).min() < gap:
            changes = np.linalg.norm(choice_places - places[cluster], axis=1)
            choice = np.where(room >= min(gap, room.max()), changes, np.inf).argmin()
            apart[cluster], places[cluster] = choices[choice], choice_places[choice]
        room = np.minimum(room, np.linalg.norm(choice_places - places[cluster], axis=1))
    return apart


@functools.cache
def _choices() -> tuple[ndarray, ndarray]:
    choices = (np.indices((16, 16, 16)).reshape(3, -1).T * 17).astype(np.uint8)
    return choices, from_srgb(choices, OKLAB)
