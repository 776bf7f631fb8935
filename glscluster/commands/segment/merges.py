"""A hierarchy of regions, as the order in which they merge."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.commands.segment.kernels.merging import (
    Graph,
    find_meetings,
    merge_regions,
    workspace_for,
)
from glscluster.labels.kernels import unite_pairs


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
