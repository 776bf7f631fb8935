"""Giving every point the number of its nearest centre, and leaving no centre idle."""

from collections.abc import Callable

import numpy as np
from numpy import ndarray

from glscluster.core.cloud import Cloud, blocks_of, nearest_in
from glscluster.core.points import Frame, Points
from glscluster.parallel.threads import thread_map


def nearest(
    points: Points,
    centres: ndarray,
    frame: Frame,
    errors: ndarray | None = None,
    *,
    cloud: Cloud | None = None,
) -> ndarray:
    """Each point's nearest centre, both in the points' units. `errors` gets squared distances.

    A `cloud` in this frame may spare laying the points out again.
    """
    places = frame.inward(centres)
    if cloud is not None and cloud.source is points and errors is None:
        return cloud.nearest(places)[0]
    labels = np.empty(len(points), np.int32)

    def label(part: slice) -> None:
        blocks = blocks_of(frame.convert(points.rows[part]), frame)
        labels[part], squared = nearest_in(blocks, part.stop - part.start, places)
        if errors is not None:
            errors[part] = squared

    parts = points.chunks()
    thread_map(label, parts, worthwhile=len(parts) > 2)
    return labels


def at_exact_means(
    points: Points, centres: ndarray, frame: Frame, fixed: int, *, cloud: Cloud | None = None
) -> ndarray:
    """One Lloyd step in float64, for all but the last `fixed` centres.

    The search works in float32. This makes the centre of points that are all 447 exactly that.
    """
    means = points.means(nearest(points, centres, frame, cloud=cloud), centres)
    free = len(centres) - fixed
    return np.vstack([means[:free], centres[free:]])


def without_idle_centres(
    points: Points,
    centres: ndarray,
    frame: Frame,
    fixed: int = 0,
    identify: Callable[[ndarray], ndarray] | None = None,
    *,
    cloud: Cloud | None = None,
) -> tuple[ndarray, ndarray, int]:
    """Move each empty centre, but for the last `fixed`, to a point that is served worst.

    With `identify`, which gives each row a number, no two centres share theirs either. Returns the
    centres, the labels and how many were moved. Points too close to part may leave fewer centres.
    """
    centres, moved = centres.copy(), 0
    while True:
        labels = nearest(points, centres, frame, cloud=cloud)
        idle = np.bincount(labels[::61], minlength=len(centres)) == 0
        if idle.any():
            idle = np.bincount(labels, minlength=len(centres)) == 0
        idle[len(centres) - fixed :] = False
        if identify is not None:
            idle |= _repeats(centres, identify(centres), idle, fixed)
        (vacant,) = idle.nonzero()
        if not len(vacant):
            return centres, labels, moved
        # A centre set on a point of its own is never idle again, so this ends within k rounds.
        places = _worst_served(points, centres, frame, identify)[: len(vacant)]
        if not len(places) or moved > 2 * len(centres):
            centres = np.delete(centres, vacant, axis=0)
            return centres, nearest(points, centres, frame), moved
        centres[vacant[: len(places)]] = points.rows[places]
        moved += len(places)


def _repeats(centres: ndarray, identities: ndarray, empty: ndarray, fixed: int) -> ndarray:
    """Of centres with one identity, all but a fixed one or else the nearest to whole numbers."""
    repeats, is_free = np.zeros(len(centres), bool), np.arange(len(centres)) < len(centres) - fixed
    if len(set(identities.tolist())) < len(centres):
        order = np.lexsort(
            (np.abs(centres - np.rint(centres)).sum(axis=1), empty, is_free, identities)
        )
        repeats[order[1:]] = identities[order[1:]] == identities[order[:-1]]
    return repeats & is_free


def _worst_served(
    points: Points, centres: ndarray, frame: Frame, identify: Callable[[ndarray], ndarray] | None
) -> ndarray:
    """The point farthest from its centre in each cluster, worst first."""
    errors = np.empty(len(points))
    labels = nearest(points, centres, frame, errors)
    if identify is not None:
        errors[np.isin(identify(points.rows), identify(centres))] = 0
    worst = np.zeros(len(centres))
    np.maximum.at(worst, labels, errors)
    places = np.flatnonzero((errors == worst[labels]) & (errors > 0))
    places = places[np.unique(labels[places], return_index=True)[1]]
    return places[np.argsort(-errors[places], kind="stable")]
