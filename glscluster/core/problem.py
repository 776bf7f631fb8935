"""Placing k centres, posed as a problem for any optimiser: a position is k points end to end."""

from functools import cached_property

import numpy as np
from numpy import ndarray

from glscluster.core.cloud import Cloud
from glscluster.core.kernels.terms import SQUARES, WEIGHT, measure_terms
from glscluster.measures.formulas import CF1_WEIGHTS, OBJECTIVES, Terms, Weights

# Scores from here up count empty clusters first, and the measure second.
PENALTY = 1e30


class CentreProblem:
    def __init__(
        self,
        cloud: Cloud,
        k: int,
        box: ndarray,
        objective: str = "mse",
        cf1_weights: Weights = CF1_WEIGHTS,
    ) -> None:
        self.cloud, self.k, self.objective, self.cf1_weights = cloud, k, objective, cf1_weights
        corners = box[:, None].repeat(k, axis=1).reshape(2, -1)
        corners.flags.writeable = False
        self.lower, self.upper = corners

    @property
    def has_minima_at_means(self) -> bool:
        """Whether Lloyd's steps help. The other objectives have their minima off the means."""
        return self.objective == "mse"

    def centres(self, positions: ndarray) -> ndarray:
        return positions.reshape(*positions.shape[:-1], self.k, self.cloud.width)

    def far_places(self, rng: np.random.Generator, *shape: int) -> ndarray:
        """Points drawn from the cloud, for centres that are moved far.

        Except under MSE, these are pushed outwards by up to their distance from the middle: the
        objectives that reward separation have their minima around the rim of the points.
        """
        places = self.cloud.rows[(rng.random(shape) * len(self.cloud)).astype(int)]
        if self.has_minima_at_means:
            return places
        return places + (places - self._middle) * rng.random((*shape, 1))

    def score(self, positions: ndarray) -> ndarray:
        population, pinned = self.centres(positions), self.cloud.pinned
        if len(pinned):
            population = np.hstack([population, np.tile(pinned, (len(population), 1, 1))])
        tallies = self.cloud.tally(population)
        if self.has_minima_at_means:
            totals = tallies.sum(axis=1)
            return totals[:, SQUARES] / totals[:, WEIGHT]
        terms = terms_of(population, tallies)
        values = OBJECTIVES[self.objective](terms, self.cf1_weights)
        if not np.count_nonzero(terms.empty):
            return values
        tie_break = np.fmin(np.arctan(np.arcsinh(values)) / np.pi + 0.5, 1.0)
        return np.where(terms.empty > 0, PENALTY * (terms.empty + tie_break), values)

    @cached_property
    def _middle(self) -> ndarray:
        return self.cloud.rows.mean(axis=0)


def terms_of(population: ndarray, tallies: ndarray) -> Terms:
    terms = np.empty((len(Terms._fields), len(population)))
    measure_terms(np.ascontiguousarray(population), tallies, np.empty(population.shape[1]), terms)
    return Terms(*terms)
