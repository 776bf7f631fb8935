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

from glscluster.core import any_units
from glscluster.core.counting import Counted, count
from glscluster.core.labelling import without_empty_clusters
from glscluster.core.method import Stop
from glscluster.core.options import SearchOptions
from glscluster.core.points import KERNEL_TYPES, MAX_FEATURES, Points
from glscluster.errors import InputError, OptionError
from glscluster.options import real_number, whole_number
from glscluster.palette.palette import darkest_first

MAX_CLUSTERS = 4096
MAX_STARTS = 100
MAX_VALUE = 1e150  # Its square still fits a float64.
STARTS = {"k-means++": None, "random": "uniform"}  # The default search starts from k-means++.


class GLSKMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):
    """`KMeans` for an array of 1 to 1,024 features, in any units; answers are in the same units.

    Parameters
    ----------
    n_clusters : int, default=8
        Up to 4,096. Clusters are numbered from dark to light: by luma for three features, and
        otherwise by their sum.
    random_state : int, RandomState or None, default=None
        On 8-bit colours, an integer gives the result of `glscluster.cluster` with that seed.
    effort : {"fast", "normal", "best"}, default="normal"
        How long to search. "normal" matches `KMeans(n_init=10)`.
    n_init : "auto" or int, default="auto"
        The number of starts, at least two, which the search improves together. The time grows
        with it. "auto" leaves it to `effort`, which spends time better.
    init : "k-means++", "random" or array of shape (n_clusters, n_features), default="k-means++"
        How starts are drawn; "random" is uniform within the data's range. An array takes the place
        of the search: k-means runs from those centres, and they keep their order.
    max_iter : int, default=300
        The most steps of the closing k-means.
    tol : float or None, default=None
        It also stops when a step gains less than this share of the error. `None` leaves that to
        `effort`.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        The centres.
    labels_ : ndarray of shape (n_samples,)
        The index of each row's centre.
    inertia_ : float
        The weighted sum of squared distances to the nearest centre.
    n_iter_ : int
        The steps that the closing k-means took.
    n_features_in_ : int
        The number of features seen by `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if `X` had names that are all strings.

    Examples
    --------
    >>> from glscluster import GLSKMeans
    >>> pixels = [[0, 0, 0], [0, 0, 4], [250, 250, 250]]
    >>> model = GLSKMeans(2, random_state=0).fit(pixels)
    >>> model.cluster_centers_.tolist(), model.labels_.tolist(), model.inertia_
    ([[0.0, 0.0, 2.0], [250.0, 250.0, 250.0]], [0, 0, 1], 8.0)
    """

    def __init__(
        self,
        n_clusters: int = 8,
        random_state: Any = None,
        *,
        effort: str = "normal",
        n_init: int | str = "auto",
        init: "str | ArrayLike" = "k-means++",
        max_iter: int = 300,
        tol: float | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.random_state = random_state
        self.effort = effort
        self.n_init = n_init
        self.init = init
        self.max_iter = max_iter
        self.tol = tol

    def fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Find the clusters.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows, with finite values.
        y : ignored
            Present for scikit-learn's interface.
        sample_weight : array-like of shape (n_samples,), default=None
            Each row's weight, as if it were repeated so often. `None` means 1.

        Returns
        -------
        self : GLSKMeans
            The fitted estimator.
        """
        k = whole_number("n_clusters", self.n_clusters, 1, MAX_CLUSTERS)
        options = self._search_options()
        stop = self._stop()
        counted = self._counted(X, sample_weight, reset=True)
        if len(counted) < k:
            raise InputError(f"n_samples={len(counted)} should be >= n_clusters={k}")
        all_points = counted.points
        start = self._start(k)
        points = _without_weightless(all_points)

        def in_order(centres: ndarray) -> ndarray:
            return centres[darkest_first(centres)] if start is None else centres

        found, frame, self.n_iter_ = any_units.fit(points, k, options, stop, start)
        centres, labels, moved = without_empty_clusters(points, in_order(found), frame)
        if len(centres) < k:
            message = f"Only {len(centres)} distinct points for n_clusters={k}, so centres repeat."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        self.cluster_centers_ = np.pad(in_order(centres), [(0, k - len(centres)), (0, 0)], "edge")
        self._frame = frame
        self._n_features_out = k
        if moved or points is not all_points:
            labels = self._nearest(all_points)
        self.labels_ = counted.spread(labels, -1, np.int32)
        self.inertia_ = all_points.squared_error(labels, self.cluster_centers_)
        return self

    def predict(self, X: ArrayLike) -> ndarray:
        """Return the index of each row's nearest centre.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows, with finite values.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
        """
        counted = self._counted(X)
        return counted.spread(self._nearest(counted.points), -1, np.int32)

    def transform(self, X: ArrayLike) -> ndarray:
        """Return each row's Euclidean distance to every centre.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows, with finite values.

        Returns
        -------
        distances : ndarray of shape (n_samples, n_clusters)
        """
        from scipy.spatial.distance import cdist

        check_is_fitted(self)
        rows = validate_data(self, X, reset=False, dtype=[np.float64, np.float32])
        return cdist(rows, self.cluster_centers_).astype(rows.dtype, copy=False)

    def score(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> float:
        """Return minus the weighted sum of squared distances to the nearest centre.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows, with finite values.
        y : ignored
            Present for scikit-learn's interface.
        sample_weight : array-like of shape (n_samples,), default=None
            Each row's weight, as if it were repeated so often. `None` means 1.

        Returns
        -------
        score : float
            Higher is better.
        """
        points = self._counted(X, sample_weight).points
        return -points.squared_error(self._nearest(points), self.cluster_centers_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _search_options(self) -> SearchOptions:
        """Check the parameters that concern the search, and return them as its options."""
        seed = self.random_state
        population = None
        if not isinstance(seed, numbers.Integral):
            seed = check_random_state(seed).randint(2**31 - 1)
        if not (isinstance(self.n_init, str) and self.n_init == "auto"):
            population = max(2, whole_number("n_init", self.n_init, 1, MAX_STARTS, ', or "auto"'))
        if callable(self.init) or (isinstance(self.init, str) and self.init not in STARTS):
            raise OptionError('`init=` must be "k-means++", "random" or an array of centres')
        return SearchOptions(
            seed=whole_number("random_state", seed, 0, 2**63 - 1),
            effort=self.effort,
            population=population,
            init=STARTS[self.init] if isinstance(self.init, str) else None,
        )

    def _stop(self) -> Stop:
        """Check `max_iter` and `tol`, and return them as the closing k-means takes them."""
        tolerance = None if self.tol is None else real_number("tol", self.tol, 0, np.inf)
        return Stop(whole_number("max_iter", self.max_iter, 1, 2**31) - 1, tolerance)

    def _start(self, k: int) -> ndarray | None:
        """Return the centres that `init` gives, checked, or `None` if it is a name."""
        if isinstance(self.init, str):
            return None
        start = check_array(self.init, dtype=float)
        shape = (k, self.n_features_in_)
        if start.shape != shape:
            raise OptionError(f"`init=` must have shape {shape}, not {start.shape}")
        return start

    def _nearest(self, points: Points) -> ndarray:
        return any_units.predict(points, self.cluster_centers_, self._frame)

    def _counted(
        self, X: ArrayLike, sample_weight: ArrayLike | None = None, *, reset: bool = False
    ) -> Counted:
        """Check the rows and weights, and merge equal rows. `reset` records the features' names."""
        if not reset:
            check_is_fitted(self)
        kinds = KERNEL_TYPES[::-1]  # Any other becomes the first, float64.
        rows = validate_data(self, X, reset=reset, dtype=kinds, order="C", ensure_all_finite=False)
        if rows.shape[1] > MAX_FEATURES:
            raise InputError(f"X has {rows.shape[1]:,} features; the limit is {MAX_FEATURES:,}")
        if rows.dtype.kind == "f" and not float(max(rows.max(), -rows.min())) <= MAX_VALUE:
            raise InputError(f"X contains NaN, infinity or a value beyond {MAX_VALUE:g}")
        weights = None if sample_weight is None else _checked_weights(sample_weight, len(rows))
        return count(rows, weights=weights)


def _checked_weights(sample_weight: Any, rows: int) -> ndarray:
    """Return `sample_weight` as a new array with a non-negative weight for each of the `rows`."""
    if isinstance(sample_weight, numbers.Real):
        sample_weight = np.full(rows, sample_weight)
    weights = check_array(sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight")
    if weights.shape != (rows,):
        raise InputError(f"sample_weight has shape {weights.shape}, but X has {rows} rows")
    if weights.min() < 0 or not weights.any():
        raise InputError("sample_weight must not be negative, and must not all be zero")
    return np.array(weights)


def _without_weightless(points: Points) -> Points:
    """Return the points whose weight is not zero."""
    if points.weights is None or points.weights.all():
        return points
    return points.take(np.flatnonzero(points.weights))
