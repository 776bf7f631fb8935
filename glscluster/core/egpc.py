"""The enhanced GPC, which knows that it places cluster centres, and the rules of GLS for it.

In GPC's words a *worker* is one candidate answer, and its *stones* are its k centres.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy import ndarray

from glscluster.core.local_search import improve
from glscluster.core.problem import problem_of
from glscluster.optimizers.gls import FULL_DISPERSION, Guidance
from glscluster.optimizers.gpc import Ramp
from glscluster.optimizers.kernels import find_leaders, match_stones, nearest_gaps
from glscluster.optimizers.operators import crossover_mask, others, squared_gaps
from glscluster.optimizers.search import Population, Search, parameter

# Under MSE:
FINAL_WORKERS_MSE = 2  # The population shrinks to this size.
# The fewest swaps of all workers together, as a share of the most that one tries. Shorter
# generations would spend their time in Python.
MIN_SWAP_SHARE = 0.9
MAX_SWAP_CENTRES = 112  # With more, longer generations would leave GLS too few rounds.

# Under the other objectives:
FINAL_WORKERS = 6
MIN_STRIDE = 0.45  # As a share of the full move.
LEADER_PULL = 0.6  # The share of the way to its leader that a worker's move includes.

# For GLS:
NUDGE = 0.26  # The size of an exploiting step, in gaps between neighbouring stones.
NUDGED_DISPERSION = 100  # From this V up, the step has its full size.
# Under MSE a candidate is shaken k / 2 times, within these limits, and then settles.
MIN_SHAKES = 3
MAX_SHAKES = 60
SETTLING_STEPS = 3


@dataclass(frozen=True, eq=False, repr=False)
class EnhancedGPC(Ramp):
    """Searches by swaps under MSE, and by GPC's additive move under the other objectives.

    The population shrinks, worst workers first, as the budget runs down.
    """

    hauls: float = parameter(2.5, 0, 1000)  # Swaps a generation for each stone, at full travel.
    # These three act only under the other objectives:
    scattered: float = parameter(0.7, 0, 1)  # The share of workers that start far out.
    neighbours: int = parameter(8, 1, 1000)  # A worker follows the best of this many nearest.
    far_moves: float = parameter(0.2, 0, 1)  # The share that move one stone far, at the start.

    def generations(self, search: Search, population: Population) -> Iterator[None]:
        """Improve the workers in place, yielding after each generation."""
        size = len(population)
        if problem_of(search).has_minima_at_means:
            final_size = min(size, FINAL_WORKERS_MSE)
            generation = self._swap
        else:
            self._scatter(search, population)
            final_size = min(size, FINAL_WORKERS)
            generation = self._push
        while True:
            population.keep_best(round(size + (final_size - size) * search.progress))
            generation(search, population)
            yield

    def _swap(self, search: Search, population: Population) -> None:
        """Let workers copy stones from the best one and search by swaps; then keep the best."""
        problem = problem_of(search)
        rng = search.rng
        workers = problem.centres(population.positions.copy())
        for stones in workers[1:]:
            if rng.random() < self.substitution:
                stones[:] = _plane_crossover(rng, stones, workers[0])
        # GPC's displacement sets how many swaps are tried.
        displacement, _ = self._travel_shares(*rng.random(2).tolist())
        min_share = MIN_SWAP_SHARE / max(len(workers), 2)
        share = min_share + (1 - min_share) * min(displacement, 1)
        swaps = math.ceil(self.hauls * min(problem.k, MAX_SWAP_CENTRES) * share)
        population.pool(improve(search, workers.reshape(len(workers), -1), swaps=swaps))

    def _scatter(self, search: Search, population: Population) -> None:
        """Replace the worst workers by ones whose stones lie around the rim of the points."""
        problem = problem_of(search)
        size = len(population)
        count = int(self.scattered * size)
        places = problem.distant_points(search.rng, count, problem.k)
        scattered = search.evaluate(places.reshape(count, len(search.width)))
        population.keep_best(size)
        population.positions[size - count :] = scattered.positions
        population.scores[size - count :] = scattered.scores

    def _push(self, search: Search, population: Population) -> None:
        """Try the additive move q = (p + d) + x e on each worker, and keep it if it is no worse.

        d leads to the best of a worker's neighbours, so that several minima are approached at once.
        e is the difference between two workers, so the step shrinks as they gather.
        """
        problem = problem_of(search)
        rng = search.rng
        size = len(population)
        workers = problem.centres(population.positions.copy())
        match_stones(workers, workers[0].copy())
        leaders = np.empty(size, np.int64)
        find_leaders(squared_gaps(workers.reshape(size, -1)), self.neighbours, leaders)
        one, other = workers[others(rng, size, 2)]
        _, movements = self._travel_shares(*rng.random((2, size)))
        strides = MIN_STRIDE + (1 - MIN_STRIDE) * movements
        substituted = crossover_mask(rng, size, problem.k, self.substitution)
        moves = LEADER_PULL * (workers[leaders] - workers) + one - other
        trials = workers + (strides[:, None] * substituted)[..., None] * moves

        # Some workers, fewer as time goes on, move a single stone far instead.
        (far,) = (rng.random(size) < self.far_moves * (1 - search.progress)).nonzero()
        if len(far):
            trials[far] = workers[far]
            moved = (rng.random(len(far)) * problem.k).astype(int)
            trials[far, moved] = problem.distant_points(rng, len(far))

        rivals = search.evaluate(trials.reshape(size, -1))
        population.replace(rivals.scores <= population.scores, rivals)

    def _travel_shares(self, speed: Any, roughness: Any) -> tuple[Any, Any]:
        """Return GPC's displacement d and movement x, as shares of their greatest values."""
        d, x = self.travel(speed, roughness)
        greatest_d, greatest_x = self.travel(speed=1.0, roughness=0.0)
        return d / greatest_d, x / greatest_x


