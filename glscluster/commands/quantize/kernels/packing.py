"""Loops that prepare pixels for compression: PNG's filters, a palette's order and GIF's LZW."""

import numpy as np
from numpy import ndarray

from glscluster.jit.compiling import inlined, kernel

MAX_CODES = 4096  # Of LZW, in a GIF.
WATCHED_CODES = 128  # A full dictionary is judged on this many codes at a time.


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
