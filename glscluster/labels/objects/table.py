"""The table of a label map's objects: its connected pieces, split, counted and measured."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.errors import InputError
from glscluster.image.image import Image, Placement
from glscluster.image.preparing import NoPixelsError
from glscluster.image.source import ImageSource
from glscluster.image.windows import Shape, Window, windows_over
from glscluster.labels.label_map import LabelMap
from glscluster.labels.objects import kernels
from glscluster.labels.objects.pieces import Pieces, PixelValues
from glscluster.labels.objects.scale import ObjectScale
from glscluster.labels.objects.sums import (
    MARGIN,
    PieceSums,
    WindowSums,
    ellipse_axes,
    join_windows,
    sum_window,
    with_margin,
)
from glscluster.labels.objects.watershed import split_mask
from glscluster.labels.scratch import ScratchFile, Span
from glscluster.labels.tiles import LabelTiles
from glscluster.parallel.threads import allowed_threads, thread_limit, thread_map

TIFF_TILE = (256, 256)
TIFF_WINDOW = (1024, 4096)

# In a streamed image of up to three bands. Each further band takes this share of an object's room.
MAX_STREAMED_OBJECTS = 1_500_000
ROOM_PER_BAND = 1 / 10
# A window is split with this many radii around it, so that most clumps on its sides show whole.
CONTEXT_RADII = 12
MAX_STREAMED_CONTEXT_PIXELS = 2_500_000
MAX_STREAMED_THREADS = 2  # Splitting takes about 35 bytes for each pixel in hand.
MIN_WINDOW_SIDE = 2048  # Of the windows of an image in memory.


class ObjectMap:
    """Each pixel's object, kept as runs so that an image of any size takes little memory.

    `add` each window's pieces, and then set `numbers` to the object of each piece, in that order.
    Runs that outgrow memory go in a temporary file, in `folder` if there is one.
    """

    def __init__(self, shape: Shape, *, is_streamed: bool, folder: Path | None = None) -> None:
        self.shape = shape
        self.is_streamed = is_streamed
        self.numbers = np.empty(0, np.int32)
        self.file = ScratchFile(folder)
        self._spans: list[tuple[Window, Span]] = []
        self._count = 0

    def add(self, window: Window, pieces: Pieces) -> None:
        """Keep the pieces of a window. All are added before any is read."""
        runs = np.array([pieces.row, pieces.start, pieces.stop, pieces.piece + self._count], "i4")
        self._count += len(pieces.labels)
        self._spans.append((window, self.file.append(runs.tobytes())))

    def read(self, window: Window | None = None) -> ndarray:
        """Return the int32 number of each pixel's object, or 0, in a window or in the image."""
        window = window or Window.whole(self.shape)
        height, width = window.shape
        numbers = np.zeros(window.shape, np.int32)
        for stored, span in self._spans:
            if min(stored.within(window).shape) <= 0:
                continue
            runs = np.frombuffer(self.file.read(span), "i4").reshape(4, -1)
            down, across = np.subtract(stored.corner, window.corner)
            rows = slice(*runs[0].searchsorted([-down, height - down]))
            row, start, stop, piece = runs[:, rows].astype(np.int64)
            moved = row + down, (start + across).clip(0), (stop + across).clip(max=width), piece
            kernels.paint(moved, self.numbers, numbers)
        return numbers

    def pyramid(self) -> list[LabelTiles]:
        """Return the numbers compressed for a TIFF, in 16 bits if they fit."""
        dtype = np.dtype(np.uint16 if self.numbers.max(initial=0) < 2**16 else np.uint32)
        if not self.is_streamed:
            return [LabelTiles.of(self.read().astype(dtype))]
        tiles = LabelTiles(self.shape, TIFF_TILE, dtype, self.file.folder)
        for window in windows_over(self.shape, TIFF_WINDOW):
            tiles.put(window, self.read(window))
        return tiles.with_overviews()


@dataclass(frozen=True, eq=False, repr=False)
class Objects:
    """The objects of an image, and their measures.

    Attributes
    ----------
    columns : dict of str to ndarray
        The table: `pandas.DataFrame(objects.columns)` has a row for each object.
    counts : ndarray of shape (k,)
        The number of objects in each class, without its debris.
    debris : ndarray of shape (k,)
        The number of rows of each class that are debris.
    scales : dict of int to ObjectScale
        The usual object of each class that has one.
    map : ObjectMap
        Reads a window of `labels`, without holding all of them.
    """

    columns: dict[str, ndarray]
    counts: ndarray
    debris: ndarray
    scales: Mapping[int, ObjectScale]
    map: ObjectMap

    @cached_property
    def labels(self) -> ndarray:
        """(height, width) int32: each pixel's `object` number, or 0."""
        return self.map.read()

    def __len__(self) -> int:
        return len(self.columns["object"])

    def __repr__(self) -> str:
        return f"Objects({len(self)}: {', '.join(self.columns)})"


