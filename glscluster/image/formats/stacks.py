"""Reading several files as the bands of one image, on the finest of their grids."""

import dataclasses
import os
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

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

MAX_ROTATION = 1e-9  # Between two grids, as the tangent of the angle.
MAX_JOINT_SEGMENT_BYTES = 64_000_000  # Of all the bands together.


class Layer(NamedTuple):
    """One file of a stack."""

    path: Path
    name: str
    image: OpenImage
    # For each row and each column of the stack, the file's own. `None` where they are the same.
    rows_and_columns: tuple[ndarray, ndarray] | None


@contextmanager
def open_stack(stack: "Stack", reading: ReadingOptions) -> Iterator["StackImage"]:
    """Open every file of the stack, for as long as the block lasts."""
    if not stack.paths:
        raise InputError("a stack needs at least one file")
    every_band = dataclasses.replace(reading, bands=ALL, show=None)
    with ExitStack() as open_files:
        images = []
        for path in stack.paths:
            with about(path):
                images.append(open_files.enter_context(open_image(path, every_band)))
        yield StackImage(stack, images, reading)


def footprint_of(path: Path) -> str | None:
    """Return a key that is equal for maps of the same ground; `None` for any other file."""
    try:
        with open_image(path, ReadingOptions()) as image:
            return image.grid.footprint if image.grid else None
    except InputError:
        return None


class StackImage(OpenImage):
    """The bands of several open images. A coarser pixel is repeated, so no value is a blend."""

    def __init__(self, stack: "Stack", images: list[OpenImage], reading: ReadingOptions) -> None:
        super().__init__(None, reading, min(image.pages for image in images))
        self.levels = min(image.levels for image in images)
        self.is_lossy = any(image.is_lossy for image in images)
        self._finest = max(images, key=_fineness)
        finest_path = stack.paths[images.index(self._finest)]
        self._layers = []
        for path, name, image in zip(stack.paths, stack.band_names, images, strict=True):
            with about(path):
                indices = _resampling_indices(image, self._finest, finest_path)
            self._layers.append(Layer(path, name, image, indices))

    @property
    def header(self) -> Header:
        headers = [layer.image.header for layer in self._layers]
        bands = sum(header.bands for header in headers)
        itemsize = max(header.itemsize for header in headers)
        return Header(*self._finest.header[:2], bands, itemsize, self.pages)

    @property
    def segment_shape(self) -> Shape | None:
        """As large as any file's tiles or strips, so that few are decoded twice, if that fits."""
        shapes = [layer.image.segment_shape for layer in self._layers]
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
        for layer in self._layers:
            with about(layer.path), as_input_errors():
                layer.image.check(whole=False)
        super().check(whole=whole)

    def _stored(self) -> Decoded:
        return self._join([_read_layer(layer, None) for layer in self._layers])

    def _window(self, window: Window) -> Decoded:
        return self._join([_read_layer(layer, window) for layer in self._layers])

    def _join(self, parts: list[Decoded]) -> Decoded:
        """Return the bands of all parts but their alphas, masked by the parts that are in use."""
        shape = parts[0].samples.shape[:2]
        owners = []  # For each band of the stack: the number of its part, and its own in that.
        for number, part in enumerate(parts):
            if part.samples.shape[:2] != shape:
                name = printable(self._layers[number].path)
                raise InputError(f"{name}: its orientation differs from that of the first file")
            owners += [(number, b) for b in range(part.samples.shape[2]) if b != part.alpha_band]

        dtype = np.result_type(*(part.samples.dtype for part in parts))
        white = None if dtype.kind == "f" else max(part.white or 0 for part in parts)
        model: Model = "grey" if len(owners) == 1 else "bands" if self.grid else "channels"
        joined = Decoded(np.empty((*shape, len(owners)), dtype), white, model)
        for column, (number, band) in enumerate(owners):
            joined.samples[..., column] = parts[number].samples[..., band]
        joined.band_names = [_band_name(self._layers[n].name, parts[n], b) for n, b in owners]
        joined.no_data = [_no_data(parts[n], band) for n, band in owners]
        if any(part.scales for part in parts):
            joined.scales = [parts[n].scales[b] if parts[n].scales else 1.0 for n, b in owners]
            joined.offsets = [parts[n].offsets[b] if parts[n].offsets else 0.0 for n, b in owners]

        for number in {owners[band][0] for band in joined.bands_in_use(self.reading.bands)}:
            part = parts[number]
            if part.included is not None:
                joined.include_only(part.included)
            if part.alpha_band is not None:
                joined.include_only(part.samples[..., part.alpha_band] > 0)
        for layer, part in zip(self._layers, parts, strict=True):
            if layer.image.pages > self.pages:  # The stack's own notes speak for the others.
                joined.notices += [f"{printable(layer.path)}: {note}" for note in part.notices]
        return joined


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
    shape = image.header[:2]
    fine_shape = finest.header[:2]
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

    # From a column and a row of the finest grid to those of this one.
    matrix = np.linalg.solve(*(np.reshape(each.transform, (3, 3)) for each in (grid, fine_grid)))
    if max(abs(matrix[0, 1]), abs(matrix[1, 0])) > MAX_ROTATION * abs(matrix[0, 0]):
        raise InputError(f"its grid is rotated against that of {other}; warp it before stacking")
    indices = []
    for axis, size, fine_size in zip((1, 0), shape, fine_shape, strict=True):
        step = matrix[axis, axis]
        start = matrix[axis, 2]
        first_edge, last_edge = sorted((start, start + step * fine_size))
        # Edges may differ by less than a pixel, as those of Landsat's panchromatic band do.
        if max(abs(first_edge), abs(last_edge - size)) > 0.999:
            raise InputError(
                f"it does not cover the same ground as {other}; "
                "crop both to one extent before stacking"
            )
        centres = start + step * (np.arange(fine_size) + 0.5)
        indices.append(np.floor(centres + 1e-6).astype(np.intp))  # A tie goes one way.
    rows, columns = indices
    is_same = np.array_equal(rows, range(shape[0])) and np.array_equal(columns, range(shape[1]))
    return None if is_same else (rows, columns)


