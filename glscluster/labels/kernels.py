"""Connected pieces of labels, worked on as runs: stretches of one label along a row."""

from numpy import ndarray

from glscluster.jit.compiling import inlined, kernel

# The columns of a piece's sums. Its rim has STRAIGHT steps, some VERTICAL, and DIAGONAL ones.
PIXELS, X, Y, XX, XY, YY, STRAIGHT, VERTICAL, DIAGONAL, SUMS = range(10)
# The columns of its bounds. The last two are negated, so that parts combine by their minimum.
FIRST, LEFT, RIGHT, BOTTOM, BOUNDS = range(5)

LARGE_VOTE = 1 << 32  # One edge with a large piece outweighs any number with small ones.
MAX_MARK = 65535


@inlined
def root(parents: ndarray, node: int) -> int:
    """Return the node that stands for this one's group, and shorten the way there."""
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


@inlined
def _unite(parents: ndarray, one: int, other: int) -> None:
    one = root(parents, one)
    other = root(parents, other)
    parents[max(one, other)] = min(one, other)


@kernel
def unite_pairs(pairs: ndarray, parents: ndarray) -> None:
    """Group the nodes that the pairs connect.

    `parents` starts as 0, 1, 2... and ends as the first node of each one's group.
    """
    for pair in range(len(pairs)):
        _unite(parents, pairs[pair, 0], pairs[pair, 1])
    for node in range(len(parents)):
        parents[node] = parents[parents[node]]


@kernel
def number_pieces(
    row: ndarray, start: ndarray, stop: ndarray, label: ndarray, overlap: int, piece: ndarray
) -> int:
    """Give each run its `piece`, in raster order. Returns how many there are.

    Runs in two rows touch if they `overlap` by this much: 0 for 8-connected pieces, 1 for 4.
    """
    first = 0
    for run in range(len(row)):
        piece[run] = run
        above = row[run] - 1
        while row[first] < above or (row[first] == above and stop[first] < start[run] + overlap):
            first += 1
        other = first
        while row[other] == above and start[other] + overlap <= stop[run]:
            if label[other] == label[run]:
                _unite(piece, other, run)
            other += 1
    count = 0
    for run in range(len(row)):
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
    is not excluded, are scratch space. Returns how many pieces found no large one to join.
    """
    row, start, stop, piece = runs
    height, width = values.shape
    for run in range(len(row)):
        for x in range(start[run], stop[run]):
            marks[row[run], x] = min(sizes[piece[run]], MAX_MARK)
    first = stranded = 0
    while first < len(row):
        own = values[row[first], start[first]]
        size = marks[row[first], start[first]]
        best = own
        best_votes = 0
        run = first
        while run < len(row) and piece[run] == piece[first]:
            for column in range(start[run], stop[run]):
                for down, across in ((-1, 0), (1, 0), (0, -1), (0, 1)):
                    y = row[run] + down
                    x = column + across
                    if not (0 <= y < height and 0 <= x < width):
                        continue
                    label = values[y, x]
                    mark = marks[y, x]
                    if label == own or label >= len(votes):
                        continue
                    if mark and (mark < size or (mark == size and label > own)):
                        continue
                    if votes[label, 0] != first:
                        votes[label, 0] = first
                        votes[label, 1] = 0
                    votes[label, 1] += 1 if mark else LARGE_VOTE
                    if votes[label, 1] > best_votes or (
                        votes[label, 1] == best_votes and label < best
                    ):
                        best = label
                        best_votes = votes[label, 1]
            run += 1
        for each in range(first, run):
            for x in range(start[each], stop[each]):
                joined[row[each], x] = best
        first = run
        stranded = stranded + (best_votes < LARGE_VOTE)
    return stranded


@kernel
def add_shapes(
    runs: tuple[ndarray, ...], corner: tuple[int, int], width: int, sums: ndarray, bounds: ndarray
) -> None:
    """Add up moments and bounds, for runs in a window at this `corner` of an image this wide."""
    row, start, stop, piece = runs
    for run in range(len(row)):
        own = piece[run]
        y = row[run] + corner[0]
        left = start[run] + corner[1]
        length = stop[run] - start[run]
        steps = length * (length - 1) // 2
        squares = length * (length - 1) * (2 * length - 1) // 6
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
    """Add up the steps along each piece's rim.

    `rim` has a margin of 1. It is 1 more than the label at a piece's edge, and 0 inside.
    `steps` is what a rim pixel adds, by how many of its sides and corners meet the same rim.
    """
    row, start, stop, piece = runs
    for run in range(len(row)):
        above = rim[row[run]]
        here = rim[row[run] + 1]
        below = rim[row[run] + 2]
        straight = vertical = diagonal = 0.0
        for x in range(start[run], stop[run]):
            own = here[x + 1]
            if own != 0:
                in_its_column = (above[x + 1] == own) + (below[x + 1] == own)
                sides = in_its_column + (here[x] == own) + (here[x + 2] == own)
                corners = (above[x] == own) + (above[x + 2] == own)
                corners += (below[x] == own) + (below[x + 2] == own)
                straight += steps[sides, corners, 0]
                vertical += steps[sides, corners, 0] * in_its_column / max(sides, 1)
                diagonal += steps[sides, corners, 1]
        sums[piece[run], STRAIGHT] += straight
        sums[piece[run], VERTICAL] += vertical
        sums[piece[run], DIAGONAL] += diagonal


@kernel
def add_samples(runs: tuple[ndarray, ...], rows: ndarray, places: ndarray, sums: ndarray) -> None:
    """Sum the row at each pixel's place, three bands at a time, which registers can hold."""
    row, start, stop, piece = runs
    last = sums.shape[1] - 1
    for run in range(len(row)):
        own = piece[run]
        stretch = places[row[run], start[run] : stop[run]]
        for band in range(0, last + 1, 3):
            second = min(band + 1, last)
            third = min(band + 2, last)
            a = sums[own, band]
            b = sums[own, second]
            c = sums[own, third]
            for place in stretch:
                a += rows[place, band]
                b += rows[place, second]
                c += rows[place, third]
            sums[own, band] = a
            sums[own, second] = b
            sums[own, third] = c