def _plane_crossover(rng: np.random.Generator, own: ndarray, best: ndarray) -> ndarray:
    """Return a worker's own stones on one side of a random plane, and the best's on the other."""
    normal = rng.normal(size=own.shape[1])
    cut = rng.integers(len(own))
    from_own = (own @ normal).argsort()[:cut]
    from_best = (best @ normal).argsort()[cut:]
    return np.concatenate([own[from_own], best[from_best]])


class StoneGuidance(Guidance):
    """GLS's rules for workers: each stone, not each coordinate, exploits or explores.

    Candidates start from their own member, since copies of the best would end the search early.
    """

    def dispersion(self, search: Search, memory: ndarray) -> ndarray:
        """Return the published V, with the gap to the next stone in place of the box's width."""
        problem = problem_of(search)
        offsets = _matched_to_best(search, memory) - problem.centres(search.best)
        deviations = np.sqrt(np.einsum("msc,msc->s", offsets, offsets) / len(memory))
        return (FULL_DISPERSION * deviations / _gaps_in_best(search)).repeat(problem.cloud.width)

    def exploit(self, search: Search, members: ndarray, dispersion: ndarray) -> ndarray:
        """Nudge each member's stones, the further the more the workers disagree about them."""
        width = problem_of(search).cloud.width
        reach = (NUDGE / math.sqrt(width) * _gaps_in_best(search)).repeat(width)
        steps = search.rng.normal(size=members.shape) * search.rng.random((len(members), 1))
        matched = _matched_to_best(search, members).reshape(members.shape)
        return matched + reach * np.minimum(dispersion / NUDGED_DISPERSION, 1) * steps

    def explore(self, search: Search, members: ndarray) -> ndarray:
        """Move about one of each member's stones far away."""
        problem = problem_of(search)
        stones = _matched_to_best(search, members)
        is_moved = search.rng.random(stones.shape[:2]) < 1 / problem.k
        stones[is_moved] = problem.distant_points(search.rng, int(np.count_nonzero(is_moved)))
        return stones.reshape(members.shape)

    def evaluate(self, search: Search, candidates: ndarray) -> Population:
        """Score the candidates; under MSE, after Lloyd's steps with fading random shakes.

        Those let all the stones shift together, which no single swap can do.
        """
        problem = problem_of(search)
        if problem.has_minima_at_means:
            return improve(search, candidates, shakes=_shake_count(problem.k))
        return search.evaluate(candidates)

    def candidate_cost(self, search: Search) -> int:
        """Return the evaluations needed to shake, settle and score one candidate."""
        problem = problem_of(search)
        if problem.has_minima_at_means:
            return _shake_count(problem.k) + SETTLING_STEPS + 1
        return 1


def _shake_count(k: int) -> int:
    """Return how often a candidate of k stones is shaken before it settles."""
    return min(max(k // 2, MIN_SHAKES), MAX_SHAKES)


def _matched_to_best(search: Search, positions: ndarray) -> ndarray:
    """Return `[worker, stone, axis]`, with each worker's stones in the order of the best one's."""
    problem = problem_of(search)
    workers = problem.centres(positions.copy())
    match_stones(workers, problem.centres(search.best))
    return workers


def _gaps_in_best(search: Search) -> ndarray:
    """Return the distance from each of the best worker's stones to the nearest other."""
    stones = problem_of(search).centres(search.best)
    gaps = np.empty(len(stones))
    nearest_gaps(stones, gaps)
    return np.minimum(gaps, search.width.max() or 1)  # A stone may be alone, and the box a point.
