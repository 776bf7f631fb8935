"""The paper's steps for wide rows: a search along a few principal axes, then k-means in all."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.core import labelling
from glscluster.core.budget import MIN_PASSES, budget_for
from glscluster.core.cloud import Cloud
from glscluster.core.local_search import regrouped
from glscluster.core.method import Stop, search_centres
from glscluster.core.options import SearchOptions
from glscluster.core.pca import principal_axes
from glscluster.core.points import IDENTITY_FRAME, Points, spread_over
from glscluster.core.wide.distances import Distances, project, serial_blas
from glscluster.core.wide.partition import Partition, best_split

# Matrix products pay from this many features, or from fewer if there are many centres.
MIN_FEATURES = 96
MIN_FEATURES_FOR_MANY_CENTRES = 32
MANY_CENTRES = 48
MIN_VALUES = 500_000
# By type, the range in which a sum of all the squared values leaves room for what follows.
SAFE_SQUARES: dict[type, tuple[float, float]] = {
    np.float32: (1e-15, 1e24),
    np.float64: (1e-200, 1e200),
}

# In median distances from the origin: how far a row can pull on the principal axes, and how far
# out the search sees it.
MAX_PULL = 4
MAX_PROJECTION = 1e6

SEARCH_SHARE = 0.1  # Of the rows.
SEARCH_ROWS_PER_CENTRE = 40
MIN_SEARCH_ROWS_PER_CENTRE = 8
MIN_CENTRES_FOR_DISCOUNTS = 24  # Among fewer, the search has tried such swaps already.
# "fast" swaps after all if one split saves so many times the cheapest merge, and this share more.
MIN_RESCUE_RATIO = 2
MIN_RESCUE_GAIN = 3e-3
TRIAL_SPLIT_ROWS = 256


class Plan(NamedTuple):
    """The sizes that one value of `effort` stands for."""

    # The search:
    budget: str  # The effort whose evaluations it may have at most.
    axes: int
    axes_rows: int  # How many rows the principal axes are fitted to.
    search_rows: tuple[int, int]  # The fewest and, but for very many centres, the most.
    search_passes: float  # Its cost for two workers, in passes over all the fitted values.
    min_search_products: float  # Of a feature and a centre. So many take no time to speak of.
    # The closing k-means:
    min_rows: float  # It fits a sample of at least so many rows,
    rows_per_centre: float  # and of so many for each centre.
    sweeps: int  # The most after one matrix product.
    tolerance: float  # It stops at this relative gain.
    # For the first rounds of swaps, the share of a merge's cost that a split must save.
    # With none, it swaps only where the result shows the need.
    discounts: tuple[float, ...]


PLANS = {
    "fast": Plan(
        budget="normal",
        axes=16,
        axes_rows=256,
        search_rows=(2000, 8000),
        search_passes=1.5,
        min_search_products=0,
        min_rows=5000,
        rows_per_centre=360,
        sweeps=3,
        tolerance=6e-3,
        discounts=(),
    ),
    "normal": Plan(
        budget="normal",
        axes=32,
        axes_rows=1024,
        search_rows=(4000, 12_000),
        search_passes=3,
        min_search_products=1e9,
        min_rows=math.inf,
        rows_per_centre=math.inf,
        sweeps=16,
        tolerance=1e-5,
        discounts=(0.35, 0.5, 0.7),
    ),
    "best": Plan(
        budget="best",
        axes=64,
        axes_rows=4096,
        search_rows=(16_000, 32_000),
        search_passes=10,
        min_search_products=2e10,
        min_rows=math.inf,
        rows_per_centre=math.inf,
        sweeps=24,
        tolerance=1e-6,
        discounts=tuple(np.linspace(0.3, 1, 16)),
    ),
}


class WideFit(NamedTuple):
    """Centres in the rows' floating-point type, and how they serve the rows."""

    centres: ndarray
    labels: ndarray
    errors: ndarray  # Each row's squared distance from its centre.
    steps: int  # Of the closing k-means.


