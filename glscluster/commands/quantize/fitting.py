"""Fitting a palette for the eye: flat colours stay exact, and no colour is left far from all."""

from functools import cached_property

import numpy as np
from numpy import ndarray

from glscluster.commands.quantize.colours import Colours, ViewingSpace, as_rgba, codes_of
from glscluster.commands.quantize.dithering import Ditherer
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

MIN_KEPT_FLAT_SHARE = 0.01  # A flat colour on this share of the pixels is kept exactly,
MAX_FLAT_ENTRIES = 0.5  # in up to this share of the palette.
ICON_TRANSLUCENT_SHARE = 0.01  # Icons and logos have this share of translucent pixels,
MAX_ICON_DITHER = 0.65  # and noise shows more in them.
MIN_DRAWING_FLAT_SHARE = 0.2  # Charts and screenshots have this share of flat pixels.
# Their colours' counts differ vastly. With the counts to this power, rare ones are served better.
DRAWING_WEIGHT_EXPONENT = 0.75
# With many colours the last per cent of error cannot be seen, so these limit evaluations times k.
SEARCH_WORK = {"fast": 4000, "normal": 8000}
MAX_EVALUATIONS = 250
# Least squared error gives up rare colours, such as those of text. So a colour whose error stands
# out gains weight, and the search runs again. An error stands out above this many levels,
VISIBLE_ERROR = 16.0
OUTSTANDING_ERROR = 2.0  # and this many times the usual one.
GREY_ERROR_FACTOR = 1.5  # In a drawing, since a tint shows most in grey text and lines.
MAX_GREY_SPREAD = 8  # Between the channels of such a colour.
MAX_DRAWING_SEARCHES = 3
MAX_EXTRA_WEIGHT = 30.0
MIN_OUTSTANDING_SHARE = 0.1  # Of all the error. With less, no second search is worth its time.


