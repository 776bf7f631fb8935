"""Running a user's optimiser within the box and the budget, and saying plainly how it failed."""

import copy
import dataclasses
import inspect
import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from numpy import ndarray

from glscluster.errors import OptimizerError, OptionError
from glscluster.optimizers.catalogue import GUIDED
from glscluster.optimizers.plugins import Plugin
from glscluster.optimizers.search import BudgetSpent, Optimizer, Search, configured
from glscluster.optimizers.user_code import describe_failure, running, seeded_globals

ARGUMENTS = ("score", "lower", "upper", "evaluations", "rng")
SET_BY_THE_BUDGET = ("epoch", "pop_size")  # mealpy's names.

Steer = Callable[[Optimizer], Optimizer]

# mealpy counts epochs where we count evaluations, so a short trial finds what an epoch costs.
TRIAL_EPOCHS = 10
MIN_EPOCHS = 2
MAX_EPOCHS = 100_000  # mealpy's own limit.

_epoch_costs: dict[tuple[type, int, str], float] = {}  # By class, dimensions and settings.


class PluginRunner:
    """A user's optimiser, with the `parameters` of `set` and, to wrap it in GLS, a `steer`.

    Raises `OptionError` if it cannot run with those.
    """

    def __init__(
        self, name: str, plugin: Plugin, parameters: Mapping[str, float], steer: Steer | None
    ) -> None:
        code = plugin.load()
        if plugin.kind == "function":
            try:
                inspect.signature(code).bind(*ARGUMENTS)
            except TypeError:
                raise OptionError(f"{name} must take ({', '.join(ARGUMENTS)})") from None
        if steer and plugin.kind != "class":
            raise OptionError(f"{name} cannot run: GLS steers only a class with generations()")
        self.name = name
        self.plugin = plugin
        self.keywords = _keywords(name.removeprefix(GUIDED), code, parameters)
        self.steer = steer

    def run(self, search: Search, start: Callable[[], ndarray]) -> Search:
        """Spend the search's budget, from the population that `start` draws, and return it.

        An optimiser that stops early keeps what it found, and `search.remaining` tells of it.
        """
        search.is_checked = True
        # A copy draws the seed, so that the optimiser gets `search.rng` untouched.
        seed = int(copy.deepcopy(search.rng).integers(2**32))
        try:
            with running(self.plugin.source, seed), suppress(BudgetSpent):
                self._call(search, start)
        except (Exception, SystemExit) as error:
            raise OptimizerError(f"{self.name} failed: {describe_failure(error)}") from error
        if not search.history:
            raise OptimizerError(f"{self.name} failed: it returned without scoring any position")
        return search

    def _call(self, search: Search, start: Callable[[], ndarray]) -> None:
        """Call the code in the way that its kind expects."""
        code = self.plugin.load()
        if self.plugin.kind == "function":
            lower = search.problem.lower.copy()
            upper = search.problem.upper.copy()
            code(search.score, lower, upper, search.budget, search.rng, **self.keywords)
        elif self.plugin.kind == "mealpy":
            _run_mealpy(code, self.keywords, search, start())
        else:
            # Each run has an object of its own, in case it keeps any state.
            host = code(**self.keywords) if isinstance(code, type) else copy.deepcopy(code)
            search.run(self.steer(host) if self.steer else host, start())


def _keywords(name: str, code: Any, parameters: Mapping[str, float]) -> dict[str, float]:
    """Return the keywords that `set` gives this optimiser: any whose default is a number."""
    keywords = {}
    for key, value in parameters.items():
        owner, _, asked = key.lower().partition(".")
        if owner != name.lower():
            continue
        declared = inspect.signature(code).parameters.values() if callable(code) else ()
        known = {
            parameter.name.lower(): parameter
            for parameter in declared
            if type(parameter.default) in (int, float) and parameter.name not in SET_BY_THE_BUDGET
        }
        if asked not in known:
            choices = ", ".join(known) or "none"
            raise OptionError(f"{name} has no parameter {asked!r}; it has {choices}")
        is_whole = type(known[asked].default) is int and value.is_integer()
        keywords[known[asked].name] = int(value) if is_whole else value
    if keywords and isinstance(code, type) and dataclasses.is_dataclass(code):
        # Fields that were declared with `parameter` have a range, which `configured` checks.
        ranged = [field.name for field in dataclasses.fields(code) if field.metadata]
        given = {f"{name}.{key}": value for key, value in keywords.items() if key in ranged}
        configured(code(), name, given)
    return keywords


def _run_mealpy(code: Any, keywords: Mapping[str, float], search: Search, start: ndarray) -> None:
    """Spend the search's budget with one of mealpy's classes or objects.

    Many of them take smaller steps as their epochs run out, so the epochs are set to end with the
    budget. One that ends too soon goes on from its last population.
    """
    is_class = isinstance(code, type)
    model_class = code if is_class else type(code)
    own_settings = {} if is_class else code.get_parameters()
    size, dimensions = start.shape
    settings = {**own_settings, **keywords, "pop_size": size}
    cost = _evaluations_per_epoch(model_class, dimensions, settings)
    positions = list(start)
    while search.remaining:
        epochs = math.ceil((search.remaining - size) / cost)
        model = _new_model(model_class, settings, min(max(epochs, MIN_EPOCHS), MAX_EPOCHS))
        seed = int(search.rng.integers(2**31))
        _solve(model, search.score, search.problem.lower, search.problem.upper, positions, seed)
        positions = [model.pop[n % len(model.pop)].solution for n in range(size)]


def _evaluations_per_epoch(model_class: type, dimensions: int, settings: dict[str, Any]) -> float:
    """Return what one of mealpy's epochs costs, from a trial on a function other than ours."""
    key = (model_class, dimensions, repr(settings))
    if key in _epoch_costs:
        return _epoch_costs[key]
    calls = 0

    def bowl(position: ndarray) -> float:
        nonlocal calls
        calls += 1
        return 1 + float(position @ position)

    # Only the first run makes the trial, so it must not draw from that run's generators.
    with seeded_globals(0):
        model = _new_model(model_class, settings, TRIAL_EPOCHS)
        first_population = model.pop_size
        _solve(model, bowl, -np.ones(dimensions), np.ones(dimensions), start=None, seed=0)
    _epoch_costs[key] = max(1, (calls - first_population) / TRIAL_EPOCHS)
    return _epoch_costs[key]


def _new_model(model_class: type, settings: dict[str, Any], epochs: int) -> Any:
    """Return one of mealpy's optimisers that will run for this many epochs."""
    try:
        return model_class(**settings | {"epoch": epochs})
    except ValueError:  # A few refuse their own defaults beside so few epochs.
        model = model_class(**settings)
        model.epoch = epochs
        return model


def _solve(
    model: Any,
    score: Callable[[Any], Any],
    lower: ndarray,
    upper: ndarray,
    start: list[ndarray] | None,
    seed: int,
) -> None:
    """Let one of mealpy's optimisers minimise `score` in a box."""
    from mealpy import FloatVar

    bounds = FloatVar(lb=lower.tolist(), ub=upper.tolist())
    problem = {"obj_func": score, "bounds": bounds, "minmax": "min", "log_to": None}
    with np.errstate(all="ignore"):
        model.solve(problem, starting_solutions=start, seed=seed)
