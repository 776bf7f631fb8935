"""How well a clustering agrees with reference segmentations."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.errors import InputError
from glscluster.image.image import Image
from glscluster.measures.formulas import AGREEMENTS, Metrics
from glscluster.measures.kernels import count_pairs
from glscluster.measures.tally import entropy
from glscluster.parallel.threads import chunks, thread_map

MAX_DENSE_CELLS = 1 << 22  # A larger table is counted by sorting.
PIXELS_PER_CHUNK = 1 << 20


class Partition(NamedTuple):
    """Pixels divided into `size` numbered parts. An excluded pixel has the number `size`."""

    numbers: ndarray  # (height, width)
    size: int


class Contingency(NamedTuple):
    """The filled cells of a table that counts pixels by their parts in two partitions."""

    rows: ndarray
    columns: ndarray
    counts: ndarray

    def totals(self) -> tuple[ndarray, ndarray]:
        """Return the pixels in each row, and those in each column."""
        return np.bincount(self.rows, self.counts), np.bincount(self.columns, self.counts)

    def with_rows_as(self, groups: ndarray) -> "Contingency":
        """Return the table once each row has been merged into its entry of `groups`."""
        width = int(self.columns.max()) + 1
        keys = groups[self.rows].astype(np.int64) * width + self.columns
        counts = np.bincount(keys, self.counts)
        filled = np.flatnonzero(counts)
        return Contingency(filled // width, filled % width, counts[filled])


def partition_by_point(image: Image) -> Partition:
    """Return the partition that has a part for each of an image's points."""
    places = image.counted.places
    numbers = np.arange(len(image.points), dtype=np.uint32) if places is None else places
    return Partition(numbers.reshape(image.shape), len(image.points))


def cross_tabulate(first: Partition, second: Partition) -> Contingency:
    """Count the pixels that neither excludes, with the parts of the first as rows."""
    keys, counts = _count_pairs(first, second)
    rows, columns = np.divmod(keys, second.size + 1)
    kept = (rows < first.size) & (columns < second.size)
    if not kept.any():
        raise InputError("it has no pixel in common with a reference or clustering")
    return Contingency(rows[kept], columns[kept], counts[kept].astype(float))


def agreement(tables: Sequence[Contingency]) -> Metrics:
    """Return each of `AGREEMENTS`, averaged over tables whose columns are a reference's."""
    if not tables:
        return {}
    values = [
        (*_rand_indices(table), _variation_of_information(table), _covering(table), _gce(table))
        for table in tables
    ]
    return dict(zip(AGREEMENTS, np.mean(values, axis=0).tolist(), strict=True))


def _count_pairs(first: Partition, second: Partition) -> tuple[ndarray, ndarray]:
    """Return the filled cells, numbered row by row, and the pixels in each."""
    rows = first.numbers.ravel()
    columns = second.numbers.ravel()
    width = second.size + 1
    cells = (first.size + 1) * width

    if cells > MAX_DENSE_CELLS:
        keys: ndarray = rows.astype(np.uint32 if cells < 2**31 else np.int64)
        keys *= width
        return np.unique(np.add(keys, columns, out=keys, casting="unsafe"), return_counts=True)

    def count(part: slice) -> ndarray:
        table = np.zeros(cells, np.int64)
        count_pairs(rows[part], columns[part], table.reshape(-1, width))
        return table

    table, *others = thread_map(count, chunks(len(rows), max(PIXELS_PER_CHUNK, 8 * cells)))
    table = sum(others, table)
    filled = np.flatnonzero(table)
    return filled, table[filled]


def _rand_indices(table: Contingency) -> tuple[float, float]:
    """Return the Rand index and the adjusted Rand index."""

    def pairs_within(counts: ndarray) -> float:
        return float((counts * (counts - 1)).sum() / 2)

    by_row, by_column = table.totals()
    in_both = pairs_within(table.counts)
    in_first = pairs_within(by_row)
    in_second = pairs_within(by_column)
    if in_both == in_first == in_second:
        return 1.0, 1.0
    all_pairs = pairs_within(table.counts.sum())
    by_chance = in_first * in_second / all_pairs
    rand = 1 - (in_first + in_second - 2 * in_both) / all_pairs
    return rand, (in_both - by_chance) / ((in_first + in_second) / 2 - by_chance)


def _variation_of_information(table: Contingency) -> float:
    """Return the information that one partition has and the other lacks, both ways, in bits."""
    by_row, by_column = table.totals()
    if len(table.counts) == np.count_nonzero(by_row) == np.count_nonzero(by_column):
        return 0.0  # They are the same partition, whatever the rounding.
    return max(0.0, 2 * entropy(table.counts) - entropy(by_row) - entropy(by_column))


def _covering(table: Contingency) -> float:
    """Return the mean over pixels of their column's best intersection over union with any row."""
    by_row, by_column = table.totals()
    overlaps = table.counts / (by_row[table.rows] + by_column[table.columns] - table.counts)
    best = np.zeros(len(by_column))
    np.maximum.at(best, table.columns, overlaps)
    return float(np.average(best, weights=by_column))


def _gce(table: Contingency) -> float:
    """Return Martin's global consistency error: zero if either only refines the other."""
    by_row, by_column = table.totals()
    row_error = np.average(1 - table.counts / by_row[table.rows], weights=table.counts)
    column_error = np.average(1 - table.counts / by_column[table.columns], weights=table.counts)
    return float(min(row_error, column_error))
