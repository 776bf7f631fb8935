"""The spaces in which distances can be taken. Colours are columns of a (3, n) array."""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.images.scale import Scale, rescaled
from glscluster.measures import PEAK


class Opponent(NamedTuple):
    """Lab and Oklab have one form: a matrix, a cube root with a straight foot, another matrix."""

    to_cones: ndarray
    foot: float  # Roots below this follow the tangent there.
    to_axes: ndarray
    offset: float  # Of the lightness.
    white: float  # The lightness of white.


_SRGB_TO_XYZ = np.array(
    [[0.412453, 0.357580, 0.180423], [0.212671, 0.715160, 0.072169], [0.019334, 0.119193, 0.950227]]
)
OPPONENTS = {
    "lab": Opponent(
        _SRGB_TO_XYZ / _SRGB_TO_XYZ.sum(axis=1, keepdims=True),
        6 / 29,
        np.array([[0.0, 116, 0], [500, -500, 0], [0, 200, -200]]),
        -16,
        100,
    ),
    # Björn Ottosson, "A perceptual color space for image processing" (2020).
    "oklab": Opponent(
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
    ),
}


def from_srgb(srgb: ndarray, name: str) -> ndarray:
    """0-255 sRGB as Lab (D65) or Oklab, in their usual units."""
    space = OPPONENTS[name]
    linear = _linear_table()[srgb] if srgb.dtype == np.uint8 else _linear(srgb)
    cones = _mixed(space.to_cones, linear)
    roots = np.cbrt(cones)
    if space.foot:
        low = cones < space.foot**3
        roots[low] = cones[low] / (3 * space.foot**2) + 2 * space.foot / 3
    axes = _mixed(space.to_axes, roots)
    axes[0] += space.offset
    return axes


def to_srgb(axes: ndarray, name: str) -> ndarray:
    space = OPPONENTS[name]
    roots = _mixed(np.linalg.inv(space.to_axes), axes - [[space.offset], [0], [0]])
    cones = roots**3
    if space.foot:
        cones = np.where(
            roots < space.foot, (roots - 2 * space.foot / 3) * 3 * space.foot**2, cones
        )
    linear = _mixed(np.linalg.inv(space.to_cones), cones)
    curved = 1.055 * np.maximum(linear, 0) ** (1 / 2.4) - 0.055
    return PEAK * np.where(linear > 0.04045 / 12.92, curved, 12.92 * linear)


def _linear(srgb: ndarray) -> ndarray:
    share = srgb / PEAK
    return np.where(share > 0.04045, ((np.abs(share) + 0.055) / 1.055) ** 2.4, share / 12.92)


@functools.cache
def _linear_table() -> ndarray:
    return _linear(np.arange(PEAK + 1.0))


def _mixed(matrix: ndarray, colours: ndarray) -> ndarray:
    """Not `@`: BLAS starts threads of its own, and rounds a colour by its place in the array."""
    return np.einsum("ij,jn->in", matrix, colours)


@dataclass(frozen=True)
class Space:
    """From an image's samples to the points that are clustered (lightness 0-255), and back."""

    name: str
    scale: Scale

    def points(self, samples: ndarray) -> ndarray:
        if self.name == "rgb":
            return self.scale.levels(samples)
        return from_srgb(self.scale.shown(samples), self.name) * (PEAK / OPPONENTS[self.name].white)

    def samples(self, points: ndarray) -> ndarray:
        if self.name == "rgb":
            return points if self.scale.is_plain else rescaled(points, (0, PEAK), self.scale.range)
        srgb = to_srgb(points * (OPPONENTS[self.name].white / PEAK), self.name)
        return rescaled(srgb, (0, PEAK), self.scale.view)

    def sample_range(self, samples: ndarray) -> tuple[float, float]:
        """Where a centre may lie: the whole 8-bit cube, or the range that deep data uses."""
        if samples.dtype == np.uint8:
            return 0.0, float(PEAK)
        return float(samples.min()), float(samples.max())

    def box(self, samples: ndarray) -> ndarray:
        """The search box, as its lowest and highest corners."""
        corners = self.points(np.array(self.sample_range(samples))[_CORNERS])
        low, high = corners.min(axis=1), corners.max(axis=1)
        return np.array([low, np.maximum(high, np.nextafter(low, np.inf))])


_CORNERS = np.indices((2, 2, 2)).reshape(3, 8)
