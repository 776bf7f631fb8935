"""A GPC that knows that its stones are cluster centres."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy import ndarray

from glscluster.core.egpc.local_search import improve, problem_of
from glscluster.optimizers.gpc import Ramp
from glscluster.optimizers.kernels import find_leaders, match_stones
from glscluster.optimizers.parameters import parameter
from glscluster.optimizers.sampling import crossover_mask, others, squared_gaps
from glscluster.optimizers.search import Population, Search

FULL_SPEED = (1.0, 0.0)  # The ramp's draws for its longest travel.
# Of the longest, for all workers together. Shorter generations would spend their time in Python.
LEAST_HAULS = 0.9
MOST_HAULED = 112  # With more stones, longer generations would leave GLS too few turns.
LEAST_STRIDE, PULL = 0.45, 0.6


@dataclass(frozen=True)
class EnhancedGPC(Ramp):
    """The population shrinks, worst workers first, as the budget runs down."""

    hauls: float = parameter(2.5, 0, 1000)  # Swaps a generation for each stone, at full travel.
    scattered: float = parameter(0.7, 0, 1)  # Off MSE: the share of workers that start far out.
    neighbours: int = parameter(8, 1, 1000)
    far_moves: float = parameter(0.2, 0, 1)

    def generations(self, search: Search, population: Population) -> Iterator[None]:
        size, at_means = len(population), problem_of(search).has_minima_at_means
        if not at_means:
            self._scatter(search, population)
        last = min(size, 2 if at_means else 6)
        while True:
            population.keep_best(round(size + (last - size) * search.progress))
            if at_means:
                self._swap(search, population)
            else:
                self._push(search, population)
            yield

    def _travel_shares(self, draws: Any) -> tuple[Any, Any]:
        """The ramp's d and x as shares of their greatest values."""
        (d, x), (greatest_d, greatest_x) = self.travel(draws), self._longest_travel
        return d / greatest_d, x / greatest_x

    @cached_property
    def _longest_travel(self) -> tuple[float, float]:
        return self.travel(FULL_SPEED)

    def _swap(self, search: Search, population: Population) -> None:
        """Under MSE: take stones from the best worker, search by swaps, and pool."""
        problem, rng = problem_of(search), search.rng
        workers = problem.centres(population.positions.copy())
        for stones in workers[1:]:
            if rng.random() < self.substitution:
                stones[:] = _across_a_plane(rng, stones, workers[0])
        displacement = min(self._travel_shares(rng.random(2).tolist())[0], 1)
        least = LEAST_HAULS / max(len(workers), 2)
        length = least + (1 - least) * displacement
        swaps = math.ceil(self.hauls * min(problem.k, MOST_HAULED) * length)
        population.pool(improve(search, workers.reshape(len(workers), -1), swaps=swaps))

    def _scatter(self, search: Search, population: Population) -> None:
        problem, size = problem_of(search), len(population)
        count = int(self.scattered * size)
        places = problem.far_places(search.rng, count, problem.k)
        sent = search.evaluate(places.reshape(count, len(search.width)))
        population.keep_best(size)
        population.positions[size - count :] = sent.positions
        population.scores[size - count :] = sent.scores

    def _push(self, search: Search, population: Population) -> None:
        """Under the other objectives: the additive move q = (p + d) + x e.

        d leads to the best of a worker's neighbours, so that several valleys are worked at once.
        e is the difference between two workers, so the step shrinks as they gather.
        """
        problem, rng, size = problem_of(search), search.rng, len(population)
        workers = problem.centres(population.positions.copy())
        match_stones(workers, workers[0].copy())
        leaders = np.empty(size, np.int64)
        find_leaders(squared_gaps(workers.reshape(size, -1)), self.neighbours, leaders)
        one, other = workers[others(rng, size, 2)]
        strides = LEAST_STRIDE + (1 - LEAST_STRIDE) * self._travel_shares(rng.random((2, size)))[1]
        substituted = crossover_mask(rng, size, problem.k, self.substitution)
        moves = PULL * (workers[leaders] - workers) + one - other
        trials = workers + (strides[:, None] * substituted)[..., None] * moves

        (far,) = (rng.random(size) < self.far_moves * (1 - search.progress)).nonzero()
        if len(far):
            trials[far] = workers[far]
            moved = (rng.random(len(far)) * problem.k).astype(int)
            trials[far, moved] = problem.far_places(rng, len(far))

        rivals = search.evaluate(trials.reshape(size, -1))
        population.replace(rivals.scores <= population.scores, rivals)


def _across_a_plane(rng: np.random.Generator, own: ndarray, best: ndarray) -> ndarray:
    """A worker's own stones on one side of a random plane, and the best worker's on the other."""
    normal, cut = rng.normal(size=own.shape[1]), rng.integers(len(own))
    return np.concatenate(
        [own[np.argsort(own @ normal)[:cut]], best[np.argsort(best @ normal)[cut:]]]
    )
