"""The boundary displacement error, as Yang, Wright, Ma and Sastry's benchmark takes it."""

import numpy as np
from numpy import ndarray

from glscluster.measures.agreement import PIXELS_A_CHUNK, Partition
from glscluster.measures.kernels import distances_across_lines, distances_down_columns
from glscluster.parallel.threads import chunks, thread_map


class Boundary:
    """The pixels between a labelling's segments, and every pixel's distance to the nearest."""

    def __init__(self, numbers: ndarray, included: ndarray | None) -> None:
        marked = _between_segments(numbers, included)
        if not marked.any():
            marked = _outline(np.ones_like(marked) if included is None else included)
        self.places, self.distances = np.flatnonzero(marked), distances_to(marked).ravel()

    def displacement(self, other: "Boundary") -> float:
        """The mean of the two directed mean distances, in pixels."""
        there, back = other.distances.take(self.places), self.distances.take(other.places)
        return float(there.mean(dtype=float) + back.mean(dtype=float)) / 2


class ReferenceBoundaries:
    """What labellings of the `included` pixels, or of all, are compared with."""

    def __init__(self, references: list[Partition], included: ndarray | None) -> None:
        self._included = included
        # Each with the pixels that both sides include, if the reference excludes any more.
        self._references: list[tuple[Boundary, ndarray | None]] = []
        for numbers, size in references:
            labelled = numbers < size
            shared = None if labelled.all() else labelled & (True if included is None else included)
            if shared is None or shared.any():
                boundary = Boundary(numbers, included if shared is None else shared)
                self._references.append((boundary, shared))

    def bde(self, labels: ndarray) -> float | None:
        """Of (height, width) labels, averaged over the references."""
        own = Boundary(labels, self._included)
        errors = [
            boundary.displacement(own if shared is None else Boundary(labels, shared))
            for boundary, shared in self._references
        ]
        return float(np.mean(errors)) if errors else None


def distances_to(marked: ndarray) -> ndarray:
    """Exact and Euclidean. SciPy's transform takes several times the time and the memory."""
    (height, width), distances = marked.shape, np.empty(marked.shape, np.float32)
    distances_down_columns(np.ascontiguousarray(marked), distances)
    thread_map(
        lambda lines: distances_across_lines(distances[lines], np.empty((width, 3))),
        chunks(height, 1 + PIXELS_A_CHUNK // width),
    )
    return distances


def _between_segments(numbers: ndarray, included: ndarray | None) -> ndarray:
    """Where neighbours on opposite sides differ. A pixel stands in for one that it lacks."""
    marked = np.zeros(numbers.shape, bool)
    for turn in (np.asarray, np.transpose):
        own = turn(numbers)
        before, after = own.copy(order="K"), own.copy(order="K")
        np.copyto(before[1:], own[:-1], where=True if included is None else turn(included)[:-1])
        np.copyto(after[:-1], own[1:], where=True if included is None else turn(included)[1:])
        marked |= turn(before != after)
    return marked if included is None else marked & included


def _outline(included: ndarray) -> ndarray:
    """The boundary of a single segment."""
    around = np.pad(included, 1)
    return included & ~(around[:-2, 1:-1] & around[2:, 1:-1] & around[1:-1, :-2] & around[1:-1, 2:])