@kernel
def paint(runs: tuple[ndarray, ...], values: ndarray, image: ndarray) -> None:
    """Give the pixels of each run its piece's value."""
    row, start, stop, piece = runs
    for run in range(len(row)):
        for x in range(start[run], stop[run]):
            image[row[run], x] = values[piece[run]]


@kernel
def add_hull_sides(ends: ndarray, firsts: ndarray, hull: ndarray, totals: ndarray) -> None:
    """Add up, over each piece's rows, the first column that lies within its convex hull.

    `ends` has the first column of each row, from `firsts[piece]` to the next piece's. As in
    scikit-image, the hull goes through the middles of pixels' edges, so it is worked out in half
    pixels. `hull` is scratch space, with a y and an x for each half row of any piece.
    """
    for piece in range(len(totals)):
        rows = ends[firsts[piece] : firsts[piece + 1]]
        count = 0
        for y in range(-1, 2 * len(rows) if len(rows) else -1):
            x = 2 * min(rows[max(y // 2, 0)], rows[min((y + 1) // 2, len(rows) - 1)])
            x -= 1 - y % 2
            while count > 1:
                down = hull[count - 1, 0] - hull[count - 2, 0]
                across = hull[count - 1, 1] - hull[count - 2, 1]
                if across * (y - hull[count - 2, 0]) < (x - hull[count - 2, 1]) * down:
                    break
                count -= 1
            hull[count, 0] = y
            hull[count, 1] = x
            count += 1
        corner = 0
        for y in range(0, 2 * len(rows), 2):
            while hull[corner + 1, 0] < y:
                corner += 1
            down = hull[corner + 1, 0] - hull[corner, 0]
            across = hull[corner + 1, 1] - hull[corner, 1]
            x = hull[corner, 1] * down + across * (y - hull[corner, 0])
            totals[piece] -= -x // (2 * down)  # Rounded up.
