import math
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import differential_evolution

from glscluster.core.cloud import Cloud
from glscluster.core.method import make_optimizer
from glscluster.core.problem import CentreProblem
from glscluster.optimizers.catalogue import DIRECT_METHODS, METHODS
from glscluster.optimizers.gls import GLS, Guidance
from glscluster.optimizers.search import Search
from tests.clouds import cloud_of

SEARCHES = [name for name in METHODS if name not in DIRECT_METHODS]


class Function:
    """A problem that remembers what it was asked."""

    def __init__(self, formula, length=9, reach=5.12):
        self.formula, self.asked = formula, []
        self.lower, self.upper = np.full(length, -reach), np.full(length, reach)

    def score(self, positions):
        self.asked.append(positions.copy())
        return self.formula(positions - 1)  # Off centre: some methods drift towards zero.


def sphere(x):
    return (x**2).sum(axis=-1)


def rastrigin(x):
    return (x**2 - 10 * np.cos(2 * np.pi * x) + 10).sum(axis=-1)


def solve(method, problem, budget=2500, size=50, seed=0, parameters=None):
    search = Search(problem, budget, np.random.default_rng(seed))
    return search.run(make_optimizer(method, parameters or {}), search.uniform(size))


@pytest.mark.parametrize("width, size, budget", [(3, 12, 433), (1, 2, 41), (7, 5, 5), (7, 6, 90)])
@pytest.mark.parametrize("objective", ["mse", "cf2"])
@pytest.mark.parametrize("method", SEARCHES)
def test_the_contract(method, objective, width, size, budget, monkeypatch):
    box = np.array([[0.0], [255]]).repeat(width, axis=1)
    problem = CentreProblem(cloud_of(width, deviation=25), 4, box, objective)
    asked, improved, score, improve = [], [], problem.score, Cloud.improve
    problem.score = lambda positions: asked.append(positions.copy()) or score(positions)
    monkeypatch.setattr(
        Cloud, "improve", lambda *given: improved.append(improve(*given)) or improved[-1]
    )
    search = solve(method, problem, budget, size)

    positions = np.concatenate(asked)
    assert positions.min() >= 0 and positions.max() <= 255
    assert (
        len(positions) + sum(math.ceil(passes) for _, passes in improved) == search.spent == budget
    )
    assert (np.diff([best for _, best in search.history]) <= 0).all()
    assert search.best_score == score(positions).min() == score(search.best[None])[0]
    assert_array_equal(solve(method, problem, budget, size).best, search.best)
    asked.clear()
    solve(method, problem, budget, size, seed=1)
    assert not np.array_equal(np.concatenate(asked), positions)


def test_the_history_has_each_improvement_at_the_evaluation_that_made_it():
    search = Search(Function(sphere, 1), 100, np.random.default_rng(0))
    search.evaluate(1 + np.array([[4.0], [-5], [3], [3.5]]))
    search.evaluate(1 + np.array([[2.0], [4], [1], [2]]), extra_costs=[10, 20, 30, 5])
    assert search.history == [(1, 16), (3, 9), (15, 4), (67, 1)]
    assert (search.spent, search.best.tolist()) == (73, [2])


def test_the_catalogue_imports_no_numpy():
    code = "import sys, glscluster.optimizers.catalogue; sys.exit('numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_ramp_by_hand():
    # v = 0.5 and mu = 4; sin 14 = 0.2419219 and cos 14 = 0.9702957.
    travel = make_optimizer("gpc", {}).travel(np.array([0.5]), np.array([1 / 3]))
    assert_allclose(
        np.ravel(travel), [0.25 / (19.6 * 4.1231047), 0.25 / (19.6 * 0.2419219)], rtol=1e-6
    )


class Dice:
    """Stands in for a generator, with the draws given."""

    def __init__(self, *draws):
        self.draws = list(draws)

    def random(self, shape):
        return np.broadcast_to(self.draws.pop(0), shape)


@pytest.mark.parametrize("method, combine", [("gpc", np.multiply), ("gpc-sum", np.add)])
def test_the_gpc_moves_by_hand(method, combine):
    problem, d, x = (
        Function(sphere, 2, reach=500),
        0.25 / (19.6 * 4.1231047),
        0.25 / (19.6 * 0.2419219),
    )
    dice = Dice([[[0.5]], [[1 / 3]]], [0.75, 0], 0.0)  # v and mu as above; e = (250, -500).
    Search(problem, 2, dice).run(make_optimizer(method, {}), np.array([[10.0, 4]]))
    expected = combine([10 + d, 4 + d], [250 * x, -500 * x])
    assert_allclose(problem.asked[1], [expected], rtol=1e-6)


def test_gpc_substitutes_half_of_the_coordinates_and_always_one():
    problem = Function(sphere, 10)
    solve("gpc-sum", problem, 2000, 1000)
    changed = (problem.asked[0] != problem.asked[1]).sum(axis=1)
    assert changed.min() >= 1
    assert changed.mean() == pytest.approx(5.5, abs=0.2)


