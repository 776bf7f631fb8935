"""Weighted points laid out for the kernels, and all that a search can ask of them."""

import copy
import math
import threading
from functools import cached_property

import numpy as np
from numpy import ndarray

from glscluster.core.kernels import cells, swaps
from glscluster.core.kernels.blocks import (
    MIDDLE,
    REACH,
    SAME_ORDER,
    Blocks,
    aligned,
    bound,
    empty_blocks,
    lay_out,
    project,
)
from glscluster.core.kernels.kmeans import (
    NO_SHAKES,
    Clusters,
    clusters_at,
    fuzzy_sums,
    lloyd,
    seed_centres,
)
from glscluster.core.kernels.nearest import assign, empty_centres
from glscluster.core.kernels.scoring import tally_population
from glscluster.core.pca import principal_axes
from glscluster.core.points import IDENTITY_FRAME, Frame, Points, for_kernels, spread_over
from glscluster.jit.lanes import BLOCK, GROUP
from glscluster.parallel.threads import thread_map

MAX_LLOYD_STEPS = 300
MIN_PAIRS_FOR_THREADS = 200_000  # Of a point and a centre.
MIN_CELLS_TO_REORDER = 800  # Fewer serve so few centres that tighter boxes save nothing.

# The space-filling curve:
CODE_BITS = 32  # Of a point's place along it.
INDEX_BITS = 31  # Of a point's index.
CURVE_AXES = 24  # It runs through a box along so many principal axes at most,
BOX_SAMPLE = 1024  # which is fitted to so many points,
BOX_TAIL = 0.004  # less this share at either end of each axis,
BOX_MARGIN = 1.3  # and is then made so many times as wide.


