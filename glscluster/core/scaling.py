"""Fitting points in any units, by shifting and scaling them until float32 can hold them."""

import math
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.core.budget import sample_size
from glscluster.core.cloud import Cloud
from glscluster.core.labelling import at_exact_means, nearest, without_empty_clusters
from glscluster.core.method import Stop, find_centres, refine
from glscluster.core.options import SearchOptions
from glscluster.core.points import IDENTITY_FRAME, Frame, Points

EXTENT_BITS = 20  # Values are scaled to span this many, so that no square overflows float32.
# How many times wider than a cluster the data may be, before rounding blurs the clusters:
MAX_RATIO_FOR_FLOAT32 = 1e3
MAX_RATIO_FOR_CELLS = 1e5  # Cells are cut from running sums.
FAR_EXTENTS = 100  # A point this many times the centres' extent away is labelled in float64.
MEDIAN_SAMPLE = 255  # Rows.
RGB_CUBE = np.array([[0.0] * 3, [255.0] * 3])


class FramedFit(NamedTuple):
    """Centres in the points' units, and a frame that is fine enough to tell them apart."""

    centres: ndarray
    frame: Frame
    steps: int = 1  # Of the closing k-means.


def fit(
    points: Points, k: int, options: SearchOptions, stop: Stop, start: ndarray | None = None
) -> FramedFit:
    """Fit at most k centres: by the paper's steps or, from a `start`, by k-means alone.

    The fit is made in float32, and again in float64 if that turns out too coarse.
    """
    frame = _frame_around(points)
    if len(points) <= k and start is None:
        return FramedFit(points.rows.astype(float), _in_float64(frame))
    sample = points.sample(sample_size(options.effort, k))
    if start is not None:
        start, _, _ = without_empty_clusters(sample, start, _in_float64(frame))

    def fit_in(frame: Frame, *, exact: bool = False) -> tuple[FramedFit, float]:
        """Return the fit in this frame, and the cloud's extent in typical cluster radii."""
        cloud = Cloud.of(sample, frame)
        if start is not None:
            centres, steps = refine(cloud, frame.inward(start), options, stop)
        else:
            box = cloud.bounds if points.codes is None else RGB_CUBE
            solution = find_centres(cloud, k, box, options, exact=exact, stop=stop)
            centres = solution.centres
            steps = solution.steps
        _, squared = cloud.nearest(centres)
        radius = math.sqrt(np.average(squared, weights=cloud.weights))
        # A cloud far smaller than its frame is a constant feature beside others that underflow.
        ratio = max(np.abs(cloud.bounds).max(), 1e-9) / max(radius, 1e-300)
        return FramedFit(frame.outward(centres), frame, steps), ratio

    found, ratio = fit_in(frame)
    if points.codes is None and ratio > MAX_RATIO_FOR_FLOAT32:
        found, _ = fit_in(_in_float64(frame), exact=ratio > MAX_RATIO_FOR_CELLS)
    centres = at_exact_means(sample, found.centres, found.frame, 0)
    return FramedFit(centres, found.frame, found.steps + 1)


def predict(points: Points, centres: ndarray, frame: Frame) -> ndarray:
    """Return each point's nearest centre, also for points too far off for the frame's precision."""
    errors = np.empty(len(points))
    labels = nearest(points, centres, frame, errors)
    extent = np.ptp(frame.inward(centres), axis=0).max()
    (far,) = (errors > (FAR_EXTENTS * extent) ** 2).nonzero()
    if len(far):
        outliers = points.take(far)
        frame = _frame_around(Points(np.vstack([centres, outliers.rows])))
        labels[far] = nearest(outliers, centres, _in_float64(frame))
    return labels


def _frame_around(points: Points) -> Frame:
    """Return a frame about the points' median, scaled to span `EXTENT_BITS` bits.

    8-bit colours are put on 0-255 instead, as `glscluster.cluster` has them.
    """
    if points.codes is not None:
        is_whole = points.rows.dtype.kind != "f" or not (points.rows % 1).any()
        return IDENTITY_FRAME if is_whole else Frame(factor=255.0)
    extent = float(points.rows.max()) - float(points.rows.min())
    # A power of two rounds nothing, so the result is the same at any scale.
    _, exponent = math.frexp(extent)
    factor = math.ldexp(1, min(EXTENT_BITS - exponent, 1000))
    return Frame(points.median(MEDIAN_SAMPLE).astype(float), factor)


def _in_float64(frame: Frame) -> Frame:
    """Return the same frame with float64 coordinates."""
    return Frame(frame.origin, frame.factor, np.float64)
