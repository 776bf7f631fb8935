"""The paper's method (Shahrian and Khalilian, 2025), from weighted points to cluster centres.

1. A Gaussian mixture predicts the number of clusters, k.
2. Giza Pyramids Construction (GPC) searches for k centres, steered by the Guided Learning
   Strategy (GLS).
3. The search stops at its budget and hands over its best centres.
4. k-means refines them. Every point then belongs to its nearest centre.

`find_centres` takes these steps in order. The functions after it give the details of each step, and
the last two the cases that depart from them. The equations are in `optimizers/gpc.py` and
`optimizers/gls.py`; `egpc.py` has the default search, which is our enhancement of both.
"""

import functools
import importlib
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.core.budget import EFFORTS, budget_for
from glscluster.core.choosing_k.choice import AutoK, Choice, choose_k
from glscluster.core.cloud import MAX_LLOYD_STEPS, Cloud
from glscluster.core.egpc import StoneGuidance
from glscluster.core.local_search import regrouped
from glscluster.core.options import SearchOptions
from glscluster.core.pca import Projection
from glscluster.core.problem import CentreProblem
from glscluster.optimizers.catalogue import CATALOGUE, GUIDED, METHODS
from glscluster.optimizers.gls import GLS, Guidance
from glscluster.optimizers.search import Search, configured
from glscluster.parallel.threads import thread_map

if TYPE_CHECKING:
    from glscluster.optimizers.plugins import Plugin

MAX_POINTS_WITHOUT_CELLS = 2500  # Summarising so few would save no time.
MIN_CENTRES_FOR_THREADS = 16  # With fewer, a search spends most of its time in Python.

# The short, close search that follows one under an objective other than MSE:
POLISH_CELLS = 8000
POLISH_WORKERS = 20
POLISH_EVALUATIONS = 1600
POLISH_SPREAD = 0.015  # As a share of the box's width.

# With this many values (points times features) the last label changes are slow and gain nothing.
MANY_VALUES = 400_000
MANY_VALUES_TOLERANCE = 2e-5

# How many populations GLS remembers for the enhanced GPC. Under MSE its generations are long.
EGPC_MEMORY = 3
EGPC_MEMORY_MSE = 2


class Stop(NamedTuple):
    """When the closing k-means ends, if labels still change."""

    steps: int = MAX_LLOYD_STEPS - 1  # Callers take one more, in float64.
    tolerance: float | None = None  # A step's relative gain. `None` leaves it to the effort.


class Solution(NamedTuple):
    """The centres that the method found, and what each step left behind."""

    centres: ndarray
    pinned: int  # How many of them, the last ones, were held in place.
    steps: int = 0  # Of the closing k-means.
    search: Search | None = None
    unrefined: ndarray | None = None  # The centres that the search handed over.
    choice: Choice | None = None  # The outcome of step one, if k was not given.


DEFAULT_STOP = Stop()


def find_centres(
    cloud: Cloud,
    k: int | AutoK,
    box: ndarray,
    options: SearchOptions,
    *,
    exact: bool = False,
    stop: Stop = DEFAULT_STOP,
) -> Solution:
    """Find cluster centres by the paper's four steps.

    Parameters
    ----------
    cloud : Cloud
        The weighted points. Centres that it has pinned stay, and come last in the result.
    k : int or AutoK
        How many centres to find beside the pinned ones, or a request to choose that number.
    box : ndarray of shape (2, n_features)
        The lowest and highest corners of where the search may put a centre.
    options : SearchOptions
        The method, its objective and its budget.
    exact : bool
        For a given k: search on the points themselves, not on cells that summarise them.
    stop : Stop
        For a given k: when the closing k-means ends.
    """
    # 1. A Gaussian mixture predicts k. Steps two to four then run with that number.
    if isinstance(k, AutoK):
        choice = choose_k(cloud, k)
        return find_chosen_centres(cloud, choice, box, options)

    pinned = len(cloud.pinned)
    if k == 0 or (k == 1 and not pinned) or not options.searches:
        return _without_search(cloud, k, box, options)
    if cloud.width > 3 and options.is_default_search and not (pinned or exact):
        return _along_principal_axes(cloud, k, options, stop)

    # 2. The optimiser, by default GPC steered by GLS, searches for k centres.
    search = search_centres(cloud, k, box, options, exact=exact)

    # 3. At the end of its budget it hands over the best that it found.
    found = search.best.reshape(k, cloud.width)

    # 4. k-means refines them.
    centres, steps = refine(cloud, found, options, stop) if options.refine else (found, 0)
    return Solution(cloud.with_pinned(centres), pinned, steps, search, cloud.with_pinned(found))


