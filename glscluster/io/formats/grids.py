"""Where a map's pixels lie, and how much ground each one covers."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy import ndarray
from rasterio import warp
from rasterio._err import CPLE_BaseError
from rasterio.transform import xy

from glscluster.options.reading import PixelArea

# With no datum to shift to, PROJ needs no correction grid, and so never fetches one.
EARTH_CENTRED = "+proj=geocent +ellps=WGS84"
# Within this of the ground, as UTM and national grids are, a projection's own areas are kept.
DISTORTION = 0.005
FEW_KNOTS, KNOTS = 5, 129


@dataclass(frozen=True)
class Grid:
    crs: Any  # rasterio's; `None` for a world file on its own.
    transform: Any  # From a column and a line to the map's coordinates.
    shape: tuple[int, int]
    unit: str | None = None
    # Of one pixel: of any, or of those at a lattice of places from corner to corner.
    area: ndarray | float = dataclasses.field(default=1.0, compare=False)

    def measured(self, given: PixelArea | None) -> "Grid":
        """With the area of its pixels, if that is given or can be told."""
        if given:
            return dataclasses.replace(self, area=given.area, unit=given.unit)
        area = self._ground_area() if self.crs else None
        return self if area is None else dataclasses.replace(self, area=area, unit="m2")

    def areas(self, top: int, bottom: int) -> ndarray | float:
        """(lines, width), or one for all."""
        if not isinstance(self.area, ndarray):
            return self.area
        down, across = (_knots(size, KNOTS) for size in self.shape)
        lines, columns = np.arange(top, bottom), np.arange(self.shape[1])
        coarse = np.column_stack([np.interp(lines, down, column) for column in self.area.T])
        return np.array([np.interp(columns, across, line) for line in coarse])

    def _ground_area(self) -> ndarray | float | None:
        nominal = None
        if self.crs.is_projected:
            nominal = abs(self.transform.determinant) * self.crs.linear_units_factor[1] ** 2
        try:
            with np.errstate(invalid="ignore"):
                if nominal and np.allclose(self._areas_at(FEW_KNOTS), nominal, DISTORTION, 0):
                    return nominal
                areas = self._areas_at(KNOTS)
        except CPLE_BaseError:  # It is not of the Earth, or reaches past the Earth's edge.
            return None
        return areas if np.isfinite(areas).all() else None

    def _areas_at(self, count: int) -> ndarray:
        """By two short steps across the middle of each of `count` by `count` pixels."""
        lines, columns = np.meshgrid(*(_knots(size, count) for size in self.shape), indexing="ij")
        step = 0.1
        across, down = np.array([[-1, 1, 0, 0], [0, 0, -1, 1]])[..., None, None] * step / 2
        x, y = xy(self.transform, (lines + down).ravel(), (columns + across).ravel())
        places = np.transpose(warp.transform(self.crs, EARTH_CENTRED, x, y, np.zeros(len(x))))
        left, right, above, below = places.reshape(4, count, count, 3)
        return np.linalg.norm(np.cross(right - left, below - above), axis=2) / step**2


def _knots(size: int, count: int) -> ndarray:
    return np.linspace(0, size - 1, count)
