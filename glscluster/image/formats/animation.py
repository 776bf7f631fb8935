"""The frames of GIF, PNG, WebP and AVIF animations, read in order through imageio.

A frame is drawn over those before it, so reaching it means decoding them all. `Animation.frames`
streams them. `shared_animation` lets jobs that each open the file for one frame share a stream.
"""

import functools
import io
import threading
from collections.abc import Hashable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from numpy import ndarray
from PIL import Image

from glscluster.files import file_stamp
from glscluster.image.formats.base import OpenFile, check_size
from glscluster.image.formats.exif import UNREADABLE

# Threads ask for their frames slightly out of order, so the latest frames are kept.
MAX_RECENT_FRAMES = 64
MAX_RECENT_BYTES = 128_000_000

_opening_lock = threading.Lock()  # So that threads that start together share one animation.


class Frame(NamedTuple):
    """The whole canvas, as it looks once a frame is drawn."""

    pixels: ndarray  # (height, width) or (height, width, channels). Read-only.
    milliseconds: float | None  # How long it shows. `None` if the file does not say.


class Animation:
    """An animated file, held in memory as it is stored.

    Parameters
    ----------
    content
        The file's bytes. imageio never gets a name, which it might take for an address.
    formats
        Pillow's names of the formats that the file may have.
    max_pixels
        The most pixels that may be decoded at once.
    """

    def __init__(self, content: bytes, formats: tuple[str, ...], max_pixels: int) -> None:
        self.content = content
        self.max_pixels = max_pixels
        # Only its header is used. It is never loaded or moved, so threads may share it.
        self.image = Image.open(io.BytesIO(content), formats=formats)
        self.frame_count: int = getattr(self.image, "n_frames", 1)
        self._lock = threading.Lock()
        self._stream: Iterator[tuple[int, Frame]] | None = None
        self._recent: dict[int, Frame] = {}

    @property
    def plays(self) -> int:
        """How many times it plays; 0 means for ever."""
        loop = self.image.info.get("loop")
        if self.image.format != "GIF":
            return loop or 0
        if loop is None:
            return 1
        return loop + 1 if loop else 0  # A GIF counts the repeats after the first play.

    def frames(self) -> Iterator[Frame]:
        """Yield every frame in order, as grey or RGB, with alpha if the file has transparency."""
        import imageio.v3 as iio

        # Any frame of a GIF may bring a colour palette of its own.
        is_grey = self.image.mode in ("1", "L", "LA") and self.image.format != "GIF"
        mode = "L" if is_grey else "RGB"
        if self.image.has_transparency_data:
            mode += "A"

        reader = iio.imopen(io.BytesIO(self.content), "r", plugin="pillow")
        with reader:
            with suppress(*UNREADABLE):
                reader.metadata(index=0)  # Damaged EXIF raises once, when it is first parsed.
            # Not `reader.read`, which changes how Pillow loads GIFs in the whole process.
            canvases = reader.iter(mode=mode, writeable_output=False)
            for index in range(self.frame_count):
                height, width, *_ = reader.properties(index=index).shape  # A GIF may grow.
                check_size(width, height, self.max_pixels)
                pixels = next(canvases)
                yield Frame(pixels, reader.metadata(index=index).get("duration"))

    def frame(self, index: int) -> Frame:
        """Return the frame at `index`, from 0, going on from the last request where possible."""
        with self._lock:
            if index in self._recent:
                return self._recent[index]
            stream = self._stream
            self._stream = None  # A stream that raises an error cannot go on.
            if stream is None or index < max(self._recent):
                stream = enumerate(self.frames())
                self._recent.clear()
            while index not in self._recent:
                self._remember(*next(stream))
            if index + 1 < self.frame_count:
                self._stream = stream
            return self._recent[index]

    def _remember(self, index: int, frame: Frame) -> None:
        """Add a frame to the recent ones, and drop the oldest that no longer fit."""
        self._recent[index] = frame
        room = min(MAX_RECENT_FRAMES, MAX_RECENT_BYTES // frame.pixels.nbytes)
        while len(self._recent) > max(1, room):
            del self._recent[min(self._recent)]


def shared_animation(
    kind: type[Animation], file: OpenFile, formats: tuple[str, ...], max_pixels: int
) -> Animation:
    """Return the file's animation, the same object as last time if the file has not changed.

    Parameters
    ----------
    kind
        `Animation`, or the subclass that reads this file.
    file
        The open file. One that has no path is not shared.
    formats, max_pixels
        As for `Animation`.
    """
    if file.path is None:
        return kind(file.read(), formats, max_pixels)
    with _opening_lock:
        stamp = file_stamp(file.path)
        return _cached_animation(kind, file.path, stamp, formats, max_pixels)  # type: ignore[arg-type]


@functools.lru_cache(maxsize=2)  # An image and its mask or reference.
def _cached_animation(
    kind: type[Animation], path: Path, stamp: Hashable, formats: tuple[str, ...], max_pixels: int
) -> Animation:
    """Read an animation. `stamp` serves only as part of the cache's key."""
    return kind(path.read_bytes(), formats, max_pixels)
