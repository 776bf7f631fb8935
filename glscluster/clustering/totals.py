"""Adding up the points of many images in bounded memory, with the same result in any order."""

import numpy as np
from numpy import ndarray

from glscluster.clustering.counting import count
from glscluster.clustering.points import Points

LEAST_BATCH = 1 << 19
WEIGHT_STEP = 1 / 64  # Weights are multiples of this, since sums of those ignore their order.


class Totals:
    """8-bit colours are added exactly. So are other points, until they have over `most_values`.

    Then each stays with a chance that follows its weight (priority sampling: Duffield, Lund and
    Thorup, 2007). Its luck is drawn from its own values and from its image's, not from its turn.
    """

    def __init__(self, most_values: int = 1 << 21) -> None:
        self._most_values = most_values
        self._rows: list[ndarray] = []
        self._weights: list[ndarray] = []
        self._priorities: list[ndarray] = []
        self._threshold = 0.0  # The highest priority of any point that was dropped.
        self._held = self._waiting = 0

    def add(self, points: Points, factor: float = 1.0) -> None:
        weights = np.ceil(points.all_weights() * (factor / WEIGHT_STEP)) * WEIGHT_STEP
        self._rows.append(points.rows)
        self._weights.append(weights)
        if not _are_colours(points.rows):
            self._priorities.append(_priorities(points.rows, weights))
        self._waiting += points.rows.size
        if self._waiting > max(3 * LEAST_BATCH, self._held // 2):
            self._compact()

    def total(self) -> Points:
        self._compact()
        rows, weights = self._rows[0], np.maximum(self._weights[0], self._threshold)
        if self._priorities:
            order = np.argsort(self._priorities[0], kind="stable")
            rows, weights = rows.take(order, axis=0), weights[order]
        return count(rows, weights=weights).points

    def _compact(self) -> None:
        rows, weights = np.concatenate(self._rows), np.concatenate(self._weights)
        if _are_colours(rows):
            merged = count(rows, weights=weights).points
            rows, weights = merged.rows, merged.all_weights()
        else:
            priorities, most = np.concatenate(self._priorities), self._most_values // rows.shape[1]
            if len(rows) > most:
                self._threshold = max(self._threshold, np.partition(priorities, -most)[-most])
            (kept,) = (priorities > self._threshold).nonzero()
            rows, weights, self._priorities = (
                rows.take(kept, axis=0),
                weights[kept],
                [priorities[kept]],
            )
        self._rows, self._weights = [rows], [weights]
        self._held, self._waiting = rows.size, 0


def _are_colours(rows: ndarray) -> bool:
    return rows.dtype == np.uint8 and rows.shape[1] == 3


def _priorities(rows: ndarray, weights: ndarray) -> ndarray:
    hashes = Points(rows).hashes()
    salt = (hashes * (weights.astype(np.uint64) + np.uint64(1))).sum()
    mixed = (hashes ^ salt) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ mixed >> np.uint64(32)) * np.uint64(0xD6E8FEB86659FD93)
    return weights * 2.0**53 / ((mixed >> np.uint64(11)) + 1.0)
