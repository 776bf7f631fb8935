"""Giza Pyramids Construction (Harifi and others, 2021), as in its author's MATLAB code."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy import ndarray

from glscluster.kernels.moves import push_stones, ramp
from glscluster.optimizers.sampling import crossover_mask
from glscluster.optimizers.search import Population, Search
from glscluster.parameters import parameter


@dataclass(frozen=True)
class Ramp:
    """The physics of pushing a stone uphill."""

    gravity: float = parameter(9.8, 0.01, 1000)
    angle: float = parameter(14.0, 0.1, 90)
    min_friction: float = parameter(1.0, 0, 1000)
    max_friction: float = parameter(10.0, 0, 1000)
    substitution: float = parameter(0.5, 0, 1)

    def travel(self, draws: ndarray) -> ndarray:
        """The stones' displacements d and the workers' movements x."""
        return ramp(draws, self.gravity, self.angle, self.min_friction, self.max_friction)


@dataclass(frozen=True)
class GPC(Ramp):
    """The published, multiplicative move: q = (p + d) x e."""

    additive: ClassVar[bool] = False

    def generations(self, search: Search, population: Population) -> Iterator[None]:
        rng = search.rng
        while True:
            workers = population.positions
            size, length = workers.shape
            travel = self.travel(rng.random((2, size)))
            pushed = push_stones(
                workers, travel, rng.random(workers.shape), search.width, self.additive
            )
            substituted = crossover_mask(rng, size, length, self.substitution)
            population.pool(search.evaluate(np.where(substituted, pushed, workers)))
            yield


@dataclass(frozen=True)
class AdditiveGPC(GPC):
    """The author's alternative move: q = (p + d) + x e."""

    additive: ClassVar[bool] = True
