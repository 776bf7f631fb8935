"""Finding a class that centres of least error would lose.

Squared error spends centres on the shades of what is large, before anything that is small or that
differs mostly in hue. The eye does the opposite.
"""

import numpy as np
from numpy import ndarray

from glscluster.core.auto.classes import Classes
from glscluster.core.auto.hues import Hues
from glscluster.core.auto.patches import Patches
from glscluster.core.auto.strokes import missing_stroke
from glscluster.core.auto.survey import Survey
from glscluster.core.cloud import Cloud

CLEAR_OF_NOISE = 4  # Deviations. Any nearer, and the noise around a centre would pass for it.


class Losses:
    """An image's classes, to be held against one set of centres after another."""

    def __init__(self, cells: Cloud, survey: Survey, classes: Classes) -> None:
        self._cells, self._survey, self.classes = cells, survey, classes
        self._hues = None if classes.are_flat else Hues(survey, classes.spread)
        self._patches = Patches(survey, classes)

    def merged_class(self, centres: ndarray) -> ndarray | None:
        """The mean of a flat class whose nearest centre is nearer still to another class."""
        if not self.classes.are_flat:
            return None
        gaps = ((self.classes.means[:, None] - centres) ** 2).sum(axis=2)
        owners = gaps.argmin(axis=0)[gaps.argmin(axis=1)]
        merged = (self.classes.means[own] for own, owner in enumerate(owners) if owner != own)
        return next(merged, None)

    def missing_class(self, centres: ndarray) -> ndarray | None:
        """The mean of a hue, a patch or a stroke that no centre stands for."""
        if self._hues is not None:
            hue = self._hues.missing(centres)
            return self._patches.missing(centres) if hue is None else hue
        if (patch := self._patches.missing(centres)) is not None:
            return self._purified(patch, centres)
        return missing_stroke(self._cells, centres, self._survey, self.classes)

    def is_counted(self, lost: ndarray, centres: ndarray) -> bool:
        """Whether it is one of the mixture's classes, for which k has room already."""
        return gap(lost, self.classes.means) < gap(lost, centres) / 2

    def _purified(self, patch: ndarray, centres: ndarray) -> ndarray:
        """The mean of its own pixels, since its areas hold some of their surroundings too."""
        reach = (gap(patch, centres) / 2) ** 2
        if reach < (CLEAR_OF_NOISE * self._survey.noise) ** 2 * len(patch):
            return patch
        weights = self._cells.weights * (self._cells.nearest(patch[None])[1] < reach)
        return np.average(self._cells.rows, axis=0, weights=weights) if weights.any() else patch


def gap(point: ndarray, rows: ndarray) -> float:
    """The distance to the nearest row."""
    return float(np.linalg.norm(rows - point, axis=1).min())
