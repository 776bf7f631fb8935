"""Finding the distinct colours of an image, and which of them each pixel has.

A colour's *code* interleaves the bits of its channels. Sorted by code, colours follow a Z-shaped
curve through the cube, so that neighbours in the list are neighbours in space.
"""

import numpy as np
from numpy import ndarray

from glscluster.kernels.jit import count_bits, inlined, kernel, lowest_bit

EXCLUDED_CODE = 1 << 24  # Sorts after every 8-bit colour.
PAGE = 64  # Words, in the table that has a bit for every code.
PAGES = EXCLUDED_CODE // (64 * PAGE) + 1
WORDS = PAGES * PAGE
CODE_BITS = 21  # A channel, for deep colours.
MOST_SLOTS, PROBES = 1 << 18, 4

_SPREAD = np.array(
    [sum((value >> bit & 1) << 3 * bit for bit in range(8)) for value in range(256)], np.uint32
)
_ONE = np.uint64(1)
_MIXERS = (np.uint64(0x9E3779B97F4A7C15), np.uint64(0xD6E8FEB86659FD93))


@inlined
def _open_page(seen: ndarray, opened: ndarray, page: int) -> None:
    opened[page] = True
    for i in range(PAGE):
        seen[page * PAGE + i] = 0


@kernel
def mark_codes(
    pixels: ndarray, included: ndarray, codes: ndarray, seen: ndarray, opened: ndarray
) -> None:
    """Write each 8-bit pixel's code, and set that bit of `seen`. An empty `included` means all.

    `seen` may hold rubbish: a photograph uses a tenth of its pages, so only those are cleared.
    """
    for y in range(pixels.shape[0]):
        for x in range(pixels.shape[1]):
            red, green, blue = pixels[y, x, 0], pixels[y, x, 1], pixels[y, x, 2]
            code = np.uint64(_SPREAD[red] * 4 + _SPREAD[green] * 2 + _SPREAD[blue])
            if included.size and not included[y, x]:
                code = np.uint64(EXCLUDED_CODE)
            codes[y, x] = code
            page = code // np.uint64(64 * PAGE)
            if not opened[page]:
                _open_page(seen, opened, page)
            seen[code >> np.uint64(6)] |= _ONE << (code & np.uint64(63))


@kernel
def merge_marks(seen: ndarray, opened: ndarray, also_seen: ndarray, also_opened: ndarray) -> None:
    for page in range(PAGES):
        if also_opened[page]:
            if not opened[page]:
                _open_page(seen, opened, page)
            for word in range(page * PAGE, page * PAGE + PAGE):
                seen[word] |= also_seen[word]


@kernel
def list_codes(seen: ndarray, opened: ndarray, ranks: ndarray) -> ndarray:
    """The colours' codes in order. `ranks` gets the number that come before each used word."""
    total = 0
    for page in range(PAGES - 1):
        if opened[page]:
            for i in range(PAGE):
                total += count_bits(seen[page * PAGE + i])
    codes = np.empty(total, np.int64)
    found = 0
    for page in range(PAGES - 1):
        if not opened[page]:
            continue
        used = np.uint64(0)
        for i in range(PAGE):
            used |= np.uint64(seen[page * PAGE + i] != 0) << np.uint64(i)
        while used:
            word = page * PAGE + lowest_bit(used)
            used &= used - _ONE
            ranks[word], bits = found, seen[word]
            while bits:
                codes[np.uint64(found)] = word * 64 + lowest_bit(bits)
                bits &= bits - _ONE
                found += 1
    ranks[EXCLUDED_CODE // 64] = total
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
    for colour in range(codes.size):
        code = np.uint32(codes[colour])
        samples[0, colour] = _every_third_bit(code >> 2)
        samples[1, colour] = _every_third_bit(code >> 1)
        samples[2, colour] = _every_third_bit(code)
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


@kernel
def number_colours(pixels: ndarray, included: ndarray, numbers: ndarray, met: ndarray) -> int:
    """Number deep colours, given as unsigned integers, from 1 as they are met; 0 is excluded.

    Row n - 1 of `met` gets colour n, and their count is returned. The hash table stays small
    enough for the cache by forgetting: a colour may get several numbers, which sorting then joins.
    """
    last = 1023
    while last < min(numbers.size, MOST_SLOTS - 1):
        last = 2 * last + 1
    table = np.zeros((last + 1, 4), np.uint32)
    found = 0
    for y in range(pixels.shape[0]):
        for x in range(pixels.shape[1]):
            if included.size and not included[y, x]:
                numbers[y, x] = 0
                continue
            red, green, blue = pixels[y, x, 0], pixels[y, x, 1], pixels[y, x, 2]
            mixed = (np.uint64(red) << np.uint64(32) | np.uint64(green)) * _MIXERS[0]
            mixed = (mixed ^ mixed >> np.uint64(32) ^ np.uint64(blue)) * _MIXERS[1]
            slot = mixed >> np.uint64(32) & np.uint64(last)
            for _ in range(PROBES):
                is_known = (
                    table[slot, 0] == red and table[slot, 1] == green and table[slot, 2] == blue
                )
                if is_known or not table[slot, 3]:
                    break
                slot = slot + _ONE & np.uint64(last)
            if not (is_known and table[slot, 3]):
                met[found, 0], met[found, 1], met[found, 2] = red, green, blue
                found += 1
                table[slot, 0], table[slot, 1], table[slot, 2], table[slot, 3] = (
                    red,
                    green,
                    blue,
                    found,
                )
            numbers[y, x] = table[slot, 3]
    return found


@kernel
def deep_codes(samples: ndarray) -> ndarray:
    """Codes for rows of float32 colours, within the smallest cube that holds the finite ones."""
    low, high = np.inf, -np.inf
    for value in samples.flat:
        if np.isfinite(value):
            low, high = min(low, value), max(high, value)
    steps = (2**CODE_BITS - 1) / (high - low) if high > low else 0.0
    codes = np.zeros(len(samples), np.int64)
    for colour in range(codes.size):
        for channel in range(3):
            value = samples[colour, channel]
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
