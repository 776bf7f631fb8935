"""Principal components: the few directions along which points of many features mostly vary."""

import numpy as np
from numpy import ndarray

NEGLIGIBLE_VARIANCE = 0.03  # As a share of what k centres leave along each leading component.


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
