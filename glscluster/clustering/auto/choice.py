"""Choosing k: as many clusters as the mixture has classes, and more where some would be lost."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.clustering.auto.classes import find_classes
from glscluster.clustering.auto.lost import Losses, gap
from glscluster.clustering.auto.survey import Survey
from glscluster.clustering.cloud import Cloud

TRIAL_CELLS, TRIAL_SWAPS, TRIAL_PASSES = 400, 24, 200
# The centres that a photograph leaves to least error. With fewer, its mid-tones would take the hue
# of any class that is kept.
LEAST_SHADES = 3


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
    losses = Losses(cloud.cells(TRIAL_CELLS), survey, classes)
    choice = Choice(k, np.empty((0, cloud.width)), losses)
    if classes.are_flat:
        return _keeping_classes(cloud, choice, max_k, max_k)
    # Areas decide k, since they are the same at any resolution. Then the pixels must agree.
    choice = _keeping_classes(survey.area_cloud, choice, max_k, max_k)
    choice = _keeping_classes(cloud, choice, choice.k, max_k)
    return _at_the_limit(cloud, choice) if choice.k == max_k else choice


def _keeping_classes(cloud: Cloud, choice: Choice, enough: int, max_k: int) -> Choice:
    """Keep one lost class after another. Past `enough` clusters, each replaces a spare shade."""
    (k, kept, losses), cells = choice, cloud.cells(TRIAL_CELLS)
    while True:
        centres = _least_error(cells, k, kept)
        lost = losses.merged_class(centres) if len(kept) < k else None
        if lost is None and (lost := losses.missing_class(centres)) is None:
            break
        shades = k - len(kept)
        if losses.classes.are_flat:
            has_room = shades > 0 and losses.is_counted(lost, centres)
        else:
            has_room = shades > LEAST_SHADES and k >= enough
        if not has_room and k == max_k:
            break
        k, kept = k + (not has_room), np.vstack([kept, lost])
    return Choice(k, kept, losses)


def _at_the_limit(cloud: Cloud, choice: Choice) -> Choice:
    """One more shade gives way to a lost class, unless that shade was a class itself."""
    (k, kept, losses), cells = choice, cloud.cells(TRIAL_CELLS)
    before = _least_error(cells, k, kept)
    if k - len(kept) < LEAST_SHADES or (lost := losses.missing_class(before)) is None:
        return choice
    kept = np.vstack([kept, lost])
    after = _least_error(cells, k, kept)
    lost = losses.missing_class(after)
    if lost is not None and gap(lost, before) < gap(lost, after) / 4:
        return choice
    return Choice(k, kept, losses)


def _least_error(cells: Cloud, k: int, kept: ndarray) -> ndarray:
    """One worker's swap search, which is enough to see what least error would do."""
    if len(kept) == k:
        return kept
    cells, rng = cells.around(kept), np.random.default_rng(0)
    start, draws = cells.seed(k - len(kept), rng), rng.random((TRIAL_SWAPS, 3))
    return np.vstack([cells.improve(start, np.empty(0), draws, TRIAL_PASSES)[0], kept])
