"""From a TIFF's directories to the pages that a user counts, with their levels and channels.

A directory is one stored image. tifffile groups directories into series, which have named axes,
such as time, slice, channel, Y and X. A page takes one directory of a series for each channel.
"""

import math
import threading
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
from numpy import ndarray
from tifffile import TiffFile

from glscluster.errors import InputError
from glscluster.files import file_stamp
from glscluster.image.formats.base import OpenFile
from glscluster.image.formats.tiff import segments
from glscluster.image.windows import Window

CHANNEL_AXES = "CE"  # Channels and wavelengths.
SAMPLE_AXIS = "S"
# What slide scanners store beside the slide.
ASSOCIATED_IMAGES = {"thumbnail", "label", "macro", "overview", "label image", "macro image"}
MIN_CACHED_PAGES = 17
MAX_UNNAMED_BANDS = 16  # No stack of images is as narrow as this.

_last_stack = threading.local()


@dataclass
class Page:
    """One slice, time point or page of a document."""

    levels: list[Any]  # tifffile's series, one for each size, from the largest down.
    positions: list[int]  # Which directories of each series it takes, one for each channel.
    depth: int = 0  # Which slice it takes, where a directory holds a volume.

    @property
    def has_channel_directories(self) -> bool:
        """Whether its bands come from several directories, whose tags then describe only one."""
        return len(self.positions) > 1

    @property
    def can_read_windows(self) -> bool:
        series = self.levels[0]
        return not series.is_truncated and series.keyframe.imagedepth == 1

    def shape(self, level: int) -> tuple[int, int, int]:
        """Return the height, width and number of bands at `level`."""
        tags = self.levels[level].keyframe
        return tags.imagelength, tags.imagewidth, len(self.positions) * tags.samplesperpixel

    def directory(self, level: int, channel: int = 0) -> Any:
        """Return the directory of `channel` at `level`, or the one that speaks for a stack."""
        series = self.levels[level]
        # tifffile calls a series truncated if its planes all lie under one directory.
        found = series.keyframe if series.is_truncated else series[self.positions[channel]]
        if found is None:
            raise InputError("a part of it is missing, or is in another file")
        return found

    def check_is_complete(self, level: int) -> None:
        """Refuse a file that ends before the samples of `level` do."""
        for channel in range(len(self.positions)):
            segments.check_is_complete(self.directory(level, channel))

    def read(self, level: int, threads: int) -> ndarray:
        """Return all of `level` as (height, width, bands), decoded on so many `threads`."""
        channels = []
        for channel in range(len(self.positions)):
            planes = self._read_directory(level, channel, threads)[:, self.depth]
            channels.append(np.moveaxis(planes[..., 0], 0, -1) if len(planes) > 1 else planes[0])
        return channels[0] if len(channels) == 1 else np.concatenate(channels, axis=2)

    def read_window(self, level: int, window: Window) -> ndarray:
        """Return `window` of `level` as (height, width, bands)."""
        tags = self.levels[level].keyframe
        samples = np.empty((*window.shape, len(self.positions), tags.samplesperpixel), tags.dtype)
        for channel in range(len(self.positions)):
            with tags.parent.filehandle.lock:
                directory = self.directory(level, channel)
            segments.read_window(directory, window, samples[:, :, channel])
        return samples.reshape(*window.shape, -1)

    def _read_directory(self, level: int, channel: int, threads: int) -> ndarray:
        """Return one directory as (planes, depth, rows, columns, interleaved samples)."""
        series = self.levels[level]
        tiff = series.parent
        tags = series.keyframe
        if series.is_truncated:  # One directory stands for all planes, which follow each other.
            start = series.dataoffset + self.positions[channel] * tags.nbytes
            stored = tiff.filehandle.read_array(tiff.byteorder + tags.dtype.char, tags.size, start)
        else:
            stored = self.directory(level, channel).asarray(squeeze=False, maxworkers=threads)
        return stored.reshape(tags.shaped)


