"""Packing pixels into the smallest PNG: each way to store them is tried on a sample of rows."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, cast

import imagecodecs
import numpy as np
from numpy import ndarray
from PIL import Image

from glscluster.commands.quantize import kernels
from glscluster.core.points import for_kernels
from glscluster.labels import png
from glscluster.palette.palette import LUMA

Chunks = Mapping[bytes, bytes]
Filters = tuple[int, ...]  # PNG's filters, of which each row gets the best.

NO_FILTER = (kernels.NONE,)
SUB = (kernels.SUB,)
PAETH = (kernels.PAETH,)
ANY_FILTER = (kernels.NONE, kernels.SUB, kernels.UP, kernels.AVERAGE, kernels.PAETH)
# About the bits of a filtered byte, in sixteenths: small differences are the common ones.
BYTE_COSTS = np.rint(16 * np.log2(1 + np.minimum(range(256), range(256, 0, -1)))).astype(np.int32)
COLOUR_TYPES = {1: png.GREY, 2: png.GREY_ALPHA, 3: png.RGB, 4: png.RGBA}  # By channels.
CHUNK_OVERHEAD = 12

MAX_UNINDEXED_PIXELS = 20_000  # Three bytes a pixel outweigh a palette in any larger image.
TRIAL_PIXELS = 28_000
TRIAL_LEVEL = 5
BAND_ROWS = 12  # A sample of an image is bands of this many rows,
MAX_SAMPLE_SHARE = 0.7  # or else all of it.
# Bands hide a drawing's distant repeats, which filters break up. So where rows pack to under this
# share, their filtered size counts for more.
MAX_DRAWING_SHARE = 0.25
FILTER_PENALTY = 1.12
MAX_RETRIAL_BYTES = 4_000_000
RETRIAL_LEVEL = 6  # zlib-ng's.

# libdeflate's levels, up to so many bytes of rows. Each packs a few per cent better than the next,
# in a few times as long.
LEVELS_BY_SIZE = ((100_000, 12), (320_000, 11), (4_000_000, 10), (math.inf, 4))
TOP_LEVEL = 12
BEST_EFFORT = TOP_LEVEL + 1  # As a level: the top one and zopfli, on several of the trials.
BEST_EFFORT_TRIALS = 4
MAX_ZOPFLI_BYTES = 1_000_000
# A drawing that packs to under so many bytes is a third smaller at level 10, however large it is.
MAX_DRAWING_BYTES = 1_000_000
MAX_DRAWING_ROW_BYTES = 40_000_000
MIN_DRAWING_LEVEL = 10
# On many rows that are nearly all repeats, zlib-ng packs as well on average as those levels, 3 to 8
# times as fast: it spends its time on each match, and libdeflate on each byte.
MIN_ZLIB_NG_BYTES = 100_000
MAX_ZLIB_NG_SHARE = 0.065


class Storage(NamedTuple):
    """A way to store pixels in a PNG."""

    values: ndarray  # (height, width) labels, or (height, width, bytes) samples.
    lookup: ndarray | None  # For labels, the (n, bytes) samples that stand for them.
    colour_type: int
    bits: int
    chunks: Chunks  # Those that it needs, such as the palette.
    filters: Sequence[Filters]  # Those that are worth trying.

    def rows(self, chosen: ndarray | slice = slice(None)) -> ndarray:
        """Return the bytes of the chosen rows."""
        samples = self.values[chosen]
        if self.lookup is not None:
            samples = _looked_up(samples, self.lookup)
        return packed_bits(samples.reshape(len(samples), -1), self.bits)

    @property
    def pixel_bytes(self) -> int:
        return (self.values if self.lookup is None else self.lookup).shape[-1]

    @property
    def overhead(self) -> int:
        """The bytes of its chunks."""
        return sum(len(each) + CHUNK_OVERHEAD for each in self.chunks.values() if each)


class Trial(NamedTuple):
    """A storage with one choice of filters, and about the bytes that it would take."""

    size: float
    storage: Storage
    filters: Filters


def trials_of(storages: Sequence[Storage]) -> list[Trial]:
    """Try each way to store one image, and return them with the smallest first."""
    height = len(storages[0].values)
    chosen = sample_rows(storages[0].values.shape)
    trials = []
    for storage in storages:
        rows = storage.rows(chosen)
        for filters in storage.filters:
            size = trial_size(filtered(rows, storage.pixel_bytes, filters))
            is_filtered_sample = len(rows) < height and filters != NO_FILTER
            if is_filtered_sample and size < MAX_DRAWING_SHARE * rows.size:
                size = round(size * FILTER_PENALTY)
            trials.append(Trial(storage.overhead + size * height / len(rows), storage, filters))
    return sorted(trials, key=lambda trial: trial.size)


def _best_of(trials: Sequence[Trial]) -> Trial:
    """Return the best of the sorted `trials`.

    A few bands of a chart say little of the rest, and the wrong filters can cost a quarter. So a
    drawing's best filtered trial and its best unfiltered one are tried again, on all rows.
    """
    values = trials[0].storage.values
    is_drawing = trials[0].size < MAX_DRAWING_SHARE * values.size
    is_sampled = isinstance(sample_rows(values.shape), ndarray)
    if not (is_drawing and is_sampled and values.size <= MAX_RETRIAL_BYTES):
        return trials[0]
    first_of_each_kind = {trial.filters == NO_FILTER: trial for trial in reversed(trials)}
    retrials = []
    for _, storage, filters in first_of_each_kind.values():
        rows = filtered(storage.rows(), storage.pixel_bytes, filters)
        size = len(imagecodecs.zlibng_encode(cast(bytes, rows), RETRIAL_LEVEL))
        retrials.append(Trial(storage.overhead + size, storage, filters))
    return min(retrials, key=lambda trial: trial.size)


def smallest_png(trials: Sequence[Trial], chunks: Chunks, max_level: int = TOP_LEVEL) -> bytes:
    """Encode the best of the sorted `trials`, with these `chunks`, at up to `max_level`."""
    chosen = trials[:BEST_EFFORT_TRIALS] if max_level == BEST_EFFORT else [_best_of(trials)]
    files = []
    for size, storage, filters in chosen:
        height, width = storage.values.shape[:2]
        header = png.header(width, height, storage.bits, storage.colour_type)
        rows = filtered(storage.rows(), storage.pixel_bytes, filters)
        pixels = b"IDAT", compressed(rows, size, max_level)
        files.append(png.file_of([header, *chunks.items(), *storage.chunks.items(), pixels]))
    return min(files, key=len)


def compressed(rows: ndarray, expected_size: float, max_level: int, frames: int = 1) -> bytes:
    """Compress filtered rows as hard as repays the time, given so many `frames` like them."""
    buffer = cast(bytes, rows)  # The codecs take any buffer.
    if max_level == BEST_EFFORT:
        packed = [imagecodecs.deflate_encode(buffer, TOP_LEVEL)]
        if rows.size <= MAX_ZOPFLI_BYTES:
            packed.append(imagecodecs.zopfli_encode(buffer))
        return bytes(min(packed, key=len))
    level = next(level for limit, level in LEVELS_BY_SIZE if frames * rows.size <= limit)
    if frames * expected_size < MAX_DRAWING_BYTES and frames * rows.size < MAX_DRAWING_ROW_BYTES:
        if rows.size > MIN_ZLIB_NG_BYTES and expected_size < MAX_ZLIB_NG_SHARE * rows.size:
            return bytes(imagecodecs.zlibng_encode(buffer, 9))
        level = max(level, MIN_DRAWING_LEVEL)
    return bytes(imagecodecs.deflate_encode(buffer, min(level, max_level)))


def trial_size(rows: ndarray) -> int:
    """Return the bytes that filtered rows take when they are compressed quickly."""
    return len(imagecodecs.deflate_encode(cast(bytes, rows), TRIAL_LEVEL))


def filtered(rows: ndarray, pixel_bytes: int, filters: Filters) -> ndarray:
    """Return the rows' bytes as a PNG compresses them, each after the number of its filter."""
    height, width = rows.shape
    result = np.zeros((height, 1 + width), np.uint8)
    if filters == NO_FILTER:
        result[:, 1:] = rows
    else:
        work = np.zeros((3, pixel_bytes + width), np.uint8)
        kernels.filter_rows(
            for_kernels(rows), pixel_bytes, np.array(filters), BYTE_COSTS, work, result
        )
    return result.ravel()


