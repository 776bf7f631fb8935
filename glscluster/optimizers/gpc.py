"""Giza Pyramids Construction (Harifi and others, 2021), as in its author's MATLAB code."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy import ndarray

from glscluster.optimizers.operators import crossover_mask
from glscluster.optimizers.search import Population, Search, parameter


@dataclass(frozen=True, eq=False, repr=False)
class Ramp:
    """GPC's parameters, and its physics of a worker who pushes a stone up a ramp."""

    gravity: float = parameter(9.8, 0.01, 1000)
    angle: float = parameter(14.0, 0.1, 90)  # Of the ramp, in degrees.
    min_friction: float = parameter(1.0, 0, 1000)
    max_friction: float = parameter(10.0, 0, 1000)
    substitution: float = parameter(0.5, 0, 1)  # The chance that a trial takes a coordinate of q.

    def travel(self, speed: Any, roughness: Any) -> tuple[Any, Any]:
        """Return the stones' displacements d and the workers' movements x.

        `speed` and `roughness` are uniform numbers from 0 to 1, or arrays of them.
        """
        sine = math.sin(math.radians(self.angle))
        cosine = math.cos(math.radians(self.angle))
        friction = self.min_friction + roughness * (self.max_friction - self.min_friction)
        height = speed**2 / (2 * self.gravity)
        return height / (sine + friction * cosine), height / sine


class GPC(Ramp):
    """The published, multiplicative move: q = (p + d) x e."""

    def push(self, displaced: ndarray, steps: ndarray) -> ndarray:
        """Return q from `displaced`, which is p + d, and `steps`, which is x e."""
        return displaced * steps

    def generations(self, search: Search, population: Population) -> Iterator[None]:
        """Push each worker, substitute some of its coordinates, and keep the best of all."""
        rng = search.rng
        while True:
            workers = population.positions
            size, length = workers.shape
            d, x = self.travel(*rng.random((2, size, 1)))
            e = (rng.random(workers.shape) - 0.5) * search.width
            pushed = self.push(workers + d, x * e)
            substituted = crossover_mask(rng, size, length, self.substitution)
            population.pool(search.evaluate(np.where(substituted, pushed, workers)))
            yield


class AdditiveGPC(GPC):
    """The author's alternative move: q = (p + d) + x e."""

    def push(self, displaced: ndarray, steps: ndarray) -> ndarray:
        """Return q from `displaced`, which is p + d, and `steps`, which is x e."""
        return displaced + steps