@dataclass(kw_only=True)
class ArrayPage(Page):
    """A page of an array whose last two axes, which a directory holds, are not Y and X.

    An array of (height, width, 5), for one, is stored as a narrow directory for each row.
    """

    axes: str  # The names of the axes that its directories make up together.
    lengths: tuple[int, ...]

    @property
    def has_channel_directories(self) -> bool:
        return True

    @property
    def can_read_windows(self) -> bool:
        return False

    def shape(self, level: int) -> tuple[int, int, int]:
        height = self.lengths[self.axes.index("Y")]
        width = self.lengths[self.axes.index("X")]
        return height, width, math.prod(self.lengths) // (height * width)

    def read(self, level: int, threads: int) -> ndarray:
        tags = self.levels[level].keyframe
        stored = np.empty((len(self.positions), *tags.shaped), tags.dtype)
        for number in range(len(self.positions)):
            stored[number] = self._read_directory(level, number, threads)
        sides = self.axes.index("Y"), self.axes.index("X")
        return np.moveaxis(stored.reshape(self.lengths), sides, (0, 1)).reshape(self.shape(level))


class _HandleProxy:
    """Stands for whichever handle is now open on a file, so that a `TiffFile` outlives its own."""

    def __init__(self, handle: IO[bytes]) -> None:
        self.handle = handle

    def __getattr__(self, name: str) -> Any:
        return getattr(self.handle, name)


def open_pages(file: OpenFile) -> tuple[TiffFile, list[Page]]:
    """Return tifffile's view of `file`, and its pages.

    Each thread remembers its last long stack, or reading every page would take quadratic time.
    """
    stamp = file.path and file_stamp(file.path)
    if stamp and getattr(_last_stack, "stamp", None) == stamp:
        _last_stack.proxy.handle = file.handle
        return _last_stack.tiff, _last_stack.pages
    proxy: Any = _HandleProxy(file.handle)
    tiff = _open_tiff(file._replace(handle=proxy))
    tiff.filehandle.set_lock(True)
    pages = _list_pages(tiff)
    if len(pages) >= MIN_CACHED_PAGES:
        _last_stack.stamp = stamp
        _last_stack.proxy = proxy
        _last_stack.tiff = tiff
        _last_stack.pages = pages
    return tiff, pages


def _open_tiff(file: OpenFile) -> TiffFile:
    """Open a file alone. A stack that goes on in other files is read as the pages that it has."""

    def open_with(**flags: Any) -> TiffFile:
        file.handle.seek(0)
        name = file.path.name if file.path else "image.tif"
        flags |= {"_multifile": False, "is_mmstack": False, "is_ndtiff": False}
        return TiffFile(file.handle, name=name, **flags)

    tiff = open_with()
    if not (tiff.pages and (tiff.is_imagej or tiff.is_ome)):
        return tiff
    link = tiff.pages.next_page_offset  # Where the last directory would point to another.
    if link is None or any(file.read(tiff.tiff.offsetsize, link)):
        raise InputError("the file is truncated")
    is_complete = all(
        series.is_truncated or _directory_count(series) <= len(tiff.pages) for series in tiff.series
    )
    return tiff if is_complete else open_with(is_imagej=False, is_ome=False)


def _list_pages(tiff: TiffFile) -> list[Page]:
    """Return the pages in order. Thumbnails, overviews, labels and masks are none."""
    pyramids = [pyramid for series in tiff.series for pyramid in _split_false_levels(series)]
    pyramids = _join_overviews(pyramids)
    pyramids = [levels for levels in pyramids if not _is_associated(levels[0])] or pyramids
    if not pyramids:
        raise InputError("the file is truncated")
    pages = [page for levels in pyramids for page in _pages_of(levels)]
    if tiff.series[0].kind == "generic":  # tifffile groups such directories by their size alone.
        pages = [page for page in pages if not page.directory(0).keyframe.is_reduced] or pages
        pages.sort(key=lambda page: page.directory(0).treeindex)
    return pages


