"""The enhanced GPC: a worker is k stones, and the search knows that they are cluster centres."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy import ndarray

from glscluster.clustering.problem import problem_of
from glscluster.clustering.shifts import work_shift
from glscluster.kernels.moves import follow_neighbours, match_stones
from glscluster.optimizers.gpc import Ramp
from glscluster.optimizers.sampling import crossover_mask, others
from glscluster.optimizers.search import Population, Search
from glscluster.parameters import parameter

FULL_SPEED = np.array([[1.0], [0.0]])  # The ramp's draws for its longest travel.
LEAST_STRIDE, PULL = 0.45, 0.6


@dataclass(frozen=True)
class EnhancedGPC(Ramp):
    """Workers are laid off, worst first, as the budget runs down."""

    hauls: float = parameter(2.5, 0, 1000)  # For each stone, in a shift at full displacement.
    scattered: float = parameter(0.7, 0, 1)  # The share of workers sent far when none can settle.
    neighbours: int = parameter(8, 1, 1000)
    far_moves: float = parameter(0.2, 0, 1)

    def generations(self, search: Search, population: Population) -> Iterator[None]:
        size, settles = len(population), problem_of(search).settles
        if not settles:
            self._scatter(search, population)
        last = min(size, 2 if settles else 6)
        while True:
            population.keep_best(round(size + (last - size) * search.progress))
            if settles:
                self._haul(search, population)
            else:
                self._push(search, population)
            yield

    def _effort(self, rng: np.random.Generator, count: int) -> ndarray:
        """The ramp's d and x as shares of their greatest values."""
        return self.travel(rng.random((2, count))) / self.travel(FULL_SPEED)

    def _haul(self, search: Search, population: Population) -> None:
        """Under MSE: substitute, haul and settle; then pool."""
        problem, rng = problem_of(search), search.rng
        workers = problem.stones(population.positions.copy())
        for stones in workers[1:]:
            if rng.random() < self.substitution:
                stones[:] = _across_a_plane(rng, stones, workers[0])
        displacement = min(self._effort(rng, 1)[0, 0], 1)
        hauls = 3 + int(self.hauls * problem.k * displacement)
        population.pool(work_shift(search, workers.reshape(len(workers), -1), hauls=hauls))

    def _scatter(self, search: Search, population: Population) -> None:
        problem, size = problem_of(search), len(population)
        count = int(self.scattered * size)
        places = problem.far_places(search.rng, count, problem.k)
        sent = search.evaluate(places.reshape(count, 3 * problem.k))
        population.keep_best(size)
        population.positions[size - count :] = sent.positions
        population.scores[size - count :] = sent.scores

    def _push(self, search: Search, population: Population) -> None:
        """Under the other objectives: the additive move q = (p + d) + x e.

        d leads to the best of a worker's neighbours, so that several valleys are worked at once.
        e is the difference between two workers, so the step shrinks as they gather.
        """
        problem, rng, size = problem_of(search), search.rng, len(population)
        workers = problem.stones(population.positions)
        workers = match_stones(workers, workers[0])
        strides = LEAST_STRIDE + (1 - LEAST_STRIDE) * self._effort(rng, size)[1]
        pushed = follow_neighbours(
            workers.reshape(size, -1), self.neighbours, others(rng, size, 2), strides, PULL
        )
        substituted = crossover_mask(rng, size, problem.k, self.substitution)
        trials = np.where(substituted[..., None], problem.stones(pushed), workers)

        (hauling,) = (rng.random(size) < self.far_moves * (1 - search.progress)).nonzero()
        if len(hauling):
            trials[hauling] = workers[hauling]
            lifted = (rng.random(len(hauling)) * problem.k).astype(int)
            trials[hauling, lifted] = problem.far_places(rng, len(hauling))

        rivals = search.evaluate(trials.reshape(size, -1))
        population.replace(rivals.scores <= population.scores, rivals)


def _across_a_plane(rng: np.random.Generator, own: ndarray, best: ndarray) -> ndarray:
    """A worker's own stones on one side of a random plane, and the best worker's on the other."""
    normal, cut = rng.normal(size=3), rng.integers(len(own))
    return np.concatenate(
        [own[np.argsort(own @ normal)[:cut]], best[np.argsort(best @ normal)[cut:]]]
    )
