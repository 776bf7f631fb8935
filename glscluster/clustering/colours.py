"""Pixels as distinct colours with weights: exact, and 4 to 100 times fewer."""

from dataclasses import dataclass

import numpy as np
from numpy import ndarray

from glscluster.kernels import counting
from glscluster.threads import allowed_threads, slices, thread_map

PIXELS_A_THREAD = 500_000
MOST_PARTS = 8  # Each part of an image has its own table of counts.

# Once glibc has freed a block this large, it keeps smaller ones for reuse. Otherwise a small image
# spends a quarter of its time on faulting in the same few megabytes at every call.
np.empty(16 << 20, np.uint8)


@dataclass(frozen=True)
class Colours:
    """Distinct colours in the order of their codes, which keeps neighbours in space together."""

    samples: ndarray  # (3, n), in the image's own units: uint8, or float32 for deep colour.
    weights: ndarray  # (n,) float64, all positive.
    codes: ndarray

    def __len__(self) -> int:
        return len(self.weights)


@dataclass(frozen=True)
class Indexed:
    """An image as its colours and, for each pixel, its place among them."""

    colours: Colours
    places: ndarray  # (height, width) uint32; `len(colours)` where the pixel is excluded.

    def paint(self, values: ndarray, excluded: int, dtype: type[np.integer]) -> ndarray:
        """Each pixel's entry of `values`, which has one for each colour."""
        table = np.empty(len(values) + 1, dtype)
        table[:-1], table[-1] = values, excluded
        painted = np.empty(self.places.shape, dtype)
        thread_map(
            lambda rows: counting.look_up(table, self.places[rows].ravel(), painted[rows].ravel()),
            _row_ranges(self.places),
        )
        return painted

    def recoloured(self, samples: ndarray) -> "Indexed":
        """The image with each colour replaced by that column of `samples`."""
        replaced = index_rows(samples.T, self.colours.weights)
        places = self.paint(replaced.places[0], len(replaced.colours), np.uint32)
        return Indexed(replaced.colours, places)

    def only(self, kept: ndarray) -> "Indexed":
        """The image with the pixels of all but the `kept` colours excluded."""
        count, colours = int(kept.sum()), self.colours
        places = self.paint(np.where(kept, kept.cumsum() - 1, count), count, np.uint32)
        samples = colours.samples.compress(kept, axis=1)
        return Indexed(Colours(samples, colours.weights[kept], colours.codes[kept]), places)


def index_pixels(pixels: ndarray, included: ndarray | None = None) -> Indexed:
    """Index a (height, width, 1 or 3) array of any real type and layout."""
    mask = np.empty((0, 0), bool) if included is None else np.array(included, bool, order="C")
    if pixels.dtype == np.uint8:
        return _index_bytes(pixels, mask)
    # Pixels are often cast to floats, or divided by 255, on their way here.
    if pixels.dtype in (np.float32, np.float64) and pixels.flags.c_contiguous:
        whole = np.empty(pixels.shape, np.uint8)
        for scale in (1.0, 255.0):
            if counting.as_bytes(_read_only(pixels.ravel()), scale, whole.ravel()):
                indexed = _index_bytes(whole, mask)
                colours = indexed.colours
                samples = colours.samples / np.float32(scale)
                return Indexed(Colours(samples, colours.weights, colours.codes), indexed.places)
    return _index_deep(pixels, mask)


def index_rows(rows: ndarray, weights: ndarray | None) -> Indexed:
    """Index an (n, 3) array, each row with a weight, as if it were an image one pixel high."""
    indexed = index_pixels(rows[None])
    if weights is None:
        return indexed
    colours = indexed.colours
    totals = np.bincount(indexed.places[0], weights, len(colours) + 1)[:-1]
    return Indexed(Colours(colours.samples, totals, colours.codes), indexed.places)


