"""A hierarchy of regions, as the order in which they merge."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.commands.segment.kernels.merging import (
    Graph,
    find_meetings,
    merge_regions,
    room_for,
)
from glscluster.labels.kernels import unite_pairs


class Merges(NamedTuple):
    leaves: int  # The regions before any merge.
    pairs: ndarray  # (merges, 2): the second joins the first.
    prices: ndarray  # The highest paid so far, at each.

    @classmethod
    def of(cls, graph: Graph, weights: ndarray) -> "Merges":
        """Until no two regions touch. The graph is left as it is."""
        graph, leaves = Graph(*(part.copy() for part in graph)), len(graph.regions)
        pairs, paid = np.empty((leaves - 1, 2), np.int32), np.empty(leaves - 1, np.float32)
        done = merge_regions(graph, weights, room_for(graph), pairs, paid)
        return cls(leaves, pairs[:done], np.maximum.accumulate(paid[:done]))

    @property
    def fewest(self) -> int:
        return self.leaves - len(self.pairs)

    def count_at(self, price: float) -> int:
        """The regions that are left when no merge is to be had for this."""
        return self.leaves - int(self.prices.searchsorted(price, "right"))

    def cut(self, count: int) -> ndarray:
        """Each leaf's region, where there are this many, in the order of their first leaves."""
        firsts = np.arange(self.leaves)
        unite_pairs(self.pairs[: self.leaves - count].astype(np.int64), firsts)
        return ((firsts == np.arange(self.leaves)).cumsum() - 1)[firsts]

    def meeting_prices(self, ends: ndarray) -> ndarray:
        """At which each two leaves become one region: -inf for one leaf, and inf for never."""
        parents, steps = np.arange(self.leaves), np.full(self.leaves, len(self.pairs))
        parents[self.pairs[:, 1]], steps[self.pairs[:, 1]] = (
            self.pairs[:, 0],
            np.arange(len(self.pairs)),
        )
        meetings = np.empty(len(ends), np.int64)
        find_meetings(parents, steps, np.ascontiguousarray(ends, np.int32), meetings)
        return np.append(self.prices, [np.inf, -np.inf])[meetings]
