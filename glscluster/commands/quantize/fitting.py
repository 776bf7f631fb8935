"""Fitting a palette for the eye: flat colours stay exact, and no colour is left far from all."""

from functools import cached_property

import numpy as np
from numpy import ndarray

from glscluster.commands.quantize.colours import Colours, ViewingSpace, as_rgba, codes_of, table_of
from glscluster.commands.quantize.dithering import DRAWING_RUN_BONUS, Ditherer, strengths_for
from glscluster.commands.quantize.options import QuantizingOptions
from glscluster.core.budget import sample_size
from glscluster.core.cloud import Cloud
from glscluster.core.labelling import nearest
from glscluster.core.method import find_centres
from glscluster.core.options import SearchOptions
from glscluster.core.points import IDENTITY_FRAME, Points
from glscluster.errors import InputError
from glscluster.options import MAX_CLUSTERS
from glscluster.palette.palette import NEARLY_OPAQUE, darkest_first

MIN_PINNED_FLAT_SHARE = 0.01  # A flat colour on this share of the pixels is kept exactly,
MAX_FLAT_ENTRY_SHARE = 0.5  # in up to this share of the palette.
# Dithering can mix a lightness that the palette lacks, but not a hue. So hues count for more in
# the fit. Dots are still chosen in plain Oklab, since those of another lightness show as grain.
OKLAB_CHROMA_WEIGHT = 1.6
# A drawing's counts of colours differ vastly. Taken to this power, they serve rare ones better.
DRAWING_WEIGHT_EXPONENT = 0.75

# With many colours the last per cent of error cannot be seen, so these limit evaluations times k.
SEARCH_WORK = {"fast": 4000, "normal": 8000}
MAX_EVALUATIONS = 250

# Least squared error gives up rare colours, such as those of text. So outliers gain weight, and
# the search runs again.
MIN_OUTLIER_ERROR = 16.0  # An outlier is this many levels from its centre,
MIN_OUTLIER_RATIO = 2.0  # and this many times the root mean square error.
MIN_OUTLIER_ERROR_SHARE = 0.1  # With less of all the error, they are not worth another search.
MAX_OUTLIER_WEIGHT = 30.0
MAX_DRAWING_REFITS = 2  # Other images get one.
GREY_ERROR_FACTOR = 1.5  # In a drawing, since a tint shows most in grey text and lines.
MAX_GREY_SPREAD = 8  # Between the channels of such a colour.


