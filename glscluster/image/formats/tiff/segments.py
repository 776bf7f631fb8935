"""Reading a window of a TIFF directory from just the segments, tiles or strips, that it touches.

A `directory` is a `tifffile.TiffPage`, or a `TiffFrame`, whose `keyframe` has its tags.
"""

import math
from typing import Any

import numpy as np
from numpy import ndarray

from glscluster.errors import InputError, one_line
from glscluster.image.windows import Shape, Window


def segment_shape(directory: Any) -> Shape:
    """Return the shape of the smallest piece of `directory` that can be read alone."""
    if _is_raw(directory):
        return 1, directory.imagewidth
    return _stored_shape(directory)


def check_is_complete(directory: Any) -> None:
    """Refuse a file that ends before the segments of `directory` do."""
    end = np.add(directory.dataoffsets, directory.databytecounts).max()
    if end > directory.parent.filehandle.size:
        raise InputError("the file is truncated")


def read_window(directory: Any, window: Window, out: ndarray) -> None:
    """Decode a window into `out`, (rows, columns, samples). Threads may do so at once."""
    tags = directory.keyframe
    planes, *_, interleaved = tags.shaped
    rows, columns = window
    down, across = _segment_counts(tags)
    for plane in range(planes):
        bands = out[..., plane * interleaved : (plane + 1) * interleaved]
        if _is_raw(tags):
            bands[:] = _read_raw_rows(directory, plane, rows)[:, columns]
            continue
        for (row, column), extent in window.tiles(_stored_shape(tags)):
            segment = _decode_segment(directory, (plane * down + row) * across + column, extent)
            part = tags.nodata if segment is None else segment[window.within(extent)]
            bands[extent.within(window)] = part


def read_overlapping_tiles(directory: Any, shape: Shape, window: Window) -> ndarray:
    """Decode a window of tiles that overlap evenly, so that together they make an image of `shape`.

    Each tile covers those above it and to its left. None may be missing.
    """
    height, width = _stored_shape(directory)
    down, across = _segment_counts(directory)
    row_step = height - (directory.imagelength - shape[0]) // max(1, down - 1)
    column_step = width - (directory.imagewidth - shape[1]) // max(1, across - 1)
    touched = window.tiles((row_step, column_step))
    places = sorted({(min(row, down - 1), min(column, across - 1)) for (row, column), _ in touched})
    samples = np.empty((*window.shape, directory.samplesperpixel), directory.dtype)
    for row, column in places:
        extent = Window.whole((height, width)).moved(row * row_step, column * column_step)
        tile = _decode_segment(directory, row * across + column, extent)
        assert tile is not None
        samples[extent.within(window)] = tile[window.within(extent)]
    return samples


def stored_segments(directory: Any) -> ndarray | None:
    """Return a grid of flags for the segments that `directory` holds; `None` if it has all."""
    if all(directory.databytecounts) and all(directory.dataoffsets):
        return None
    is_stored = np.logical_and(directory.databytecounts, directory.dataoffsets)
    planes = directory.keyframe.shaped[0]
    _, across = _segment_counts(directory.keyframe)
    return is_stored.reshape(planes, -1, across).all(axis=0)


def flags_by_pixel(flags: ndarray, directory: Any, window: Window) -> ndarray:
    """Spread `flags`, one for each segment of `directory`, over the pixels of `window`."""
    rows, columns = window
    height, width = _stored_shape(directory)
    by_row = flags.take(np.arange(rows.start, rows.stop) // height, axis=0, mode="clip")
    return by_row.take(np.arange(columns.start, columns.stop) // width, axis=1)


def _stored_shape(directory: Any) -> Shape:
    """Return the shape of a tile or a strip."""
    if directory.is_tiled:
        return directory.tilelength, directory.tilewidth
    return directory.rowsperstrip, directory.imagewidth


def _segment_counts(directory: Any) -> tuple[int, int]:
    """Return how many segments a plane has, down and across."""
    height, width = _stored_shape(directory)
    return math.ceil(directory.imagelength / height), math.ceil(directory.imagewidth / width)


def _is_raw(directory: Any) -> bool:
    """Return whether the rows lie one after another in the file, with nothing to decode."""
    return bool(directory.is_final) and not directory.is_tiled


def _read_raw_rows(directory: Any, plane: int, rows: slice) -> ndarray:
    """Return whole rows of an uncompressed plane, as (rows, columns, interleaved samples)."""
    tags = directory.keyframe
    tiff = directory.parent
    *_, height, width, interleaved = tags.shaped
    row_samples = width * interleaved
    skipped_samples = (plane * height + rows.start) * row_samples
    count = (rows.stop - rows.start) * row_samples
    with tiff.filehandle.lock:
        tiff.filehandle.seek(directory.dataoffsets[0] + skipped_samples * tags.dtype.itemsize)
        values = tiff.filehandle.read_array(tiff.byteorder + tags.dtype.char, count)
    return values.reshape(-1, width, interleaved)


def _decode_segment(directory: Any, number: int, extent: Window) -> ndarray | None:
    """Return the samples of one segment, or `None` if the file leaves it out."""
    tags = directory.keyframe
    file = directory.parent.filehandle
    if not (directory.databytecounts[number] and directory.dataoffsets[number]):
        return None
    with file.lock:
        file.seek(directory.dataoffsets[number])
        content = file.read(directory.databytecounts[number])
        decode = tags.decode  # Its first use may read the file.
    try:
        segment, _, _ = decode(
            content, number, jpegtables=directory.jpegtables, jpegheader=tags.jpegheader
        )
    except (ValueError, RuntimeError) as error:
        top, left = extent.corner
        raise InputError(
            f"its {'tile' if tags.is_tiled else 'strip'} at row {top:,} and column {left:,} "
            f"is damaged ({one_line(error)})"
        ) from error
    return np.asarray(segment[0])  # The first slice of a volume one deep.
