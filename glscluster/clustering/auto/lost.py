"""Finding a class that centres of least error would lose.

Squared error spends centres on the shades of what is large, before anything that is small or that
differs mostly in hue. The eye does the opposite.
"""

import numpy as np
from numpy import ndarray

from glscluster.clustering.auto.classes import Classes
from glscluster.clustering.auto.survey import Survey
from glscluster.clustering.cloud import blocks_of, nearest_in

# A centre stands for its own hue at any brightness, and at up to this many times its chroma.
MOST_CHROMA = 2.5
# A hue is lost if one more centre would cut the root mean square error in hue by this share of
# the whole spread, and its areas are off by this share of it, and by this many 8-bit levels.
HUE_GAIN, HUE_OF_SPREAD, HUE_IN_STEPS = 0.028, 0.2, 8
TRIED_RANKS = np.array([0.001, 0.004, 0.015, 0.05])  # Of the areas by error, tried as that centre.

# A patch is lost if it is off by this many times the usual error, the spread and an 8-bit level,
PATCH_OF_ERROR, PATCH_OF_SPREAD, PATCH_IN_STEPS = 7.0, 0.2, 12
# and by this many times the deviation within it: more among flat colours, whose blends abound.
PATCH_OF_DEVIATION, FLAT_PATCH_OF_DEVIATION = 1.5, 3.0
LEAST_PATCH = 5e-5  # Of all the pixels. It matters only where many images are surveyed.


class Losses:
    """A survey and its classes, to be held against one set of centres after another."""

    def __init__(self, survey: Survey, classes: Classes) -> None:
        self.survey, self.classes = survey, classes
        self._means = survey.areas.rows
        self._blocks = blocks_of(self._means)
        self._weights = survey.areas.all_weights() / survey.areas.total
        # Among flat colours, an area across an edge is far from any centre, and rightly so.
        noise = survey.noise * np.sqrt(survey.areas.width)
        even = self._weights * (survey.deviations <= 1.5 * noise + 0.1 * classes.spread)
        self._usual_weights = even / (even.sum() or 1) if classes.are_flat else self._weights
        self._chromas = self._chroma(self._means[survey.spaced]).T.astype(np.float32, order="C")

    def merged_class(self, centres: ndarray) -> ndarray | None:
        """The mean of a flat class whose nearest centre is nearer still to another class."""
        gaps = ((self.classes.means[:, None] - centres) ** 2).sum(axis=2)
        owners = gaps.argmin(axis=0)[gaps.argmin(axis=1)]
        (merged,) = (owners != np.arange(len(gaps))).nonzero()
        return self.classes.means[merged[0]] if len(merged) and self.classes.are_flat else None

    def missing_class(self, centres: ndarray) -> ndarray | None:
        """The mean of a hue or of a patch that no centre stands for."""
        hue = None if self.classes.are_flat else self._hue(centres)
        return self._patch(centres) if hue is None else hue

    def _patch(self, centres: ndarray) -> ndarray | None:
        """An even patch that is far from every centre, and is no blend of two."""
        deviations, are_flat = self.survey.deviations, self.classes.are_flat
        errors = np.sqrt(nearest_in(self._blocks, len(self._means), centres)[1])
        usual = self._usual_weights @ errors
        floor = max(
            PATCH_OF_ERROR * usual,
            PATCH_OF_SPREAD * self.classes.spread,
            PATCH_IN_STEPS * self.survey.step,
        )
        evenness = FLAT_PATCH_OF_DEVIATION if are_flat else PATCH_OF_DEVIATION
        (far,) = (errors > np.maximum(floor, evenness * deviations)).nonzero()
        for area in far[np.argsort(-errors[far], kind="stable")[:10]]:
            mean, reach = self._means[area], errors[area] / 2
            alike = far[np.linalg.norm(self._means[far] - mean, axis=1) < reach]
            is_pure = errors[area] > 8 * FLAT_PATCH_OF_DEVIATION * deviations[area]
            if self._weights[alike].sum() > LEAST_PATCH and (
                is_pure or _from_any_blend(mean, centres) > reach
            ):
                return np.average(self._means[alike], axis=0, weights=self._weights[alike])
        return None

    def _hue(self, centres: ndarray) -> ndarray | None:
        """The mean of a group of areas whose hue no centre has."""
        spread, chromas = self.classes.spread, self._chromas
        weights = self._weights[self.survey.spaced] / self._weights[self.survey.spaced].sum()
        errors = _hue_errors(chromas, self._chroma(centres)).min(axis=0)
        errors[errors < max(HUE_OF_SPREAD * spread, HUE_IN_STEPS * self.survey.step) ** 2] = 0
        (off,) = errors.nonzero()
        if weights @ errors <= (HUE_GAIN * spread) ** 2:
            return None
        off = off[np.argsort(-errors[off], kind="stable")]
        tried = off[(TRIED_RANKS * len(errors)).astype(int).clip(max=len(off) // 2)]
        gains = weights[off] * (errors[off] - _hue_errors(chromas[:, off], chromas.T[tried])).clip(
            0
        )
        best = gains[gains.sum(axis=1).argmax()]
        if best.sum() <= (HUE_GAIN * spread) ** 2:
            return None
        return np.average(self._means[self.survey.spaced[off]], axis=0, weights=best)

    def _chroma(self, rows: ndarray) -> ndarray:
        return rows - np.outer(rows @ self.survey.grey, self.survey.grey)


def _hue_errors(chromas: ndarray, shown: ndarray) -> ndarray:
    """For each row of `shown`, the squared distance of each column from its multiples."""
    lengths = np.linalg.norm(shown, axis=1, keepdims=True).astype(np.float32) + 1e-6
    along = np.einsum("sc,cn->sn", shown.astype(np.float32) / lengths, chromas)
    covered = np.minimum(np.maximum(along, 0), MOST_CHROMA * lengths)
    return (chromas * chromas).sum(axis=0) - covered * (2 * along - covered)


def _from_any_blend(point: ndarray, centres: ndarray) -> float:
    """The distance to the nearest line between two centres."""
    starts, lines = centres[:, None] - point, centres - centres[:, None]
    along = -(starts * lines).sum(axis=2) / np.maximum((lines**2).sum(axis=2), 1e-30)
    return float(np.linalg.norm(starts + along.clip(0, 1)[..., None] * lines, axis=2).min())
