"""Superpixels of a sketch, and the graph of what they hold and of the borders between them."""

import math
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.commands.segment.kernels import merging
from glscluster.commands.segment.kernels import superpixels as kernels
from glscluster.commands.segment.kernels.merging import Graph
from glscluster.commands.segment.sketch import USUAL_CELLS, Sketch
from glscluster.commands.segment.words import Words

BLUR = 1.5  # Before the slope is taken, in cells of the usual size.
COMPACTNESS = 2.0  # What a step costs beside the change of colour that it crosses.
TEXTURE_LEVELS = np.array([0.6, 1.5, 3.5, 8.0], np.float32)
SURROUNDINGS = 3  # Rings of neighbours.


class Superpixels(NamedTuple):
    labels: ndarray  # By cell, and negative where that is excluded. Each is 4-connected.
    seeds: ndarray  # (superpixels, 2): a place in each, as shares of the height and the width.
    graph: Graph

    def at(self, places: ndarray) -> ndarray:
        return self.labels[tuple((places * self.labels.shape).astype(int).T)]


def find_superpixels(sketch: Sketch, count: int, words: Words) -> Superpixels:
    """Arrays here are flat, with a frame of one cell, so that a neighbour is an offset away."""
    (lines, columns), width = sketch.shape, sketch.shape[1] + 2
    unit = math.sqrt(USUAL_CELLS / (lines * columns))  # The side of a cell, in usual ones.
    channels = np.pad(sketch.channels, [(0, 0), (1, 1), (1, 1)], "edge")
    # In an image too small to fill its sketch, colour changes more from one cell to the next.
    softened = channels * np.float32(max(0.5, min(1.0, lines * columns / sketch.cells) ** 0.3))
    changes = _changes(softened)
    steps, slopes = _lengths(changes), _lengths(_changes(_blurred(softened, min(BLUR / unit, 8))))

    labels = np.full((lines + 2, width), kernels.WALL, np.int32)
    labels[1:-1, 1:-1][sketch.included] = kernels.FREE
    seeds = _seeds(
        np.where(labels == kernels.FREE, np.add(*steps).reshape(-1, width), np.inf), count
    )
    costs = 4 * (COMPACTNESS + steps + slopes)
    # Strong edges must fit in a byte and still differ, for a blended cell to go to its likest side.
    costs = np.minimum(np.minimum(costs, 7 * np.sqrt(costs)), kernels.LONGEST_STEP).astype(np.uint8)
    flat, heads = labels.ravel(), np.empty(kernels.LONGEST_STEP + 1, np.int32)
    kernels.grow(
        costs, width, seeds, flat, heads, np.empty((2 * len(flat) + len(seeds), 3), np.int32)
    )

    textures = merging.COLOURS + _textures(changes[:, 0], width)
    bins = np.array([words.nearest(channels.reshape(3, -1).T), textures], np.uint8)
    planes = np.zeros((merging.RIM - merging.AREA, lines + 2, width), np.float32)
    planes[0], planes[1:4] = 1, channels
    planes[4] = np.arange(lines + 2)[:, None] * (unit / USUAL_CELLS**0.5)
    planes[5, [1, -2]] = planes[5, :, [1, -2]] = 1 / unit
    regions = np.zeros((len(seeds), merging.REGION_SUMS), np.float32)
    kernels.add_up(flat, bins, planes.reshape(len(planes), -1), merging.AREA, regions)
    words.share_out(regions)
    regions *= unit**2

    ends, borders = _borders(flat, width, len(seeds), steps, slopes)
    graph = Graph(regions, ends, borders * np.float32(unit))
    _measure_around(graph)
    places = (np.column_stack(np.divmod(seeds, width)) - 0.5) / sketch.shape
    return Superpixels(labels[1:-1, 1:-1], places, graph)