class PaletteFitter:
    """Fits palettes of any size to the `colours` of an image, an animation or several files."""

    def __init__(self, colours: Colours, options: QuantizingOptions) -> None:
        self.colours = colours
        self.options = options
        kept = b"".join(bytes.fromhex(colour.ljust(8, "f")) for colour in options.keep)
        self._kept = [code for code in np.frombuffer(kept, "<u4").tolist() if code >> 24]
        # Over an unknown background, plain differences are the safest guess at what shows. They
        # also keep grey text grey, where Oklab would trade hue for lightness.
        default_space = "rgb" if colours.is_icon or colours.is_drawing else "oklab"
        name = options.color_space or default_space
        self._space = ViewingSpace(
            name,
            has_alpha=self._needs_alpha(table_of(self._kept)),
            chroma_weight=OKLAB_CHROMA_WEIGHT if name == "oklab" else 1.0,
        )
        self._effort = "normal" if options.effort == "best" else "fast"  # The core's.

    @property
    def min_colours(self) -> int:
        """The number of entries that the palette cannot do without."""
        visible = max(len(self._kept), min(1, len(self.colours.points)))
        return visible + self.colours.has_transparent

    def is_exact_with(self, entries: int) -> bool:
        """Return whether a palette of so many entries has room for every colour."""
        room = entries - self.colours.has_transparent
        return len(self.colours.points) <= room and len(self._all_codes) <= room

    def fit(self, entries: int) -> ndarray:
        """Return a table of up to so many entries, from dark to light."""
        if entries < self.min_colours:
            raise InputError(
                f"transparency takes one colour, so k must be at least {self.min_colours}"
            )
        if self.is_exact_with(entries):
            table = table_of(self._all_codes)
        else:
            table = table_of(self._fit_visible(entries - self.colours.has_transparent))
        table = table[darkest_first(table, has_alpha=True)]
        return np.insert(table, 0, 0, axis=0) if self.colours.has_transparent else table

    def ordered_by_use(self, table: ndarray) -> ndarray:
        """Return a table with its commonest colours first, so that most frames need few bits."""
        if not len(self.colours.points):
            return table
        transparent, visible = np.split(table, [int(table[0, 3] == 0)])
        labels, _ = self._assign(self._space.to_points(visible))
        uses = np.bincount(labels, self._sample.all_weights(), len(visible))
        return np.vstack([transparent, visible[np.argsort(-uses, kind="stable")]])

    def ditherer(self, table: ndarray, amount: float | None, *, is_fitted: bool = True) -> Ditherer:
        """Return the `Ditherer` for these colours and a table, with this `amount` or its own."""
        return Ditherer(
            table,
            ViewingSpace(self._space.name, has_alpha=self._needs_alpha(table)),
            strengths_for(self.colours, amount),
            undithered=[*self.colours.flat_codes(), *self._kept],
            allows_far_dots=not is_fitted,
            run_bonus=DRAWING_RUN_BONUS if self.colours.is_drawing and amount is None else 0.0,
        )

    def _needs_alpha(self, table: ndarray) -> bool:
        """Return whether any of the colours, or any entry of `table`, is translucent."""
        return bool(self.colours.translucent_pixels or (table[:, 3] % 255).any())

    @cached_property
    def _all_codes(self) -> ndarray:
        return _union(codes_of(self.colours.points.rows), self._kept)

    @cached_property
    def _sample(self) -> Points:
        """The colours that the search sees."""
        return self.colours.points.sample(sample_size(self._effort, MAX_CLUSTERS))

    @cached_property
    def _points(self) -> Points:
        """The sample, in the colour space."""
        weights = self._sample.all_weights()
        if self.colours.is_drawing:
            weights = weights**DRAWING_WEIGHT_EXPONENT
        return Points(self._space.to_points(self._sample.rows), weights, self._sample.codes)

    @cached_property
    def _cloud(self) -> Cloud:
        return Cloud.of(self._points)

    def _fit_visible(self, k: int) -> ndarray:
        """Return the codes of up to k visible colours: the kept, the flat, and fitted ones."""
        flat = self.colours.flat_codes(MIN_PINNED_FLAT_SHARE)
        flat = [code for code in flat if code not in self._kept]
        pinned = [*self._kept, *flat[: int(MAX_FLAT_ENTRY_SHARE * (k - len(self._kept)))]]
        free = k - len(pinned)
        if not free:
            return np.array(pinned, "<u4")
        # Where there is a transparent entry anyway, no centre is spent on what lies nearest to it.
        transparent = [0] if self._space.has_alpha and self.colours.has_transparent else []
        centres = self._find_centres(free, self._space.to_points(table_of(pinned + transparent)))
        table = self._space.to_colours(centres[:free])
        if self._space.has_alpha:  # A soft edge must not make a solid area translucent.
            table[self._is_mostly_opaque(centres)[:free] & (table[:, 3] >= NEARLY_OPAQUE), 3] = 255
        return self._filled_up(_union(codes_of(table), pinned), k)

    def _find_centres(self, count: int, pinned: ndarray) -> ndarray:
        """Return `count` centres and then the `pinned` ones. Outliers gain weight in each refit."""
        work = SEARCH_WORK.get(self.options.effort)
        evaluations = None if work is None else min(work // count, MAX_EVALUATIONS)
        search = SearchOptions(effort=self._effort, seed=self.options.seed, evaluations=evaluations)
        box = np.add(self._cloud.bounds, [[-1], [1]])
        centres = find_centres(self._cloud.around(pinned), count, box, search).centres
        weights = self._points.all_weights()
        for _ in range(MAX_DRAWING_REFITS if self.colours.is_drawing else 1):
            factors = self._outlier_weights(centres)
            if factors is None:
                break
            weights = weights * factors
            cloud = Cloud.of(Points(self._points.rows, weights, self._points.codes))
            centres = find_centres(cloud.around(pinned), count, box, search).centres
        return centres

    def _outlier_weights(self, centres: ndarray) -> ndarray | None:
        """Return a factor for each colour's weight, or `None` if outliers have little error."""
        weights = self._points.all_weights()
        _, errors = self._assign(centres)
        total = np.sum(weights * errors)
        mean = total / np.sum(weights[errors > 0]) if total else 0
        limit = max(MIN_OUTLIER_ERROR**2, MIN_OUTLIER_RATIO**2 * mean)
        if self.colours.is_drawing:
            is_grey = np.ptp(self._sample.rows[:, :3], axis=1) <= MAX_GREY_SPREAD
            errors = np.where(is_grey, GREY_ERROR_FACTOR**2 * errors, errors)
        if np.sum((weights * errors)[errors > limit]) <= MIN_OUTLIER_ERROR_SHARE * total:
            return None
        return (errors / limit).clip(1, MAX_OUTLIER_WEIGHT)

    def _assign(self, centres: ndarray) -> tuple[ndarray, ndarray]:
        """Return the nearest of the centres to each point, and its squared distance."""
        errors = np.empty(len(self._points))
        return nearest(self._points, centres, IDENTITY_FRAME, errors), errors

    def _is_mostly_opaque(self, centres: ndarray) -> ndarray:
        """Return, for each centre, whether most of its pixels are opaque."""
        labels, _ = self._assign(centres)
        is_opaque = as_rgba(self._sample.rows)[:, 3] == 255
        votes = np.where(is_opaque, 1, -1) * self._points.all_weights()
        return np.bincount(labels, votes, len(centres)) > 0

    def _filled_up(self, codes: ndarray, k: int) -> ndarray:
        """Bring `codes` up to k with the colours of most error. Centres may have rounded alike."""
        if len(codes) == k:
            return codes
        _, errors = self._assign(self._space.to_points(table_of(codes)))
        worst = np.argsort(-errors * self._points.all_weights(), kind="stable")[: k - len(codes)]
        return _union(codes, codes_of(self._sample.rows[worst]))


def _union(codes: ndarray, others: ndarray | list[int]) -> ndarray:
    """Return the distinct codes among both. `np.union1d` would import `numpy.ma`, which is slow."""
    return np.array(sorted({*codes.tolist(), *map(int, others)}), "<u4")
