"""Choosing k for a palette, and seeing that each of the mixture's classes gets a centre.

Squared error spends centres on the shades of what is large, before anything that is small or that
differs mostly in hue. A class that it would lose so has a centre held at its colour.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.core.choosing_k.appearance import Appearance
from glscluster.core.choosing_k.mixture import Mixture
from glscluster.core.choosing_k.rules import FITTED, Constants
from glscluster.core.choosing_k.selection import Cells, summarise
from glscluster.core.choosing_k.survey import Survey, select_for_picture
from glscluster.core.cloud import Cloud
from glscluster.core.kernels.kmeans import NO_SHAKES

CORE_POWER = 4  # A class's colour is the mean of its surest points: memberships to this power.
TRIAL_SWAPS = 24
TRIAL_PASSES = 200


class Conversion(NamedTuple):
    """Between the coordinates of a survey, where classes are judged, and those of a fit."""

    to_fit: Callable[[ndarray], ndarray]
    to_survey: Callable[[ndarray], ndarray]


NO_CONVERSION = Conversion(np.asarray, np.asarray)


class Classes(NamedTuple):
    """A mixture's classes, to be held against centres in the coordinates of a fit."""

    mixture: Mixture
    appearance: Appearance  # The mixture's coordinates.
    conversion: Conversion
    max_deviations: float

    def most_lost(self, centres: ndarray, among: list[int]) -> int | None:
        """Return the class `among` these that is furthest from having a centre, if any is lost."""
        seen = self.appearance.inward(self.conversion.to_survey(centres))
        gaps = self.mixture.squared_distances(seen)[among].min(axis=1)
        return among[gaps.argmax()] if gaps.max() > self.max_deviations**2 else None


class Choice(NamedTuple):
    """The outcome of the paper's first step."""

    k: int
    kept: ndarray  # The colours of the classes that least error would lose.
    scores: dict[int, float]  # For each number of classes. The lowest is that of k.
    classes: Classes

    def holds_for(self, centres: ndarray) -> bool:
        """Return whether these centres leave no class lost."""
        return self.classes.most_lost(centres, list(range(len(self.classes.mixture)))) is None


def choose_k(
    cloud: Cloud,
    survey: Survey,
    max_k: int,
    conversion: Conversion = NO_CONVERSION,
    constants: Constants = FITTED,
) -> Choice:
    """Choose k for the pixels in `cloud`, and the classes whose centres the search must keep."""
    summary = summarise(cloud, max_k)
    cells = Cells.of(summary)
    if conversion is not NO_CONVERSION:
        cells = cells.converted(conversion.to_survey)
    selection, appearance = select_for_picture(cells, survey, max_k, constants)
    classes = Classes(selection.mixture, appearance, conversion, constants.picture.max_deviations)

    memberships = selection.mixture.memberships(appearance.inward(cells.rows))
    cores = memberships**CORE_POWER * selection.weights + np.finfo(float).tiny
    colours = cores @ summary.rows / cores.sum(axis=1, keepdims=True)
    kept = _lost_in_trials(summary, classes, colours)
    return Choice(selection.k, kept, selection.scores, classes)


def _lost_in_trials(summary: Cloud, classes: Classes, colours: ndarray) -> ndarray:
    """Return the `colours` of the classes that short searches lose, with earlier ones kept."""
    free = list(range(len(colours)))
    kept: list[int] = []
    while len(free) > 1:  # The search is always left a centre to place.
        cloud = summary.around(summary.with_pinned(colours[kept]))
        rng = np.random.default_rng(0)
        start = cloud.seed(len(free), rng)
        found, _ = cloud.improve(start, NO_SHAKES, rng.random((TRIAL_SWAPS, 3)), TRIAL_PASSES)
        lost = classes.most_lost(cloud.with_pinned(found), among=free)
        if lost is None:
            break
        free.remove(lost)
        kept.append(lost)
    return colours[kept]
