"""The compiled loops of `quantize`: opacity, dithering, PNG's filters and GIF's LZW."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.jit.compiling import inlined, kernel
from glscluster.jit.lanes import bits, group, least, lowest_bit, repeated, where

# The two rows of errors that `diffuse` keeps for each strip.
LEFT_OVER = 0  # What each pixel of a row passes on.
RECEIVED = 1  # What it gets from the row above. Once its turn has come, the colour that it aims at.

MAX_RUN_GAP = 6.0  # A larger gap earns no more bonus, since runs would then show as streaks.

MAX_CODES = 4096  # Of LZW, in a GIF.
MAX_CODE_BITS = 12
WATCHED_CODES = 128  # A full dictionary is judged on this many codes at a time.

NONE, SUB, UP, AVERAGE, PAETH = range(5)  # PNG's filters.


class ColourLookup(NamedTuple):
    """What `diffuse` needs to know of each of an image's colours."""

    points: ndarray  # (colours, axes) float32
    nearest: ndarray  # Its nearest entry of the palette.
    is_undithered: ndarray
    axes: tuple[int, ...]  # numba unrolls loops over a tuple's length.


class Neighbours(NamedTuple):
    """For each entry of a palette, the `GROUP` nearest entries, itself among them."""

    points: ndarray  # (entries, axes, GROUP) float32
    labels: ndarray  # (entries, GROUP) int32
    gaps: ndarray  # The mean distance of the nearest two others.


class Dithering(NamedTuple):
    """How much of its neighbours' error a pixel takes."""

    rough_strength: float  # The share amid texture. Below 0 it counts as 0.
    smooth_strength: float  # The share on an even slope.
    halving_roughness: float  # The roughness, in gaps, at which it is halfway between those.
    max_error: float  # A larger error is cut to this length, or to the gap if that is less.
    run_bonus: float  # In squared gaps, for the entry of the pixel before.


@kernel
def clear_hidden(codes: ndarray) -> None:
    """Set each transparent pixel to 0. A pixel is RGBA as a uint32, with alpha on top."""
    for i in range(len(codes)):
        codes[i] = codes[i] if codes[i] >> 24 else 0


@kernel
def count_opacities(codes: ndarray) -> tuple[int, int]:
    """Return how many RGBA pixels, each a uint32, are transparent and how many translucent."""
    transparent = 0
    opaque = 0
    for i in range(len(codes)):
        transparent += codes[i] >> 24 == 0
        opaque += codes[i] >> 24 == 255
    return transparent, len(codes) - transparent - opaque


