"""The paper's second and third steps: search for centres until the budget is spent."""

import numpy as np
from numpy import ndarray

from glscluster.clustering.budget import budget_for
from glscluster.clustering.cloud import Cloud
from glscluster.clustering.problem import CentreProblem
from glscluster.methods import build, method_named
from glscluster.optimizers.search import Search
from glscluster.settings import Settings
from glscluster.threads import thread_map

STONES_WORTH_A_THREAD = 16  # With fewer, a crew spends most of its time in Python.
FINE_CELLS = 16_000
POLISH_WORKERS, POLISH_EVALUATIONS, POLISH_SPREAD = 16, 1200, 0.015


def search_centres(
    cloud: Cloud, k: int, box: ndarray, settings: Settings, *, exact: bool = False
) -> Search:
    """Run the method's optimiser on cells of `cloud` or, with `exact`, on its own colours."""
    budget = budget_for(settings, k)
    optimizer = build(settings.method, settings.set)

    def problem_on(cells: int) -> CentreProblem:
        points = cloud if exact else cloud.cells(cells, by_size=settings.objective != "mse")
        return CentreProblem(points, k, box, settings.objective, settings.weights)

    def run(rng: np.random.Generator) -> Search:
        search = Search(problem, budget.evaluations, rng)
        return search.run(optimizer, starts(problem, budget.population, settings, rng))

    problem, rng = problem_on(budget.cells), np.random.default_rng(settings.seed)
    if budget.crews == 1:
        return run(rng)
    crews = thread_map(run, rng.spawn(budget.crews), worthwhile=k >= STONES_WORTH_A_THREAD)
    winners = np.array([crew.best for crew in crews])
    return _polish(Search(problem_on(FINE_CELLS), POLISH_EVALUATIONS, rng), winners, settings)


def fit_without_search(cloud: Cloud, k: int, box: ndarray, settings: Settings) -> ndarray:
    """The centres of a method that iterates from one start."""
    problem = CentreProblem(cloud, k, box)
    start = starts(problem, 1, settings, np.random.default_rng(settings.seed))
    return build(settings.method, settings.set).fit(cloud, start.reshape(k, 3))


def starts(
    problem: CentreProblem, count: int, settings: Settings, rng: np.random.Generator
) -> ndarray:
    if (settings.init or method_named(settings.method).init) == "uniform":
        return rng.uniform(problem.lower, problem.upper, (count, len(problem.lower)))
    return np.array([problem.cloud.seed(problem.k, rng).ravel() for _ in range(count)])


def _polish(search: Search, winners: ndarray, settings: Settings) -> Search:
    """Search closely around the best crew's centres, on finer cells.

    These objectives favour very small clusters, whose radii coarse cells misjudge.
    """
    search.evaluate(winners)
    offsets = search.rng.normal(0, POLISH_SPREAD * search.width, (POLISH_WORKERS, len(search.best)))
    offsets[0] = 0
    local = build("egpc", {**settings.set, "egpc.scattered": 0, "egpc.far_moves": 0})
    return search.run(local, search.best + offsets)