class ObjectRules(NamedTuple):
    """What makes an object. By default, each 8-connected piece of a label is one."""

    skipped: Collection[int] = ()  # The labels that have no objects.
    scales: Mapping[int, ObjectScale] = {}  # Of the labels that may have debris.
    split_labels: Collection[int] = ()  # Those among them whose objects are split where they touch.

    @classmethod
    def of(
        cls, scales: Mapping[int, ObjectScale | None], split: str, skipped: Collection[int]
    ) -> "ObjectRules":
        """Return the rules for labels of these `scales`, if `split` is "auto", "on" or "off"."""
        known = {label: scale for label, scale in scales.items() if scale and label not in skipped}
        split_labels = [
            n for n in known if split == "on" or (split == "auto" and known[n].is_round)
        ]
        return cls(skipped, known, split_labels)


def measure_objects(
    label_map: LabelMap,
    source: ImageSource,
    names: list[str],
    rules: ObjectRules,
    scratch: Path | None = None,
) -> Objects:
    """Find and measure the objects of a label map.

    `source` is the open image, and `names` has one for each label. The objects of a streamed image
    go to a temporary file, in the folder `scratch` if there is one.
    """
    image = source.sample
    object_map = ObjectMap(label_map.shape, is_streamed=source.is_streamed, folder=scratch)
    sums, places = join_windows(_window_sums(label_map, source, rules, object_map))
    object_map.numbers = places + 1
    columns = _columns(sums, names, image, label_map.shape)

    is_debris = columns["debris"]
    for label, scale in rules.scales.items():
        is_speck = scale.is_debris(columns["pixels"], columns["touches_edge"])
        is_debris |= (sums.labels == label) & is_speck
    counts = np.bincount(sums.labels[~is_debris], minlength=label_map.k)
    debris = np.bincount(sums.labels[is_debris], minlength=label_map.k)
    return Objects(columns, counts, debris, rules.scales, object_map)


def _columns(sums: PieceSums, names: list[str], image: Image, shape: Shape) -> dict[str, ndarray]:
    """Return the table of the objects of an image of this `shape`, with none marked as debris."""
    placement = image.placement
    unit = placement.unit if placement else None
    sides = placement.sides if placement else None
    pixel_area = _pixel_area(placement)
    pixels = sums.pixels
    count = len(pixels)
    x, y = sums.centroid
    left, top, right, bottom = sums.box
    major_axis, minor_axis = ellipse_axes(sums.sums)
    columns = {
        "object": np.arange(1, count + 1),
        "index": sums.labels,
        "name": np.array(names, object)[sums.labels],
        "pixels": pixels,
        "area": sums.quantities[:, -1].copy() if pixel_area is None else pixels * pixel_area,
        "area_unit": _repeated(unit or "px", count),
        "centroid_x": x,
        "centroid_y": y,
        "left": left,
        "top": top,
        "right": right,
        "bottom": bottom,
        "perimeter": sums.perimeter(),
        "major_axis": major_axis,
        "minor_axis": minor_axis,
    }
    bands = dict(zip(image.layout.column_names, sums.quantities.T, strict=False))
    columns |= {f"mean_{band}": totals / pixels for band, totals in bands.items()}
    columns["touches_edge"] = (left == 0) | (top == 0) | (right == shape[1]) | (bottom == shape[0])
    if unit and sides:
        columns["real_perimeter"] = sums.perimeter(*sides)
        columns["real_major_axis"], columns["real_minor_axis"] = ellipse_axes(sums.sums, *sides)
        columns["length_unit"] = _repeated(unit.removesuffix("2"), count)
    transform = getattr(placement, "transform", None)
    if transform is not None:
        matrix = np.reshape(transform[:6], (2, 3))
        columns["map_x"], columns["map_y"] = matrix[:, :2] @ [x + 0.5, y + 0.5] + matrix[:, 2:]
    columns["debris"] = np.zeros(count, bool)
    columns["circularity"] = _circularity(sums, sides)
    columns["solidity"] = pixels / sums.convex_pixels
    return columns | {f"sum_{band}": totals.copy() for band, totals in bands.items()}


def _pixel_area(placement: Placement | None) -> float | None:
    """Return the area of a pixel: 1 if that is unknown, and `None` if they differ."""
    if placement is None or placement.unit is None:
        return 1.0
    area = placement.areas(Window.whole((1, 1)))
    return None if isinstance(area, ndarray) else area