class Cloud:
    """Weighted points, or *cells*: groups of them, each with a mean, a weight and a variance.

    Make one with `Cloud.of`. Centres go in and come out as rows, in the cloud's coordinates. Any
    that are `pinned` never move, and the others are placed around them.

    `codes` are the points' ascending places along a space-filling curve, which `cells` needs. A
    cell's variance is the mean squared distance of its points from its mean.
    """

    def __init__(
        self,
        blocks: Blocks,
        weights: ndarray,
        codes: ndarray | None = None,
        variances: ndarray | None = None,
    ) -> None:
        self.weights = weights
        self.variances = variances
        self.width: int = blocks.values.shape[1]
        self.pinned = np.empty((0, self.width))
        self.source: Points | None = None  # What it was made from, if that has the same order.
        self._blocks = blocks
        self._codes = codes
        self._dtype = blocks.values.dtype
        # Scaled to at most 1 by a power of two, so that counts stay exact.
        _, exponent = math.frexp(weights.max())
        self._block_weights = self._by_block(weights * 0.5**exponent)
        self._every_block = np.arange(len(blocks.values))
        self._summaries: dict[tuple[int, bool], Cloud] = {}
        self._workspaces: dict[tuple[int, int], tuple[Clusters, swaps.Neighbourhood]] = {}

    @classmethod
    def of(cls, points: Points, frame: Frame = IDENTITY_FRAME) -> "Cloud":
        """Lay out the points in the frame's coordinates, in order along a space-filling curve."""
        rows = frame.convert(points.rows)
        if points.codes is not None:  # They are in that order already.
            cloud = cls(blocks_of(rows, frame), points.all_weights(), points.codes)
            cloud.source = points
            return cloud
        order, codes = _order_along_curve(Points(rows), Frame(frame.origin, frame.factor))
        weights = np.ones(len(points)) if points.weights is None else points.weights[order]
        return cls(blocks_of(rows, frame, order), weights, codes)

    def __len__(self) -> int:
        return len(self.weights)

    @cached_property
    def rows(self) -> ndarray:
        """The points' coordinates, a row each."""
        padded = self._blocks.values.swapaxes(1, 2).reshape(-1, self.width)
        return padded[: len(self)].astype(float)

    @cached_property
    def bounds(self) -> ndarray:
        """The lowest and highest corners of a box around the points."""
        middles = self._blocks.boxes[:, MIDDLE]
        reaches = self._blocks.boxes[:, REACH]
        return np.array([(middles - reaches).min(axis=0), (middles + reaches).max(axis=0)], float)

    def around(self, pinned: ndarray) -> "Cloud":
        """Return the same points, with these centres pinned in place of any that were."""
        cloud = copy.copy(self)
        cloud.pinned = np.array(pinned, float)
        cloud._summaries = {}
        vars(cloud).pop("_ceilings", None)
        return cloud

    def with_pinned(self, centres: ndarray) -> ndarray:
        """Return these centres, followed by the pinned ones."""
        return np.concatenate([centres, self.pinned])

    def cells(self, max_cells: int, *, by_size: bool = False) -> "Cloud":
        """Return a summary in at most `max_cells` cells, finest where most of the error lies.

        With `by_size` weight counts for less, so that rare, outlying points get cells of their own.
        """
        if self._codes is None or len(self) <= max_cells:
            return self
        if (max_cells, by_size) not in self._summaries:
            self._summaries[max_cells, by_size] = self._cut_cells(self._codes, max_cells, by_size)
        return self._summaries[max_cells, by_size]

    def projected(self, basis: ndarray) -> "Cloud":
        """Return the points' coordinates along the rows of `basis`, as a cloud."""
        blocks = empty_blocks(len(self), len(basis), self._dtype)
        project(self._blocks.values, basis, blocks.values)
        bound(blocks)
        return Cloud(blocks, self.weights, self._codes, self.variances)

    def nearest(self, centres: ndarray) -> tuple[ndarray, ndarray]:
        """Return the index of each point's nearest centre, and its squared distance from it."""
        return nearest_in(self._blocks, len(self), centres)

    def tally(self, population: ndarray) -> ndarray:
        """Return each cluster's weight, summed distances and summed squared distances.

        `population` is indexed by `[set, centre, axis]`, and the result by `[set, cluster, term]`.
        """
        count, k, _ = population.shape
        tallies = np.empty((count, k, 3))
        tally_population(
            self._blocks,
            self._block_weights,
            self._block_variances,
            np.ascontiguousarray(population),
            empty_centres(k, self.width, self._dtype),
            np.empty((k, 3, GROUP), self._dtype),
            tallies,
        )
        return tallies

    def seed(self, k: int, rng: np.random.Generator) -> ndarray:
        """Return k centres by greedy k-means++, with as many trials as scikit-learn makes."""
        return self.seeds(1, k, rng)[0]

    def seeds(self, count: int, k: int, rng: np.random.Generator) -> ndarray:
        """Return `count` such sets of k centres, by `[set, centre, axis]`."""
        draws = rng.random((count, k, 2 + int(math.log(k))))
        places = np.empty((count, self.width, k + 1), self._dtype)
        ceilings = self._ceilings

        def draw(n: int) -> None:
            masses, worst = np.empty((2, len(ceilings)))
            weights = self._block_weights
            seed_centres(self._blocks, weights, ceilings.copy(), draws[n], places[n], masses, worst)

        thread_map(draw, range(count), worthwhile=len(self) * k >= MIN_PAIRS_FOR_THREADS)
        return places[..., :k].swapaxes(1, 2).astype(float, order="C")

    def kmeans(
        self, start: ndarray, tolerance: float = 0.0, max_steps: int = MAX_LLOYD_STEPS
    ) -> tuple[ndarray, int]:
        """Run k-means from `start`. Returns the centres, and the number of steps.

        It ends when no label changes, or a step gains less than `tolerance` of the error.
        """
        clusters = clusters_at(start, self._blocks)
        steps = self._lloyd(clusters, max_steps, tolerance)
        return clusters.means, steps

    def improve(
        self, centres: ndarray, shakes: ndarray, draws: ndarray, max_passes: int
    ) -> tuple[ndarray, float]:
        """Settle the centres by Lloyd's steps, then try a swap for each row of uniform `draws`.

        Each of the `shakes` follows one step, and moves each centre by so many cluster radii.
        Returns the centres, and the passes over the points that it took, at most `max_passes`.
        """
        clusters, neighbourhood = self._workspace(centres)
        tolerance = swaps.TOLERANCE * min(1.0, swaps.NEIGHBOURS / len(centres))
        max_steps = min(max_passes, len(shakes) + swaps.MAX_STEPS)
        passes: float = self._lloyd(clusters, max_steps, tolerance, shakes)
        if len(draws) and max_passes - passes >= 1:
            passes += swaps.try_swaps(
                self._blocks,
                self._block_weights,
                self._ceilings,
                clusters,
                neighbourhood,
                draws,
                max_passes - passes,
            )
        return clusters.means.copy(), passes

    def fuzzy_step(self, centres: ndarray, m: float) -> ndarray:
        """Return the means of the points, each weighted by its membership to the power `m`."""
        places = np.array(self.with_pinned(centres).T, self._dtype, order="C")
        memberships = np.empty((places.shape[1], BLOCK))
        sums = np.zeros((places.shape[1], self.width + 1))
        fuzzy_sums(self._blocks, self._block_weights, places, m, memberships, sums)
        coordinates = sums[: len(centres), :-1]
        weights = sums[: len(centres), -1:]
        return np.divide(coordinates, weights, out=centres.copy(), where=weights > 0)

    def _cut_cells(self, codes: ndarray, max_cells: int, by_size: bool) -> "Cloud":
        """Return a new cloud of at most `max_cells` cells."""
        columns = cells.SUMS + self.width
        found = np.empty((max_cells, columns))
        count = cells.cut_cells(
            self._blocks,
            self._block_weights,
            codes,
            by_size,
            np.zeros((len(self._block_weights) + 1, columns)),
            np.zeros((max_cells + 1, columns)),
            np.zeros((max_cells + 1, 2), np.int64),
            np.zeros(max_cells + 1),
            found,
        )
        found = found[:count]
        if count >= MIN_CELLS_TO_REORDER:
            order = np.arange(count, dtype=np.uint32)
            cells.order_in_boxes(found[:, cells.SUMS :].copy(), order)
            found = found.take(order, axis=0)
        blocks = blocks_of(found[:, cells.SUMS :], Frame(dtype=self._dtype))
        summary = Cloud(blocks, found[:, cells.WEIGHT], None, found[:, cells.SQUARES])
        summary.pinned = self.pinned
        return summary

    def _workspace(self, centres: ndarray) -> tuple[Clusters, swaps.Neighbourhood]:
        """Return this thread's arrays for `improve`, with the means set to these centres.

        They are reused, since at small k making them takes as long as using them.
        """
        key = (threading.get_ident(), len(centres))
        if key not in self._workspaces:
            clusters = clusters_at(centres, self._blocks)
            self._workspaces[key] = clusters, swaps.empty_neighbourhood(clusters, self._blocks)
        clusters, neighbourhood = self._workspaces[key]
        clusters.means[:] = centres
        return clusters, neighbourhood

    def _lloyd(
        self,
        clusters: Clusters,
        max_steps: int,
        tolerance: float,
        shakes: ndarray = NO_SHAKES,
    ) -> int:
        """Take Lloyd's steps on all the points, and return how many."""
        steps, _ = lloyd(
            self._blocks,
            self._block_weights,
            self._ceilings,
            self._every_block,
            clusters,
            shakes,
            max_steps,
            tolerance,
            np.inf,
        )
        return steps

    @cached_property
    def _ceilings(self) -> ndarray:
        """Each point's squared distance from the nearest pinned centre, or a huge number."""
        if not len(self.pinned):
            # Above any squared distance, while sums of it still fit the type.
            return self._by_block(np.finfo(self._dtype).max ** 0.75)
        _, squared = self.nearest(self.pinned)
        return self._by_block(squared)

    @cached_property
    def _block_variances(self) -> ndarray:
        return self._by_block(0 if self.variances is None else self.variances)

    def _by_block(self, values: ndarray | float) -> ndarray:
        """Return a value for each point as `[block, point]`, padded with zeros."""
        padded = aligned((len(self._blocks.values), BLOCK), self._dtype)
        flat = padded.ravel()
        count = len(self.weights)
        flat[:count] = values
        flat[count:] = 0
        return padded


