"""The paper's second and third steps: search for centres until the budget is spent."""

import functools

import numpy as np
from numpy import ndarray

from glscluster.core.budget import budget_for
from glscluster.core.cloud import Cloud
from glscluster.core.methods import build
from glscluster.core.options import SearchOptions
from glscluster.core.problem import CentreProblem
from glscluster.optimizers.catalogue import METHODS
from glscluster.optimizers.search import Search
from glscluster.parallel.threads import thread_map

CENTRES_WORTH_A_THREAD = 16  # With fewer, a search spends most of its time in Python.
FEW_POINTS = 2500  # Cutting cells from so few would save no time.
FINE_CELLS = 8000
POLISH_WORKERS, POLISH_EVALUATIONS, POLISH_SPREAD = 20, 1600, 0.015


def search_centres(
    cloud: Cloud, k: int, box: ndarray, options: SearchOptions, *, exact: bool = False
) -> Search:
    """Run the method's optimiser on cells of `cloud` or, with `exact`, on its own points."""
    budget = budget_for(options, k, len(cloud.pinned))
    optimizer = build(
        options.method,
        options.set,
        options.plugins,
        options.objective,
        reserve=budget.always_steers,
    )

    def problem_on(cells: int) -> CentreProblem:
        is_whole = exact or len(cloud) <= FEW_POINTS
        points = cloud if is_whole else cloud.cells(cells, by_size=options.objective != "mse")
        return CentreProblem(points, k, box, options.objective, options.weights, options.start)

    def run(rng: np.random.Generator) -> Search:
        search = Search(problem, budget.evaluations, rng)
        start = functools.partial(problem.starts, budget.population, rng)
        is_plugin = options.method not in METHODS
        return optimizer.run(search, start) if is_plugin else search.run(optimizer, start())

    problem, rng = problem_on(budget.cells), np.random.default_rng(options.seed)
    if not budget.is_polished:
        return run(rng)
    searches = thread_map(run, rng.spawn(budget.restarts), worthwhile=k >= CENTRES_WORTH_A_THREAD)
    winners = np.array([search.best for search in searches])
    polish = Search(problem_on(FINE_CELLS), POLISH_EVALUATIONS, rng)
    polish.steering = [each for search in searches for each in search.steering]
    return _polish(polish, winners, options)


def fit_directly(cloud: Cloud, k: int, box: ndarray, options: SearchOptions) -> ndarray:
    """The centres of a method that iterates from one start."""
    problem = CentreProblem(cloud, k, box, init=options.start)
    (start,) = problem.starts(1, np.random.default_rng(options.seed))
    return build(options.method, options.set).fit(cloud, problem.centres(start))


def _polish(search: Search, winners: ndarray, options: SearchOptions) -> Search:
    """Search closely around the best of the winners, on finer cells.

    These objectives favour very small clusters, whose radii coarse cells misjudge.
    """
    search.evaluate(winners)
    offsets = search.rng.normal(0, POLISH_SPREAD * search.width, (POLISH_WORKERS, len(search.best)))
    offsets[0] = 0
    local = build("egpc", {**options.set, "egpc.scattered": 0, "egpc.far_moves": 0})
    return search.run(local, search.best + offsets)
