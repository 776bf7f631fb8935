"""Running the user's optimiser within the box and the budget, and saying plainly how it failed."""

import copy
import dataclasses
import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from numpy import ndarray

from glscluster.errors import OptimizerError, OptionError
from glscluster.optimizers.mealpy_adapter import solve_with_mealpy
from glscluster.optimizers.parameters import configured
from glscluster.optimizers.plugins import GUIDED, Kind, Plugin, failure_of
from glscluster.optimizers.search import BudgetSpent, Optimizer, Search

ARGUMENTS = ("score", "lower", "upper", "evaluations", "rng")
SET_BY_THE_BUDGET = ("epoch", "pop_size")


@dataclass(frozen=True)
class Outside:
    name: str
    kind: Kind
    code: Any
    keywords: Mapping[str, float]  # From `set`.
    steer: Callable[[Optimizer], Optimizer] | None = None

    @classmethod
    def of(
        cls,
        name: str,
        plugin: Plugin,
        parameters: Mapping[str, float],
        steer: Callable[[Optimizer], Optimizer] | None,
    ) -> "Outside":
        code = plugin.load()
        if plugin.kind == "function":
            try:
                inspect.signature(code).bind(*ARGUMENTS)
            except TypeError:
                raise OptionError(f"{name} must take ({', '.join(ARGUMENTS)})") from None
        if steer and plugin.kind != "class":
            raise OptionError(f"{name} cannot run: GLS steers only a class with generations()")
        return cls(
            name, plugin.kind, code, _keywords(name.removeprefix(GUIDED), code, parameters), steer
        )

    def run(self, search: Search, start: Callable[[], ndarray]) -> Search:
        """One that stops early keeps what it found, and `search.remaining` tells of it."""
        search.is_checked = True
        try:
            with suppress(BudgetSpent):
                self._run(search, start)
        except (Exception, SystemExit) as error:
            raise OptimizerError(f"{self.name} failed: {failure_of(error)}") from error
        if not search.history:
            raise OptimizerError(f"{self.name} failed: it returned without scoring any position")
        return search

    def _run(self, search: Search, start: Callable[[], ndarray]) -> None:
        if self.kind == "function":
            box = search.problem.lower.copy(), search.problem.upper.copy()
            self.code(search.score, *box, search.budget, search.rng, **self.keywords)
        elif self.kind == "mealpy":
            solve_with_mealpy(self.code, self.keywords, search, start())
        else:
            # Each run has an object of its own, in case it keeps any state.
            host = (
                self.code(**self.keywords)
                if isinstance(self.code, type)
                else copy.deepcopy(self.code)
            )
            search.run(self.steer(host) if self.steer else host, start())


def _keywords(name: str, code: Any, parameters: Mapping[str, float]) -> dict[str, float]:
    """`set` reaches any keyword whose default is a number, in any case."""
    keywords = {}
    for key, value in parameters.items():
        owner, _, asked = key.lower().partition(".")
        if owner != name.lower():
            continue
        declared = inspect.signature(code).parameters.values() if callable(code) else ()
        known = {
            each.name.lower(): each
            for each in declared
            if type(each.default) in (int, float) and each.name not in SET_BY_THE_BUDGET
        }
        if asked not in known:
            raise OptionError(
                f"{name} has no parameter {asked!r}; it has {', '.join(known) or 'none'}"
            )
        is_whole = type(known[asked].default) is int and value.is_integer()
        keywords[known[asked].name] = int(value) if is_whole else value
    if keywords and isinstance(code, type) and dataclasses.is_dataclass(code):
        ranged = {each.name for each in dataclasses.fields(code) if each.metadata} & keywords.keys()
        configured(code(), name, {f"{name}.{each}": keywords[each] for each in ranged})
    return keywords
