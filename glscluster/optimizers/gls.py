"""The Guided Learning Strategy (Jia and Lu, 2024): an optimiser that steers another."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy import ndarray

from glscluster.optimizers.parameters import parameter
from glscluster.optimizers.search import Optimizer, Population, Search, Steering


class Guidance:
    """How to measure dispersion and answer it. These are the published rules, for any box."""

    def spread(self, search: Search, memory: ndarray) -> ndarray:
        """V for each coordinate."""
        return memory.std(axis=0, ddof=1) * 200 / search.width

    def exploit(self, search: Search, members: ndarray, dispersion: ndarray) -> ndarray:
        """A Cauchy step of scale W / V from the best position."""
        cauchy = np.tan(np.pi * (search.rng.random(members.shape) - 0.5))
        leaps = search.best + cauchy * search.width / np.maximum(dispersion, 1e-100)
        return np.where(leaps == search.clip(leaps), leaps, search.uniform(len(members)))

    def explore(self, search: Search, members: ndarray) -> ndarray:
        return search.uniform(len(members))

    def evaluate(self, search: Search, candidates: ndarray) -> Population:
        return search.evaluate(candidates)


@dataclass(frozen=True)
class GLS:
    host: Optimizer
    guidance: Guidance
    alpha: float = parameter(30.0, 0, 1000)  # The published threshold of dispersion.
    memory: int = parameter(5, 2, 1_000_000)  # C_max, in populations.

    def generations(self, search: Search, population: Population) -> Iterator[None]:
        search.memory = [population.positions.copy()]
        for _ in self.host.generations(search, population):
            if search.remaining and sum(map(len, search.memory)) >= self.memory * len(population):
                self._steer(search, population, np.concatenate(search.memory))
                search.memory = []
            yield

    def _steer(self, search: Search, population: Population, memory: ndarray) -> None:
        dispersion = self.guidance.spread(search, memory)
        dispersed = dispersion > self.alpha
        candidates = np.where(
            dispersed,
            self.guidance.exploit(search, population.positions, dispersion),
            self.guidance.explore(search, population.positions),
        )
        exploited = int(dispersed.sum())
        search.steering.append(
            Steering(search.spent, float(dispersion.mean()), exploited, dispersed.size - exploited)
        )
        rivals = self.guidance.evaluate(search, candidates)
        population.replace(rivals.scores < population.scores, rivals)
