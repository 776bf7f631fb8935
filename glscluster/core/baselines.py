"""The classical methods that the searches are compared with: k-means and fuzzy c-means."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy import ndarray

from glscluster.core.cloud import Cloud
from glscluster.core.local_search import improve
from glscluster.core.problem import problem_of
from glscluster.optimizers.search import Population, Search, parameter

MIN_FUZZY_CELLS = 4000
FUZZY_CELLS_PER_CENTRE = 40


@dataclass(frozen=True)
class KMeans:
    """Conventional k-means, from one start."""

    def fit(self, cloud: Cloud, start: ndarray) -> ndarray:
        """Return the centres that Lloyd's steps reach from `start`."""
        centres, _ = cloud.kmeans(start)
        return centres


@dataclass(frozen=True)
class KMeansRestarts:
    """k-means from one start after another, until the budget is spent.

    Its steps are charged as the enhanced GPC's are, and the run that scores best wins.
    """

    def generations(self, search: Search, population: Population) -> Iterator[None]:
        """Run k-means once a generation: first from the population, then from fresh starts."""
        start = population.positions
        while True:
            population.pool(improve(search, start))
            yield
            start = problem_of(search).starts(1, search.rng)


@dataclass(frozen=True)
class FuzzyCMeans:
    """Bezdek's fuzzy c-means, from one start."""

    m: float = parameter(2.0, 1.1, 10)  # The exponent of the memberships.
    steps: int = parameter(300, 1, 1_000_000)
    tolerance: float = parameter(1e-4, 0, 1)  # A step's longest move, as a share of the range.

    def fit(self, cloud: Cloud, start: ndarray) -> ndarray:
        """Return the centres that fuzzy c-means reaches from `start`."""
        min_move = self.tolerance * float(np.ptp(cloud.bounds))
        cells = cloud.cells(max(MIN_FUZZY_CELLS, FUZZY_CELLS_PER_CENTRE * len(start)))
        centres = start
        # Most steps are taken on the cells, and only the last few on the points themselves.
        for points in (cells, cloud):
            for _ in range(self.steps):
                previous = centres
                centres = points.fuzzy_step(previous, self.m)
                if np.abs(centres - previous).max() <= min_move:
                    break
        return centres
