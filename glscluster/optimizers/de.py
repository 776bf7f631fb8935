"""Differential evolution, rand/1/bin."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from glscluster.optimizers.operators import crossover_mask, others
from glscluster.optimizers.search import Population, Search, parameter


@dataclass(frozen=True)
class DifferentialEvolution:
    """A trial mixes its parent with a mutant made from three other members."""

    f: float = parameter(0.8, 0, 2)  # The weight of the difference between two members.
    cr: float = parameter(0.5, 0, 1)  # The chance that a coordinate comes from the mutant.

    def generations(self, search: Search, population: Population) -> Iterator[None]:
        """Give each member a trial, which replaces it if it is no worse."""
        while True:
            parents = population.positions
            size, length = parents.shape
            base, plus, minus = parents[others(search.rng, size, 3)]
            crossed = crossover_mask(search.rng, size, length, self.cr)
            mutants = base + self.f * (plus - minus)
            # Halfway to a crossed bound does better here than clipping, or drawing again.
            clipped = search.clip(mutants)
            mutants = np.where(clipped == mutants, mutants, (clipped + parents) / 2)
            trials = search.evaluate(np.where(crossed, mutants, parents))
            population.replace(trials.scores <= population.scores, trials)
            yield
