"""Choosing k: as many clusters as the mixture has classes, and more where some would be lost."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.clustering.auto.classes import Classes, find_classes
from glscluster.clustering.auto.lost import Losses
from glscluster.clustering.auto.survey import Survey
from glscluster.clustering.cloud import Cloud

TRIAL_CELLS, TRIAL_SWAPS, TRIAL_PASSES = 400, 24, 200
# A kept centre is swamped if it has this share of the points, and their mean is off by this share
# of the whole spread.
LARGE, SWAMPED = 0.1, 0.35
LEAST_SHADES = 2  # The centres that are left to least error, where k allows.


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
    choice = Choice(len(classes.means), np.empty((0, cloud.width)), Losses(survey, classes))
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
        elif k < max_k and _is_swamped(cells, centres, len(kept), losses.classes):
            k += 1
        elif (lost := losses.missing_class(centres)) is not None:
            can_replace = not losses.classes.are_flat and k - len(kept) > LEAST_SHADES
            if not can_replace and k == max_k:
                break
            k, kept = k + (k < enough or not can_replace), np.vstack([kept, lost])
        else:
            break
    return Choice(k, kept, losses)


def _is_swamped(cells: Cloud, centres: ndarray, kept: int, classes: Classes) -> bool:
    """Whether one of the last `kept` centres serves mostly points of some other class."""
    if not kept or classes.are_flat:
        return False
    members = (cells.nearest(centres)[0] == np.arange(len(centres))[-kept:, None]) * cells.weights
    pulls = members @ cells.rows - members.sum(axis=1, keepdims=True) * centres[-kept:]
    far = np.linalg.norm(pulls, axis=1) > SWAMPED * classes.spread * members.sum(axis=1)
    return bool((far & (members.sum(axis=1) > LARGE * cells.weights.sum())).any())


def _least_error(cells: Cloud, k: int, kept: ndarray) -> ndarray:
    """One worker's swap search, which is enough to see what least error would do."""
    if len(kept) == k:
        return kept
    cells, rng = cells.around(kept), np.random.default_rng(0)
    start, draws = cells.seed(k - len(kept), rng), rng.random((TRIAL_SWAPS, 3))
    return np.vstack([cells.improve(start, np.empty(0), draws, TRIAL_PASSES)[0], kept])
