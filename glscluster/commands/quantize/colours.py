"""The colours of pixels: counted, pooled over frames or files, and converted to points.

Pixels are (height, width, 3 or 4) uint8, with transparent ones all 0. A *code* is an RGBA colour
as one uint32. A *table* is a palette as (n, 4) uint8, with any transparent entry first.
"""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.commands.quantize.kernels import count_opacities, premultiply
from glscluster.core.counting import Counted, count
from glscluster.core.points import Points, for_kernels, spread_over
from glscluster.image.colour.scale import Scale, as_bytes
from glscluster.image.colour.spaces import Space
from glscluster.palette.pooling import merged

TRANSLUCENT_SAMPLE_SIZE = 1 << 15  # Opaque colours are never sampled.
MAX_UNMERGED_POINTS = 1 << 19
NO_POINTS = Points(np.empty((0, 3), np.uint8), np.empty(0))

FLAT_SAMPLE_SIZE = 8000
FLAT_DISTANCE = 4  # A flat pixel equals those next to it, and those this far away.
MIN_FLAT_SHARE = 0.0008  # Of the pixels, for one colour.
FLAT_PEAK_RATIO = 3  # A flat colour has this many times the pixels of all others but one
FLAT_PEAK_LEVELS = 6  # within this many levels.

MIN_ICON_TRANSLUCENT_SHARE = 0.01
MIN_DRAWING_FLAT_SHARE = 0.2


def as_rgba(colours: ndarray) -> ndarray:
    """Return contiguous uint8 RGBA for colours of any shape, which may have no alpha."""
    if colours.shape[-1] == 4:
        return np.ascontiguousarray(colours)
    return _with_channels(colours, 4)


def codes_of(colours: ndarray) -> ndarray:
    """Return each uint8 RGB or RGBA colour as one number."""
    return as_rgba(colours).view("<u4")[..., 0]


def table_of(codes: ndarray | list[int]) -> ndarray:
    """Return the (n, 4) colours of these codes."""
    return np.asarray(codes, "<u4").view(np.uint8).reshape(-1, 4)


def with_alpha_cut(pixels: ndarray) -> ndarray:
    """Return the pixels transparent where they are under half opaque, and opaque elsewhere."""
    if pixels.shape[2] == 3:
        return pixels
    codes = codes_of(pixels)
    cut = np.where(codes >> 31, codes | np.uint32(0xFF000000), np.uint32(0))
    return cut.view(np.uint8).reshape(pixels.shape)


def _with_channels(colours: ndarray, channels: int) -> ndarray:
    """Return a copy with an opaque alpha, or without alpha."""
    copy = np.full((*colours.shape[:-1], channels), 255, np.uint8)
    for channel in range(3):  # NumPy is slow to copy along a short axis.
        copy[..., channel] = colours[..., channel]
    return copy


class Colours(NamedTuple):
    """What a palette is fitted to: the visible pixels of any number of frames and files."""

    points: Points  # Distinct colours with their counts, or a sample. RGBA if any is translucent.
    has_transparent: bool
    translucent_pixels: int
    flat_pixels: Counter[int]  # Those in flat areas, by the code of their colour.

    @classmethod
    def pooled(cls, parts: Iterable["Colours"]) -> "Colours":
        """Add up any number of `parts`, in bounded memory."""
        point_sets = [NO_POINTS]
        has_transparent = False
        translucent_pixels = 0
        flat_pixels: Counter[int] = Counter()
        for part in parts:
            point_sets.append(part.points)
            has_transparent |= part.has_transparent
            translucent_pixels += part.translucent_pixels
            flat_pixels.update(part.flat_pixels)
            if sum(map(len, point_sets[1:])) > max(MAX_UNMERGED_POINTS, len(point_sets[0])):
                point_sets = [_merged_points(point_sets)]
        return cls(_merged_points(point_sets), has_transparent, translucent_pixels, flat_pixels)

    @property
    def is_icon(self) -> bool:
        """Whether many pixels are translucent, as in icons and logos."""
        return self.translucent_pixels > MIN_ICON_TRANSLUCENT_SHARE * self.points.total

    @property
    def is_drawing(self) -> bool:
        """Whether many pixels lie in flat areas, as in charts and screenshots."""
        return self.flat_pixels.total() > MIN_DRAWING_FLAT_SHARE * self.points.total

    def flat_codes(self, min_share: float = MIN_FLAT_SHARE) -> list[int]:
        """Return the flat colours on this share of the pixels or more, largest first."""
        min_pixels = min_share * self.points.total
        return [code for code, pixels in self.flat_pixels.most_common() if pixels >= min_pixels]


def _merged_points(point_sets: list[Points]) -> Points:
    """Return several sets of colours as one, which is RGBA if any of them is."""
    point_sets = [each for each in point_sets if len(each)]
    if any(each.width == 4 for each in point_sets):
        point_sets = [Points(as_rgba(each.rows), each.weights) for each in point_sets]
    return merged(point_sets).sample(4 * TRANSLUCENT_SAMPLE_SIZE) if point_sets else NO_POINTS


