"""What an image's sample values mean."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy import ndarray

from glscluster.measures import PEAK

EIGHT_BIT, FLOAT = "8-bit", "float"
ROUNDING = 1e-4  # Floats this little outside 0-1 count as within it.


@dataclass(frozen=True)
class Scale:
    depth: str = EIGHT_BIT  # Such as "16-bit", or "float".
    range: tuple[float, float] = (0.0, 255.0)  # The samples that measures take as 0 and 255.
    view: tuple[float, float] = (0.0, 255.0)  # The samples that are shown as black and white.

    @classmethod
    def of(cls, bits: int | None, samples: ndarray, given: Sequence[float] | None) -> "Scale":
        """The scale of integers of this many bits or, with `None`, of floats."""
        depth = FLOAT if bits is None else f"{bits}-bit"
        if given is not None:
            return cls(depth, (given[0], given[1]), (given[0], given[1]))
        if depth == EIGHT_BIT:
            return cls()
        low, high = float(samples.min()), float(samples.max())
        if bits is None and not -ROUNDING <= low <= high <= 1 + ROUNDING:
            used = (low, high) if low < high else (min(low, 0.0), max(high, 0.0))
            # A photograph cast to floats, or overshooting after a filter, keeps its colours.
            for white in (1.0, 255.0):
                if -white / 4 < low < high - white / 4 < white:
                    return cls(depth, used, (0.0, white))
            return cls(depth, used, used)

        full = view = (0.0, 1.0 if bits is None else 2.0**bits - 1)
        # Data in a corner of its range, such as 12 bits in 16, would be shown as black.
        if low < 0 and bits is not None:
            view = (low, max(high, 0.0))
        elif 0 < high <= full[1] / 4:
            view = (0.0, high if bits is None else 2.0 ** int(high).bit_length() - 1)
        return cls(depth, full, view)

    @property
    def is_plain(self) -> bool:
        """Whether samples are 0-255 levels just as they stand."""
        return self == _PLAIN

    @property
    def says_what_white_is(self) -> bool:
        """Whether black and white follow from the type of the samples, not from their values."""
        return self.view == self.range and (self.depth != FLOAT or self.range == (0, 1))

    def levels(self, samples: ndarray) -> ndarray:
        """On the measures' 0-255 scale."""
        return samples if self.is_plain else rescaled(samples, self.range, (0, PEAK))

    def shown(self, samples: ndarray) -> ndarray:
        """As 0-255 sRGB, neither rounded nor clipped."""
        return samples if self.is_plain else rescaled(samples, self.view, (0, PEAK))

    def shown_bytes(self, samples: ndarray) -> ndarray:
        if self.is_plain and samples.dtype == np.uint8:
            return samples
        return np.rint(self.shown(samples)).clip(0, PEAK).astype(np.uint8)


_PLAIN = Scale()


def rescaled(values: ndarray, source: Sequence[float], target: Sequence[float]) -> ndarray:
    result = np.subtract(values, source[0], dtype=float)
    result *= target[1] - target[0]
    result /= source[1] - source[0]
    result += target[0]
    return result
