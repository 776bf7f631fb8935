"""A pixel's features: its colour, its surroundings and its texture, at several scales.

Level n of the pyramid has one value for every 2**n x 2**n pixels. Each feature is a plane at the
coarsest level that can hold it, so all of them together cost little more than one blur.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.commands.classify.marks.kernels import halve, interpolate, measure_texture
from glscluster.core.kernels.blocks import aligned
from glscluster.jit.lanes import BLOCK

MEAN_LEVELS = (1, 2, 3, 4)
EXTREME_LEVELS = (3, 4, 5)
TEXTURE_LEVELS = (0, 1, 2)  # Each is averaged two and three levels further up.
CONTEXT_CHANNELS = 3  # Any later channel has only its means.
TEXTURE_FLOOR = 0.02  # Added before the logarithm. The first channel has a deviation of 1.
FILL_LEVEL = 3
REACH = 112  # How far from a pixel another can change its planes.


class Plane(NamedTuple):
    """The name of one feature image, at one level of the pyramid.

    Its kind is "mean"; "relative", which is that on the image's own scale; the "highest" or
    "lowest" mean nearby; or the "edges", "spots", "cosine" or "sine" of the texture.
    """

    kind: str
    channel: int  # For a texture, which is always the first channel's, the level of its grain.
    level: int


def plane_names(channels: int) -> list[Plane]:
    """Return the planes of a pyramid of so many `channels`, in the order of its values."""
    context = range(min(channels, CONTEXT_CHANNELS))
    names = [Plane("mean", each, level) for level in MEAN_LEVELS for each in range(channels)]
    names += [Plane("relative", each, 1) for each in context]
    for level in EXTREME_LEVELS:
        names += [Plane(kind, each, level) for kind in ("highest", "lowest") for each in context]
    for grain in TEXTURE_LEVELS:
        names += [Plane(kind, grain, grain + 2) for kind in ("edges", "spots")]
        names += [Plane(kind, grain, grain + 3) for kind in ("edges", "spots", "cosine", "sine")]
    return names


class Pyramid:
    """The planes of one window of an image, as `stacks` of one level, in `plane_names`'s order.

    `channels` is [channel, row, column] float32, with sides that are multiples of `BLOCK`. Pixels
    that are not `included` are overwritten with their surroundings. `middle` and `spread` are each
    channel's median in the image, and the width of its range.
    """

    def __init__(
        self, channels: ndarray, included: ndarray | None, middle: ndarray, spread: ndarray
    ) -> None:
        middle = middle.astype(np.float32)[:, None, None]
        spread = spread.astype(np.float32)[:, None, None]
        if included is not None and not included.all():
            _fill_excluded(channels, included, middle)
        self.channels = channels
        means = [channels]
        for _ in MEAN_LEVELS:
            means.append(halved(means[-1]))
        self.stacks = [(level, means[level]) for level in MEAN_LEVELS]

        context = slice(CONTEXT_CHANNELS)
        relative = means[1][context] - middle[context]
        relative /= spread[context]
        self.stacks.append((1, relative))
        self.stacks += _extremes(means[EXTREME_LEVELS[0] - 1][context])
        for grain in TEXTURE_LEVELS:
            self.stacks += _texture(means[grain][0], grain)

    def at(self, rows: ndarray, columns: ndarray) -> ndarray:
        """Return [pixel, plane] for the pixels with these `rows` and `columns`."""
        parts = []
        for level, planes in self.stacks:
            height, width = planes.shape[1:]
            top, down = _cell_and_offset((rows + 0.5) / 2**level, height)
            left, across = _cell_and_offset((columns + 0.5) / 2**level, width)
            corners = (top * width + left) + np.array([[0], [1], [width], [width + 1]])
            values = planes.reshape(len(planes), -1).take(corners, axis=1)
            lines = values[:, ::2] + (values[:, 1::2] - values[:, ::2]) * across
            parts.append(lines[:, 0] + (lines[:, 1] - lines[:, 0]) * down)
        return np.concatenate(parts).T

    def strips(self, rows: range, columns: range, height: int) -> Iterator[ndarray]:
        """Yield [block, plane, place] for each strip of this `height` among some `rows` of level 1.

        The `columns` are a whole number of blocks. Each strip overwrites the one before.
        """
        count = sum(len(planes) for _, planes in self.stacks)
        room = aligned((height * len(columns) // BLOCK, count, BLOCK), np.float32)
        grids = {
            level: Interpolation.over(rows, columns, 2 ** (level - 1), planes.shape[1:])
            for level, planes in dict(self.stacks).items()
        }
        for top in range(0, len(rows), height):
            first = 0
            for level, planes in self.stacks:
                blocks = grids[level].interpolate(planes, slice(top, top + height), room, first)
                first += len(planes)
            yield blocks


class Interpolation(NamedTuple):
    """Where some rows and columns lie among those of a coarser level."""

    rows: ndarray  # For each wanted row, the coarse one before it,
    down: ndarray  # and how far it lies towards the next.
    columns: ndarray
    across: ndarray
    lines: ndarray  # Scratch space for the kernel.

    @classmethod
    def over(
        cls, rows: range, columns: range, factor: int, shape: tuple[int, ...]
    ) -> "Interpolation":
        """Return that of `rows` and `columns` on planes of a `shape`, `factor` times coarser."""
        return cls(
            *_cell_and_offset((np.arange(rows.start, rows.stop) + 0.5) / factor, shape[0]),
            *_cell_and_offset((np.arange(columns.start, columns.stop) + 0.5) / factor, shape[1]),
            aligned((2, len(columns)), np.float32),
        )

    def interpolate(self, planes: ndarray, strip: slice, room: ndarray, first: int) -> ndarray:
        """Put a `strip` of rows in `room` from its `first` plane on, and return those blocks."""
        rows = self.rows[strip]
        interpolate(
            planes, rows, self.down[strip], self.columns, self.across, self.lines, first, room
        )
        return room[: len(rows) * len(self.columns) // BLOCK]


def _cell_and_offset(positions: ndarray, count: int) -> tuple[ndarray, ndarray]:
    """Return the cell whose middle is before each position, and how far it lies to the next."""
    positions = np.minimum(np.maximum(positions - 0.5, 0), count - 1)
    before = np.minimum(positions.astype(np.int32), count - 2)
    return before, (positions - before).astype(np.float32)


def halved(planes: ndarray) -> ndarray:
    """Return [plane, row, column] one level further up."""
    count, height, width = planes.shape
    result = np.empty((count, height // 2, width // 2), np.float32)
    halve(planes, np.empty(width + 2, np.float32), result)
    return result


def _extremes(means: ndarray) -> Iterator[tuple[int, ndarray]]:
    """Yield each of `EXTREME_LEVELS`, with the highest and lowest of `means` in 3 x 3 cells."""
    count = len(means)
    highest = np.concatenate([means, -means])
    for level in EXTREME_LEVELS:
        highest = np.maximum(highest[:, ::2], highest[:, 1::2])
        highest = np.maximum(highest[:, :, ::2], highest[:, :, 1::2])
        nearby = highest.copy()
        for planes in (nearby, nearby.swapaxes(1, 2)):
            pairs = np.maximum(planes[:, 1:], planes[:, :-1])
            planes[:, 1:] = pairs
            np.maximum(planes[:, :-1], pairs, out=planes[:, :-1])
        nearby[count:] *= -1
        yield level, nearby


def _texture(plane: ndarray, level: int) -> list[tuple[int, ndarray]]:
    """Return the texture of a `plane` of this `level`, averaged two and three levels further up."""
    texture = np.empty((4, *plane.shape), np.float32)
    measure_texture(plane, texture)
    near = halved(halved(texture))
    wide = halved(near)
    wide[2:] /= wide[0] + TEXTURE_FLOOR
    wide[:2] = np.log(wide[:2] + TEXTURE_FLOOR)
    return [(level + 2, np.log(near[:2] + TEXTURE_FLOOR)), (level + 3, wide)]


def _fill_excluded(channels: ndarray, included: ndarray, middle: ndarray) -> None:
    """Give excluded pixels the mean of the included ones nearby, lest their rim be an edge."""
    np.copyto(channels, 0, where=~included)
    sums = channels
    weights = included[None].astype(np.float32)
    for _ in range(FILL_LEVEL):
        sums = halved(sums)
        weights = halved(weights)
    means = (sums + 1e-6 * middle) / (weights + 1e-6)  # Far from any, it is the `middle`.
    side = 2**FILL_LEVEL
    np.copyto(channels, means.repeat(side, axis=2).repeat(side, axis=1), where=~included)
