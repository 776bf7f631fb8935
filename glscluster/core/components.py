"""Principal components: the few directions along which points of many features mostly vary."""

import numpy as np
from numpy import ndarray

MOST_COMPONENTS = 64
NEGLIGIBLE = 0.03  # Of the variance that k centres leave along the leading components.


def principal_axes(centred: ndarray, weights: ndarray, most: int) -> tuple[ndarray, ndarray]:
    """The variances, largest first, and their directions as rows: at most `most` of each."""
    scaled, basis = centred * np.sqrt(weights / weights.sum())[:, None], None
    if centred.shape[1] > 2 * most:
        # Subspace iteration, since all the eigenvectors of a thousand features take long.
        basis = np.random.default_rng(0).normal(size=(centred.shape[1], most + 4))
        for _ in range(2):
            basis = np.linalg.qr(scaled.T @ (scaled @ basis))[0]
        scaled = scaled @ basis
    variances, vectors = np.linalg.eigh(scaled.T @ scaled)
    vectors = vectors if basis is None else basis @ vectors
    return variances[::-1][:most].clip(0), np.ascontiguousarray(vectors.T[::-1][:most])


def components_that_matter(variances: ndarray, error: float) -> int:
    """How many components centres spread along, with a wide margin, if they leave this error.

    Centres are spent on the components of most variance, until all of those are left with the
    same (reverse water-filling). One that starts far below that level gets none.
    """
    of_the_rest = np.append(variances[::-1].cumsum()[::-1][1:], 0)
    level = ((error - of_the_rest) / np.arange(1, len(variances) + 1)).max()
    return int((variances > NEGLIGIBLE * level).sum())
