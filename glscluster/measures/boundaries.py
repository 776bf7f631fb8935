"""The boundary displacement error (BDE), as Yang, Wright, Ma and Sastry's benchmark takes it."""

from collections.abc import Sequence

import numpy as np
from numpy import ndarray

from glscluster.jit.lanes import GROUP
from glscluster.measures.agreement import Partition
from glscluster.measures.kernels import distances_down_columns, sum_distances
from glscluster.parallel.threads import chunks, thread_map

PIXELS_PER_CHUNK = 1 << 18


class Boundary:
    """The pixels between the segments of a labelling."""

    def __init__(self, labels: ndarray, included: ndarray | None) -> None:
        marked = _between_segments(labels, included)
        if not marked.any():
            marked = _outline(np.ones_like(marked) if included is None else included)
        self.marked = np.ascontiguousarray(marked)
        dtype = np.uint16 if sum(marked.shape) < 2**15 else np.uint32
        self._in_column = np.empty(marked.shape, dtype)
        distances_down_columns(self.marked, self._in_column)

    def displacement(self, other: "Boundary") -> float:
        """Return the mean of the two directed mean distances, in pixels."""
        return (self.mean_distance_from(other.marked) + other.mean_distance_from(self.marked)) / 2

    def mean_distance_from(self, wanted: ndarray) -> float:
        """Return the mean distance from the pixels of a mask to the boundary.

        SciPy's `distance_transform_edt` gives the same, but for every pixel and far more slowly.
        """
        height, width = wanted.shape

        def sum_over(rows: slice) -> float:
            squares = np.full(width + GROUP, np.inf, np.float32)
            places, columns = np.empty((2, width + GROUP), np.int64)
            return sum_distances(self._in_column[rows], wanted[rows], squares, places, columns)

        sums = thread_map(sum_over, chunks(height, 1 + PIXELS_PER_CHUNK // width))
        return sum(sums) / int(np.count_nonzero(wanted))


class ReferenceBoundaries:
    """The boundaries of an image's references, within its `included` pixels (`None` for all)."""

    def __init__(self, references: Sequence[Partition], included: ndarray | None) -> None:
        self._included = included
        # Each with the pixels that both sides include, if the reference excludes any.
        self._references: list[tuple[Boundary, ndarray | None]] = []
        for numbers, size in references:
            labelled = numbers < size
            if labelled.all():
                self._references.append((Boundary(numbers, included), None))
                continue
            shared = labelled if included is None else labelled & included
            if shared.any():
                self._references.append((Boundary(numbers, shared), shared))

    def bde(self, labels: ndarray) -> float | None:
        """Return the error of (height, width) labels, averaged over the references."""
        own = Boundary(labels, self._included)
        errors = [
            boundary.displacement(own if shared is None else Boundary(labels, shared))
            for boundary, shared in self._references
        ]
        return float(np.mean(errors)) if errors else None


def _between_segments(labels: ndarray, included: ndarray | None) -> ndarray:
    """Mark where neighbours on opposite sides differ. A pixel stands in for one that it lacks."""
    height, width = labels.shape
    around = np.pad(labels, 1, "edge")
    is_there = None if included is None else np.pad(included, 1)

    def neighbours(down: int, right: int) -> ndarray:
        window = np.s_[1 + down : 1 + down + height, 1 + right : 1 + right + width]
        if is_there is None:
            return around[window]
        return np.where(is_there[window], around[window], labels)

    marked = neighbours(-1, 0) != neighbours(1, 0)
    marked |= neighbours(0, -1) != neighbours(0, 1)
    return marked if included is None else marked & included


def _outline(included: ndarray) -> ndarray:
    """Mark the included pixels that lack a neighbour, which are a lone segment's boundary."""
    around = np.pad(included, 1)
    is_inner = around[:-2, 1:-1] & around[2:, 1:-1] & around[1:-1, :-2] & around[1:-1, 2:]
    return included & ~is_inner
