"""From a TIFF's directories to the pages that a user counts, with their levels and channels."""

import math
import threading
from typing import IO, Any, NamedTuple

import numpy as np
from numpy import ndarray
from tifffile import TiffFile

from glscluster.errors import InputError
from glscluster.files import file_stamp
from glscluster.image.formats.base import OpenFile
from glscluster.image.formats.tiff import segments
from glscluster.image.windows import Window

CHANNEL_AXES = "CE"  # Channels and wavelengths.
# What slide scanners store beside the slide.
ASIDES = {"thumbnail", "label", "macro", "overview", "label image", "macro image"}
LONG_STACK = 16

_last_stack = threading.local()


class Page(NamedTuple):
    """One slice, time point or page of a document."""

    levels: list[Any]  # tifffile's series, from the largest down.
    planes: list[int]  # The place in each series of every channel.
    depth: int  # The slice, where a directory holds a volume.

    def directory(self, level: int, channel: int = 0) -> Any:
        """In a stack under one header, the first directory speaks for all."""
        series = self.levels[level]
        found = series.keyframe if series.is_truncated else series[self.planes[channel]]
        if found is None:
            raise InputError("a part of it is missing, or is in another file")
        return found

    def check_is_complete(self, level: int) -> None:
        for channel in range(len(self.planes)):
            directory = self.directory(level, channel)
            end = np.add(directory.dataoffsets, directory.databytecounts).max()
            if end > directory.parent.filehandle.size:
                raise InputError("the file is truncated")

    def read_window(self, level: int, window: Window) -> ndarray:
        first = self.levels[level].keyframe
        samples = np.empty((*window.shape, len(self.planes), first.samplesperpixel), first.dtype)
        for channel in range(len(self.planes)):
            with first.parent.filehandle.lock:
                directory = self.directory(level, channel)
            segments.read_window(directory, window, samples[:, :, channel])
        return samples.reshape(*window.shape, -1)

    def read(self, level: int, threads: int) -> ndarray:
        """(height, width, bands)"""
        channels = [self._channel(level, number, threads) for number in range(len(self.planes))]
        return channels[0] if len(channels) == 1 else np.concatenate(channels, axis=2)

    def _channel(self, level: int, channel: int, threads: int) -> ndarray:
        series, directory = self.levels[level], self.directory(level, channel)
        tiff, first = series.parent, series.keyframe
        if series.is_truncated:
            start = series.dataoffset + self.planes[channel] * first.nbytes
            stored = tiff.filehandle.read_array(
                tiff.byteorder + first.dtype.char, first.size, start
            )
        else:
            stored = directory.asarray(squeeze=False, maxworkers=threads)
        # tifffile's normalised axes are planes, depth, lines, columns and interleaved samples.
        planes = stored.reshape(first.shaped)[:, self.depth]
        return np.moveaxis(planes[..., 0], 0, -1) if len(planes) > 1 else planes[0]


class _Relay:
    """A handle that stands for whichever one is open on the same file now."""

    def __init__(self, handle: IO[bytes]) -> None:
        self.handle = handle

    def __getattr__(self, name: str) -> Any:
        return getattr(self.handle, name)


def open_pages(file: OpenFile) -> tuple[TiffFile, list[Page]]:
    """Each thread remembers its last long stack, lest every page of it list them all again."""
    stamp = file.path and file_stamp(file.path)
    if stamp and getattr(_last_stack, "stamp", None) == stamp:
        _last_stack.relay.handle = file.handle
        return _last_stack.found
    relay: Any = _Relay(file.handle)
    tiff = _open_tiff(file._replace(handle=relay))
    tiff.filehandle.set_lock(True)
    pages = _list_pages(tiff)
    if len(pages) > LONG_STACK:
        _last_stack.stamp, _last_stack.relay, _last_stack.found = stamp, relay, (tiff, pages)
    return tiff, pages


def _open_tiff(file: OpenFile) -> TiffFile:
    """A stack that goes on in other files, or once did, is read as the pages that this one has."""

    def opened(**flags: Any) -> TiffFile:
        file.handle.seek(0)
        name = file.path.name if file.path else "image.tif"
        flags |= {"_multifile": False, "is_mmstack": False, "is_ndtiff": False}
        return TiffFile(file.handle, name=name, **flags)

    tiff = opened()
    if not (tiff.pages and (tiff.is_imagej or tiff.is_ome)):
        return tiff
    link = tiff.pages.next_page_offset  # Where the last directory would point to another.
    if link is None or any(file.read(tiff.tiff.offsetsize, link)):
        raise InputError("the file is truncated")
    if all(series.is_truncated or _count(series) <= len(tiff.pages) for series in tiff.series):
        return tiff
    return opened(is_imagej=False, is_ome=False)


def _list_pages(tiff: TiffFile) -> list[Page]:
    """Thumbnails, overviews, labels and masks are stored as images too, but are not counted."""
    pyramids = [pyramid for series in tiff.series for pyramid in _pyramids(series)]
    pyramids = [levels for levels in pyramids if not _is_aside(levels[0])] or pyramids
    if not pyramids:
        raise InputError("the file is truncated")
    pages = [
        Page(levels, planes, depth)
        for levels in pyramids
        for planes in _planes(levels[0])
        for depth in range(levels[0].keyframe.imagedepth)
    ]
    if tiff.series[0].kind == "generic":  # Which gathers pages by their size.
        pages = [page for page in pages if not _is_reduced_copy(page)] or pages
        pages.sort(key=lambda page: page.directory(0).treeindex)
    return pages


def _pyramids(series: Any) -> list[list[Any]]:
    """tifffile takes any page of half another's size for a level, even in a plain document."""
    levels, others = [series], []
    for level in series.levels[1:]:
        first = level.keyframe
        is_level = first.is_reduced or first.is_subifd or first.is_tiled or series.kind != "generic"
        if is_level and first.is_mask == series.keyframe.is_mask:
            levels.append(level)
        else:
            others.append([level])
    return [levels, *others]


def _is_aside(series: Any) -> bool:
    first = series.keyframe
    is_marked = first.is_mask or (first.is_reduced and series.kind != "generic")
    return is_marked or (series.kind != "shaped" and series.name.lower() in ASIDES)


def _is_reduced_copy(page: Page) -> bool:
    return page.directory(0).keyframe.is_reduced


def _count(series: Any) -> int:
    """The directories that its shape calls for."""
    return series.size // max(1, series.keyframe.size)


def _planes(series: Any) -> list[list[int]]:
    """For each page, the places of its channels among the series' directories."""
    count = _count(series)
    outer = next(n for n in range(series.ndim + 1) if math.prod(series.shape[:n]) >= count)
    places = np.arange(count).reshape(series.shape[:outer])
    channels = [axis for axis in range(outer) if series.axes[axis] in CHANNEL_AXES]
    places = np.moveaxis(places, channels, range(-len(channels), 0))
    return places.reshape(-1, math.prod(series.shape[axis] for axis in channels)).tolist()
