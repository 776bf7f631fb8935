"""Scenes: images that are too large to read whole, and are worked on a window at a time."""

import dataclasses
import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TypeVar

import numpy as np
from numpy import ndarray

from glscluster.core.points import spread_over
from glscluster.errors import InputError
from glscluster.files import about
from glscluster.image.decoded import Decoded
from glscluster.image.formats.base import OpenImage
from glscluster.image.formats.opening import open_image
from glscluster.image.image import Image
from glscluster.image.options import MOST_SCENE_PIXELS, ReadingOptions
from glscluster.image.preparing import prepare
from glscluster.image.reading import bytes_needed, check_same_size, read_opened, shown_in_mask
from glscluster.image.windows import Shape, Window, windows_over
from glscluster.options import Source
from glscluster.parallel.executors import open_pool
from glscluster.parallel.memory import usable_memory
from glscluster.parallel.progress import reporting
from glscluster.parallel.threads import allowed_threads, thread_limit

Outcome = TypeVar("Outcome")

MOST_WHOLE_BYTES = 400_000_000  # Of samples, where there are more than a colour's.
SAMPLE_PIXELS, SAMPLE_BYTES = 4_000_000, 32_000_000
WINDOW_PIXELS, WINDOW_BYTES = 4_200_000, 16_000_000
WINDOWS_MEMORY = 500_000_000  # For all the windows in hand.
LEAST_TILE, TILE_STEP = 256, 16  # TIFF's tiles are multiples of 16.

Masking = Callable[[Window], ndarray]


@contextmanager
def open_source(
    source: Source, reading: ReadingOptions, *, may_stream: bool = True, counting: bool = True
) -> "Iterator[Image | Scene]":
    """An image, read whole; or a scene, which can be read until the block ends."""
    with ExitStack() as stack:
        opened = stack.enter_context(open_image(source, reading))
        if may_stream and is_scene(opened):
            yield Scene(opened, stack.enter_context(_opened_mask(reading, opened.header[:2])))
        else:
            image = read_opened(opened, counting=counting)
            stack.close()
            yield image


def is_scene(opened: OpenImage) -> bool:
    if opened.segment_shape is None:
        return False
    (height, width, bands, itemsize, _), reading = opened.header, opened.reading
    if height * width > reading.max_pixels:
        return True
    if height * width * bands * itemsize > MOST_WHOLE_BYTES and not _is_a_colour(opened):
        return True
    needed = bytes_needed(opened.header)
    return needed > WINDOWS_MEMORY and needed > usable_memory()


def _is_a_colour(opened: OpenImage) -> bool:
    """Whether at most three bands are in use, and perhaps alpha."""
    chosen = opened.reading.bands
    if isinstance(chosen, tuple):
        return len(chosen) <= 3
    return opened.header.bands <= 3 + (not opened.is_map)


def memory_needed(source: Source, reading: ReadingOptions, *, may_stream: bool = True) -> int:
    """The bytes that a job takes at its peak, roughly; 0 for a file that will be refused."""
    try:
        with open_image(source, reading) as opened:
            if may_stream and is_scene(opened):
                return WINDOWS_MEMORY
            opened.check()
            return bytes_needed(opened.header)
    except InputError:
        return 0


