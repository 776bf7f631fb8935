"""Labelling pixels with the entries of a palette, with dithering where bands would show."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy import ndarray

from glscluster.commands.quantize.colours import (
    Colours,
    CountedPixels,
    ViewingSpace,
    codes_of,
    table_of,
)
from glscluster.commands.quantize.kernels import ColourLookup, Dithering, Neighbours, diffuse
from glscluster.core.labelling import nearest
from glscluster.core.points import IDENTITY_FRAME, Points
from glscluster.jit.lanes import GROUP
from glscluster.palette.palette import NEARLY_OPAQUE
from glscluster.parallel.threads import chunks, thread_map

STRIP_ROWS = 128  # Strips are dithered side by side,
OVERLAP_ROWS = 6  # each from a few rows early, so that no seam shows.
STRIPS_PER_CALL = 2
COLOURS_PER_THREAD = 1 << 16

# Texture hides bands, so the strength of dithering falls towards a floor as roughness grows.
HALVING_ROUGHNESS = 0.5  # In gaps between the palette's colours.
ROUGH_STRENGTH = 0.55
# In a drawing, roughness is text and edges. Undithered, equal glyphs stay equal and pack well.
DRAWING_ROUGH_STRENGTH = -1.0  # So it reaches 0 where a photograph's has fallen halfway.
DRAWING_RUN_BONUS = 0.3  # Runs of one entry pack well, as in a screenshot's wallpaper.
ICON_STRENGTH_FACTOR = 0.65  # Noise shows more in icons.
# In levels. No dot is then farther from its pixel than the nearest entry is, plus twice this.
MAX_CARRIED_ERROR = 25.0

FAR_AWAY = 1e4  # Where transparency lies, in a space that has no axis for it.
NOTHING_HELD = np.empty((0, 0), np.int16)


def strengths_for(colours: Colours, amount: float | None) -> tuple[float, float]:
    """Return the strength of dithering in rough areas and in smooth ones.

    `amount` is one for both, if the user gave it.
    """
    if amount is not None:
        return float(amount), float(amount)
    factor = ICON_STRENGTH_FACTOR if colours.is_icon else 1.0
    return factor * (DRAWING_ROUGH_STRENGTH if colours.is_drawing else ROUGH_STRENGTH), factor


class Ditherer:
    """Labels pixels with the rows of a `table`, by their distances in a `space`.

    `strengths` are for rough areas and for smooth ones. Colours whose codes are `undithered` take
    their nearest entry. With `allows_far_dots`, entries mix however unlike they are, as those of a
    palette that was not fitted must. `run_bonus` is that of `Dithering`.
    """

    def __init__(
        self,
        table: ndarray,
        space: ViewingSpace,
        strengths: tuple[float, float],
        undithered: Sequence[int] = (),
        *,
        allows_far_dots: bool = False,
        run_bonus: float = 0.0,
    ) -> None:
        self.table = table
        self.space = space
        self._strengths = strengths
        self._undithered = np.array([0, *undithered], "<u4")
        self._allows_far_dots = allows_far_dots
        self._run_bonus = run_bonus
        self._has_transparent = table[0, 3] == 0

    def labels(self, pixels: CountedPixels, held: ndarray = NOTHING_HELD) -> ndarray:
        """Return each pixel's row in the table, as (height, width) uint8.

        `held` is int16, with the label that a pixel keeps from an earlier frame, or else -1.
        """
        height, width, _ = pixels.pixels.shape
        counted = pixels.counted
        if counted.places is not None:
            codes = codes_of(counted.points.rows)
            exact = self._exact_labels(codes)
            if exact is not None:
                return counted.spread(exact, 0, np.uint8).reshape(height, width)
            shared_lookup = self._look_up_on_threads(np.append(codes, np.uint32(0)))
        labels = np.empty((height, width), np.uint8)
        strip_rows = math.ceil(height / math.ceil(height / STRIP_ROWS))

        def label(rows: slice) -> None:
            overlap = min(rows.start, OVERLAP_ROWS)
            part = slice(rows.start - overlap, rows.stop)
            if counted.places is None:  # Nearly all differ, so only these are converted at a time.
                lookup = self._look_up(codes_of(pixels.pixels[part]).ravel())
                places = np.arange(len(lookup.points), dtype=np.uint32).reshape(-1, width)
            else:
                lookup = shared_lookup
                places = counted.places.reshape(height, width)[part]
            labels[rows] = self._dither_strips(places, held[part], lookup, overlap, strip_rows)

        thread_map(label, chunks(height, STRIPS_PER_CALL * strip_rows))
        return labels

    def _dither_strips(
        self, places: ndarray, held: ndarray, lookup: ColourLookup, overlap: int, strip_rows: int
    ) -> ndarray:
        """Return the labels of all but the first `overlap` rows of `places`, rows of `lookup`."""
        if not any(self._strengths):
            return lookup.nearest.take(places[overlap:])
        height, width = places.shape
        tops = np.arange(overlap, height, strip_rows)
        starts = np.maximum(tops - OVERLAP_ROWS, 0)
        errors = np.zeros((len(tops), 2, (width + 2) * len(lookup.axes)), np.float32)
        strips = np.zeros((len(tops), strip_rows + OVERLAP_ROWS, width), np.uint8)
        diffuse(places, held, starts, lookup, self._neighbours, self._dithering, errors, strips)
        kept = [
            strip[skip:][:strip_rows] for strip, skip in zip(strips, tops - starts, strict=True)
        ]
        return np.vstack(kept)[: height - overlap]

    def _exact_labels(self, codes: ndarray) -> ndarray | None:
        """Return the entry of each of these colours, if the table has them all."""
        if len(codes) > len(self.table):
            return None
        entries = codes_of(self.table)
        order = np.argsort(entries, kind="stable")
        labels = order.take(entries[order].searchsorted(codes), mode="clip")
        return labels if np.array_equal(entries[labels], codes) else None

    def _look_up_on_threads(self, codes: ndarray) -> ColourLookup:
        parts = chunks(len(codes), COLOURS_PER_THREAD)
        lookups = thread_map(self._look_up, [codes[part] for part in parts])
        points, labels, is_undithered, axes = zip(*lookups, strict=True)
        return ColourLookup(np.vstack(points), np.hstack(labels), np.hstack(is_undithered), axes[0])

    def _look_up(self, codes: ndarray) -> ColourLookup:
        """Convert colours, and find each one's nearest entry. Nothing solid becomes transparent."""
        colours = table_of(codes)
        points = self.space.to_points(colours)
        labels = nearest(Points(points), self._centres, IDENTITY_FRAME).astype(np.uint8)
        is_undithered = np.isin(codes, self._undithered, kind="sort")
        if self._has_transparent:
            (cleared,) = (labels == 0).nonzero()
            solid = cleared[colours[cleared, 3] >= NEARLY_OPAQUE]
            if len(solid):
                visible_centres = self._centres[1:]
                labels[solid] = 1 + nearest(Points(points[solid]), visible_centres, IDENTITY_FRAME)
            labels[codes == 0] = 0
            is_undithered |= labels == 0  # Or a shadow would end in a fringe of dots.
        return ColourLookup(points, labels, is_undithered, tuple(range(points.shape[1])))

    @cached_property
    def _centres(self) -> ndarray:
        """The table's entries, as points."""
        centres = self.space.to_points(self.table)
        if self._has_transparent and not self.space.has_alpha:
            centres[0] = FAR_AWAY
        return centres

    @cached_property
    def _squared_distances(self) -> ndarray:
        """Those between each two entries, and infinity from an entry to itself."""
        squares = np.sum([(axis[:, None] - axis) ** 2 for axis in self._centres.T], axis=0)
        np.fill_diagonal(squares, np.inf)
        return squares

    @cached_property
    def _neighbours(self) -> Neighbours:
        """Each entry's nearest entries. Transparency is not among those of a solid one."""
        entries = np.arange(len(self.table))[:, None]
        others = np.argsort(self._squared_distances, axis=1)
        nearest_two = self._squared_distances[entries, others[:, :2]]
        is_colour = nearest_two < FAR_AWAY**2
        means = np.where(is_colour, nearest_two, 0).sum(axis=1) / is_colour.sum(axis=1).clip(1)
        gaps = np.sqrt(means).clip(1e-3).astype(np.float32)

        labels = np.hstack([entries, others.take(range(GROUP - 1), axis=1, mode="clip")])
        alpha = self.table[:, 3]
        is_hole = (alpha[entries] >= NEARLY_OPAQUE) & (alpha[labels] == 0)
        labels = np.where(is_hole, entries, labels).astype(np.int32)
        return Neighbours(np.ascontiguousarray(self._centres[labels].swapaxes(1, 2)), labels, gaps)

    @cached_property
    def _dithering(self) -> Dithering:
        # However few the entries are, the closest two can be mixed in any proportion.
        max_error = max(MAX_CARRIED_ERROR, math.sqrt(self._squared_distances.min()) / 2)
        if self._allows_far_dots:
            max_error = math.inf
        return Dithering(*self._strengths, HALVING_ROUGHNESS, max_error, self._run_bonus)
