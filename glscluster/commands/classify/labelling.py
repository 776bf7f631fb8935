"""Giving every pixel a class, by its own samples in even light and by its neighbours'."""

import math
from functools import cached_property

import numpy as np
from numpy import ndarray

from glscluster.commands.classify import version_1
from glscluster.commands.classify.discriminant import Logarithm
from glscluster.commands.classify.grid import GridSample
from glscluster.commands.classify.kernels import (
    OWN,
    RIM,
    SURE,
    even_light,
    score_classes,
    settle_rims,
    vote,
)
from glscluster.commands.classify.light import Light, conversion, nodes_for
from glscluster.commands.classify.model import Classes
from glscluster.commands.classify.options import FIXED, ClassOptions
from glscluster.core.kernels.blocks import SAME_ORDER, empty_blocks, lay_out
from glscluster.core.points import for_kernels
from glscluster.image.colour.scale import Scale
from glscluster.image.image import Image
from glscluster.image.windows import Shape, Window, windows_over
from glscluster.jit.lanes import BLOCK
from glscluster.labels.objects import pieces
from glscluster.parallel.threads import thread_map

SCORE_UNITS_PER_NAT = 7.5
ROUNDS = 6
TILE = 256
MAX_TILE_VALUES = 1 << 21
MAX_RIM_CLASSES = 32  # Among more, nearly every class is a blend of two others.
LEVEL_SHARE = 0.06  # Of the contrast across it. A rim is steeper than this from pixel to pixel.


