"""Giving every pixel one of the classes that marks gave."""

import math
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.commands.classify.discriminant import Logarithm
from glscluster.commands.classify.grid import GridSample
from glscluster.commands.classify.kernels import OWN, vote
from glscluster.commands.classify.labelling import (
    SCORE_UNITS_PER_NAT,
    Labeller,
    even_logs,
    laid_out,
)
from glscluster.commands.classify.light import Light
from glscluster.commands.classify.marks.classifier import Channels, Classifier
from glscluster.commands.classify.marks.kernels import project, score_blocks, weigh_evidence
from glscluster.commands.classify.marks.pyramid import REACH, Interpolation, Pyramid
from glscluster.commands.classify.model import Classes
from glscluster.commands.classify.options import ClassOptions
from glscluster.commands.classify.sampling import Sample
from glscluster.core.kernels.blocks import aligned
from glscluster.image.colour.scale import Scale
from glscluster.image.image import Image
from glscluster.image.windows import Shape, Window, windows_over
from glscluster.jit.lanes import BLOCK
from glscluster.labels.objects import pieces
from glscluster.parallel.threads import chunks, thread_map

STRIP_PLACES = 8192  # Small enough for its planes to stay in the cache.

MAX_TILE_SIDE = 1024
MAX_TILE_VALUES = 8_000_000
STRIP_VALUES = 200_000
UNCERTAINTY_PLACES = 40_000
MIN_SURE_LEAD = 1.4  # In nats: odds of four to one.


