"""Finding the distinct 8-bit colours among pixels, and which of them each pixel has.

A colour's *code* interleaves the bits of its channels. Sorted by code, colours follow a Z-shaped
curve through the cube, so that neighbours in the list are neighbours in space. A table with a bit
for every code puts them in that order with no sort.
"""

import numpy as np
from numpy import ndarray

from glscluster.jit.compiling import inlined, kernel
from glscluster.jit.lanes import bits, count_bits, lowest_bit, row

EXCLUDED_CODE = 1 << 24  # Sorts after every colour.
PAGE = 64  # Words of the table. A photograph uses a tenth of its pages, and only those are read.
PAGES = EXCLUDED_CODE // (64 * PAGE) + 1
WORDS = PAGES * PAGE
SPARE_CODES = 8  # `list_colours` may write this many past the last.
CHUNK = 4096  # Pixels that stay in the first-level cache between two loops.

_ONE = np.uint64(1)
# Pixels are marked this far apart: neighbours have like colours, and each change to a word of the
# table waits for the one before.
_STRIDE = np.uint64(15)


@inlined
def _to_every_third_bit(value: int) -> np.uint32:
    """Return a byte with its bit n moved to bit 3 n."""
    spread = np.uint32(value)
    spread = np.uint32((spread | spread << 8) & 0x00F00F)
    spread = np.uint32((spread | spread << 4) & 0x0C30C3)
    return np.uint32((spread | spread << 2) & 0x249249)


@inlined
def _from_every_third_bit(code: int) -> np.uint32:
    """Return the byte whose bit n is the code's bit 3 n."""
    packed = np.uint32(code & 0x249249)
    packed = np.uint32((packed | packed >> 2) & 0x0C30C3)
    packed = np.uint32((packed | packed >> 4) & 0x00F00F)
    return np.uint32((packed | packed >> 8) & 0xFF)


@kernel
def mark_codes(
    samples: ndarray, included: ndarray, codes: ndarray, seen: ndarray, used_pages: ndarray
) -> None:
    """Write each pixel's code, and set that bit of `seen`, which need not start as zeros.

    `samples` is flat, with three values a pixel or, for grey, one. An empty `included` means all.
    """
    for first in range(0, len(codes), CHUNK):
        start = np.uint64(first)
        stop = np.uint64(min(first + CHUNK, len(codes)))
        if len(samples) == len(codes):
            for i in range(start, stop):
                codes[i] = _to_every_third_bit(samples[i]) * 7
        else:
            for i in range(start, stop):
                red = _to_every_third_bit(samples[i * np.uint64(3)])
                green = _to_every_third_bit(samples[i * np.uint64(3) + _ONE])
                blue = _to_every_third_bit(samples[i * np.uint64(3) + np.uint64(2)])
                codes[i] = red << 2 | green << 1 | blue
        if len(included):
            for i in range(start, stop):
                codes[i] = codes[i] if included[i] else EXCLUDED_CODE
        for offset in range(_STRIDE):
            for i in range(start + offset, stop, _STRIDE):
                code = np.uint64(codes[i])
                page = code // np.uint64(64 * PAGE)
                if not used_pages[page]:
                    used_pages[page] = True
                    for word in range(PAGE):
                        seen[page * np.uint64(PAGE) + np.uint64(word)] = 0
                seen[code >> np.uint64(6)] |= _ONE << (code & np.uint64(63))


@kernel
def rank_words(seen: ndarray, used_pages: ndarray, ranks: ndarray) -> int:
    """Fill `ranks` with how many colours come before each word of `seen`; return the total."""
    found = 0
    for page in range(PAGES - 1):
        if used_pages[page]:
            for word in range(np.uint64(page * PAGE), np.uint64(page * PAGE + PAGE)):
                ranks[word] = found
                found += count_bits(seen[word])
    ranks[EXCLUDED_CODE // 64] = found
    return found


@kernel
def list_colours(seen: ndarray, used_pages: ndarray, codes: ndarray, colours: ndarray) -> None:
    """Fill `codes` with those that were seen, in order, and `colours` with three bytes for each."""
    found = np.uint64(0)
    halves = 2 * PAGE
    for page in range(PAGES - 1):
        for first in range(page * halves, page * halves + halves * used_pages[page], 64):
            filled = bits(row(seen, first) != 0)  # `seen` is given as int32 here.
            while filled:
                half = first + lowest_bit(filled)
                filled &= filled - _ONE
                word = np.uint64(np.uint32(seen[np.uint64(half)]))
                place = found
                found += np.uint64(count_bits(word))
                while word:
                    for _ in range(SPARE_CODES):  # Writing too many is quicker than asking.
                        codes[place] = half * 32 + lowest_bit(word)
                        word &= word - _ONE
                        place += _ONE
    for colour in range(len(codes) - SPARE_CODES):
        for channel in range(3):
            colours[3 * colour + channel] = _from_every_third_bit(codes[colour] >> (2 - channel))


@kernel
def rank_codes(codes: ndarray, seen: ndarray, ranks: ndarray, counts: ndarray) -> None:
    """Replace each pixel's code with its place in the list of colours, and count it there."""
    for pixel in range(len(codes)):
        code = np.uint64(codes[pixel])
        word = code >> np.uint64(6)
        earlier = seen[word] & ((_ONE << (code & np.uint64(63))) - _ONE)
        place = np.uint32(ranks[word] + count_bits(earlier))
        codes[pixel] = place
        counts[place] += 1


@kernel
def look_up(table: ndarray, places: ndarray, values: ndarray) -> None:
    """Fill `values` with `table[places]`."""
    for pixel in range(len(places)):
        values[pixel] = table[places[pixel]]


@kernel
def as_bytes(values: ndarray, scale: float, tolerance: float, as_uint8: ndarray) -> bool:
    """Write `values * scale` to `as_uint8`, and return whether all are whole numbers in 0-255."""
    for first in range(0, len(values), CHUNK):
        misses = 0
        for i in range(np.uint64(first), np.uint64(min(first + CHUNK, len(values)))):
            scaled = np.float32(values[i]) * np.float32(scale)
            rounded = np.rint(scaled) if 0 <= scaled <= 255.5 else np.float32(0)
            misses += not abs(values[i] * scale - rounded) <= tolerance * rounded
            as_uint8[i] = np.int32(rounded)
        if misses:
            return False
    return True
