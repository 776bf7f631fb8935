"""The colour spaces in which distances can be taken: RGB, Lab and Oklab. Colours are rows."""

import functools
import itertools
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.core.kernels.rows import over_black_and_white
from glscluster.core.points import Frame, Points, for_kernels
from glscluster.image.colour.scale import Scale, rescaled
from glscluster.measures.formulas import PEAK


class Opponent(NamedTuple):
    """Lab or Oklab. Both are a matrix, a cube root with a straight foot, and another matrix."""

    to_cones: ndarray  # The matrix from linear sRGB.
    foot: float  # Roots below this follow the tangent there.
    to_axes: ndarray  # The matrix from the roots to lightness and two opponent axes.
    offset: float  # Added to the lightness.
    white: float  # The lightness of white.


def _lab(to_xyz: list[list[float]]) -> Opponent:
    """Return CIELAB under the white point of this matrix from linear sRGB to XYZ."""
    to_axes = np.array([[0.0, 116, 0], [500, -500, 0], [0, 200, -200]])
    return Opponent(to_xyz / np.sum(to_xyz, axis=1, keepdims=True), 6 / 29, to_axes, -16, 100)


LAB = _lab(
    [[0.412453, 0.357580, 0.180423], [0.212671, 0.715160, 0.072169], [0.019334, 0.119193, 0.950227]]
)
# As files store it: under D50, to which sRGB is adapted by the Bradford transform.
LAB_D50 = _lab(
    [[0.436075, 0.385065, 0.143080], [0.222505, 0.716879, 0.060617], [0.013932, 0.097105, 0.714173]]
)
# Björn Ottosson, "A perceptual color space for image processing" (2020).
OKLAB = Opponent(
    np.array(
        [
            [0.4122214708, 0.5363325363, 0.0514459929],
            [0.2119034982, 0.6806995451, 0.1073969566],
            [0.0883024619, 0.2817188376, 0.6299787005],
        ]
    ),
    0,
    np.array(
        [
            [0.2104542553, 0.7936177850, -0.0040720468],
            [1.9779984951, -2.4285922050, 0.4505937099],
            [0.0259040371, 0.7827717662, -0.8086757660],
        ]
    ),
    0,
    1,
)
SQRT_HALF = 0.5**0.5  # Weighs each of two backgrounds by half, in a squared distance.
OPPONENTS = {"lab": LAB, "oklab": OKLAB}


def from_srgb(srgb: ndarray, space: Opponent) -> ndarray:
    """Convert (n, 3) 0-255 `srgb` to an opponent `space`, in its usual units."""
    linear = _linear_table().take(srgb.T) if srgb.dtype == np.uint8 else to_linear(srgb.T / PEAK)
    cones = _product(space.to_cones, linear)
    roots = np.cbrt(cones)
    if space.foot:
        tangent = cones / (3 * space.foot**2) + 2 * space.foot / 3
        roots = np.where(cones < space.foot**3, tangent, roots)
    axes = _product(space.to_axes, roots)
    axes[0] += space.offset
    return axes.T


def to_srgb(axes: ndarray, space: Opponent) -> ndarray:
    """Convert (n, 3) `axes` of an opponent `space` to 0-255 sRGB, which is not clipped."""
    roots = _product(np.linalg.inv(space.to_axes), (axes - [space.offset, 0, 0]).T)
    cones = roots**3
    if space.foot:
        tangent = (roots - 2 * space.foot / 3) * 3 * space.foot**2
        cones = np.where(roots < space.foot, tangent, cones)
    linear = _product(np.linalg.inv(space.to_cones), cones)
    return PEAK * from_linear(linear).T


def from_linear(light: ndarray) -> ndarray:
    """Apply sRGB's curve to linear `light`. White is 1 on both sides, and nothing is clipped."""
    curved = 1.055 * np.maximum(light, 0) ** (1 / 2.4) - 0.055
    return np.where(light > 0.04045 / 12.92, curved, 12.92 * light)


def to_linear(share: ndarray) -> ndarray:
    """Undo sRGB's curve, for levels given as a `share` of white."""
    return np.where(share > 0.04045, ((np.abs(share) + 0.055) / 1.055) ** 2.4, share / 12.92)


@functools.cache
def _linear_table() -> ndarray:
    """Return the linear light of each 8-bit level."""
    return to_linear(np.arange(PEAK + 1.0) / PEAK)