def find_chosen_centres(
    cloud: Cloud, choice: Choice, box: ndarray, options: SearchOptions
) -> Solution:
    """After step one: find as many centres as were chosen, without losing a class.

    `choice.kept` has the means of the mixture's classes that minimising the error would merge with
    others. They are pinned during the search, and k-means may then move them if that loses none.
    """
    if not len(choice.kept):
        if len(cloud) <= choice.k:  # Each point gets a centre, so there is nothing to search for.
            centres = cloud.with_pinned(np.resize(cloud.rows, (choice.k, cloud.width)))
            return Solution(centres, len(cloud.pinned), choice=choice)
        return find_centres(cloud, choice.k, box, options)._replace(choice=choice)

    held = cloud.around(cloud.with_pinned(choice.kept))
    solution = find_centres(held, choice.k - len(choice.kept), box, options)._replace(choice=choice)
    if options.ends_at_means:
        moved, steps = refine(cloud, solution.centres[: choice.k], options)
        moved = cloud.with_pinned(moved)
        if choice.serves_every_class(moved):
            return solution._replace(centres=moved, pinned=len(cloud.pinned), steps=steps)
    return solution


def search_centres(
    cloud: Cloud, k: int, box: ndarray, options: SearchOptions, *, exact: bool = False
) -> Search:
    """Step two: run the method's optimiser until its budget is spent.

    It scores centres on cells that summarise `cloud` or, with `exact`, on the points themselves.
    """
    budget = budget_for(options, k, len(cloud.pinned))
    optimizer = make_optimizer(
        options.method,
        options.set,
        options.plugins,
        options.objective,
        reserve=budget.always_steers,
    )

    def problem_on(cells: int) -> CentreProblem:
        points = cloud
        if not exact and len(cloud) > MAX_POINTS_WITHOUT_CELLS:
            points = cloud.cells(cells, by_size=options.objective != "mse")
        return CentreProblem(points, k, box, options.objective, options.weights, options.start)

    problem = problem_on(budget.cells)

    def run(rng: np.random.Generator) -> Search:
        search = Search(problem, budget.evaluations, rng)
        draw_start = functools.partial(problem.starts, budget.population, rng)
        if options.method in METHODS:
            return search.run(optimizer, draw_start())
        return optimizer.run(search, draw_start)  # The user's own, which may need no start.

    rng = np.random.default_rng(options.seed)
    if not budget.is_polished:
        return run(rng)
    searches = thread_map(run, rng.spawn(budget.restarts), worthwhile=k >= MIN_CENTRES_FOR_THREADS)
    return _polish(searches, problem_on(POLISH_CELLS), options, rng)


