"""From rows to weighted points: each distinct row once, unless nearly all of them differ."""

import functools
from dataclasses import dataclass

import numpy as np
from numpy import ndarray

from glscluster.core.kernels import counting
from glscluster.core.kernels.blocks import axes_for
from glscluster.core.kernels.rows import keep_rows, number_rows
from glscluster.core.points import Points, for_kernels, spread_over
from glscluster.parallel.threads import allowed_threads, slices, thread_map

MAX_DISTINCT = 1 << 16  # Past this, finding equal rows costs more than it saves.
MAX_ROWS_WITHOUT_PROBE = 1 << 13  # Of any more, a sample is first checked for repeats.
PROBED_ROWS = 2048
ROWS_PER_THREAD = 500_000
MAX_PARTS = 8  # Each part has its own table of counts.

_ALL_INCLUDED = np.empty(0, bool)


@dataclass(frozen=True, eq=False, repr=False)
class Counted:
    """Rows as points, and the way back from a value for each point to a value for each row."""

    points: Points
    # Each row's point, or `len(points)` if it is excluded. `None`: each row is a point of its own.
    places: ndarray | None = None
    is_distinct: bool = False  # No two points are equal.

    def __len__(self) -> int:
        return len(self.points if self.places is None else self.places)

    def spread(self, values: ndarray, excluded: int, dtype: type[np.integer]) -> ndarray:
        """Return each row's entry of `values`, which has one for each point.

        Rows that have no point get the value `excluded`.
        """
        places = self.places
        if places is None:
            return values.astype(dtype)
        table = np.empty(len(values) + 1, dtype)
        table[:-1] = values
        table[-1] = excluded
        return looked_up(table, places)

    def places_of(self, rows: ndarray) -> ndarray:
        """Return the index of the point of each of the rows with these indices."""
        return rows if self.places is None else self.places[rows]

    def kernel_arguments(self) -> tuple[ndarray, ndarray, tuple[int, ...]]:
        """Return the points' rows, the `places` (empty in place of `None`) and `axes_for` them."""
        places = np.empty(0, np.uint32) if self.places is None else self.places
        return self.points.rows, places, axes_for(self.points.width)

    def replaced(self, rows: ndarray) -> "Counted":
        """Return these rows with point n replaced by `rows[n]`, merging any that become equal."""
        if not self.is_distinct:
            return Counted(Points(rows, self.points.weights), self.places)
        new = count(rows, weights=self.points.weights)
        numbers = np.arange(len(rows)) if new.places is None else new.places
        places = self.spread(numbers, len(new.points), np.uint32)
        return Counted(new.points, places, new.is_distinct)

    def only(self, kept: ndarray) -> "Counted":
        """Return these rows with all excluded but those whose points are `kept`, a boolean mask."""
        points = self.points
        rows = np.empty((np.count_nonzero(kept), points.width), points.rows.dtype)
        numbers = np.empty(len(points), np.uint32)
        keep_rows(points.rows, np.array(kept, bool), rows, numbers)
        weights = None if points.weights is None else points.weights[kept]
        codes = None if points.codes is None else points.codes[kept]
        places = numbers if self.places is None else self.spread(numbers, len(rows), np.uint32)
        return Counted(Points(rows, weights, codes), places, self.is_distinct)


def count(
    rows: ndarray, included: ndarray | None = None, weights: ndarray | None = None
) -> Counted:
    """Merge equal rows into weighted points, unless nearly all rows differ.

    `rows` has shape (n, features). Those that the boolean mask `included` leaves out get no point,
    and may hold anything; the rest must be finite. `weights` has one for each row.
    """
    _keep_freed_memory()
    rows = for_kernels(rows)
    counted = _count_colours(rows, included) if rows.shape[1] == 3 else None
    if counted is None:
        uncounted = Counted(Points(rows, weights))
        if included is not None:
            uncounted = uncounted.only(included)
        counted = _count_rows(uncounted.points.rows)
        if counted is None:
            return uncounted
        if included is not None:
            assert counted.places is not None
            places = uncounted.spread(counted.places, len(counted.points), np.uint32)
            counted = Counted(counted.points, places, is_distinct=True)
    if weights is None:
        return counted
    assert counted.places is not None
    points = counted.points
    totals = np.bincount(counted.places, weights, len(points) + 1)[:-1]
    return Counted(Points(points.rows, totals, points.codes), counted.places, is_distinct=True)


def looked_up(table: ndarray, places: ndarray) -> ndarray:
    """Return `table[places]` for flat `places`, several times faster, since none is checked."""
    values = np.empty(len(places), table.dtype)
    thread_map(lambda part: counting.look_up(table, places[part], values[part]), _parts(places))
    return values


def count_as_three(grey: ndarray, included: ndarray | None) -> Counted:
    """Count (n, 1) rows as if each value stood three times, with no such copy of them all."""
    counted = _count_colours(for_kernels(grey), included)
    if counted is not None:
        return counted
    counted = count(grey, included)
    points = Points(counted.points.rows.repeat(3, axis=1), counted.points.weights)
    return Counted(points, counted.places, counted.is_distinct)


