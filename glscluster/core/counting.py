"""From rows to weighted points: each distinct row once, unless nearly all of them differ."""

import functools
from dataclasses import dataclass

import numpy as np
from numpy import ndarray

from glscluster.core.kernels import counting
from glscluster.core.kernels.blocks import axes_for
from glscluster.core.kernels.rows import number_rows
from glscluster.core.points import Points, for_kernels, spread_over
from glscluster.parallel.threads import allowed_threads, slices, thread_map

MOST_DISTINCT = 1 << 16  # Past this, finding equal rows costs more than it saves.
ALWAYS_COUNTED = 1 << 13  # Rows; of any more, a few are looked at first.
ROWS_A_THREAD = 500_000
MOST_PARTS = 8  # Each part has its own table of counts.

_ALL = np.empty(0, bool)


@dataclass(frozen=True)
class Counted:
    """Rows as points, and the way back from a value for each point to a value for each row."""

    points: Points
    # Each row's point, or `len(points)` if it is excluded. `None`: each row is a point of its own.
    places: ndarray | None = None
    is_distinct: bool = False  # No two points are equal.

    def __len__(self) -> int:
        return len(self.points if self.places is None else self.places)

    def spread(self, values: ndarray, excluded: int, dtype: type[np.integer]) -> ndarray:
        """Each row's entry of `values`, which has one for each point."""
        places = self.places
        if places is None:
            return values.astype(dtype)
        table, spread = np.empty(len(values) + 1, dtype), np.empty(len(places), dtype)
        table[:-1], table[-1] = values, excluded
        thread_map(lambda part: counting.look_up(table, places[part], spread[part]), _parts(places))
        return spread

    def places_of(self, rows: ndarray) -> ndarray:
        return rows if self.places is None else self.places[rows]

    def replaced(self, rows: ndarray) -> "Counted":
        """With each point replaced by that row of `rows`."""
        if not self.is_distinct:
            return Counted(Points(rows, self.points.weights), self.places)
        new = count(rows, weights=self.points.weights)
        numbers = np.arange(len(rows)) if new.places is None else new.places
        places = self.spread(numbers, len(new.points), np.uint32)
        return Counted(new.points, places, new.is_distinct)

    def only(self, kept: ndarray) -> "Counted":
        """With the rows of all but the `kept` points excluded."""
        chosen = np.flatnonzero(kept)
        numbers = np.full(len(kept), len(chosen), np.uint32)
        numbers[chosen] = np.arange(len(chosen), dtype=np.uint32)
        places = self.spread(numbers, len(chosen), np.uint32)
        return Counted(self.points.take(chosen), places, self.is_distinct)


def count(
    rows: ndarray, included: ndarray | None = None, weights: ndarray | None = None
) -> Counted:
    """Count (n, features) finite rows. Any that are not `included` may hold anything."""
    _keep_freed_memory()
    rows = for_kernels(rows)
    counted = _count_colours(rows, included) if rows.shape[1] == 3 else None
    if counted is None:
        listed = Counted(Points(rows, weights))
        listed = listed if included is None else listed.only(included)
        counted = _count_rows(listed.points.rows)
        if counted is None:
            return listed
        if included is not None:
            assert counted.places is not None
            places = listed.spread(counted.places, len(counted.points), np.uint32)
            counted = Counted(counted.points, places, is_distinct=True)
    if weights is None:
        return counted
    assert counted.places is not None
    points = counted.points
    totals = np.bincount(counted.places, weights, len(points) + 1)[:-1]
    return Counted(Points(points.rows, totals, points.codes), counted.places, is_distinct=True)


def count_as_three(grey: ndarray, included: ndarray | None) -> Counted:
    """Count (n, 1) rows as if each value stood three times, with no such copy of them all."""
    if (counted := _count_colours(for_kernels(grey), included)) is not None:
        return counted
    counted = count(grey, included)
    points = Points(counted.points.rows.repeat(3, axis=1), counted.points.weights)
    return Counted(points, counted.places, counted.is_distinct)