class Labeller:
    """Classes, suited to the units and the light of one image.

    Parameters
    ----------
    classes
        What to label with.
    image
        The whole image, or the sample of one that is read in parts.
    scale
        That of the classes, as it stands in the image's units.
    options
        `light`, `smooth` and `min_size` count.
    grid
        The image's, if it has been made already.

    Attributes
    ----------
    k
        The number of classes, once those of one name are merged.
    reach
        How far away a pixel can be and still sway another's label.
    light
        The correction that takes the image to the classes' units and light.
    misfit
        How far its pixels lie from their classes, where 1 is as in the fitted images.
    """

    def __init__(
        self,
        classes: Classes,
        image: Image,
        scale: Scale,
        options: ClassOptions,
        grid: GridSample | None = None,
    ) -> None:
        self._classes = classes
        self.k = len(classes.palette)
        self._min_size = options.min_size
        self._rounds = math.ceil(ROUNDS * max(1, options.smooth)) if options.smooth else 0
        self._support = math.ceil(SURE / 2 * min(1, options.smooth))
        self._units = conversion(scale.view, classes.members.scale.view)
        self._logarithm = classes.logarithm
        self.misfit: float | None = None

        is_fixed = (options.light or classes.light) == FIXED
        if classes.shared_light is None:
            self.light, self._logarithm = version_1.suited(classes, image, self._units, is_fixed)
            # It voted on the merged classes, kept its rims, and rounded evidence down.
            self._voted_as = classes.merged_as
            self._settles_rims = False
            self._top = float(OWN)
        else:
            grid = grid or GridSample.of(image, with_shading=not is_fixed)
            self.light, self.misfit = self._fit_light(grid, is_fixed)
            self._top = OWN + 0.5
            self._voted_as = np.arange(len(classes))
            self._settles_rims = bool(options.smooth) and 2 < len(classes) <= MAX_RIM_CLASSES
        self._grid = grid
        weights = classes.weights * SCORE_UNITS_PER_NAT / max(1, options.smooth)
        self._weights = weights.astype(np.float32)
        self._merged_as = np.zeros(256, np.uint8)
        self._merged_as[self._voted_as] = classes.merged_as
        self._margin = self._rounds + RIM * self._settles_rims
        self.reach = self._margin + pieces.reach(options.min_size)

    @property
    def uncertainty(self) -> float | None:
        """The share of close calls among the pixels labelled so far, which only marks give."""
        return None

    def _fit_light(self, grid: GridSample, is_fixed: bool) -> tuple[Light, float]:
        """Return the way to the classes' units and light, and the image's misfit."""
        classes = self._classes
        assert classes.shared_light is not None
        assert classes.usual_error is not None
        sample = grid.sample
        light = grid.shading.then(*self._units)
        if not is_fixed:
            light = light.then(*classes.shared_light.correction(grid.tones.scaled(*self._units)))
        gains, biases = light.at(sample.places)
        logs = classes.logarithm(sample.means * gains + biases)
        images = np.zeros(len(logs), np.int64)
        (error,) = classes.discriminant.errors(logs, sample.purity, images)
        return light, float(error / classes.usual_error)

    def labels(self, image: Image, whole: Shape) -> ndarray:
        """Return (height, width) uint8, with k for an excluded pixel.

        Parameters
        ----------
        image
            The image, or one window of it.
        whole
            The height and width of the whole image.
        """
        labels = np.empty(image.shape, np.uint8)
        included = image.included
        margin = self._margin + 1
        side = min(TILE, math.isqrt(MAX_TILE_VALUES // (image.points.width + len(self._classes))))
        side = _whole_blocks(max(side, 4 * margin)) - 2 * margin

        def label(window: Window) -> None:
            grown = window.grown(margin)
            last = grown.columns.start + _whole_blocks(grown.shape[1])
            outer = Window(grown.rows, slice(grown.columns.start, last))
            known = outer.within(Window.whole(image.shape))
            inside = known.within(outer)
            limits = np.zeros(outer.shape, np.uint8)
            limits[inside] = self._support * (1 if included is None else included[known])
            limits[[0, -1]] = 0
            limits[:, [0, -1]] = 0
            samples = np.zeros((*outer.shape, image.points.width), image.points.rows.dtype)
            samples[inside] = image.samples(*known)
            tile = self._label_tile(samples, limits, outer.moved(*image.corner), whole)
            labels[window] = tile[window.within(outer)]

        thread_map(label, windows_over(image.shape, (side, side)))
        if included is not None:
            labels[~included] = self.k
        return pieces.without_small_pieces(labels, self.k, self._min_size)

    def _label_tile(self, samples: ndarray, limits: ndarray, tile: Window, whole: Shape) -> ndarray:
        """Return the labels of the `samples` at `tile`. `limits` is each pixel's greatest vote."""
        logs = laid_out(samples, self._units[0])
        is_fill = self._is_fill(logs)
        even_logs(logs, self.light, self._units[0], self._logarithm, tile, whole)

        voted = self._voted_as.max() + 1
        evidence = np.empty((voted, limits.size), np.uint8)
        scores = np.empty((voted + 1, BLOCK), np.float32)
        score_classes(logs, self._weights, self._voted_as, self._top, scores, evidence)
        if is_fill is not None:
            evidence *= ~is_fill
            evidence[self._classes.fill] = is_fill * np.uint8(OWN)

        width = limits.shape[1]
        limits = limits.ravel()
        room = np.empty((4, limits.size), np.uint8)
        labels = room[3]
        # A class that is nowhere near the best gets no vote, so it can win no pixel.
        rivals = np.flatnonzero(evidence.max(axis=1) > OWN - SURE)
        rounds = self._rounds if len(rivals) > 1 else 0
        totals = np.empty((len(rivals), limits.size), np.uint8)
        vote(evidence, rivals, limits, width, rounds, totals, room[0], room[1], labels)
        if self._settles_rims and len(rivals) > 2:
            blends = self._classes.blends
            settle_rims(labels, limits, width, logs, self._weights, blends, self._tolerances, room)
        if self.k < voted:
            labels = self._merged_as.take(labels)
        return labels.reshape(tile.shape)

    @cached_property
    def _tolerances(self) -> ndarray:
        """[one class, another]: a small share of how the one's lead changes between the two."""
        scores = self._weights[:, :-1] @ self._classes.discriminant.means.T
        own = scores.diagonal()
        return LEVEL_SHARE * (own[:, None] + own - scores - scores.T)

    def _is_fill(self, values: ndarray) -> ndarray | None:
        """Return which pixels hold the fill class's value, given [block, band, pixel]."""
        if self._classes.fill is None:
            return None
        value = (self._classes.members.centers[self._classes.fill] - self._units[1])[:, None]
        return (values == value.astype(np.float32)).all(axis=1).ravel()


def labeller_for(
    classes: Classes,
    image: Image,
    scale: Scale,
    options: ClassOptions,
    grid: GridSample | None = None,
) -> Labeller:
    """Return the kind of `Labeller` that the `classes` need, made with these arguments."""
    if classes.marking is None:
        return Labeller(classes, image, scale, options, grid)
    from glscluster.commands.classify.marks.labelling import MarkedLabeller

    return MarkedLabeller(classes, image, scale, options, grid)


def laid_out(samples: ndarray, factor: float) -> ndarray:
    """Return (height, width, bands) `samples` times `factor`, as [block, band, pixel] float32."""
    rows = for_kernels(samples.reshape(-1, samples.shape[2]))
    blocks = empty_blocks(len(rows), rows.shape[1], np.float32)
    lay_out(rows, SAME_ORDER, np.zeros(rows.shape[1]), factor, blocks)
    return blocks.values


def even_logs(
    values: ndarray, light: Light, factor: float, logarithm: Logarithm, tile: Window, whole: Shape
) -> None:
    """Turn `values` into their `logarithm` in even `light`, in place.

    They are a `tile` of the `whole` image, `laid_out` with this `factor`.
    """
    black, offset = logarithm
    (rows, down), (columns, across) = nodes_for(tile, whole, len(light.gains))
    gains, biases = (each[rows[0] : rows[-1] + 2] for each in light)
    nodes = np.concatenate([gains / factor, biases + offset - black], axis=2)
    nodes = np.ascontiguousarray(nodes.swapaxes(1, 2), np.float32)
    lights = nodes.take(columns, axis=2)
    lights += (nodes.take(columns + 1, axis=2) - lights) * across
    floors = (offset / 2).astype(np.float32)
    even_light(values, lights, rows - rows[0], down, floors)
    np.log(values, out=values)


def _whole_blocks(length: int) -> int:
    """Return `length` rounded up to a multiple of `BLOCK`."""
    return length + -length % BLOCK