class CountedPixels:
    """Pixels, with each one's place among their distinct colours if those are not too many.

    Where no pixel is translucent, the colours are RGB and leave out transparency.
    """

    def __init__(self, pixels: ndarray) -> None:
        self.pixels = pixels
        rows = for_kernels(pixels.reshape(-1, pixels.shape[2]))
        self._transparent = 0
        self._translucent = 0
        if rows.shape[1] == 4:
            self._transparent, self._translucent = count_opacities(codes_of(rows))
        if self._transparent == len(rows):
            self.counted = Counted(NO_POINTS, np.zeros(len(rows), np.uint32))
        elif rows.shape[1] == 3 or self._translucent:
            self.counted = count(rows)
        else:
            visible = rows[:, 3] > 0 if self._transparent else None
            self.counted = count(_with_channels(rows, 3), visible)

    def colours(self) -> Colours:
        """Return the visible colours, to fit a palette to."""
        points = self.counted.points.sample(TRANSLUCENT_SAMPLE_SIZE)
        if self._translucent and self._transparent:
            points = points.take(np.flatnonzero(points.rows[:, 3]))
        return Colours(points, self._transparent > 0, self._translucent, _flat_areas(self.pixels))


def _flat_areas(pixels: ndarray) -> Counter[int]:
    """Estimate the pixels of each colour that fills areas on its own, by its code.

    The levels of a gradient fill areas too, but each has others beside it that are as common.
    """
    height, width = pixels.shape[:2]
    y, x = np.divmod(spread_over(height * width, FLAT_SAMPLE_SIZE), width)
    rows = pixels.reshape(height * width, -1)
    sample = codes_of(rows.take(y * width + x, axis=0))
    is_flat = sample > 0
    for down, across in ((0, 1), (1, 0), (0, FLAT_DISTANCE), (FLAT_DISTANCE, 0)):
        others = np.minimum(y + down, height - 1) * width + np.minimum(x + across, width - 1)
        is_flat &= codes_of(rows.take(others, axis=0)) == sample
    codes, flat_counts = np.unique(sample[is_flat], return_counts=True)
    (large,) = (flat_counts >= MIN_FLAT_SHARE * np.count_nonzero(sample)).nonzero()

    sample.sort()
    counts = sample.searchsorted(codes, "right") - sample.searchsorted(codes)
    colours = table_of(codes).astype(np.int16)
    are_close = np.abs(colours[large, None] - colours).max(axis=2, initial=0) <= FLAT_PEAK_LEVELS
    rivals = (are_close & (FLAT_PEAK_RATIO * counts > counts[large, None])).sum(axis=1) - 1
    scale = height * width / len(sample)
    return Counter({int(codes[n]): round(flat_counts[n] * scale) for n in large[rivals <= 1]})


class ViewingSpace:
    """A colour space for uint8 RGB or RGBA: "rgb", "lab" or "oklab", in float32.

    If it `has_alpha`, a point is the colour's offset from mid grey, and then a constant, both times
    the opacity. A squared distance is then the mean of those over black and over white, in four
    axes where `Space` needs six. `chroma_weight` stretches the second and third axes.
    """

    def __init__(self, name: str, *, has_alpha: bool, chroma_weight: float = 1.0) -> None:
        self.name = name
        self.has_alpha = has_alpha
        self._opaque = Space(name, Scale())
        self._weights = np.array([1, chroma_weight, chroma_weight], np.float32)
        self._grey = self._opaque.inward(np.full((1, 3), 255, np.uint8))[0].astype(np.float32) / 2

    def to_points(self, colours: ndarray) -> ndarray:
        """Return the points of (n, 3 or 4) `colours`."""
        if self.has_alpha and self.name == "rgb":
            unmultiplied = for_kernels(as_rgba(colours).ravel())
        else:
            unmultiplied = np.zeros((len(colours), 3 + self.has_alpha), np.float32)
            converted = self._opaque.convert(colours[:, :3])
            for axis, weight in enumerate(self._weights):
                unmultiplied[:, axis] = converted[:, axis] * weight
            if not self.has_alpha:
                return unmultiplied
        points = np.empty((len(colours), 4), np.float32)
        rgba = for_kernels(as_rgba(colours).ravel())
        premultiply(unmultiplied.ravel(), rgba, self._grey, points.ravel())
        return points

    def to_colours(self, points: ndarray) -> ndarray:
        """Return the RGBA colours nearest to these points. None is quite transparent."""
        alpha = np.full((len(points), 1), 255)
        if self.has_alpha:
            alpha = np.rint(points[:, 3:] * 255 / np.linalg.norm(self._grey)).clip(1, 255)
            points = points[:, :3] * 255 / alpha + self._grey
        return as_bytes(np.hstack([self._opaque.restore(points / self._weights), alpha]))
