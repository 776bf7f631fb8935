"""GLS for workers made of stones: each stone, not each coordinate, takes a branch."""

import math

import numpy as np
from numpy import ndarray

from glscluster.core.egpc.local_search import improve, problem_of
from glscluster.optimizers.gls import Guidance
from glscluster.optimizers.kernels import match_stones
from glscluster.optimizers.sampling import squared_gaps
from glscluster.optimizers.search import Population, Search

NUDGE = 0.26  # In gaps between neighbouring stones.
MOST_SHAKES = 60


class StoneGuidance(Guidance):
    """Candidates start from their own member: copies of the best would end the search early."""

    def spread(self, search: Search, memory: ndarray) -> ndarray:
        """The published V, with the gap to the next stone in place of the box's width."""
        problem = problem_of(search)
        offsets = _matched(search, memory) - problem.centres(search.best)
        deviations = np.sqrt(np.einsum("msc,msc->s", offsets, offsets) / len(memory))
        return np.repeat(200 * deviations / _gaps(search), problem.cloud.width)

    def exploit(self, search: Search, members: ndarray, dispersion: ndarray) -> ndarray:
        """Workers disagree about these stones: nudge them, the more the wider they lie."""
        width = problem_of(search).cloud.width
        reach = np.repeat(NUDGE / math.sqrt(width) * _gaps(search), width)
        steps = search.rng.normal(size=members.shape) * search.rng.random((len(members), 1))
        matched = _matched(search, members).reshape(members.shape)
        return matched + reach * np.minimum(dispersion / 100, 1) * steps

    def explore(self, search: Search, members: ndarray) -> ndarray:
        """Workers agree about these stones: move about one of them far."""
        problem, stones = problem_of(search), _matched(search, members)
        moved = search.rng.random(stones.shape[:2]) < 1 / problem.k
        stones[moved] = problem.far_places(search.rng, moved.sum())
        return stones.reshape(members.shape)

    def evaluate(self, search: Search, candidates: ndarray) -> Population:
        """Fading shakes let all the stones shift together, which no single swap can do."""
        problem = problem_of(search)
        if problem.has_minima_at_means:
            return improve(search, candidates, shakes=min(problem.k // 2, MOST_SHAKES))
        return search.evaluate(candidates)


def _matched(search: Search, positions: ndarray) -> ndarray:
    problem = problem_of(search)
    workers = problem.centres(positions.copy())
    match_stones(workers, problem.centres(search.best))
    return workers


def _gaps(search: Search) -> ndarray:
    """From each of the best worker's stones to the next."""
    gaps = squared_gaps(problem_of(search).centres(search.best))
    return np.sqrt(np.where(gaps > 0, gaps, search.width.max() ** 2).min(axis=1))
