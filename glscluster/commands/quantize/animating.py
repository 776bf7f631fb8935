"""Writing labelled frames as an animated PNG or a GIF, each with only what has changed."""

import itertools
import struct
from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.commands.quantize import packing
from glscluster.commands.quantize.kernels import MAX_CODES, lzw_codes
from glscluster.commands.quantize.labelling import LabelledFrame, bounding_box
from glscluster.commands.quantize.reading import InputImage
from glscluster.errors import InputError
from glscluster.image.formats.animation import GRAPHIC_CONTROL, IMAGE, TRAILER, Disposal
from glscluster.image.windows import Window
from glscluster.labels import png

UNCHANGED_PIXEL_COST = 0.5  # Of one inside a patch, as a share of what a changed one costs.
MAX_UINT16 = 65535
MAX_IGNORED_DELAY = 10  # Browsers show a frame of so few milliseconds for 100.
GIF_BLOCK_BYTES = 255
GIF_PALETTE_FLAGS = 0xF0  # There is a global palette, of 8 bits a channel.


class Patch(NamedTuple):
    """A frame, as a rectangle that is drawn over a canvas."""

    canvas: ndarray | None  # The labels that showed before, or `None` if it must cover all.
    labels: ndarray  # Those that show afterwards.
    window: Window
    milliseconds: float
    disposal: Disposal = Disposal.KEEP

    @property
    def is_changed(self) -> ndarray:
        """Which pixels in the window differ from the canvas."""
        if self.canvas is None:
            return np.ones(self.window.shape, bool)
        return self.labels[self.window] != self.canvas[self.window]


def _patches(
    frames: Iterator[LabelledFrame], *, has_transparent: bool, can_erase: bool
) -> Iterator[Patch]:
    """Yield each frame as a patch, with the disposal that leaves least for the next to draw.

    If it `has_transparent`, that is label 0. A GIF's patch cannot erase: only disposal does that.
    """
    labels, milliseconds = next(frames)
    last = Patch(None, labels, Window.whole(labels.shape), milliseconds)
    for labels, milliseconds in frames:
        lowest = np.inf
        for disposal, window, canvas in _disposals(last, labels, has_transparent, can_erase):
            is_changed = labels != canvas
            if has_transparent and not can_erase and (is_changed & (labels == 0)).any():
                continue
            box = bounding_box(is_changed)
            cost = np.count_nonzero(is_changed) + UNCHANGED_PIXEL_COST * is_changed[box].size
            if cost < lowest:
                lowest = cost
                finished = last._replace(window=window, disposal=disposal)
                following = Patch(canvas, labels, box, milliseconds)
        yield finished
        last = following
    yield last


def _disposals(
    patch: Patch, following: ndarray, has_transparent: bool, can_erase: bool
) -> Iterator[tuple[Disposal, Window, ndarray]]:
    """Yield each way to dispose of a patch, with the window that it needs and the canvas left."""
    yield Disposal.KEEP, patch.window, patch.labels
    if patch.canvas is not None:
        yield Disposal.RESTORE, patch.window, patch.canvas
    if has_transparent:
        window = patch.window
        if not can_erase:
            must_go = (following == 0) & (patch.labels != 0)
            must_go[window] = True
            window = bounding_box(must_go)
        cleared = patch.labels.copy()
        cleared[window] = 0
        yield Disposal.CLEAR, window, cleared


def encode_apng(
    frames: Iterator[LabelledFrame], table: ndarray, image: InputImage, max_level: int
) -> bytes:
    """Encode the labelled frames of `image` as an animated PNG, compressed at up to `max_level`."""
    bits = packing.bits_for(len(table))

    def pack_smallest(versions: list[ndarray]) -> tuple[int, bytes]:
        """Return which of these versions of a patch packs best, and its compressed rows."""
        rows = [packing.packed_bits(version, bits) for version in versions]
        tried = [packing.filtered(each, 1, packing.NO_FILTER) for each in rows]
        tried.append(packing.filtered(rows[0], 1, packing.ANY_FILTER))
        sizes = [packing.trial_size(each) for each in tried]
        best = int(np.argmin(sizes))
        content = packing.compressed(tried[best], sizes[best], max_level, image.frame_count)
        return best % len(rows), content

    body = []
    if image.has_poster:
        _, content = pack_smallest([next(frames).labels])
        body.append((b"IDAT", content))
    sequence = itertools.count()  # The animation's own chunks are numbered.
    for patch in _patches(frames, has_transparent=table[0, 3] == 0, can_erase=True):
        version, content = pack_smallest(_apng_versions(patch, table))
        is_first = not body
        body.append((b"fcTL", _frame_control(next(sequence), patch, blends=version > 0)))
        if is_first:
            body.append((b"IDAT", content))
        else:
            body.append((b"fdAT", next(sequence).to_bytes(4) + content))
    height, width = image.shape
    head = [png.header(width, height, bits, png.INDEXED), *image.size_chunks.items()]
    head.append((b"acTL", struct.pack(">2I", image.frame_count - image.has_poster, image.plays)))
    return png.file_of([*head, *png.palette_chunks(table).items(), *body])


