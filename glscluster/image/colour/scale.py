"""Which sample values are black and white."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.measures.formulas import PEAK

EIGHT_BIT, FLOAT = "8-bit", "float"
USUAL_FLOATS = ((0.0, 1.0), (0.0, 255.0))
OVERSHOOT = 0.25  # Of white: what a filter or a highlight may add at either end.


class Depth(NamedTuple):
    """What a file's type says of its samples."""

    white: int | None  # The largest integer; `None` for floats.
    is_colour: bool = False  # Red, green and blue, which a shift of black would tint.

    @classmethod
    def of(cls, dtype: np.dtype, *, is_colour: bool = False) -> "Depth":
        return cls(None if dtype.kind == "f" else int(np.iinfo(dtype).max), is_colour)

    @property
    def name(self) -> str:
        return FLOAT if self.white is None else f"{self.white.bit_length()}-bit"


class Extent(NamedTuple):
    """The values that samples take, less any strays."""

    low: float
    high: float
    bulk_low: float  # All but a handful of the pixels lie between these two.
    bulk_high: float
    is_whole: bool

    def joined(self, other: "Extent") -> "Extent":
        return Extent(
            min(self.low, other.low),
            max(self.high, other.high),
            min(self.bulk_low, other.bulk_low),
            max(self.bulk_high, other.bulk_high),
            self.is_whole and other.is_whole,
        )


@dataclass(frozen=True)
class Scale:
    depth: str = EIGHT_BIT  # Such as "16-bit", or "float".
    range: tuple[float, float] = (0.0, 255.0)  # The samples that measures take as 0 and 255.
    view: tuple[float, float] = (0.0, 255.0)  # The samples that are shown as black and white.

    @classmethod
    def of(cls, depth: Depth, extent: Extent, given: Sequence[float] | None = None) -> "Scale":
        if given is not None:
            return cls(depth.name, (given[0], given[1]), (given[0], given[1]))
        if depth.white is None:
            usual = _usual_floats(extent)
            return cls.stretched(depth, extent) if usual is None else cls(FLOAT, usual, usual)
        low, high = extent.low, extent.high
        full = view = (0.0, float(depth.white))
        # Data in a corner of its range, such as 12 bits in 16, would be shown as one shade.
        if low < 0:
            view = (low, max(high, 0.0))
        elif depth.white > PEAK and 0 < high <= depth.white / 4:
            view = (0.0, 2.0 ** int(high).bit_length() - 1)
        if depth.white > PEAK and not depth.is_colour and 0 < high - low < (view[1] - view[0]) / 16:
            view = (low, high)
        return cls(depth.name, full, view)

    @classmethod
    def stretched(cls, depth: Depth, extent: Extent) -> "Scale":
        """For floats in units of their own."""
        low, high = extent.low, extent.high
        from_zero = (min(low, 0.0), max(high, 0.0))
        used = (low, high) if low < high else from_zero
        return cls(FLOAT, used, from_zero if depth.is_colour else used)

    @property
    def is_plain(self) -> bool:
        """Whether samples are 0-255 levels just as they stand."""
        return self.range == self.view == (0, PEAK)

    @property
    def says_what_white_is(self) -> bool:
        """Whether black and white follow from a convention, not from the samples' own values."""
        return self.view in USUAL_FLOATS if self.depth == FLOAT else self.view == self.range

    @property
    def step(self) -> float:
        """One level of a picture, in the samples' units; 0 for those that are finer on purpose."""
        is_picture = self.depth == EIGHT_BIT or self.view in USUAL_FLOATS
        return (self.view[1] - self.view[0]) / PEAK if is_picture else 0.0

    def shown(self, samples: ndarray) -> ndarray:
        """As 0-255 sRGB, neither rounded nor clipped."""
        return samples if self.is_plain else rescaled(samples, self.view, (0, PEAK))

    def shown_bytes(self, samples: ndarray) -> ndarray:
        return as_bytes(self.shown(samples))


def _usual_floats(extent: Extent) -> tuple[float, float] | None:
    """0-1 or 0-255, if the samples are most likely meant so."""
    low, high = extent.bulk_low, extent.bulk_high
    if extent.is_whole and low >= 0 and 1 < high <= PEAK:
        return USUAL_FLOATS[1]
    for black, white in USUAL_FLOATS:
        fits = -OVERSHOOT * white <= low and high <= (1 + OVERSHOOT) * white
        if fits and (high > white / 16 or low == high == 0):
            return black, white
    return None


def as_bytes(levels: ndarray) -> ndarray:
    return levels if levels.dtype == np.uint8 else np.rint(levels).clip(0, PEAK).astype(np.uint8)


def rescaled(values: ndarray, source: Sequence[float], target: Sequence[float]) -> ndarray:
    result = np.subtract(values, source[0], dtype=float)
    result *= target[1] - target[0]
    result /= source[1] - source[0]
    result += target[0]
    return result


def packed(colours: ndarray) -> ndarray:
    """A number for each 0-255 colour, with or without alpha. Those that round alike share one."""
    rgba = np.zeros((len(colours), 4), np.uint8)
    rgba[:, : colours.shape[1]] = as_bytes(colours)
    return rgba.view(np.uint32).ravel()