def _count_colours(rows: ndarray, included: ndarray | None) -> Counted | None:
    """`None` unless they are 8-bit: perhaps cast to another type, or divided by 255."""
    if rows.dtype == np.uint8:
        return _count_bytes(rows, included)
    whole = np.empty(rows.shape, np.uint8)
    for scale in (1.0, 255.0) if rows.dtype.kind == "f" else ():
        rounding = 0.0 if scale == 1 else 2 * float(np.finfo(rows.dtype).eps)
        if counting.as_bytes(rows.ravel(), scale, rounding, whole.ravel()):
            counted = _count_bytes(for_kernels(whole), included)
            points = counted.points
            colours = points.rows if scale == 1 else points.rows / rows.dtype.type(scale)
            return Counted(Points(colours, points.weights, points.codes), counted.places, True)
    return None


def _count_bytes(rows: ndarray, included: ndarray | None) -> Counted:
    places, parts = np.empty(len(rows), np.uint32), _parts(rows)
    mask = _ALL if included is None else np.array(included, bool)

    def mark(part: slice) -> tuple[ndarray, ndarray]:
        seen, used = np.empty(counting.WORDS, np.uint64), np.zeros(counting.PAGES, bool)
        counting.mark_codes(rows[part].ravel(), mask[part], places[part], seen, used)
        return seen.reshape(counting.PAGES, -1), used

    (pages, used), *others = thread_map(mark, parts)
    for other_pages, also_used in others:
        pages[also_used & ~used] = 0
        pages[also_used] |= other_pages[also_used]
        used |= also_used
    seen, ranks = pages.ravel(), np.empty(counting.WORDS, np.uint32)
    distinct = counting.rank_words(seen, used, ranks)
    codes = np.empty(distinct + counting.SPARE_CODES, np.uint32)
    colours = np.empty((distinct, 3), np.uint8)
    counting.list_colours(seen.view(np.int32), used, codes, colours.ravel())

    def rank(part: slice) -> ndarray:
        counts = np.zeros(distinct + 1, np.uint32)
        counting.rank_codes(places[part], seen, ranks, counts)
        return counts[:-1]

    counts, *also_counted = thread_map(rank, parts)
    weights = sum(also_counted, counts).astype(float)
    return Counted(Points(colours, weights, codes[:distinct]), places, is_distinct=True)


def _count_rows(rows: ndarray) -> Counted | None:
    """`None` if too many differ. The points' order depends on neither the rows' nor the units."""
    most, width = min(len(rows), MOST_DISTINCT), rows.shape[1]
    if len(rows) > ALWAYS_COUNTED:
        # Among this many, some 32 pairs would be equal if there were few enough distinct rows.
        hashes = np.sort(Points(rows.take(spread_over(len(rows), 2048), axis=0)).hashes())
        if not (hashes[1:] == hashes[:-1]).any():
            return None
    table = np.zeros(2 << most.bit_length(), np.uint32)
    met, counts = np.empty((most, width), rows.dtype), np.zeros(most, np.uint32)
    numbers = np.empty(len(rows), np.uint32)
    found = number_rows(rows, axes_for(width), table, met, counts, numbers)
    if found < 0:
        return None
    order = np.argsort(Points(met[:found]).hashes())
    order = order[np.argsort(met[order, 0], kind="stable")]
    points = Points(met.take(order, axis=0), counts[order].astype(float))
    ranks = np.empty(found, np.uint32)
    ranks[order] = np.arange(found)
    return Counted(points, Counted(points, numbers).spread(ranks, 0, np.uint32), is_distinct=True)


@functools.cache
def _keep_freed_memory() -> None:
    """glibc hands freed memory back to the system, unless it has seen a larger block freed.

    Without this one, a small image spends a quarter of its time faulting in the same few megabytes.
    """
    np.empty(30 << 20, np.uint8)


def _parts(rows: ndarray) -> list[slice]:
    return slices(len(rows), min(allowed_threads(), MOST_PARTS, len(rows) // ROWS_A_THREAD))
