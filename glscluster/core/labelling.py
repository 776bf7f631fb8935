"""Labelling every point with its nearest centre, and leaving no cluster empty."""

from collections.abc import Callable

import numpy as np
from numpy import ndarray

from glscluster.core.cloud import Cloud, blocks_of, nearest_in
from glscluster.core.points import Frame, Points
from glscluster.parallel.threads import thread_map

QUICK_CHECK_STRIDE = 61  # One label in so many is usually enough to show that none is missing.


def nearest(
    points: Points,
    centres: ndarray,
    frame: Frame,
    errors: ndarray | None = None,
    *,
    cloud: Cloud | None = None,
) -> ndarray:
    """Return the index of each point's nearest centre, measured in the frame's coordinates.

    The centres are in the points' units. `errors`, if given, is filled with the squared distances.
    A `cloud` of these points in this frame spares laying them out again.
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
    """Return the centres after one Lloyd step in float64. The last `fixed` do not move.

    The search works in float32. This makes the centre of points that are all 447 exactly that.
    """
    means = points.means(nearest(points, centres, frame, cloud=cloud), centres)
    free = len(centres) - fixed
    return np.vstack([means[:free], centres[free:]])


def without_empty_clusters(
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
    centres, the labels and how many were moved. Fewer centres remain if the points are too close
    to tell apart.
    """
    centres = centres.copy()
    moved = 0
    while True:
        labels = nearest(points, centres, frame, cloud=cloud)
        must_move = np.bincount(labels[::QUICK_CHECK_STRIDE], minlength=len(centres)) == 0
        if must_move.any():
            must_move = np.bincount(labels, minlength=len(centres)) == 0
        must_move[len(centres) - fixed :] = False
        if identify is not None:
            must_move |= _duplicates(centres, identify(centres), must_move, fixed)
        (moving,) = must_move.nonzero()
        if not len(moving):
            return centres, labels, moved
        # A centre set on a point of its own is never empty again, so this ends within k rounds.
        places = _worst_served(points, centres, frame, identify)[: len(moving)]
        if not len(places) or moved > 2 * len(centres):
            centres = np.delete(centres, moving, axis=0)
            return centres, nearest(points, centres, frame), moved
        centres[moving[: len(places)]] = points.rows[places]
        moved += len(places)


def _duplicates(centres: ndarray, identities: ndarray, empty: ndarray, fixed: int) -> ndarray:
    """Return a mask of the centres that share their identity with one that is preferred.

    One of the last `fixed` is preferred, then one not `empty`, then the nearest to whole numbers.
    """
    is_duplicate = np.zeros(len(centres), bool)
    is_free = np.arange(len(centres)) < len(centres) - fixed
    if len(set(identities.tolist())) < len(centres):
        rounding = np.abs(centres - np.rint(centres)).sum(axis=1)
        order = np.lexsort((rounding, empty, is_free, identities))
        is_duplicate[order[1:]] = identities[order[1:]] == identities[order[:-1]]
    return is_duplicate & is_free


def _worst_served(
    points: Points, centres: ndarray, frame: Frame, identify: Callable[[ndarray], ndarray] | None
) -> ndarray:
    """Return the index of the point farthest from its centre in each cluster, worst first."""
    errors = np.empty(len(points))
    labels = nearest(points, centres, frame, errors)
    if identify is not None:
        errors[np.isin(identify(points.rows), identify(centres))] = 0
    worst = np.zeros(len(centres))
    np.maximum.at(worst, labels, errors)
    places = np.flatnonzero((errors == worst[labels]) & (errors > 0))
    _, first_of_cluster = np.unique(labels[places], return_index=True)
    places = places[first_of_cluster]
    return places[np.argsort(-errors[places], kind="stable")]
