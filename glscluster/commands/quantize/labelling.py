"""Going through an image's frames: to gather their colours, and to label and measure them."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.commands.quantize.colours import Colours, CountedPixels, codes_of, with_alpha_cut
from glscluster.commands.quantize.dithering import Ditherer
from glscluster.commands.quantize.kernels import tally_labels
from glscluster.commands.quantize.reading import InputImage, ShownFrame
from glscluster.core.points import for_kernels
from glscluster.image.windows import Window
from glscluster.measures.formulas import psnr
from glscluster.parallel.threads import chunks, thread_map

PIXELS_PER_THREAD = 1 << 20
MAX_NOISE = 3  # In levels. A pixel that changes no more keeps its label, unless another is exact.


class LabelledFrame(NamedTuple):
    labels: ndarray  # (height, width) uint8
    milliseconds: float


class CountedImage:
    """An image and its colours. If it `cuts_alpha`, each pixel is made opaque or transparent."""

    def __init__(self, image: InputImage, *, cuts_alpha: bool) -> None:
        self.image = image
        self.cuts_alpha = cuts_alpha
        self.was_cut = False  # Whether that has changed any pixel so far.
        self.first_frame = CountedPixels(self.target_pixels(image.first_frame))

    def target_pixels(self, frame: ShownFrame) -> ndarray:
        """Return a frame's pixels as the labels should show them."""
        if not self.cuts_alpha:
            return frame.pixels
        cut = with_alpha_cut(frame.pixels)
        self.was_cut = self.was_cut or not np.array_equal(cut, frame.pixels)
        return cut

    @cached_property
    def colours(self) -> Colours:
        """Those of the first frame, and of the part of each later one that has changed."""
        if not self.image.is_animated:
            return self.first_frame.colours()
        return Colours.pooled(CountedPixels(part).colours() for part in self._changed_parts())

    def _changed_parts(self) -> Iterator[ndarray]:
        frames = map(self.target_pixels, self.image.frames())
        last = next(frames)
        yield last
        for pixels in frames:
            yield np.ascontiguousarray(pixels[bounding_box(codes_of(pixels) != codes_of(last))])
            last = pixels


class Totals:
    """Sums over the frames that are labelled with a `table`."""

    def __init__(self, table: ndarray) -> None:
        self.table = for_kernels(table)
        self.sums = np.zeros((len(table), 4), np.int64)  # By label: red, green, blue and pixels.
        self.squared_error = 0.0
        self.visible_pixels = 0  # In the source.

    def add(self, frame: ShownFrame, labels: ndarray) -> None:
        """Add a frame whose pixels have these labels."""
        rows = for_kernels(frame.pixels.reshape(labels.size, -1))

        def tally(part: slice) -> tuple[ndarray, float, int]:
            sums = np.zeros_like(self.sums)
            return sums, *tally_labels(rows[part], labels.ravel()[part], self.table, sums)

        for sums, error, visible in thread_map(tally, chunks(labels.size, PIXELS_PER_THREAD)):
            self.sums += sums
            self.squared_error += error + frame.rounding_mse * visible
            self.visible_pixels += visible


class Labelling:
    """An image's frames in the colours of one ditherer's table."""

    def __init__(self, counted: CountedImage, ditherer: Ditherer) -> None:
        self.counted = counted
        self.image = counted.image
        self.ditherer = ditherer
        self.table = ditherer.table
        self.first_labels = ditherer.labels(counted.first_frame)

    @cached_property
    def totals(self) -> Totals:
        """The sums over all frames, which are labelled for that unless `frames` has run."""
        for _ in self.frames():
            pass
        return self.totals  # `frames` has set it.

    @property
    def mse(self) -> float:
        """The error over all pixels that showed in the source, against its own depth."""
        return self.totals.squared_error / max(1, self.totals.visible_pixels)

    @property
    def psnr(self) -> float:
        return psnr(self.mse)

    def frames(self) -> Iterator[LabelledFrame]:
        """Yield each frame's labels and time. Where nothing moves, no label changes."""
        totals = Totals(self.table)
        labels = self.first_labels
        for number, frame in enumerate(self.image.frames()):
            if number == 1:
                labelled_pixels = self.counted.first_frame.pixels.copy()
            if number:
                pixels = self.counted.target_pixels(frame)
                labels = self._next_labels(labels, labelled_pixels, pixels)
            totals.add(frame, labels)
            yield LabelledFrame(labels, frame.milliseconds)
        self.totals = totals

    def _next_labels(self, labels: ndarray, labelled_pixels: ndarray, pixels: ndarray) -> ndarray:
        """Return the labels of a frame's `pixels`, given those of the frame before.

        `labelled_pixels` has each pixel's colour when it last got a label, and is kept up to date.
        """
        is_different = codes_of(pixels) != codes_of(labelled_pixels)
        box = bounding_box(is_different)
        new = np.ascontiguousarray(pixels[box])
        old = labelled_pixels[box]
        exceeds_noise = np.maximum(new, old) - np.minimum(new, old) > MAX_NOISE
        has_changed = codes_of(exceeds_noise.view(np.uint8)) > 0  # In any channel.
        held = np.where(has_changed, np.int16(-1), labels[box])
        found = self.ditherer.labels(CountedPixels(new), held)
        is_exact = codes_of(self.table).take(found) == codes_of(new)
        is_relabelled = has_changed | (is_exact & is_different[box])
        labels = labels.copy()
        np.copyto(labels[box], found, where=is_relabelled)
        np.copyto(codes_of(labelled_pixels)[box], codes_of(new), where=is_relabelled)
        return labels


def bounding_box(mask: ndarray) -> Window:
    """Return the smallest window with all that is true in `mask`, or else its first pixel."""
    rows = np.flatnonzero(mask.any(axis=1))
    if not len(rows):
        return Window.whole((1, 1))
    down = slice(int(rows[0]), int(rows[-1]) + 1)
    columns = np.flatnonzero(mask[down].any(axis=0))
    return Window(down, slice(int(columns[0]), int(columns[-1]) + 1))
