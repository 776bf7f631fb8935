"""The scikit-learn estimator: a thin layer over the same core as `glscluster.cluster`."""

import numbers
import warnings
from typing import Any, Self

import numpy as np
from numpy import ndarray
from numpy.typing import ArrayLike
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_array, check_is_fitted, check_random_state, validate_data

from glscluster.clustering.colours import Indexed, index_rows
from glscluster.errors import InputError
from glscluster.images.palette import Palette
from glscluster.images.scale import Scale
from glscluster.images.spaces import Space
from glscluster.labelling import Labelling
from glscluster.pipeline import fit_centres
from glscluster.settings import Settings, whole_number

MOST_CLUSTERS = 4096  # What the distance kernel can number.


class GLSKMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):
    """`KMeans` for an (n, 3) array of colours, in any units; answers are in the same units.

    Colours are told apart to the precision of float32.

    Parameters
    ----------
    n_clusters : int, default=8
        Clusters are numbered from dark to light.
    random_state : int, RandomState or None, default=None
        An integer gives the result of `glscluster.cluster` with that seed.
    effort : {"fast", "normal", "best"}, default="normal"
        Takes the place of `n_init`.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, 3)
    labels_ : ndarray of shape (n,)
    inertia_ : float
        The weighted sum of squared distances to the nearest centre.

    Examples
    --------
    >>> from glscluster import GLSKMeans
    >>> pixels = [[0, 0, 0], [0, 0, 4], [250, 250, 250]]
    >>> model = GLSKMeans(2, random_state=0).fit(pixels)
    >>> model.cluster_centers_.tolist(), model.labels_.tolist(), model.inertia_
    ([[0.0, 0.0, 2.0], [250.0, 250.0, 250.0]], [0, 0, 1], 8.0)
    """

    def __init__(
        self, n_clusters: int = 8, random_state: Any = None, *, effort: str = "normal"
    ) -> None:
        self.n_clusters = n_clusters
        self.random_state = random_state
        self.effort = effort

    def fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        k = whole_number("n_clusters", self.n_clusters, 1, MOST_CLUSTERS)
        seed = self.random_state
        if not isinstance(seed, numbers.Integral):
            seed = check_random_state(seed).randint(2**31 - 1)
        settings = Settings(seed=int(seed), effort=self.effort)
        indexed = self._indexed(X, sample_weight, reset=True)
        if indexed.places.size < k:
            raise InputError(f"n_samples={indexed.places.size} should be >= n_clusters={k}")

        weighted = indexed.colours.weights > 0
        colours = indexed.colours if weighted.all() else indexed.only(weighted).colours
        space = Space("rgb", _scale_for(colours.samples))
        labelling = fit_centres(colours, space, min(k, len(colours)), settings).labelling
        centres = labelling.palette.centers
        if len(centres) < k:
            message = f"Only {len(centres)} distinct colours for n_clusters={k}, so centres repeat."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        self.cluster_centers_ = np.pad(centres, [(0, k - len(centres)), (0, 0)], mode="edge")
        self._scale, self._n_features_out = space.scale, k
        if not weighted.all():
            labelling = self._labelled(indexed)
        self.labels_ = indexed.paint(labelling.labels, -1, np.int32)[0]
        self.inertia_ = labelling.squared_error
        return self

    def predict(self, X: ArrayLike) -> ndarray:
        """The number of each colour's nearest centre."""
        indexed = self._indexed(X)
        return indexed.paint(self._labelled(indexed).labels, -1, np.int32)[0]

    def transform(self, X: ArrayLike) -> ndarray:
        """Each colour's distance to every centre."""
        from scipy.spatial.distance import cdist

        check_is_fitted(self)
        colours = validate_data(self, X, reset=False, dtype=[np.float64, np.float32])
        return cdist(colours, self.cluster_centers_).astype(colours.dtype, copy=False)

    def score(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> float:
        """Minus the weighted sum of squared distances to the nearest centre."""
        return -self._labelled(self._indexed(X, sample_weight)).squared_error

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _labelled(self, indexed: Indexed) -> Labelling:
        return Labelling.nearest(indexed.colours, Palette(self.cluster_centers_, self._scale))

    def _indexed(
        self, X: ArrayLike, sample_weight: ArrayLike | None = None, *, reset: bool = False
    ) -> Indexed:
        if not reset:
            check_is_fitted(self)
        # Only the distinct colours are checked for NaN, which is far quicker.
        kinds = [np.float64, np.float32, np.uint8, np.uint16]
        rows = validate_data(self, X, reset=reset, dtype=kinds, order="C", ensure_all_finite=False)
        if rows.shape[1] != 3:
            raise InputError(
                f"X has {rows.shape[1]} feature(s), but GLSKMeans needs 3: colours as rows"
            )
        indexed = index_rows(
            rows, None if sample_weight is None else _weights(sample_weight, len(rows))
        )
        if not np.isfinite(indexed.colours.samples).all():
            raise InputError("X contains NaN, infinity or a value too large for float32")
        return indexed


def _weights(sample_weight: Any, count: int) -> ndarray:
    if isinstance(sample_weight, numbers.Real):
        sample_weight = np.full(count, sample_weight)
    weights = check_array(sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight")
    if weights.shape != (count,):
        raise InputError(f"sample_weight has shape {weights.shape}, but X has {count} rows")
    if weights.min() < 0 or not weights.any():
        raise InputError("sample_weight must not be negative, and must not all be zero")
    return weights


def _scale_for(samples: ndarray) -> Scale:
    return Scale.of(8 if samples.dtype == np.uint8 else None, samples, None)
