"""GLS for workers made of stones: each stone, not each coordinate, takes a branch."""

import numpy as np
from numpy import ndarray

from glscluster.clustering.problem import problem_of
from glscluster.clustering.shifts import work_shift
from glscluster.kernels.moves import match_stones, squared_gaps
from glscluster.optimizers.gls import Guidance
from glscluster.optimizers.search import Population, Search

JIGGLE = 0.15  # In gaps between neighbouring stones.
MOST_TREMORS = 60


class StoneGuidance(Guidance):
    """Candidates start from their own member: copies of the best would end the search early."""

    def spread(self, search: Search, memory: ndarray) -> ndarray:
        """The published V, with the gap to the next stone in place of the box's width."""
        offsets = _matched(search, memory) - problem_of(search).stones(search.best)
        deviations = np.sqrt(np.einsum("msc,msc->s", offsets, offsets) / len(memory))
        return np.repeat(200 * deviations / _gaps(search), 3)

    def exploit(self, search: Search, members: ndarray, dispersion: ndarray) -> ndarray:
        """Workers disagree about these stones: jiggle them, the more the wider they lie."""
        reach = JIGGLE * np.repeat(_gaps(search), 3) * np.minimum(dispersion / 100, 1)
        steps = search.rng.normal(size=members.shape) * search.rng.random((len(members), 1))
        return _matched(search, members).reshape(members.shape) + reach * steps

    def explore(self, search: Search, members: ndarray) -> ndarray:
        """Workers agree about these stones: haul about one of them far."""
        problem, stones = problem_of(search), _matched(search, members)
        hauled = search.rng.random(stones.shape[:2]) < 1 / problem.k
        stones[hauled] = problem.far_places(search.rng, hauled.sum())
        return stones.reshape(members.shape)

    def evaluate(self, search: Search, candidates: ndarray) -> Population:
        """Fading tremors let all the stones shift together, which no single haul can do."""
        problem = problem_of(search)
        if problem.settles:
            return work_shift(search, candidates, tremors=min(problem.k // 2, MOST_TREMORS))
        return search.evaluate(candidates)


def _matched(search: Search, positions: ndarray) -> ndarray:
    problem = problem_of(search)
    return match_stones(problem.stones(positions), problem.stones(search.best))


def _gaps(search: Search) -> ndarray:
    """From each of the best worker's stones to the next."""
    gaps = squared_gaps(problem_of(search).stones(search.best))
    width = search.width.max()
    return np.sqrt(np.where(gaps > 0, gaps, width**2).min(axis=1))