def _read_layer(layer: Layer, window: Window | None) -> Decoded:
    """Return the layer's samples in a window of the stack, or in all of it."""
    with about(layer.path), as_input_errors():
        if layer.rows_and_columns is None:
            return layer.image.decode(window=window, indices=window is None)
        rows, columns = layer.rows_and_columns
        if window:
            row_span, column_span = window
            rows = rows[row_span]
            columns = columns[column_span]
        return _read_resampled(layer.image, rows, columns, is_whole=window is None)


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
        decoded = image.decode(window=window)
        near_rows -= window.corner[0]
        near_columns -= window.corner[1]
    decoded.samples = decoded.samples.take(near_columns, axis=1).take(near_rows, axis=0)
    if decoded.included is not None:
        decoded.included = decoded.included.take(near_columns, axis=1).take(near_rows, axis=0)
    if not is_inside.all():
        decoded.include_only(is_inside)
    return decoded


def _band_name(file_name: str, part: Decoded, band: int) -> str:
    """Name a band after its file and, if that has several, after its own name or number."""
    if part.samples.shape[2] - (part.alpha_band is not None) == 1:
        return file_name
    own_name = part.band_names[band] if part.band_names else ""
    return f"{file_name}_{own_name or band + 1}"


def _no_data(part: Decoded, band: int) -> float | None:
    """Return a band's no-data value, rounded as its samples are, so that it survives widening."""
    value = part.no_data[band] if part.no_data else None
    if value is None or part.samples.dtype.kind != "f":
        return value
    with np.errstate(over="ignore"):
        return float(part.samples.dtype.type(value))


# Names are compared a word at a time, so that B02 and B03 do not shrink to 2 and 3.
WORD = re.compile(r"[^\W_]+|[\W_]")
SEPARATORS = " _-."


@dataclass(frozen=True)
class Stack:
    """A source whose bands are those of several files.

    Attributes
    ----------
    paths
        The files, in the order of their bands.
    """

    paths: tuple[Path, ...]

    @property
    def name(self) -> str:
        """The words that start every file's name, or else the name of the first one's folder."""
        words = [WORD.findall(path.stem) for path in self.paths]
        shared = "".join(words[0][: _shared_length(words)]).strip(SEPARATORS)
        return shared or self.paths[0].resolve().parent.name or "stack"

    @property
    def band_names(self) -> list[str]:
        """For each file, the words that tell it from the others: B02 for T33_B02_10m.tif."""
        stems = [path.stem for path in self.paths]
        folders = [path.resolve().parent.name for path in self.paths]
        short = _differing_words(stems)
        if not any(name.isdigit() for name in short):  # Those would be taken for band numbers.
            stems = short if all(short) else stems
        for names in (stems, folders):
            if len(set(names)) == len(names):
                return names
        return [os.fspath(path) for path in self.paths]

    def open_files(self, reading: ReadingOptions) -> AbstractContextManager["StackImage"]:
        """Open every file, for as long as the block lasts."""
        return open_stack(self, reading)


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


def _shared_length(names: list[list[str]]) -> int:
    """Count the words that start every one of the names."""
    count = 0
    for words in zip(*names, strict=False):
        if len(set(words)) > 1:
            break
        count += 1
    return count
