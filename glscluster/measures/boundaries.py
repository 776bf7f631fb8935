"""The boundary displacement error (BDE), as Yang, Wright, Ma and Sastry's benchmark takes it."""

from collections.abc import Sequence

import numpy as np
from numpy import ndarray

from glscluster.measures.agreement import PIXELS_PER_CHUNK, Partition
from glscluster.measures.kernels import distances_along_rows, distances_down_columns
from glscluster.parallel.threads import chunks, thread_map


class Boundary:
    """The pixels between the segments of a labelling, and every pixel's distance to the nearest."""

    def __init__(self, labels: ndarray, included: ndarray | None) -> None:
        marked = _between_segments(labels, included)
        if not marked.any():
            marked = _outline(np.ones_like(marked) if included is None else included)
        self.places = np.flatnonzero(marked)
        self.distances = distances_to(marked).ravel()

    def displacement(self, other: "Boundary") -> float:
        """Return the mean of the two directed mean distances, in pixels."""
        there = other.distances.take(self.places).mean(dtype=float)
        back = self.distances.take(other.places).mean(dtype=float)
        return float(there + back) / 2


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


def distances_to(marked: ndarray) -> ndarray:
    """Return each pixel's Euclidean distance to the nearest marked one.

    SciPy's `distance_transform_edt` gives the same, in several times the time and the memory.
    """
    height, width = marked.shape
    distances = np.empty(marked.shape, np.float32)
    distances_down_columns(np.ascontiguousarray(marked), distances)
    thread_map(
        lambda rows: distances_along_rows(distances[rows], np.empty((width, 3))),
        chunks(height, 1 + PIXELS_PER_CHUNK // width),
    )
    return distances


def _between_segments(labels: ndarray, included: ndarray | None) -> ndarray:
    """Mark where neighbours on opposite sides differ. A pixel stands in for one that it lacks."""
    marked = np.zeros(labels.shape, bool)
    for turn in (np.asarray, np.transpose):  # Above and below, and then left and right.
        own = turn(labels)
        before = own.copy(order="K")
        after = own.copy(order="K")
        np.copyto(before[1:], own[:-1], where=True if included is None else turn(included)[:-1])
        np.copyto(after[:-1], own[1:], where=True if included is None else turn(included)[1:])
        marked |= turn(before != after)
    return marked if included is None else marked & included


def _outline(included: ndarray) -> ndarray:
    """Mark the included pixels that lack a neighbour, which are a lone segment's boundary."""
    around = np.pad(included, 1)
    is_inner = around[:-2, 1:-1] & around[2:, 1:-1] & around[1:-1, :-2] & around[1:-1, 2:]
    return included & ~is_inner
