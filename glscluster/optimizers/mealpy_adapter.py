"""mealpy's optimisers, which count epochs where we count evaluations."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy import ndarray

from glscluster.optimizers.search import Search

TRIAL_EPOCHS, LEAST_EPOCHS, MOST_EPOCHS = 10, 2, 100_000

_costs: dict[tuple[type, int, str], float] = {}


def solve_with_mealpy(
    code: Any, keywords: Mapping[str, float], search: Search, start: ndarray
) -> None:
    """Many of them tighten as their epochs run out, so those are set to end with the budget.

    One that ends too soon goes on from its last population.
    """
    kind, given = (code, {}) if isinstance(code, type) else (type(code), code.get_parameters())
    settings = {**given, **keywords, "pop_size": len(start)}
    if (key := (kind, start.shape[1], repr(settings))) not in _costs:
        _costs[key] = _evaluations_an_epoch(kind, start.shape[1], settings)
    cost = _costs[key]
    box, positions = (search.problem.lower, search.problem.upper), list(start)
    while search.remaining:
        epochs = min(
            max(math.ceil((search.remaining - len(start)) / cost), LEAST_EPOCHS), MOST_EPOCHS
        )
        model = _made(kind, settings, epochs)
        _solve(model, search.score, box, positions, int(search.rng.integers(2**31)))
        positions = [model.pop[n % len(model.pop)].solution for n in range(len(start))]


def _evaluations_an_epoch(kind: Any, width: int, settings: dict[str, Any]) -> float:
    """Found by a short trial on a bowl, which tells it nothing of the real problem."""
    calls = 0

    def bowl(position: ndarray) -> float:
        nonlocal calls
        calls += 1
        return 1 + float(position @ position)

    model = _made(kind, settings, TRIAL_EPOCHS)
    size = model.pop_size
    _solve(model, bowl, (-np.ones(width), np.ones(width)), None, 0)
    return max(1, (calls - size) / TRIAL_EPOCHS)


def _made(kind: Any, settings: dict[str, Any], epochs: int) -> Any:
    try:
        return kind(**settings | {"epoch": epochs})
    except ValueError:  # A few refuse their own defaults beside so few epochs.
        model = kind(**settings)
        model.epoch = epochs
        return model


def _solve(
    model: Any,
    score: Callable[[Any], Any],
    box: tuple[ndarray, ndarray],
    start: list[ndarray] | None,
    seed: int,
) -> None:
    from mealpy import FloatVar

    bounds = FloatVar(lb=box[0].tolist(), ub=box[1].tolist())
    problem = {"obj_func": score, "bounds": bounds, "minmax": "min", "log_to": None}
    with np.errstate(all="ignore"):
        model.solve(problem, starting_solutions=start, seed=seed)
