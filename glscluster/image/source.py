"""The ways to read an image: whole, as a header, or as a source of windows.

A command that can work a window at a time calls `open_source`. An image that fits in memory is then
a single window, and a larger one is streamed from its file.
"""

import dataclasses
import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import numpy as np
from numpy import ndarray

from glscluster.core.points import spread_over
from glscluster.errors import InputError
from glscluster.image.decoded import Decoded
from glscluster.image.formats.base import Header, OpenImage
from glscluster.image.formats.opening import open_image
from glscluster.image.image import Image
from glscluster.image.masks import MaskReader, open_mask, read_mask
from glscluster.image.options import MAX_SCENE_PIXELS, ReadingOptions
from glscluster.image.preparing import prepare
from glscluster.image.windows import Shape, Window, windows_over
from glscluster.options import Source
from glscluster.parallel.limits import usable_memory
from glscluster.parallel.pool import open_pool
from glscluster.parallel.progress import reporting
from glscluster.parallel.threads import allowed_threads, thread_limit, thread_map

Outcome = TypeVar("Outcome")

# An image in memory.
MAX_WHOLE_BYTES = 400_000_000  # Of samples, where there are more than a colour's.
STRIP_PIXELS = 1_000_000
# At a job's peak, beside two copies of the samples. Translucent pixels are fitted in six columns.
PIXEL_BYTES = 16
PIXEL_BYTES_WITH_ALPHA = 28

# A streamed image: the most that its sample and each window may hold.
SAMPLE_PIXELS = 4_000_000
SAMPLE_BYTES = 32_000_000
WINDOW_PIXELS = 4_200_000
WINDOW_BYTES = 16_000_000
STREAMING_MEMORY = 500_000_000  # For all the windows in hand.
WINDOW_PIXEL_BYTES = 12  # At the peak of a window's work, beside three copies of its samples.
MIN_TILE_SIDE = 256
TILE_STEP = 16  # TIFF's tiles are multiples of this.


class ImageSource:
    """An image in memory. `StreamedSource` offers the same for one that stays on disk."""

    is_streamed = False

    def __init__(self, sample: Image, shape: Shape | None = None) -> None:
        self.sample = sample  # What a fit looks at: the whole image, or else a part of its pixels.
        self.shape = shape or sample.shape

    @property
    def pixels_per_sample(self) -> float:
        """How many of the image's pixels each pixel of `sample` stands for."""
        return math.prod(self.shape) / math.prod(self.sample.shape)

    @property
    def may_exclude(self) -> bool:
        """Whether some pixels are excluded, or could be among those that `sample` missed."""
        return self.is_streamed or self.sample.excluded_pixels > 0

    def read(self, window: Window, *, counting: bool = True) -> Image:
        """Return the pixels in a window, on the scale of `sample`.

        Without `counting`, equal pixels need not be merged into one point. Raises
        `NoPixelsError` if every pixel there is excluded.
        """
        return self.sample if window.shape == self.shape else self.sample.cropped(window)

    def map(
        self, work: Callable[[Window], Outcome], activity: str, *, in_strips: bool = False
    ) -> Iterable[Outcome]:
        """Return the outcome of `work` for each window, from the top left.

        `in_strips` splits even an image in memory, for work that does not use threads itself.
        """
        height, width = self.shape
        rows = 1 + STRIP_PIXELS // width if in_strips else height
        return thread_map(work, windows_over(self.shape, (rows, width)))


