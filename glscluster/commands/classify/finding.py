"""Finding the classes in a sample: a mixture counts them, and the search parts any overlap."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.commands.classify.features import Features, class_means
from glscluster.core.choosing_k.rules import MATERIALS
from glscluster.core.choosing_k.selection import Selection, select_mixture
from glscluster.core.cloud import Cloud
from glscluster.core.labelling import nearest
from glscluster.core.method import find_centres
from glscluster.core.options import SearchOptions
from glscluster.core.points import IDENTITY_FRAME, Points

MAX_COMPONENTS = 24  # Past this many classes, the search alone parts them.
MIN_AXIS_VARIANCE = 0.5
WIDTH_FACTORS = {1: 0.42, 2: 1.1, 3: 1.5}  # On the charge for width, by the axes that vary.
MIN_SEARCH_AXES = 4
SHADE_OF_TWO = 6.0  # Of two classes, none can be spared for a shadow.
GIVEN_K_NOISE = 0.6  # Where the user knows k, the mixture may part what it would not dare to count.
# See `_gaps`. The halves of one peak have 1.3, and those of an even spread 1.7.
DISTINCT = 1.9
APART = 2.8
MAX_ERROR_RATIO = 1.4
MAX_RARE_SHARE = 0.02


class Count(NamedTuple):
    """The mixtures of a sample with their scores, and the coordinates that they were fitted in."""

    selection: Selection
    rows: ndarray


def count_classes(features: Features, max_k: int, *, is_given: bool) -> Count:
    """Fit and score the mixtures of up to `max_k` components. k `is_given` or to be chosen."""
    rows = features.coordinates()
    # Shades along one axis are told apart with fewer classes than those that fill three.
    axes = int(np.clip((features.weights @ rows**2 > MIN_AXIS_VARIANCE).sum(), 1, 3))
    rule = MATERIALS._replace(width_charge=MATERIALS.width_charge * WIDTH_FACTORS[axes])
    points = Points(rows, features.areas)
    max_k = min(max_k, MAX_COMPONENTS)
    noise = GIVEN_K_NOISE if is_given else 1.0
    return Count(select_mixture(points, noise, max_k, purity=features.purity, rule=rule), rows)


def find_classes(features: Features, count: Count, k: int, seed: int) -> ndarray:
    """Return one of at most `k` classes for each row, from 0 with no gaps.

    Components of the mixture that overlap may differ only in their variances, so the search parts
    their rows afresh. It would lose a rare class, so those that stand apart are kept.
    """
    rows = features.coordinates(for_search=True, shade=SHADE_OF_TWO if k == 2 else 1)
    rows = rows[:, : max(MIN_SEARCH_AXES, k // 2)]
    mixtures = count.selection.mixtures
    if k not in mixtures:
        return _searched(rows, features.weights, k, seed)

    labels = _without_gaps(mixtures[k].labels(count.rows))
    gaps = _gaps(count.rows, features.weights, labels)
    is_distinct = gaps.min() >= DISTINCT and (len(gaps) == k or k == count.selection.k)
    if k < count.selection.k:
        # There are too few classes for all, so shadows and rare things must earn theirs.
        searched = _searched(rows, features.weights, k, seed)
        points = Points(rows, features.weights)
        is_close = _error(points, labels) <= MAX_ERROR_RATIO * _error(points, searched)
        return labels if is_distinct and is_close else searched
    if is_distinct:
        return labels
    shares = np.bincount(labels, features.areas) / features.areas.sum()
    is_kept = (gaps >= APART) & (shares < MAX_RARE_SHARE)
    others = ~is_kept[labels]
    free = k - int(is_kept.sum())
    labels[others] = k + _searched(rows[others], features.weights[others], free, seed)
    return _without_gaps(labels)


def _gaps(rows: ndarray, weights: ndarray, labels: ndarray) -> ndarray:
    """Return, for each label, its least distance from another over the sum of their deviations."""
    means = class_means(labels, weights, rows)
    squared_steps = ((means[:, None] - means) ** 2).sum(axis=2)
    # [a, b]: the deviation of a's rows along the line to b, times the length of that line.
    along = (rows - means[labels]) @ means.T
    along -= along[np.arange(len(rows)), labels, None]
    reaches = np.sqrt(class_means(labels, weights, along**2))
    np.fill_diagonal(squared_steps, np.inf)
    return (squared_steps / (reaches + reaches.T + 1e-9)).min(axis=1)


def _searched(rows: ndarray, weights: ndarray, k: int, seed: int) -> ndarray:
    """Return the labels of least squared error, of which there may be fewer than `k`."""
    if k == 1 or (rows == rows[0]).all():
        return np.zeros(len(rows), np.int32)
    cloud = Cloud.of(Points(rows, weights))
    found = find_centres(cloud, min(k, len(cloud)), cloud.bounds, SearchOptions(seed=seed))
    return _without_gaps(nearest(Points(rows), found.centres, IDENTITY_FRAME))


def _error(points: Points, labels: ndarray) -> float:
    """Return the squared error of the points about the means of their labels."""
    return points.squared_error(labels, class_means(labels, points.all_weights(), points.rows))


def _without_gaps(labels: ndarray) -> ndarray:
    """Return the labels renumbered from 0, in the same order."""
    return ((np.bincount(labels) > 0).cumsum() - 1).astype(np.int32)[labels]
