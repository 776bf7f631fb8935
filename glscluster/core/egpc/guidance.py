"""GLS for the enhanced GPC: each stone (centre), not each coordinate, takes a branch."""

import math

import numpy as np
from numpy import ndarray

from glscluster.core.local_search import improve
from glscluster.core.problem import problem_of
from glscluster.optimizers.gls import Guidance
from glscluster.optimizers.kernels import match_stones, nearest_gaps
from glscluster.optimizers.search import Population, Search

NUDGE = 0.26  # The size of an exploiting step, in gaps between neighbouring stones.
# Under MSE a candidate is shaken k / 2 times, within these limits, and then settles.
MIN_SHAKES = 3
MAX_SHAKES = 60
SETTLING_STEPS = 3


class StoneGuidance(Guidance):
    """Candidates start from their own member: copies of the best would end the search early."""

    def spread(self, search: Search, memory: ndarray) -> ndarray:
        """Return the published V, with the gap to the next stone in place of the box's width."""
        problem = problem_of(search)
        offsets = _matched_to_best(search, memory) - problem.centres(search.best)
        deviations = np.sqrt(np.einsum("msc,msc->s", offsets, offsets) / len(memory))
        return (200 * deviations / _gaps_in_best(search)).repeat(problem.cloud.width)

    def exploit(self, search: Search, members: ndarray, dispersion: ndarray) -> ndarray:
        """Nudge each member's stones, the further the more the workers disagree about them."""
        width = problem_of(search).cloud.width
        reach = (NUDGE / math.sqrt(width) * _gaps_in_best(search)).repeat(width)
        steps = search.rng.normal(size=members.shape) * search.rng.random((len(members), 1))
        matched = _matched_to_best(search, members).reshape(members.shape)
        return matched + reach * np.minimum(dispersion / 100, 1) * steps

    def explore(self, search: Search, members: ndarray) -> ndarray:
        """Move about one of each member's stones far away."""
        problem = problem_of(search)
        stones = _matched_to_best(search, members)
        is_moved = search.rng.random(stones.shape[:2]) < 1 / problem.k
        stones[is_moved] = problem.far_places(search.rng, int(np.count_nonzero(is_moved)))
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
    nearest_gaps(stones, search.width, gaps)
    return gaps
