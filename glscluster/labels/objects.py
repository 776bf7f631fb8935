"""The table of a label map's objects: its connected pieces, counted and measured."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np
from numpy import ndarray

from glscluster.errors import InputError
from glscluster.image.preparing import NoPixelsError
from glscluster.image.source import ImageSource
from glscluster.image.windows import Window
from glscluster.labels.label_map import LabelMap
from glscluster.labels.measures import Measures, Part, Quantity, joined, measure_part, with_margin

# In a streamed image of up to three bands. Each further band takes this share of an object's room.
MAX_STREAMED_OBJECTS = 1_500_000
ROOM_PER_BAND = 1 / 10


@dataclass(frozen=True, eq=False, repr=False)
class Objects:
    """Connected pieces of one label, and their measures.

    Attributes
    ----------
    columns : dict of str to ndarray
        The table: `pandas.DataFrame(objects.columns)` has a row for each object.
    counts : ndarray of shape (k,)
        The number of objects that have each label.
    """

    columns: dict[str, ndarray]
    counts: ndarray

    def __len__(self) -> int:
        return len(self.columns["object"])

    def __repr__(self) -> str:
        return f"Objects({len(self)}: {', '.join(self.columns)})"


def measure_objects(
    label_map: LabelMap, source: ImageSource, names: list[str], *, skipped: Collection[int] = ()
) -> Objects:
    """Measure the 8-connected pieces of each label that is not `skipped`.

    `source` is the open image, and `names` has one for each label.
    """
    layout = source.sample.layout
    placement = source.sample.placement
    unit = placement.unit if placement else None
    pixel_area = placement.areas(Window.whole((1, 1))) if placement and unit else 1.0
    has_uneven_pixels = isinstance(pixel_area, ndarray)
    measures = _measures(label_map, source, skipped, with_areas=has_uneven_pixels)

    pixels = measures.pixels
    count = len(pixels)
    x, y = measures.centroid
    left, top, right, bottom = measures.box
    major_axis, minor_axis = measures.axes()
    columns = {
        "object": np.arange(1, count + 1),
        "index": measures.labels,
        "name": np.array(names, object)[measures.labels],
        "pixels": pixels,
        "area": measures.quantities[:, -1].copy() if has_uneven_pixels else pixels * pixel_area,
        "area_unit": _repeated(unit or "px", count),
        "centroid_x": x,
        "centroid_y": y,
        "left": left,
        "top": top,
        "right": right,
        "bottom": bottom,
        "perimeter": measures.perimeter(),
        "major_axis": major_axis,
        "minor_axis": minor_axis,
    }
    for column, band in enumerate(layout.column_names):
        columns[f"mean_{band}"] = measures.quantities[:, column] / pixels
    height, width = label_map.shape
    columns["touches_edge"] = (left == 0) | (top == 0) | (right == width) | (bottom == height)
    if placement and unit and placement.sides:
        columns["real_perimeter"] = measures.perimeter(*placement.sides)
        columns["real_major_axis"], columns["real_minor_axis"] = measures.axes(*placement.sides)
        columns["length_unit"] = _repeated(unit.removesuffix("2"), count)
    transform = getattr(placement, "transform", None)
    if transform is not None:
        matrix = np.reshape(transform[:6], (2, 3))
        columns["map_x"], columns["map_y"] = matrix[:, :2] @ [x + 0.5, y + 0.5] + matrix[:, 2:]
    return Objects(columns, np.bincount(measures.labels, minlength=label_map.k))


def _measures(
    label_map: LabelMap, source: ImageSource, skipped: Collection[int], *, with_areas: bool
) -> Measures:
    """Sum over each piece its shape, its samples and, if asked, its pixels' areas."""
    shape = label_map.shape
    placement = source.sample.placement
    further_bands = max(0, source.sample.layout.width - 3)
    max_objects = int(MAX_STREAMED_OBJECTS / (1 + ROOM_PER_BAND * further_bands))

    def measure(window: Window) -> Part:
        quantities = [_samples_in(source, window)]
        if with_areas and placement:
            quantities.append(Quantity(np.reshape(placement.areas(window), (-1, 1))))
        values = label_map.read(with_margin(window, shape))
        return measure_part(values, window, shape, {*skipped, label_map.k}, quantities)

    def within_the_limit() -> Iterator[Part]:
        found = 0
        for part in source.map(measure, "Measuring", in_strips=True):
            found += len(part.measures.labels)
            if source.is_streamed and found > max_objects:
                raise InputError(
                    f"it has over {max_objects:,} objects, the limit for an image that is read in "
                    "parts; remove specks with `min_size=`, or name a class background"
                )
            yield part

    return joined(within_the_limit())


def _samples_in(source: ImageSource, window: Window) -> Quantity:
    """Return a window's samples without alpha, which only some windows may have."""
    width = source.sample.layout.width
    try:
        image = source.read(window, counting=False)
    except NoPixelsError:
        image = None
    if image is None or not len(image.points):
        return Quantity(source.sample.points.rows[:1, :width].copy(), np.zeros(window.shape, "u4"))
    return Quantity(np.ascontiguousarray(image.points.rows[:, :width]), image.counted.places)


def _repeated(text: str, count: int) -> ndarray:
    return np.array([text], object).repeat(count)
