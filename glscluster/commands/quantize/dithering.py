"""Giving pixels the entries of a palette, with dithering where bands would show."""

import math
import statistics
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.commands.quantize.colours import CountedPixels, ViewingSpace, as_rgba, codes_of
from glscluster.commands.quantize.kernels import diffuse
from glscluster.core.labelling import nearest
from glscluster.core.points import IDENTITY_FRAME, Points
from glscluster.jit.lanes import GROUP
from glscluster.palette.palette import NEARLY_OPAQUE
from glscluster.parallel.threads import chunks, thread_map

STRIP_ROWS = 128  # Strips are dithered side by side,
RUN_UP_ROWS = 6  # each from a few rows early.
STRIPS_PER_CALL = 2
# Texture hides bands. Dithering falls halfway to `MIN_STRENGTH` where roughness is this share of
# the gap between colours.
HIDING_ROUGHNESS = 0.5
MIN_STRENGTH = 0.55
# A dot lies within this many levels of the entry nearest to its pixel,
REACH_LEVELS = 50.0
REACH_GAPS = (1.4, 3.0)  # but no fewer or more than so many of the palette's usual gaps.
# In a drawing, roughness is text and edges. Undithered, equal glyphs stay equal and pack well.
MIN_DRAWING_STRENGTH = -1.0  # It reaches 0 where a photograph's has fallen halfway.
RUN_BONUS = 0.3
FAR = 1e4  # Where transparency lies, in a space that has no axis for it.
NOTHING_HELD = np.empty((0, 0), np.int16)


class Settings(NamedTuple):
    """The numbers that steer `diffuse`."""

    min_strength: float  # The share of the error that a pixel takes amid texture,
    extra_strength: float  # and how much more it takes where all is smooth.
    hiding_roughness: float
    run_bonus: float  # In squared gaps, for repeating the last pixel's entry, which packs better.
    max_run_gap: float = 6.0  # A larger gap counts as this, since runs would show as streaks.


class Lookup(NamedTuple):
    """What `diffuse` needs to know of some colours."""

    points: ndarray
    nearest: ndarray
    is_alone: ndarray  # Whether it is left undithered.
    axes: tuple[int, ...]  # numba unrolls loops over a tuple's length.


