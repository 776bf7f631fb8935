"""Superpixels of a downsampled image, and the graph of their contents and borders."""

import math
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.commands.segment import kernels
from glscluster.commands.segment.downsampled import REFERENCE_CELLS, Downsampled
from glscluster.commands.segment.kernels import Graph
from glscluster.core.cloud import Cloud
from glscluster.core.labelling import nearest
from glscluster.core.method import find_centres
from glscluster.core.options import SearchOptions
from glscluster.core.points import IDENTITY_FRAME, Points, spread_over

CODEBOOK_SAMPLE_SIZE = 1500
# A count is shared with like colours, by a Gaussian whose variance is this share of the squared gap
# between colours, within these limits.
SMOOTHING = 0.2
MIN_SQUARED_GAP = 4
MAX_SQUARED_GAP = 200

BLUR = 1.5  # Before the slope is taken, in cells of the reference size,
MAX_BLUR = 8  # but at most this many of its own.
COMPACTNESS = 2.0  # What a step costs beside the change of colour that it crosses.
SEED_CENTRING = 10  # The roughness that a seed would accept to be a square's side more central.
TEXTURE_LEVELS = np.array([0.6, 1.5, 3.5, 8.0], np.float32)  # Of the gradient of lightness.
CONTEXT_RINGS = 3  # A superpixel's surroundings are this many rings of neighbours.


