"""Each mechanism of the default search, on a start that nothing else can improve."""

import numpy as np
import pytest

from glscluster.core.cloud import Cloud
from glscluster.core.egpc import EnhancedGPC, StoneGuidance
from glscluster.core.local_search import improve
from glscluster.core.points import Points
from glscluster.core.problem import CentreProblem
from glscluster.optimizers.gls import GLS
from glscluster.optimizers.search import Search
from tests.clouds import CUBE, cloud_of

# Two centres share the clump at 10, and one covers both of the others. Lloyd's steps stay there.
CLUMPS = [9, 11, 100, 200]
STUCK = [9, 11, 150]


def greys(levels):
    return np.repeat(np.array(levels, float)[..., None], 3, axis=-1)


def search_among(levels, k, budget, seed=0):
    cloud = Cloud.of(Points(greys(levels)))
    return Search(CentreProblem(cloud, k, CUBE), budget, np.random.default_rng(seed))


def positions(*workers):
    return greys(workers).reshape(len(workers), -1)


class Idle:
    """A host that only scores its members again."""

    def generations(self, search, population):
        while True:
            search.evaluate(population.positions)
            yield


def test_lloyds_steps_alone_stay_stuck():
    search = search_among(CLUMPS, 3, 100)
    assert improve(search, positions(STUCK)).scores == pytest.approx([3750])


def test_swaps_escape():
    search = search_among(CLUMPS, 3, 100).run(EnhancedGPC(), positions(STUCK, STUCK))
    assert search.best_score == pytest.approx(1.5)


def test_gls_escapes_by_exploring_where_workers_agree():
    search = search_among(CLUMPS, 3, 200)
    search.run(GLS(Idle(), StoneGuidance(), memory=2), positions(STUCK, STUCK))
    assert search.steering[0].exploited == 0
    assert search.best_score == pytest.approx(1.5)


def test_exploiting_nudges_a_stone_by_how_much_workers_disagree_about_it():
    search = search_among(CLUMPS, 2, 10)
    search.evaluate(positions([10, 150]))
    memory = positions([10, 150], [110, 10], [10, 190])  # The second lists its stones in reverse.
    dispersion = StoneGuidance().dispersion(search, memory)
    assert dispersion == pytest.approx([0] * 3 + [200 * 40 * (2 / 3) ** 0.5 / 140] * 3)
    nudges = StoneGuidance().exploit(search, memory[:1].repeat(50, axis=0), dispersion) - memory[0]
    assert not nudges[:, :3].any()
    assert 1 < nudges[:, 3:].std() < 40


def test_shakes_move_a_boundary_that_lloyds_steps_leave():
    # 40 is nearer to its own mean, 20, than to 62, and yet better off with that.
    search = search_among([0, 40, 62], 2, 400)
    start = positions([20, 62]).repeat(10, axis=0)
    assert improve(search, start).scores == pytest.approx(800)
    assert StoneGuidance().evaluate(search, start).scores.min() == pytest.approx(242)


def test_workers_combine_the_halves_that_each_got_right():
    levels = [0, 2, 30, 60, 190, 192, 220, 250]
    left = [1, 30, 60, 190, 192, 235]
    right = [0, 2, 45, 191, 220, 250]
    search = search_among(levels, 6, 600)
    search.run(EnhancedGPC(hauls=0), positions(left, right))
    assert search.best_score == pytest.approx(1.5)


def scored_under_cf2(optimizer):
    """The batches that it scores from a start of identical workers, by worker and stone."""
    problem = CentreProblem(cloud_of(3), 3, CUBE, "cf2")
    search = Search(problem, 300, np.random.default_rng(0), memory=[])
    search.run(optimizer, problem.starts(1, search.rng).repeat(100, axis=0))
    start, *later = map(problem.centres, search.memory)
    return [(batch != start[0]).any(axis=2).sum(axis=1) for batch in later]


def test_off_mse_most_workers_are_scattered_and_some_move_one_stone_far():
    assert scored_under_cf2(EnhancedGPC())[0].tolist() == [3] * 70
    moved = scored_under_cf2(EnhancedGPC(scattered=0))[0]
    assert moved.max() == 1 and 5 <= moved.sum() <= 25