def make_optimizer(
    method: str,
    parameters: Mapping[str, float],
    plugins: Mapping[str, "Plugin"] | None = None,
    objective: str = "mse",
    *,
    reserve: bool = True,
) -> Any:
    """Return a method's optimiser, wrapped in GLS if its name starts with "gls-".

    `parameters` are those of `set`, such as {"de.f": 0.5}, and `plugins` the user's own optimisers
    by name. With `reserve`, the enhanced GPC leaves GLS the budget for at least one round.
    Raises `OptionError` for a parameter that the method lacks, or one out of its range.
    """
    name = method.removeprefix(GUIDED)
    is_guided = name != method

    def guided(host: Any) -> GLS:
        if name != "egpc":
            return configured(GLS(host, Guidance()), "gls", parameters)
        memory = EGPC_MEMORY_MSE if objective == "mse" else EGPC_MEMORY
        return configured(GLS(host, StoneGuidance(), reserve, memory=memory), "gls", parameters)

    if plugins and name in plugins:
        from glscluster.optimizers.plugin_runner import PluginRunner

        guided(None)  # To check GLS's parameters now.
        return PluginRunner(method, plugins[name], parameters, guided if is_guided else None)
    module, _, class_name = CATALOGUE[name].location.partition(":")
    optimizer = getattr(importlib.import_module(f"glscluster.{module}"), class_name)()
    optimizer = configured(optimizer, name, parameters)
    return guided(optimizer) if is_guided else optimizer


def _polish(
    searches: list[Search], problem: CentreProblem, options: SearchOptions, rng: np.random.Generator
) -> Search:
    """Search closely around the best result of these searches, on a problem with finer cells.

    The objectives other than MSE favour very small clusters, whose radii coarse cells misjudge.
    """
    polish = Search(problem, POLISH_EVALUATIONS, rng)
    polish.steering = [each for search in searches for each in search.steering]
    polish.evaluate(np.array([search.best for search in searches]))
    offsets = rng.normal(0, POLISH_SPREAD * polish.width, (POLISH_WORKERS, len(polish.best)))
    offsets[0] = 0  # One worker is the best itself.
    local = make_optimizer("egpc", {**options.set, "egpc.scattered": 0, "egpc.far_moves": 0})
    return polish.run(local, polish.best + offsets)


def refine(
    cloud: Cloud, centres: ndarray, options: SearchOptions, stop: Stop = DEFAULT_STOP
) -> tuple[ndarray, int]:
    """Step four: run k-means from these centres. Returns the new ones, and the steps taken."""
    tolerance = stop.tolerance
    if tolerance is None:
        tolerance = EFFORTS[options.effort].tolerance
        if len(cloud) * cloud.width > MANY_VALUES:
            tolerance = max(tolerance, MANY_VALUES_TOLERANCE)
    return cloud.kmeans(centres, tolerance, stop.steps)


def _without_search(cloud: Cloud, k: int, box: ndarray, options: SearchOptions) -> Solution:
    """Solve the cases with no search: no centre, one centre, or k-means or fuzzy c-means alone."""
    pinned = len(cloud.pinned)
    if k == 0:
        return Solution(cloud.pinned, pinned)
    if k == 1 and not pinned:
        mean, _ = cloud.kmeans(box[:1])
        return Solution(mean, 0, steps=1)
    problem = CentreProblem(cloud, k, box, init=options.start)
    (start,) = problem.starts(1, np.random.default_rng(options.seed))
    centres = make_optimizer(options.method, options.set).fit(cloud, problem.centres(start))
    return Solution(cloud.with_pinned(centres), pinned)


def _along_principal_axes(cloud: Cloud, k: int, options: SearchOptions, stop: Stop) -> Solution:
    """Take steps two to four on points of over three features, along their principal axes."""
    rng = np.random.default_rng(options.seed)
    projection = Projection.of(cloud, k, EFFORTS[options.effort].min_cells, rng)
    projected = projection.cloud

    search = search_centres(projected, k, projected.bounds, options)
    found = search.best.reshape(k, projected.width)

    start = found if options.effort == "fast" else regrouped(projected, found, rng)
    centres, steps = refine(projected, start, options, stop)
    centres = projection.restore(centres)
    if projected.width < cloud.width:  # The minor axes count in the last steps.
        centres, steps = refine(cloud, centres, options, stop)
    return Solution(centres, 0, steps, search, projection.restore(found))
