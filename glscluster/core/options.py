"""How centres are searched for."""

import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from glscluster.errors import OptionError
from glscluster.measures.formulas import CF1_WEIGHTS, OBJECTIVES, Weights
from glscluster.optimizers.plugins import GUIDED, Plugin, named_methods
from glscluster.options import Options, check_flag, finite_numbers, one_of, whole_number

OPTIMIZERS = ("egpc", "gpc", "gpc-sum", "ga", "de", "abc", "goa", "pso")
DIRECT_METHODS = ("kmeans", "fcm")  # These iterate from one start, with no search.
SEARCHES = tuple(prefix + name for name in OPTIMIZERS for prefix in (GUIDED, ""))
METHODS = SEARCHES + DIRECT_METHODS
EFFORTS = ("fast", "normal", "best")
STARTS = ("uniform", "kmeans++")

# The paper's 50 iterations, with our choice of population.
PAPER_POPULATION, PAPER_EVALUATIONS = 50, 2500
MOST_POPULATION, MOST_EVALUATIONS = 2000, 10_000_000
MOST_CENTRES_IN_A_POPULATION = 50_000


@dataclass(frozen=True, kw_only=True)
class SearchOptions(Options):
    method: str = "gls-egpc"
    objective: str = "mse"
    weights: Weights = CF1_WEIGHTS
    refine: bool = True
    effort: str = "normal"
    population: int | None = None
    evaluations: int | None = None
    set: Mapping[str, float] = field(default_factory=dict)
    init: str | None = None
    seed: int = 0
    plugins: Mapping[str, Plugin] = field(default_factory=dict)  # By name, without "gls-".

    @classmethod
    def asked(cls, keywords: Mapping[str, Any]) -> Self:
        if "method" not in keywords:
            return super().asked(keywords)
        (name,), plugins = named_methods([keywords["method"]], METHODS)
        return super().asked(
            {**keywords, "method": name} | ({"plugins": plugins} if plugins else {})
        )

    def __post_init__(self) -> None:
        self._store("seed", whole_number("seed", self.seed, 0, 2**63 - 1))
        if self.population is not None:
            self._store(
                "population", whole_number("population", self.population, 2, MOST_POPULATION)
            )
        if self.evaluations is not None:
            span = self.population or 2, MOST_EVALUATIONS
            self._store("evaluations", whole_number("evaluations", self.evaluations, *span))
        self._store("weights", finite_numbers("weights", self.weights, 3))
        if min(self.weights) < 0 or not any(self.weights):
            raise OptionError("`weights=` must not be negative or all zero")
        check_flag("refine", self.refine)
        check_method("method", self.method, self.plugins)
        one_of("objective", self.objective, OBJECTIVES)
        one_of("effort", self.effort, EFFORTS)
        if self.init is not None:
            one_of("init", self.init, STARTS)
        if not isinstance(self.set, Mapping) or not all(
            isinstance(value, numbers.Real) for value in self.set.values()
        ):
            raise OptionError("`set=` must give each parameter a number, as in de.f=0.5")
        self._store("set", {str(key).lower(): float(value) for key, value in self.set.items()})

    @property
    def searches(self) -> bool:
        return self.method not in DIRECT_METHODS

    @property
    def is_enhanced(self) -> bool:
        """The enhanced GPC knows that its coordinates are centres, and has budgets of its own."""
        return self.method.removeprefix(GUIDED) == "egpc"

    @property
    def is_default_search(self) -> bool:
        return self.is_enhanced and self.objective == "mse" and self.refine and not self.init

    @property
    def ends_at_means(self) -> bool:
        return self.refine if self.searches else self.method == "kmeans"

    @property
    def start(self) -> str:
        return self.init or ("kmeans++" if self.is_enhanced or not self.searches else "uniform")

    def check_size(self, k: int) -> None:
        if self.population and self.population * k > MOST_CENTRES_IN_A_POPULATION:
            raise OptionError(
                f"`population=` times k must be at most {MOST_CENTRES_IN_A_POPULATION:,}, "
                f"not {self.population:,} times {k}"
            )


def check_method(option: str, name: Any, plugins: Mapping[str, Plugin]) -> None:
    if not (isinstance(name, str) and (name in METHODS or name.removeprefix(GUIDED) in plugins)):
        built_in = ", ".join(METHODS)
        raise OptionError(
            f"`{option}=` must be one of {built_in}, or your own as FILE.py:NAME, not {name!r}"
        )


def owners_of(methods: Sequence[str]) -> set[str]:
    """What the keys of their parameters start with."""
    guided = {"gls" for name in methods if name.startswith(GUIDED)}
    return guided | {name.removeprefix(GUIDED).lower() for name in methods}


def check_parameters_apply(parameters: Mapping[str, float], methods: Sequence[str]) -> None:
    """A parameter of a method that does not run would be ignored in silence."""
    for key in parameters:
        if key.partition(".")[0] not in owners_of(methods):
            raise OptionError(f"{key} belongs to no method in use ({', '.join(methods)})")
