"""Placing k centres, posed as a problem that any optimiser can minimise."""

from functools import cached_property

import numpy as np
from numpy import ndarray

from glscluster.core.cloud import Cloud
from glscluster.core.kernels.scoring import SQUARES, WEIGHT, measure_terms
from glscluster.measures.formulas import CF1_WEIGHTS, OBJECTIVES, Terms, Weights
from glscluster.optimizers.search import Search

# Scores from here up count empty clusters first, and the measure second.
PENALTY = 1e30


class CentreProblem:
    """Minimise an objective over the positions of k centres among weighted points.

    A position is k centres end to end, each inside `box`, whose two rows are its corners. Any
    centres that the cloud has pinned are scored along with them. `init` is "kmeans++" or "uniform".
    """

    def __init__(
        self,
        cloud: Cloud,
        k: int,
        box: ndarray,
        objective: str = "mse",
        cf1_weights: Weights = CF1_WEIGHTS,
        init: str = "kmeans++",
    ) -> None:
        self.cloud = cloud
        self.k = k
        self.objective = objective
        self.cf1_weights = cf1_weights
        self.init = init
        # Whether Lloyd's steps help. The other objectives have their minima off the means.
        self.has_minima_at_means = objective == "mse"
        corners = box[:, None].repeat(k, axis=1).reshape(2, -1)
        corners.flags.writeable = False
        self.lower = corners[0]
        self.upper = corners[1]

    def centres(self, positions: ndarray) -> ndarray:
        """Return a view of one position, or of rows of them, with a row for each centre."""
        return positions.reshape(*positions.shape[:-1], self.k, self.cloud.width)

    def starts(self, count: int, rng: np.random.Generator) -> ndarray:
        """Return `count` positions to start from, drawn as `init` says."""
        if self.init == "uniform":
            return rng.uniform(self.lower, self.upper, (count, len(self.lower)))
        return self.cloud.seeds(count, self.k, rng).reshape(count, len(self.lower))

    def distant_points(self, rng: np.random.Generator, *shape: int) -> ndarray:
        """Return an array of this shape of random points, for centres that are moved far.

        Except under MSE, these are pushed outwards by up to their distance from the middle: the
        objectives that reward separation have their minima around the rim of the points.
        """
        places = self.cloud.rows[(rng.random(shape) * len(self.cloud)).astype(int)]
        if self.has_minima_at_means:
            return places
        return places + (places - self._middle) * rng.random((*shape, 1))

    def score(self, positions: ndarray) -> ndarray:
        """Return each row's objective. Except under MSE, an empty cluster costs `PENALTY`."""
        population = self.centres(positions)
        if len(self.cloud.pinned):
            pinned = np.tile(self.cloud.pinned, (len(population), 1, 1))
            population = np.hstack([population, pinned])
        tallies = self.cloud.tally(population)
        if self.has_minima_at_means:
            totals = tallies.sum(axis=1)
            return totals[:, SQUARES] / totals[:, WEIGHT]
        terms = terms_of(population, tallies)
        values = OBJECTIVES[self.objective](terms, self.cf1_weights)
        if not np.count_nonzero(terms.empty):
            return values
        # The measure, squeezed to between 0 and 1, ranks positions with equally many empty.
        tie_break = np.fmin(np.arctan(np.arcsinh(values)) / np.pi + 0.5, 1.0)
        return np.where(terms.empty > 0, PENALTY * (terms.empty + tie_break), values)

    @cached_property
    def _middle(self) -> ndarray:
        return self.cloud.rows.mean(axis=0)


def problem_of(search: Search) -> CentreProblem:
    """Return the search's problem, for an optimiser that works only on cluster centres."""
    assert isinstance(search.problem, CentreProblem)
    return search.problem


def terms_of(population: ndarray, tallies: ndarray) -> Terms:
    """Return the terms of the measures, such as d_max, for each set of centres in `population`.

    `tallies` holds each of their clusters' weight, summed distances and summed squares.
    """
    terms = np.empty((len(Terms._fields), len(population)))
    radii = np.empty(population.shape[1])
    measure_terms(np.ascontiguousarray(population), tallies, radii, terms)
    return Terms(*terms)
