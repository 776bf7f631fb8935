"""Adding up the points of many images in bounded memory, with the same result in any order."""

from collections.abc import Sequence

import numpy as np
from numpy import ndarray

from glscluster.core.counting import count
from glscluster.core.points import Points

LEAST_BATCH = 1 << 19
WEIGHT_STEP = 1 / 64  # Weights are multiples of this, since sums of those ignore their order.


class Totals:
    """The sum of any sets of points of one width, whatever their types.

    8-bit colours are added exactly. So are other points, until they have over `most_values`.
    Then each stays with a chance that follows its weight (priority sampling: Duffield, Lund and
    Thorup, 2007). Its luck is drawn from its own values and from its image's, not from its turn.
    """

    def __init__(self, most_values: int = 1 << 21) -> None:
        self._most_values = most_values
        self._colours: list[Points] = []
        self._others: list[Points] = []
        self._priorities: list[ndarray] = []  # One array for each of `_others`.
        self._threshold = 0.0  # The highest priority of any point that was dropped.
        self._held = 0
        self._waiting = 0

    def add(self, points: Points, factor: float = 1.0) -> None:
        weights = np.ceil(points.all_weights() * (factor / WEIGHT_STEP)) * WEIGHT_STEP
        if _are_colours(points.rows):
            self._colours.append(Points(points.rows, weights))
        else:
            self._others.append(Points(points.rows, weights))
            self._priorities.append(_priorities(points.rows, weights))
        self._waiting += points.rows.size
        if self._waiting > max(3 * LEAST_BATCH, self._held // 2):
            self._compact()

    def total(self) -> Points:
        self._compact()
        parts = list(self._colours)
        if self._others:
            order = np.argsort(self._priorities[0], kind="stable")
            weights = np.maximum(self._others[0].all_weights(), self._threshold)
            parts.append(Points(self._others[0].rows.take(order, axis=0), weights[order]))
        return _merged(parts)

    def _compact(self) -> None:
        if self._colours:
            self._colours = [_merged(self._colours)]
        if self._others:
            others = stacked(self._others)
            priorities = np.concatenate(self._priorities)
            most = self._most_values // others.width
            if len(others) > most:
                self._threshold = max(self._threshold, np.partition(priorities, -most)[-most])
            (kept,) = (priorities > self._threshold).nonzero()
            self._others = [others.take(kept)]
            self._priorities = [priorities[kept]]
        self._held = sum(points.rows.size for points in self._colours + self._others)
        self._waiting = 0


def stacked(parts: Sequence[Points]) -> Points:
    weights = np.concatenate([part.all_weights() for part in parts])
    return Points(np.vstack([part.rows for part in parts]), weights)


def _merged(parts: Sequence[Points]) -> Points:
    whole = stacked(parts)
    return count(whole.rows, weights=whole.weights).points


def _are_colours(rows: ndarray) -> bool:
    return rows.dtype == np.uint8 and rows.shape[1] == 3


def _priorities(rows: ndarray, weights: ndarray) -> ndarray:
    hashes = Points(rows).hashes()
    salt = (hashes * (weights.astype(np.uint64) + np.uint64(1))).sum()
    mixed = (hashes ^ salt) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ mixed >> np.uint64(32)) * np.uint64(0xD6E8FEB86659FD93)
    return weights * 2.0**53 / ((mixed >> np.uint64(11)) + 1.0)
