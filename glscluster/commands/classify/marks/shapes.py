"""Marks that are shapes: GeoJSON from QuPath, in pixels, or from QGIS, in a map's coordinates."""

import math
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.commands.classify.marks.strokes import Paint, Strokes
from glscluster.core.points import spread_over
from glscluster.errors import InputError, printable
from glscluster.image.windows import Shape

# The properties that may hold a shape's class, the likeliest first.
CLASS_KEYS = ("classification", "class", "class_name", "classname", "label", "name", "class_id")
OTHER_KEYS = ("id", "fid", "objecttype", "object_type", "islocked")
MAX_LINES = 64  # Of rows, or of columns, on which a polygon is sampled.
MAX_LINE_PIXELS = 1000
LONGITUDE_LATITUDE = 4326  # The EPSG code of GeoJSON that names none.
MAX_COORDINATE = 1e9
NOT_GEOJSON = "it is not GeoJSON with points, lines or polygons"

ToPixels = Callable[[ndarray], ndarray]


class Figure(NamedTuple):
    """One point, line or polygon. `paths` are rows of x and y: a polygon has one for each ring."""

    paint: Paint
    paths: list[ndarray]
    is_polygon: bool


def read_shapes(
    stored: Any, shape: Shape, placement: Any, zoom: float, *, is_shared: bool
) -> Strokes | None:
    """Return the strokes of the shapes in parsed GeoJSON, or `None` if they miss the image.

    `placement` has a `transform` if the image is a map. `zoom` is its width over that of its file's
    first level, in whose pixels QuPath counts. A file that `is_shared` is never in pixels.
    """
    try:
        features = stored if isinstance(stored, list) else stored.get("features", [stored])
        figures = [figure for feature in features for figure in _figures(feature)]
        crs = "" if isinstance(stored, list) else str(stored.get("crs") or "")
    except (KeyError, TypeError, ValueError, AttributeError, IndexError, RecursionError) as error:
        raise InputError(NOT_GEOJSON) from error
    if not figures:
        raise InputError('no shape in it has a class; give each one, in a field called "class"')

    on_the_map = _map_conversions(crs, placement)
    in_pixels: list[ToPixels] = []
    if not (on_the_map and (crs or is_shared)):
        # QGIS hangs a plain picture below its x axis.
        in_pixels = [lambda points: points * zoom, lambda points: points * (zoom, -zoom)]

    # Shapes in pixels lie mostly on their image, but a map may be one tile under a wider layer.
    found = None
    for to_pixels in on_the_map + in_pixels:
        pixels = [_pixels(figure, to_pixels, shape) for figure in figures]
        inside = sum(len(each) > 0 for each in pixels)
        if 2 * inside > len(pixels):
            found = pixels
            break
        if inside and not found and to_pixels in on_the_map:
            found = pixels
    if found is None:
        return None
    columns, rows = np.concatenate(found).T
    numbers = np.repeat(np.arange(len(found)), [len(each) for each in found])
    return Strokes(rows, columns, numbers, [figure.paint for figure in figures])


def _figures(feature: dict[str, Any]) -> Iterator[Figure]:
    """Yield the figures of a feature, if it has a class."""
    geometry = feature["geometry"]
    paint = _paint(feature.get("properties") or {})
    if geometry is None or paint is None:
        return
    for each in geometry.get("geometries", [geometry]):
        kind = each["type"].removeprefix("Multi")
        for part in each["coordinates"] if kind != each["type"] else [each["coordinates"]]:
            paths = {"Point": [[part]], "LineString": [part], "Polygon": part}[kind]
            if part:
                arrays = [np.array(path, float)[:, [0, 1]] for path in paths]
                yield Figure(paint, arrays, kind == "Polygon")


