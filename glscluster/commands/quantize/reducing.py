"""Bringing an image down to a few colours, for the eye."""

import dataclasses
from functools import cached_property

import numpy as np
from numpy import ndarray

from glscluster.commands.quantize.dithering import dithered, flat_colours
from glscluster.commands.quantize.options import QuantizingOptions
from glscluster.core.labelling import nearest
from glscluster.core.points import IDENTITY_FRAME, Points
from glscluster.errors import InputError
from glscluster.image.colour.scale import Scale, packed
from glscluster.image.colour.spaces import Space
from glscluster.image.image import Image
from glscluster.labels.assigning import without_holes
from glscluster.labels.label_map import PointLabels
from glscluster.measures.formulas import PEAK
from glscluster.palette.fitting import TRANSPARENT, Fitter
from glscluster.palette.options import FittingOptions
from glscluster.palette.palette import Palette
from glscluster.palette.pooling import PixelSet
from glscluster.parallel.threads import thread_map

MIN_FLAT_SHARE = 0.01  # A flat colour on this share of the pixels is kept exactly,
MAX_FLAT_ENTRIES = 0.5  # in up to this share of the palette.
ICON_TRANSLUCENT_SHARE = 0.01  # Icons and logos have this share of translucent pixels,
MAX_ICON_DITHER = 0.65  # and noise shows more in them.
# With many colours the last per cent of error cannot be seen, so these limit evaluations times k.
SEARCH_WORK = {"fast": 4000, "normal": 12_000}
MAX_EVALUATIONS = 250


class Reducer:
    """An 8-bit image, ready to be given palettes of any size."""

    def __init__(self, image: Image, options: QuantizingOptions) -> None:
        self.image = image
        self.options = options
        points = image.points
        has_alpha = image.layout.has_alpha
        translucent = points.all_weights()[points.rows[:, 3] < PEAK].sum() if has_alpha else 0
        self._is_icon = translucent > ICON_TRANSLUCENT_SHARE * points.total
        # Over an unknown background, plain differences are the safest guess at what shows.
        name = options.color_space or ("rgb" if self._is_icon else "oklab")
        self.space = Space(name, Scale(), has_alpha=has_alpha)
        self._flat, self._flat_shares = flat_colours(image.counted, image.shape)

    @property
    def min_colours(self) -> int:
        """The entries that the palette cannot do without."""
        return max(1, len(self.options.keep)) + (self.image.excluded_pixels > 0)

    def palette(self, entries: int) -> Palette:
        """Fit a palette of whole levels. Transparency takes one of its entries."""
        if entries < self.min_colours:
            raise InputError(
                f"transparency takes one colour, so k must be at least {self.min_colours}"
            )
        points = self.image.points
        k = entries - (self.image.excluded_pixels > 0)
        keep = list(self.options.keep)
        if len(points) > k:
            large = self._flat[self._flat_shares >= MIN_FLAT_SHARE]
            room = int(MAX_FLAT_ENTRIES * (k - len(keep)))
            keep += [bytes(row).hex() for row in points.rows[large[:room]]]
        work = SEARCH_WORK.get(self.options.effort)
        evaluations = None if work is None else min(work // k, MAX_EVALUATIONS)
        fitting = dataclasses.replace(self._fitting, k=k, keep=keep, evaluations=evaluations)
        rows = self._fitter.fit(fitting).palette.rows(with_alpha=self.space.has_alpha)
        return Palette.of_rows(rows.round(), self.space)

    def labels(self, palette: Palette, *, dithering: bool = True) -> PointLabels:
        """Give each pixel a colour of the palette: the nearest, or by error diffusion."""
        image = self.image
        k = len(palette)
        dither = self.options.dither if dithering else 0
        centres = palette.rows(with_alpha=self.space.has_alpha)
        if self.space.has_alpha and image.excluded_pixels:
            centres = np.vstack([centres, TRANSPARENT])
        places = self.space.inward(centres)
        closest = nearest(Points(self._points[:-1]), places, IDENTITY_FRAME)
        if len(centres) > k:
            closest = without_holes(image.points, closest, centres[:k], self.space)
        is_exact = packed(image.points.rows) == packed(centres).take(closest)
        if is_exact.all() or dither == 0 or len(centres) == 1:
            return PointLabels.of_pixels(image, k, image.paint(closest, k % 256, np.uint8))

        # A palette's colour is left alone where it is flat or asked for, but not amid a gradient.
        kept = [n for n, code in enumerate(palette.hex) if code[1:] in self.options.keep]
        is_left_alone = is_exact & np.isin(closest, kept)
        is_left_alone[self._flat] = True
        point_of_pixel = image.counted.places
        if point_of_pixel is None:
            point_of_pixel = np.arange(len(image.points), dtype=np.uint32)
        labels = dithered(
            point_of_pixel.reshape(image.shape),
            self._points,
            np.append(closest, 0).astype(np.uint8),
            np.append(is_left_alone, True),
            places,
            dither,
            MAX_ICON_DITHER if self._is_icon else 1.0,
        )
        return PointLabels.of_pixels(image, k, labels)

    @cached_property
    def _fitting(self) -> FittingOptions:
        effort = "fast" if self.options.effort in SEARCH_WORK else "normal"
        return FittingOptions(color_space=self.space.name, effort=effort, seed=self.options.seed)

    @cached_property
    def _fitter(self) -> Fitter:
        return Fitter(PixelSet.of(self.image, surveyed=False, with_outliers=True), self._fitting)

    @cached_property
    def _points(self) -> ndarray:
        """The image's colours in the space, with a last row for excluded pixels."""
        rows = self.image.points.rows
        points = np.zeros((len(rows) + 1, 6 if self.space.has_alpha else 3), np.float32)

        def convert(part: slice) -> None:
            points[part] = self.space.convert(rows[part])  # 8-bit levels need no shift or scale.

        thread_map(convert, self.image.points.chunks())
        return points
