"""Where a map's pixels lie, and how much ground each one covers."""

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy import ndarray
from rasterio import Affine, warp
from rasterio._err import CPLE_BaseError
from rasterio.control import GroundControlPoint
from rasterio.transform import xy

from glscluster.image.options import PixelSize
from glscluster.image.windows import Shape, Window

# With no datum to shift to, PROJ needs no correction grid, and so never fetches one.
EARTH_CENTRED = "+proj=geocent +ellps=WGS84"
# Within this of the ground, as UTM and national grids are, a projection's own areas are kept.
MAX_AREA_DISTORTION = 0.005
MAX_SIDE_VARIATION = 0.01  # Within this of their mean, pixels count as being of one size.
COARSE_KNOTS = 5  # Along each axis: the places at which a projection is tested for distortion.
FINE_KNOTS = 129  # The places between which varying areas are interpolated.


@dataclass(frozen=True)
class Grid:
    """The `Placement` of a map: its coordinate system, and how its pixels lie in that."""

    crs: Any  # rasterio's; `None` for a world file on its own.
    transform: Any  # From a column and a row to the map's coordinates, if the map has one.
    shape: Shape
    control_points: Sequence[tuple[float, ...]] = ()  # The row, column, x, y and z of each.
    rpcs: dict[str, str] | None = None  # A satellite's camera model, as GDAL's metadata.

    # These are set by `with_pixel_size`.
    unit: str | None = None
    # Of every pixel, or of those at a lattice of knots from corner to corner.
    area: ndarray | float = dataclasses.field(default=1.0, compare=False)
    sides: tuple[float, float] | None = None

    @classmethod
    def of_dataset(cls, dataset: Any, shape: Shape) -> "Grid | None":
        """Return the grid of a rasterio dataset, shrunk to `shape`; `None` if it is not placed."""
        row_step = dataset.height / shape[0]
        column_step = dataset.width / shape[1]
        rpcs = _shrunk_rpcs(dataset.tags(ns="RPC"), row_step, column_step)
        if not dataset.transform.is_identity:
            a, b, x, d, e, y = dataset.transform[:6]
            transform = Affine(a * column_step, b * row_step, x, d * column_step, e * row_step, y)
            return cls(dataset.crs, transform, shape, rpcs=rpcs)
        points, points_crs = dataset.gcps
        if points:
            rows = [(p.row / row_step, p.col / column_step, p.x, p.y, p.z) for p in points]
            return cls(points_crs, None, shape, rows, rpcs)
        return cls(dataset.crs, None, shape, rpcs=rpcs) if rpcs else None

    @property
    def footprint(self) -> str | None:
        """A key that is equal for maps of the same ground, whatever their pixels' size."""
        if self.transform is None:
            return None
        height, width = self.shape
        x, y = xy(self.transform, [0, 0, height], [0, width, 0], offset="ul")
        corners = " ".join(f"{value:.9g}" for value in (*x, *y))
        return f"{self.crs_name} {corners}"

    @property
    def crs_name(self) -> str:
        """Such as "WGS 84 / UTM zone 33N"."""
        return self.crs.to_wkt().split('"')[1] if self.crs else "no coordinate system"

    @property
    def has_unknown_unit(self) -> bool:
        """Whether it has a coordinate system of its own, whose unit is no known length."""
        if not self._is_local:
            return False
        # ENVI calls a grid arbitrary when it knows nothing of it, yet GDAL then says metres.
        return self.crs.units_factor[0] == "unknown" or self.crs_name == "Arbitrary"

    @property
    def _is_local(self) -> bool:
        """Whether its coordinate system is a site's own, with no place on the Earth."""
        return bool(self.crs) and not (self.crs.is_projected or self.crs.is_geographic)

    def pixels_from(self, other: "Grid") -> ndarray:
        """Return the 3 x 3 matrix from a (column, row, 1) of the `other` grid to that of this."""
        return np.linalg.solve(*(np.reshape(grid.transform, (3, 3)) for grid in (self, other)))

    def as_profile(self) -> dict[str, Any]:
        """Return the keywords with which rasterio writes a file on this grid."""
        points = [GroundControlPoint(*point, id="") for point in self.control_points]
        return {"crs": self.crs, "transform": self.transform, "gcps": points, "rpcs": self.rpcs}

    def with_pixel_size(self, given: PixelSize | None) -> "Grid":
        """Return the grid with the size of its pixels, if that is `given` or can be told."""
        if given:
            return dataclasses.replace(self, area=given.area, unit=given.unit, sides=given.sides)
        if not self.crs or self.transform is None:
            return self
        if self._is_local:
            return self if self.has_unknown_unit else self._with_nominal_size()
        try:
            with np.errstate(invalid="ignore"):
                return self._with_ground_size()
        except CPLE_BaseError:  # It is not of the Earth, or reaches past the Earth's edge.
            return self

    def areas(self, window: Window) -> ndarray | float:
        """Return the area of each pixel in the window, or one number if all have the same."""
        if not isinstance(self.area, ndarray):
            return self.area
        knot_rows, knot_columns = (_knots(size, FINE_KNOTS) for size in self.shape)
        rows, columns = (np.arange(span.start, span.stop) for span in window)
        by_row = np.column_stack([np.interp(rows, knot_rows, column) for column in self.area.T])
        return np.array([np.interp(columns, knot_columns, row) for row in by_row])

    def _with_nominal_size(self) -> "Grid":
        """Return the grid with pixels of the size that its transform and its unit state."""
        metres = self.crs.units_factor[1]
        a, b, _, d, e, _ = self.transform[:6]
        area = abs(self.transform.determinant) * metres**2
        sides = (math.hypot(a, d) * metres, math.hypot(b, e) * metres)
        return dataclasses.replace(self, area=area, unit="m2", sides=sides)

    def _with_ground_size(self) -> "Grid":
        """Return the grid with its pixels' size on the ellipsoid, or with a nominal one as good."""
        if self.crs.is_projected:
            nominal = self._with_nominal_size()
            areas = _spanned_areas(*self._ground_steps(COARSE_KNOTS))
            if np.allclose(areas, nominal.area, rtol=MAX_AREA_DISTORTION, atol=0):
                return nominal
        across, down = self._ground_steps(FINE_KNOTS)
        areas = _spanned_areas(across, down)
        if not np.isfinite(areas).all():
            return self
        lengths = np.linalg.norm([across, down], axis=3).reshape(2, -1)
        width, height = lengths.mean(axis=1).tolist()
        is_even = np.allclose(lengths.T, (width, height), rtol=MAX_SIDE_VARIATION, atol=0)
        sides = (width, height) if is_even else None
        return dataclasses.replace(self, area=areas, unit="m2", sides=sides)

    def _ground_steps(self, knots: int) -> tuple[ndarray, ndarray]:
        """Return the vectors, in metres, along a pixel's width and its height at each knot."""
        rows, columns = np.meshgrid(*(_knots(size, knots) for size in self.shape), indexing="ij")
        step = 0.1  # Of a pixel: short, since a pixel in degrees may be far from flat.
        column_shifts = np.array([-1, 1, 0, 0])[:, None, None] * step / 2
        row_shifts = np.array([0, 0, -1, 1])[:, None, None] * step / 2
        x, y = xy(self.transform, (rows + row_shifts).ravel(), (columns + column_shifts).ravel())
        places = np.transpose(warp.transform(self.crs, EARTH_CENTRED, x, y, np.zeros(len(x))))
        left, right, above, below = places.reshape(4, knots, knots, 3)
        return (right - left) / step, (below - above) / step


def _knots(size: int, count: int) -> ndarray:
    """Return `count` evenly spaced positions from the first to the last of `size` pixels."""
    return np.linspace(0, size - 1, count)


def _spanned_areas(across: ndarray, down: ndarray) -> ndarray:
    """Return the area of the parallelogram that each pair of vectors spans."""
    return np.linalg.norm(np.cross(across, down), axis=2)


def _shrunk_rpcs(
    rpcs: dict[str, str], row_step: float, column_step: float
) -> dict[str, str] | None:
    """Return the RPCs for pixels that are this many times as tall and wide; `None` for none."""
    if not {"LINE_OFF", "LINE_SCALE", "SAMP_OFF", "SAMP_SCALE"} <= rpcs.keys():
        return None
    shrunk = dict(rpcs)
    for axis, step in (("LINE", row_step), ("SAMP", column_step)):
        offset = float(rpcs[f"{axis}_OFF"].split()[0])  # A unit may follow the number.
        scale = float(rpcs[f"{axis}_SCALE"].split()[0])
        shrunk[f"{axis}_OFF"] = repr((offset + 0.5) / step - 0.5)  # 0 is a pixel's centre.
        shrunk[f"{axis}_SCALE"] = repr(scale / step)
    return shrunk