def _circularity(measures: PieceSums, sides: tuple[float, float] | None) -> ndarray:
    """Return 4 pi times the area over the perimeter squared, which ImageJ too caps at 1."""
    width, height = sides or (1, 1)
    disc = 4 * np.pi * measures.pixels * width * height
    return disc / np.maximum(measures.perimeter(width, height) ** 2, disc)


def _window_sums(
    label_map: LabelMap, source: ImageSource, rules: ObjectRules, object_map: ObjectMap
) -> Iterator[WindowSums]:
    """Yield each window's sums of shape, samples and perhaps areas, and fill the `object_map`."""
    shape = label_map.shape
    placement = source.sample.placement
    radii = {label: rules.scales[label].radius for label in rules.split_labels}
    context = math.ceil(CONTEXT_RADII * max(radii.values(), default=0))

    def measure(window: Window) -> tuple[WindowSums, Pieces]:
        margin = context
        if source.is_streamed:
            margin = min(context, MAX_STREAMED_CONTEXT_PIXELS // (2 * sum(window.shape)))
        outer = window.grown(max(margin, MARGIN)).within(Window.whole(shape))
        labels = label_map.read(outer)
        sampled = outer if radii else window
        rows, places = samples = _samples_in(source, sampled)
        values = _split_labels(labels, label_map.k, radii, samples)
        quantities = [PixelValues(rows, np.ascontiguousarray(places[window.within(sampled)]))]
        if placement and _pixel_area(placement) is None:
            areas = np.reshape(placement.areas(window), (-1, 1))
            quantities.append(PixelValues(areas, _own_rows(window)))
        values = values[with_margin(window, shape).within(outer)]
        skipped = {*rules.skipped, label_map.k}
        labels = labels[window.within(outer)]
        return sum_window(values, labels, window, shape, skipped, quantities)

    measured = _map_windows(measure, source, context)
    further_bands = max(0, source.sample.layout.width - 3)
    max_objects = int(MAX_STREAMED_OBJECTS / (1 + ROOM_PER_BAND * further_bands))
    found = 0
    for part, pieces in measured:
        found += len(pieces.labels)
        if source.is_streamed and found > max_objects:
            raise InputError(
                f"it has over {max_objects:,} objects, the limit for an image that is read in "
                "parts; remove specks with `min_size=`, or name a class background"
            )
        object_map.add(part.window, pieces)
        yield part


def _map_windows(
    measure: Callable[[Window], tuple[WindowSums, Pieces]], source: ImageSource, context: int
) -> Iterator[tuple[WindowSums, Pieces]]:
    """Yield `measure` of each window, given that it looks at so many pixels of `context`."""
    if not context:
        yield from source.map(measure, "Measuring", in_strips=True)
    elif source.is_streamed:
        with thread_limit(min(allowed_threads(), MAX_STREAMED_THREADS)):
            yield from source.map(measure, "Measuring")
    else:  # Strips would be mostly context.
        side = max(MIN_WINDOW_SIDE, 4 * context)
        yield from thread_map(measure, windows_over(source.shape, (side, side)))


def _split_labels(
    labels: ndarray, k: int, radii: Mapping[int, float], samples: PixelValues
) -> ndarray:
    """Split the labels that have `radii`: touching objects get different values, all above k."""
    values = labels
    highest = k
    for label, radius in radii.items():
        mask = labels == label
        parts = split_mask(mask, radius, samples)
        parts += highest
        highest = int(parts.max())
        values = values.astype(np.min_scalar_type(highest))  # Mostly 16 bits, which are quicker.
        np.copyto(values, parts, where=mask, casting="unsafe")
    return values


def _samples_in(source: ImageSource, window: Window) -> PixelValues:
    """Return a window's samples without alpha, which only some windows may have."""
    width = source.sample.layout.width
    try:
        image = source.read(window, counting=False)
    except NoPixelsError:
        image = None
    if image is None or not len(image.points):
        return PixelValues(
            source.sample.points.rows[:1, :width].copy(), np.zeros(window.shape, "u4")
        )
    rows = np.ascontiguousarray(image.points.rows[:, :width])
    places = image.counted.places
    if places is None:
        return PixelValues(rows, _own_rows(window))
    if image.excluded_pixels:  # Their places lie past the last row.
        places = np.minimum(places, len(rows) - 1)
    return PixelValues(rows, places.reshape(window.shape))


def _own_rows(window: Window) -> ndarray:
    """Return `PixelValues.places` for a window in which each pixel has a row of its own."""
    return np.arange(math.prod(window.shape), dtype=np.uint32).reshape(window.shape)


def _repeated(text: str, count: int) -> ndarray:
    """Return a column whose cells all refer to one string."""
    return np.array([text], object).repeat(count)
