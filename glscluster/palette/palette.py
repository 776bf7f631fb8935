"""A set of centres, with what is needed to label any image with them and to show the result."""

import dataclasses
import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy import ndarray

from glscluster.errors import InputError, printable
from glscluster.image.colour.scale import Scale, as_bytes, rescaled
from glscluster.image.colour.spaces import Space
from glscluster.measures.formulas import PEAK

LUMA = np.array([299, 587, 114])  # Rec. 601, in thousandths.


@dataclass(frozen=True, eq=False)
class Palette:
    """Numbered centres. Cluster n is the same thing in every image that a palette labels."""

    centers: ndarray  # (k, 3) sRGB or (k, bands), in the units of `scale`.
    scale: Scale = field(default_factory=Scale)
    color_space: str | None = None  # Where "nearest" is judged; `None` leaves that to the caller.
    names: Sequence[str] = ()
    reading: Mapping[str, Any] = field(default_factory=dict)  # The `bands` and `icc` of its images.
    origin: str | None = None  # The `id` of the palette that this one restates in other units.
    alpha: ndarray | None = None  # Each centre's opacity from 0 to 255, unless all are opaque.
    colors: ndarray | None = None  # (k, 3) uint8, where the centres are not shown as themselves.

    def __len__(self) -> int:
        return len(self.centers)

    def __repr__(self) -> str:
        return f"Palette({', '.join(self.hex[:8])}{', ...' * (len(self) > 8)})"

    @classmethod
    def of_rows(cls, rows: ndarray, space: Space, **details: Any) -> "Palette":
        """The inverse of `rows`."""
        centers, alpha = (rows[:, :3], translucent(rows[:, 3])) if space.has_alpha else (rows, None)
        return cls(centers, space.scale, space.name, alpha=alpha, **details)

    def rows(self, *, with_alpha: bool) -> ndarray:
        """The centres as samples."""
        if not with_alpha:
            return np.asarray(self.centers, float)
        alpha = np.full(len(self), PEAK) if self.alpha is None else self.alpha
        return np.column_stack([self.centers, alpha]).astype(float)

    def space(self, *, with_alpha: bool = False) -> Space:
        return Space(self.color_space or "rgb", self.scale, has_alpha=with_alpha)

    @cached_property
    def shown(self) -> ndarray:
        """The (k, 3) uint8 colours that pictures show."""
        return self.scale.shown_bytes(self.centers) if self.colors is None else self.colors

    @cached_property
    def rgba(self) -> ndarray:
        """`shown` with alpha, and a last, transparent row for excluded pixels."""
        table = np.zeros((len(self) + 1, 4), np.uint8)
        table[:-1, :3], table[:-1, 3] = (
            self.shown,
            PEAK if self.alpha is None else as_bytes(self.alpha),
        )
        return table

    @property
    def hex(self) -> list[str]:
        return ["#" + bytes(colour).hex() for colour in self.shown]

    @property
    def id(self) -> str:
        """Equal for palettes that label alike. The letter keeps it text in a spreadsheet."""
        content: tuple[Any, ...] = self.centers.tolist(), self.color_space or "rgb", self.scale
        content += () if self.alpha is None else (self.alpha.tolist(),)
        return self.origin or "p" + hashlib.sha256(repr(content).encode()).hexdigest()[:11]

    def name(self, index: int) -> str:
        return printable(self.names[index]) if self.names else ""

    def suited_to(self, scale: Scale, width: int, *, range_given: bool) -> "Palette":
        """The same centres in the units of an image with this scale and this many bands."""
        if width != self.centers.shape[1]:
            own, its = (describe_width(each) for each in (self.centers.shape[1], width))
            raise InputError(f"it has {its} and the palette {own}; choose the same with `bands=`")
        if not needs_rescaling(self.scale, scale, range_given=range_given):
            return self
        centers = rescaled(self.centers, self.scale.view, scale.view)
        return dataclasses.replace(self, centers=centers, scale=scale, origin=self.id)


def needs_rescaling(fitted: Scale, scale: Scale, *, range_given: bool) -> bool:
    """Whether an image is in other units than a fit. Where nothing says so, it is not."""
    if range_given or (scale.says_what_white_is and fitted.says_what_white_is):
        return scale.view != fitted.view
    if scale.depth != fitted.depth:
        black, white = scale.view
        raise InputError(
            f"it is {scale.depth} and the fit {fitted.depth}, and their scales may differ; give "
            f"the image's black and white with `range=`, such as {black:g},{white:g}"
        )
    return False


def translucent(alpha: ndarray) -> ndarray | None:
    """As a palette's `alpha`."""
    return None if (alpha == PEAK).all() else alpha


def describe_width(width: int) -> str:
    return f"{width} bands" if width > 3 else "up to 3 bands"


def darkest_first(centres: ndarray, *, has_alpha: bool = False) -> ndarray:
    """The order of the rows by Rec. 601 luma or, past three bands, by their sum."""
    colours = centres[:, :3] if has_alpha else centres
    brightness = (colours * LUMA if colours.shape[1] == 3 else colours).sum(axis=1)
    return np.lexsort((centres[:, -1], centres[:, 0], brightness))