def test_the_gls_rules_by_hand():
    search = Search(Function(sphere, 2, reach=127.5), 10, Dice([0.75, 0.25], 0.0))
    search.best = np.array([100.0, 50])
    assert_allclose(Guidance().exploit(search, np.zeros((1, 2)), np.array([51.0, 85])), [[105, 47]])
    search = Search(Function(sphere, 2, reach=50), 10, np.random.default_rng(0))
    assert_allclose(Guidance().dispersion(search, np.array([[-10.0, 1], [0, 1], [10, 1]])), [20, 0])


def test_gls_fires_on_a_full_memory_and_takes_a_branch_for_each_coordinate():
    class Fixed:
        """Spread wide in the first coordinate, and not at all in the second."""

        def generations(self, search, population):
            while True:
                search.evaluate(start)
                yield

    start = np.column_stack([np.linspace(-50, 50, 200), np.ones(200)])
    problem = Function(sphere, 2, reach=50)
    search = Search(problem, 2400, np.random.default_rng(0)).run(GLS(Fixed(), Guidance()), start)
    assert [(each.evaluations, each.exploited, each.explored) for each in search.steering] == [
        (1000, 1, 1),
        (2200, 1, 1),
    ]
    exploited, explored = problem.asked[5].T
    assert np.median(np.abs(exploited - 1)) == pytest.approx(100 / 58, rel=0.3)
    assert explored.std() == pytest.approx(100 / 12**0.5, rel=0.15)
    assert np.abs(exploited).max() < 50  # Drawn again, not clipped.


def test_goa_forces_by_hand():
    strength = 0.5 * math.exp(-3 / 1.5) - math.exp(-3)  # A distance of 5 gives r = 3.
    forces = make_optimizer("goa", {}).social_forces(np.array([[0.0, 0], [3, 4]]))
    assert_allclose(forces, strength * np.array([[0.6, 0.8], [-0.6, -0.8]]))


def test_a_particle_moves_by_hand():
    problem = Function(sphere, 1, reach=50)
    Search(problem, 6, Dice(0.5, 0.5)).run(make_optimizer("pso", {}), np.array([[1.0], [11]]))
    # Pulled by 1.49 * 0.5 of its distance from the best, and then also carried on by 0.72 of that.
    assert_allclose(np.array(problem.asked)[:, 1, 0], [11, 3.55, 3.55 - 0.72 * 7.45 - 0.745 * 2.55])


def test_bees_change_one_coordinate_of_half_as_many_sources():
    problem = Function(sphere)
    solve("abc", problem, 40, 20)
    start, employed = problem.asked[:2]
    sources = start[np.argsort(sphere(start - 1))[:10]]
    assert ((employed != sources).sum(axis=1) == 1).all()


def test_a_genetic_generation_is_seven_tenths_children_and_three_tenths_mutants():
    problem = Function(sphere, 12)
    solve("ga", problem, 40, 20)
    start, offspring = problem.asked
    changed = (offspring[:, None] != start).sum(axis=2).min(axis=1)
    assert (changed[14:] == 2).all()
    assert np.median(changed[:14]) == 12


@pytest.mark.parametrize(
    "method, on_sphere, on_rastrigin",
    [("ga", 1e-3, 3), ("de", 1e-3, 25), ("abc", 1e-6, 1), ("goa", 1e-3, 50), ("pso", 1e-6, 12)],
)
def test_baselines_solve_the_standard_functions(method, on_sphere, on_rastrigin):
    for formula, bound in ((sphere, on_sphere), (rastrigin, on_rastrigin)):
        runs = [solve(method, Function(formula), 12_000, seed=seed) for seed in range(3)]
        assert np.median([run.best_score for run in runs]) < bound


@pytest.mark.parametrize("formula", [sphere, rastrigin])
def test_de_is_as_good_as_scipys(formula):
    ours = [solve("de", Function(formula), seed=seed).best_score for seed in range(20)]
    theirs = [
        differential_evolution(
            lambda x: formula(x.T - 1),
            [(-5.12, 5.12)] * 9,
            strategy="rand1bin",
            maxiter=49,
            mutation=0.8,
            recombination=0.5,
            init=np.random.default_rng(100 + seed).uniform(-5.12, 5.12, (50, 9)),
            tol=0,
            polish=False,
            updating="deferred",
            vectorized=True,
            seed=seed,
        ).fun
        for seed in range(20)
    ]
    assert 0.6 < np.median(ours) / np.median(theirs) < 1.25


def test_parameters_reach_the_host_and_the_guide():
    guided = make_optimizer("gls-de", {"de.f": 0.5, "gls.alpha": 10.0})
    assert (guided.host.f, guided.host.cr, guided.alpha, guided.memory) == (0.5, 0.5, 10, 5)


def test_a_gls_candidate_replaces_its_member_only_if_strictly_better():
    class Given(Guidance):
        def explore(self, search, members):
            return np.array([[1.0], [-1], [5]])

    class Idle:
        def generations(self, search, population):
            while True:
                search.evaluate(population.positions)
                yield

    search = Search(Function(sphere, 1), 100, np.random.default_rng(0))
    population = search.evaluate(np.full((3, 1), 3.0))
    next(GLS(Idle(), Given(), memory=2).generations(search, population))
    assert population.positions.ravel().tolist() == [1, 3, 3]