class Ditherer:
    """Labels pixels with the rows of a table.

    Parameters
    ----------
    table
        The palette.
    space
        Where distances are taken.
    undithered
        The codes of colours that simply take their nearest entry.
    amount
        How much to dither everywhere. With `None`, each pixel gets what its surroundings need.
    max_strength
        The most that it then gets.
    limits_reach
        Whether a pixel may take only entries that look much like it.
    is_drawing
        Whether the image is a chart, a screenshot or the like.
    """

    def __init__(
        self,
        table: ndarray,
        space: ViewingSpace,
        *,
        undithered: Sequence[int] = (),
        amount: float | None = None,
        max_strength: float = 1.0,
        limits_reach: bool = True,
        is_drawing: bool = False,
    ) -> None:
        self.table = table
        self.space = space
        self.amount = amount
        self._undithered = np.array([0, *undithered], "<u4")
        self._max_strength = max_strength
        self.is_drawing = is_drawing
        self._limits_reach = limits_reach
        self._has_transparent = table[0, 3] == 0

    def labels(self, pixels: CountedPixels, held: ndarray = NOTHING_HELD) -> ndarray:
        """Return each pixel's row in the table, as (height, width) uint8.

        `held` is int16, with the label that a pixel keeps from an earlier frame, or else -1.
        """
        shape = pixels.pixels.shape[:2]
        counted = pixels.counted
        if counted.places is not None:
            codes = codes_of(counted.points.rows)
            exact = self._exact_labels(codes)
            if exact is not None:
                return counted.spread(exact, 0, np.uint8).reshape(shape)
            shared = self._look_up_all(np.append(codes, np.uint32(0)))
        labels = np.empty(shape, np.uint8)
        strip_rows = math.ceil(shape[0] / math.ceil(shape[0] / STRIP_ROWS))

        def label(rows: slice) -> None:
            run_up = min(rows.start, RUN_UP_ROWS)
            part = slice(rows.start - run_up, rows.stop)
            if counted.places is None:  # Nearly all differ, so only these are converted at a time.
                lookup = self._look_up(codes_of(pixels.pixels[part]).ravel())
                places = np.arange(len(lookup.points), dtype=np.uint32).reshape(-1, shape[1])
            else:
                lookup = shared
                places = counted.places.reshape(shape)[part]
            labels[rows] = self._dithered(places, held[part], lookup, run_up, strip_rows)

        thread_map(label, chunks(shape[0], STRIPS_PER_CALL * strip_rows))
        return labels

    def _dithered(
        self, places: ndarray, held: ndarray, lookup: Lookup, run_up: int, strip_rows: int
    ) -> ndarray:
        """Return the labels of all but the first `run_up` rows of `places`, in strips."""
        if self.amount == 0:
            return lookup.nearest.take(places[run_up:])
        height, width = places.shape
        tops = np.arange(run_up, height, strip_rows)
        starts = np.maximum(tops - RUN_UP_ROWS, 0)
        errors = np.zeros((len(tops), 2, (width + 2) * len(lookup.axes)), np.float32)
        found = np.zeros((len(tops), strip_rows + RUN_UP_ROWS, width + 2), np.uint8)
        diffuse(places, held, starts, tuple(lookup), *self._kernel_arguments, errors, found)
        strips = [
            own[skip:][:strip_rows, 1:-1] for own, skip in zip(found, tops - starts, strict=True)
        ]
        return np.vstack(strips)[: height - run_up]

    def _look_up_all(self, codes: ndarray) -> Lookup:
        """Look up many colours, on several threads."""
        parts = thread_map(lambda part: self._look_up(codes[part]), chunks(len(codes), 1 << 16))
        points, closest, is_alone, axes = zip(*parts, strict=True)
        return Lookup(np.vstack(points), np.hstack(closest), np.hstack(is_alone), axes[0])

    def _exact_labels(self, codes: ndarray) -> ndarray | None:
        """Return the entry of each of these colours, if the table has them all."""
        if len(codes) > len(self.table):
            return None
        entries = codes_of(self.table)
        order = np.argsort(entries, kind="stable")
        labels = order.take(entries[order].searchsorted(codes), mode="clip")
        return labels if np.array_equal(entries[labels], codes) else None

    def _look_up(self, codes: ndarray) -> Lookup:
        """Convert colours, and find each one's nearest entry. Nothing solid becomes a hole."""
        rows = codes.view(np.uint8).reshape(-1, 4)
        points = self.space.convert(rows)
        closest = nearest(Points(points), self._centres, IDENTITY_FRAME).astype(np.uint8)
        if self._has_transparent:
            (cleared,) = (closest == 0).nonzero()
            holes = cleared[rows[cleared, 3] >= NEARLY_OPAQUE]
            if len(holes):
                closest[holes] = 1 + nearest(
                    Points(points[holes]), self._centres[1:], IDENTITY_FRAME
                )
            closest[codes == 0] = 0
        is_alone = np.isin(codes, self._undithered, kind="sort")
        return Lookup(points, closest, is_alone, tuple(range(points.shape[1])))

    @cached_property
    def _centres(self) -> ndarray:
        centres = self.space.inward(as_rgba(self.table))
        if self._has_transparent and not self.space.has_alpha:
            centres[0] = FAR
        return centres

    @cached_property
    def _kernel_arguments(self) -> tuple[tuple[ndarray, ...], ndarray]:
        """The `palette` and the `settings` of `diffuse`."""
        centres = self._centres.astype(np.float32)
        squares = sum((axis[:, None] - axis) ** 2 for axis in centres.T)
        neighbours = np.argsort(squares, axis=1)[:, np.arange(GROUP) % len(centres)]
        closest_two = np.take_along_axis(squares, neighbours[:, 1 : min(3, len(centres))], axis=1)
        is_colour = closest_two < FAR**2
        means = (closest_two * is_colour).sum(axis=1) / is_colour.sum(axis=1).clip(1)
        gaps = np.sqrt(means).clip(1e-3).astype(np.float32)
        if self._limits_reach:
            usual_gap = statistics.median(gaps[centres[:, 0] < FAR].tolist() or [0])
            reach = np.clip(REACH_LEVELS, *np.multiply(REACH_GAPS, usual_gap))
            is_near = np.take_along_axis(squares, neighbours, axis=1) <= reach**2
            neighbours = np.where(is_near, neighbours, neighbours[:, :1])
        alpha = self.table[:, 3]
        is_hole = (alpha[:, None] >= NEARLY_OPAQUE) & (alpha[neighbours] == 0)
        neighbours = np.where(is_hole, neighbours[:, :1], neighbours)
        near = np.ascontiguousarray(centres[neighbours].swapaxes(1, 2))
        numbers = np.ascontiguousarray(neighbours, np.int32)

        settings = Settings(self.amount or 0, 0, HIDING_ROUGHNESS, 0)
        if self.amount is None:
            floor = self._max_strength * (MIN_DRAWING_STRENGTH if self.is_drawing else MIN_STRENGTH)
            bonus = RUN_BONUS if self.is_drawing else 0
            settings = Settings(floor, self._max_strength - floor, HIDING_ROUGHNESS, bonus)
        return (near, numbers, gaps), np.array(settings, np.float32)
