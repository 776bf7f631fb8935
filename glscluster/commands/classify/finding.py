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

MAX_COMPONENTS = 24  # The mixture counts no further.
SHADE_OF_TWO = 6.0  # Of two classes, none can be spared for a shadow.
# See `_least_separation`. The halves of one peak have 1.3, and those of an even spread 1.7.
DISTINCT = 1.9

# The search weighs a row by (its density + MIN_DENSITY) ** -TEMPERING. The density is the share of
# the rows in its cell, on a grid over the leading axes.
TEMPERING = 0.35
MIN_DENSITY = 0.001
DENSITY_AXES = 3
CELL_SIDE = 0.4  # In the deviations along each axis.
CELLS_PER_AXIS = 32


class Count(NamedTuple):
    """The mixtures of a sample with their scores, and the coordinates that they were fitted in."""

    selection: Selection
    rows: ndarray


def count_classes(features: Features, max_k: int) -> Count:
    """Fit and score the mixtures of up to `max_k` components."""
    rows = features.for_counting()
    points = Points(rows, features.areas)
    max_k = min(max_k, MAX_COMPONENTS)
    return Count(select_mixture(points, 1.0, max_k, purity=features.purity, rule=MATERIALS), rows)


def find_classes(features: Features, count: Count, k: int, seed: int) -> ndarray:
    """Return one of at most `k` classes for each row, from 0 with no gaps.

    They are the mixture's components if all of those stand apart. Components that overlap may
    differ only in their variances, so then the search parts the rows afresh.
    """
    chosen = count.selection.k
    if k >= chosen and k in count.selection.mixtures:
        labels = _without_gaps(count.selection.mixtures[k].labels(count.rows))
        is_complete = k == chosen or labels.max() == k - 1
        if is_complete and _least_separation(count.rows, features.weights, labels) >= DISTINCT:
            return labels
    return _searched(features, k, seed)


def _least_separation(rows: ndarray, weights: ndarray, labels: ndarray) -> float:
    """Return the least distance between two labels' means over the sum of their deviations."""
    means = class_means(labels, weights, rows)
    squared_steps = ((means[:, None] - means) ** 2).sum(axis=2)
    # [a, b]: the deviation of a's rows along the line to b, times the length of that line.
    along = (rows - means[labels]) @ means.T
    along -= along[np.arange(len(rows)), labels, None]
    reaches = np.sqrt(class_means(labels, weights, along**2))
    np.fill_diagonal(squared_steps, np.inf)
    return float((squared_steps / (reaches + reaches.T + 1e-9)).min())


def _searched(features: Features, k: int, seed: int) -> ndarray:
    """Return the labels of least squared error, of which there may be fewer than `k`.

    That would halve a large material sooner than keep a small one, so dense rows count for less.
    """
    rows = features.for_search(shade=SHADE_OF_TWO if k == 2 else 1)
    if k == 1 or (rows == rows[0]).all():
        return np.zeros(len(rows), np.int32)
    densities = _densities(rows[:, :DENSITY_AXES], features.weights)
    cloud = Cloud.of(Points(rows, features.weights * (densities + MIN_DENSITY) ** -TEMPERING))
    found = find_centres(cloud, min(k, len(cloud)), cloud.bounds, SearchOptions(seed=seed))
    return _without_gaps(nearest(Points(rows), found.centres, IDENTITY_FRAME))


def _densities(rows: ndarray, shares: ndarray) -> ndarray:
    """Return, for each of some `rows` whose mean is 0, the sum of the `shares` in its cell."""
    sides = CELL_SIDE * np.sqrt(shares @ rows**2) + 1  # 1 is a difference of no account.
    places = (rows / sides + CELLS_PER_AXIS / 2).clip(0, CELLS_PER_AXIS - 1).astype(np.int64)
    cells = places @ CELLS_PER_AXIS ** np.arange(rows.shape[1])
    return np.bincount(cells, shares)[cells]


def _without_gaps(labels: ndarray) -> ndarray:
    """Return the labels renumbered from 0, in the same order."""
    return ((np.bincount(labels) > 0).cumsum() - 1).astype(np.int32)[labels]
