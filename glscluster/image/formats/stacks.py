"""Several files as the bands of one image, on the finest grid of those that are in use."""

import dataclasses
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy import ndarray

from glscluster.errors import InputError, printable
from glscluster.files import about
from glscluster.image.decoded import Decoded, Model
from glscluster.image.formats.base import Header, OpenImage
from glscluster.image.formats.opening import as_input_errors, open_image
from glscluster.image.image import Placement
from glscluster.image.options import ALL, ReadingOptions
from glscluster.image.windows import Shape, Window

if TYPE_CHECKING:
    from glscluster.image.formats.grids import Grid

# Names are compared a word at a time, so that B02 and B03 do not shrink to 2 and 3.
WORD = re.compile(r"[^\W_]+|[\W_]")
SEPARATORS = " _-."
MAX_ROTATION = 1e-9  # Between two grids, as the tangent of the angle.
MAX_EDGE_OFFSET = 0.999  # In pixels. Landsat's panchromatic band is offset by part of one.
MAX_JOINT_SEGMENT_BYTES = 64_000_000  # Of all the bands together.


@dataclass(frozen=True)
class Stack:
    """A source whose bands are those of several files, in the order of `paths`."""

    paths: tuple[Path, ...]

    @property
    def name(self) -> str:
        """The words that start every file's name, or else the name of the folder they share."""
        words = [WORD.findall(path.stem) for path in self.paths]
        shared = "".join(words[0][: _shared_length(words)]).strip(SEPARATORS)
        folders = [path.resolve().parent.parts for path in self.paths]
        return shared or Path(*folders[0][: _shared_length(folders)]).name or "stack"

    @property
    def band_names(self) -> list[str]:
        """For each file, the words that tell it from the others: B02 for T33_B02_10m.tif."""
        stems = [path.stem for path in self.paths]
        short = _differing_words(stems)
        folders = [path.resolve().parent.parts for path in self.paths]
        own_folders = [parts[_shared_length(folders) :] for parts in folders]
        with_folders = [
            "_".join((*parts, stem)) for parts, stem in zip(own_folders, stems, strict=True)
        ]
        # Names that are only digits would be taken for band numbers.
        choices = [short, stems, [parts[-1] for parts in folders]]
        choices = [names for names in choices if not any(name.isdigit() for name in names)]
        for names in (*choices, with_folders):
            if all(names) and len(set(names)) == len(names):
                return names
        return [name + path.suffix for name, path in zip(with_folders, self.paths, strict=True)]

    @contextmanager
    def open_files(self, reading: ReadingOptions) -> Iterator["StackImage"]:
        """Open every file, for as long as the block lasts."""
        if not self.paths:
            raise InputError("a stack needs at least one file")
        every_band = dataclasses.replace(reading, bands=ALL, show=None)
        with ExitStack() as files:
            layers = []
            for path, name in zip(self.paths, self.band_names, strict=True):
                with about(path):
                    image = files.enter_context(open_image(path, every_band))
                layers.append(Layer(path, name, image))
            yield StackImage(layers, reading)


@dataclass(eq=False)
class Layer:
    """One file of a stack."""

    path: Path
    name: str
    image: OpenImage
    # For each row and each column of the stack, the file's own. `None` where they are the same.
    rows_and_columns: tuple[ndarray, ndarray] | None = None

    def read(self, window: Window | None) -> Decoded:
        """Return the file's samples in a window of the stack, or in all of it."""
        with about(self.path), as_input_errors():
            if self.rows_and_columns is None:
                return self.image.decode(window=window, indices=True)
            rows, columns = self.rows_and_columns
            if window:
                rows = rows[window.rows]
                columns = columns[window.columns]
            return _read_resampled(self.image, rows, columns, is_whole=window is None)

    def band_names(self, part: Decoded | None = None) -> list[str]:
        """Name each band but alpha after the file and, if there are several, after itself too.

        `part` is any that has been read. Without it, a file of several bands is looked into.
        """
        if self.image.header.bands == 1:
            return [self.name]
        if part is None:
            with about(self.path), as_input_errors():
                corner = Window.whole((1, 1)) if self.image.segment_shape else None
                part = self.image.decode(window=corner, indices=True)
        bands = _bands_but_alpha(part)
        if len(bands) == 1:
            return [self.name]
        own_names = part.band_names or [""] * part.samples.shape[2]
        return [f"{self.name}_{own_names[band] or band + 1}" for band in bands]


