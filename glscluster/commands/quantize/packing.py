"""Packing pixels into the smallest PNG: each way to store them is tried on a sample of rows."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, cast

import numpy as np
from imagecodecs import deflate_encode, zopfli_encode
from numpy import ndarray
from PIL import Image

from glscluster.commands.quantize.kernels import chain_neighbours, filter_rows
from glscluster.core.points import for_kernels
from glscluster.labels import png
from glscluster.palette.palette import LUMA

Chunks = Mapping[bytes, bytes]
Filters = tuple[int, ...]  # PNG's filters, of which each row gets the best.

NO_FILTER = (0,)
SUB = (1,)
PAETH = (4,)
ANY_FILTER = (0, 1, 2, 3, 4)
# About the bits of a filtered byte, in sixteenths: small differences are the common ones.
BYTE_COSTS = np.rint(16 * np.log2(1 + np.minimum(range(256), range(256, 0, -1)))).astype(np.int32)
COLOUR_TYPES = {1: png.GREY, 2: png.GREY_ALPHA, 3: png.RGB, 4: png.RGBA}  # By channels.
CHUNK_OVERHEAD = 12

MAX_UNINDEXED_PIXELS = 20_000  # Three bytes a pixel outweigh a palette in any larger image.
TRIAL_PIXELS = 28_000
TRIAL_ROWS = 12  # The sample is bands of this many rows.
TRIAL_LEVEL = 5
# Bands hide a drawing's distant repeats, which filters break up. So where rows pack to under this
# share, their filtered size counts for more.
MAX_DRAWING_SHARE = 0.25
FILTER_HANDICAP = 1.12
CLOSE_TRIAL = 1.02  # A way that comes this near to the best is packed in full too, if it is small.
MAX_BYTES_TO_PACK_TWICE = 5000
# libdeflate's levels, up to so many bytes of rows. Each packs a few per cent better than the next,
# in a few times as long.
LEVELS_BY_SIZE = ((100_000, 12), (320_000, 11), (4_000_000, 10), (math.inf, 4))
# A drawing that packs to under so many bytes is a third smaller at level 10, however large it is.
MAX_DRAWING_BYTES = 1_000_000
MAX_DRAWING_ROW_BYTES = 40_000_000
MAX_ZOPFLI_BYTES = 1_000_000


class Storage(NamedTuple):
    """A way to store pixels in a PNG.

    Attributes
    ----------
    values
        (height, width) labels, or (height, width, bytes) samples.
    lookup
        For labels, the (n, bytes) samples that stand for them.
    colour_type, bits
        As in the header.
    chunks
        Those that go with it, such as the palette.
    filters
        What is worth trying.
    """

    values: ndarray
    lookup: ndarray | None
    colour_type: int
    bits: int
    chunks: Chunks
    filters: Sequence[Filters]

    def rows(self, chosen: ndarray | slice = slice(None)) -> ndarray:
        """Return the bytes of the chosen rows."""
        samples = self.values[chosen]
        if self.lookup is not None:
            samples = _looked_up(samples, self.lookup)
        return packed_bits(samples.reshape(len(samples), -1), self.bits)

    @property
    def pixel_bytes(self) -> int:
        return (self.values if self.lookup is None else self.lookup).shape[-1]


class Trial(NamedTuple):
    """A storage with one choice of filters, and about the bytes that it would take."""

    size: float
    storage: Storage
    filters: Filters


def trials_of(storages: Sequence[Storage]) -> list[Trial]:
    """Try each way to store one image, and return them with the smallest first."""
    height = len(storages[0].values)
    chosen = trial_rows(storages[0].values)
    trials = []
    for storage in storages:
        rows = storage.rows(chosen)
        overhead = sum(len(each) + CHUNK_OVERHEAD for each in storage.chunks.values() if each)
        for filters in storage.filters:
            size = trial_size(filtered(rows, storage.pixel_bytes, filters))
            is_handicapped = len(rows) < height and filters != NO_FILTER
            if is_handicapped and size < MAX_DRAWING_SHARE * rows.size:
                size = round(size * FILTER_HANDICAP)
            trials.append(Trial(overhead + size * height / len(rows), storage, filters))
    return sorted(trials, key=lambda trial: trial.size)


def smallest_png(
    trials: Sequence[Trial], chunks: Chunks, *, max_level: int = 12, hardest: bool = False
) -> bytes:
    """Encode the best of the sorted `trials`, with these `chunks`, at up to `max_level`.

    `hardest` ignores that, and the time.
    """
    best = trials[0].storage
    height, width = best.values.shape[:2]
    is_small = max_level == 12 and height * width * best.pixel_bytes <= MAX_BYTES_TO_PACK_TWICE
    files = []
    for size, storage, filters in trials[: 4 if hardest else 2 if is_small else 1]:
        if size <= CLOSE_TRIAL * trials[0].size or hardest:
            rows = filtered(storage.rows(), storage.pixel_bytes, filters)
            level = min(level_for(rows.size, size), max_level)
            header = png.header(width, height, storage.bits, storage.colour_type)
            pixels = b"IDAT", deflated(rows, level, hardest=hardest)
            files.append(png.file_of([header, *chunks.items(), *storage.chunks.items(), pixels]))
    return min(files, key=len)


def level_for(row_bytes: int, packed_bytes: float) -> int:
    """Return libdeflate's level for so many bytes of rows, which pack to about `packed_bytes`."""
    level = next(level for limit, level in LEVELS_BY_SIZE if row_bytes <= limit)
    is_drawing = packed_bytes < MAX_DRAWING_BYTES and row_bytes < MAX_DRAWING_ROW_BYTES
    return max(level, 10) if is_drawing else level


