"""Principal components: the few directions along which points of many features mostly vary."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy import ndarray

if TYPE_CHECKING:
    from glscluster.core.cloud import Cloud

NEGLIGIBLE_VARIANCE = 0.03  # As a share of what k centres leave along each leading component.
MIN_COMPONENTS = 8
COMPONENTS_PER_CENTRE = 4
MAX_COMPONENTS = 64
MAX_DROPPED_VARIANCE = 0.25  # As a share of the error of a k-means++ start.


def principal_axes(centred: ndarray, weights: ndarray, max_axes: int) -> tuple[ndarray, ndarray]:
    """Return the largest variances of weighted, centred rows, and their directions as rows."""
    scaled = centred * np.sqrt(weights / weights.sum())[:, None]
    basis = None
    if centred.shape[1] > 2 * max_axes:
        # Subspace iteration, since all the eigenvectors of a thousand features take long.
        basis = np.random.default_rng(0).normal(size=(centred.shape[1], max_axes + 4))
        basis = basis.astype(scaled.dtype)
        for _ in range(2):
            basis = np.linalg.qr(scaled.T @ (scaled @ basis)).Q
        scaled = scaled @ basis
    variances, vectors = np.linalg.eigh(scaled.T @ scaled)
    if basis is not None:
        vectors = basis @ vectors
    return variances[::-1][:max_axes].clip(0), np.ascontiguousarray(vectors.T[::-1][:max_axes])


def components_that_matter(variances: ndarray, error: float) -> int:
    """Return how many components centres spread along, if they leave this mean squared error.

    Centres are spent on the components of most variance, until all of those are left with the
    same (reverse water-filling). One that starts far below that level gets none.
    """
    of_the_rest = np.append(variances[::-1].cumsum()[::-1][1:], 0)
    level = ((error - of_the_rest) / np.arange(1, len(variances) + 1)).max()
    return int((variances > NEGLIGIBLE_VARIANCE * level).sum())


class Projection(NamedTuple):
    """Points along their principal axes, less the axes that are too minor to move a centre.

    Rotation leaves squared error as it is, and makes the kernels' bounding boxes tight.
    """

    cloud: "Cloud"
    axes: ndarray | None  # As rows. `None` if the cloud is as it was given.
    mean: ndarray

    @classmethod
    def of(cls, cloud: "Cloud", k: int, min_cells: int, rng: np.random.Generator) -> "Projection":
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
    cells: "Cloud", mean: ndarray, k: int, rng: np.random.Generator
) -> ndarray | None:
    """Return the leading principal axes, or `None` if the rest hold too much of the variance."""
    centred = cells.rows - mean
    max_axes = min(MIN_COMPONENTS + COMPONENTS_PER_CENTRE * k, MAX_COMPONENTS)
    variances, axes = principal_axes(centred, cells.weights, max_axes)
    if cells.width <= MIN_COMPONENTS:
        return axes
    _, squared = cells.nearest(cells.seed(k, rng))
    error = np.average(squared, weights=cells.weights)
    total_variance = np.average((centred**2).sum(axis=1), weights=cells.weights)
    if total_variance - variances.sum() > MAX_DROPPED_VARIANCE * error:
        return None
    return axes[: max(MIN_COMPONENTS, components_that_matter(variances, error))]
