"""The Guided Learning Strategy (Jia and Lu, 2024): an optimiser that steers another."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy import ndarray

from glscluster.optimizers.search import Optimizer, Population, Search, Steering, parameter

FULL_DISPERSION = 200  # V for a standard deviation as large as the box is wide.


class Guidance:
    """How GLS measures dispersion and answers it. These are the published rules, for any box."""

    def dispersion(self, search: Search, memory: ndarray) -> ndarray:
        """Return the dispersion V of the remembered positions, for each coordinate."""
        return memory.std(axis=0, ddof=1) * FULL_DISPERSION / search.width

    def exploit(self, search: Search, members: ndarray, dispersion: ndarray) -> ndarray:
        """Return a candidate for each member: a Cauchy step of scale W / V from the best."""
        cauchy = np.tan(np.pi * (search.rng.random(members.shape) - 0.5))
        leaps = search.best + cauchy * search.width / np.maximum(dispersion, 1e-100)
        is_inside = leaps == search.clip(leaps)
        return np.where(is_inside, leaps, search.uniform(len(members)))

    def explore(self, search: Search, members: ndarray) -> ndarray:
        """Return a candidate for each member, drawn uniformly from the box."""
        return search.uniform(len(members))

    def evaluate(self, search: Search, candidates: ndarray) -> Population:
        """Score the candidates."""
        return search.evaluate(candidates)

    def candidate_cost(self, search: Search) -> int:
        """Return the evaluations that one candidate needs."""
        return 1


@dataclass(frozen=True, eq=False, repr=False)
class GLS:
    """Runs a host optimiser, and offers it new candidates whenever the memory is full."""

    host: Optimizer
    guidance: Guidance
    reserve: bool = True  # Whether the host is asked to leave the budget for one round.
    alpha: float = parameter(30.0, 0, 1000)  # The published threshold of dispersion.
    memory: int = parameter(5, 2, 1_000_000)  # C_max, in populations.

    def generations(self, search: Search, population: Population) -> Iterator[None]:
        """Run the host's generations, with a round of guidance between some of them."""
        search.memory = [population.positions.copy()]
        if self.reserve:  # A local search could spend a small budget in its first generation.
            round_cost = len(population) * self.guidance.candidate_cost(search)
            search.reserved = min(round_cost, search.remaining // 2)
        for _ in self.host.generations(search, population):
            remembered = sum(map(len, search.memory))
            if search.remaining and remembered >= self.memory * len(population):
                search.reserved = 0
                self._steer(search, population, np.concatenate(search.memory))
                search.memory = []
            yield

    def _steer(self, search: Search, population: Population, memory: ndarray) -> None:
        """Exploit where the memory is dispersed, explore elsewhere, and keep what is better."""
        dispersion = self.guidance.dispersion(search, memory)
        is_dispersed = dispersion > self.alpha
        candidates = np.where(
            is_dispersed,
            self.guidance.exploit(search, population.positions, dispersion),
            self.guidance.explore(search, population.positions),
        )
        exploited = int(np.count_nonzero(is_dispersed))
        explored = len(dispersion) - exploited
        mean_dispersion = float(dispersion.sum()) / len(dispersion)
        search.steering.append(Steering(search.spent, mean_dispersion, exploited, explored))
        rivals = self.guidance.evaluate(search, candidates)
        population.replace(rivals.scores < population.scores, rivals)
