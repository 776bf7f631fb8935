"""The scikit-learn estimator: a thin layer over the same core as `glscluster.cluster`."""

import numbers
import warnings
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy import ndarray
from numpy.typing import ArrayLike
from scipy.sparse import issparse
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_array, check_is_fitted, check_random_state, validate_data

from glscluster.core import scaling
from glscluster.core.counting import Counted, count
from glscluster.core.labelling import without_empty_clusters
from glscluster.core.method import Stop
from glscluster.core.options import SearchOptions
from glscluster.core.points import KERNEL_TYPES, Frame, Points
from glscluster.core.wide import fitting as wide
from glscluster.errors import InputError, OptionError
from glscluster.options import real_number, whole_number
from glscluster.palette.palette import darkest_first

MAX_COUNT = 2**31 - 1
MAX_STARTS = 100
MAX_VALUE = 1e150  # Its square still fits a float64.
STARTS = {"k-means++": None, "random": "uniform"}  # The default search starts from k-means++.
ALGORITHMS = ("lloyd", "elkan")


class GLSKMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):
    """`KMeans` for a dense array of any width, in any units; answers are in the same units.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of clusters. They are numbered from dark to light: by luma for three features,
        and otherwise by their sum.
    random_state : int, RandomState or None, default=None
        On 8-bit colours, an integer gives the result of `glscluster.cluster` with that seed.
    effort : {"fast", "normal", "best"}, default="normal"
        How long to search. "normal" matches `KMeans(n_init=10)` on a few features, and at least
        one start of it on hundreds.
    n_init : "auto" or int, default="auto"
        The number of starts, held to between 2 and 100, which the search improves together. The
        time grows with it. "auto" leaves it to `effort`, which spends time better.
    init : "k-means++", "random", array of shape (n_clusters, n_features) or callable
        How starts are drawn; "random" is uniform within the data's range. An array takes the place
        of the search: k-means runs from those centres, and they keep their order. So do the centres
        that a callable returns for `(X, n_clusters, random_state=...)`. The default is "k-means++".
    max_iter : int, default=300
        The most steps of the closing k-means.
    tol : float or None, default=None
        It also stops when a step gains less than this share of the error. `None` leaves that to
        `effort`.
    verbose : int, default=0
        Accepted as by `KMeans`. Nothing is printed.
    copy_x : bool, default=True
        Accepted as by `KMeans`. `X` is never changed.
    algorithm : {"lloyd", "elkan"}, default="lloyd"
        Accepted as by `KMeans`. The shape of `X` decides how distances are found.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        The centres: float32 if `X` is, and otherwise float64.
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
        init: "str | ArrayLike | Callable[..., ArrayLike]" = "k-means++",
        max_iter: int = 300,
        tol: float | None = None,
        verbose: int = 0,
        copy_x: bool = True,
        algorithm: str = "lloyd",
    ) -> None:
        self.n_clusters = n_clusters
        self.random_state = random_state
        self.effort = effort
        self.n_init = n_init
        self.init = init
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.copy_x = copy_x
        self.algorithm = algorithm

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
        k = whole_number("n_clusters", self.n_clusters, 1, MAX_COUNT)
        options = self._search_options()
        stop = self._stop()
        rows = self._rows(X, reset=True)
        weights = _checked_weights(sample_weight, len(rows))
        if len(rows) < k:
            raise InputError(f"n_samples={len(rows)} should be >= n_clusters={k}")
        start = self._start(rows, k)
        self._n_features_out = k

        def finish(centres: ndarray) -> ndarray:
            """Return the centres in their final type and order."""
            centres = centres.astype(_float_type(rows))
            return centres[darkest_first(centres.astype(float))] if start is None else centres

        if wide.is_wide(rows, k):
            fit = wide.fit(Points(rows, weights), k, options, stop, start, finish)
            if fit is not None:
                self._frame: Frame | None = None  # Matrix products need none.
                self.cluster_centers_ = fit.centres
                self.labels_ = fit.labels
                self.inertia_ = _total(fit.errors, weights)
                self.n_iter_ = fit.steps
                return self

        counted = _counted(rows, weights)
        all_points = counted.points
        points = all_points.without_weightless()
        found, frame, self.n_iter_ = scaling.fit(points, k, options, stop, start)
        centres, labels, moved = without_empty_clusters(points, finish(found), frame)
        if len(centres) < k:
            message = f"Only {len(centres)} distinct points for n_clusters={k}, so centres repeat."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        self.cluster_centers_ = np.pad(finish(centres), [(0, k - len(centres)), (0, 0)], "edge")
        self._frame = frame
        if moved or points is not all_points:
            labels = scaling.predict(all_points, self.cluster_centers_, frame)
        self.labels_ = counted.spread(labels, -1, np.int32)
        self.inertia_ = all_points.squared_error(labels, self.cluster_centers_)
        return self

    def fit_predict(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> ndarray:
        """Find the clusters, and return the index of each row's centre.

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
        labels : ndarray of shape (n_samples,)
        """
        return self.fit(X, sample_weight=sample_weight).labels_

    def fit_transform(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> ndarray:
        """Find the clusters, and return each row's Euclidean distance to every centre.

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
        distances : ndarray of shape (n_samples, n_clusters)
        """
        return self.fit(X, sample_weight=sample_weight).transform(X)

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
        rows = self._rows(X)
        if self._frame is None:
            return _nearest_of_wide(rows, self.cluster_centers_)[0]
        counted = _counted(rows)
        labels = scaling.predict(counted.points, self.cluster_centers_, self._frame)
        return counted.spread(labels, -1, np.int32)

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
        from sklearn.metrics import euclidean_distances

        rows = self._rows(X)
        _check_values(rows)
        measure = euclidean_distances if self._frame is None else cdist
        return measure(rows, self.cluster_centers_).astype(_float_type(rows), copy=False)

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
        rows = self._rows(X)
        weights = _checked_weights(sample_weight, len(rows))
        if self._frame is None:
            return -_total(_nearest_of_wide(rows, self.cluster_centers_)[1], weights)
        points = _counted(rows, weights).points
        labels = scaling.predict(points, self.cluster_centers_, self._frame)
        return -points.squared_error(labels, self.cluster_centers_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _search_options(self) -> SearchOptions:
        """Check the parameters that concern the search, and return them as its options."""
        seed = self.random_state
        population = None
        if not isinstance(seed, numbers.Integral):
            seed = check_random_state(seed).randint(MAX_COUNT)
        if not (isinstance(self.n_init, str) and self.n_init == "auto"):
            starts = whole_number("n_init", self.n_init, 1, MAX_COUNT, ', or "auto"')
            population = min(max(starts, 2), MAX_STARTS)
        if isinstance(self.init, str) and self.init not in STARTS:
            raise OptionError('`init=` must be "k-means++", "random", centres or a callable')
        if self.algorithm not in ALGORITHMS:
            raise OptionError('`algorithm=` must be "lloyd" or "elkan"')
        return SearchOptions(
            seed=whole_number("random_state", seed, 0, 2**63 - 1),
            effort=self.effort,
            population=population,
            init=STARTS[self.init] if isinstance(self.init, str) else None,
        )

    def _stop(self) -> Stop:
        """Check `max_iter` and `tol`, and return them as the closing k-means takes them."""
        tolerance = None if self.tol is None else real_number("tol", self.tol, 0, np.inf)
        return Stop(whole_number("max_iter", self.max_iter, 1, MAX_COUNT) - 1, tolerance)

    def _start(self, rows: ndarray, k: int) -> ndarray | None:
        """Return the centres that `init` gives, checked, or `None` if it is a name."""
        given = self.init
        if isinstance(given, str):
            return None
        if callable(given):
            floats = rows.astype(_float_type(rows))
            given = given(floats, k, random_state=check_random_state(self.random_state))
        start = check_array(given, dtype=float)
        shape = (k, self.n_features_in_)
        if start.shape != shape:
            raise OptionError(f"`init=` must have shape {shape}, not {start.shape}")
        return start

    def _rows(self, X: ArrayLike, *, reset: bool = False) -> ndarray:
        """Check the shape of `X`, and return its rows. `reset` records the features' names."""
        if not reset:
            check_is_fitted(self)
        if issparse(X):
            raise InputError(
                "X is sparse, and GLSKMeans needs dense rows: pass X.toarray() or, if that is too "
                "large, reduce it with sklearn.decomposition.TruncatedSVD first"
            )
        kinds = KERNEL_TYPES[::-1]  # Any other becomes the first, float64.
        return validate_data(self, X, reset=reset, dtype=kinds, order="C", ensure_all_finite=False)


