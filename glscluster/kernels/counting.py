"""Finding the distinct colours of an image, and which of them each pixel has.

A colour's *code* interleaves the bits of its channels. Sorted by code, colours follow a Z-shaped
curve through the cube, so that neighbours in the list are neighbours in space.
"""

import numpy as np
from numpy import ndarray

from glscluster.kernels.jit import count_bits, inlined, kernel, lowest_bit

EXCLUDED_CODE = 1 << 24  # Sorts after every 8-bit colour.
WORDS = EXCLUDED_CODE // 64 + 1
CODE_BITS = 21  # A channel, for deep colours.

_SPREAD = np.array(
    [sum((value >> bit & 1) << 3 * bit for bit in range(8)) for value in range(256)], np.uint32
)
_ONE = np.uint64(1)


@kernel
def mark_codes(pixels: ndarray, included: ndarray, codes: ndarray, seen: ndarray) -> None:
    """Write each 8-bit pixel's code, and set that bit of `seen`. No `included` means all."""
    for y in range(pixels.shape[0]):
        for x in range(pixels.shape[1]):
            red, green, blue = pixels[y, x, 0], pixels[y, x, 1], pixels[y, x, 2]
            codes[y, x] = _SPREAD[red] * 4 + _SPREAD[green] * 2 + _SPREAD[blue]
        if included.size:
            for x in range(pixels.shape[1]):
                codes[y, x] = codes[y, x] if included[y, x] else EXCLUDED_CODE
        for x in range(pixels.shape[1]):
            code = np.uint64(codes[y, x])
            seen[code >> np.uint64(6)] |= _ONE << (code & np.uint64(63))


@kernel
def list_codes(seen: ndarray, ranks: ndarray) -> ndarray:
    """The colours' codes in order. `ranks` gets the number that come before each used word."""
    total = 0
    for word in range(WORDS - 1):
        total += count_bits(seen[word])
    codes = np.empty(total, np.int64)
    found = 0
    for word in range(WORDS - 1):
        bits = seen[word]
        if bits:
            ranks[word] = found
            while bits:
                codes[found] = word * 64 + lowest_bit(bits)
                bits &= bits - _ONE
                found += 1
    ranks[WORDS - 1] = total
    return codes


@kernel
def rank_codes(codes: ndarray, seen: ndarray, ranks: ndarray, counts: ndarray) -> None:
    """Replace each pixel's code with its place in the list of colours, and count it there."""
    for pixel in range(codes.size):
        code = np.uint64(codes[pixel])
        word = code >> np.uint64(6)
        earlier = seen[word] & ((_ONE << (code & np.uint64(63))) - _ONE)
        place = np.uint32(ranks[word] + count_bits(earlier))
        codes[pixel] = place
        counts[place] += 1


@inlined
def _every_third_bit(code: int) -> int:
    bits = np.uint32(code) & np.uint32(0x249249)
    bits = (bits | bits >> 2) & np.uint32(0x0C30C3)
    bits = (bits | bits >> 4) & np.uint32(0x00F00F)
    return int((bits | bits >> 8) & np.uint32(0xFF))


@kernel
def decode(codes: ndarray) -> ndarray:
    """The 8-bit colours with these codes, a row a channel."""
    samples = np.empty((3, codes.size), np.uint8)
    for channel in range(3):
        for colour in range(codes.size):
            samples[channel, colour] = _every_third_bit(codes[colour] >> 2 - channel)
    return samples


@kernel
def look_up(table: ndarray, places: ndarray, values: ndarray) -> None:
    for pixel in range(places.size):
        values[pixel] = table[places[pixel]]


@kernel
def as_bytes(values: ndarray, scale: float, whole: ndarray) -> bool:
    """Write `values * scale` to `whole`; false as soon as one is no whole number in 0-255."""
    for start in range(0, values.size, 4096):
        piece, written = values[start : start + 4096], whole[start : start + 4096]
        misses = 0
        for i in range(piece.size):
            scaled = np.float32(piece[i]) * np.float32(scale)
            rounded = np.rint(min(max(scaled, np.float32(0)), np.float32(255)))
            misses += not abs(scaled - rounded) <= np.float32(2e-7) * rounded
            written[i] = np.int32(rounded)
        if misses:
            return False
    return True


@inlined
def _find_slot(table: ndarray, red: int, green: int, blue: int) -> int:
    """The row of an open-addressed table that holds this colour, or the free one where it goes."""
    mixed = (np.uint64(red) << np.uint64(32) | np.uint64(green)) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ mixed >> np.uint64(32) ^ np.uint64(blue)) * np.uint64(0xD6E8FEB86659FD93)
    last = table.shape[0] - 1
    slot = np.int64(mixed >> np.uint64(32)) & last
    while table[slot, 3] and (
        table[slot, 0] != red or table[slot, 1] != green or table[slot, 2] != blue
    ):
        slot = (slot + 1) & last
    return int(slot)


@inlined
def _enlarged(table: ndarray) -> ndarray:
    larger = np.zeros((table.shape[0] * 4, 4), np.uint32)
    for old in range(table.shape[0]):
        if table[old, 3]:
            new = _find_slot(larger, table[old, 0], table[old, 1], table[old, 2])
            for column in range(4):
                larger[new, column] = table[old, column]
    return larger


@kernel
def number_colours(pixels: ndarray, included: ndarray, numbers: ndarray) -> ndarray:
    """Number deep colours, given as unsigned integers, from 1 as they are met; 0 is excluded.

    Returns the colours in that order, a row a channel.
    """
    table = np.zeros((1024, 4), np.uint32)
    found = 0
    for y in range(pixels.shape[0]):
        while 2 * (found + pixels.shape[1]) > table.shape[0]:
            table = _enlarged(table)
        for x in range(pixels.shape[1]):
            if included.size and not included[y, x]:
                numbers[y, x] = 0
                continue
            red, green, blue = pixels[y, x, 0], pixels[y, x, 1], pixels[y, x, 2]
            slot = _find_slot(table, red, green, blue)
            if not table[slot, 3]:
                found += 1
                table[slot, 0], table[slot, 1], table[slot, 2] = red, green, blue
                table[slot, 3] = found
            numbers[y, x] = table[slot, 3]
    colours = np.empty((3, found), np.uint32)
    for slot in range(table.shape[0]):
        if table[slot, 3]:
            for channel in range(3):
                colours[channel, table[slot, 3] - 1] = table[slot, channel]
    return colours


@kernel
def deep_codes(samples: ndarray) -> ndarray:
    """Codes within the smallest cube that holds the finite samples."""
    low, high = np.inf, -np.inf
    for value in samples.flat:
        if np.isfinite(value):
            low, high = min(low, value), max(high, value)
    steps = (2**CODE_BITS - 1) / (high - low) if high > low else 0.0
    codes = np.zeros(samples.shape[1], np.int64)
    for colour in range(codes.size):
        for channel in range(3):
            value = samples[channel, colour]
            step = np.int64((value - low) * steps) if np.isfinite(value) else 0
            for byte in range(3):
                spread = np.int64(_SPREAD[step >> 8 * byte & 255])
                codes[colour] |= spread << 24 * byte + 2 - channel
    return codes


@kernel
def count_places(places: ndarray, counts: ndarray) -> None:
    """`np.bincount` without its 64-bit copy of the input."""
    for pixel in range(places.size):
        counts[places[pixel]] += 1


@kernel
def count_pairs(rows: ndarray, columns: ndarray, table: ndarray) -> None:
    for pixel in range(rows.size):
        table[rows[pixel], columns[pixel]] += 1
