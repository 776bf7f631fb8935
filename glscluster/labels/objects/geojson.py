"""Objects' outlines as GeoJSON: in pixels for QuPath, or in a map's coordinates for QGIS."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy import ndarray

from glscluster.files import Content
from glscluster.image.image import Placement
from glscluster.image.windows import Window, windows_over
from glscluster.labels.objects.table import Objects
from glscluster.labels.scratch import ScratchFile

GROUP_SIDE = 1024  # Objects up to this size are traced together, with those that start near them.
MAX_TRACED_SIDE = 4096  # In a streamed image, a larger object is traced in squares.
FLAT_COLUMNS = ("object", "index", "debris")

Polygon = list[list[tuple[float, float]]]  # Its outer ring, and then its holes.


def geojson(
    objects: Objects, colours: ndarray, placement: Placement | None, object_type: str
) -> Content:
    """Return a FeatureCollection that outlines each object, along the edges of its pixels.

    Coordinates are the map's if `placement` has a transform. `colours` is uint8 RGB for each label,
    and `object_type` is what QuPath makes of a feature: "detection" or "annotation".
    """
    transform = getattr(placement, "transform", None)
    heading: dict[str, Any] = {"type": "FeatureCollection"}
    if transform is not None and (crs := getattr(placement, "crs", None)):
        # RFC 7946 allows only longitude and latitude, but GDAL reads this earlier member.
        code = crs.to_epsg(confidence_threshold=100)
        name = f"urn:ogc:def:crs:EPSG::{code}" if code else crs.to_wkt()
        heading["crs"] = {"type": "name", "properties": {"name": name}}

    def chunks() -> Iterator[bytes]:
        yield _json(heading)[:-1] + b',"features":['
        for position, (row, polygons) in enumerate(_outlines(objects, transform)):
            properties = _properties(row, colours, object_type, is_on_a_map=transform is not None)
            comma = b"," if position else b""
            yield b'%s\n{"type":"Feature","properties":%s,"geometry":' % (comma, _json(properties))
            yield from _geometry(polygons)
            yield b"}"
        yield b"\n]}\n"

    if not objects.map.is_streamed:
        return b"".join(chunks())
    stored = ScratchFile(objects.map.file.folder)
    for chunk in chunks():
        stored.append(chunk)
    return stored


def _properties(
    row: dict[str, Any], colours: ndarray, object_type: str, *, is_on_a_map: bool
) -> dict[str, Any]:
    """Return an object's properties. QGIS wants its measures flat, and QuPath wants them nested."""
    name = row.pop("name") or f"Class {row['index']}"  # To QuPath, `name` is the object's own.
    properties = {
        "objectType": object_type,
        "classification": {"name": name, "color": colours[row["index"]].tolist()},
        "class": name,
    }
    if is_on_a_map:
        return properties | row
    numbers = {key: 1 * value for key, value in row.items() if not isinstance(value, str)}
    return properties | {key: row[key] for key in FLAT_COLUMNS} | {"measurements": numbers}


def _geometry(polygons: Iterable[Polygon]) -> Iterator[bytes]:
    """Yield the JSON of a Polygon, or of a MultiPolygon without holding all of it in memory."""
    texts = map(_json, polygons)
    first = next(texts)
    second = next(texts, None)
    if second is None:
        yield b'{"type":"Polygon","coordinates":%s}' % first
        return
    yield b'{"type":"MultiPolygon","coordinates":[%s,%s' % (first, second)
    yield from (b"," + text for text in texts)
    yield b"]}"


def _outlines(
    objects: Objects, transform: Any
) -> Iterator[tuple[dict[str, Any], Iterable[Polygon]]]:
    """Yield each object's row of the table, and its polygons."""
    columns = objects.columns
    top, bottom, left, right = (columns[side] for side in ("top", "bottom", "left", "right"))

    def box(rows: ndarray) -> Window:
        down = slice(int(top[rows].min()), int(bottom[rows].max()))
        return Window(down, slice(int(left[rows].min()), int(right[rows].max())))

    def in_squares(row: ndarray) -> Iterator[Polygon]:
        whole = box(row)
        for square in windows_over(whole.shape, (MAX_TRACED_SIDE, MAX_TRACED_SIDE)):
            yield from _trace(objects, row, square.moved(*whole.corner), transform)[row[0]]

    groups = np.zeros(len(objects), np.int64)
    is_large = np.zeros(len(objects), bool)
    if objects.map.is_streamed:
        groups = top // GROUP_SIDE * objects.map.shape[1] + left // GROUP_SIDE
        is_large = np.maximum(bottom - top, right - left) > GROUP_SIDE
    for group in np.unique(groups[~is_large]):
        rows = np.flatnonzero((groups == group) & ~is_large)
        polygons = _trace(objects, rows, box(rows), transform)
        yield from zip(_rows_of(columns, rows), map(polygons.pop, rows.tolist()), strict=True)
    for row in np.argwhere(is_large):
        yield next(_rows_of(columns, row)), in_squares(row)


def _trace(
    objects: Objects, rows: ndarray, window: Window, transform: Any
) -> dict[int, list[Polygon]]:
    """Return the polygons that the objects in these `rows` of the table have in a window."""
    from rasterio import Affine
    from rasterio.features import shapes

    numbers = objects.map.read(window)
    is_wanted = np.zeros(len(objects) + 1, bool)
    is_wanted[rows + 1] = True
    a, b, x, d, e, y = (transform or Affine.identity())[:6]
    top, left = window.corner
    placed = Affine(a, b, x + a * left + b * top, d, e, y + d * left + e * top)
    # Outer rings must run anticlockwise on a map, as they do by themselves if north is up.
    is_mirrored = transform is not None and placed.determinant > 0
    polygons = defaultdict(list)
    # Pixels that meet only at a corner go in two polygons, since a ring must not touch itself.
    for shape, number in shapes(numbers, is_wanted[numbers], connectivity=4, transform=placed):
        rings = shape["coordinates"]
        if is_mirrored:
            rings = [ring[::-1] for ring in rings]
        polygons[int(number) - 1].append(rings)
    return polygons


def _rows_of(columns: dict[str, ndarray], rows: ndarray) -> Iterator[dict[str, Any]]:
    """Yield some rows of the table, as dicts of Python's own types."""
    cells = (column[rows].tolist() for column in columns.values())
    return (dict(zip(columns, row, strict=True)) for row in zip(*cells, strict=True))


def _json(value: Any) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()