def is_wide(rows: ndarray, k: int) -> bool:
    """Return whether there are enough rows, features and centres for matrix products to pay."""
    min_features = MIN_FEATURES if k < MANY_CENTRES else MIN_FEATURES_FOR_MANY_CENTRES
    return rows.shape[1] >= min_features and rows.size >= MIN_VALUES


def fit(
    points: Points,
    k: int,
    options: SearchOptions,
    stop: Stop,
    start: ndarray | None,
    finish: Callable[[ndarray], ndarray],
) -> WideFit | None:
    """Fit k centres: by the paper's steps or, from a `start`, by k-means alone.

    Weights may be zero. `finish` gives the centres their final type and order. Returns `None` if
    matrix products cannot find k clusters even in float64, as among fewer distinct rows.
    """
    plan = PLANS[options.effort]
    if stop.tolerance is not None:
        plan = plan._replace(tolerance=stop.tolerance)
    points = _as_type(points, np.result_type(points.rows, np.float32).type)
    sample = weighted = points.without_weightless()
    if points.weights is None and start is None:
        sample = _sample(points, max(plan.min_rows, plan.rows_per_centre * k))
    if len(sample) <= k:
        return None

    def settled(partition: Partition, discounts: Iterator[float]) -> WideFit:
        """Run k-means to its end, with a round of swaps for each discount, and label all rows."""
        steps = partition.settle(stop.steps, plan.tolerance, plan.sweeps, discounts)
        centres = finish(partition.means)
        return WideFit(centres, *nearest(points.rows, centres), steps + 1)

    def fit_in(dtype: type) -> WideFit | None:
        """Return the fit, or `None` if this type is too small or too coarse for it."""
        fitted = _as_type(sample, dtype)
        if not _is_safe(fitted.rows, dtype):
            return None
        if start is None:
            partition = _search(fitted, k, options, plan)
        else:
            partition = Partition(fitted, nearest(fitted.rows, start)[0], start)
        if partition.is_blurred():
            return None
        found = settled(partition, _discounts(plan, k) if start is None else iter(()))
        total = found.errors.sum()
        if not total < SAFE_SQUARES[dtype][1]:
            return None

        if start is None and not plan.discounts:
            # The search misses lone outliers, and clumps that coincide along its axes.
            cheapest = partition.cheapest_merges()[1].min() * len(weighted) / len(sample)
            min_gain = MIN_RESCUE_RATIO * cheapest + MIN_RESCUE_GAIN * total
            if _worst_is_worth_splitting(points, found, min_gain):
                labels, _ = nearest(weighted.rows, found.centres)
                partition = Partition(_as_type(weighted, dtype), labels, found.centres)
                found = settled(partition, itertools.repeat(1.0))
        return None if partition.is_blurred() else found

    with serial_blas():
        found = fit_in(np.float32) if points.rows.dtype == np.float32 else None
        found = found or fit_in(np.float64)
    return found if found and np.bincount(found.labels, points.weights, k).all() else None


def nearest(rows: ndarray, centres: ndarray) -> tuple[ndarray, ndarray]:
    """Return each row's nearest centre and its squared distance, infinite if a value is not finite.

    They are measured in float32 if that holds the rows' type and their squared distances.
    """

    def nearest_in(dtype: type) -> tuple[ndarray, ndarray]:
        points = _as_type(Points(rows), dtype)
        with serial_blas(), np.errstate(all="ignore"):
            distances = Distances(np.array(centres, dtype, order="C"), points.median())
            return distances.nearest(points.rows)

    if np.can_cast(rows.dtype, np.float32) and _is_safe(centres, np.float32):
        labels, errors = nearest_in(np.float32)
        if errors.max() < np.inf:
            return labels, errors
    return nearest_in(np.float64)


