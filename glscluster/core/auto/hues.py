"""Hues that no centre has, such as that of plants among the shades of soil."""

import numpy as np
from numpy import ndarray

from glscluster.core.auto.survey import Survey
from glscluster.core.cloud import blocks_of, nearest_in

# A centre stands for its own hue at any brightness, and at up to this many times its chroma.
MOST_CHROMA = 2.5
# A hue is lost if one more centre would cut the root mean square error in hue by this share of
# the whole spread, and its areas are off by this share of it, and by this many 8-bit levels.
LEAST_GAIN, OFF_OF_SPREAD, OFF_IN_STEPS = 0.025, 0.2, 8
FEW_CENTRES = 3  # Past these, each hue must gain more, lest a colourful image never run out.
TRIED_RANKS = np.array([0.001, 0.004, 0.015, 0.05])  # Of the areas by error, tried as that centre.


class Hues:
    def __init__(self, survey: Survey, spread: float) -> None:
        areas = survey.spaced_areas
        self._spread, self._means = spread, areas.rows
        self._grey = np.full(areas.width, areas.width**-0.5)
        self._least_error = max(OFF_OF_SPREAD * spread, OFF_IN_STEPS * survey.step) ** 2
        self._blocks = blocks_of(areas.rows)
        self._weights = (areas.all_weights() / areas.total).astype(np.float32)
        self._chromas = self._chroma(areas.rows).T.astype(np.float32, order="C")
        self._squares = np.einsum("cn,cn->n", self._chromas, self._chromas)

    def missing(self, centres: ndarray, *, by_nearest: bool = True) -> ndarray | None:
        """The mean of a group of areas whose hue no centre has.

        Where labels go `by_nearest` centre, there is none if it would tint more than it corrects.
        """
        by_centre = self._errors(self._chroma(centres))
        errors = by_centre.min(axis=0)
        least_gain = (LEAST_GAIN * self._spread * max(1, len(centres) / FEW_CENTRES)) ** 2
        (off,) = (errors >= self._least_error).nonzero()
        if self._weights[off] @ errors[off] <= least_gain:
            return None
        off = off[np.argsort(-errors[off], kind="stable")]
        tried = off[(TRIED_RANKS * len(errors)).astype(int).clip(max=len(off) // 2)]
        gains = np.maximum(errors[off] - self._errors(self._chromas.T[tried], off), 0)
        gain = gains[(gains @ self._weights[off]).argmax()] * self._weights[off]
        if gain.sum() <= least_gain:
            return None
        mean = np.average(self._means[off], axis=0, weights=gain)
        if not by_nearest:
            return mean
        labels, squared = self._nearest(centres)
        (won,) = (self._nearest(mean[None])[1] < squared).nonzero()
        tints = self._errors(self._chroma(mean[None]), won)[0] - by_centre[labels[won], won]
        return mean if self._weights[won] @ np.maximum(tints, 0) < gain.sum() else None

    def _nearest(self, centres: ndarray) -> tuple[ndarray, ndarray]:
        return nearest_in(self._blocks, len(self._means), centres)

    def _chroma(self, rows: ndarray) -> ndarray:
        return rows - (rows @ self._grey)[:, None] * self._grey

    def _errors(self, shown: ndarray, areas: ndarray | slice = slice(None)) -> ndarray:
        """For each chroma in `shown`, the squared distance of each area's from its multiples."""
        shown = shown.astype(np.float32)
        lengths = np.sqrt((shown * shown).sum(axis=1, keepdims=True)) + 1e-6
        along = np.einsum("sc,cn->sn", shown / lengths, self._chromas[:, areas])
        covered = np.minimum(np.maximum(along, 0), MOST_CHROMA * lengths)
        return self._squares[areas] - covered * (2 * along - covered)