def blocks_of(rows: ndarray, frame: Frame = IDENTITY_FRAME, order: ndarray = SAME_ORDER) -> Blocks:
    """Lay out rows for the kernels, in `order` if any, shifted and scaled as the frame says.

    The rows must have been through `frame.convert` already.
    """
    blocks = empty_blocks(len(rows), rows.shape[1], frame.dtype)
    origin = np.empty(rows.shape[1])
    origin[:] = frame.origin
    lay_out(for_kernels(rows), order, origin, frame.factor, blocks)
    bound(blocks)
    return blocks


def nearest_in(blocks: Blocks, count: int, centres: ndarray) -> tuple[ndarray, ndarray]:
    """Return the nearest centre of each of the first `count` points, and its squared distance."""
    shape = (len(blocks.values), BLOCK)
    dtype = blocks.values.dtype
    labels = np.empty(shape, np.int32)
    squared = np.empty(shape, dtype)
    workspace = empty_centres(len(centres), centres.shape[1], dtype)
    assign(blocks, np.array(centres, float, order="C"), workspace, labels, squared)
    return labels.ravel()[:count], squared.ravel()[:count]


def _order_along_curve(points: Points, frame: Frame) -> tuple[ndarray, ndarray]:
    """Return the points' indices in order along a Z-shaped curve, and their ascending codes.

    The curve fills a box along the principal axes. Each bit of a code halves the longest side.
    """
    mean, axes, low, high = _principal_box(points, frame)
    sides = np.maximum(BOX_MARGIN * (high - low), 1e-9 * (high - low).max() + 1e-30)

    halved_sides = sides[:, None] / 2.0 ** np.arange(cells.AXIS_BITS)
    longest = np.argsort(-halved_sides.ravel(), kind="stable")[:CODE_BITS]
    axis_of_bit, depth_of_bit = np.divmod(longest, cells.AXIS_BITS)
    used, axis_of_bit = np.unique(axis_of_bit, return_inverse=True)
    axis_of_bit = axis_of_bit.astype(np.uint32)
    shift_of_bit = (cells.AXIS_BITS - 1 - depth_of_bit).astype(np.uint32)

    # From this corner and along this basis, the box runs from 0 to 1.
    corner = frame.outward(mean + ((low + high - sides) / 2 - axes @ mean)[used] @ axes[used])
    basis = (axes / sides[:, None])[used]

    def codes_of(part: slice) -> ndarray:
        rows = points.rows[part]
        blocks = empty_blocks(len(rows), points.width, np.float32)
        lay_out(rows, SAME_ORDER, corner, frame.factor, blocks)
        shares = empty_blocks(len(rows), len(basis), np.float32).values
        project(blocks.values, basis, shares)
        codes = np.zeros((len(shares), BLOCK), np.uint32)
        levels = np.empty((len(basis), BLOCK), np.uint32)
        cells.interleave(shares, axis_of_bit, shift_of_bit, levels, codes)
        return codes.ravel()[: len(rows)]

    # Sorting codes with the indices in their low bits is several times quicker than `argsort`.
    keys = np.concatenate(thread_map(codes_of, points.chunks())).astype(np.int64) << INDEX_BITS
    keys |= np.arange(len(points))
    keys.sort()
    return keys & (2**INDEX_BITS - 1), (keys >> INDEX_BITS).astype(np.uint32)


def _principal_box(points: Points, frame: Frame) -> tuple[ndarray, ndarray, ndarray, ndarray]:
    """Return a sample's mean, its principal axes, and its low and high ends along those."""
    size = BOX_SAMPLE if points.width <= 2 * CURVE_AXES else BOX_SAMPLE // 4
    sample = frame.inward(points.rows.take(spread_over(len(points), size), axis=0))
    clipped = sample.clip(*_trimmed_range(sample))
    mean = clipped.mean(axis=0)
    _, axes = principal_axes(clipped - mean, np.ones(len(clipped)), CURVE_AXES)
    low, high = _trimmed_range(sample @ axes.T)
    return mean, axes, low, high


def _trimmed_range(sample: ndarray) -> tuple[ndarray, ndarray]:
    """Return each column's lowest and highest value, leaving out `BOX_TAIL` at either end."""
    ordered = np.sort(sample, axis=0)
    tail = int(BOX_TAIL * len(sample))
    return ordered[tail], ordered[-1 - tail]
