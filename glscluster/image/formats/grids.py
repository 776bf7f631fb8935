"""Where a map's pixels lie, and how much ground each one covers."""

import dataclasses
import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy import ndarray
from rasterio import warp
from rasterio._err import CPLE_BaseError
from rasterio.control import GroundControlPoint
from rasterio.io import MemoryFile
from rasterio.transform import xy

from glscluster.image.options import PixelArea
from glscluster.image.windows import Window

# With no datum to shift to, PROJ needs no correction grid, and so never fetches one.
EARTH_CENTRED = "+proj=geocent +ellps=WGS84"
# Within this of the ground, as UTM and national grids are, a projection's own areas are kept.
DISTORTION = 0.005
FEW_KNOTS, KNOTS = 5, 129
GEOTIFF_TAGS = (33550, 33922, 34264, 34735, 34736, 34737)


@dataclass(frozen=True)
class Grid:
    crs: Any  # rasterio's; `None` for a world file on its own.
    transform: Any  # From a column and a line to the map's coordinates.
    shape: tuple[int, int]
    unit: str | None = None
    # Of one pixel: of any, or of those at a lattice of places from corner to corner.
    area: ndarray | float = dataclasses.field(default=1.0, compare=False)
    # In place of a transform: the line, column, x, y and z of some places.
    control_points: Sequence[tuple[float, ...]] = ()

    def measured(self, given: PixelArea | None) -> "Grid":
        """With the area of its pixels, if that is given or can be told."""
        if given:
            return dataclasses.replace(self, area=given.area, unit=given.unit)
        area = self._ground_area() if self.crs and not self.control_points else None
        return self if area is None else dataclasses.replace(self, area=area, unit="m2")

    def areas(self, window: Window) -> ndarray | float:
        if not isinstance(self.area, ndarray):
            return self.area
        down, across = (_knots(size, KNOTS) for size in self.shape)
        lines, columns = (np.arange(span.start, span.stop) for span in window)
        coarse = np.column_stack([np.interp(lines, down, column) for column in self.area.T])
        return np.array([np.interp(columns, across, line) for line in coarse])

    def tiff_tags(self) -> list[tuple[Any, ...]]:
        """For tifffile: those that GDAL gives a GeoTIFF of one pixel on this grid."""
        from tifffile import TiffFile

        points = [GroundControlPoint(*point, id="") for point in self.control_points]
        placing = {"gcps": points} if points else {"transform": self.transform}
        with MemoryFile() as file:
            file.open("GTiff", 1, 1, 1, self.crs, dtype="uint8", **placing).close()
            tags = TiffFile(io.BytesIO(file.read())).pages.first.tags
            return [tag.astuple() for tag in tags if tag.code in GEOTIFF_TAGS]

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