def bits_for(entries: int) -> int:
    """Return the fewest bits a pixel that a PNG with this many palette entries can have."""
    return next(bits for bits in (1, 2, 4, 8) if entries <= 1 << bits)


def packed_bits(values: ndarray, bits: int) -> ndarray:
    """Return rows of uint8 values with several in each byte, if they have under 8 `bits`."""
    if bits >= 8:
        return values
    picture = Image.frombytes("P", values.shape[::-1], values.tobytes())
    return np.frombuffer(picture.tobytes("raw", f"P;{bits}"), np.uint8).reshape(len(values), -1)


def indexed_storages(labels: ndarray, table: ndarray, *, in_order: bool) -> Iterator[Storage]:
    """Yield ways to store labels with a palette: `in_order`, or else in several orders."""

    def ordered(order: ndarray, bits: int, *filters: Filters) -> Storage:
        lookup = np.zeros((len(table), 1), np.uint8)
        lookup[order, 0] = np.arange(len(order))
        return Storage(labels, lookup, png.INDEXED, bits, png.palette_chunks(table[order]), filters)

    bits = bits_for(len(table))
    if in_order:
        yield ordered(np.arange(len(table)), bits, NO_FILTER, ANY_FILTER)
        return
    sample = np.ascontiguousarray(labels[sample_rows(labels.shape)])
    # Translucent entries go first, since the list of opacities may stop after the last of them.
    is_opaque = table[:, 3] == 255
    by_use = np.lexsort((-np.bincount(sample.ravel(), minlength=len(table)), is_opaque))
    yield ordered(by_use, bits, NO_FILTER)
    if bits < 8:  # Whole bytes repeat more often.
        yield ordered(by_use, 8, NO_FILTER)
    by_luma = np.lexsort((table[:, :3] @ LUMA, table[:, 3]))
    yield ordered(by_luma, bits, SUB, ANY_FILTER)
    if bits == 8:
        chain = np.empty(2 * len(table) + 1, np.int64)
        touching = np.zeros((len(table), len(table)), np.int32)
        start = kernels.chain_neighbours(sample, touching, np.zeros(len(table), np.int64), chain)
        yield ordered(chain[start : start + len(table)], bits, SUB, ANY_FILTER)