class StreamedSource(ImageSource):
    """A tiled or striped file, of which only a few windows are ever in memory."""

    is_streamed = True

    def __init__(self, opened: OpenImage, mask: MaskReader) -> None:
        """Read the whole file once, for its `sample`."""
        height, width, bands, itemsize, _ = opened.header
        if height * width > MAX_SCENE_PIXELS:
            raise InputError(
                f"{width}x{height} is {width * height:,} pixels, over the limit of "
                f"{MAX_SCENE_PIXELS:,}; try a smaller `level=`"
            )
        assert opened.segment_shape is not None
        self.shape = height, width
        self._opened = opened
        self._read_mask = mask
        self._pixel_bytes = bands * itemsize
        self.tile, self._window = _tile_and_window(
            self.shape, opened.segment_shape, self._pixel_bytes
        )
        decoded, sample_mask = self._read_sample()
        self._opaque = None if decoded.alpha_band is None else decoded.alpha()[1]
        sample = prepare(decoded, opened.reading, sample_mask)
        super().__init__(dataclasses.replace(sample, placement=opened.placement()), self.shape)
        self._reading = opened.reading if sample.layout.has_alpha else opened.reading.opaque()

    def read(self, window: Window, *, counting: bool = True) -> Image:
        decoded = self._opened.decode(window=window)
        decoded.opaque = self._opaque
        mask = self._read_mask(window)
        image = prepare(decoded, self._reading, mask, counting=counting, like=self.sample)
        return dataclasses.replace(image, placement=self.sample.placement, corner=window.corner)

    def map(
        self, work: Callable[[Window], Outcome], activity: str, *, in_strips: bool = False
    ) -> Iterator[Outcome]:
        windows = windows_over(self.shape, self._window)
        window_bytes = math.prod(self._window) * (3 * self._pixel_bytes + WINDOW_PIXEL_BYTES)
        threads = min(allowed_threads(), max(1, STREAMING_MEMORY // window_bytes))
        with (
            thread_limit(threads),
            open_pool(len(windows)) as pool,
            reporting(activity, len(windows)) as advance,
        ):
            for outcome in pool.map(work, windows):
                yield outcome
                advance()

    def _read_sample(self) -> tuple[Decoded, ndarray | None]:
        """Return the pixels where evenly spread rows and columns cross, and their mask."""
        rows, columns = sampled_lines(self.shape, self._pixel_bytes)

        def sample_window(window: Window) -> tuple[Window, Decoded, ndarray | None]:
            own_rows, within_rows = _falling_in(rows, window.rows)
            own_columns, within_columns = _falling_in(columns, window.columns)

            def picked(array: ndarray) -> ndarray:
                return array.take(within_rows, axis=0).take(within_columns, axis=1)

            part = self._opened.decode(window=window)
            part.samples = picked(part.samples)
            part.included = None if part.included is None else picked(part.included)
            mask = self._read_mask(window)
            return Window(own_rows, own_columns), part, None if mask is None else picked(mask)

        shape = len(rows), len(columns)
        included = np.ones(shape, bool)
        mask = np.ones(shape, bool)
        whole = None
        for place, part, part_mask in self.map(sample_window, "Reading"):
            if whole is None:
                samples = np.empty((*shape, part.samples.shape[2]), part.samples.dtype)
                whole = dataclasses.replace(part, samples=samples)
            whole.samples[place] = part.samples
            included[place] = True if part.included is None else part.included
            mask[place] = True if part_mask is None else part_mask
        assert whole is not None
        whole.included = None if included.all() else included
        return whole, None if self._opened.reading.mask is None else mask


@contextmanager
def open_source(
    source: Source, reading: ReadingOptions, *, may_stream: bool = True, counting: bool = True
) -> Iterator[ImageSource]:
    """Open an image, whose windows can be read until the block ends."""
    with open_image(source, reading) as opened:
        if may_stream and _should_stream(opened):
            opened.check(whole=False)
            with open_mask(reading, opened.header.shape, opened.grid, in_parts=True) as mask:
                yield StreamedSource(opened, mask)
            return
        decoded = opened.decode()
        image = prepare(decoded, reading, read_mask(reading, decoded), counting=counting)
        image = dataclasses.replace(image, placement=opened.placement())
    del opened, decoded  # Their samples would stay in memory for the whole block.
    yield ImageSource(image)


def read_image(source: Source, reading: ReadingOptions, *, counting: bool = True) -> Image:
    """Read an image whole. Without `counting`, equal pixels need not become one point."""
    with open_source(source, reading, may_stream=False, counting=counting) as whole:
        return whole.sample


def decode(source: Source, reading: ReadingOptions, *, indices: bool = False) -> Decoded:
    """Return every band as it is stored, but upright. With `indices`, no palette is looked up."""
    with open_image(source, reading) as opened:
        return opened.decode(indices=indices)


def read_header(source: Source, reading: ReadingOptions) -> Header:
    """Return an image's size, and read no pixel."""
    with open_image(source, reading) as opened:
        return opened.header


def memory_needed(source: Source, reading: ReadingOptions, *, may_stream: bool = True) -> int:
    """Estimate the bytes that a job takes at its peak; 0 for a file that will be refused."""
    try:
        with open_image(source, reading) as opened:
            if may_stream and _should_stream(opened):
                return STREAMING_MEMORY
            opened.check()
            return bytes_needed(opened.header)
    except InputError:
        return 0


def bytes_needed(header: Header) -> int:
    """Estimate the peak of a job that reads the image whole."""
    extra = PIXEL_BYTES_WITH_ALPHA if header.bands in (2, 4) else PIXEL_BYTES
    return header.height * header.width * (2 * header.bands * header.itemsize + extra)


def sampled_lines(shape: Shape, pixel_bytes: int = 1) -> list[ndarray]:
    """Return the rows and the columns whose crossings are a streamed image's sample."""
    share = math.sqrt(min(SAMPLE_PIXELS, SAMPLE_BYTES / pixel_bytes) / math.prod(shape))
    return [spread_over(side, math.ceil(side * share)) for side in shape]


def _should_stream(opened: OpenImage) -> bool:
    """Return whether a file can be read in parts, and is too large to be read whole."""
    if opened.segment_shape is None:
        return False
    height, width, bands, itemsize, _ = opened.header
    if height * width > opened.reading.max_pixels:
        return True
    if height * width * bands * itemsize > MAX_WHOLE_BYTES and not _is_a_colour(opened):
        return True
    needed = bytes_needed(opened.header)
    return needed > STREAMING_MEMORY and needed > usable_memory()


def _is_a_colour(opened: OpenImage) -> bool:
    """Return whether at most three bands are in use, and perhaps alpha."""
    chosen = opened.reading.bands
    if isinstance(chosen, tuple):
        return len(chosen) <= 3
    return opened.header.bands <= (3 if opened.is_map else 4)


def _falling_in(positions: ndarray, span: slice) -> tuple[slice, ndarray]:
    """Return which of the sorted positions lie in a span, and their offsets from its start."""
    inside = slice(*positions.searchsorted([span.start, span.stop]))
    return inside, positions[inside] - span.start


def _tile_and_window(shape: Shape, segment: Shape, pixel_bytes: int) -> tuple[Shape, Shape]:
    """Return the shape of the labels' tiles, and that of windows that cut none of them.

    If possible, the windows do not cut the file's own tiles or strips, its segments, either.
    """
    pixels = min(WINDOW_PIXELS, WINDOW_BYTES // pixel_bytes)
    width = shape[1]
    if segment[1] >= width:
        step = math.lcm(segment[0], TILE_STEP)
        if step * width > 2 * pixels:
            step = _rounded_up(segment[0], TILE_STEP)
        rows = _rounded_up(min(MIN_TILE_SIDE, pixels // width), step)
        return (rows, MIN_TILE_SIDE), (rows, width)
    side = min(MIN_TILE_SIDE, math.isqrt(pixels))
    tile_height = _rounded_up(side, _rounded_up(segment[0], TILE_STEP))
    tile_width = _rounded_up(side, _rounded_up(segment[1], TILE_STEP))
    tiles = max(1, math.isqrt(pixels // (tile_height * tile_width)))
    return (tile_height, tile_width), (tiles * tile_height, tiles * tile_width)


def _rounded_up(number: int, step: int) -> int:
    """Return the first positive multiple of `step` that is at least `number`."""
    return max(1, math.ceil(number / step)) * step
