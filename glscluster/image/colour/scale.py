"""Which sample values are black and white."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.measures.formulas import PEAK

EIGHT_BIT = "8-bit"
FLOAT = "float"
UNIT_RANGE = (0.0, 1.0)
BYTE_RANGE = (0.0, 255.0)
USUAL_FLOAT_RANGES = (UNIT_RANGE, BYTE_RANGE)
MAX_OVERSHOOT = 0.25  # As a share of white: what a filter or a highlight may add at either end.
MIN_USED_SHARE = 1 / 16  # Values that fill less of a range would be shown as one shade.


class Depth(NamedTuple):
    """What a file says of its samples, whatever values they take."""

    white: int | None  # The largest integer; `None` for floats.
    is_colour: bool = False  # They are red, green and blue, which a shift of black would tint.
    is_inverted: bool = False  # The lowest is shown as white.
    has_own_units: bool = False  # They are floats of a declared scale, such as kelvins.

    @classmethod
    def of(cls, dtype: np.dtype) -> "Depth":
        """Return the depth of samples that may fill their `dtype`."""
        return cls(None if dtype.kind == "f" else int(np.iinfo(dtype).max))

    @property
    def name(self) -> str:
        """Such as "16-bit", or "float"."""
        return FLOAT if self.white is None else f"{self.white.bit_length()}-bit"


class Extent(NamedTuple):
    """The values that samples take, not counting outliers."""

    low: float
    high: float
    bulk_low: float  # All but a handful of the pixels lie between this and the next.
    bulk_high: float
    is_whole: bool  # Whether they are whole numbers.

    def joined(self, other: "Extent") -> "Extent":
        """Return the extent of these samples and the `other`'s together."""
        return Extent(
            min(self.low, other.low),
            max(self.high, other.high),
            min(self.bulk_low, other.bulk_low),
            max(self.bulk_high, other.bulk_high),
            self.is_whole and other.is_whole,
        )


@dataclass(frozen=True)
class Scale:
    """The black and white of an image's samples, for measures and for pictures."""

    depth: str = EIGHT_BIT  # Such as "16-bit", or "float".
    range: tuple[float, float] = BYTE_RANGE  # The samples that measures take as 0 and 255.
    view: tuple[float, float] = BYTE_RANGE  # The samples that are shown as black and white.
    # A palette's id is a digest of this class's repr, and inversion changes no label.
    is_inverted: bool = field(default=False, repr=False)

    @classmethod
    def of(cls, depth: Depth, extent: Extent, given: Sequence[float] | None = None) -> "Scale":
        """Choose the scale of samples of this `depth` and `extent`, unless a range is `given`."""
        if given is not None:
            measured = view = (given[0], given[1])
        elif depth.white is not None:
            measured = (0.0, float(depth.white))
            view = _integer_view(depth.white, extent, is_colour=depth.is_colour)
        else:
            measured, view = _float_ranges(depth, extent)
        return cls(depth.name, measured, view, depth.is_inverted)

    @property
    def is_plain(self) -> bool:
        """Whether samples are 0-255 levels just as they stand."""
        return self.range == self.view == BYTE_RANGE and not self.is_inverted

    @property
    def has_known_range(self) -> bool:
        """Whether black and white follow from a convention, not from the samples' own values."""
        return self.view in USUAL_FLOAT_RANGES if self.depth == FLOAT else self.view == self.range

    @property
    def step(self) -> float:
        """One level of a picture, in the samples' units; 0 for those that are finer on purpose."""
        is_picture = self.depth == EIGHT_BIT or self.view in USUAL_FLOAT_RANGES
        return (self.view[1] - self.view[0]) / PEAK if is_picture else 0.0

    def shown(self, samples: ndarray) -> ndarray:
        """Return `samples` as 0-255 sRGB, neither rounded nor clipped."""
        return samples if self.is_plain else rescaled(samples, self.view, self._levels)

    def shown_bytes(self, samples: ndarray) -> ndarray:
        """Return `samples` as uint8 sRGB."""
        return as_bytes(self.shown(samples))

    def samples_shown_as(self, levels: ndarray) -> ndarray:
        """Return the samples that are shown as these 0-255 `levels`."""
        return rescaled(levels, self._levels, self.view)

    @property
    def _levels(self) -> tuple[int, int]:
        """The levels at which the two ends of `view` are shown."""
        return (PEAK, 0) if self.is_inverted else (0, PEAK)


def _integer_view(white: int, extent: Extent, *, is_colour: bool) -> tuple[float, float]:
    """Return the range to show: 0 to `white`, unless the values keep to a corner of that."""
    view = (0.0, float(white))
    is_deep = white > PEAK
    if extent.low < 0:
        view = (extent.low, max(extent.high, 0.0))
    elif is_deep and 0 < extent.high <= white / 4:  # Such as 12 bits in 16.
        view = (0.0, 2.0 ** int(extent.high).bit_length() - 1)
    is_narrow = 0 < extent.high - extent.low < MIN_USED_SHARE * (view[1] - view[0])
    if is_deep and is_narrow and not is_colour:
        return extent.low, extent.high
    return view


def _float_ranges(depth: Depth, extent: Extent) -> tuple[tuple[float, float], tuple[float, float]]:
    """Return the ranges to measure by and to show: 0-1, 0-255, or else the values' own."""
    usual = None if depth.has_own_units else _usual_float_range(extent)
    if usual:
        return usual, usual
    from_zero = (min(extent.low, 0.0), max(extent.high, 0.0))
    if from_zero == (0, 0):
        return UNIT_RANGE, UNIT_RANGE
    used = (extent.low, extent.high) if extent.low < extent.high else from_zero
    return used, from_zero if depth.is_colour else used


def _usual_float_range(extent: Extent) -> tuple[float, float] | None:
    """Return 0-1 or 0-255, if the samples are most likely meant so."""
    low = extent.bulk_low
    high = extent.bulk_high
    if extent.is_whole and low >= 0 and 1 < high <= PEAK:
        return BYTE_RANGE
    if low == high == 0:
        return UNIT_RANGE
    if -low > high / 2:  # Such as decibels. No overshoot is that large.
        return None
    for black, white in USUAL_FLOAT_RANGES:
        fits = -MAX_OVERSHOOT * white <= low and high <= (1 + MAX_OVERSHOOT) * white
        if fits and high > MIN_USED_SHARE * white:
            return black, white
    return None


def as_bytes(levels: ndarray) -> ndarray:
    """Return 0-255 `levels` rounded and clipped to uint8."""
    return levels if levels.dtype == np.uint8 else np.rint(levels).clip(0, PEAK).astype(np.uint8)


def rescaled(values: ndarray, source: Sequence[float], target: Sequence[float]) -> ndarray:
    """Return `values` mapped linearly, so that the ends of `source` become those of `target`."""
    result = np.subtract(values, source[0], dtype=float)
    result *= target[1] - target[0]
    result /= source[1] - source[0]
    result += target[0]
    return result


def packed(colours: ndarray) -> ndarray:
    """Return a number for each of the 0-255 RGB(A) `colours`, equal where they round alike."""
    rgba = np.zeros((len(colours), 4), np.uint8)
    rgba[:, : colours.shape[1]] = as_bytes(colours)
    return rgba.view(np.uint32).ravel()
