"""Small patches that are far from every centre, such as one red country on a map."""

import numpy as np
from numpy import ndarray

from glscluster.core.auto.classes import Classes
from glscluster.core.auto.survey import Survey
from glscluster.core.cloud import blocks_of, nearest_in

# A patch is lost if it is off by this many times the usual error, the spread and an 8-bit level,
OFF_OF_ERROR, OFF_OF_SPREAD, OFF_IN_STEPS = 7.0, 0.2, 12
# and by this many times the deviation within it. A mix of centres is off by at most once that.
OFF_OF_DEVIATION = 1.5
PURE = 24  # Off by this many deviations, it is no blend of two centres, even if it lies between.
LEAST_SHARE = 5e-5  # Of all the pixels. It matters only where many images are surveyed.
MOST_TRIED = 10


class Patches:
    def __init__(self, survey: Survey, classes: Classes) -> None:
        self._means, self._deviations = survey.areas.rows, survey.deviations
        self._blocks = blocks_of(self._means)
        self._weights = self._usual_weights = survey.areas.all_weights() / survey.areas.total
        self._least_error = max(OFF_OF_SPREAD * classes.spread, OFF_IN_STEPS * survey.step)
        self._are_flat, self._middle = classes.are_flat, self._weights @ self._means
        if classes.are_flat:  # An area across an edge is far from any centre, and rightly so.
            noise = survey.noise * np.sqrt(survey.areas.width)
            even = self._weights * (survey.deviations <= 1.5 * noise + 0.1 * classes.spread)
            self._usual_weights = even / (even.sum() or 1)

    def missing(self, centres: ndarray) -> ndarray | None:
        """The mean of an even patch that is far from every centre, and is no blend of two."""
        labels, squared = nearest_in(self._blocks, len(self._means), centres)
        errors = np.sqrt(squared)
        usual = np.einsum("n,n", self._usual_weights, errors)
        (far,) = (errors > max(OFF_OF_ERROR * usual, self._least_error)).nonzero()
        far = far[errors[far] > OFF_OF_DEVIATION * self._deviations[far]]
        if len(far) and not self._are_flat:  # The shades of what stands out are no patches.
            contrasts = np.linalg.norm(centres - self._middle, axis=1)
            far = far[errors[far] > contrasts[labels[far]]]
        for area in far[np.argsort(-errors[far], kind="stable")[:MOST_TRIED]]:
            mean, reach = self._means[area], errors[area] / 2
            gaps = np.linalg.norm(self._means[far] - mean, axis=1)
            alike, core = far[gaps < reach], far[gaps < reach / 3]
            is_pure = errors[area] > PURE * self._deviations[area]
            if self._weights[alike].sum() > LEAST_SHARE and (
                is_pure or from_any_blend(mean[None], centres)[0] > reach
            ):
                return np.average(self._means[core], axis=0, weights=self._weights[core])
        return None


def from_any_blend(rows: ndarray, centres: ndarray, beyond: float = 0.0) -> ndarray:
    """Each row's distance from the lines between centres, which run on by the share `beyond`."""
    squares = np.square(rows[:, None] - centres).sum(axis=2)
    lengths = np.square(centres[:, None] - centres).sum(axis=2) + 1e-30
    along = (squares[:, :, None] - squares[:, None] + lengths) / 2
    share = (along / lengths).clip(-beyond, 1 + beyond)
    nearest = (squares[:, :, None] - share * (2 * along - share * lengths)).min(axis=(1, 2))
    return np.sqrt(np.maximum(nearest, 0))