def _split_false_levels(series: Any) -> list[list[Any]]:
    """Return a series' true pyramid, then one for each page that tifffile mistook for a level.

    It takes any page of half another's size for one, even in a plain document.
    """
    pyramid = [series]
    others = []
    for level in series.levels[1:]:
        tags = level.keyframe
        is_level = tags.is_reduced or tags.is_subifd or tags.is_tiled or series.kind != "generic"
        if is_level and tags.is_mask == series.keyframe.is_mask:
            pyramid.append(level)
        else:
            others.append([level])
    return [pyramid, *others]


def _join_overviews(pyramids: list[list[Any]]) -> list[list[Any]]:
    """Add reduced copies to the pyramid before them. tifffile finds only steps of 2 to 4."""
    joined: list[list[Any]] = []
    for levels in pyramids:
        owner = next((own for own in reversed(joined) if _is_overview(levels[0], own[0])), None)
        if owner is None:
            joined.append(levels)
        else:
            owner += levels
            owner.sort(key=lambda level: -level.keyframe.size)
    return joined


def _is_overview(series: Any, full: Any) -> bool:
    """Return whether `series` is marked as a reduced copy, and looks like one of `full`."""
    small = series.keyframe
    large = full.keyframe
    if not small.is_reduced or large.is_reduced or series.name.lower() in ASSOCIATED_IMAGES:
        return False
    has_same_samples = (
        small.dtype == large.dtype
        and small.samplesperpixel == large.samplesperpixel
        and small.is_mask == large.is_mask
        and _directory_count(series) == _directory_count(full)
    )
    # Each side may have been rounded by a pixel.
    skew = abs(small.imagewidth * large.imagelength - small.imagelength * large.imagewidth)
    has_same_shape = skew <= large.imagewidth + large.imagelength
    return has_same_samples and has_same_shape and small.size < large.size


def _is_associated(series: Any) -> bool:
    """Return whether a series only accompanies an image: a mask, a thumbnail, a slide's label."""
    tags = series.keyframe
    if tags.is_mask or (tags.is_reduced and series.kind != "generic"):
        return True
    return series.kind != "shaped" and series.name.lower() in ASSOCIATED_IMAGES


def _directory_count(series: Any) -> int:
    """Return how many directories a series' shape calls for."""
    return series.size // max(1, series.keyframe.size)


def _pages_of(levels: list[Any]) -> list[Page]:
    """Return the pages of one pyramid."""
    series = levels[0]
    count = _directory_count(series)
    axes = _named_axes(series)
    if _splits_images(series, axes):
        image_axes = "YX" + CHANNEL_AXES + SAMPLE_AXIS
        first = next(axis for axis, name in enumerate(axes) if name in image_axes)
        runs = np.arange(count).reshape(math.prod(series.shape[:first]), -1).tolist()
        lengths = series.shape[first:]
        return [ArrayPage([series], run, axes=axes[first:], lengths=lengths) for run in runs]

    # The leading axes number the directories. Those of channels are moved last.
    leading = next(n for n in range(series.ndim + 1) if math.prod(series.shape[:n]) >= count)
    positions = np.arange(count).reshape(series.shape[:leading])
    channel_axes = [axis for axis in range(leading) if axes[axis] in CHANNEL_AXES]
    positions = np.moveaxis(positions, channel_axes, range(-len(channel_axes), 0))
    channel_count = math.prod(series.shape[axis] for axis in channel_axes)
    return [
        Page(levels, channels, depth)
        for channels in positions.reshape(-1, channel_count).tolist()
        for depth in range(series.keyframe.imagedepth)
    ]


def _named_axes(series: Any) -> str:
    """Return a series' axes. An array saved with none is (height, width, bands) if it looks so."""
    if series.kind == "shaped" and series.axes == "QYX":
        *sides, last = series.shape
        if last <= MAX_UNNAMED_BANDS and 4 * last <= min(sides):
            return "YX" + SAMPLE_AXIS
    return series.axes


def _splits_images(series: Any, axes: str) -> bool:
    """Return whether a saved array's Y and X are spread over several directories."""
    if series.kind != "shaped" or "Y" not in axes or "X" not in axes:
        return False
    first_side = min(axes.index("Y"), axes.index("X"))
    return math.prod(series.shape[first_side:]) > series.keyframe.size