def _apng_versions(patch: Patch, table: ndarray) -> list[ndarray]:
    """Return the labels that replace a patch's window, then any that could be blended over it."""
    labels = patch.labels[patch.window]
    is_changed = patch.is_changed
    is_opaque = (table[:, 3] == 255).take(labels)
    if patch.canvas is None or table[0, 3] > 0 or not is_opaque[is_changed].all():
        return [labels]
    # Scattered holes break up runs and repeats, so the last version also draws beside each change.
    is_drawn = is_changed.copy()
    for shift in (1, 2):
        is_drawn[:, shift:] |= is_changed[:, :-shift]
        is_drawn[:, :-shift] |= is_changed[:, shift:]
    return [labels, labels * is_changed, labels * (is_drawn & is_opaque)]


def _frame_control(number: int, patch: Patch, *, blends: bool) -> bytes:
    """Return the content of a patch's fcTL chunk."""
    seconds = patch.milliseconds / 1000
    delay = Fraction(seconds).limit_denominator(max(1, int(MAX_UINT16 / max(1.0, seconds))))
    timing = min(delay.numerator, MAX_UINT16), delay.denominator
    height, width = patch.window.shape
    top, left = patch.window.corner
    return struct.pack(">5I2H2B", number, width, height, left, top, *timing, patch.disposal, blends)


def encode_gif(frames: Iterator[LabelledFrame], table: ndarray, *, plays: int | None) -> bytes:
    """Encode a GIF that `plays` so often: 0 means for ever, and `None` that it is still."""
    has_transparent = table[0, 3] == 0
    body = []
    lag = 0.0  # How far the delays so far, which are in hundredths of a second, fall short.
    for patch in _patches(frames, has_transparent=has_transparent, can_erase=False):
        height, width = patch.labels.shape
        if max(height, width) > MAX_UINT16:
            raise InputError(f"a GIF's sides are at most {MAX_UINT16:,} pixels; write a PNG")
        delay = round((patch.milliseconds + lag) / 10)
        delay = max(delay, 2) if patch.milliseconds > MAX_IGNORED_DELAY else min(delay, 1)
        delay = min(max(delay, 0), MAX_UINT16)
        lag += patch.milliseconds - 10 * delay
        clear, content = _gif_pixels(patch, len(table), has_transparent)
        if plays is not None or clear is not None:
            flags = (patch.disposal + 1) << 2 | (clear is not None)
            body.append(GRAPHIC_CONTROL + struct.pack("<2BH2B", 4, flags, delay, clear or 0, 0))
        top, left = patch.window.corner
        body.append(struct.pack("<B4HB", IMAGE, left, top, *patch.window.shape[::-1], 0) + content)

    bits = max(1, (len(table) - 1).bit_length())
    head = [b"GIF89a", struct.pack("<2H3B", width, height, GIF_PALETTE_FLAGS | bits - 1, 0, 0)]
    head.append(table[:, :3].tobytes().ljust(3 << bits, b"\0"))
    if plays not in (None, 1):  # A GIF counts the repeats after the first play.
        repeats = min(plays - 1, MAX_UINT16) if plays else 0
        head.append(b"\x21\xff\x0bNETSCAPE2.0" + struct.pack("<2BHB", 3, 1, repeats, 0))
    return b"".join([*head, *body, bytes([TRAILER])])


def _gif_pixels(patch: Patch, entries: int, has_transparent: bool) -> tuple[int | None, bytes]:
    """Return the label that is transparent in a patch, if any, and its smallest image data."""
    labels = patch.labels[patch.window]
    is_changed = patch.is_changed
    clear = 0 if has_transparent else None
    if clear is None and patch.canvas is not None:  # Any label that it does not draw will serve.
        (unused,) = (np.bincount(labels[is_changed], minlength=entries) == 0).nonzero()
        clear = int(unused[0]) if len(unused) else None
    if clear is None or is_changed.all():
        return 0 if has_transparent else None, _lzw(labels, labels)
    holed = np.where(is_changed, labels, np.uint8(clear))
    # An unchanged pixel may as well be drawn again, unless its label would need more bits.
    either = np.where(labels.astype(int) >> int(holed.max()).bit_length(), holed, labels)
    versions = [(holed, holed), (holed, either), (either, holed), (labels, labels)]
    return clear, min((_lzw(*version) for version in versions), key=len)


def _lzw(firsts: ndarray, seconds: ndarray) -> bytes:
    """Return a GIF's image data for pixels that may each be either of two labels."""
    bits = max(2, int(max(firsts.max(), seconds.max())).bit_length())
    children = np.zeros((min(MAX_CODES, firsts.size + (1 << bits) + 3), 1 << bits), np.uint16)
    packed = np.zeros(2 * firsts.size + 16, np.uint8)
    queue = np.empty(MAX_CODES, np.uint16)
    size = lzw_codes(firsts.flatten(), seconds.flatten(), bits, children, queue, packed)
    content = packed[:size].tobytes()
    blocks = (content[start : start + GIF_BLOCK_BYTES] for start in range(0, size, GIF_BLOCK_BYTES))
    return bytes([bits]) + b"".join(bytes([len(block)]) + block for block in blocks) + b"\0"
