"""The frames of GIF, PNG, WebP and AVIF animations, read in order.

A frame is drawn over those before it, so reaching it means decoding them all. `Animation.frames`
streams them. `shared_animation` lets jobs that each open the file for one frame share a stream.
"""

import functools
import io
import struct
import threading
from collections.abc import Hashable, Iterable, Iterator
from contextlib import suppress
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

import imagecodecs
import numpy as np
from numpy import ndarray
from PIL import Image, PngImagePlugin

from glscluster.files import file_stamp
from glscluster.image.formats.base import OpenFile, check_size
from glscluster.image.formats.pillow import UNREADABLE, GifFile, open_with_pillow
from glscluster.image.formats.png import SIGNATURE_BYTES, PngFile, png_chunks

# Threads ask for their frames slightly out of order, so the latest frames are kept.
MAX_RECENT_FRAMES = 64
MAX_RECENT_BYTES = 128_000_000

RGBA_BANDS = {1: (0, 0, 0), 2: (0, 0, 0, 1), 3: (0, 1, 2)}  # By the number of a PNG's bands.

# The parts of a GIF.
SCREEN_BYTES = 13  # The signature and the screen's descriptor.
DESCRIPTOR_BYTES = 10  # Of a frame.
EXTENSION = 0x21
GRAPHIC_CONTROL = b"\x21\xf9"
IMAGE = 0x2C
TRAILER = 0x3B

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


GIF_DISPOSALS = {2: Disposal.CLEAR, 3: Disposal.RESTORE, 4: Disposal.RESTORE}


class Piece(NamedTuple):
    """A frame as a GIF or a PNG stores it: a rectangle to be drawn on the canvas."""

    pixels: ndarray  # (height, width, 4), of 8 or 16 bits.
    top: int
    left: int
    blends: bool  # Whether it goes over what is there, or replaces that.
    disposal: Disposal
    milliseconds: float | None


class Animation:
    """An animated file's `content`, held in memory as it is stored.

    `plugin` is that of its `PillowFile`. imageio never gets a name, which might be an address.
    """

    def __init__(self, content: bytes, plugin: str, max_pixels: int) -> None:
        self.content = content
        self.max_pixels = max_pixels
        # Only its header is used. It is never loaded or moved, so threads may share it.
        self.image = open_with_pillow(io.BytesIO(content), plugin)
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


class PngAnimation(Animation):
    """The frames of a PNG. libpng decodes each as a file of its own, at any depth."""

    def frames(self) -> Iterator[Frame]:
        is_grey = self.image.mode in ("1", "L", "LA", "I;16")
        return _composited(self._pieces(), self.image, self.max_pixels, is_grey=is_grey)

    def _pieces(self) -> Iterator[Piece]:
        file = OpenFile(io.BytesIO(self.content), None)
        shared: dict[bytes, bytes] = {}
        # A poster has no control chunk, and is gone before the first frame.
        control = struct.pack(">4x4I4x2B", *self.image.size, 0, 0, Disposal.CLEAR, 0)
        stream: list[bytes] = []
        count = 0
        for kind, start, size in png_chunks(file):
            content = file.read(size, start)
            if len(content) < size:
                raise EOFError("truncated")
            if kind in (b"IDAT", b"fdAT"):
                stream.append(content[4:] if kind == b"fdAT" else content)
            elif stream and kind in (b"fcTL", b"IEND"):
                is_poster = self.has_poster and not count
                yield self._piece(shared, control, b"".join(stream), is_poster=is_poster)
                stream = []
                count += 1
                if count == self.frame_count:
                    return
            if kind == b"fcTL":
                control = content
            elif kind in (b"IHDR", b"PLTE", b"tRNS"):
                shared[kind] = content
        raise EOFError("truncated")

    def _piece(
        self, shared: dict[bytes, bytes], control: bytes, stream: bytes, *, is_poster: bool
    ) -> Piece:
        """Decode a frame from the file's `shared` chunks, its own fcTL and its compressed rows."""
        width, height, left, top, ticks, rate, disposal, blend = struct.unpack(">4x4I2H2B", control)
        check_size(width, height, self.max_pixels)
        alone = io.BytesIO()
        alone.write(self.content[:SIGNATURE_BYTES])
        own = {b"IHDR": control[4:12] + shared[b"IHDR"][8:], b"IDAT": stream, b"IEND": b""}
        for kind, content in (shared | own).items():
            PngImagePlugin.putchunk(alone, kind, content)
        samples = np.atleast_3d(imagecodecs.png_decode(alone.getvalue()))
        pixels = samples
        if samples.shape[2] < 4:
            pixels = np.full((height, width, 4), np.iinfo(samples.dtype).max, samples.dtype)
            for channel, band in enumerate(RGBA_BANDS[samples.shape[2]]):
                pixels[..., channel] = samples[..., band]
        milliseconds = None if is_poster else 1000 * ticks / (rate or 100)
        return Piece(pixels, top, left, bool(blend), Disposal(disposal), milliseconds)


