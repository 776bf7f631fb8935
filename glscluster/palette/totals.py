"""The sum of many sets of weighted points, in bounded memory and whatever their order."""

from collections.abc import Sequence

import numpy as np
from numpy import ndarray

from glscluster.core.counting import count
from glscluster.core.points import Points

MAX_VALUES = 1 << 21
MIN_VALUES_TO_COMPACT = 3 << 19
WEIGHT_STEP = 1 / 64  # Weights are multiples of this, since sums of those ignore their order.


class Totals:
    """The sum of any sets of points of one width, whatever their types.

    8-bit colours are added exactly. So are other points, until there are too many. Then each
    stays with a chance that follows its weight (priority sampling: Duffield, Lund and Thorup,
    2007). Its random number is a hash of its own values and its image's, and not of its turn.

    Parameters
    ----------
    max_values
        How many values, of points that are not 8-bit colours, may be kept.
    """

    def __init__(self, max_values: int = MAX_VALUES) -> None:
        self._max_values = max_values
        self._colours: list[Points] = []
        self._others: list[Points] = []
        self._priorities: list[ndarray] = []  # One array for each of `_others`.
        self._threshold = 0.0  # The highest priority of any point that was dropped.
        self._compacted_values = 0
        self._new_values = 0

    def add(self, points: Points, factor: float = 1.0) -> None:
        """Add `points`, with their weights multiplied by `factor`."""
        weights = np.ceil(points.all_weights() * (factor / WEIGHT_STEP)) * WEIGHT_STEP
        if points.rows.dtype == np.uint8 and points.width == 3:
            self._colours.append(Points(points.rows, weights))
        else:
            self._others.append(Points(points.rows, weights))
            self._priorities.append(_priorities(points.rows, weights))
        self._new_values += points.rows.size
        if self._new_values > max(MIN_VALUES_TO_COMPACT, self._compacted_values // 2):
            self._compact()

    def total(self) -> Points:
        """Return all that was added. A point that stayed weighs also for those dropped."""
        self._compact()
        parts = list(self._colours)
        if self._others:
            order = np.argsort(self._priorities[0], kind="stable")
            weights = np.maximum(self._others[0].all_weights(), self._threshold)
            parts.append(Points(self._others[0].rows.take(order, axis=0), weights[order]))
        return merged(parts)

    def _compact(self) -> None:
        """Merge equal colours, and drop those other points that there is no room for."""
        if self._colours:
            self._colours = [merged(self._colours)]
        if self._others:
            others = stacked(self._others)
            priorities = np.concatenate(self._priorities)
            room = self._max_values // others.width
            if len(others) > room:
                self._threshold = max(self._threshold, np.partition(priorities, -room)[-room])
            (kept,) = (priorities > self._threshold).nonzero()
            self._others = [others.take(kept)]
            self._priorities = [priorities[kept]]
        self._compacted_values = sum(points.rows.size for points in self._colours + self._others)
        self._new_values = 0


def stacked(parts: Sequence[Points]) -> Points:
    """Return the points of all the `parts`, one after another."""
    weights = np.concatenate([part.all_weights() for part in parts])
    return Points(np.vstack([part.rows for part in parts]), weights)


def merged(parts: Sequence[Points]) -> Points:
    """Return the points of all the `parts`, with equal ones merged unless nearly all differ."""
    whole = stacked(parts)
    return count(whole.rows, weights=whole.weights).points


def _priorities(rows: ndarray, weights: ndarray) -> ndarray:
    """Return each weight divided by a pseudo-random number in (0, 1]."""
    hashes = Points(rows).hashes()
    salt = (hashes * (weights.astype(np.uint64) + np.uint64(1))).sum()
    mixed = (hashes ^ salt) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ mixed >> np.uint64(32)) * np.uint64(0xD6E8FEB86659FD93)
    return weights * 2.0**53 / ((mixed >> np.uint64(11)) + 1.0)
