"""Connected pieces of labels, worked on as runs: stretches of one label along a line."""

from numpy import ndarray

from glscluster.jit.compiling import inlined, kernel

# The columns of a piece's sums. Its perimeter is STRAIGHT + DIAGONAL * sqrt(2).
PIXELS, X, Y, XX, XY, YY, STRAIGHT, DIAGONAL, SUMS = range(9)
# The columns of its bounds. The last two are negated, so that parts combine by their minimum.
FIRST, LEFT, RIGHT, BOTTOM, BOUNDS = range(5)

LARGE_VOTE = 1 << 32  # One edge with a large piece outweighs any number with small ones.
LARGEST_MARK = 65535


@inlined
def _root(parents: ndarray, node: int) -> int:
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


@inlined
def _unite(parents: ndarray, one: int, other: int) -> None:
    one, other = _root(parents, one), _root(parents, other)
    parents[max(one, other)] = min(one, other)


@kernel
def unite_pairs(pairs: ndarray, parents: ndarray) -> None:
    """`parents` starts as 0, 1, 2... and ends as the first node of each one's group."""
    for pair in range(len(pairs)):
        _unite(parents, pairs[pair, 0], pairs[pair, 1])
    for node in range(len(parents)):
        parents[node] = parents[parents[node]]


@kernel
def number_pieces(
    line: ndarray, start: ndarray, stop: ndarray, label: ndarray, overlap: int, piece: ndarray
) -> int:
    """Give each run its `piece`, in raster order. Returns how many there are.

    Runs in two lines touch if they `overlap` by this much: 0 for 8-connected pieces, 1 for 4.
    """
    first = 0
    for run in range(len(line)):
        piece[run], above = run, line[run] - 1
        while line[first] < above or (line[first] == above and stop[first] < start[run] + overlap):
            first += 1
        other = first
        while line[other] == above and start[other] + overlap <= stop[run]:
            if label[other] == label[run]:
                _unite(piece, other, run)
            other += 1
    count = 0
    for run in range(len(line)):
        is_first = piece[run] == run
        piece[run] = count if is_first else piece[piece[run]]
        count += is_first
    return count


@kernel
def absorb(
    runs: tuple[ndarray, ...],
    sizes: ndarray,
    values: ndarray,
    marks: ndarray,
    votes: ndarray,
    joined: ndarray,
) -> int:
    """In `joined`, give each small piece the label with which it shares most edges.

    Large pieces come first, and else any greater than itself, so that no two trade labels. `runs`
    are sorted by piece. `marks`, an image of zeros, and `votes`, a row of -1s for each label that
    is not excluded, are room. Returns how many pieces found no large one to join.
    """
    line, start, stop, piece = runs
    height, width = values.shape
    for run in range(len(line)):
        for x in range(start[run], stop[run]):
            marks[line[run], x] = min(sizes[piece[run]], LARGEST_MARK)
    first = stranded = 0
    while first < len(line):
        own, size = values[line[first], start[first]], marks[line[first], start[first]]
        best, most, run = own, 0, first
        while run < len(line) and piece[run] == piece[first]:
            for column in range(start[run], stop[run]):
                for down, across in ((-1, 0), (1, 0), (0, -1), (0, 1)):
                    y, x = line[run] + down, column + across
                    if not (0 <= y < height and 0 <= x < width):
                        continue
                    label, mark = values[y, x], marks[y, x]
                    if label == own or label >= len(votes):
                        continue
                    if mark and (mark < size or (mark == size and label > own)):
                        continue
                    if votes[label, 0] != first:
                        votes[label, 0], votes[label, 1] = first, 0
                    votes[label, 1] += 1 if mark else LARGE_VOTE
                    if votes[label, 1] > most or (votes[label, 1] == most and label < best):
                        best, most = label, votes[label, 1]
            run += 1
        for each in range(first, run):
            for x in range(start[each], stop[each]):
                joined[line[each], x] = best
        first, stranded = run, stranded + (most < LARGE_VOTE)
    return stranded


@kernel
def add_shapes(
    runs: tuple[ndarray, ...], corner: tuple[int, int], width: int, sums: ndarray, bounds: ndarray
) -> None:
    """Moments and bounds, for runs in a window at this `corner` of an image of this `width`."""
    line, start, stop, piece = runs
    for run in range(len(line)):
        own, y, left = piece[run], line[run] + corner[0], start[run] + corner[1]
        length = stop[run] - start[run]
        steps, squares = length * (length - 1) // 2, length * (length - 1) * (2 * length - 1) // 6
        across = float(length * left + steps)
        sums[own, PIXELS] += length
        sums[own, X] += across
        sums[own, Y] += length * y
        sums[own, XX] += left * (across + steps) + squares
        sums[own, XY] += across * y
        sums[own, YY] += float(length * y) * y
        bounds[own, FIRST] = min(bounds[own, FIRST], y * width + left)
        bounds[own, LEFT] = min(bounds[own, LEFT], left)
        bounds[own, RIGHT] = min(bounds[own, RIGHT], -(left + length))
        bounds[own, BOTTOM] = min(bounds[own, BOTTOM], -(y + 1))


@kernel
def add_perimeters(runs: tuple[ndarray, ...], rim: ndarray, steps: ndarray, sums: ndarray) -> None:
    """`rim` has a margin of 1. It is 1 more than the label at a piece's edge, and 0 inside.

    `steps` is what a rim pixel adds, by how many of its sides and corners meet the same rim.
    """
    line, start, stop, piece = runs
    for run in range(len(line)):
        above, here, below = rim[line[run]], rim[line[run] + 1], rim[line[run] + 2]
        straight = diagonal = 0.0
        for x in range(start[run], stop[run]):
            own = here[x + 1]
            if own != 0:
                sides = (above[x + 1] == own) + (below[x + 1] == own)
                sides += (here[x] == own) + (here[x + 2] == own)
                corners = (above[x] == own) + (above[x + 2] == own)
                corners += (below[x] == own) + (below[x + 2] == own)
                straight += steps[sides, corners, 0]
                diagonal += steps[sides, corners, 1]
        sums[piece[run], STRAIGHT] += straight
        sums[piece[run], DIAGONAL] += diagonal


@kernel
def add_samples(runs: tuple[ndarray, ...], rows: ndarray, places: ndarray, sums: ndarray) -> None:
    """Sum the row at each pixel's place, three bands at a time, which registers can hold."""
    line, start, stop, piece = runs
    last = sums.shape[1] - 1
    for run in range(len(line)):
        own, stretch = piece[run], places[line[run], start[run] : stop[run]]
        for band in range(0, last + 1, 3):
            second, third = min(band + 1, last), min(band + 2, last)
            a, b, c = sums[own, band], sums[own, second], sums[own, third]
            for place in stretch:
                a, b, c = a + rows[place, band], b + rows[place, second], c + rows[place, third]
            sums[own, band], sums[own, second], sums[own, third] = a, b, c
