"""The closing k-means for wide rows: Hartigan's moves of single rows, and swaps of whole clusters.

With many features, a row pulls its own mean so near that Lloyd's steps seldom move it. Hartigan's
rule allows for how both means follow a move, and so ends lower, in fewer passes.
"""

from collections.abc import Iterator

import numpy as np
from numpy import ndarray

from glscluster.core.points import Points, for_kernels
from glscluster.core.wide.distances import Distances
from glscluster.core.wide.kernels import move_rows
from glscluster.parallel.threads import thread_map

MAX_RIVALS = 8
# A sweep visits so many rows for each one that is ready to move, and a share of all besides.
VISITS_PER_MOVE = 8
FIRST_VISITED_SHARE = 1 / 16
LATER_VISITED_SHARE = 1 / 64
MIN_SWEEP_GAIN = 0.02  # As a share of that of the step's first sweep.
MAX_GAIN_WITHOUT_RECOUNT = 0.5  # After a larger one, the means may hold an outlier's rounding.
POWER_ITERATIONS = 2  # For a cluster's longest axis.
MIN_VALUES_FOR_THREADS = 100_000  # In a cluster.
MAX_ROUNDING = 0.05  # Of the matrix product, as a share of the squared gap between two centres.


class Partition:
    """Points with float32 or float64 rows in clusters, and the clusters' `means` in float64.

    `labels` are int32, and are changed in place. Empty clusters stay at their `centres`.
    """

    def __init__(self, points: Points, labels: ndarray, centres: ndarray) -> None:
        self.means = centres
        self._points = points
        self._rows = points.rows
        self._origin = points.median()
        self._weights = points.all_weights() * (len(points) / points.total)
        self._labels = labels
        self._recount()

    def settle(
        self, max_steps: int, tolerance: float, max_sweeps: int, discounts: Iterator[float]
    ) -> int:
        """Take steps until one gains less than `tolerance` of the error, and return how many.

        Each is followed by swaps with the next of the `discounts`, until none is found.
        """
        is_swapping = True
        for step in range(1, max_steps + 1):
            gain = self.step(max_sweeps)
            discount = next(discounts, 0) if is_swapping and step < max_steps else 0
            is_swapping = discount > 0 and self.swap(discount) > 0
            if gain <= tolerance and not is_swapping:
                return step
        return max_steps

    def step(self, max_sweeps: int) -> float:
        """Move rows to better clusters, and return the share of the error that this saves.

        One matrix product lists each row's rivals. Sweeps then try only those, and only for the
        rows nearest to a boundary, so that several of them cost less than the product.
        """
        centres = self.means.astype(self._rows.dtype)
        count = min(max(len(centres).bit_length() - 2, 1), MAX_RIVALS)
        rivals, margins, error = Distances(centres, self._origin).rivals(
            self._rows, self._weights, self._labels, self._sizes, count
        )
        if not (error and margins.min() < 0):
            return 0.0
        visited = _nearest_to_moving(margins, FIRST_VISITED_SHARE * len(margins))
        gains: list[float] = []
        for _ in range(max_sweeps):
            gain = move_rows(
                self._rows,
                self._weights,
                visited,
                self._labels,
                rivals,
                margins,
                self.means,
                centres,
                self._sizes,
            )
            gains.append(gain)
            if gain <= MIN_SWEEP_GAIN * gains[0]:
                break
            kept = _nearest_to_moving(margins[visited], LATER_VISITED_SHARE * len(margins))
            visited = visited[kept]
        if sum(gains) > MAX_GAIN_WITHOUT_RECOUNT * error:
            self._recount()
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
        targets = np.argsort(gains, kind="stable").tolist()  # The best split is last.
        for freed in np.argsort(costs, kind="stable").tolist():
            pair = {freed, int(partners[freed])}
            if pair & used or len(pair) < 2:
                continue
            while targets and targets[-1] in used:
                targets.pop()
            target = next((n for n in reversed(targets) if n not in used and n not in pair), None)
            if target is None or gains[target] <= discount * costs[freed]:
                break
            self._labels[members[freed]] = partners[freed]
            self._labels[leavers[target]] = freed
            used |= {*pair, target}
        if used:
            self._recount()
        return len(used) // 3

    def cheapest_merges(self) -> tuple[ndarray, ndarray]:
        """Return each cluster's best partner for a merge, and the error that it would add."""
        centres = self.means.astype(self._rows.dtype)
        own = np.arange(len(centres), dtype=np.int32)
        partners, margins, _ = Distances(centres, self._origin).rivals(
            for_kernels(centres), self._sizes, own, self._sizes, 1
        )
        return partners[:, 0], np.maximum(margins * self._sizes, 0)

    def is_blurred(self) -> bool:
        """Return whether the matrix product is too coarse to tell two of the clusters apart."""
        centres = self.means.astype(self._rows.dtype)
        partners, _ = self.cheapest_merges()
        gaps = centres - centres[partners]
        rounding = Distances(centres, self._origin).rounding
        return len(centres) > 1 and not (rounding <= MAX_ROUNDING * np.vecdot(gaps, gaps)).all()

    def _recount(self) -> None:
        """Work out each cluster's weight and mean from its rows."""
        self._sizes = np.bincount(self._labels, self._weights, len(self.means))
        # Sums about one of its own rows lose nothing, however far away the mean was before.
        member = np.zeros(len(self.means), int)
        member[self._labels] = np.arange(len(self._labels))
        anchors = np.where(self._sizes[:, None] > 0, self._rows[member], self.means)
        self.means = self._points.means(self._labels, anchors)


def _nearest_to_moving(margins: ndarray, min_count: float) -> ndarray:
    """Return the indices of the lowest margins: `min_count`, and several for each negative one."""
    count = int(VISITS_PER_MOVE * np.count_nonzero(margins < 0) + min_count)
    last = min(count, len(margins) - 1)
    return np.flatnonzero(margins <= np.partition(margins, last)[last])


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
