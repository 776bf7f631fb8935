"""Weighted points: what the core is given."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy import ndarray

from glscluster.core.kernels.blocks import axes_for
from glscluster.core.kernels.rows import flag_outside, hash_rows, sum_offsets
from glscluster.parallel.threads import chunks, thread_map

MOST_FEATURES = 1024
KERNEL_TYPES = (np.uint8, np.uint16, np.int16, np.float32, np.float64)
VALUES_A_CHUNK = 200_000  # These stay in the cache from one kernel to the next.
GOLDEN_RATIO = (5**0.5 - 1) / 2
# A sample keeps whole what lies beyond this share at either end of a feature, by this share of the
# widest feature's range.
RARE, MARGIN = 2e-4, 0.1

_UNWEIGHTED = np.empty(0)


class Frame:
    """From rows to the coordinates in which distances are taken, and back.

    That is a shift and a scale, made as the kernels read. A subclass may `convert` first.
    """

    def __init__(self, origin: Any = 0.0, factor: float = 1.0, dtype: Any = np.float32) -> None:
        self.origin, self.factor, self.dtype = origin, factor, dtype

    def convert(self, rows: ndarray) -> ndarray:
        return rows

    def restore(self, converted: ndarray) -> ndarray:
        return converted

    def inward(self, rows: ndarray) -> ndarray:
        return np.subtract(self.convert(rows), self.origin, dtype=float) * self.factor

    def outward(self, coordinates: ndarray) -> ndarray:
        return self.restore(coordinates / self.factor + self.origin)


AS_GIVEN = Frame()


@dataclass(frozen=True)
class Points:
    rows: ndarray  # (n, features)
    weights: ndarray | None = None  # (n,) float64, all positive; `None` means 1 for each.
    codes: ndarray | None = None  # Set where the rows already lie along a space-filling curve.

    def __post_init__(self) -> None:
        object.__setattr__(self, "rows", for_kernels(self.rows))

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def width(self) -> int:
        return self.rows.shape[1]

    @cached_property
    def total(self) -> float:
        return len(self) if self.weights is None else float(self.weights.sum())

    def all_weights(self) -> ndarray:
        return np.ones(len(self)) if self.weights is None else self.weights

    def kernel_weights(self, part: slice) -> ndarray:
        return _UNWEIGHTED if self.weights is None else self.weights[part]

    def take(self, chosen: ndarray) -> "Points":
        """The points with these numbers, which ascend."""
        weights, codes = (a if a is None else a[chosen] for a in (self.weights, self.codes))
        return Points(self.rows.take(chosen, axis=0), weights, codes)

    def chunks(self, least: int = 1024) -> list[slice]:
        """The same however many threads there are, so that sums over them are too."""
        return chunks(len(self), max(least, VALUES_A_CHUNK // self.width))

    def means(self, labels: ndarray, centres: ndarray) -> ndarray:
        """The mean of each centre's points, or the centre if it has none."""
        # Sums about a nearby whole number are exact for integers, and lose nothing far from zero.
        near = centres if self.rows.dtype.kind == "f" else np.rint(centres)
        sums, _ = self._offsets(labels, near)
        sizes = sums[:, -1:]
        return np.where(sizes > 0, near + sums[:, :-1] / np.where(sizes > 0, sizes, 1), centres)

    def squared_error(self, labels: ndarray, centres: ndarray) -> float:
        return self._offsets(labels, centres)[1]

    def _offsets(self, labels: ndarray, centres: ndarray) -> tuple[ndarray, float]:
        axes, centres = axes_for(self.width), np.array(centres, float, order="C")
        shape = 4 if self.width < 16 else 1, len(centres), self.width + 1

        def add_up(part: slice) -> tuple[ndarray, float]:
            sums, weights = np.zeros(shape), self.kernel_weights(part)
            error = sum_offsets(
                self.rows[part],
                axes,
                weights,
                labels[part].astype(np.int32, copy=False),
                centres,
                sums,
            )
            return sums.sum(axis=0), error

        sums, errors = zip(*thread_map(add_up, self.chunks(least=64 * len(centres))), strict=True)
        return sum(sums[1:], sums[0]), sum(errors)

    def hashes(self) -> ndarray:
        hashes = np.empty(len(self), np.uint64)
        hash_rows(self.rows, axes_for(self.width), hashes)
        return hashes

    def outside(self, low: ndarray, high: ndarray) -> ndarray:
        """The numbers of the points that lie outside this box."""
        kind = self.rows.dtype
        limits: Any = np.finfo(kind) if kind.kind == "f" else np.iinfo(kind)
        corners = np.clip([low, high], limits.min, limits.max).astype(kind)
        low, high = np.tile(corners, -(-512 // self.width))

        def find(part: slice) -> ndarray:
            values = self.rows[part].ravel()
            flags = np.empty(len(values), bool)
            flag_outside(values, low, high, flags)
            return np.flatnonzero(flags) // self.width + part.start

        found = np.concatenate(thread_map(find, self.chunks()))
        return found[np.diff(found, prepend=-1) > 0]

    def sample(self, size: int) -> "Points":
        """About `size` points that stand for all, with the outermost and the heaviest kept whole.

        Those can decide where a centre goes, however few they are. Counted colours all stay.
        """
        if len(self) <= 2 * size or self.codes is not None:
            return self
        drawn = spread_over(len(self), size)
        whole = self._outermost(spread_over(len(self), max(size // 16, 128)), size // 2)
        if self.weights is not None:
            whole = np.union1d(whole, np.flatnonzero(self.weights > 2 * self.total / size))
        drawn = drawn[~np.isin(drawn, whole, assume_unique=True)]
        chosen = np.concatenate([drawn, whole])
        weights = np.ones(len(chosen)) if self.weights is None else self.weights[chosen]
        others = (
            len(self) - len(whole) if self.weights is None else np.delete(self.weights, whole).sum()
        )
        weights[: len(drawn)] *= others / weights[: len(drawn)].sum()
        return Points(self.rows.take(chosen, axis=0), weights)

    def _outermost(self, typical: ndarray, most: int) -> ndarray:
        """The numbers of at most so many points that lie well beyond the `typical` ones."""
        tails = np.sort(self.rows.take(typical, axis=0), axis=0)
        end = min(1 + int(RARE * len(tails)), (len(tails) - 1) // 2)
        low, high = tails[end].astype(float), tails[-1 - end].astype(float)
        margin = MARGIN * (high - low).max()
        found = self.outside(low - margin, high + margin)
        if len(found) <= most:
            return found
        rows = self.rows.take(found, axis=0)
        beyond = np.maximum(low - rows, rows - high).max(axis=1)
        return found[np.argsort(-beyond, kind="stable")[:most]]


def spread_over(count: int, size: int) -> ndarray:
    """At most `size` numbers below `count`: one from each stretch, never in step with a pattern."""
    if count <= size:
        return np.arange(count)
    stride = count / size
    steps = np.arange(size, dtype=float)
    scrambled = steps * steps * GOLDEN_RATIO
    offsets = (scrambled - np.floor(scrambled)) * (stride - 1)
    return np.minimum(np.ceil(steps * stride + offsets), count - 1).astype(np.int64)


def for_kernels(array: ndarray) -> ndarray:
    """Of one layout, read-only and of few types, since numba compiles again for each."""
    view = np.ascontiguousarray(array, _kernel_type(array.dtype)).view()
    view.setflags(write=False)
    return view


@cache
def _kernel_type(dtype: np.dtype) -> type[np.number]:
    return next((each for each in KERNEL_TYPES if np.can_cast(dtype, each)), np.float64)
