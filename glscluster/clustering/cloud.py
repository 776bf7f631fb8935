"""Weighted points in the space where distances are taken, laid out for the kernels."""

import math
from functools import cached_property

import numpy as np
from numpy import ndarray

from glscluster.kernels import cells, nearest


class Cloud:
    """Exact colours, or cells of them that each carry their own variance."""

    def __init__(
        self,
        points: ndarray,
        weights: ndarray,
        *,
        codes: ndarray | None = None,
        variances: ndarray | None = None,
    ) -> None:
        self.points = np.ascontiguousarray(points, np.float32)  # (3, n)
        self.weights = weights
        self.codes = codes
        self.variances = variances
        self._summaries: dict[tuple[int, bool], Cloud] = {}
        count = math.ceil(len(weights) / nearest.BLOCK)
        self.blocks = np.empty((count, 3, nearest.BLOCK), np.float32)
        self.boxes = np.empty((count, 6), np.float32)
        nearest.into_blocks(self.points, self.blocks, self.boxes)

    def __len__(self) -> int:
        return len(self.weights)

    def cells(self, wanted: int, *, by_size: bool = False) -> "Cloud":
        """A summary in at most `wanted` points, finest where most of the error lies."""
        if self.codes is None or len(self) <= wanted:
            return self
        if (wanted, by_size) not in self._summaries:
            rows = cells.cut_cells(self.codes, self.points, self.weights, wanted, by_size)
            summary = Cloud(rows[:3], rows[cells.WEIGHT], variances=rows[cells.SQUARES])
            self._summaries[wanted, by_size] = summary
        return self._summaries[wanted, by_size]

    def nearest(self, centres: ndarray) -> tuple[ndarray, ndarray]:
        """Each point's nearest centre, and its squared distance from it."""
        shape = (len(self.blocks), nearest.BLOCK)
        labels, squared = np.empty(shape, np.int32), np.empty(shape, np.float32)
        nearest.assign(
            self.blocks, self.boxes, np.array(centres, float, order="C"), labels, squared
        )
        return labels.ravel()[: len(self)], squared.ravel()[: len(self)]

    def tally(self, population: ndarray) -> ndarray:
        return nearest.tally_population(
            self.blocks, self.boxes, self._light_weights, self._block_variances, population
        )

    def seed(self, k: int, rng: np.random.Generator) -> ndarray:
        """Greedy k-means++, with as many draws for each centre as scikit-learn makes."""
        draws = rng.random((k, 2 + int(math.log(k))))
        return nearest.seed_centres(self.blocks, self.boxes, self._light_weights, draws)

    @cached_property
    def block_weights(self) -> ndarray:
        return self._padded(self.weights, np.float64)

    @cached_property
    def _light_weights(self) -> ndarray:
        return self._padded(self.weights / self.weights.max(), np.float32)

    @cached_property
    def _block_variances(self) -> ndarray:
        return self._padded(0 if self.variances is None else self.variances, np.float32)

    def _padded(self, values: ndarray | float, dtype: type[np.floating]) -> ndarray:
        padded = np.empty((len(self.blocks), nearest.BLOCK), dtype)
        flat = padded.ravel()
        flat[: len(self)], flat[len(self) :] = values, 0
        return padded
