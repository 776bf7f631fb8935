"""Fitting points whose units nobody has stated, such as timestamps beside shares."""

import math
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.core.budget import sample_size
from glscluster.core.cloud import Cloud
from glscluster.core.labelling import at_exact_means, nearest, without_idle_centres
from glscluster.core.method import Stop, find_centres, refine
from glscluster.core.options import SearchOptions
from glscluster.core.points import AS_GIVEN, Frame, Points, spread_over

EXTENT_BITS = 20  # Values are scaled to span this many, so that no square overflows float32.
# Clusters this many times smaller than the whole cloud are blurred by float32,
TOO_FINE_FOR_FLOAT32 = 1e3
# and at this many by the running sums that cells are cut from.
TOO_FINE_FOR_CELLS = 1e5
FAR = 100  # Times the extent of the centres.
CUBE = np.array([[0.0] * 3, [255.0] * 3])


class Model(NamedTuple):
    """Centres in the points' units, and a frame that is fine enough to tell them apart."""

    centres: ndarray
    frame: Frame
    steps: int = 1


def fit(
    points: Points, k: int, options: SearchOptions, stop: Stop, start: ndarray | None = None
) -> Model:
    """At most k centres, by the paper's steps or, from a `start`, by k-means alone."""
    frame = frame_around(points)
    if len(points) <= k and start is None:
        return Model(points.rows.astype(float), in_float64(frame))
    sample = points.sample(sample_size(options.effort, k))
    if start is not None:
        start, _, _ = without_idle_centres(sample, start, in_float64(frame))

    def fit_in(frame: Frame, *, exact: bool = False) -> tuple[Model, float]:
        """Also how many times wider the cloud is than a typical cluster."""
        cloud = Cloud.of(sample, frame)
        if start is not None:
            centres, steps = refine(cloud, frame.inward(start), options, stop)
        else:
            box = cloud.bounds if points.codes is None else CUBE
            centres, _, steps, *_ = find_centres(cloud, k, box, options, exact=exact, stop=stop)
        radius = math.sqrt(np.average(cloud.nearest(centres)[1], weights=cloud.weights))
        # A cloud far smaller than its frame is a constant feature beside others that underflow.
        fineness = max(np.abs(cloud.bounds).max(), 1e-9) / max(radius, 1e-300)
        return Model(frame.outward(centres), frame, steps), fineness

    model, fineness = fit_in(frame)
    if points.codes is None and fineness > TOO_FINE_FOR_FLOAT32:
        model, _ = fit_in(in_float64(frame), exact=fineness > TOO_FINE_FOR_CELLS)
    centres = at_exact_means(sample, model.centres, model.frame, 0)
    return Model(centres, model.frame, model.steps + 1)


def nearest_from_afar(points: Points, centres: ndarray, frame: Frame) -> ndarray:
    """Each point's nearest centre, even where the frame is too coarse, so far from them all."""
    errors = np.empty(len(points))
    labels = nearest(points, centres, frame, errors)
    (far,) = (errors > (FAR * np.ptp(frame.inward(centres), axis=0).max()) ** 2).nonzero()
    if len(far):
        strays = points.take(far)
        frame = frame_around(Points(np.vstack([centres, strays.rows])))
        labels[far] = nearest(strays, centres, in_float64(frame))
    return labels


def frame_around(points: Points) -> Frame:
    """About the points' median, which outliers leave alone. 8-bit colours run from 0 to 255."""
    if points.codes is not None:
        is_whole = points.rows.dtype.kind != "f" or not (points.rows % 1).any()
        return AS_GIVEN if is_whole else Frame(factor=255.0)
    some = np.sort(points.rows.take(spread_over(len(points), 255), axis=0), axis=0)
    extent = float(points.rows.max()) - float(points.rows.min())
    # A power of two rounds nothing, so the result is the same at any scale.
    factor = math.ldexp(1, min(EXTENT_BITS - math.frexp(extent)[1], 1000))
    return Frame(some[len(some) // 2].astype(float), factor)


def in_float64(frame: Frame) -> Frame:
    return Frame(frame.origin, frame.factor, np.float64)