class PaletteFitter:
    """Colours that are ready to be given palettes of any size.

    Parameters
    ----------
    colours
        Those of an image, an animation or several files.
    options
        What the user asked for.
    """

    def __init__(self, colours: Colours, options: QuantizingOptions) -> None:
        self.colours = colours
        self.options = options
        kept = b"".join(bytes.fromhex(code.ljust(8, "f")) for code in options.keep)
        self._kept = [code for code in np.frombuffer(kept, "<u4").tolist() if code >> 24]
        self._is_icon = colours.translucent > ICON_TRANSLUCENT_SHARE * colours.points.total
        self.is_drawing = colours.flat.total() > MIN_DRAWING_FLAT_SHARE * colours.points.total
        # Over an unknown background, plain differences are the safest guess at what shows. They
        # also keep grey text grey, where Oklab would trade hue for lightness.
        is_plain = self._is_icon or self.is_drawing
        self._space_name = options.color_space or ("rgb" if is_plain else "oklab")

    @property
    def min_colours(self) -> int:
        """The entries that the palette cannot do without."""
        visible = max(len(self._kept), min(1, len(self.colours.points)))
        return visible + self.colours.has_transparent

    def holds_all(self, entries: int) -> bool:
        """Return whether a palette of so many entries has every colour exactly."""
        room = entries - self.colours.has_transparent
        return len(self.colours.points) <= room and len(self._all_codes) <= room

    def fit(self, entries: int) -> ndarray:
        """Return a table of up to so many entries, from dark to light."""
        if entries < self.min_colours:
            raise InputError(
                f"transparency takes one colour, so k must be at least {self.min_colours}"
            )
        if self.holds_all(entries):
            codes = self._all_codes
        else:
            codes = self._search(entries - self.colours.has_transparent)
        table = _table_of(codes)
        table = table[darkest_first(table, has_alpha=True)]
        return np.insert(table, 0, 0, axis=0) if self.colours.has_transparent else table

    def ordered_by_use(self, table: ndarray) -> ndarray:
        """Return a table with its commonest colours first, so that most frames need few bits."""
        if not len(self.colours.points):
            return table
        first = int(table[0, 3] == 0)
        labels = self._errors(self._space.inward(table[first:]))[0]
        uses = np.bincount(labels, self._sample.all_weights(), len(table) - first)
        return np.vstack([table[:first], table[first:][np.argsort(-uses, kind="stable")]])

    def ditherer(
        self, table: ndarray, *, is_given: bool = False, amount: float | None = None
    ) -> Ditherer:
        """Return what labels these colours' pixels with a table, which the user may have given.

        An `amount` of dithering overrules that of the options.
        """
        return Ditherer(
            table,
            self._space_for(table),
            undithered=[*self.colours.flat_codes(), *self._kept],
            amount=self.options.dither if amount is None else amount,
            max_strength=MAX_ICON_DITHER if self._is_icon else 1.0,
            is_drawing=self.is_drawing,
            limits_reach=not is_given,
        )

    @cached_property
    def _all_codes(self) -> ndarray:
        return _union(codes_of(self.colours.points.rows), self._kept)

    def _space_for(self, table: ndarray) -> ViewingSpace:
        is_translucent = ((table[:, 3] > 0) & (table[:, 3] < 255)).any()
        has_alpha = bool(self.colours.translucent or is_translucent)
        return ViewingSpace(self._space_name, has_alpha=has_alpha)

    @cached_property
    def _space(self) -> ViewingSpace:
        return self._space_for(_table_of(self._kept))

    @cached_property
    def _effort(self) -> str:
        return "fast" if self.options.effort in SEARCH_WORK else "normal"

    @cached_property
    def _sample(self) -> Points:
        return self.colours.points.sample(sample_size(self._effort, MAX_CLUSTERS))

    @cached_property
    def _points(self) -> Points:
        """The sample, in the space."""
        weights = self._sample.all_weights()
        if self.is_drawing:
            weights = weights**DRAWING_WEIGHT_EXPONENT
        return Points(self._space.convert(self._sample.rows), weights, self._sample.codes)

    @cached_property
    def _cloud(self) -> Cloud:
        return Cloud.of(self._points)

    def _search(self, k: int) -> ndarray:
        """Return the codes of up to k visible colours."""
        flat = [n for n in self.colours.flat_codes(MIN_KEPT_FLAT_SHARE) if n not in self._kept]
        fixed = [*self._kept, *flat[: int(MAX_FLAT_ENTRIES * (k - len(self._kept)))]]
        free = k - len(fixed)
        if not free:
            return np.array(fixed, "<u4")
        # Where there is a transparent entry anyway, no centre is spent on what lies nearest to it.
        has_clear = self._space.has_alpha and self.colours.has_transparent
        pinned = self._space.inward(_table_of([*fixed, 0] if has_clear else fixed))
        work = SEARCH_WORK.get(self.options.effort)
        evaluations = None if work is None else min(work // k, MAX_EVALUATIONS)
        search = SearchOptions(effort=self._effort, seed=self.options.seed, evaluations=evaluations)

        def centres_for(cloud: Cloud) -> ndarray:
            box = cloud.bounds + [[-1], [1]]  # noqa: RUF005 - these are arrays.
            return find_centres(cloud.around(pinned), free, box, search).centres

        centres = centres_for(self._cloud)
        weights = self._points.all_weights()
        for _ in range(MAX_DRAWING_SEARCHES - 1 if self.is_drawing else 1):
            factors = self._factors_for_outliers(centres)
            if factors is None:
                break
            weights = weights * factors
            centres = centres_for(Cloud.of(Points(self._points.rows, weights, self._points.codes)))
        table = self._space.restore(centres[:free])
        if self._space.has_alpha:
            table[self._is_solid(centres)[:free] & (table[:, 3] >= NEARLY_OPAQUE), 3] = 255
        return self._filled(_union(codes_of(table), fixed), k)

    def _factors_for_outliers(self, centres: ndarray) -> ndarray | None:
        """Return how much weight each colour should gain, if much of the error stands out."""
        weights = self._points.all_weights()
        errors = self._errors(centres)[1]
        total = np.sum(weights * errors)
        usual = total / np.sum(weights[errors > 0]) if total else 0
        limit = max(VISIBLE_ERROR**2, OUTSTANDING_ERROR**2 * usual)
        if self.is_drawing:
            is_grey = np.ptp(self._sample.rows[:, :3], axis=1) <= MAX_GREY_SPREAD
            errors = np.where(is_grey, GREY_ERROR_FACTOR**2 * errors, errors)
        if np.sum((weights * errors)[errors > limit]) <= MIN_OUTSTANDING_SHARE * total:
            return None
        return (errors / limit).clip(1, MAX_EXTRA_WEIGHT)

    def _errors(self, centres: ndarray) -> tuple[ndarray, ndarray]:
        """Return the nearest of the centres to each point, and its squared distance."""
        if self._cloud.source is self._points:
            return self._cloud.nearest(centres)
        errors = np.empty(len(self._points))
        return nearest(self._points, centres, IDENTITY_FRAME, errors), errors

    def _is_solid(self, centres: ndarray) -> ndarray:
        """Return which clusters are mostly opaque. A soft edge must not make those translucent."""
        is_opaque = as_rgba(self._sample.rows)[:, 3] == 255
        votes = np.where(is_opaque, 1, -1) * self._points.all_weights()
        return np.bincount(self._errors(centres)[0], votes, len(centres)) > 0

    def _filled(self, codes: ndarray, k: int) -> ndarray:
        """Fill the entries that centres which round alike left free, with the worst served."""
        if len(codes) == k:
            return codes
        errors = self._errors(self._space.inward(_table_of(codes)))[1]
        worst = np.argsort(-errors * self._points.all_weights(), kind="stable")[: k - len(codes)]
        return _union(codes, codes_of(self._sample.rows[worst]))


def _table_of(codes: ndarray | list[int]) -> ndarray:
    """Return the (n, 4) colours of these codes."""
    return np.array(codes, "<u4").view(np.uint8).reshape(-1, 4)


def _union(codes: ndarray, others: ndarray | list[int]) -> ndarray:
    """Return the distinct codes among both. `np.union1d` would import `numpy.ma`, which is slow."""
    return np.array(sorted({*codes.tolist(), *map(int, others)}), "<u4")
