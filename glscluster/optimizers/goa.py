"""The grasshopper optimisation algorithm (Saremi, Mirjalili and Lewis, 2017)."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy import ndarray

from glscluster.optimizers.operators import squared_gaps
from glscluster.optimizers.search import Population, Search, parameter


@dataclass(frozen=True)
class Grasshoppers:
    """Members attract and repel each other around the best position, less and less."""

    # The coefficient c falls linearly between these as the budget is spent.
    c_max: float = parameter(1.0, 0, 100)
    c_min: float = parameter(0.00004, 0, 100)
    # s(r) = attraction * exp(-r / length_scale) - exp(-r)
    attraction: float = parameter(0.5, 0, 100)
    length_scale: float = parameter(1.5, 0.01, 100)

    def generations(self, search: Search, population: Population) -> Iterator[None]:
        """Move every member, for better or worse, by the social forces on it."""
        while True:
            c = self.c_max + (self.c_min - self.c_max) * search.progress
            forces = self.social_forces(population.positions)
            swarm = search.evaluate(search.best + c * c * search.width / 2 * forces)
            population.positions = swarm.positions
            population.scores = swarm.scores
            yield

    def social_forces(self, positions: ndarray) -> ndarray:
        """Return, for each i, the sum over j of s(r_ij) (x_j - x_i) / dist_ij."""
        distances = np.sqrt(squared_gaps(positions))
        r = 2 + distances - 2 * np.floor(distances / 2)  # `%` takes several times as long.
        strength = self.attraction * np.exp(-r / self.length_scale) - np.exp(-r)
        pulls = strength / np.where(distances > 1e-9, distances, np.inf)
        return np.einsum("ij,jd->id", pulls, positions) - pulls.sum(axis=1)[:, None] * positions