class Scorer:
    """A classifier, laid out for the kernels.

    It scores level 1 of the pyramid, which has a quarter of the pixels. Each pixel then adds its
    own difference from that level, so borders and thin lines are as sharp as in the image.
    A pixel's best class gets `max_evidence`, and any other `gain` less for each nat that it trails.
    """

    def __init__(self, classifier: Classifier, gain: float, max_evidence: int) -> None:
        centres = classifier.centres
        distances = np.column_stack([-2 * centres, 1 + (centres**2).sum(axis=1)])
        self._embedding = np.ascontiguousarray(classifier.embedding, np.float32)
        self._distances = np.ascontiguousarray(distances, np.float32)
        self._weights = np.ascontiguousarray(classifier.weights * gain, np.float32)
        self._sharpening = np.ascontiguousarray(classifier.sharpening * gain, np.float32)
        self._max_evidence = max_evidence

    def evidence(self, pyramid: Pyramid, window: Window) -> ndarray:
        """Return [class, pixel] uint8, for a `window` that is a whole number of blocks wide."""
        rows = range(window.rows.start // 2 - 1, window.rows.stop // 2 + 2)
        columns = range(window.columns.start // 2 - 1, window.columns.stop // 2 + 2)
        columns = range(columns.start, columns.stop + -len(columns) % BLOCK)
        scores = self._coarse_scores(pyramid, rows, columns)

        height, width = window.shape
        top = window.rows.start - 2 * rows.start
        left = window.columns.start - 2 * columns.start
        grid = Interpolation.over(
            range(top, top + height), range(left, left + width), 2, scores.shape[1:]
        )
        blocks = aligned((height * width // BLOCK, len(scores), BLOCK), np.float32)
        grid.interpolate(scores, slice(None), blocks, 0)
        evidence = np.empty((len(scores), height * width), np.uint8)
        weigh_evidence(
            blocks,
            pyramid.channels,
            window.corner,
            width,
            self._sharpening,
            self._max_evidence,
            evidence,
        )
        return evidence

    def _coarse_scores(self, pyramid: Pyramid, rows: range, columns: range) -> ndarray:
        """Return [class, row, column] at level 1, less what the pixels' own channels will add."""
        classes, channels = self._sharpening.shape
        terms = aligned((self._weights.shape[1] - 1, BLOCK), np.float32)
        scores = aligned((len(rows) * len(columns) // BLOCK, classes, BLOCK), np.float32)
        done = 0
        for blocks in pyramid.strips(rows, columns, 1 + STRIP_PLACES // len(columns)):
            own = scores[done : done + len(blocks)]
            score_blocks(blocks, self._embedding, self._distances, self._weights, terms, own)
            own -= self._sharpening @ blocks[:, :channels]
            done += len(blocks)
        planes = np.ascontiguousarray(scores.swapaxes(0, 1))
        return planes.reshape(classes, len(rows), len(columns))


class PyramidBuilder(NamedTuple):
    """Builds the pyramid of any window of one image, in even light."""

    light: Light  # Takes the image to the classes' units and light.
    factor: float  # The part of its gain that is due to the units.
    logarithm: Logarithm
    axes: ndarray  # From the logarithms to the channels.
    middle: ndarray  # Each channel's median in this image.
    spread: ndarray  # The width of its range.

    @classmethod
    def of(
        cls, sample: Sample, light: Light, factor: float, logarithm: Logarithm, channels: Channels
    ) -> "PyramidBuilder":
        """Return the builder for the image whose grid sample has this `sample`."""
        gains, biases = light.at(sample.places)
        scale = channels.scale_of(logarithm(sample.means * gains + biases))
        axes = np.ascontiguousarray(channels.axes, np.float32)
        return cls(light, factor, logarithm, axes, *scale)

    def pyramid(self, image: Image, window: Window, whole: Shape) -> tuple[Pyramid, Window]:
        """Return a pyramid that is right within `window`, and the window that it covers.

        Windows are those of the `whole` image, of which `image` may be a part. Pyramids all lie on
        one grid, so a pixel's planes do not depend on how the image is cut.
        """
        outer = _on_grid(window.grown(REACH).within(Window.whole(whole)))
        rows, columns = (
            np.arange(span.start - start, span.stop - start).clip(0, side - 1)
            for span, start, side in zip(outer, image.corner, image.shape, strict=True)
        )
        known = slice(columns[0], columns[-1] + 1)
        left = max(0, image.corner[1] - outer.columns.start)
        right = left + known.stop - known.start
        channels = aligned((len(self.axes), *outer.shape), np.float32)
        for strip in chunks(len(rows), 1 + STRIP_VALUES // (len(columns) * image.points.width)):
            own = rows[strip]
            part = image.samples(slice(own[0], own[-1] + 1), known)
            samples = np.empty((len(own), len(columns), part.shape[2]), part.dtype)
            samples[:, left:right] = part if len(part) == len(own) else part[own - own[0]]
            samples[:, :left] = samples[:, left, None]
            samples[:, right:] = samples[:, right - 1, None]
            tile = Window(strip, outer.columns).moved(outer.rows.start, 0)
            logs = laid_out(samples, self.factor)
            even_logs(logs, self.light, self.factor, self.logarithm, tile, whole)
            project(logs, self.axes, strip.start, channels)
        included = None if image.included is None else image.included[np.ix_(rows, columns)]
        return Pyramid(channels, included, self.middle, self.spread), outer


def _on_grid(window: Window) -> Window:
    """Return the smallest window around this one whose edges are multiples of `BLOCK`."""
    spans = (
        slice(each.start - each.start % BLOCK, each.stop + -each.stop % BLOCK) for each in window
    )
    return Window(*spans)


class MarkedLabeller(Labeller):
    """A `Labeller` that scores with the classifier from the marks. It takes the same arguments."""

    def __init__(
        self,
        classes: Classes,
        image: Image,
        scale: Scale,
        options: ClassOptions,
        grid: GridSample | None = None,
    ) -> None:
        assert classes.marking is not None
        super().__init__(classes, image, scale, options, grid)
        assert self._grid is not None
        classifier = classes.marking.classifier
        self._builder = PyramidBuilder.of(
            self._grid.sample, self.light, self._units[0], classes.logarithm, classifier.channels
        )
        self._gain = SCORE_UNITS_PER_NAT / max(1, options.smooth)
        self._scorer = Scorer(classifier, self._gain, OWN)
        self._margin = self._rounds + 1
        self.reach = REACH + self._margin + pieces.reach(options.min_size)
        self._close_calls: list[ndarray] = []

    @property
    def uncertainty(self) -> float:
        """The share of the pixels labelled so far whose best two classes scored nearly alike."""
        # The margins of windows overlap, and each place must count once.
        places, is_close = np.hstack(self._close_calls)
        firsts = np.unique(places, return_index=True)[1]
        return float(is_close[firsts].sum() / max(1, len(firsts)))

    def labels(self, image: Image, whole: Shape) -> ndarray:
        labels = np.empty(image.shape, np.uint8)
        side = min(
            MAX_TILE_SIDE,
            math.isqrt(MAX_TILE_VALUES // (len(self._builder.axes) + len(self._classes))),
        )
        shape = tuple(
            math.ceil(each / math.ceil(each / side) / BLOCK) * BLOCK for each in image.shape
        )

        def label(window: Window) -> None:
            labels[window] = self._label_window(image, window.moved(*image.corner), whole)

        thread_map(label, windows_over(image.shape, (shape[0], shape[1])))
        if image.included is not None:
            labels[~image.included] = self.k
        return pieces.without_small_pieces(labels, self.k, self._min_size)

    def _label_window(self, image: Image, window: Window, whole: Shape) -> ndarray:
        """Return the labels in a `window` of the `whole` image."""
        own = Window.whole(image.shape).moved(*image.corner)
        known = window.grown(self._margin).within(own).moved(*image.corner)
        pyramid, outer = self._builder.pyramid(image, known, whole)
        scored = Window(known.rows, _on_grid(known).columns)
        evidence = self._scorer.evidence(pyramid, scored.within(outer))
        if self.k < len(evidence):
            merged_as = self._classes.merged_as
            evidence = np.array([evidence[merged_as == each].max(axis=0) for each in range(self.k)])

        limits = np.zeros(scored.shape, np.uint8)
        included = True if image.included is None else image.included[known.within(own)]
        limits[known.within(scored)] = np.uint8(self._support) * included
        self._note_close_calls(
            evidence.reshape(self.k, *scored.shape), scored, image, window, whole
        )
        limits[[0, -1]] = 0
        limits[:, [0, -1]] = 0
        support, best, labels = np.empty((3, limits.size), np.uint8)
        totals = np.empty_like(evidence)
        width = scored.shape[1]
        vote(
            evidence,
            np.arange(self.k),
            limits.ravel(),
            width,
            self._rounds,
            totals,
            support,
            best,
            labels,
        )
        return labels.reshape(scored.shape)[window.within(scored)]

    def _note_close_calls(
        self, evidence: ndarray, scored: Window, image: Image, window: Window, whole: Shape
    ) -> None:
        """Keep, for the places of a lattice in `window`, whether their class is a close call.

        `evidence` is [class, row, column] over the `scored` window.
        """
        step = math.ceil(math.sqrt(math.prod(whole) / UNCERTAINTY_PLACES))
        lines = []
        for span, start, side, total in zip(window, image.corner, image.shape, whole, strict=True):
            # Near a cut, the planes lack their surroundings.
            first = max(span.start, start + REACH if start else 0)
            last = min(span.stop, start + side - REACH if start + side < total else total)
            lines.append(np.arange(first + -first % step, last, step))
        rows, columns = np.ix_(*lines)
        near = evidence[:, rows - scored.rows.start, columns - scored.columns.start]
        is_close = (near >= OWN - MIN_SURE_LEAD * self._gain).sum(axis=0) > 1
        found = np.array([rows * whole[1] + columns, is_close])
        if image.included is not None:
            found = found[:, image.included[rows - image.corner[0], columns - image.corner[1]]]
        self._close_calls.append(found.reshape(2, -1))
