"""Bringing an image down to a few colours, for the eye."""

import dataclasses
from functools import cached_property

import numpy as np
from numpy import ndarray

from glscluster.commands.quantize.dithering import dithered, flat_colours
from glscluster.commands.quantize.options import QuantizingOptions
from glscluster.core.labelling import nearest
from glscluster.core.points import AS_GIVEN, Points
from glscluster.errors import InputError
from glscluster.image.colour.scale import Scale, packed
from glscluster.image.colour.spaces import Space
from glscluster.image.image import Image
from glscluster.labels.label_map import Labelling, without_holes
from glscluster.labels.reading import classes_of
from glscluster.measures.formulas import PEAK
from glscluster.palette.fitting import TRANSPARENT, Fitter
from glscluster.palette.options import FittingOptions
from glscluster.palette.palette import Palette
from glscluster.palette.pooling import PixelSet
from glscluster.parallel.threads import thread_map

LARGE_FLAT = 0.01  # A flat colour on this share of the pixels is kept exactly,
FLAT_ENTRIES = 0.5  # in up to this share of the palette.
# Icons and logos have this share of translucent pixels, and noise shows more in them.
SOFT_SHARE, SOFT_DITHER = 0.01, 0.65
# With many colours the last per cent of error cannot be seen, so these limit evaluations times k.
SEARCH_WORK, MOST_EVALUATIONS = {"fast": 4000, "normal": 12_000}, 250


class Reducer:
    """An 8-bit image, ready to be given palettes of any size."""

    def __init__(self, image: Image, options: QuantizingOptions) -> None:
        self.image, self.options, has_alpha = image, options, image.layout.has_alpha
        points = image.points
        translucent = points.all_weights()[points.rows[:, 3] < PEAK].sum() if has_alpha else 0
        self._is_soft = translucent > SOFT_SHARE * points.total
        # Over an unknown background, plain differences are the safest guess at what shows.
        name = options.color_space or ("rgb" if self._is_soft else "oklab")
        self.space = Space(name, Scale(), has_alpha=has_alpha)
        self._flat, self._flat_shares = flat_colours(image.counted, image.shape)

    @property
    def fewest(self) -> int:
        """Entries that it cannot do without."""
        return max(1, len(self.options.keep)) + (self.image.excluded_pixels > 0)

    def reduced(self, entries: int) -> Labelling:
        return self.labelling(self._palette(entries))

    def _palette(self, entries: int) -> Palette:
        """Of whole levels. Transparency takes one of the entries."""
        image, options = self.image, self.options
        k = entries - (image.excluded_pixels > 0)
        if entries < self.fewest:
            raise InputError(f"transparency takes one colour, so k must be at least {self.fewest}")
        large = self._flat[(self._flat_shares >= LARGE_FLAT) & (len(image.points) > k)]
        flat = [bytes(row).hex() for row in image.points.rows[large]]
        keep = [*options.keep, *flat[: int(FLAT_ENTRIES * (k - len(options.keep)))]]
        work = SEARCH_WORK.get(options.effort)
        evaluations = work and min(work // k, MOST_EVALUATIONS)
        fitting = dataclasses.replace(self._fitting, k=k, keep=keep, evaluations=evaluations)
        fitted = self._fitter.fit(fitting).palette
        rows = fitted.rows(with_alpha=self.space.has_alpha)
        return Palette.of_rows(rows.round(), self.space)

    def labelling(self, palette: Palette, *, dithering: bool = True) -> Labelling:
        image, k, dither = self.image, len(palette), self.options.dither if dithering else 0
        centres = palette.rows(with_alpha=self.space.has_alpha)
        if self.space.has_alpha and image.excluded_pixels:
            centres = np.vstack([centres, TRANSPARENT])
        places = self.space.inward(centres)
        own = nearest(Points(self._points[:-1]), places, AS_GIVEN)
        if len(centres) > k:
            own = without_holes(image.points, own, centres[:k], self.space)
        is_alone = packed(image.points.rows) == packed(centres).take(own)
        if is_alone.all() or dither == 0 or len(centres) == 1:
            return Labelling.of_pixels(image, palette, image.paint(own, k % 256, np.uint8))
        # A palette's colour is left alone where it is flat or asked for, but not amid a gradient.
        is_alone &= np.isin(
            own, [n for n, code in enumerate(palette.hex) if code[1:] in self.options.keep]
        )
        is_alone[self._flat] = True
        own, is_alone = np.append(own, 0).astype(np.uint8), np.append(is_alone, True)
        most = SOFT_DITHER if self._is_soft else 1.0
        labels = dithered(
            classes_of(image).numbers, self._points, own, is_alone, places, dither, most
        )
        return Labelling.of_pixels(image, palette, labels)

    @cached_property
    def _fitting(self) -> FittingOptions:
        effort = "fast" if self.options.effort in SEARCH_WORK else "normal"
        return FittingOptions(color_space=self.space.name, effort=effort, seed=self.options.seed)

    @cached_property
    def _fitter(self) -> Fitter:
        return Fitter(PixelSet.of(self.image, surveyed=False, with_strays=True), self._fitting)

    @cached_property
    def _points(self) -> ndarray:
        """In the space, with a last row for excluded pixels."""
        rows = self.image.points.rows
        points = np.zeros((len(rows) + 1, 6 if self.space.has_alpha else 3), np.float32)

        def convert(part: slice) -> None:
            points[part] = self.space.convert(rows[part])  # 8-bit levels need no shift or scale.

        thread_map(convert, self.image.points.chunks())
        return points