def _product(matrix: ndarray, columns: ndarray) -> ndarray:
    """Return the matrix product."""
    # Not `@`: BLAS starts threads of its own, and rounds a colour by its place in the array.
    return np.einsum("ij,jn->in", matrix, np.ascontiguousarray(columns))


class Space(Frame):
    """From an image's samples to the points that are clustered, with black at 0 and white at 255.

    `name` is "rgb", "lab" or "oklab"; bands that are no colour are "rgb". With `has_alpha`, a
    sample ends in its alpha, from 0 to 255. Its point is then its colour over black and its colour
    over white, so that a squared distance is the mean of those over the two backgrounds.
    """

    def __init__(self, name: str, scale: Scale, *, has_alpha: bool = False) -> None:
        self.name = name
        self.scale = scale
        self.has_alpha = has_alpha
        self.is_linear = name == "rgb" and not has_alpha
        self._levels = scale.range if name == "rgb" else scale.view
        black, white = scale.range if self.is_linear else (0, PEAK)
        super().__init__(black, PEAK / (white - black))

    @property
    def in_rgb(self) -> "Space":
        """The space in which measures are taken."""
        return Space("rgb", self.scale, has_alpha=self.has_alpha)

    def convert(self, rows: ndarray) -> ndarray:
        """Return `rows` of samples as points, but for the shift and scale that kernels apply."""
        if self.is_linear:
            return rows
        colours = rows[:, :3]
        levels = colours
        if self._levels != (0, PEAK):
            levels = rescaled(colours, self._levels, (0, PEAK))
        if not self.has_alpha:
            return self._from_levels(levels)
        rgba = for_kernels(rows if levels is colours else np.hstack([levels, rows[:, 3:]]))
        composed = np.empty((len(rows), 6))
        if self.name == "rgb":
            over_black_and_white(rgba, SQRT_HALF, composed)
            return composed
        over_black_and_white(rgba, 1.0, composed)
        return self._from_levels(composed.reshape(-1, 3)).reshape(-1, 6) * SQRT_HALF

    def restore(self, converted: ndarray) -> ndarray:
        """Return the samples that `convert` turns into the rows of `converted`."""
        if self.is_linear:
            return converted
        if not self.has_alpha:
            return rescaled(self._to_levels(converted), (0, PEAK), self._levels)
        over_black, over_white = map(self._to_levels, np.hsplit(converted * 2**0.5, 2))
        clear = (over_white - over_black).mean(axis=1, keepdims=True).clip(0, PEAK).round(9)
        levels = (over_black + over_white - clear) / 2 * PEAK / np.maximum(PEAK - clear, 1e-3)
        return np.hstack([rescaled(levels.round(9), (0, PEAK), self._levels), PEAK - clear])

    def bounds(self, points: Points) -> ndarray:
        """Return the corners between which centres of `points` lie: 0 and 255, or their range."""
        if points.rows.dtype == np.uint8 and self.scale.depth == "8-bit":
            ends = [0.0, float(PEAK)]
        else:
            values = points.rows[:, :3] if self.has_alpha else points.rows
            ends = [float(values.min()), float(values.max())]
        corners = np.array(ends)[:, None].repeat(points.width, axis=1)
        if self.has_alpha:
            corners[:, 3] = 0, PEAK
        return corners

    def box(self, bounds: ndarray) -> ndarray:
        """Return the lowest and highest corners of the search box, from the samples' `bounds`."""
        if self.is_linear:
            low, high = self.inward(bounds)
        else:
            corners = self.inward(np.array(list(itertools.product(*bounds.T))))
            low = corners.min(axis=0)
            high = corners.max(axis=0)
        return np.array([low, np.maximum(high, np.nextafter(low, np.inf))])

    def _from_levels(self, levels: ndarray) -> ndarray:
        """Convert 0-255 sRGB to this space, scaled so that white's lightness is 255."""
        space = OPPONENTS.get(self.name)
        return levels if space is None else from_srgb(levels, space) * (PEAK / space.white)

    def _to_levels(self, points: ndarray) -> ndarray:
        """Undo `_from_levels`."""
        space = OPPONENTS.get(self.name)
        return points if space is None else to_srgb(points * (space.white / PEAK), space)
