"""A set of centres, with what is needed to label any image with them and to show the result."""

import dataclasses
import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy import ndarray

from glscluster.errors import InputError, OptionError, printable
from glscluster.image.colour.scale import Scale, as_bytes, rescaled
from glscluster.image.colour.spaces import Space
from glscluster.measures.formulas import PEAK
from glscluster.palette.options import FittingOptions

LUMA = np.array([299, 587, 114])  # Rec. 601, in thousandths.
NEARLY_OPAQUE = 240  # A mostly opaque cluster with at least this alpha is made wholly opaque.
TRANSPARENT = np.zeros((1, 4))  # As a row of centres.


@dataclass(frozen=True, eq=False)
class Palette:
    """Numbered centres. Cluster n is the same thing in every image that a palette labels.

    Attributes
    ----------
    centers
        (k, 3) sRGB, or (k, bands), in the units of `scale`.
    scale
        The depth of those units, and which values are black and white.
    color_space
        Where "nearest" is judged; `None` leaves that to the caller.
    names
        One for each cluster, or none.
    reading
        The options, such as `bands`, with which images must be read to match it.
    origin
        The `id` of the palette that this one restates in other units.
    alpha
        Each centre's opacity from 0 to 255; `None` if all are opaque.
    colors
        (k, 3) uint8 colours for pictures; `None` if the centres are shown as themselves.
    """

    centers: ndarray
    scale: Scale = field(default_factory=Scale)
    color_space: str | None = None
    names: Sequence[str] = ()
    reading: Mapping[str, Any] = field(default_factory=dict)
    origin: str | None = None
    alpha: ndarray | None = None
    colors: ndarray | None = None

    def __len__(self) -> int:
        return len(self.centers)

    def __repr__(self) -> str:
        codes = self.hex if len(self) <= 8 else [*self.hex[:8], "..."]
        return f"Palette({', '.join(codes)})"

    @classmethod
    def of_rows(cls, rows: ndarray, space: Space, colors: ndarray | None = None) -> "Palette":
        """Make a palette of `rows` that were fitted in `space`, to be shown in any `colors`.

        They are laid out as an image's points, and so end in an opacity if the space has alpha.
        """
        if not space.has_alpha:
            return cls(rows, space.scale, space.name, colors=colors)
        alpha = translucent(rows[:, 3])
        return cls(rows[:, :3], space.scale, space.name, alpha=alpha, colors=colors)

    def rows(self, *, with_alpha: bool) -> ndarray:
        """Return the centres as an image's points, which end in an opacity if `with_alpha`."""
        if not with_alpha:
            return np.asarray(self.centers, float)
        alpha = np.full(len(self), PEAK) if self.alpha is None else self.alpha
        return np.column_stack([self.centers, alpha]).astype(float)

    def space(self, *, with_alpha: bool = False) -> Space:
        """Return the space in which "nearest" is judged, for points that may be `with_alpha`."""
        return Space(self.color_space or "rgb", self.scale, has_alpha=with_alpha)

    @cached_property
    def shown(self) -> ndarray:
        """The (k, 3) uint8 colours that pictures show."""
        return self.scale.shown_bytes(self.centers) if self.colors is None else self.colors

    @cached_property
    def rgba(self) -> ndarray:
        """`shown` with alpha, and a last, transparent row for excluded pixels."""
        table = np.zeros((len(self) + 1, 4), np.uint8)
        table[:-1, :3] = self.shown
        table[:-1, 3] = PEAK if self.alpha is None else as_bytes(self.alpha)
        return table

    @property
    def hex(self) -> list[str]:
        """The colours that pictures show, such as "#ff8800"."""
        return ["#" + bytes(colour).hex() for colour in self.shown]

    @property
    def id(self) -> str:
        """A digest, equal for palettes that label alike. Its "p" keeps it text in a spreadsheet."""
        content: tuple[Any, ...] = self.centers.tolist(), self.color_space or "rgb", self.scale
        if self.alpha is not None:
            content += (self.alpha.tolist(),)
        return self.origin or "p" + hashlib.sha256(repr(content).encode()).hexdigest()[:11]

    def name(self, index: int) -> str:
        """Return the name of the cluster with this `index`, or "" if it has none."""
        return printable(self.names[index]) if self.names else ""

    def rescaled_to_image(self, scale: Scale, width: int, *, range_given: bool) -> "Palette":
        """Return the same centres in the units of an image of this `scale`, which must be clear.

        `width` is its number of columns, less alpha. `range_given` says that the user set `scale`.
        """
        if width != self.centers.shape[1]:
            raise InputError(
                f"it has {describe_width(width)} and the palette "
                f"{describe_width(self.centers.shape[1])}; choose the same with `bands=`"
            )
        if not _needs_rescaling(self.scale, scale, range_given=range_given):
            return self
        centers = rescaled(self.centers, self.scale.view, scale.view)
        scale = dataclasses.replace(scale, is_inverted=self.scale.is_inverted)
        return dataclasses.replace(self, centers=centers, scale=scale, origin=self.id)


def _needs_rescaling(fitted: Scale, scale: Scale, *, range_given: bool) -> bool:
    """Return whether an image is in other units than a fit.

    Samples of one depth share their units, floats too: a dim image is not one on a smaller scale.
    """
    if range_given:
        return scale.view != fitted.view
    if scale.depth == fitted.depth:
        return False
    if scale.has_known_range and fitted.has_known_range:
        return scale.view != fitted.view
    black, white = scale.view
    raise InputError(
        f"it is {scale.depth} and the fit {fitted.depth}, and their scales may differ; give "
        f"the image's black and white with `range=`, such as {black:g},{white:g}"
    )


def in_colour_space(palette: Palette, options: FittingOptions) -> Palette:
    """Return the palette with a space in which to judge "nearest": its own, if it has one."""
    asked = options.color_space
    if palette.color_space is None:
        return dataclasses.replace(palette, color_space=asked)
    if "color_space" in options.given and asked != palette.color_space:
        raise OptionError(f"the palette was fitted in {palette.color_space}, not in {asked}")
    return palette


def translucent(alpha: ndarray) -> ndarray | None:
    """Return the opacities in `alpha`, or `None` if all are opaque."""
    return None if (alpha == PEAK).all() else alpha


def describe_width(width: int) -> str:
    """Return words for points of `width` columns. Grey has three, as a colour has."""
    return "1 or 3 bands" if width == 3 else f"{width} bands"


def darkest_first(centres: ndarray, *, has_alpha: bool = False) -> ndarray:
    """Return the indices that sort `centres` by Rec. 601 luma or, for other bands, by their sum.

    If `has_alpha`, the last column is an opacity.
    """
    colours = centres[:, :3] if has_alpha else centres
    brightness = (colours * LUMA if colours.shape[1] == 3 else colours).sum(axis=1)
    return np.lexsort((centres[:, -1], centres[:, 0], brightness))
