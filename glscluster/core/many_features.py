"""What the default search adds for points of over three features: projection and regrouping."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.core.cloud import Cloud
from glscluster.core.components import components_that_matter, principal_axes
from glscluster.core.kernels.transfers import transfer_points

MIN_COMPONENTS = 8
MAX_COMPONENTS = 64
MAX_DROPPED_VARIANCE = 0.25  # As a share of the error of a k-means++ start.

CLUMPS_PER_CENTRE = (2, 4, 8)
MAX_CLUMPS = 128
REGROUPING_CELLS = 2400
RANDOM_GROUPINGS = 8
CENTRE_TOLERANCE = 1e-4
CLUMP_TOLERANCE = 1e-2


class Projection(NamedTuple):
    """Points along their principal axes, less the axes that are too minor to move a centre.

    Rotation leaves squared error as it is, and makes the kernels' bounding boxes tight.
    """

    cloud: Cloud
    axes: ndarray | None  # As rows. `None` if the cloud is as it was given.
    mean: ndarray

    @classmethod
    def of(cls, cloud: Cloud, k: int, min_cells: int, rng: np.random.Generator) -> "Projection":
        """Project a cloud for a search for k centres, judging by at least `min_cells` cells."""
        cells = cloud.cells(max(min_cells, 4 * k))
        mean = np.average(cells.rows, axis=0, weights=cells.weights)
        axes = _axes_to_search(cells, mean, k, rng)
        return cls(cloud if axes is None else cloud.projected(axes), axes, mean)

    def restore(self, centres: ndarray) -> ndarray:
        """Return centres in the original features, at the mean along the axes that were dropped."""
        if self.axes is None:
            return centres
        return self.mean + (centres - self.axes @ self.mean) @ self.axes


def _axes_to_search(
    cells: Cloud, mean: ndarray, k: int, rng: np.random.Generator
) -> ndarray | None:
    """Return the leading principal axes, or `None` if the rest hold too much of the variance."""
    centred = cells.rows - mean
    max_axes = min(MIN_COMPONENTS + 4 * k, MAX_COMPONENTS)
    variances, axes = principal_axes(centred, cells.weights, max_axes)
    if cells.width <= MIN_COMPONENTS:
        return axes
    _, squared = cells.nearest(cells.seed(k, rng))
    error = np.average(squared, weights=cells.weights)
    total_variance = np.average((centred**2).sum(axis=1), weights=cells.weights)
    if total_variance - variances.sum() > MAX_DROPPED_VARIANCE * error:
        return None
    return axes[: max(MIN_COMPONENTS, components_that_matter(variances, error))]


def regrouped(cloud: Cloud, centres: ndarray, rng: np.random.Generator) -> ndarray:
    """Return the best of these centres and of those found by moving whole clumps of points.

    With many features a clump can be better off in another cluster although each of its points is
    nearest to its own centre, so neither Lloyd's steps nor swaps move it.
    """
    k = len(centres)
    cells = cloud.cells(REGROUPING_CELLS)
    counts = [n * k for n in CLUMPS_PER_CENTRE if n * k <= min(MAX_CLUMPS, len(cells))]
    if not counts:
        return centres
    seeds = cells.seed(counts[-1], rng)
    starts = [centres]
    for count in counts:
        clumps, _ = cells.kmeans(seeds[:count], CLUMP_TOLERANCE)
        labels, _ = cells.nearest(clumps)
        weights = np.bincount(labels, cells.weights, count)
        starts.append(_best_grouping(clumps[weights > 0], weights[weights > 0], centres, rng))
    settled = [cells.kmeans(start, CENTRE_TOLERANCE)[0] for start in starts]
    return min(settled, key=lambda each: cells.nearest(each)[1] @ cells.weights)


def _best_grouping(
    clumps: ndarray, weights: ndarray, centres: ndarray, rng: np.random.Generator
) -> ndarray:
    """Return the means of the best grouping of the clumps that Hartigan's method finds.

    It starts from the grouping by nearest centre, and from several random ones.
    """
    k = len(centres)
    by_nearest = ((clumps[:, None] - centres) ** 2).sum(axis=2).argmin(axis=1)
    groupings = [by_nearest, *rng.integers(k, size=(RANDOM_GROUPINGS, len(clumps)))]
    means = np.zeros((len(groupings), *centres.shape))
    errors = [
        transfer_points(clumps, weights, labels, its_means, np.zeros(k))
        for labels, its_means in zip(groupings, means, strict=True)
    ]
    return means[np.argmin(errors)]
