"""The compiled loops of `quantize`: opacity, dithering, PNG's filters and GIF's LZW."""

import numpy as np
from numpy import ndarray

from glscluster.jit.compiling import inlined, kernel
from glscluster.jit.lanes import bits, group, least, lowest_bit, repeated, where

# The two rows of errors: what each pixel left over, and what it received and then wanted.
MADE = 0
WANTED = 1

MAX_CODES = 4096  # Of LZW, in a GIF.
WATCHED_CODES = 128  # A full dictionary is judged on this many codes at a time.


@kernel
def clear_hidden(codes: ndarray) -> None:
    """Make the transparent ones 0 among RGBA pixels, each a uint32 with alpha on top."""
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
    colours: tuple,
    palette: tuple,
    settings: ndarray,
    errors: ndarray,
    labels: ndarray,
) -> None:
    """Dither strips of rows by serpentine Floyd-Steinberg, least where the image is rough.

    `places` has each pixel's row in `colours`, which holds points, their nearest entries, whether
    they are left undithered, and the axes. `held` is empty, or has a label that a pixel must keep
    or else -1. Neither kind of pixel passes on any error.

    Each strip begins at its row in `starts` and fills its part of `labels`, which has a margin of
    a column at each side. The strips take turns, since each pixel must wait for the one before.

    `palette` holds for each entry the coordinates and the numbers of a group of those nearest to
    it, which are the only ones tried, and its distance from the next ones. `settings` is a
    `dithering.Settings`. `errors` is zeros: for each strip, two flat rows with those margins.
    """
    points, nearest, is_alone, axes = colours
    near, numbers, gaps = palette
    min_strength = settings[0]
    extra_strength = settings[1]
    hiding_roughness = settings[2]
    run_bonus = settings[3]
    max_run_gap = settings[4]
    height, width = places.shape
    for row in range(labels.shape[1]):
        step = 1 - 2 * (row & 1)
        for strip in range(len(starts)):
            _pass_down(errors[strip, MADE], errors[strip, WANTED], len(axes), step)
        for turn in range(width):
            column = width - 1 - turn if row & 1 else turn
            x = np.uint64(column)
            left = np.uint64(max(column - 1, 0))
            right = np.uint64(min(column + 1, width - 1))
            here = np.uint64(column + 1)
            behind = np.uint64(column + 1 - step)
            at = here * np.uint64(len(axes))
            before = behind * np.uint64(len(axes))
            for strip in range(len(starts)):
                y = np.uint64(min(starts[strip] + row, height - 1))
                place = places[y, x]
                own = np.uint32(nearest[place])
                if is_alone[place] or (len(held) > 0 and held[y, x] >= 0):
                    labels[strip, row, here] = own if is_alone[place] else held[y, x]
                    for axis in range(len(axes)):
                        errors[strip, MADE, at + np.uint64(axis)] = 0
                    continue

                # An even slope has no second difference, and it is on those that bands show.
                above = places[np.uint64(max(np.int64(y) - 1, 0)), x]  # type: ignore[index]
                below = places[np.uint64(min(np.int64(y) + 1, height - 1)), x]
                twice = np.float32(2) * points[place, 0]
                roughness = abs(points[places[y, left], 0] + points[places[y, right], 0] - twice)
                roughness += abs(points[above, 0] + points[below, 0] - twice)
                gap = gaps[own]
                hiding = hiding_roughness * gap
                share = min_strength + extra_strength * hiding / (hiding + roughness)

                squared = gap * np.float32(0)
                for axis in range(len(axes)):
                    error = errors[strip, WANTED, at + np.uint64(axis)]
                    error += np.float32(7 / 16) * errors[strip, MADE, before + np.uint64(axis)]
                    errors[strip, WANTED, at + np.uint64(axis)] = error
                    squared += error * error
                share = max(share, np.float32(0)) * gap / np.sqrt(max(squared, gap * gap))

                is_run = group(numbers, own) == np.int32(labels[strip, row, behind])
                distances = where(
                    is_run,
                    -run_bonus * min(gap, max_run_gap) ** 2,
                    repeated(group(near, own, 0), 0),
                )
                for axis in range(len(axes)):
                    wanted = (
                        points[place, axis] + share * errors[strip, WANTED, at + np.uint64(axis)]
                    )
                    errors[strip, WANTED, at + np.uint64(axis)] = wanted
                    offsets = group(near, own, axis) - wanted
                    distances += offsets * offsets
                chosen = np.uint32(lowest_bit(bits(distances <= least(distances))))
                labels[strip, row, here] = numbers[own, chosen]
                for axis in range(len(axes)):
                    wanted = errors[strip, WANTED, at + np.uint64(axis)]
                    errors[strip, MADE, at + np.uint64(axis)] = wanted - near[own, axis, chosen]


@inlined
def _pass_down(made: ndarray, received: ndarray, axes: int, step: int) -> None:
    """Share out the errors `made` in a row among the pixels below, which go the way of `step`."""
    from_left = np.float32(3 / 16 if step > 0 else 1 / 16)
    from_right = np.float32(4 / 16) - from_left
    middle = made[axes:]
    right = made[2 * axes :]
    inner = received[axes:]
    for i in range(len(right)):
        inner[i] = from_left * made[i] + np.float32(5 / 16) * middle[i] + from_right * right[i]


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
    """Give each row that one of PNG's filter `kinds` whose bytes have the least `costs`.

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
            if kind == 4:
                for x in range(width):
                    tried[x] = line[x] - _paeth(left[x], above[x], corner[x])
            else:  # Sub, Up and Average take so many halves of the two neighbours.
                of_left = np.uint16(2 * (kind == 1) + (kind == 3))
                of_above = np.uint16(2 * (kind == 2) + (kind == 3))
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
def chain_neighbours(labels: ndarray, touching: ndarray, pulls: ndarray, chain: ndarray) -> int:
    """Order the labels so that those which often touch lie close (Zeng, Li and Lei, 2000).

    `touching` is (n, n) zeros, and `pulls` n zeros. The order is n entries of `chain`, which has
    room for 2 n + 1, from the index that is returned.
    """
    count = len(pulls)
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
            if pulls[label] > pulls[chosen]:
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
            pulls[label] += touching[chosen, label]
        pulls[chosen] = -(1 << 60)
    return start


@inlined
def _longest_match(
    firsts: ndarray, seconds: ndarray, start: int, symbol: int, children: ndarray, queue: ndarray
) -> tuple[int, int]:
    """Return the code of the longest string that begins with `symbol` at `start`, and its end."""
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
        if next_code >= 1 << size and size < 12:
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
