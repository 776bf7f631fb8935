"""How well a clustering agrees with reference segmentations, in its regions and its boundaries."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.errors import InputError
from glscluster.image.image import Image
from glscluster.jit.lanes import GROUP
from glscluster.measures.formulas import AGREEMENTS, Metrics
from glscluster.measures.kernels import count_pairs, distances_down_columns, sum_distances
from glscluster.measures.tally import entropy
from glscluster.parallel.threads import chunks, thread_map

MAX_DENSE_CELLS = 1 << 22  # A larger table is counted by sorting.
PIXELS_PER_CHUNK = 1 << 20

BOUNDARY_CHUNK_PIXELS = 1 << 18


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


class Boundary:
    """The pixels between the segments of a labelling."""

    def __init__(self, labels: ndarray, included: ndarray | None) -> None:
        """Find them as Yang, Wright, Ma and Sastry's benchmark does."""
        marked = _between_segments(labels, included)
        if not marked.any():
            marked = _outline(np.ones_like(marked) if included is None else included)
        self.marked = np.ascontiguousarray(marked)
        dtype = np.uint16 if sum(marked.shape) < 2**15 else np.uint32
        self._in_column = np.empty(marked.shape, dtype)
        distances_down_columns(self.marked, self._in_column)

    def displacement(self, other: "Boundary") -> float:
        """Return the mean of the two directed mean distances, in pixels."""
        return (self.mean_distance_from(other.marked) + other.mean_distance_from(self.marked)) / 2

    def mean_distance_from(self, wanted: ndarray) -> float:
        """Return the mean distance from the pixels of a mask to the boundary.

        SciPy's `distance_transform_edt` gives the same, but for every pixel and far more slowly.
        """
        height, width = wanted.shape

        def sum_over(rows: slice) -> float:
            squares = np.full(width + GROUP, np.inf, np.float32)
            places, columns = np.empty((2, width + GROUP), np.int64)
            return sum_distances(self._in_column[rows], wanted[rows], squares, places, columns)

        sums = thread_map(sum_over, chunks(height, 1 + BOUNDARY_CHUNK_PIXELS // width))
        return sum(sums) / int(np.count_nonzero(wanted))


class ReferenceBoundaries:
    """The boundaries of an image's references, within its `included` pixels (`None` for all)."""

    def __init__(self, references: Sequence[Partition], included: ndarray | None) -> None:
        self._included = included
        # Each with the pixels that both sides include, if the reference excludes any.
        self._references: list[tuple[Boundary, ndarray | None]] = []
        for numbers, size in references:
            labelled = numbers < size
            if labelled.all():
                self._references.append((Boundary(numbers, included), None))
                continue
            shared = labelled if included is None else labelled & included
            if shared.any():
                self._references.append((Boundary(numbers, shared), shared))

    def bde(self, labels: ndarray) -> float | None:
        """Return the boundary displacement error of some labels, averaged over the references."""
        own = Boundary(labels, self._included)
        errors = [
            boundary.displacement(own if shared is None else Boundary(labels, shared))
            for boundary, shared in self._references
        ]
        return float(np.mean(errors)) if errors else None


def _between_segments(labels: ndarray, included: ndarray | None) -> ndarray:
    """Mark where neighbours on opposite sides differ. A pixel stands in for one that it lacks."""
    height, width = labels.shape
    around = np.pad(labels, 1, "edge")
    is_there = None if included is None else np.pad(included, 1)

    def neighbours(down: int, right: int) -> ndarray:
        window = np.s_[1 + down : 1 + down + height, 1 + right : 1 + right + width]
        if is_there is None:
            return around[window]
        return np.where(is_there[window], around[window], labels)

    marked = neighbours(-1, 0) != neighbours(1, 0)
    marked |= neighbours(0, -1) != neighbours(0, 1)
    return marked if included is None else marked & included


def _outline(included: ndarray) -> ndarray:
    """Mark the included pixels that lack a neighbour, which are a lone segment's boundary."""
    around = np.pad(included, 1)
    is_inner = around[:-2, 1:-1] & around[2:, 1:-1] & around[1:-1, :-2] & around[1:-1, 2:]
    return included & ~is_inner
