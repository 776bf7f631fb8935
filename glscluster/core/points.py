"""Weighted points: what the core is given."""

import math
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy import ndarray

from glscluster.core.kernels.blocks import axes_for
from glscluster.core.kernels.rows import flag_outside, hash_rows, sum_offsets
from glscluster.parallel.threads import chunks, thread_map

KERNEL_TYPES = (np.uint8, np.uint16, np.int16, np.float32, np.float64)
VALUES_PER_CHUNK = 200_000  # These stay in the cache from one kernel to the next.
MEDIAN_SAMPLE = 31
GOLDEN_RATIO = (5**0.5 - 1) / 2
# A sample keeps every outlier: a point beyond the quantile `OUTLIER_TAIL` at either end of a
# feature, by `OUTLIER_MARGIN` of the widest feature's range.
OUTLIER_TAIL = 2e-4
OUTLIER_MARGIN = 0.1

_UNWEIGHTED = np.empty(0)


class Frame:
    """Maps rows to the coordinates in which distances are taken, and back.

    Coordinates are `(convert(rows) - origin) * factor`, which the kernels hold as `dtype`. A colour
    space is a subclass with its own `convert` and `restore`.
    """

    def __init__(self, origin: Any = 0.0, factor: float = 1.0, dtype: Any = np.float32) -> None:
        self.origin = origin
        self.factor = factor
        self.dtype = dtype

    def convert(self, rows: ndarray) -> ndarray:
        """Return the rows after any conversion that is not a shift and a scale."""
        return rows

    def restore(self, converted: ndarray) -> ndarray:
        """Undo `convert`."""
        return converted

    def inward(self, rows: ndarray) -> ndarray:
        """Return the coordinates of these rows."""
        return np.subtract(self.convert(rows), self.origin, dtype=float) * self.factor

    def outward(self, coordinates: ndarray) -> ndarray:
        """Return the rows that have these coordinates."""
        return self.restore(coordinates / self.factor + self.origin)


IDENTITY_FRAME = Frame()