def _paint(properties: dict[str, Any]) -> Paint | None:
    """Return the class that a feature's `properties` give, if any."""
    fields = {key.casefold(): value for key, value in properties.items() if value not in (None, "")}
    own = [key for key in fields if key not in OTHER_KEYS and isinstance(fields[key], str | int)]
    if "objecttype" in fields:  # In QuPath, a name is only that of the one shape.
        keys = ["classification"]
    else:
        keys = [*CLASS_KEYS, *own] if len(own) == 1 else [*CLASS_KEYS]
    found = next((fields[key] for key in keys if key in fields), None)
    if found is None:
        return None
    if isinstance(found, int | float):
        return Paint(value=int(found))
    if not isinstance(found, dict):
        return Paint(name=printable(found).strip())
    colour = found.get("color")
    if "colorRGB" in found:  # Before QuPath 0.4.
        colour = (found["colorRGB"] & 0xFFFFFF).to_bytes(3)
    name = found.get("name") or ": ".join(found["names"])
    return Paint(tuple(bytes(colour))[:3] if colour else None, name=printable(name).strip())


def _map_conversions(crs: str, placement: Any) -> list[ToPixels]:
    """Return the ways in which a file's coordinates may lie on a map, the likeliest first."""
    if getattr(placement, "transform", None) is None:
        return []
    stated = re.search(r"EPSG:+(\d{1,7})\b", crs)  # Any other text could lead GDAL to an address.
    codes: list[int | None] = [None]
    if placement.crs:
        codes = [int(stated[1])] if stated else [LONGITUDE_LATITUDE, None]
    return [partial(_on_map, code=code, grid=placement) for code in codes]


def _on_map(points: ndarray, code: int | None, grid: Any) -> ndarray:
    """Return the pixels of `points` in the system of this EPSG `code`, or else in the grid's."""
    import rasterio
    from rasterio import warp
    from rasterio._err import CPLE_BaseError

    from glscluster.image.formats.gdal import SETTINGS

    x, y = points.T
    if code is not None:
        x = y = np.full(len(points), np.nan)
        with suppress(CPLE_BaseError, rasterio.errors.CRSError), rasterio.Env(**SETTINGS):
            x, y = np.array(warp.transform(rasterio.CRS.from_epsg(code), grid.crs, *points.T))
    a, b, c, d, e, f = (~grid.transform)[:6]
    with np.errstate(invalid="ignore"):
        return np.column_stack([a * x + b * y + c, d * x + e * y + f])


def _pixels(figure: Figure, to_pixels: ToPixels, shape: Shape) -> ndarray:
    """Return rows of x and y: some of a figure's pixels that lie in an image of this `shape`."""
    paths = [to_pixels(path) for path in figure.paths]
    if not all((np.abs(path) < MAX_COORDINATE).all() for path in paths):
        return np.empty((0, 2), np.int64)
    points = _inside(paths, shape) if figure.is_polygon else np.empty((0, 2))
    if not len(points):  # A polygon may be too thin to hold the middle of any pixel.
        points = _along(paths[0])
    pixels = np.unique(np.floor(points).astype(np.int64), axis=0)
    return pixels[((pixels >= 0) & (pixels < shape[::-1])).all(axis=1)]


def _along(path: ndarray) -> ndarray:
    """Return points along a line, about a pixel apart."""
    lengths = np.append(0, np.linalg.norm(np.diff(path, axis=0), axis=1).cumsum())
    places = np.linspace(0, lengths[-1], min(math.ceil(lengths[-1]) + 1, MAX_LINE_PIXELS))
    return np.column_stack([np.interp(places, lengths, each) for each in path.T])


def _inside(rings: list[ndarray], shape: Shape) -> ndarray:
    """Return the middles of some pixels within a polygon, by the even-odd rule."""
    first = np.floor(rings[0].min(axis=0)).clip(0, shape[::-1]).astype(int)
    last = np.ceil(rings[0].max(axis=0)).clip(0, shape[::-1]).astype(int)
    xs, ys = (a + 0.5 + spread_over(b - a, MAX_LINES) for a, b in zip(first, last, strict=True))
    starts = np.concatenate(rings)
    ends = np.concatenate([np.roll(ring, 1, axis=0) for ring in rings])
    points = [np.empty((0, 2))]
    for y in ys:
        crosses = (starts[:, 1] < y) != (ends[:, 1] < y)
        x0, y0 = starts[crosses].T
        x1, y1 = ends[crosses].T
        crossings = np.sort(x0 + (y - y0) / (y1 - y0) * (x1 - x0))
        within = xs[crossings.searchsorted(xs) % 2 == 1]
        points.append(np.column_stack([within, np.full(len(within), y)]))
    return np.concatenate(points)
