"""A hierarchy of regions, as the order in which they merge."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.commands.segment.kernels import (
    Graph,
    find_meetings,
    merge_regions,
    workspace_for,
)
from glscluster.commands.segment.options import MAX_REGIONS
from glscluster.errors import InputError
from glscluster.labels.objects.kernels import unite_pairs
from glscluster.labels.objects.pieces import Pieces

SLIVER_SHARE = 0.1  # Of the usual superpixel. A piece this small joins a neighbour before all else.


class Merges(NamedTuple):
    """The steps from many small regions, the leaves, to one for each island."""

    leaves: int  # The regions before any merge.
    pairs: ndarray  # (merges, 2): the second joins the first.
    costs: ndarray  # At each merge, the highest cost so far.

    @classmethod
    def of(cls, graph: Graph, weights: ndarray) -> "Merges":
        """Merge the cheapest pair until no two regions touch. The graph is left as it is."""
        graph = Graph(*(part.copy() for part in graph))
        leaves = len(graph.regions)
        pairs = np.empty((leaves - 1, 2), np.int32)
        merge_costs = np.empty(leaves - 1, np.float32)
        done = merge_regions(graph, weights, workspace_for(graph), pairs, merge_costs)
        return cls(leaves, pairs[:done], np.maximum.accumulate(merge_costs[:done]))

    @property
    def min_regions(self) -> int:
        """The regions that are left after the last merge."""
        return self.leaves - len(self.pairs)

    def count_at(self, cost: float) -> int:
        """Count the regions that are left after every merge up to this cost."""
        return self.leaves - int(self.costs.searchsorted(cost, "right"))

    def cut(self, count: int) -> ndarray:
        """Return each leaf's region, where there are this many, numbered by their first leaves."""
        firsts = np.arange(self.leaves)
        unite_pairs(self.pairs[: self.leaves - count].astype(np.int64), firsts)
        return ((firsts == np.arange(self.leaves)).cumsum() - 1)[firsts]

    def meeting_costs(self, ends: ndarray) -> ndarray:
        """Return the cost at which each two leaves merge: -inf for one leaf, and inf for never."""
        parents = np.arange(self.leaves)
        steps = np.full(self.leaves, len(self.pairs))
        parents[self.pairs[:, 1]] = self.pairs[:, 0]
        steps[self.pairs[:, 1]] = np.arange(len(self.pairs))
        meetings = np.empty(len(ends), np.int64)
        find_meetings(parents, steps, np.ascontiguousarray(ends, np.int32), meetings)
        return np.append(self.costs, [np.inf, -np.inf])[meetings]


def split_at_excluded(
    superpixels: ndarray, included: ndarray | None, merges: Merges
) -> tuple[ndarray, Merges]:
    """Keep regions connected where a mask or transparency cuts through superpixels.

    Returns each pixel's piece of a superpixel, and merges of those pieces in the order of `merges`.
    Pixels in no superpixel hold `merges.leaves`, as excluded ones do in the result.
    """
    outside = merges.leaves + 1
    if included is not None:
        superpixels[~included] = outside
    pieces = Pieces.of(superpixels, [outside], by_corners=False)
    count = len(pieces.labels)
    lengths = pieces.stop - pieces.start
    leaves = np.full(superpixels.shape, count, np.min_scalar_type(count))
    leaves[superpixels != outside] = pieces.piece.astype(leaves.dtype).repeat(lengths)

    ends = _touching(leaves, count)
    owners = pieces.labels[ends]
    costs = merges.meeting_costs(owners.clip(max=merges.leaves - 1))
    is_sliver = pieces.sizes < SLIVER_SHARE * pieces.sizes.sum() / merges.leaves
    new_merges = _kruskal(ends, costs, (is_sliver | (pieces.labels == merges.leaves)).tolist())
    if new_merges.min_regions > MAX_REGIONS:
        raise InputError(
            f"its included pixels lie in {new_merges.min_regions:,} islands, and there may be at "
            f"most {MAX_REGIONS:,} regions; fill the gaps in its mask"
        )
    return leaves, new_merges


def _touching(leaves: ndarray, count: int) -> ndarray:
    """Return each two leaves that share an edge, once."""
    codes = []
    for one, other in ((leaves[:, 1:], leaves[:, :-1]), (leaves[1:], leaves[:-1])):
        differ = one != other
        one = one[differ].astype(np.int64)
        other = other[differ]
        codes.append((one * count + other)[np.maximum(one, other) < count])
    return np.column_stack(np.divmod(np.unique(np.concatenate(codes)), count))


def _kruskal(ends: ndarray, costs: ndarray, is_loose: list[bool]) -> Merges:
    """Merge the two `ends` of each border in the order of `costs`.

    In a first round, each leaf that `is_loose` joins a neighbour at no cost.
    """
    order = np.argsort(costs, kind="stable")
    borders = list(zip(ends[order].tolist(), costs[order].tolist(), strict=True))
    parents = list(range(len(is_loose)))
    pairs = []
    merge_costs = []

    def root(leaf: int) -> int:
        while parents[leaf] != leaf:
            parents[leaf] = parents[parents[leaf]]
            leaf = parents[leaf]
        return leaf

    for is_first_round in (True, False):
        for (one, other), cost in borders:
            kept = root(one)
            gone = root(other)
            if kept != gone and (is_loose[kept] or is_loose[gone] or not is_first_round):
                parents[gone] = kept
                is_loose[kept] = is_loose[kept] and is_loose[gone]
                pairs.append((kept, gone))
                merge_costs.append(-np.inf if is_first_round else cost)
    pair_array = np.array(pairs, np.int32).reshape(-1, 2)
    return Merges(len(parents), pair_array, np.array(merge_costs, np.float32))