def _float_type(rows: ndarray) -> type[np.floating]:
    """Return the type of results for these rows, as `KMeans` has it."""
    return np.float32 if rows.dtype == np.float32 else np.float64


def _check_values(rows: ndarray) -> None:
    """Raise `InputError` unless every value is finite, and so is its square."""
    if rows.dtype.kind == "f" and not float(max(rows.max(), -rows.min())) <= MAX_VALUE:
        raise InputError(f"X contains NaN, infinity or a value beyond {MAX_VALUE:g}")


def _counted(rows: ndarray, weights: ndarray | None = None) -> Counted:
    """Check the rows' values, and merge equal rows."""
    _check_values(rows)
    return count(rows, weights=weights)


def _nearest_of_wide(rows: ndarray, centres: ndarray) -> tuple[ndarray, ndarray]:
    """Return each row's nearest centre and squared distance, and check the rows' values."""
    labels, errors = wide.nearest(rows, centres)
    if not errors.max() < np.inf:  # Only then is it worth another pass.
        _check_values(rows)
    return labels, errors


def _total(errors: ndarray, weights: ndarray | None) -> float:
    """Return the weighted sum of the errors."""
    return float(np.sum(errors if weights is None else errors * weights))


def _checked_weights(sample_weight: Any, rows: int) -> ndarray | None:
    """Return `sample_weight` as a new array with a non-negative weight for each of the `rows`."""
    if sample_weight is None:
        return None
    if isinstance(sample_weight, numbers.Real):
        sample_weight = np.full(rows, sample_weight)
    weights = check_array(sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight")
    if weights.shape != (rows,):
        raise InputError(f"sample_weight has shape {weights.shape}, but X has {rows} rows")
    if weights.min() < 0 or not weights.any():
        raise InputError("sample_weight must not be negative, and must not all be zero")
    return np.array(weights)