class Points:
    """Rows of features, each with a weight."""

    def __init__(
        self, rows: ndarray, weights: ndarray | None = None, codes: ndarray | None = None
    ) -> None:
        self.rows = for_kernels(rows)  # (n, features)
        self.weights = weights  # (n,) float64, all positive; `None` means 1 for each.
        self.codes = codes  # Set where the rows already lie along a space-filling curve.

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def width(self) -> int:
        """The number of features."""
        return self.rows.shape[1]

    @cached_property
    def total(self) -> float:
        """The sum of the weights."""
        return len(self) if self.weights is None else float(self.weights.sum())

    def all_weights(self) -> ndarray:
        """Return each point's weight, as an array even where all are 1."""
        return np.ones(len(self)) if self.weights is None else self.weights

    def kernel_weights(self, part: slice) -> ndarray:
        """Return the weights of some points for a kernel: empty, if all are 1."""
        return _UNWEIGHTED if self.weights is None else self.weights[part]

    def take(self, chosen: ndarray) -> "Points":
        """Return the points with these indices, which must ascend."""
        weights = None if self.weights is None else self.weights[chosen]
        codes = None if self.codes is None else self.codes[chosen]
        return Points(self.rows.take(chosen, axis=0), weights, codes)

    def without_weightless(self) -> "Points":
        """Return the points whose weight is not zero."""
        if self.weights is None or self.weights.all():
            return self
        return self.take(np.flatnonzero(self.weights))

    def chunks(self, min_size: int = 1024) -> list[slice]:
        """Return slices to share among threads: the same for any number, so that sums are too."""
        return chunks(len(self), max(min_size, VALUES_PER_CHUNK // self.width))

    def means(self, labels: ndarray, centres: ndarray) -> ndarray:
        """Return the mean of the points with each label, or its centre if there are none."""
        # Sums about a nearby whole number are exact for integers, and lose nothing far from zero.
        near = centres if self.rows.dtype.kind == "f" else np.rint(centres)
        sums, _ = self._sum_offsets(labels, near)
        sizes = sums[:, -1:]
        return np.where(sizes > 0, near + sums[:, :-1] / np.where(sizes > 0, sizes, 1), centres)

    def squared_error(self, labels: ndarray, centres: ndarray) -> float:
        """Return the weighted sum of the points' squared distances from their labels' centres."""
        return self._sum_offsets(labels, centres)[1]

    def _sum_offsets(self, labels: ndarray, centres: ndarray) -> tuple[ndarray, float]:
        """Return each cluster's summed offsets from its centre, and the squared error of all.

        The last column of the sums is the cluster's weight.
        """
        axes = axes_for(self.width)
        centres = np.array(centres, float, order="C")
        # With few features, rows take turns at several sums, so that additions can overlap.
        turns = 4 if self.width < 16 else 1
        shape = (turns, len(centres), self.width + 1)

        def add_up(part: slice) -> tuple[ndarray, float]:
            sums = np.zeros(shape)
            weights = self.kernel_weights(part)
            its_labels = labels[part].astype(np.int32, copy=False)
            error = sum_offsets(self.rows[part], axes, weights, its_labels, centres, sums)
            return sums.sum(axis=0), error

        parts = self.chunks(min_size=64 * len(centres))
        sums, errors = zip(*thread_map(add_up, parts, worthwhile=len(parts) > 2), strict=True)
        return sum(sums[1:], sums[0]), sum(errors)

    def median(self, size: int = MEDIAN_SAMPLE) -> ndarray:
        """Return each feature's median among `size` of the rows, whatever their weights."""
        ordered = np.sort(self.rows.take(spread_over(len(self), size), axis=0), axis=0)
        return ordered[len(ordered) // 2]

    def hashes(self) -> ndarray:
        """Return a 64-bit hash of each row."""
        hashes = np.empty(len(self), np.uint64)
        hash_rows(self.rows, axes_for(self.width), hashes)
        return hashes

    def outside(self, low: ndarray, high: ndarray) -> ndarray:
        """Return the indices of the points outside the box from `low` to `high`."""
        kind = self.rows.dtype
        limits: Any = np.finfo(kind) if kind.kind == "f" else np.iinfo(kind)
        corners = np.clip([low, high], limits.min, limits.max).astype(kind)
        # Repeated, so that the kernel's inner loop is long enough to vectorise.
        low, high = np.tile(corners, math.ceil(512 / self.width))

        def find(part: slice) -> ndarray:
            values = self.rows[part].ravel()
            flags = np.empty(len(values), bool)
            flag_outside(values, low, high, flags)
            return np.flatnonzero(flags) // self.width + part.start

        found = np.concatenate(thread_map(find, self.chunks()))
        return found[np.diff(found, prepend=-1) > 0]

    def sample(self, size: int) -> "Points":
        """Return about `size` points, weighted to stand for all.

        Outliers and very heavy points are all kept, since they can decide where a centre goes,
        however few they are. Counted 8-bit colours are never thinned.
        """
        if len(self) <= 2 * size or self.codes is not None:
            return self
        drawn = spread_over(len(self), size)
        kept = self._outliers(spread_over(len(self), max(size // 16, 128)), size // 2)
        if self.weights is not None:
            kept = np.union1d(kept, np.flatnonzero(self.weights > 2 * self.total / size))
        drawn = drawn[~np.isin(drawn, kept, assume_unique=True)]
        chosen = np.concatenate([drawn, kept])
        weights = np.ones(len(chosen)) if self.weights is None else self.weights[chosen]
        if self.weights is None:
            other_weight = len(self) - len(kept)
        else:
            other_weight = np.delete(self.weights, kept).sum()
        weights[: len(drawn)] *= other_weight / weights[: len(drawn)].sum()
        return Points(self.rows.take(chosen, axis=0), weights)

    def _outliers(self, typical: ndarray, max_count: int) -> ndarray:
        """Return the indices of up to `max_count` points well beyond the `typical` ones."""
        tails = np.sort(self.rows.take(typical, axis=0), axis=0)
        end = min(1 + int(OUTLIER_TAIL * len(tails)), (len(tails) - 1) // 2)
        low = tails[end].astype(float)
        high = tails[-1 - end].astype(float)
        margin = OUTLIER_MARGIN * (high - low).max()
        found = self.outside(low - margin, high + margin)
        if len(found) <= max_count:
            return found
        rows = self.rows.take(found, axis=0)
        beyond = np.maximum(low - rows, rows - high).max(axis=1)
        return found[np.argsort(-beyond, kind="stable")[:max_count]]


def spread_over(count: int, size: int) -> ndarray:
    """Return up to `size` ascending indices below `count`, spread evenly.

    Each has its own offset within its stride, so that they are never in step with a pattern.
    """
    if count <= size:
        return np.arange(count)
    stride = count / size
    steps = np.arange(size, dtype=float)
    scrambled = steps * steps * GOLDEN_RATIO
    offsets = (scrambled - np.floor(scrambled)) * (stride - 1)
    return np.minimum(np.ceil(steps * stride + offsets), count - 1).astype(np.int64)


def for_kernels(array: ndarray) -> ndarray:
    """Return the array contiguous, read-only and of one of `KERNEL_TYPES`.

    numba would compile a kernel again for each other layout and type.
    """
    view = np.ascontiguousarray(array, _kernel_type(array.dtype)).view()
    view.setflags(write=False)
    return view


@cache
def _kernel_type(dtype: np.dtype) -> type[np.number]:
    """Return the first of `KERNEL_TYPES` that holds every value of this type, or else float64."""
    return next((each for each in KERNEL_TYPES if np.can_cast(dtype, each)), np.float64)