def deflated(rows: ndarray, level: int, *, hardest: bool) -> bytes:
    """Compress filtered rows at this level or, if `hardest`, as well as any library can."""
    buffer = cast(bytes, rows)  # The codecs take any buffer.
    packed = bytes(deflate_encode(buffer, 12 if hardest else level))
    if hardest and rows.size <= MAX_ZOPFLI_BYTES:
        return min(packed, bytes(zopfli_encode(buffer)), key=len)
    return packed


def trial_size(rows: ndarray) -> int:
    """Return the bytes that filtered rows take when they are packed quickly."""
    return len(deflated(rows, TRIAL_LEVEL, hardest=False))


def filtered(rows: ndarray, pixel_bytes: int, filters: Filters) -> ndarray:
    """Return the rows' bytes as a PNG compresses them, each after the number of its filter."""
    height, width = rows.shape
    result = np.zeros((height, 1 + width), np.uint8)
    if filters == NO_FILTER:
        result[:, 1:] = rows
    else:
        work = np.zeros((3, pixel_bytes + width), np.uint8)
        filter_rows(for_kernels(rows), pixel_bytes, np.array(filters), BYTE_COSTS, work, result)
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
    sample = np.ascontiguousarray(labels[trial_rows(labels)])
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
        start = chain_neighbours(sample, touching, np.zeros(len(table), np.int64), chain)
        yield ordered(chain[start : start + len(table)], bits, SUB, ANY_FILTER)


def unindexed_storages(labels: ndarray, table: ndarray) -> Iterator[Storage]:
    """Yield the way to store labels as their colours, if sparing the palette could pay."""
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
    if may_be_grey and samples.shape[2] > 2 and _is_grey(samples[::61]) and _is_grey(samples):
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


def trial_rows(values: ndarray) -> ndarray | slice:
    """Return all the rows of a small image, or else bands that are spread over it."""
    height, width = values.shape[:2]
    bands = max(4, TRIAL_PIXELS // (width * TRIAL_ROWS))
    if bands * TRIAL_ROWS > 0.7 * height:
        return slice(None)
    starts = (2 * np.arange(bands) + 1) * (height - TRIAL_ROWS) // (2 * bands)
    return (starts[:, None] + np.arange(TRIAL_ROWS)).ravel()
