"""How well a clustering agrees with reference segmentations."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.clustering.scoring import entropy
from glscluster.errors import InputError
from glscluster.kernels.counting import count_pairs
from glscluster.measures import AGREEMENTS, Metrics

DENSE_CELLS = 1 << 24


class Contingency(NamedTuple):
    """The filled cells of a table that counts pixels by two labellings."""

    rows: ndarray
    columns: ndarray
    counts: ndarray

    def with_rows_as(self, groups: ndarray) -> "Contingency":
        """The table once each row has been merged into its entry of `groups`."""
        width = int(self.columns.max()) + 1
        keys = groups[self.rows].astype(np.int64) * width + self.columns
        counts = np.bincount(keys, self.counts)
        filled = np.flatnonzero(counts)
        return Contingency(filled // width, filled % width, counts[filled])


def cross_tabulate(first: ndarray, height: int, second: ndarray, width: int) -> Contingency:
    """Count pixels by two uint32 labellings. A label of `height` or `width` leaves a pixel out."""
    if (height + 1) * (width + 1) <= DENSE_CELLS:
        table = np.zeros((height + 1, width + 1), np.uint32)
        count_pairs(first.ravel(), second.ravel(), table)
        keys = np.flatnonzero(table)
        counts: ndarray = table.ravel()[keys]
    else:
        keys, counts = np.unique(first.astype(np.int64) * (width + 1) + second, return_counts=True)
    rows, columns = np.divmod(keys, width + 1)
    kept = (rows < height) & (columns < width)
    if not kept.any():
        raise InputError("no pixel is included in both pictures")
    return Contingency(rows[kept], columns[kept], counts[kept].astype(float))


def agreement(tables: Sequence[Contingency]) -> Metrics:
    """Rand, adjusted Rand and variation of information (bits), each averaged over the tables."""
    if not tables:
        return {}
    means = np.mean([_indices(table) for table in tables], axis=0)
    return dict(zip(AGREEMENTS, means.tolist(), strict=True))


def _indices(table: Contingency) -> tuple[float, float, float]:
    by_row = np.bincount(table.rows, table.counts)
    by_column = np.bincount(table.columns, table.counts)
    voi = max(0.0, 2 * entropy(table.counts) - entropy(by_row) - entropy(by_column))
    both, first, second, pairs = (
        float((counts * (counts - 1)).sum() / 2)
        for counts in (table.counts, by_row, by_column, table.counts.sum())
    )
    if both == first == second:
        return 1.0, 1.0, 0.0
    chance = first * second / pairs
    rand = 1 - (first + second - 2 * both) / pairs
    return rand, (both - chance) / ((first + second) / 2 - chance), voi