def unindexed_storages(labels: ndarray, table: ndarray) -> Iterator[Storage]:
    """Yield ways to store labels as their colours, where sparing the palette could pay."""
    lookup, chunks = _fewest_channels(table)
    channels = lookup.shape[1]
    if channels > 2 and labels.size > MAX_UNINDEXED_PIXELS:
        return
    filters = (NO_FILTER, PAETH, ANY_FILTER)
    yield Storage(labels, lookup, COLOUR_TYPES[channels], 8, chunks, filters)
    if channels == 1 and not chunks:
        for bits in (1, 2, 4):
            step = 255 // (2**bits - 1)
            if not (lookup % step).any():
                yield Storage(labels, lookup // step, png.GREY, bits, {}, filters)
                return


def lossless_storage(samples: ndarray, *, may_be_grey: bool = True) -> Storage:
    """Return the way to store (height, width, channels) samples of 8 or 16 bits as they are."""
    if samples.itemsize == 2 and not (samples % 257).any():
        samples = samples.astype(np.uint8)
    if samples.shape[2] in (2, 4) and samples[..., -1].min() == np.iinfo(samples.dtype).max:
        samples = samples[..., :-1]
    if may_be_grey and samples.shape[2] > 2 and _is_grey(samples):
        samples = samples[..., 2:]
    colour_type = COLOUR_TYPES[samples.shape[2]]
    bits = 8 * samples.itemsize
    if bits == 16:
        samples = np.ascontiguousarray(samples, ">u2").view(np.uint8)
    return Storage(samples, None, colour_type, bits, {}, (NO_FILTER, ANY_FILTER))


def _fewest_channels(table: ndarray) -> tuple[ndarray, Chunks]:
    """Return a table without the channels that it can spare, and any chunk that it then needs."""
    colours = table[:, 2:3] if _is_grey(table) else table[:, :3]
    alpha = table[:, 3:]
    if alpha.min() == 255:
        return colours, {}
    if np.array_equal(alpha[:, 0], 255 * colours.any(axis=1)):  # Black can mean transparent.
        return colours, {b"tRNS": bytes(2 * colours.shape[1])}
    return np.hstack([colours, alpha]), {}


def _is_grey(colours: ndarray) -> bool:
    green = colours[..., 1]
    return np.array_equal(colours[..., 0], green) and np.array_equal(colours[..., 2], green)


def _looked_up(labels: ndarray, lookup: ndarray) -> ndarray:
    """Return `lookup[labels]`."""
    if lookup.shape[1] > 1:
        return lookup.take(labels, axis=0)
    # NumPy would first widen every label to 64 bits.
    translated = labels.tobytes().translate(lookup.tobytes().ljust(256))
    return np.frombuffer(translated, np.uint8).reshape(labels.shape)


def sample_rows(shape: Sequence[int], pixels: int = TRIAL_PIXELS) -> ndarray | slice:
    """Return bands of rows, with about so many pixels, that are spread over an image's `shape`."""
    height, width = shape[:2]
    bands = max(4, pixels // (width * BAND_ROWS))
    if bands * BAND_ROWS > MAX_SAMPLE_SHARE * height:
        return slice(None)
    starts = (2 * np.arange(bands) + 1) * (height - BAND_ROWS) // (2 * bands)
    return (starts[:, None] + np.arange(BAND_ROWS)).ravel()
