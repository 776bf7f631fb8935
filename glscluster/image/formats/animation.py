"""The frames of GIF, PNG, WebP and AVIF animations, read in order.

A frame is drawn over those before it, so reaching it means decoding them all. `Animation.frames`
streams them. `shared_animation` lets jobs that each open the file for one frame share a stream.
"""

import functools
import io
import threading
from collections.abc import Hashable, Iterable, Iterator
from contextlib import suppress
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

import numpy as np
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


class Disposal(IntEnum):
    """What becomes of a frame's rectangle before the next is drawn, by APNG's numbers."""

    KEEP = 0
    CLEAR = 1
    RESTORE = 2  # To what it was before.


class Piece(NamedTuple):
    """A frame as a GIF or a PNG stores it: a rectangle to be drawn on the canvas."""

    pixels: ndarray  # (height, width, 4), of 8 or 16 bits.
    top: int
    left: int
    blends: bool  # Whether it goes over what is there, or replaces that.
    disposal: Disposal
    milliseconds: float | None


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
        return self.image.info.get("loop") or 0

    @property
    def has_poster(self) -> bool:
        """Whether the first frame is no part of it, and only for viewers that do not animate."""
        return bool(self.image.info.get("default_image"))

    def frames(self) -> Iterator[Frame]:
        """Yield every frame in order, as grey or RGB, with alpha if the file has transparency."""
        import imageio.v3 as iio

        check_size(*self.image.size, self.max_pixels)
        mode = "RGBA" if self.image.has_transparency_data else "RGB"
        reader = iio.imopen(io.BytesIO(self.content), "r", plugin="pillow")
        with reader:
            with suppress(*UNREADABLE):
                reader.metadata(index=0)  # Damaged EXIF raises once, when it is first parsed.
            # Not `reader.read`, which changes how Pillow loads GIFs in the whole process.
            canvases = reader.iter(mode=mode, writeable_output=False)
            for index in range(self.frame_count):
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


def composited(
    pieces: Iterable[Piece], image: Image.Image, max_pixels: int, *, is_grey: bool
) -> Iterator[Frame]:
    """Draw pieces in turn as browsers do, on a transparent canvas the size of `image`."""
    check_size(*image.size, max_pixels)
    canvas = None
    for piece in pieces:
        if canvas is None:
            canvas = np.zeros((image.height, image.width, 4), piece.pixels.dtype)
        height, width = piece.pixels.shape[:2]
        covered = canvas[piece.top : piece.top + height, piece.left : piece.left + width]
        before = covered.copy()
        pixels = piece.pixels[: covered.shape[0], : covered.shape[1]]
        covered[:] = _blended(pixels, before) if piece.blends and before.size else pixels

        is_opaque = canvas[..., 3].min() == np.iinfo(canvas.dtype).max
        end = 3 if is_opaque and not image.has_transparency_data else 4
        shown = canvas[..., 2 if is_grey else 0 : end].copy()
        shown.flags.writeable = False
        yield Frame(shown[..., 0] if shown.shape[2] == 1 else shown, piece.milliseconds)
        if piece.disposal != Disposal.KEEP:
            covered[:] = before if piece.disposal == Disposal.RESTORE else 0


def _blended(front: ndarray, back: ndarray) -> ndarray:
    """Return RGBA pixels in `front` of others."""
    if front.dtype == np.uint8:
        return np.asarray(Image.alpha_composite(Image.fromarray(back), Image.fromarray(front)))
    front_alpha = front[..., 3:].astype(float)
    back_alpha = back[..., 3:] * (1 - front_alpha / np.iinfo(front.dtype).max)
    alpha = front_alpha + back_alpha
    colours = (front[..., :3] * front_alpha + back[..., :3] * back_alpha) / alpha.clip(1e-9)
    return np.rint(np.dstack([colours, alpha]))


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
