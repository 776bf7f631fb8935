"""Following a picture's frames: the colours that they bring, and their labels and error."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy import ndarray

from glscluster.commands.quantize.animating import LabelledFrame, box_around
from glscluster.commands.quantize.colours import Colours, CountedPixels, codes_of
from glscluster.commands.quantize.dithering import Ditherer
from glscluster.commands.quantize.kernels import tally_labels
from glscluster.commands.quantize.reading import Picture, Shown, with_alpha_cut
from glscluster.core.points import for_kernels
from glscluster.parallel.threads import chunks, thread_map

PIXELS_PER_THREAD = 1 << 20
MAX_NOISE = 3  # In levels. A pixel that changes no more keeps its dot, unless that is exact.


class Frames:
    """The frames of a picture as they are to be labelled.

    Parameters
    ----------
    picture
        The input.
    cuts_alpha
        Whether each pixel must become opaque or transparent.
    """

    def __init__(self, picture: Picture, *, cuts_alpha: bool) -> None:
        self.picture = picture
        self.cuts_alpha = cuts_alpha
        self.was_cut = False  # Whether that has changed any pixel.

    def wanted(self, pixels: ndarray) -> ndarray:
        """Return a frame's pixels as the labels should show them."""
        if not self.cuts_alpha:
            return pixels
        cut = with_alpha_cut(pixels)
        self.was_cut = self.was_cut or not np.array_equal(cut, pixels)
        return cut

    @cached_property
    def first(self) -> CountedPixels:
        return CountedPixels(self.wanted(self.picture.first.pixels))

    @cached_property
    def colours(self) -> Colours:
        """Those of the first frame, and of each later one's part that has changed."""
        if not self.picture.is_animated:
            return self.first.colours()
        return Colours.pooled(CountedPixels(part).colours() for part in self._changed_parts())

    def _changed_parts(self) -> Iterator[ndarray]:
        last = None
        for frame in self.picture.frames():
            pixels = self.wanted(frame.pixels)
            if last is None:
                yield pixels
            else:
                yield np.ascontiguousarray(pixels[box_around(codes_of(pixels) != codes_of(last))])
            last = pixels


@dataclass
class Totals:
    """Sums over labelled frames."""

    sums: ndarray  # For each label: its pixels' red, green and blue, and their number.
    error: float = 0.0  # Squared.
    visible: int = 0  # The pixels that showed in the source.

    def add(self, frame: Shown, labels: ndarray, table: ndarray) -> None:
        """Add a frame, whose pixels have these `labels` in `table`."""
        rows = for_kernels(frame.pixels.reshape(labels.size, -1))

        def tally(part: slice) -> tuple[ndarray, float, int]:
            sums = np.zeros_like(self.sums)
            return sums, *tally_labels(rows[part], labels.ravel()[part], for_kernels(table), sums)

        for sums, error, visible in thread_map(tally, chunks(labels.size, PIXELS_PER_THREAD)):
            self.sums += sums
            self.error += error + frame.rounding_mse * visible
            self.visible += visible


class Labelling:
    """A picture's frames in the colours of one table.

    Parameters
    ----------
    frames
        What to label.
    ditherer
        With the table.
    """

    def __init__(self, frames: Frames, ditherer: Ditherer) -> None:
        self.frames = frames
        self.ditherer = ditherer
        self.table = ditherer.table
        self._totals: Totals | None = None  # Set by a whole `stream`.

    @cached_property
    def first(self) -> ndarray:
        """The labels of the first frame."""
        return self.ditherer.labels(self.frames.first)

    @property
    def totals(self) -> Totals:
        """The sums over all frames, for which they are labelled if they have not been."""
        if self._totals is None:
            deque(self.stream(), maxlen=0)
        assert self._totals is not None
        return self._totals

    @property
    def mse(self) -> float:
        """The error over all pixels that showed in the source, against its own depth."""
        return self.totals.error / max(1, self.totals.visible)

    def stream(self) -> Iterator[LabelledFrame]:
        """Yield each frame's labels and time. Where nothing moves, no label changes."""
        totals = Totals(np.zeros((len(self.table), 4), np.int64))
        labels = self.first
        labelled = None  # Each pixel's colour when it last got a label.
        for frame in self.frames.picture.frames():
            if labelled is not None:
                labels = self._updated(labels, labelled, self.frames.wanted(frame.pixels))
            elif self.frames.picture.is_animated:
                labelled = self.frames.first.pixels.copy()
            totals.add(frame, labels, self.table)
            yield labels, frame.milliseconds
        self._totals = totals

    def _updated(self, labels: ndarray, labelled: ndarray, pixels: ndarray) -> ndarray:
        """Return the labels of the next frame, and bring the `labelled` colours up to date."""
        is_different = codes_of(pixels) != codes_of(labelled)
        box = box_around(is_different)
        new = np.ascontiguousarray(pixels[box])
        old = labelled[box]
        is_far = np.maximum(new, old) - np.minimum(new, old) > MAX_NOISE
        has_moved = codes_of(is_far.view(np.uint8)) > 0
        held = np.where(has_moved, np.int16(-1), labels[box])
        found = self.ditherer.labels(CountedPixels(new), held)
        # A pixel takes a label that is exact however little it changed, and else only if it moved.
        is_exact = codes_of(self.table).take(found) == codes_of(new)
        is_renewed = has_moved | (is_exact & is_different[box])
        labels = labels.copy()
        np.copyto(labels[box], found, where=is_renewed)
        np.copyto(codes_of(labelled)[box], codes_of(new), where=is_renewed)
        return labels
