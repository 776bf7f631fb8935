"""How centres are searched for."""

import numbers
from collections.abc import Mapping, Sequence
from dataclasses import field
from typing import TYPE_CHECKING, Any, Self

from glscluster.errors import OptionError
from glscluster.measures.formulas import CF1_WEIGHTS, OBJECTIVES, Weights
from glscluster.optimizers.catalogue import (
    DIRECT_METHODS,
    GUIDED,
    METHODS,
    OPTIMIZERS,
    UNGUIDED_METHODS,
    default_start,
)
from glscluster.options import (
    MAX_SEED,
    SWITCH,
    Kind,
    Options,
    choice,
    integer,
    option,
    option_group,
    several_numbers,
    whole_number,
)

if TYPE_CHECKING:
    from glscluster.optimizers.plugins import Plugin

EFFORT_NAMES = ("fast", "normal", "best")
STARTS = ("uniform", "kmeans++")

# The paper's 50 iterations, with our choice of population.
PAPER_POPULATION = 50
PAPER_EVALUATIONS = 2500
MAX_POPULATION = 2000
MAX_EVALUATIONS = 10_000_000
MAX_CENTRES_IN_POPULATION = 50_000


METHOD_NAMES = (
    f"{', '.join(OPTIMIZERS)}, each also with gls- before it; {', '.join(UNGUIDED_METHODS)}; "
    "or your own, as FILE.py:NAME, package.module:NAME or mealpy:CLASS"
)


def _parse_assignment(text: str) -> tuple[str, float]:
    """Return the key and the number of a text such as "de.f=0.5"."""
    key, value = text.split("=")
    return key.strip().lower(), float(value)


def _check_parameters(name: str, given: Any) -> dict[str, float]:
    """Check methods' own parameters: a dict, or the pairs that the flags give."""
    if isinstance(given, tuple):
        if len(set(given)) > len(dict(given)):
            raise OptionError(f"`{name}=` gives a parameter twice, with different values")
        given = dict(given)
    if not isinstance(given, Mapping) or not all(
        isinstance(value, numbers.Real) for value in given.values()
    ):
        raise OptionError(f"`{name}=` must give each parameter a number, as in de.f=0.5")
    return {str(key).lower(): float(value) for key, value in given.items()}


@option_group(kw_only=True)
class SearchOptions(Options):
    """The method that places the centres, its objective and its budget."""

    section = "Searching"

    effort: str = option("normal", choice(EFFORT_NAMES), "How long to search.")
    seed: int = option(0, integer(0, MAX_SEED), "The same seed gives the same result.")
    method: Any = option("gls-egpc", Kind("NAME", completions=METHODS), f"One of {METHOD_NAMES}.")
    objective: str = option("mse", choice(OBJECTIVES), "What the search minimises.")
    refine: bool = option(True, SWITCH, "Finish the search's centres with k-means.")
    population: int | None = option(
        None, integer(2, MAX_POPULATION), "Workers in the search.", default_text="by effort"
    )
    evaluations: int | None = option(
        None, integer(2, MAX_EVALUATIONS), "The search's exact budget.", default_text="by effort"
    )
    init: str | None = option(
        None, choice(STARTS), "How the method starts.", default_text="its own way"
    )
    weights: Weights = option(
        CF1_WEIGHTS,
        several_numbers("W1,W2,W3", "0.3,0.3,0.4"),
        "CF1's weights.",
        default_text="0.3,0.3,0.4",
    )
    set: Mapping[str, float] = option(
        {},
        Kind("METHOD.NAME=VALUE", _check_parameters, _parse_assignment, "de.f=0.5", "listed"),
        "Methods' own parameters, such as de.f=0.5.",
        in_python='Here a dict, such as {"de.f": 0.5}.',
    )
    plugins: Mapping[str, "Plugin"] = field(default_factory=dict)  # By name, without "gls-".

    @classmethod
    def asked(cls, keywords: Mapping[str, Any]) -> Self:
        """Make the options from a caller's keywords, loading `method` if it is the user's own."""
        if "method" not in keywords:
            return super().asked(keywords)
        from glscluster.optimizers.plugins import named_methods

        (name,), plugins = named_methods([keywords["method"]], METHODS)
        return super().asked(
            {**keywords, "method": name} | ({"plugins": plugins} if plugins else {})
        )

    def __post_init__(self) -> None:
        super().__post_init__()
        check_method("method", self.method, self.plugins)
        if self.population and self.evaluations:
            whole_number("evaluations", self.evaluations, self.population, MAX_EVALUATIONS)
        if min(self.weights) < 0 or not any(self.weights):
            raise OptionError("`weights=` must not be negative or all zero")

    @property
    def searches(self) -> bool:
        """Whether the method has a search with a budget, unlike k-means and fuzzy c-means."""
        return self.method not in DIRECT_METHODS

    @property
    def is_enhanced(self) -> bool:
        """Whether the method is the enhanced GPC, which has budgets of its own."""
        return self.method.removeprefix(GUIDED) == "egpc"

    @property
    def is_default_search(self) -> bool:
        """Whether this is the enhanced GPC under MSE, with its own start and closing k-means."""
        return self.is_enhanced and self.objective == "mse" and self.refine and not self.init

    @property
    def ends_at_means(self) -> bool:
        """Whether the last step is k-means, which leaves each centre at its cluster's mean."""
        return self.refine if self.searches else self.method == "kmeans"

    @property
    def start(self) -> str:
        """How the first centres are drawn: "uniform" or "kmeans++"."""
        return self.init or default_start(self.method)

    def check_size(self, k: int) -> None:
        """Raise `OptionError` if the population is too large for k centres."""
        if self.population and self.population * k > MAX_CENTRES_IN_POPULATION:
            raise OptionError(
                f"`population=` times k must be at most {MAX_CENTRES_IN_POPULATION:,}, "
                f"not {self.population:,} times {k}"
            )


def check_method(option: str, name: Any, plugins: Mapping[str, "Plugin"]) -> None:
    """Raise `OptionError`, naming the `option`, unless `name` is built in or among `plugins`."""
    if not (isinstance(name, str) and (name in METHODS or name.removeprefix(GUIDED) in plugins)):
        built_in = ", ".join(METHODS)
        raise OptionError(
            f"`{option}=` must be one of {built_in}, or your own as FILE.py:NAME, not {name!r}"
        )


def owners_of(methods: Sequence[str]) -> set[str]:
    """Return what the keys of these methods' parameters start with, such as "de" and "gls"."""
    guided = {"gls" for name in methods if name.startswith(GUIDED)}
    return guided | {name.removeprefix(GUIDED).lower() for name in methods}


def check_parameters_apply(parameters: Mapping[str, float], methods: Sequence[str]) -> None:
    """Raise `OptionError` for a parameter of a method that is not among `methods`."""
    for key in parameters:
        if key.partition(".")[0] not in owners_of(methods):
            raise OptionError(f"{key} belongs to no method in use ({', '.join(methods)})")
