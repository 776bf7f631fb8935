"""Choosing k: as many clusters as the mixture has classes, and more where some would be lost."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.core.auto.classes import find_classes
from glscluster.core.auto.lost import Losses, gap
from glscluster.core.auto.survey import Survey
from glscluster.core.cloud import Cloud
from glscluster.core.kernels.lloyd import NO_SHAKES
from glscluster.core.points import Points

TRIAL_CELLS, TRIAL_SWAPS, TRIAL_PASSES = 400, 24, 200
# The centres that a photograph leaves to least error. With fewer, its mid-tones would take the hue
# of any class that is kept.
LEAST_SHADES = 3


class Conversion(NamedTuple):
    """Between the coordinates of a survey, where classes are judged, and those of a fit."""

    to_fit: Callable[[ndarray], ndarray]
    to_survey: Callable[[ndarray], ndarray]


NO_CONVERSION = Conversion(np.asarray, np.asarray)


class Choice(NamedTuple):
    k: int
    kept: ndarray  # The means of the classes that least error would lose. Each gets a centre.
    losses: Losses
    conversion: Conversion

    def holds_for(self, centres: ndarray) -> bool:
        seen = self.conversion.to_survey(centres)
        return self.losses.merged_class(seen) is None and self.losses.missing_class(seen) is None


class _Trial(NamedTuple):
    """A short search, which is enough to see what least error would do."""

    cells: Cloud
    conversion: Conversion

    def centres(self, k: int, kept: ndarray) -> ndarray:
        """They and `kept`, which are the last of them, are in the survey's coordinates."""
        if len(kept) == k:
            return kept
        cells, rng = self.cells.around(self.conversion.to_fit(kept)), np.random.default_rng(0)
        start, draws = cells.seed(k - len(kept), rng), rng.random((TRIAL_SWAPS, 3))
        found = cells.improve(start, NO_SHAKES, draws, TRIAL_PASSES)[0]
        return np.vstack([self.conversion.to_survey(found), kept])


def choose_k(
    cloud: Cloud, survey: Survey, max_k: int, conversion: Conversion = NO_CONVERSION
) -> Choice:
    classes, on_pixels = find_classes(survey, max_k), _Trial(cloud.cells(TRIAL_CELLS), conversion)
    losses = Losses(_converted(on_pixels.cells, conversion.to_survey), survey, classes)
    k, kept = len(classes.means), np.empty((0, cloud.width))
    if classes.are_flat:
        k, kept = _keeping_classes(on_pixels, losses, k, kept, max_k, max_k)
    else:
        # Areas decide k, since they are the same at any resolution. Then the pixels must agree.
        areas = _converted(survey.area_cloud.cells(TRIAL_CELLS), conversion.to_fit)
        k = max(k, min(LEAST_SHADES, max_k))
        k, kept = _keeping_classes(_Trial(areas, conversion), losses, k, kept, max_k, max_k)
        k, kept = _keeping_classes(on_pixels, losses, k, kept, k, max_k)
        if k == max_k:
            kept = _at_the_limit(on_pixels, losses, k, kept)
    return Choice(k, conversion.to_fit(kept), losses, conversion)


def _keeping_classes(
    trial: _Trial, losses: Losses, k: int, kept: ndarray, enough: int, max_k: int
) -> tuple[int, ndarray]:
    """Keep one lost class after another. Past `enough` clusters, each replaces a spare shade."""
    while True:
        centres, shades = trial.centres(k, kept), k - len(kept)
        lost = losses.merged_class(centres) if shades else None
        if lost is None and (lost := losses.missing_class(centres)) is None:
            return k, kept
        if losses.classes.are_flat:
            has_room = shades > 0 and losses.is_counted(lost, centres)
        else:
            has_room = shades > LEAST_SHADES and k >= enough
        if not has_room and k == max_k:
            return k, kept
        k, kept = k + (not has_room), np.vstack([kept, lost])


def _at_the_limit(trial: _Trial, losses: Losses, k: int, kept: ndarray) -> ndarray:
    """One more shade gives way to a lost class, unless that shade was a class itself."""
    before = trial.centres(k, kept)
    if k - len(kept) < LEAST_SHADES or (lost := losses.missing_class(before)) is None:
        return kept
    more = np.vstack([kept, lost])
    after = trial.centres(k, more)
    lost = losses.missing_class(after)
    return kept if lost is not None and gap(lost, before) < gap(lost, after) / 4 else more


def _converted(cells: Cloud, convert: Callable[[ndarray], ndarray]) -> Cloud:
    rows = convert(cells.rows)
    return cells if rows is cells.rows else Cloud.of(Points(rows, cells.weights))
