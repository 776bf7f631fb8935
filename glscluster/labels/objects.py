"""The connected pieces of a labelling, counted and measured."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy import ndarray

from glscluster.image.image import Image, Placement
from glscluster.image.preparing import NoPixelsError
from glscluster.image.source import Scene
from glscluster.image.windows import Window, windows_over
from glscluster.labels.label_map import PIXELS_AT_ONCE, Labelling
from glscluster.labels.measures import Measures, Part, Quantity, joined, measure_part, with_margin
from glscluster.labels.object_rows import stored_rows
from glscluster.labels.records import Record
from glscluster.labels.streaming import SceneLabelling
from glscluster.parallel.threads import thread_map


@dataclass(frozen=True, eq=False, repr=False)
class Objects:
    """`pandas.DataFrame(objects.columns)` has a row for each object."""

    columns: dict[str, ndarray]
    counts: ndarray  # By class.

    def __len__(self) -> int:
        return len(self.columns["object"])

    def __repr__(self) -> str:
        return f"Objects({len(self)}: {', '.join(self.columns)})"

    def stored(self, record: Record) -> bytes:
        """The rows that a folder keeps for the picture with this record."""
        return stored_rows(self.columns, record.link)


def measure_objects(
    labelling: Labelling | SceneLabelling,
    scene: Scene | None = None,
    *,
    skipped: Collection[int] = (),
    counted_as: Sequence[int] | None = None,
) -> Objects:
    """The 8-connected pieces of each class that is not `skipped`. A scene must be open.

    `counted_as` gives each class the number of one that it forms objects with, or its own.
    """
    shape, k, layout = labelling.shape, len(labelling.palette), labelling.image.layout
    placement = labelling.placement if labelling.placement and labelling.placement.unit else None
    pixel_area = placement.areas(Window.whole((1, 1))) if placement else 1.0

    def measured(window: Window, values: ndarray, samples: Quantity) -> Part:
        quantities = [samples]
        if placement and isinstance(pixel_area, ndarray):
            areas = placement.areas(window.moved(*labelling.image.corner))
            quantities.append(Quantity(np.reshape(areas, (-1, 1))))
        if counted_as is not None:
            values = np.append(counted_as, k).astype(values.dtype).take(values)
        return measure_part(values, window, shape, {*skipped, k}, quantities)

    if isinstance(labelling, SceneLabelling):
        assert scene is not None
        tiles = labelling.levels[0]

        def read_and_measured(window: Window) -> Part:
            samples = _samples_of_scene(scene, window)
            return measured(window, tiles.get(with_margin(window, shape)), samples)

        measures = joined(scene.map(read_and_measured, "Measuring"))
    else:
        image, whole = labelling.image, labelling.pixel_values
        strips = windows_over(shape, (1 + PIXELS_AT_ONCE // shape[1], shape[1]))
        measures = joined(
            thread_map(
                lambda w: measured(w, whole[with_margin(w, shape)], _samples(image, w.lines)),
                strips,
            )
        )

    pixels, (x, y), (major, minor) = measures.pixels, measures.centroid, measures.axes
    is_uneven = isinstance(pixel_area, ndarray)
    columns = {
        "object": np.arange(1, len(pixels) + 1),
        "index": measures.labels,
        "name": np.array([labelling.palette.name(n) for n in range(k)], object)[measures.labels],
        "pixels": pixels,
        "area": measures.quantities[:, -1].copy() if is_uneven else pixels * pixel_area,
        "area_unit": _repeated(placement.unit if placement else "px", len(pixels)),
        "centroid_x": x,
        "centroid_y": y,
        **dict(zip(("left", "top", "right", "bottom"), measures.box, strict=True)),
        "perimeter": measures.perimeter,
        "major_axis": major,
        "minor_axis": minor,
    }
    for column, band in enumerate(layout.bands if layout.width > 3 else "rgb"):
        columns[f"mean_{band}"] = measures.quantities[:, column] / pixels
    columns["touches_edge"] = _touches_edge(measures)
    if placement and not isinstance(pixel_area, ndarray) and _has_square_pixels(placement):
        for name in ("perimeter", "major_axis", "minor_axis"):
            columns[f"real_{name}"] = columns[name] * math.sqrt(pixel_area)
        columns["length_unit"] = _repeated(str(placement.unit).removesuffix("2"), len(pixels))
    if (transform := _transform(labelling.placement)) is not None:
        matrix = np.reshape(transform[:6], (2, 3))
        columns["map_x"], columns["map_y"] = matrix[:, :2] @ [x + 0.5, y + 0.5] + matrix[:, 2:]
    return Objects(columns, np.bincount(measures.labels, minlength=k))


def _samples(image: Image, lines: slice) -> Quantity:
    rows, places = image.points.rows, image.counted.places
    pixels = slice(lines.start * image.shape[1], lines.stop * image.shape[1])
    return Quantity(rows[pixels]) if places is None else Quantity(rows, places[pixels])


def _samples_of_scene(scene: Scene, window: Window) -> Quantity:
    """Alpha, which only some windows may have, is left out."""
    width = scene.sample.layout.width
    try:
        rows, places = _samples(scene.read(window, counting=False), slice(0, window.shape[0]))
    except NoPixelsError:
        return Quantity(scene.sample.points.rows[:1, :width].copy(), np.zeros(window.shape, "u4"))
    return Quantity(np.ascontiguousarray(rows[:, :width]), places)


def _touches_edge(measures: Measures) -> ndarray:
    (left, top, right, bottom), (height, width) = measures.box, measures.shape
    return (left == 0) | (top == 0) | (right == width) | (bottom == height)


def _repeated(text: str | None, count: int) -> ndarray:
    return np.array([text], object).repeat(count)


def _transform(placement: Placement | None) -> Any:
    """From a column and a line to a map's coordinates, if it has one."""
    is_by_points = getattr(placement, "control_points", ())
    return None if is_by_points else getattr(placement, "transform", None)


def _has_square_pixels(placement: Placement) -> bool:
    if (t := _transform(placement)) is None:
        return True
    return math.isclose(t.a**2 + t.b**2 + t.d**2 + t.e**2, 2 * abs(t.determinant), rel_tol=1e-6)
