"""How well a clustering agrees with reference segmentations."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.errors import InputError
from glscluster.measures.formulas import AGREEMENTS, Metrics
from glscluster.measures.tally import entropy
from glscluster.parallel.threads import chunks

DENSE_CELLS = 1 << 22
PIXELS_A_CHUNK = 1 << 18


class Partition(NamedTuple):
    """A number for each pixel, below `size`. An excluded pixel has `size` itself."""

    numbers: ndarray
    size: int


class Contingency(NamedTuple):
    """The filled cells of a table that counts pixels by two labellings."""

    rows: ndarray
    columns: ndarray
    counts: ndarray

    def totals(self) -> tuple[ndarray, ndarray]:
        """Of each row, and of each column."""
        return np.bincount(self.rows, self.counts), np.bincount(self.columns, self.counts)

    def with_rows_as(self, groups: ndarray) -> "Contingency":
        """The table once each row has been merged into its entry of `groups`."""
        width = int(self.columns.max()) + 1
        keys = groups[self.rows].astype(np.int64) * width + self.columns
        counts = np.bincount(keys, self.counts)
        filled = np.flatnonzero(counts)
        return Contingency(filled // width, filled % width, counts[filled])


def cross_tabulate(first: Partition, second: Partition) -> Contingency:
    """Count the pixels that neither excludes."""
    keys, counts = _count_pairs(first, second)
    rows, columns = np.divmod(keys, second.size + 1)
    kept = (rows < first.size) & (columns < second.size)
    if not kept.any():
        raise InputError("it has no pixel in common with a reference or clustering")
    return Contingency(rows[kept], columns[kept], counts[kept].astype(float))


def agreement(tables: Sequence[Contingency]) -> Metrics:
    """Each of `AGREEMENTS`, averaged over tables whose columns are a reference's segments."""
    if not tables:
        return {}
    means = np.mean([(*_indices(table), _covering(table), _gce(table)) for table in tables], axis=0)
    return dict(zip(AGREEMENTS, means.tolist(), strict=True))


def _count_pairs(first: Partition, second: Partition) -> tuple[ndarray, ndarray]:
    """The filled cells, numbered row by row, and their pixels."""
    rows, columns, width = first.numbers.ravel(), second.numbers.ravel(), second.size + 1
    cells = (first.size + 1) * width

    def keys(part: slice) -> ndarray:
        found: ndarray = rows[part].astype(np.uint32 if cells < 2**31 else np.int64)
        found *= width
        return np.add(found, columns[part], out=found, casting="unsafe")

    if cells > DENSE_CELLS:
        return np.unique(keys(slice(None)), return_counts=True)
    table = np.zeros(cells, np.int64)
    for part in chunks(len(rows), max(PIXELS_A_CHUNK, cells)):
        table += np.bincount(keys(part), minlength=cells)
    filled = np.flatnonzero(table)
    return filled, table[filled]


def _covering(table: Contingency) -> float:
    """The mean over pixels of their column's best intersection over union with any row."""
    by_row, by_column = table.totals()
    overlaps = table.counts / (by_row[table.rows] + by_column[table.columns] - table.counts)
    best = np.zeros(len(by_column))
    np.maximum.at(best, table.columns, overlaps)
    return float(np.average(best, weights=by_column))


def _gce(table: Contingency) -> float:
    """Martin's global consistency error: zero if either labelling only refines the other."""
    by_row, by_column = table.totals()
    sizes = by_row[table.rows], by_column[table.columns]
    return float(min(np.average(1 - table.counts / each, weights=table.counts) for each in sizes))


def _indices(table: Contingency) -> tuple[float, float, float]:
    """Rand, adjusted Rand, and variation of information in bits."""
    by_row, by_column = table.totals()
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