def _search(points: Points, k: int, options: SearchOptions, plan: Plan) -> Partition:
    """Steps two and three: search on a sample along its principal axes, and label all points so."""
    origin = points.median()
    if k == 1:
        return Partition(points, np.zeros(len(points), np.int32), origin[None])
    axes, radius = _robust_axes(_sample(points, plan.axes_rows).rows - origin, plan.axes)
    coordinates = project(points.rows, axes / radius, origin)
    coordinates.clip(-MAX_PROJECTION, MAX_PROJECTION, out=coordinates)
    projected = Points(coordinates, points.weights)

    fewest, most = plan.search_rows
    size = min(max(SEARCH_ROWS_PER_CENTRE * k, SEARCH_SHARE * len(points), fewest), most)
    sample = _sample(projected, max(size, MIN_SEARCH_ROWS_PER_CENTRE * k))
    cloud = Cloud.of(sample)
    values = max(plan.search_passes * points.rows.size, plan.min_search_products / k)
    affordable = int(values / sample.rows.size)
    budget = budget_for(dataclasses.replace(options, effort=plan.budget), k)
    evaluations = min(max(affordable, MIN_PASSES) * budget.population // 2, budget.evaluations)
    options = dataclasses.replace(options, evaluations=evaluations)

    found = search_centres(cloud, k, cloud.bounds, options, exact=True).best.reshape(k, -1)
    if options.effort != "fast":
        found = regrouped(cloud, found, np.random.default_rng(options.seed))
    labels = labelling.nearest(projected, found, IDENTITY_FRAME)
    return Partition(points, labels, origin + radius * found @ axes)


def _robust_axes(offsets: ndarray, count: int) -> tuple[ndarray, float]:
    """Return `count` principal axes that outliers do not sway, and the rows' median length.

    `offsets` are rows less their median.
    """
    lengths = np.sqrt(np.vecdot(offsets, offsets))
    radius = float(np.median(lengths[lengths > 0])) if lengths.any() else 1.0
    pulls = offsets / np.maximum(lengths, MAX_PULL * radius)[:, None]
    _, axes = principal_axes(pulls - pulls.mean(axis=0), np.ones_like(lengths), count)
    return axes, radius


def _worst_is_worth_splitting(points: Points, found: WideFit, min_gain: float) -> bool:
    """Return whether a split of the cluster with the farthest row would save `min_gain`."""
    worst = found.errors.argmax()
    if found.errors[worst] > min_gain:
        return True
    (members,) = (found.labels == found.labels[worst]).nonzero()
    if found.errors[members].sum() - len(members) * found.errors.mean() < min_gain:
        return False  # It is hardly wider than the others, and trying takes time.
    rows = points.rows[members[spread_over(len(members), TRIAL_SPLIT_ROWS)]].astype(float)
    gain, _ = best_split(rows - rows.mean(axis=0), np.full(len(rows), len(members) / len(rows)))
    return gain > min_gain


def _discounts(plan: Plan, k: int) -> Iterator[float]:
    """Yield the share of a merge's cost that a split must save, in each round of swaps."""
    if k >= MIN_CENTRES_FOR_DISCOUNTS:
        yield from plan.discounts
    if plan.discounts:
        yield from itertools.repeat(1.0)


def _sample(points: Points, size: float) -> Points:
    """Return `size` of the points, or all of them if there are hardly more."""
    if len(points) <= 1.2 * size:
        return points
    return points.take(spread_over(len(points), int(size)))


def _as_type(points: Points, dtype: type) -> Points:
    """Return the points with rows of this type, copied only if they have another."""
    return Points(points.rows.astype(dtype, copy=False), points.weights)


def _is_safe(values: ndarray, dtype: type) -> bool:
    """Return whether the values are finite, and neither too small nor too large for this type."""
    low, high = SAFE_SQUARES[dtype]
    return bool(low < float(np.vdot(values, values)) < high)
