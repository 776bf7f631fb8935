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
from glscluster.optimizers.catalogue import GUIDED
from glscluster.optimizers.mealpy_adapter import solve_with_mealpy
from glscluster.optimizers.parameters import configured
from glscluster.optimizers.plugins import Plugin
from glscluster.optimizers.search import BudgetSpent, Optimizer, Search
from glscluster.optimizers.user_code import describe, running

ARGUMENTS = ("score", "lower", "upper", "evaluations", "rng")
SET_BY_THE_BUDGET = ("epoch", "pop_size")  # mealpy's names.

Steer = Callable[[Optimizer], Optimizer]


@dataclass(frozen=True)
class Outside:
    """A plug-in that is ready to run."""

    name: str
    plugin: Plugin
    keywords: Mapping[str, float]  # From `set`.
    steer: Steer | None = None  # Wraps it in GLS.

    @classmethod
    def of(
        cls, name: str, plugin: Plugin, parameters: Mapping[str, float], steer: Steer | None
    ) -> "Outside":
        """Check that a plug-in can run with these `set` parameters, and return it ready to."""
        code = plugin.load()
        if plugin.kind == "function":
            try:
                inspect.signature(code).bind(*ARGUMENTS)
            except TypeError:
                raise OptionError(f"{name} must take ({', '.join(ARGUMENTS)})") from None
        if steer and plugin.kind != "class":
            raise OptionError(f"{name} cannot run: GLS steers only a class with generations()")
        return cls(name, plugin, _keywords(name.removeprefix(GUIDED), code, parameters), steer)

    def run(self, search: Search, start: Callable[[], ndarray]) -> Search:
        """Spend the search's budget, from the population that `start` draws, and return it.

        An optimiser that stops early keeps what it found, and `search.remaining` tells of it.
        """
        search.is_checked = True
        # A copy draws the seed, so that the optimiser gets `search.rng` untouched.
        seed = int(copy.deepcopy(search.rng).integers(2**32))
        try:
            with running(self.plugin.home, seed), suppress(BudgetSpent):
                self._call(search, start)
        except (Exception, SystemExit) as error:
            raise OptimizerError(f"{self.name} failed: {describe(error)}") from error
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
            solve_with_mealpy(code, self.keywords, search, start())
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