class StackImage(OpenImage):
    """The bands of several open files. A coarser pixel is repeated, so no value is a blend.

    A file with no band in use is not read, and has no say in the grid or the type. Its bands are
    zeros, so that the others keep their numbers.
    """

    def __init__(self, layers: list[Layer], reading: ReadingOptions) -> None:
        self._layers = layers
        self._unused = _unused_layers(layers, reading)
        self._used = [layer for layer in layers if layer not in self._unused]
        super().__init__(None, reading, min(layer.image.pages for layer in self._used))
        self.levels = min(layer.image.levels for layer in self._used)
        self.is_lossy = any(layer.image.is_lossy for layer in self._used)
        finest = max(self._used, key=lambda layer: _fineness(layer.image))
        self._finest = finest.image
        for layer in self._used:
            with about(layer.path):
                layer.rows_and_columns = _resampling_indices(layer.image, finest.image, finest.path)

    @property
    def header(self) -> Header:
        bands = sum(layer.image.header.bands for layer in self._layers)
        itemsize = max(layer.image.header.itemsize for layer in self._used)
        return Header(*self._finest.header.shape, bands, itemsize, self.pages)

    @property
    def segment_shape(self) -> Shape | None:
        """As large as any file's tiles or strips, so that few are decoded twice, if that fits."""
        shapes = [layer.image.segment_shape for layer in self._used]
        if None in shapes:
            return None
        height, width = np.max(np.array(shapes), axis=0).tolist()
        row_bytes = width * self.header.bands * self.header.itemsize
        return min(height, max(1, MAX_JOINT_SEGMENT_BYTES // row_bytes)), width

    @property
    def grid(self) -> "Grid | None":
        return self._finest.grid

    @property
    def is_map(self) -> bool:
        return True

    def placement(self) -> Placement | None:
        return self._finest.placement()

    def check(self, *, whole: bool = True) -> None:
        for layer in self._used:
            with about(layer.path), as_input_errors():
                layer.image.check(whole=False)
        super().check(whole=whole)

    def _read(self, window: Window | None, *, indices: bool) -> Decoded:
        parts = {layer: layer.read(window) for layer in self._used}
        names: list[str] = []
        first_columns = {}
        for layer in self._layers:
            first_columns[layer] = len(names)
            names += self._unused.get(layer) or layer.band_names(parts[layer])

        shape = parts[self._used[0]].samples.shape[:2]
        dtype = np.result_type(*(part.samples.dtype for part in parts.values()))
        white = None if dtype.kind == "f" else max(part.white or 0 for part in parts.values())
        model: Model = "grey" if len(names) == 1 else "bands" if self.grid else "channels"
        joined = Decoded(np.zeros((*shape, len(names)), dtype), white, model, band_names=names)
        no_data: list[float | None] = [None] * len(names)
        scales = [1.0] * len(names)
        offsets = [0.0] * len(names)
        for layer, part in parts.items():
            name = printable(layer.path)
            if part.samples.shape[:2] != shape:
                raise InputError(f"{name}: its orientation differs from that of the first file")
            for column, band in enumerate(_bands_but_alpha(part), first_columns[layer]):
                joined.samples[..., column] = part.samples[..., band]
                no_data[column] = _no_data(part, band)
                if part.scales:
                    scales[column] = part.scales[band]
                    offsets[column] = part.offsets[band]
            if part.included is not None:
                joined.include_only(part.included)
            if part.alpha_band is not None:
                joined.include_only(part.samples[..., part.alpha_band] > 0)
            if layer.image.pages > self.pages:  # The stack's own notes speak for the others.
                joined.notices += [f"{name}: {note}" for note in part.notices]
        return dataclasses.replace(joined, no_data=no_data, scales=scales, offsets=offsets)


def footprint_of(path: Path) -> str | None:
    """Return a key that is equal for maps of the same ground; `None` for any other file."""
    try:
        with open_image(path, ReadingOptions()) as image:
            return image.grid.footprint if image.grid else None
    except InputError:
        return None


def _unused_layers(layers: list[Layer], reading: ReadingOptions) -> dict[Layer, list[str]]:
    """Return the layers that have none of the chosen bands, each with the names of its own."""
    if not isinstance(reading.bands, tuple):
        return {}
    names = {layer: layer.band_names() for layer in layers}
    owners = [layer for layer in layers for _ in names[layer]]
    every_name = [name for layer in layers for name in names[layer]]
    no_pixels = Decoded(np.empty((0, 0, len(owners))), None, "bands", band_names=every_name)
    used = {owners[band] for band in no_pixels.bands_in_use(reading.bands)}
    return {layer: names[layer] for layer in layers if layer not in used}


def _fineness(image: OpenImage) -> tuple[int, bool]:
    """Rank images of one place by their pixels, and then by whether they have a grid."""
    return image.header.height * image.header.width, image.grid is not None


def _resampling_indices(
    image: OpenImage, finest: OpenImage, finest_path: Path
) -> tuple[ndarray, ndarray] | None:
    """Return the rows and columns of `image` under the centres of those of `finest`.

    That is `None` if they are the same. At the edges, some may lie just outside the image.
    """
    other = printable(finest_path)
    shape = image.header.shape
    fine_shape = finest.header.shape
    grid = image.grid
    fine_grid = finest.grid
    if not (grid and fine_grid and grid.transform and fine_grid.transform):
        if shape != fine_shape:
            raise InputError(
                f"its size is {shape[1]}x{shape[0]}, but that of {other} is {fine_shape[1]}x"
                f"{fine_shape[0]}; files of unlike sizes can be stacked only if both are maps"
            )
        return None
    if grid.crs and fine_grid.crs and grid.crs != fine_grid.crs:
        raise InputError(
            f"it is in {grid.crs_name}, but {other} is in {fine_grid.crs_name}; "
            "reproject it before stacking"
        )

    matrix = grid.pixels_from(fine_grid)
    if max(abs(matrix[0, 1]), abs(matrix[1, 0])) > MAX_ROTATION * abs(matrix[0, 0]):
        raise InputError(f"its grid is rotated against that of {other}; warp it before stacking")
    indices = []
    for axis, size, fine_size in zip((1, 0), shape, fine_shape, strict=True):
        step = matrix[axis, axis]
        start = matrix[axis, 2]
        first_edge, last_edge = sorted((start, start + step * fine_size))
        if max(abs(first_edge), abs(last_edge - size)) > MAX_EDGE_OFFSET:
            raise InputError(
                f"it does not cover the same ground as {other}; crop both to one extent or, "
                "if they are tiles of a mosaic, leave out `stack=True`"
            )
        centres = start + step * (np.arange(fine_size) + 0.5)
        indices.append(np.floor(centres + 1e-6).astype(np.intp))  # A tie goes one way.
    rows, columns = indices
    is_same = np.array_equal(rows, range(shape[0])) and np.array_equal(columns, range(shape[1]))
    return None if is_same else (rows, columns)


def _read_resampled(
    image: OpenImage, rows: ndarray, columns: ndarray, *, is_whole: bool
) -> Decoded:
    """Return the pixels where these rows and columns cross. Those outside it are excluded."""
    height, width, *_ = image.header
    near_rows = rows.clip(0, height - 1)
    near_columns = columns.clip(0, width - 1)
    is_inside = (near_rows == rows)[:, None] & (near_columns == columns)
    if is_whole:
        decoded = image.decode(indices=True)
    else:
        spans = (slice(int(each.min()), int(each.max()) + 1) for each in (near_rows, near_columns))
        window = Window(*spans)
        decoded = image.decode(window=window, indices=True)
        near_rows -= window.corner[0]
        near_columns -= window.corner[1]
    decoded.samples = decoded.samples.take(near_columns, axis=1).take(near_rows, axis=0)
    if decoded.included is not None:
        decoded.included = decoded.included.take(near_columns, axis=1).take(near_rows, axis=0)
    if not is_inside.all():
        decoded.include_only(is_inside)
    return decoded


def _bands_but_alpha(part: Decoded) -> list[int]:
    return [band for band in range(part.samples.shape[2]) if band != part.alpha_band]


def _no_data(part: Decoded, band: int) -> float | None:
    """Return a band's no-data value, rounded as its samples are, so that it survives widening."""
    value = part.no_data[band] if part.no_data else None
    if value is None or part.samples.dtype.kind != "f":
        return value
    with np.errstate(over="ignore"):
        return float(part.samples.dtype.type(value))


def _differing_words(names: list[str]) -> list[str]:
    """Return the names, less the words that they share at either end."""
    words = [WORD.findall(name) for name in names]
    start = _shared_length(words)
    end = _shared_length([each[start:][::-1] for each in words])
    words = [each[start : len(each) - end] for each in words]
    follow_one_pattern = len({len(each) for each in words}) == 1
    if follow_one_pattern and len({tuple(each[:1]) for each in words}) == len(words):
        words = [each[:1] for each in words]  # B02 and B05, for B02_10m and B05_20m.
    return ["".join(each).strip(SEPARATORS) for each in words]


def _shared_length(names: Sequence[Sequence[str]]) -> int:
    """Count the words that start every one of the names."""
    count = 0
    for words in zip(*names, strict=False):
        if len(set(words)) > 1:
            break
        count += 1
    return count
