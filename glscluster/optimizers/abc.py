"""The artificial bee colony (Karaboga, 2005)."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy import ndarray

from glscluster.optimizers.search import Population, Search, parameter


@dataclass(frozen=True)
class BeeColony:
    """The better half of the start are food sources, which bees change a coordinate at a time."""

    limit: int = parameter(100, 1, 1_000_000_000)  # Failures before a source is abandoned.

    def generations(self, search: Search, population: Population) -> Iterator[None]:
        """Run the employed bees, the onlookers and at most one scout, once a generation."""
        sources = max(1, len(population) // 2)
        population.keep_best(sources)
        failures = np.zeros(sources, int)
        while True:
            _forage(search, population, np.arange(sources), failures)

            fitness = np.maximum(1 / (1 + population.scores), np.finfo(float).tiny)
            onlookers = search.rng.multinomial(sources, fitness / fitness.sum())
            # Onlookers at one source take turns, so that each builds on what the last one found.
            for turn in range(onlookers.max()):
                _forage(search, population, np.flatnonzero(onlookers > turn), failures)

            stalest = failures.argmax()
            if failures[stalest] >= self.limit:
                scout = search.evaluate(search.uniform(1))
                population.replace(np.arange(sources) == stalest, scout)
                failures[stalest] = 0
            yield


def _forage(search: Search, population: Population, visited: ndarray, failures: ndarray) -> None:
    """Change one coordinate of each visited source, and keep the change if it is better."""
    rng = search.rng
    sources, length = population.positions.shape
    partners = (visited + rng.integers(1, max(sources, 2), len(visited))) % sources
    changed = rng.integers(length, size=len(visited))
    gaps = population.positions[visited, changed] - population.positions[partners, changed]
    moved = population.positions[visited]
    moved[np.arange(len(visited)), changed] += rng.uniform(-1, 1, len(visited)) * gaps
    trials = search.evaluate(moved)
    better = trials.scores < population.scores[visited]
    population.positions[visited[better]] = trials.positions[better]
    population.scores[visited[better]] = trials.scores[better]
    failures[visited] = np.where(better, 0, failures[visited] + 1)
