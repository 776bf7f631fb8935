"""mealpy's optimisers, which count epochs where we count evaluations."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy import ndarray

from glscluster.optimizers.search import Search
from glscluster.optimizers.user_code import seeded_globals

TRIAL_EPOCHS = 10
MIN_EPOCHS = 2
MAX_EPOCHS = 100_000  # mealpy's own limit.

_epoch_costs: dict[tuple[type, int, str], float] = {}  # By class, dimensions and settings.


def solve_with_mealpy(
    code: Any, keywords: Mapping[str, float], search: Search, start: ndarray
) -> None:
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
    """Count them in a short trial on a bowl, which tells the optimiser nothing of our problem."""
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
    """Return an optimiser that will run for this many epochs."""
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
    """Let the model minimise `score` in a box."""
    from mealpy import FloatVar

    bounds = FloatVar(lb=lower.tolist(), ub=upper.tolist())
    problem = {"obj_func": score, "bounds": bounds, "minmax": "min", "log_to": None}
    with np.errstate(all="ignore"):
        model.solve(problem, starting_solutions=start, seed=seed)