class Scene:
    def __init__(self, opened: OpenImage, mask: Masking | None) -> None:
        """Reads it all once, for its `sample`."""
        opened.check(whole=False)
        height, width, bands, itemsize, _ = opened.header
        if height * width > MOST_SCENE_PIXELS:
            raise InputError(
                f"{width}x{height} is {width * height:,} pixels, over the limit of "
                f"{MOST_SCENE_PIXELS:,}; try a smaller `level=`"
            )
        assert opened.segment_shape is not None
        self._opened, self._mask, self._reading = opened, mask, opened.reading
        self.shape, self._pixel_bytes = (height, width), bands * itemsize
        self.tile, self._window = _sizes(self.shape, opened.segment_shape, self._pixel_bytes)
        self.placement = opened.placement()
        self._opaque: float | None = None
        self.sample = self._sample()
        if not self.sample.layout.has_alpha:
            self._reading = dataclasses.replace(self._reading, alpha="cut")

    @property
    def pixels_a_sample(self) -> float:
        return math.prod(self.shape) / math.prod(self.sample.shape)

    def read(self, window: Window, *, counting: bool = True) -> Image:
        """On the sample's scale. Raises `NoPixelsError` if every pixel there is excluded."""
        decoded = dataclasses.replace(self._opened.decode(window=window), opaque=self._opaque)
        mask = self._mask(window) if self._mask else None
        image = prepare(decoded, self._reading, mask, counting=counting, like=self.sample)
        return dataclasses.replace(image, placement=self.placement, corner=window.corner)

    def map(self, work: Callable[[Window], Outcome], activity: str) -> Iterator[Outcome]:
        """The outcome for each window in turn, on as many threads as memory allows."""
        windows = windows_over(self.shape, self._window)
        window_bytes = math.prod(self._window) * (3 * self._pixel_bytes + 12)
        threads = min(allowed_threads(), max(1, WINDOWS_MEMORY // window_bytes))
        with (
            thread_limit(threads),
            open_pool(len(windows)) as pool,
            reporting(activity, len(windows)) as advance,
        ):
            for outcome in pool.map(work, windows):
                yield outcome
                advance()

    def _sample(self) -> Image:
        """A small image of the pixels where some lines and columns cross. None is a blend."""
        wanted = min(SAMPLE_PIXELS, SAMPLE_BYTES / self._pixel_bytes)
        share = math.sqrt(wanted / math.prod(self.shape))
        chosen = [spread_over(side, math.ceil(side * share)) for side in self.shape]

        def pick(window: Window) -> tuple[Window, Decoded, ndarray | None]:
            ends = (c.searchsorted([s.start, s.stop]) for c, s in zip(chosen, window, strict=True))
            place = Window(*(slice(*each) for each in ends))
            lines, columns = (c[p] - s.start for c, p, s in zip(chosen, place, window, strict=True))

            def picked(array: ndarray) -> ndarray:
                return array.take(lines, axis=0).take(columns, axis=1)

            part = self._opened.decode(window=window)
            part.samples = picked(part.samples)
            part.included = None if part.included is None else picked(part.included)
            return place, part, picked(self._mask(window)) if self._mask else None

        shape, whole = (len(chosen[0]), len(chosen[1])), None
        included, mask = np.ones(shape, bool), np.ones(shape, bool)
        for place, part, masked in self.map(pick, "Reading"):
            if whole is None:
                room = np.empty((*shape, part.samples.shape[2]), part.samples.dtype)
                whole = dataclasses.replace(part, samples=room, included=None)
            whole.samples[place] = part.samples
            included[place] = True if part.included is None else part.included
            mask[place] = True if masked is None else masked
        assert whole is not None
        whole.included = None if included.all() else included
        self._opaque = None if whole.alpha_band is None else whole.alpha()[1]
        return prepare(whole, self._reading, mask if self._mask else None)


def _sizes(shape: Shape, segment: Shape, pixel_bytes: int) -> tuple[Shape, Shape]:
    """Of the labels' tiles, and of windows that cut neither those nor, if possible, segments."""
    pixels = min(WINDOW_PIXELS, WINDOW_BYTES // pixel_bytes)
    if segment[1] >= shape[1]:
        step = math.lcm(segment[0], TILE_STEP)
        step = step if step * shape[1] <= 2 * pixels else _rounded_up(segment[0], TILE_STEP)
        lines = _rounded_up(min(LEAST_TILE, pixels // shape[1]), step)
        return (lines, LEAST_TILE), (lines, shape[1])
    steps = (_rounded_up(side, TILE_STEP) for side in segment)
    height, width = (_rounded_up(min(LEAST_TILE, math.isqrt(pixels)), step) for step in steps)
    tiles = max(1, math.isqrt(pixels // (height * width)))
    return (height, width), (tiles * height, tiles * width)


def _rounded_up(number: int, step: int) -> int:
    return max(1, -(-number // step)) * step


@contextmanager
def _opened_mask(reading: ReadingOptions, shape: Shape) -> Iterator[Masking | None]:
    if reading.mask is None:
        yield None
        return
    with ExitStack() as stack:
        with about(reading.mask, "the mask"):
            own = ReadingOptions(max_pixels=reading.max_pixels)
            mask = stack.enter_context(open_image(reading.mask, own))
            # Black in a lossy mask depends on its brightest pixel, so that is read whole.
            is_whole = mask.is_lossy or mask.segment_shape is None
            whole = shown_in_mask(mask.decode()) if is_whole else None
            check_same_size(mask.header[:2] if whole is None else whole.shape, shape)

        def masking(window: Window) -> ndarray:
            with about(reading.mask, "the mask"):
                return shown_in_mask(mask.decode(window=window)) if whole is None else whole[window]

        yield masking
