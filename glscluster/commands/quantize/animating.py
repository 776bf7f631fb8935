"""Writing labelled frames as an animated PNG or a GIF, each with only what has changed."""

import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from numpy import ndarray

from glscluster.commands.quantize import packing
from glscluster.commands.quantize.kernels import MAX_CODES, lzw_codes
from glscluster.errors import InputError
from glscluster.image.formats.animation import Disposal
from glscluster.image.windows import Window
from glscluster.labels import png

LabelledFrame = tuple[ndarray, float]  # (height, width) uint8 labels, and their milliseconds.

UNCHANGED_PIXEL_COST = 0.5  # Of one inside a patch, as a share of what a changed one costs.
MAX_UINT16 = 65535
MAX_IGNORED_DELAY = 10  # Browsers show a frame of so few milliseconds for 100.
GIF_BLOCK_BYTES = 255


@dataclass
class Patch:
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


def box_around(mask: ndarray) -> Window:
    """Return the smallest window with all that is true in `mask`, or else its first pixel."""
    rows = np.flatnonzero(mask.any(axis=1))
    if not len(rows):
        return Window.whole((1, 1))
    down = slice(int(rows[0]), int(rows[-1]) + 1)
    columns = np.flatnonzero(mask[down].any(axis=0))
    return Window(down, slice(int(columns[0]), int(columns[-1]) + 1))


def patches_of(
    frames: Iterable[LabelledFrame], *, has_transparent: bool, can_erase: bool
) -> Iterator[Patch]:
    """Yield each frame as a patch, with the disposal that leaves least for the next to draw.

    If it `has_transparent`, that is label 0. A GIF's patch cannot erase: only disposal does that.
    """
    last = None
    for labels, milliseconds in frames:
        if last is None:
            last = Patch(None, labels, Window.whole(labels.shape), milliseconds)
            continue
        lowest = np.inf
        for disposal, window, canvas in _disposals(last, labels, has_transparent, can_erase):
            is_changed = labels != canvas
            if has_transparent and not can_erase and (is_changed & (labels == 0)).any():
                continue
            box = box_around(is_changed)
            cost = np.count_nonzero(is_changed) + UNCHANGED_PIXEL_COST * is_changed[box].size
            if cost < lowest:
                lowest = cost
                finished = Patch(last.canvas, last.labels, window, last.milliseconds, disposal)
                following = Patch(canvas, labels, box, milliseconds)
        yield finished
        last = following
    if last is not None:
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
            window = box_around(must_go)
        cleared = patch.labels.copy()
        cleared[window] = 0
        yield Disposal.CLEAR, window, cleared


def apng(
    frames: Iterable[LabelledFrame],
    table: ndarray,
    chunks: packing.Chunks,
    *,
    frame_count: int,
    plays: int,
    has_poster: bool,
    hardest: bool,
) -> bytes:
    """Encode an animated PNG.

    Parameters
    ----------
    frames
        The labels and time of each.
    table
        The palette.
    chunks
        Others to put before it.
    frame_count
        How many frames there are.
    plays
        How often it plays; 0 means for ever.
    has_poster
        Whether the first frame is no part of it, and only for viewers that do not animate.
    hardest
        Whether to pack as small as can be, however long that takes.
    """
    bits = packing.bits_for(len(table))

    def packed(versions: list[ndarray]) -> tuple[int, bytes]:
        """Return which of these versions of a patch packs best, and its compressed rows."""
        rows = [packing.packed_bits(version, bits) for version in versions]
        tried = [packing.filtered(each, 1, packing.NO_FILTER) for each in rows]
        tried.append(packing.filtered(rows[0], 1, packing.ANY_FILTER))
        sizes = [packing.trial_size(each) for each in tried]
        best = int(np.argmin(sizes))
        level = packing.level_for(tried[best].size * frame_count, sizes[best] * frame_count)
        return best % len(rows), packing.deflated(tried[best], level, hardest=hardest)

    frames = iter(frames)
    body = [(b"IDAT", packed([next(frames)[0]])[1])] if has_poster else []
    number = 0  # Of the next chunk that belongs to the animation.
    for patch in patches_of(frames, has_transparent=table[0, 3] == 0, can_erase=True):
        labels = patch.labels[patch.window]
        is_changed = patch.is_changed
        versions = [labels]
        can_blend = table[0, 3] == 0 and (table[:, 3] == 255).take(labels[is_changed]).all()
        if patch.canvas is not None and can_blend:
            versions += [labels * is_changed, _without_long_runs(labels, is_changed, table)]
        version, content = packed(versions)
        seconds = patch.milliseconds / 1000
        delay = Fraction(seconds).limit_denominator(max(1, int(MAX_UINT16 / max(1.0, seconds))))
        top, left = patch.window.corner
        place = (*labels.shape[::-1], left, top)
        timing = (min(delay.numerator, MAX_UINT16), delay.denominator)
        control = struct.pack(">5I2H2B", number, *place, *timing, patch.disposal, version > 0)
        is_first = not body
        body.append((b"fcTL", control))
        body.append(
            (b"IDAT", content) if is_first else (b"fdAT", (number + 1).to_bytes(4) + content)
        )
        number += 1 if is_first else 2
    height, width = patch.labels.shape
    head = [png.header(width, height, bits, png.INDEXED), *chunks.items()]
    head.append((b"acTL", struct.pack(">2I", frame_count - has_poster, plays)))
    return png.file_of([*head, *png.palette_chunks(table).items(), *body])


def _without_long_runs(labels: ndarray, is_changed: ndarray, table: ndarray) -> ndarray:
    """Return labels that are transparent where unchanged, unless a change lies beside them.

    Scattered holes would break up the runs and repeats of what has changed.
    """
    is_drawn = is_changed.copy()
    for shift in (1, 2):
        is_drawn[:, shift:] |= is_changed[:, :-shift]
        is_drawn[:, :-shift] |= is_changed[:, shift:]
    is_translucent = ((table[:, 3] > 0) & (table[:, 3] < 255)).take(labels)
    return labels * (is_drawn & ~is_translucent)


def gif(frames: Iterable[LabelledFrame], table: ndarray, *, plays: int | None) -> bytes:
    """Encode a GIF that `plays` so often: 0 means for ever, and `None` that it is still."""
    has_transparent = table[0, 3] == 0
    body = []
    lag = 0.0  # How far the delays so far, which are in hundredths of a second, fall short.
    for patch in patches_of(frames, has_transparent=has_transparent, can_erase=False):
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
            body.append(struct.pack("<4BH2B", 0x21, 0xF9, 4, flags, delay, clear or 0, 0))
        top, left = patch.window.corner
        body.append(struct.pack("<B4HB", 0x2C, left, top, *patch.window.shape[::-1], 0) + content)

    bits = max(1, (len(table) - 1).bit_length())
    head = [b"GIF89a", struct.pack("<2H3B", width, height, 0xF0 | bits - 1, 0, 0)]
    head.append(table[:, :3].tobytes().ljust(3 << bits, b"\0"))
    if plays not in (None, 1):  # A GIF counts the repeats after the first play.
        repeats = min(plays - 1, MAX_UINT16) if plays else 0
        head.append(b"\x21\xff\x0bNETSCAPE2.0" + struct.pack("<2BHB", 3, 1, repeats, 0))
    return b"".join([*head, *body, b";"])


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