def _count_colours(rows: ndarray, included: ndarray | None) -> Counted | None:
    """Count 8-bit colours, also as floats of 0-255 or 0-1. Returns `None` for any other rows."""
    if rows.dtype == np.uint8:
        return _count_bytes(rows, included)
    if rows.dtype.kind != "f":
        return None
    as_uint8 = np.empty(rows.shape, np.uint8)
    for scale in (1.0, 255.0):
        rounding = 0.0 if scale == 1 else 2 * float(np.finfo(rows.dtype).eps)
        if counting.as_bytes(rows.ravel(), scale, rounding, as_uint8.ravel()):
            counted = _count_bytes(for_kernels(as_uint8), included)
            points = counted.points
            colours = points.rows if scale == 1 else points.rows / rows.dtype.type(scale)
            points = Points(colours, points.weights, points.codes)
            return Counted(points, counted.places, is_distinct=True)
    return None


def _count_bytes(rows: ndarray, included: ndarray | None) -> Counted:
    """Count rows of three bytes, or of one for grey, into colours along a space-filling curve."""
    places = np.empty(len(rows), np.uint32)
    parts = _parts(rows)
    mask = _ALL_INCLUDED if included is None else np.array(included, bool)

    # Each part marks its colours in a table with a bit for each, and the tables are merged.
    def mark(part: slice) -> tuple[ndarray, ndarray]:
        seen = np.empty(counting.WORDS, np.uint64)
        used = np.zeros(counting.PAGES, bool)
        counting.mark_codes(rows[part].ravel(), mask[part], places[part], seen, used)
        return seen.reshape(counting.PAGES, -1), used

    (pages, used), *others = thread_map(mark, parts)
    for other_pages, also_used in others:
        pages[also_used & ~used] = 0
        pages[also_used] |= other_pages[also_used]
        used |= also_used

    # The marked bits are the distinct colours, in order.
    seen = pages.ravel()
    ranks = np.empty(counting.WORDS, np.uint32)
    distinct = counting.rank_words(seen, used, ranks)
    codes = np.empty(distinct + counting.SPARE_CODES, np.uint32)
    colours = np.empty((distinct, 3), np.uint8)
    counting.list_colours(seen.view(np.int32), used, codes, colours.ravel())

    # Each pixel's code becomes the index of its colour.
    def rank(part: slice) -> ndarray:
        counts = np.zeros(distinct + 1, np.uint32)
        counting.rank_codes(places[part], seen, ranks, counts)
        return counts[:-1]

    counts, *also_counted = thread_map(rank, parts)
    weights = sum(also_counted, counts).astype(float)
    return Counted(Points(colours, weights, codes[:distinct]), places, is_distinct=True)


def _count_rows(rows: ndarray) -> Counted | None:
    """Count rows of any type by hashing, or return `None` if too many differ.

    The points' order depends on neither the rows' order nor their units.
    """
    max_distinct = min(len(rows), MAX_DISTINCT)
    width = rows.shape[1]
    if width == 1 and rows.dtype == np.uint16:
        return _count_levels(rows)
    if len(rows) > MAX_ROWS_WITHOUT_PROBE:
        # Among this many, some 32 pairs would be equal if there were few enough distinct rows.
        probed = rows.take(spread_over(len(rows), PROBED_ROWS), axis=0)
        hashes = np.sort(Points(probed).hashes())
        if not (hashes[1:] == hashes[:-1]).any():
            return None
    table = np.zeros(2 << max_distinct.bit_length(), np.uint32)
    distinct_rows = np.empty((max_distinct, width), rows.dtype)
    counts = np.zeros(max_distinct, np.uint32)
    numbers = np.empty(len(rows), np.uint32)
    found = number_rows(rows, axes_for(width), table, distinct_rows, counts, numbers)
    if found < 0:
        return None
    order = np.argsort(Points(distinct_rows[:found]).hashes())
    order = order[np.argsort(distinct_rows[order, 0], kind="stable")]
    points = Points(distinct_rows.take(order, axis=0), counts[order].astype(float))
    ranks = np.empty(found, np.uint32)
    ranks[order] = np.arange(found)
    places = Counted(points, numbers).spread(ranks, 0, np.uint32)
    return Counted(points, places, is_distinct=True)


def _count_levels(rows: ndarray) -> Counted:
    """Count rows of one 16-bit value each, which need no hashing."""
    levels = rows.ravel()
    counts = np.zeros(1 << 16, int)
    for part in Points(rows).chunks():  # `bincount` widens all that it is given to 64 bits.
        counts += np.bincount(levels[part], minlength=len(counts))
    (found,) = counts.nonzero()
    ranks = np.empty(len(counts), np.uint32)
    ranks[found] = np.arange(len(found))
    points = Points(found.astype(np.uint16)[:, None], counts[found].astype(float))
    return Counted(points, looked_up(ranks, levels), is_distinct=True)


@functools.cache
def _keep_freed_memory() -> None:
    """Make glibc keep freed memory, as it does once it has seen a larger block freed.

    Otherwise a small image spends a quarter of its time faulting in the same few megabytes.
    """
    np.empty(30 << 20, np.uint8)


def _parts(rows: ndarray) -> list[slice]:
    """Return a slice of the rows for each thread that is worth using."""
    return slices(len(rows), min(allowed_threads(), MAX_PARTS, len(rows) // ROWS_PER_THREAD))