class Codebook(NamedTuple):
    """The image's own palette, whose colours are the bins of a region's histogram."""

    centres: ndarray
    similarity: ndarray  # Each row sums to 1.

    @classmethod
    def of(cls, small: Downsampled, seed: int) -> "Codebook":
        """Cluster a sample of the cells' colours with the project's own search."""
        known = np.flatnonzero(small.included)
        chosen = known[spread_over(len(known), CODEBOOK_SAMPLE_SIZE)]
        sample = Points(small.channels.reshape(3, -1).T[chosen])
        cloud = Cloud.of(sample)
        options = SearchOptions(effort="fast", seed=seed)
        k = min(kernels.COLOURS, len(set(sample.hashes().tolist())))
        centres = find_centres(cloud, k, cloud.bounds, options).centres
        squares = ((centres[:, None] - centres) ** 2).sum(axis=2)
        gaps = np.sort(np.sort(squares, axis=1)[:, min(1, k - 1)])
        usual_gap = (gaps[(k - 1) // 2] + gaps[k // 2]) / 2  # `np.median` is slow to import.
        gap = np.clip(usual_gap, MIN_SQUARED_GAP, MAX_SQUARED_GAP)
        similarity = np.exp(-squares / (2 * SMOOTHING * gap))
        similarity[similarity < 1e-6] = 0  # Lest they become denormal floats, which are slow.
        return cls(centres, (similarity / similarity.sum(axis=1, keepdims=True)).astype(np.float32))

    def nearest(self, colours: ndarray) -> ndarray:
        """Return the number of each colour's nearest centre."""
        return nearest(Points(colours), self.centres, IDENTITY_FRAME)

    def smooth(self, histograms: ndarray) -> None:
        """Share each count in the first columns with like colours, in place."""
        counts = histograms[:, : len(self.centres)]
        counts[:] = np.einsum("rw,wv->rv", counts, self.similarity)


class Superpixels(NamedTuple):
    """Small regions of a downsampled image, and their graph."""

    labels: ndarray  # By cell, and negative where that is excluded. Each is 4-connected.
    seeds: ndarray  # (superpixels, 2): a place in each, as shares of the height and the width.
    graph: Graph

    def at(self, places: ndarray) -> ndarray:
        """Return the superpixel at each place, given as shares of the height and the width."""
        return self.labels[tuple((places * self.labels.shape).astype(int).T)]


def find_superpixels(small: Downsampled, count: int, codebook: Codebook) -> Superpixels:
    """Grow about `count` superpixels, and add up what lies in and between them.

    Arrays here are flat, with a frame of one cell, so that a neighbour is an offset away.
    """
    rows, columns = small.shape
    width = columns + 2
    unit = math.sqrt(REFERENCE_CELLS / (rows * columns))  # A cell's side, in reference cells.
    channels = np.pad(small.channels, [(0, 0), (1, 1), (1, 1)], "edge")
    # In an image with fewer pixels than cells were asked for, colour changes more at each step.
    softened = channels * np.float32(max(0.5, min(1.0, rows * columns / small.cells) ** 0.3))
    changes = _changes(softened)
    steps = _lengths(changes)
    slopes = _lengths(_changes(_blurred(softened, min(BLUR / unit, MAX_BLUR))))

    labels, seeds = _grown(small.included, count, steps, slopes)
    textures = _textures(changes[:, 0], width)
    regions = _region_sums(labels, len(seeds), channels, textures, codebook, unit)
    ends, borders = _borders(labels.ravel(), width, len(seeds), steps, slopes)
    graph = Graph(regions, ends, borders * np.float32(unit))
    _measure_around(graph)
    places = (np.column_stack(np.divmod(seeds, width)) - 0.5) / small.shape
    return Superpixels(labels[1:-1, 1:-1], places, graph)


def _grown(
    included: ndarray, count: int, steps: ndarray, slopes: ndarray
) -> tuple[ndarray, ndarray]:
    """Give each cell to the seed with the cheapest path. Returns framed labels, and the seeds.

    `steps` are the changes of colour to the next cells, and `slopes` those after blurring.
    """
    labels = np.full((included.shape[0] + 2, included.shape[1] + 2), kernels.WALL, np.int32)
    labels[1:-1, 1:-1][included] = kernels.FREE
    width = labels.shape[1]
    roughness = np.add(*steps).reshape(-1, width)
    seeds = _seeds(np.where(labels == kernels.FREE, roughness, np.inf), count)
    costs = 4 * (COMPACTNESS + steps + slopes)
    # Strong edges must fit in a byte and still differ, for a blended cell to go to its likest side.
    costs = np.minimum(np.minimum(costs, 7 * np.sqrt(costs)), kernels.MAX_STEP_COST)
    heads = np.empty(kernels.MAX_STEP_COST + 1, np.int32)
    queue = np.empty((2 * labels.size + len(seeds), 3), np.int32)
    kernels.grow_superpixels(costs.astype(np.uint8), width, seeds, labels.ravel(), heads, queue)
    return labels, seeds


def _region_sums(
    labels: ndarray,
    count: int,
    channels: ndarray,
    textures: ndarray,
    codebook: Codebook,
    unit: float,
) -> ndarray:
    """Add up each superpixel's histograms, area, colour, height and length along the frame.

    They are in cells of the reference size, of which a cell's side is `unit`.
    """
    colours = codebook.nearest(channels.reshape(3, -1).T)
    bins = np.array([colours, kernels.COLOURS + textures], np.uint8)
    planes = np.zeros((kernels.PERIMETER - kernels.AREA, *labels.shape), np.float32)
    area, *_, height, frame = planes
    area[:] = 1
    planes[1:-2] = channels
    height[:] = np.arange(len(labels))[:, None] * (unit / REFERENCE_CELLS**0.5)
    frame[[1, -2]] = 1 / unit
    frame[:, [1, -2]] = 1 / unit
    regions = np.zeros((count, kernels.REGION_SUMS), np.float32)
    kernels.sum_regions(labels.ravel(), bins, planes.reshape(len(planes), -1), regions)
    codebook.smooth(regions)
    regions *= unit**2
    return regions


def _measure_around(graph: Graph) -> None:
    """Fill in each region's perimeter, and the contrasts across each border."""
    regions = graph.regions
    colours = kernels.COLOURS
    lengths = graph.borders[:, kernels.LENGTH].repeat(2)
    lengths = np.bincount(graph.ends.ravel(), lengths, len(regions))
    regions[:, kernels.PERIMETER] = lengths + regions[:, kernels.FRAME] + 1
    kernels.measure_contrasts(graph, regions, 0, colours, kernels.CONTRAST)
    for _ in range(CONTEXT_RINGS):
        inner = regions
        regions = regions.copy()
        kernels.add_neighbours(inner, graph.ends, regions)
    kernels.measure_contrasts(graph, regions, 0, colours, kernels.WIDE_CONTRAST)
    kernels.measure_contrasts(graph, regions, colours, kernels.AREA, kernels.WIDE_TEXTURE)


def _changes(channels: ndarray) -> ndarray:
    """Return [direction, channel, cell]: the change to the next cell across, and down."""
    flat = channels.reshape(3, -1)
    changes = np.zeros((2, 3, channels[0].size), np.float32)
    for direction, offset in enumerate((1, channels.shape[2])):
        np.subtract(flat[:, offset:], flat[:, :-offset], out=changes[direction, :, :-offset])
    changes[0, :, channels.shape[2] - 1 :: channels.shape[2]] = 0
    return changes


def _lengths(changes: ndarray) -> ndarray:
    """Return [direction, cell]: the length of each of the `_changes`, over its channels."""
    return np.sqrt(np.einsum("dcn,dcn->dn", changes, changes))


def _blurred(planes: ndarray, deviation: float) -> ndarray:
    """Blur each plane with a Gaussian."""
    reach = math.ceil(2.5 * deviation)
    taps = np.exp(-0.5 * (np.arange(-reach, reach + 1) / deviation) ** 2).astype(np.float32)
    taps /= taps.sum()
    padded = np.pad(planes, [(0, 0), (reach, reach), (reach, reach)], "edge")
    width = padded.shape[2]
    across = np.zeros(padded.size, np.float32)
    kernels.convolve(padded.ravel(), 1, taps, across[: -2 * reach])
    kernels.convolve(across, width, taps, padded.ravel()[: -2 * reach * width])
    return padded[:, : planes.shape[1], : planes.shape[2]]


def _seeds(roughness: ndarray, count: int) -> ndarray:
    """Pick the smoothest cell in each square of a grid, where it has one that is included."""
    inner = roughness[1:-1, 1:-1]
    side = max(1, int(math.sqrt(np.isfinite(inner).sum() / count)))
    padded = np.pad(inner, [(0, -length % side) for length in inner.shape], constant_values=np.inf)
    squares = padded.reshape(-1, side, padded.shape[1] // side, side).swapaxes(1, 2)
    # A slight preference for the middle keeps seeds apart.
    offsets = np.abs(np.arange(side, dtype=np.float32) - (side - 1) / 2) ** 2
    squares = squares + (offsets[:, None] + offsets) * (SEED_CENTRING / side**2)
    squares = squares.reshape(*squares.shape[:2], -1)
    down, across = np.nonzero(np.isfinite(squares.min(axis=2)))
    row, column = np.divmod(squares.argmin(axis=2)[down, across], side)
    return (down * side + row + 1) * roughness.shape[1] + across * side + column + 1


def _textures(changes: ndarray, width: int) -> ndarray:
    """Give each cell one of 13 textures: flat, or a strength and direction of its gradient."""
    across = np.abs(changes[0] + np.roll(changes[0], width))
    down = np.abs(changes[1] + np.roll(changes[1], 1))
    is_over_level = across * across + down * down > (2 * TEXTURE_LEVELS[:, None]) ** 2
    strength = is_over_level.sum(axis=0, dtype=np.uint8)
    direction = (across > 2 * down) + np.uint8(2) * (down > 2 * across)
    return (3 * strength + direction) * (strength > 0)


def _borders(
    labels: ndarray, width: int, count: int, steps: ndarray, slopes: ndarray
) -> tuple[ndarray, ndarray]:
    """Return each border's two regions, and its sums of length, steps and slopes."""
    planes = np.stack([np.ones_like(steps), steps, slopes], axis=1)
    max_borders = 3 * count  # As in any planar graph.
    ends = np.empty((max_borders, 2), np.int32)
    sums = np.zeros((max_borders, kernels.BORDER_SUMS), np.float32)
    latest = np.full(count, -1, np.int32)
    earlier = np.empty(max_borders, np.int32)
    found = kernels.find_borders(labels, width, planes, latest, ends, earlier, sums)
    return ends[:found], sums[:found]
