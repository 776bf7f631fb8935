"""Placing k centres, posed as a problem for any optimiser: a position is k colours end to end."""

import numpy as np
from numpy import ndarray

from glscluster.clustering.cloud import Cloud
from glscluster.kernels.tallies import measure_terms
from glscluster.measures import CF1_WEIGHTS, OBJECTIVES, Terms, Weights
from glscluster.optimizers.search import Search

# Scores from here up count empty clusters first, and the measure second.
PENALTY = 1e30


class CentreProblem:
    def __init__(
        self,
        cloud: Cloud,
        k: int,
        box: ndarray,
        objective: str = "mse",
        weights: Weights = CF1_WEIGHTS,
    ) -> None:
        self.cloud, self.k, self.objective, self.weights = cloud, k, objective, weights
        self.lower, self.upper = np.tile(box, k)
        self._middle = cloud.boxes[:, :3].mean(axis=0)

    @property
    def settles(self) -> bool:
        """Whether Lloyd's steps help. The other objectives have their minima off the means."""
        return self.objective == "mse"

    def stones(self, positions: ndarray) -> ndarray:
        return positions.reshape(*positions.shape[:-1], self.k, 3)

    def far_places(self, rng: np.random.Generator, *shape: int) -> ndarray:
        """Colours drawn from the points, for stones that are hauled far.

        Unless stones settle, these are pushed outwards by up to their distance from the middle:
        the objectives that reward separation have their minima around the rim of the colours.
        """
        places = self.cloud.points.T[(rng.random(shape) * len(self.cloud)).astype(int)]
        if self.settles:
            return places
        return places + (places - self._middle) * rng.random((*shape, 1))

    def score(self, positions: ndarray) -> ndarray:
        population = self.stones(positions)
        terms = Terms(*measure_terms(population, self.cloud.tally(population)))
        values = OBJECTIVES[self.objective](terms, self.weights)
        if self.settles or not terms.empty.any():
            return values
        tie_break = np.fmin(np.arctan(np.arcsinh(values)) / np.pi + 0.5, 1.0)
        return np.where(terms.empty > 0, PENALTY * (terms.empty + tie_break), values)


def problem_of(search: Search) -> CentreProblem:
    assert isinstance(search.problem, CentreProblem)
    return search.problem