@kernel
def premultiply(colours: ndarray, rgba: ndarray, grey: ndarray, points: ndarray) -> None:
    """Write each colour's offset from `grey`, and then the length of `grey`, times its opacity.

    All arrays are flat. `colours` and `rgba` have four values a pixel, as `points` has.
    """
    length = np.float32(np.sqrt(grey[0] ** 2 + grey[1] ** 2 + grey[2] ** 2))
    first = grey[0]
    second = grey[1]
    third = grey[2]
    for i in range(len(points) // 4):
        opacity = np.float32(rgba[4 * i + 3]) * np.float32(1 / 255)
        points[4 * i] = (np.float32(colours[4 * i]) - first) * opacity
        points[4 * i + 1] = (np.float32(colours[4 * i + 1]) - second) * opacity
        points[4 * i + 2] = (np.float32(colours[4 * i + 2]) - third) * opacity
        points[4 * i + 3] = length * opacity


@kernel
def diffuse(
    places: ndarray,
    held: ndarray,
    starts: ndarray,
    colours: ColourLookup,
    neighbours: Neighbours,
    dithering: Dithering,
    errors: ndarray,
    labels: ndarray,
) -> None:
    """Dither strips of rows by serpentine Floyd-Steinberg, least where the image is rough.

    `places` has each pixel's row in `colours`. `held` is empty, or has a label that a pixel must
    keep or else -1. A pixel may take any of the `neighbours` of its nearest entry.

    Each strip begins at its row in `starts` and fills its part of `labels`. The strips take turns,
    so that the processor has work while a pixel waits for the one before. `errors` is zeros: for
    each strip two flat rows, with a margin of a pixel at each end.
    """
    points, nearest, is_undithered, axes = colours
    rough_strength = np.float32(dithering.rough_strength)
    extra_strength = np.float32(dithering.smooth_strength) - rough_strength
    height, width = places.shape
    for row in range(labels.shape[1]):
        step = 1 - 2 * (row & 1)
        for strip in range(len(starts)):
            _pass_down(errors[strip, LEFT_OVER], errors[strip, RECEIVED], len(axes), step)
        for turn in range(width):
            # Unsigned indices spare numba's test for negative ones.
            column = width - 1 - turn if row & 1 else turn
            x = np.uint64(column)
            left = np.uint64(max(column - 1, 0))
            right = np.uint64(min(column + 1, width - 1))
            here = np.uint64((column + 1) * len(axes))
            behind = np.uint64((column + 1 - step) * len(axes))
            for strip in range(len(starts)):
                y = np.uint64(min(starts[strip] + row, height - 1))
                place = places[y, x]
                own = np.uint32(nearest[place])
                if is_undithered[place] or (len(held) > 0 and held[y, x] >= 0):
                    labels[strip, row, x] = own if is_undithered[place] else held[y, x]
                    for axis in range(len(axes)):
                        errors[strip, LEFT_OVER, here + np.uint64(axis)] = 0
                    continue

                # Roughness is the second difference. An even slope, where bands show, has none.
                above = places[np.uint64(max(np.int64(y) - 1, 0)), x]  # type: ignore[index]
                below = places[np.uint64(min(np.int64(y) + 1, height - 1)), x]
                twice = np.float32(2) * points[place, 0]
                roughness = abs(points[places[y, left], 0] + points[places[y, right], 0] - twice)
                roughness += abs(points[above, 0] + points[below, 0] - twice)
                halving = np.float32(dithering.halving_roughness) * neighbours.gaps[own]
                share = rough_strength + extra_strength * halving / (halving + roughness)
                share = max(share, np.float32(0))

                # Gather the error, and cut it to length.
                squared = np.float32(0)
                for axis in range(len(axes)):
                    error = errors[strip, RECEIVED, here + np.uint64(axis)]
                    error += np.float32(7 / 16) * errors[strip, LEFT_OVER, behind + np.uint64(axis)]
                    errors[strip, RECEIVED, here + np.uint64(axis)] = error
                    squared += error * error
                limit = min(neighbours.gaps[own], np.float32(dithering.max_error))
                if squared > limit * limit:
                    share *= limit / np.sqrt(squared)

                # Take the entry that is nearest to the pixel's colour plus that error.
                distances = repeated(group(neighbours.points, own, 0), 0)
                if dithering.run_bonus:
                    before = np.int32(labels[strip, row, left if step > 0 else right])
                    gap = min(neighbours.gaps[own], np.float32(MAX_RUN_GAP))
                    bonus = np.float32(dithering.run_bonus) * gap * gap
                    distances = where(group(neighbours.labels, own) == before, -bonus, distances)
                for axis in range(len(axes)):
                    at = here + np.uint64(axis)
                    wanted = points[place, axis] + share * errors[strip, RECEIVED, at]
                    errors[strip, RECEIVED, at] = wanted
                    offsets = group(neighbours.points, own, axis) - wanted
                    distances += offsets * offsets
                chosen = np.uint32(lowest_bit(bits(distances <= least(distances))))
                labels[strip, row, x] = neighbours.labels[own, chosen]
                for axis in range(len(axes)):
                    at = here + np.uint64(axis)
                    taken = neighbours.points[own, axis, chosen]
                    errors[strip, LEFT_OVER, at] = errors[strip, RECEIVED, at] - taken


@inlined
def _pass_down(left_over: ndarray, received: ndarray, axes: int, step: int) -> None:
    """Share a row's errors among the pixels of the next row, which runs in the direction `step`."""
    from_left = np.float32(3 / 16 if step > 0 else 1 / 16)
    from_above = np.float32(5 / 16)
    from_right = np.float32(4 / 16) - from_left
    above = left_over[axes:]
    right = left_over[2 * axes :]
    inner = received[axes:]
    for i in range(len(right)):
        inner[i] = from_left * left_over[i] + from_above * above[i] + from_right * right[i]


@kernel
def tally_labels(
    pixels: ndarray, labels: ndarray, table: ndarray, sums: ndarray
) -> tuple[float, int]:
    """Add each of the (n, 3 or 4) `pixels` to its label's row of `sums`: RGB, and then a count.

    Returns the squared error against the RGBA `table`, as the mean of that over black and that
    over white, and the number of pixels that are not transparent.
    """
    has_alpha = pixels.shape[1] == 4
    error = 0
    visible = 0
    for i in range(len(labels)):
        label = labels[i]
        alpha = np.int64(pixels[i, 3]) if has_alpha else 255
        label_alpha = np.int64(table[label, 3])
        visible += alpha > 0
        sums[label, 3] += 1
        for channel in range(3):
            level = np.int64(pixels[i, channel])
            sums[label, channel] += level
            over_black = level * alpha - table[label, channel] * label_alpha
            over_white = over_black - 255 * (alpha - label_alpha)
            error += over_black * over_black + over_white * over_white
    return error / (2 * 255**2), visible


@kernel
def filter_rows(
    rows: ndarray, step: int, kinds: ndarray, costs: ndarray, work: ndarray, filtered: ndarray
) -> None:
    """Filter each row with the one of PNG's filter `kinds` whose bytes have the least `costs`.

    `step` is the bytes of a pixel. `filtered` gets the kind before each row. `work` is zeros for
    three rows, each `step` longer.
    """
    width = rows.shape[1]
    for y in range(len(rows)):
        left = work[y & 1]
        corner = work[1 - (y & 1)]
        line = left[step:]
        above = corner[step:]
        tried = work[2]
        result = filtered[y, 1:]
        for x in range(width):
            line[x] = rows[y, x]
        lowest = np.inf
        for kind in kinds:
            if kind == PAETH:
                for x in range(width):
                    tried[x] = line[x] - _paeth(left[x], above[x], corner[x])
            else:  # Sub, Up and Average take so many halves of the two neighbours.
                of_left = np.uint16(2 * (kind == SUB) + (kind == AVERAGE))
                of_above = np.uint16(2 * (kind == UP) + (kind == AVERAGE))
                for x in range(width):
                    tried[x] = line[x] - (np.uint16(of_left * left[x] + of_above * above[x]) >> 1)
            cost = 0
            if len(kinds) > 1:
                for x in range(width):
                    cost += costs[tried[x]]
            if cost < lowest:
                lowest = cost
                filtered[y, 0] = kind
                for x in range(width):
                    result[x] = tried[x]


@inlined
def _paeth(left: int, above: int, corner: int) -> int:
    """Return the neighbour that is nearest to left + above - corner."""
    down = np.int16(np.int16(above) - np.int16(corner))
    across = np.int16(np.int16(left) - np.int16(corner))
    both = abs(np.int16(down + across))
    other = above if abs(across) <= both else corner
    return left if (abs(down) <= abs(across)) & (abs(down) <= both) else other


@kernel
def chain_neighbours(labels: ndarray, touching: ndarray, contacts: ndarray, chain: ndarray) -> int:
    """Order the labels so that those which often touch lie close (Zeng, Li and Lei, 2000).

    The label that touches the chain most joins it, at the end where its neighbours lie. `touching`
    is (n, n) zeros, and `contacts` n zeros. The order is n entries of `chain`, which has room for
    2 n + 1, from the index that is returned.
    """
    count = len(contacts)
    for y in range(1, len(labels)):
        for x in range(1, labels.shape[1]):
            own = labels[y, x]
            for other in (labels[y, x - 1], labels[y - 1, x]):
                if other != own:
                    touching[own, other] += 1
                    touching[other, own] += 1
    start = count
    stop = count
    for _ in range(count):
        chosen = 0
        for label in range(count):
            if contacts[label] > contacts[chosen]:
                chosen = label
        balance = 0
        for place in range(start, stop):
            balance += touching[chosen, chain[place]] * (2 * place - start - stop + 1)
        if balance > 0:
            chain[stop] = chosen
            stop += 1
        else:
            start -= 1
            chain[start] = chosen
        for label in range(count):
            contacts[label] += touching[chosen, label]
        contacts[chosen] = -(1 << 60)
    return start


@inlined
def _longest_match(
    firsts: ndarray, seconds: ndarray, start: int, symbol: int, children: ndarray, queue: ndarray
) -> tuple[int, int]:
    """Return the code of the longest known string that has `symbol` at `start`, and its end.

    Each later pixel may be either of two symbols, so the dictionary is searched breadth first.
    """
    queue[0] = symbol
    begin = 0
    end = 1
    for position in range(start + 1, len(firsts)):
        size = end
        first = firsts[position]
        second = seconds[position]
        for place in range(begin, end):
            code = queue[place]
            if children[code, first]:
                queue[size] = children[code, first]
                size += 1
            if second != first and children[code, second]:
                queue[size] = children[code, second]
                size += 1
        if size == end:
            return queue[begin], position
        begin = end
        end = size
    return queue[begin], len(firsts)


@kernel
def lzw_codes(
    firsts: ndarray,
    seconds: ndarray,
    symbol_bits: int,
    children: ndarray,
    queue: ndarray,
    packed: ndarray,
) -> int:
    """Pack symbols by GIF's LZW, and return how many bytes of `packed` that took.

    Each pixel may be its entry of `firsts` or of `seconds`, whichever makes the longer match.
    `children` is zeros, by code and symbol. `queue` has room for every code, and `packed` is zeros.
    """
    clear = 1 << symbol_bits
    next_code = clear + 2
    size = symbol_bits + 1
    written = _write_code(packed, 0, clear, size)
    code, position = _longest_match(firsts, seconds, 0, firsts[0], children, queue)
    cleared_at = 0
    cleared_bits = 0
    watched_at = 0
    watched = 0
    while True:
        written = _write_code(packed, written, code, size)
        if next_code >= 1 << size and size < MAX_CODE_BITS:
            size += 1
        if position == len(firsts):
            return (_write_code(packed, written, clear + 1, size) + 7) // 8

        # A full dictionary stays for as long as it does better than it did while it was filling.
        has_room = next_code < MAX_CODES
        watched = 0 if has_room else watched + 1
        if watched == WATCHED_CODES:
            watched = 0
            recent = (position - watched_at) / (WATCHED_CODES * size)
            if recent < (position - cleared_at) / (written - cleared_bits):
                written = _write_code(packed, written, clear, size)
                children[:] = 0
                next_code = clear + 2
                size = symbol_bits + 1
                cleared_at = position
                cleared_bits = written
        if not watched:
            watched_at = position

        # The new entry ends in the next string's first symbol, and that string may already use it.
        best_symbol = firsts[position]
        best_code = 0
        best_end = 0
        for choice in range(1 + (seconds[position] != firsts[position])):
            symbol = seconds[position] if choice else firsts[position]
            if has_room:
                children[code, symbol] = next_code
            found, end = _longest_match(firsts, seconds, position, symbol, children, queue)
            if has_room:
                children[code, symbol] = 0
            if end > best_end:
                best_symbol = symbol
                best_code = found
                best_end = end
        if has_room:
            children[code, best_symbol] = next_code
            next_code += 1
        code = best_code
        position = best_end


@inlined
def _write_code(packed: ndarray, written: int, code: int, size: int) -> int:
    """Add a code of `size` bits after the bits `written`, and return how many there then are."""
    shifted = np.int64(code) << (written & 7)
    for byte in range(3):
        packed[(written >> 3) + byte] |= (shifted >> (8 * byte)) & 255
    return written + size
