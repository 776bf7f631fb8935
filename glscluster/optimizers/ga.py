"""A real-coded genetic algorithm: blend crossover, Gaussian mutation and an elitist pool."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy import ndarray

from glscluster.optimizers.search import Population, Search, parameter


@dataclass(frozen=True)
class GeneticAlgorithm:
    """Each generation's children and mutants compete with their parents."""

    crossover: float = parameter(0.7, 0, 1)  # The share of children; the rest are mutants.
    overreach: float = parameter(0.4, 0, 10)  # How far a blend may lie beyond either parent.
    tournament: int = parameter(3, 1, 1000)  # The entrants from which a parent is chosen.
    mutation_rate: float = parameter(0.1, 0, 1)  # The share of a mutant's coordinates that move.
    mutation_step: float = parameter(0.1, 0, 10)  # Their deviation, over the box's width.

    def generations(self, search: Search, population: Population) -> Iterator[None]:
        """Breed as many offspring as there are members, and keep the best of all."""
        while True:
            children = round(self.crossover * len(population))
            offspring = [
                self._children(search.rng, population, children),
                self._mutants(search, population, len(population) - children),
            ]
            population.pool(search.evaluate(np.concatenate(offspring)))
            yield

    def _children(self, rng: np.random.Generator, population: Population, count: int) -> ndarray:
        """Return `count` blends of two parents, each the winner of a tournament."""
        entrants = rng.integers(len(population), size=(2 * count, self.tournament))
        winners = entrants[np.arange(2 * count), population.scores[entrants].argmin(axis=1)]
        mothers, fathers = np.split(population.positions[winners], 2)
        blend = rng.uniform(-self.overreach, 1 + self.overreach, mothers.shape)
        return blend * mothers + (1 - blend) * fathers

    def _mutants(self, search: Search, population: Population, count: int) -> ndarray:
        """Return `count` random members, with some coordinates moved by Gaussian steps."""
        rng = search.rng
        originals = population.positions[rng.integers(len(population), size=count)]
        moved = math.ceil(round(self.mutation_rate * originals.shape[1], 9))
        chosen = rng.random(originals.shape).argsort(axis=1) < moved
        return originals + chosen * rng.normal(0, self.mutation_step * search.width, chosen.shape)
