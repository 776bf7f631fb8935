"""Reading a window of a TIFF directory from just the tiles or strips that it touches."""

from typing import Any

import numpy as np
from numpy import ndarray

from glscluster.errors import InputError, one_line
from glscluster.image.windows import Shape, Window


def segment_shape(directory: Any) -> Shape:
    """Of the smallest piece that can be read alone."""
    if directory.is_tiled:
        return directory.tilelength, directory.tilewidth
    return 1 if _is_raw(directory) else directory.rowsperstrip, directory.imagewidth


def read_window(directory: Any, window: Window, out: ndarray) -> None:
    """Into `out`, which is (lines, columns, the directory's samples). Threads may share a file."""
    first = directory.keyframe
    planes, *_, interleaved = first.shaped
    for plane in range(planes):
        bands = out[..., plane * interleaved : (plane + 1) * interleaved]
        if _is_raw(first) and not first.is_tiled:
            bands[:] = _raw_lines(directory, plane, window.lines)[:, window.columns]
            continue
        size = segment_shape(first)
        down, across = -(-first.imagelength // size[0]), -(-first.imagewidth // size[1])
        for (row, column), extent in window.tiles(size):
            segment = _segment(directory, (plane * down + row) * across + column, extent)
            part = first.nodata if segment is None else segment[window.within(extent)]
            bands[extent.within(window)] = part


def _is_raw(directory: Any) -> bool:
    return bool(directory.is_final)  # Its samples lie in order, as they are.


def _raw_lines(directory: Any, plane: int, lines: slice) -> ndarray:
    first, tiff = directory.keyframe, directory.parent
    *_, height, width, interleaved = first.shaped
    line = width * interleaved
    start = directory.dataoffsets[0] + (plane * height + lines.start) * line * first.dtype.itemsize
    with tiff.filehandle.lock:
        tiff.filehandle.seek(start)
        count = (lines.stop - lines.start) * line
        values = tiff.filehandle.read_array(tiff.byteorder + first.dtype.char, count)
    return values.reshape(-1, width, interleaved)


def _segment(directory: Any, number: int, extent: Window) -> ndarray | None:
    """`None` for one that the file leaves out."""
    first, file = directory.keyframe, directory.parent.filehandle
    if not (directory.databytecounts[number] and directory.dataoffsets[number]):
        return None
    with file.lock:
        file.seek(directory.dataoffsets[number])
        stored, decode = file.read(directory.databytecounts[number]), first.decode
    try:
        segment = decode(
            stored, number, jpegtables=directory.jpegtables, jpegheader=first.jpegheader
        )
    except (ValueError, RuntimeError) as error:
        top, left = extent.corner
        raise InputError(
            f"its {'tile' if first.is_tiled else 'strip'} at line {top:,} and column {left:,} "
            f"is damaged ({one_line(error)})"
        ) from error
    return np.asarray(segment[0][0])