def _index_bytes(pixels: ndarray, included: ndarray) -> Indexed:
    pixels = _three_channels(pixels)
    places = np.empty(pixels.shape[:2], np.uint32)
    parts = _row_ranges(places)

    def mark(rows: slice) -> tuple[ndarray, ndarray]:
        marks = np.empty(counting.WORDS, np.uint64), np.zeros(counting.PAGES, bool)
        counting.mark_codes(pixels[rows], included[rows], places[rows], *marks)
        return marks

    (seen, opened), *others = thread_map(mark, parts)
    for marks in others:
        counting.merge_marks(seen, opened, *marks)
    ranks = np.empty(counting.WORDS, np.uint32)
    codes = counting.list_codes(seen, opened, ranks)

    def count(rows: slice) -> ndarray:
        counts = np.zeros(len(codes) + 1, np.uint32)
        counting.rank_codes(places[rows].ravel(), seen, ranks, counts)
        return counts

    counts, *also_counted = thread_map(count, parts)
    weights = counts[:-1].astype(float)
    for other in also_counted:
        weights += other[:-1]
    return Indexed(Colours(counting.decode(codes), weights, codes), places)


def _index_deep(pixels: ndarray, included: ndarray) -> Indexed:
    is_16_bit = pixels.dtype == np.uint16
    # Adding zero turns -0.0 into 0.0, so that equal colours have equal bits.
    with np.errstate(over="ignore", invalid="ignore"):
        bits = pixels if is_16_bit else np.add(pixels, 0, dtype=np.float32).view(np.uint32)
    numbers = np.empty(pixels.shape[:2], np.uint32)
    met = np.empty((numbers.size, 3), np.uint32)  # Only the pages that get used take up memory.
    met = met[: counting.number_colours(_three_channels(bits), included, numbers, met)]
    rows = met.astype(np.float32) if is_16_bit else met.view(np.float32)
    del bits, met

    codes = counting.deep_codes(rows)
    order = np.argsort(codes)
    codes, rows = codes[order], rows.take(order, axis=0)
    is_new = _changes(rows)
    if (is_new[1:] & (codes[1:] == codes[:-1])).any():
        _break_ties(codes, rows, order)
        is_new = _changes(rows)

    count = int(is_new.sum())
    place_of_number = np.full(len(order) + 1, count, np.uint32)
    place_of_number[1:][order] = is_new.cumsum(dtype=np.uint32) - 1
    counting.look_up(place_of_number, numbers.ravel(), numbers.ravel())
    counts = np.zeros(count + 1)
    counting.count_places(numbers.ravel(), counts)
    samples = np.ascontiguousarray(rows.compress(is_new, axis=0).T)
    return Indexed(Colours(samples, counts[:-1], codes[is_new]), numbers)


def _changes(rows: ndarray) -> ndarray:
    """Which rows differ from the one before, bit for bit."""
    bits, changes = rows.view(np.uint32), np.ones(len(rows), bool)
    differs = bits[1:] != bits[:-1]
    changes[1:] = differs[:, 0] | differs[:, 1] | differs[:, 2]
    return changes


def _break_ties(codes: ndarray, rows: ndarray, order: ndarray) -> None:
    """Sort, in place and by value, the floats that are too close for their codes to differ."""
    same = codes[1:] == codes[:-1]
    tied = np.flatnonzero(np.append(same, False) | np.append(False, same))
    by_value = tied[np.lexsort((*rows[tied].view(np.uint32).T, codes[tied]))]
    rows[tied], order[tied] = rows[by_value], order[by_value]


def _three_channels(pixels: ndarray) -> ndarray:
    """Grey as three equal channels, with no copy; read-only, so that numba compiles once."""
    return np.broadcast_to(pixels, (*pixels.shape[:2], 3))


def _read_only(array: ndarray) -> ndarray:
    view = array.view()
    view.flags.writeable = False
    return view


def _row_ranges(image: ndarray) -> list[slice]:
    return slices(len(image), min(allowed_threads(), MOST_PARTS, image.size // PIXELS_A_THREAD))
