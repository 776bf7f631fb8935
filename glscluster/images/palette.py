"""A set of centres, with what is needed to label any image with them."""

import dataclasses
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy import ndarray

from glscluster.errors import InputError
from glscluster.files import printable
from glscluster.images.scale import FLOAT, ROUNDING, Scale, rescaled
from glscluster.images.spaces import Space


@dataclass(frozen=True, eq=False)
class Palette:
    """Numbered colours. Cluster n is the same colour in every image that a palette labels."""

    centers: ndarray  # (k, 3) sRGB, in the units of `scale`.
    scale: Scale = field(default_factory=Scale)
    color_space: str | None = None  # Where "nearest" is judged; `None` leaves that to the caller.
    names: Sequence[str] = ()
    reading: dict[str, Any] = field(default_factory=dict)  # The `bands` and `icc` of its images.
    origin: str | None = None  # The `id` of the palette that this one restates in other units.

    def __len__(self) -> int:
        return len(self.centers)

    def __repr__(self) -> str:
        return f"Palette({', '.join(self.hex[:8])}{', ...' * (len(self) > 8)})"

    @property
    def space(self) -> Space:
        return Space(self.color_space or "rgb", self.scale)

    @cached_property
    def shown(self) -> ndarray:
        """The (k, 3) uint8 colours that pictures show."""
        return self.scale.shown_bytes(self.centers)

    @property
    def hex(self) -> list[str]:
        return ["#" + bytes(colour).hex() for colour in self.shown]

    @property
    def id(self) -> str:
        """Equal for palettes that label alike. The letter keeps it text in a spreadsheet."""
        content = repr((self.centers.tolist(), self.space.name, self.scale))
        return self.origin or "p" + hashlib.sha256(content.encode()).hexdigest()[:11]

    def name(self, index: int) -> str:
        return printable(self.names[index]) if self.names else ""

    def suited_to(self, scale: Scale, samples: ndarray, *, range_given: bool) -> "Palette":
        """The same colours in the units of an image with this scale and these samples."""
        if scale.depth == self.scale.depth and (not range_given or scale.range == self.scale.range):
            if scale.depth == FLOAT and not range_given:
                self._check_covers(float(samples.min()), float(samples.max()))
            return self
        if not range_given and not (scale.says_what_white_is and self.scale.says_what_white_is):
            raise InputError(
                f"it is {scale.depth} and the palette {self.scale.depth}, and their scales may "
                "differ; give the image's black and white with --range, such as "
                f"{scale.view[0]:g},{scale.view[1]:g}"
            )
        centers = rescaled(self.centers, self.scale.view, scale.view)
        return dataclasses.replace(self, centers=centers, scale=scale, origin=self.id)

    def _check_covers(self, low: float, high: float) -> None:
        """Floats in other units would all fall into one cluster."""
        black, white = self.scale.range
        slack, reach = ROUNDING * (white - black), 10 * (white - black)
        if (
            high < black - slack
            or low > white + slack
            or low < black - reach
            or high > white + reach
        ):
            raise InputError(
                f"its samples run from {low:g} to {high:g}, and the palette's from {black:g} to "
                f"{white:g}; give the image's black and white with --range"
            )


def rgba_table(shown: ndarray) -> ndarray:
    """(n, 3) uint8 colours made opaque, and a last, transparent row for excluded pixels."""
    return np.vstack([np.insert(shown, 3, 255, axis=1), np.zeros(4, np.uint8)])


def darkest_first(centres: ndarray) -> ndarray:
    """The rows in order of Rec. 601 luma."""
    red, green, blue = centres.T
    return centres[np.lexsort((blue, red, 299 * red + 587 * green + 114 * blue))]
