"""The colours of pixels: counted, pooled over frames or files, and placed for the eye.

Pixels are (height, width, 3 or 4) uint8, with transparent ones all 0. A *code* is an RGBA colour
as one uint32. A *table* is a palette as (n, 4) uint8, with any transparent entry first.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
from numpy import ndarray

from glscluster.commands.quantize.kernels import count_opacities, premultiply
from glscluster.core.counting import Counted, count
from glscluster.core.points import Frame, Points, for_kernels, spread_over
from glscluster.image.colour.scale import Scale, as_bytes
from glscluster.image.colour.spaces import Space
from glscluster.palette.pooling import merged

MAX_TRANSLUCENT_POINTS = 1 << 15  # Of more than twice as many, a sample is kept.
MAX_UNMERGED_POINTS = 1 << 19
FLAT_SAMPLE_SIZE = 8000
FLAT_REACH = 4  # A flat pixel equals those next to it, and those this far away.
MIN_FLAT_SHARE = 0.0008
FLAT_PEAK_RATIO = 3  # A flat colour has this many times the pixels of any other
FLAT_PEAK_LEVELS = 6  # within this many levels.


def as_rgba(colours: ndarray) -> ndarray:
    """Return contiguous uint8 RGBA for colours of any shape, which may have no alpha."""
    if colours.shape[-1] == 4:
        return np.ascontiguousarray(colours)
    return _with_channels(colours, 4)


def codes_of(colours: ndarray) -> ndarray:
    """Return each uint8 RGB or RGBA colour as one number."""
    return as_rgba(colours).view("<u4")[..., 0]


def _with_channels(colours: ndarray, channels: int) -> ndarray:
    """Return a copy with an opaque alpha, or without alpha."""
    copy = np.full((*colours.shape[:-1], channels), 255, np.uint8)
    for channel in range(3):  # NumPy is slow to copy along a short axis.
        copy[..., channel] = colours[..., channel]
    return copy


@dataclass
class Colours:
    """What a palette is fitted to: the visible pixels of any number of frames and files.

    Attributes
    ----------
    points
        Distinct colours with their counts, or a sample if nearly all differ. They have a fourth
        column only if some are translucent.
    has_transparent
        Whether there are other pixels too.
    translucent
        How many pixels are.
    flat
        The pixels in flat areas, by the code of their colour.
    """

    points: Points
    has_transparent: bool = False
    translucent: int = 0
    flat: Counter[int] = field(default_factory=Counter)

    @classmethod
    def pooled(cls, parts: Iterable["Colours"]) -> "Colours":
        """Add up any number of `parts`, in bounded memory."""
        pool = cls(Points(np.empty((0, 3), np.uint8), np.empty(0)))
        waiting: list[Points] = []
        for part in parts:
            pool.has_transparent |= part.has_transparent
            pool.translucent += part.translucent
            pool.flat.update(part.flat)
            waiting.append(part.points)
            if sum(map(len, waiting)) > max(MAX_UNMERGED_POINTS, len(pool.points)):
                pool._merge(waiting)
                waiting = []
        pool._merge(waiting)
        return pool

    def flat_codes(self, min_share: float = MIN_FLAT_SHARE) -> list[int]:
        """Return the flat colours on this share of the pixels or more, largest first."""
        min_pixels = min_share * self.points.total
        return [code for code, pixels in self.flat.most_common() if pixels >= min_pixels]

    def _merge(self, others: list[Points]) -> None:
        """Add these points to its own."""
        parts = [part for part in (self.points, *others) if len(part)]
        if self.translucent:
            parts = [Points(as_rgba(part.rows), part.weights) for part in parts]
        if parts:
            self.points = merged(parts).sample(4 * MAX_TRANSLUCENT_POINTS)


class CountedPixels:
    """Pixels, with each one's place among their distinct colours if those are not too many.

    Attributes
    ----------
    pixels
        As given.
    counted
        The colours. Where none is translucent they have three columns, and leave out transparency.
    """

    def __init__(self, pixels: ndarray) -> None:
        self.pixels = pixels
        rows = for_kernels(pixels.reshape(-1, pixels.shape[2]))
        self._transparent = 0
        self._translucent = 0
        if rows.shape[1] == 4:
            self._transparent, self._translucent = count_opacities(codes_of(rows))
        if self._transparent == len(rows):
            nothing = Points(np.empty((0, 3), np.uint8), np.empty(0))
            self.counted = Counted(nothing, np.zeros(len(rows), np.uint32))
        elif rows.shape[1] == 3 or self._translucent:
            self.counted = count(rows)
        else:
            visible = rows[:, 3] > 0 if self._transparent else None
            self.counted = count(_with_channels(rows, 3), visible)

    def colours(self) -> Colours:
        """Return what a palette is fitted to."""
        points = self.counted.points.sample(MAX_TRANSLUCENT_POINTS)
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
    own = codes_of(rows.take(y * width + x, axis=0))
    is_flat = own > 0
    for down, across in ((0, 1), (1, 0), (0, FLAT_REACH), (FLAT_REACH, 0)):
        others = np.minimum(y + down, height - 1) * width + np.minimum(x + across, width - 1)
        is_flat &= codes_of(rows.take(others, axis=0)) == own
    codes, counts = np.unique(own[is_flat], return_counts=True)
    seen = np.sort(own)
    totals = seen.searchsorted(codes, "right") - seen.searchsorted(codes)
    colours = codes.view(np.uint8).reshape(-1, 4).astype(np.int16)
    large = np.flatnonzero(counts >= MIN_FLAT_SHARE * np.count_nonzero(own))
    are_close = np.abs(colours[large, None] - colours).max(axis=2, initial=0) <= FLAT_PEAK_LEVELS
    rivals = (are_close & (FLAT_PEAK_RATIO * totals > totals[large, None])).sum(axis=1) - 1
    scale = height * width / len(own)
    return Counter({int(codes[n]): round(counts[n] * scale) for n in large[rivals < 2]})


class ViewingSpace(Frame):
    """From uint8 colours to float32 points whose distances say how unlike they look.

    With alpha, a point is the colour's offset from mid grey, and then a constant, both times the
    opacity. A squared distance is then the mean of those over black and over white.

    Parameters
    ----------
    name
        "rgb", "lab" or "oklab".
    has_alpha
        Whether any colour is translucent.
    """

    def __init__(self, name: str, *, has_alpha: bool) -> None:
        super().__init__()
        self.name = name
        self.has_alpha = has_alpha
        self._opaque = Space(name, Scale())
        self._grey = self._opaque.inward(np.full((1, 3), 255, np.uint8))[0].astype(np.float32) / 2

    def convert(self, rows: ndarray) -> ndarray:
        """Return the points of uint8 RGB or RGBA `rows`."""
        if not self.has_alpha:
            return np.ascontiguousarray(self._opaque.convert(rows[:, :3]), np.float32)
        rgba = for_kernels(as_rgba(rows).ravel())
        colours = rgba
        if self.name != "rgb":
            colours = np.empty((len(rows), 4), np.float32)
            colours[:, :3] = self._opaque.convert(rows[:, :3])
        points = np.empty((len(rows), 4), np.float32)
        premultiply(colours.ravel(), rgba, self._grey, points.ravel())
        return points

    def restore(self, converted: ndarray) -> ndarray:
        """Return the uint8 RGBA colours nearest to these points. None is quite transparent."""
        if not self.has_alpha:
            return as_rgba(as_bytes(self._opaque.restore(converted)))
        alpha = np.rint(converted[:, 3:] * 255 / np.linalg.norm(self._grey)).clip(1, 255)
        colours = self._opaque.restore(converted[:, :3] * 255 / alpha + self._grey)
        return as_bytes(np.hstack([colours, alpha]))
