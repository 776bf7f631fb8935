"""Weighted points laid out for the kernels, and all that a search can ask of them."""

import copy
import math
import threading
from functools import cached_property

import numpy as np
from numpy import ndarray

from glscluster.core.curve import order_along_a_curve
from glscluster.core.kernels import cells, swaps
from glscluster.core.kernels.blocks import (
    AS_THEY_ARE,
    MIDDLE,
    REACH,
    Blocks,
    aligned,
    bound,
    empty_blocks,
    lay_out,
    project,
)
from glscluster.core.kernels.fuzzy import fuzzy_sums
from glscluster.core.kernels.lloyd import NO_SHAKES, Clusters, clusters_at, lloyd
from glscluster.core.kernels.nearest import assign, room_for_centres
from glscluster.core.kernels.seeding import seed_centres
from glscluster.core.kernels.terms import tally_population
from glscluster.core.points import AS_GIVEN, Frame, Points, for_kernels
from glscluster.jit.lanes import BLOCK, GROUP

MOST_STEPS = 300


class Cloud:
    """Exact points, or *cells* of them that each carry their own variance.

    Centres go in and come out as rows, in the coordinates of the cloud's frame.
    """

    def __init__(
        self,
        blocks: Blocks,
        weights: ndarray,
        codes: ndarray | None = None,
        variances: ndarray | None = None,
    ) -> None:
        self.weights, self.variances = weights, variances
        self.width: int = blocks.values.shape[1]
        self.pinned = np.empty((0, self.width))  # Centres that others are placed around.
        self.source: Points | None = None  # The points that these are, if in the same order.
        self._blocks, self._codes, self._dtype = blocks, codes, blocks.values.dtype
        # Scaled by a power of two, so that counts stay exact.
        self._block_weights = self._by_block(weights * 0.5 ** math.frexp(weights.max())[1])
        self._summaries: dict[tuple[int, bool], Cloud] = {}
        self._rooms: dict[tuple[int, int], tuple[Clusters, swaps.Neighbourhood]] = {}

    @classmethod
    def of(cls, points: Points, frame: Frame = AS_GIVEN) -> "Cloud":
        rows = frame.convert(points.rows)
        if points.codes is not None:
            cloud = cls(blocks_of(rows, frame), points.all_weights(), points.codes)
            cloud.source = points
            return cloud
        order, codes = order_along_a_curve(Points(rows), Frame(frame.origin, frame.factor))
        weights = np.ones(len(points)) if points.weights is None else points.weights[order]
        return cls(blocks_of(rows, frame, order), weights, codes)

    def __len__(self) -> int:
        return len(self.weights)

    @cached_property
    def rows(self) -> ndarray:
        return self._blocks.values.swapaxes(1, 2).reshape(-1, self.width)[: len(self)].astype(float)

    @cached_property
    def bounds(self) -> ndarray:
        """The lowest and highest corners of a box around the points."""
        middles, reaches = self._blocks.boxes[:, MIDDLE], self._blocks.boxes[:, REACH]
        return np.array([(middles - reaches).min(axis=0), (middles + reaches).max(axis=0)], float)

    def around(self, pinned: ndarray) -> "Cloud":
        """The same points, some of them served already by centres that never move."""
        cloud = copy.copy(self)
        cloud.pinned, cloud._summaries = np.array(pinned, float), {}
        vars(cloud).pop("_ceilings", None)
        return cloud

    def cells(self, wanted: int, *, by_size: bool = False) -> "Cloud":
        """A summary in at most `wanted` points, finest where most of the error lies."""
        if self._codes is None or len(self) <= wanted:
            return self
        if (wanted, by_size) not in self._summaries:
            columns = cells.SUMS + self.width
            found = np.empty((wanted, columns))
            count = cells.cut_cells(
                self._blocks,
                self._block_weights,
                self._codes,
                by_size,
                np.zeros((len(self._block_weights) + 1, columns)),
                np.zeros((wanted + 1, columns)),
                np.zeros((wanted + 1, 2), np.int64),
                np.zeros(wanted + 1),
                found,
            )
            blocks = blocks_of(found[:count, cells.SUMS :], Frame(dtype=self._dtype))
            summary = Cloud(blocks, found[:count, cells.WEIGHT], None, found[:count, cells.SQUARES])
            summary.pinned = self.pinned
            self._summaries[wanted, by_size] = summary
        return self._summaries[wanted, by_size]

    def projected(self, basis: ndarray) -> "Cloud":
        """The points' coordinates along the rows of `basis`."""
        blocks = empty_blocks(len(self), len(basis), self._dtype)
        project(self._blocks.values, basis, blocks.values)
        bound(blocks)
        return Cloud(blocks, self.weights, self._codes, self.variances)

    def nearest(self, centres: ndarray) -> tuple[ndarray, ndarray]:
        """Each point's nearest centre, and its squared distance from it."""
        return nearest_in(self._blocks, len(self), centres)

    def tally(self, population: ndarray) -> ndarray:
        """For each set of centres, each cluster's weight, summed distances and summed squares."""
        count, k, _ = population.shape
        tallies = np.empty((count, k, 3))
        tally_population(
            self._blocks,
            self._block_weights,
            self._block_variances,
            np.ascontiguousarray(population),
            room_for_centres(k, self.width, self._dtype),
            np.empty((k, 3, GROUP), self._dtype),
            tallies,
        )
        return tallies

    def seed(self, k: int, rng: np.random.Generator) -> ndarray:
        """Greedy k-means++, with as many draws for each centre as scikit-learn makes."""
        draws = rng.random((k, 2 + int(math.log(k))))
        places, room = (
            np.empty((self.width, k + 1), self._dtype),
            np.empty((2, len(self._ceilings))),
        )
        errors = self._ceilings.copy()
        seed_centres(self._blocks, self._block_weights, errors, draws, places, room[0], room[1])
        return places.T[:k].astype(float)

    def kmeans(
        self, start: ndarray, tolerance: float = 0.0, limit: int = MOST_STEPS
    ) -> tuple[ndarray, int]:
        """Lloyd's steps, until no label changes or one gains less than `tolerance` of the error.

        Returns the centres, and the number of steps.
        """
        clusters = clusters_at(start, self._blocks)
        return clusters.means, self._settle(clusters, limit, tolerance)

    def improve(
        self, centres: ndarray, shakes: ndarray, draws: ndarray, allowance: int
    ) -> tuple[ndarray, float]:
        """Settle the centres through the `shakes`, then try a swap for each row of `draws`.

        A shake follows one Lloyd step, and moves each centre in units of its cluster's radius.
        Returns the centres, and the passes over the points that it took, at most `allowance`.
        """
        clusters, room = self._room_for(centres)
        tolerance = swaps.TOLERANCE * min(1.0, swaps.NEIGHBOURS / len(centres))
        limit = min(allowance, len(shakes) + swaps.MOST_STEPS)
        spent: float = self._settle(clusters, limit, tolerance, shakes)
        if len(draws) and allowance - spent >= 1:
            points = self._blocks, self._block_weights, self._ceilings
            spent += swaps.try_swaps(*points, clusters, room, draws, allowance - spent)
        return clusters.means.copy(), spent

    def fuzzy_step(self, centres: ndarray, m: float) -> ndarray:
        """The means of the points, each weighted by its membership to the power m."""
        places = np.array(np.concatenate([centres, self.pinned]).T, self._dtype, order="C")
        shares, sums = (
            np.empty((places.shape[1], BLOCK)),
            np.zeros((places.shape[1], self.width + 1)),
        )
        fuzzy_sums(self._blocks, self._block_weights, places, m, shares, sums)
        sums = sums[: len(centres)]
        return np.divide(sums[:, :-1], sums[:, -1:], out=centres.copy(), where=sums[:, -1:] > 0)

    def _room_for(self, centres: ndarray) -> tuple[Clusters, swaps.Neighbourhood]:
        """Each thread keeps its own: at small k, making it takes as long as using it."""
        key = threading.get_ident(), len(centres)
        if key not in self._rooms:
            clusters = clusters_at(centres, self._blocks)
            self._rooms[key] = clusters, swaps.room_for_swaps(clusters, self._blocks)
        self._rooms[key][0].means[:] = centres
        return self._rooms[key]

    def _settle(
        self, clusters: Clusters, limit: int, tolerance: float, shakes: ndarray = NO_SHAKES
    ) -> int:
        points = self._blocks, self._block_weights, self._ceilings
        return lloyd(*points, self._every_block, clusters, shakes, limit, tolerance, np.inf)[0]

    @cached_property
    def _every_block(self) -> ndarray:
        return np.arange(len(self._block_weights))

    @cached_property
    def _ceilings(self) -> ndarray:
        """Each point's squared distance from the pinned centres, or else more than from any."""
        beyond_any = np.finfo(self._dtype).max ** 0.75
        return self._by_block(self.nearest(self.pinned)[1] if len(self.pinned) else beyond_any)

    @cached_property
    def _block_variances(self) -> ndarray:
        return self._by_block(0 if self.variances is None else self.variances)

    def _by_block(self, values: ndarray | float) -> ndarray:
        padded = aligned((len(self._blocks.values), BLOCK), self._dtype)
        flat = padded.ravel()
        flat[: len(self)], flat[len(self) :] = values, 0
        return padded


def blocks_of(rows: ndarray, frame: Frame = AS_GIVEN, order: ndarray = AS_THEY_ARE) -> Blocks:
    """Of rows that the frame has already converted."""
    blocks = empty_blocks(len(rows), rows.shape[1], frame.dtype)
    lay_out(for_kernels(rows), order, np.zeros(rows.shape[1]) + frame.origin, frame.factor, blocks)
    bound(blocks)
    return blocks


def nearest_in(blocks: Blocks, count: int, centres: ndarray) -> tuple[ndarray, ndarray]:
    shape, dtype = (len(blocks.values), BLOCK), blocks.values.dtype
    labels, squared = np.empty(shape, np.int32), np.empty(shape, dtype)
    room = room_for_centres(len(centres), centres.shape[1], dtype)
    assign(blocks, np.array(centres, float, order="C"), room, labels, squared)
    return labels.ravel()[:count], squared.ravel()[:count]