def _measure_around(graph: Graph) -> None:
    """Each region's rim, and the contrasts across each border."""
    regions, colours = graph.regions, merging.COLOURS
    lengths = np.bincount(
        graph.ends.ravel(), graph.borders[:, merging.LENGTH].repeat(2), len(regions)
    )
    regions[:, merging.RIM] = lengths + regions[:, merging.FRAME] + 1
    merging.measure_contrasts(graph, regions, 0, colours, merging.CONTRAST)
    for _ in range(SURROUNDINGS):
        inner, regions = regions, regions.copy()
        merging.add_neighbours(inner, graph.ends, regions)
    merging.measure_contrasts(graph, regions, 0, colours, merging.WIDE_CONTRAST)
    merging.measure_contrasts(graph, regions, colours, merging.AREA, merging.WIDE_TEXTURE)


def _changes(channels: ndarray) -> ndarray:
    """[direction, channel, cell]: to the next cell across, and to the next one down."""
    flat, changes = channels.reshape(3, -1), np.zeros((2, 3, channels[0].size), np.float32)
    for direction, offset in enumerate((1, channels.shape[2])):
        np.subtract(flat[:, offset:], flat[:, :-offset], out=changes[direction, :, :-offset])
    changes[0, :, channels.shape[2] - 1 :: channels.shape[2]] = 0
    return changes


def _lengths(changes: ndarray) -> ndarray:
    return np.sqrt(np.einsum("dcn,dcn->dn", changes, changes))


def _blurred(planes: ndarray, deviation: float) -> ndarray:
    reach = math.ceil(2.5 * deviation)
    taps = np.exp(-0.5 * (np.arange(-reach, reach + 1) / deviation) ** 2).astype(np.float32)
    padded = np.pad(planes, [(0, 0), (reach, reach), (reach, reach)], "edge")
    flat, across = padded.ravel(), np.zeros(padded.size, np.float32)
    kernels.convolve(flat, 1, taps / taps.sum(), across[: -2 * reach])
    kernels.convolve(
        across, padded.shape[2], taps / taps.sum(), flat[: -2 * reach * padded.shape[2]]
    )
    return padded[:, : planes.shape[1], : planes.shape[2]]


def _seeds(grain: ndarray, count: int) -> ndarray:
    """The smoothest cell in each square of a grid, where it has one that is included."""
    inner = grain[1:-1, 1:-1]
    side = max(1, int(math.sqrt(np.isfinite(inner).sum() / count)))
    padded = np.pad(inner, [(0, -length % side) for length in inner.shape], constant_values=np.inf)
    squares = padded.reshape(-1, side, padded.shape[1] // side, side).swapaxes(1, 2)
    # A slight preference for the middle keeps seeds apart.
    offsets = np.abs(np.arange(side, dtype=np.float32) - (side - 1) / 2) ** 2
    squares = (squares + (offsets[:, None] + offsets) * (10 / side**2)).reshape(
        *squares.shape[:2], -1
    )
    down, across = np.nonzero(np.isfinite(squares.min(axis=2)))
    line, column = np.divmod(squares.argmin(axis=2)[down, across], side)
    return (down * side + line + 1) * grain.shape[1] + across * side + column + 1


def _textures(changes: ndarray, width: int) -> ndarray:
    """One of 13 for each cell: flat, or a strength and a direction of its change in lightness."""
    across, down = changes[0] + np.roll(changes[0], width), changes[1] + np.roll(changes[1], 1)
    across, down = np.abs(across), np.abs(down)
    strength = (across * across + down * down > 4 * TEXTURE_LEVELS[:, None] ** 2).sum(
        axis=0, dtype=np.uint8
    )
    direction = (across > 2 * down) + np.uint8(2) * (down > 2 * across)
    return (3 * strength + direction) * (strength > 0)


def _borders(
    labels: ndarray, width: int, count: int, steps: ndarray, slopes: ndarray
) -> tuple[ndarray, ndarray]:
    """Their ends and their sums."""
    planes = np.stack([np.ones_like(steps), steps, slopes], axis=1)
    most = 3 * count  # As in any planar graph.
    ends, sums = np.empty((most, 2), np.int32), np.zeros((most, merging.BORDER_SUMS), np.float32)
    latest, earlier = np.full(count, -1, np.int32), np.empty(most, np.int32)
    found = kernels.find_borders(labels, width, planes, latest, ends, earlier, sums)
    return ends[:found], sums[:found]
