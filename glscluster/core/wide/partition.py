"""The closing k-means for wide rows: Hartigan's moves of single rows, and swaps of whole clusters.

With many features, a row pulls its own mean so near that Lloyd's steps seldom move it. Hartigan's
rule allows for how both means follow a move, and so ends lower, in fewer passes.
"""

from collections.abc import Sequence

import numpy as np
from numpy import ndarray

from glscluster.core.points import Points, for_kernels
from glscluster.core.wide.distances import Distances
from glscluster.core.wide.kernels import MIN_REMAINING_SHARE, move_rows
from glscluster.parallel.threads import thread_map

MAX_RIVALS = 8
# Sweeps visit so many rows for each one that is ready to move, and this share of all besides.
VISITS_PER_MOVE = 8
VISITED_SHARE = 1 / 16
MIN_SWEEP_GAIN = 0.02  # As a share of that of the step's first sweep.
POWER_ITERATIONS = 2  # For a cluster's longest axis.
MIN_VALUES_FOR_THREADS = 100_000  # In a cluster.


class Partition:
    """Points in clusters, each with its mean.

    Parameters
    ----------
    points : Points
        With float32 or float64 rows.
    labels : ndarray of shape (n_points,)
        Each point's cluster, as int32. It is changed in place.
    centres : ndarray of shape (n_clusters, n_features)
        Where the means of empty clusters lie.

    Attributes
    ----------
    means : ndarray of shape (n_clusters, n_features)
        In float64.
    """

    def __init__(self, points: Points, labels: ndarray, centres: ndarray) -> None:
        self.means = points.means(labels, centres)
        self._rows = points.rows
        self._weights = points.all_weights() * (len(points) / points.total)
        self._labels = labels
        self._sizes = np.bincount(labels, self._weights, len(centres))

    def settle(
        self, max_steps: int, tolerance: float, max_sweeps: int, discounts: Sequence[float]
    ) -> int:
        """Take steps until one gains less than `tolerance` of the error, and return how many.

        Each is followed by swaps with the next of the `discounts`, until none is found.
        """
        for step in range(max_steps):
            gain = self.step(max_sweeps)
            if step < min(len(discounts), max_steps - 1) and self.swap(discounts[step]):
                continue
            discounts = ()
            if gain <= tolerance:
                return step + 1
        return max_steps

    def step(self, max_sweeps: int) -> float:
        """Move rows to better clusters, and return the share of the error that this saves.

        One matrix product lists each row's rivals. Sweeps then try only those, and only for the
        rows nearest to a boundary, so that several of them cost less than the product.
        """
        centres = self.means.astype(self._rows.dtype)
        count = min(max(len(centres).bit_length() - 2, 1), MAX_RIVALS)
        rivals, margins, error = Distances(centres).rivals(
            self._rows, self._weights, self._labels, self._sizes, count
        )
        moves = int(np.count_nonzero(margins < 0))
        visits = min(VISITS_PER_MOVE * moves + int(VISITED_SHARE * len(margins)), len(margins))
        if not (moves and error):
            return 0.0
        visited = np.flatnonzero(margins <= np.partition(margins, visits - 1)[visits - 1])
        moving = (self._rows, self._weights, visited, self._labels, rivals)
        gains = [move_rows(*moving, self.means, centres, self._sizes)]
        while len(gains) < max_sweeps and gains[-1] > MIN_SWEEP_GAIN * gains[0]:
            gains.append(move_rows(*moving, self.means, centres, self._sizes))
        return sum(gains) / error

    def swap(self, discount: float) -> int:
        """Merge pairs of clusters and split as many others, and return how many.

        A split must save more than `discount` times what its merge adds. Below 1, that counts on
        the rows around both to settle afterwards.
        """
        partners, costs = self.cheapest_merges()
        order = np.argsort(self._labels, kind="stable")
        members = np.split(order, np.bincount(self._labels, minlength=len(costs)).cumsum()[:-1])

        def split(cluster: int) -> tuple[float, ndarray]:
            offsets = self._rows[members[cluster]]
            offsets -= self.means[cluster].astype(offsets.dtype)
            gain, leaving = best_split(offsets, self._weights[members[cluster]])
            return gain, members[cluster][leaving]

        is_large = self._rows.size >= MIN_VALUES_FOR_THREADS * len(costs)
        gains, leavers = zip(
            *thread_map(split, range(len(costs)), worthwhile=is_large), strict=True
        )

        used: set[int] = set()
        targets = np.argsort(gains, kind="stable").tolist()
        for freed in np.argsort(costs, kind="stable").tolist():
            pair = {freed, int(partners[freed])}
            if pair & used or len(pair) < 2:
                continue
            targets = [each for each in targets if each not in used]
            target = next((each for each in reversed(targets) if each not in pair), None)
            if target is None or gains[target] <= discount * costs[freed]:
                break
            self._transfer(members[freed], freed, partners[freed])
            self._transfer(leavers[target], target, freed)
            used |= {*pair, target}
        return len(used) // 3

    def cheapest_merges(self) -> tuple[ndarray, ndarray]:
        """Return each cluster's best partner for a merge, and the error that it would add."""
        centres = self.means.astype(self._rows.dtype)
        own = np.arange(len(centres), dtype=np.int32)
        partners, margins, _ = Distances(centres).rivals(
            for_kernels(centres), self._sizes, own, self._sizes, 1
        )
        return partners[:, 0], np.maximum(margins * self._sizes, 0)

    def _transfer(self, moved: ndarray, source: int, destination: int) -> None:
        """Move these rows from one cluster to another, and update both."""
        weights = self._weights[moved]
        total = np.einsum("i,ij->j", weights, self._rows[moved])
        self._labels[moved] = destination
        for cluster, sign in ((source, -1), (destination, 1)):
            size = self._sizes[cluster] + sign * weights.sum()
            if size > MIN_REMAINING_SHARE * self._sizes[cluster]:
                self.means[cluster] += sign * (total - weights.sum() * self.means[cluster]) / size
            self._sizes[cluster] = max(size, 0)


def best_split(offsets: ndarray, weights: ndarray) -> tuple[float, ndarray]:
    """Cut a cluster across its longest axis. Returns the error saved, and the rows on one side.

    `offsets` are the rows less their mean.
    """
    lengths = np.vecdot(offsets, offsets)
    if len(offsets) < 2 or not lengths.any():
        return 0.0, np.empty(0, int)
    weights = weights.astype(offsets.dtype)
    along = offsets @ offsets[lengths.argmax()]
    for _ in range(POWER_ITERATIONS):
        along = offsets @ ((weights * along / (np.abs(along) @ weights)) @ offsets)
    order = along.argsort()
    sizes = weights[order].cumsum(dtype=float)
    joint_sizes = np.maximum(sizes * (1 - sizes / sizes[-1]), 1e-9)[:-1]
    cut = (np.cumsum((weights * along)[order], dtype=float)[:-1] ** 2 / joint_sizes).argmax()
    weights[order[cut + 1 :]] = 0
    moment = weights @ offsets
    return float(moment @ moment) / joint_sizes[cut], order[: cut + 1]