class GifAnimation(Animation):
    """The frames of a GIF. Pillow decodes each, but would draw them otherwise than browsers do."""

    @property
    def plays(self) -> int:
        repeats = self.image.info.get("loop")
        if repeats is None:
            return 1
        return repeats + 1 if repeats else 0

    def frames(self) -> Iterator[Frame]:
        return _composited(self._pieces(), self.image, self.max_pixels, is_grey=False)

    def _pieces(self) -> Iterator[Piece]:
        content = self.content
        start = SCREEN_BYTES + _palette_bytes(content[10])
        screen = content[10:start]  # All but its size.
        control = b""
        while start < len(content) and content[start] != TRAILER:
            end = start + 1  # Stray bytes between blocks are passed over.
            if content[start] == EXTENSION:
                end = _end_of_blocks(content, start + 2)
                if content.startswith(GRAPHIC_CONTROL, start):
                    control = content[start:end]
            elif content[start] == IMAGE:
                palette_end = start + DESCRIPTOR_BYTES + _palette_bytes(content[start + 9])
                end = _end_of_blocks(content, palette_end + 1)
                yield self._piece(screen, control, content[start:end])
                control = b""
            start = end

    def _piece(self, screen: bytes, control: bytes, image: bytes) -> Piece:
        """Decode one frame's `image` as a GIF of its own."""
        left, top, width, height = struct.unpack_from("<4H", image, 1)
        check_size(width, height, self.max_pixels)
        pixels = np.zeros((height, width, 4), np.uint8)
        if pixels.size:
            alone = b"GIF89a" + image[5:9] + screen + control + b",\0\0\0\0" + image[5:] + b";"
            pixels = np.asarray(open_with_pillow(io.BytesIO(alone), GifFile.plugin).convert("RGBA"))
        flags, delay = struct.unpack_from("<BH", control, 3) if control else (0, None)
        disposal = GIF_DISPOSALS.get(flags >> 2 & 7, Disposal.KEEP)
        return Piece(pixels, top, left, True, disposal, None if delay is None else 10 * delay)


def _palette_bytes(flags: int) -> int:
    """Return the size of the palette that follows a descriptor with these flags."""
    return 3 << (flags & 7) + 1 if flags & 0x80 else 0


def _end_of_blocks(content: bytes, start: int) -> int:
    """Return the end of a chain of blocks, each of which begins with its size."""
    while start < len(content) and content[start]:
        start += 1 + content[start]
    return start + 1


def _composited(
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


def shared_animation(file: OpenFile, plugin: str, max_pixels: int) -> Animation:
    """Return the file's animation: the same object as last time, if the file has not changed."""
    if file.path is None:
        return _new_animation(file.read(), plugin, max_pixels)
    with _opening_lock:
        return _cached_animation(file.path, file_stamp(file.path), plugin, max_pixels)


@functools.lru_cache(maxsize=2)  # An image and its mask or reference.
def _cached_animation(path: Path, stamp: Hashable, plugin: str, max_pixels: int) -> Animation:
    """Read an animation. `stamp` serves only as part of the cache's key."""
    return _new_animation(path.read_bytes(), plugin, max_pixels)


def _new_animation(content: bytes, plugin: str, max_pixels: int) -> Animation:
    """Return an animation of the class that reads the format of `plugin`."""
    kind = {PngFile.plugin: PngAnimation, GifFile.plugin: GifAnimation}.get(plugin, Animation)
    return kind(content, plugin, max_pixels)
