"""Choosing k: as many clusters as the mixture has classes, and more where some would be lost."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.clustering.auto.classes import find_classes
from glscluster.clustering.auto.lost import Losses
from glscluster.clustering.auto.survey import Survey
from glscluster.clustering.cloud import Cloud

TRIAL_CELLS, TRIAL_SWAPS, TRIAL_PASSES = 400, 24, 200
# The centres that a photograph leaves to least error. With fewer, its mid-tones would take the hue
# of any class that is kept.
LEAST_SHADES = 3
LEAST_SHADES_AT_THE_LIMIT = 2  # Where `max_k` allows no more clusters.


class Choice(NamedTuple):
    k: int
    kept: ndarray  # The means of the classes that least error would lose. Each gets a centre.
    losses: Losses

    def holds_for(self, centres: ndarray) -> bool:
        return (
            self.losses.merged_class(centres) is None and self.losses.missing_class(centres) is None
        )


def choose_k(cloud: Cloud, survey: Survey, max_k: int) -> Choice:
    classes = find_classes(survey, max_k)
    k = max(len(classes.means), 1 if classes.are_flat else min(LEAST_SHADES, max_k))
    choice = Choice(k, np.empty((0, cloud.width)), Losses(survey, classes))
    if classes.are_flat:
        return _keeping_classes(cloud, choice, max_k, max_k)
    # Areas decide k, since they are the same at any resolution. Then the pixels must agree.
    choice = _keeping_classes(survey.area_cloud, choice, max_k, max_k)
    return _keeping_classes(cloud, choice, choice.k, max_k)


def _keeping_classes(cloud: Cloud, choice: Choice, enough: int, max_k: int) -> Choice:
    """Keep one lost class after another. Past `enough` clusters, each replaces a shade."""
    (k, kept, losses), cells = choice, cloud.cells(TRIAL_CELLS)
    while True:
        centres = _least_error(cells, k, kept)
        if len(kept) < k and (lost := losses.merged_class(centres)) is not None:
            kept = np.vstack([kept, lost])
        elif (lost := losses.missing_class(centres)) is not None:
            shades = k - len(kept)
            is_needed = k < enough or losses.classes.are_flat or shades <= LEAST_SHADES
            if is_needed and k < max_k:
                k += 1
            elif losses.classes.are_flat or shades <= LEAST_SHADES_AT_THE_LIMIT:
                break
            kept = np.vstack([kept, lost])
        else:
            break
    return Choice(k, kept, losses)


def _least_error(cells: Cloud, k: int, kept: ndarray) -> ndarray:
    """One worker's swap search, which is enough to see what least error would do."""
    if len(kept) == k:
        return kept
    cells, rng = cells.around(kept), np.random.default_rng(0)
    start, draws = cells.seed(k - len(kept), rng), rng.random((TRIAL_SWAPS, 3))
    return np.vstack([cells.improve(start, np.empty(0), draws, TRIAL_PASSES)[0], kept])
