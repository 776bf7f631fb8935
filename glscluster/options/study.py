"""The design of a study. Its defaults are the paper's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from glscluster.errors import OptionError
from glscluster.options.checks import (
    MOST_CLUSTERS,
    Options,
    check_flag,
    listed,
    number_list,
    one_of,
    whole_number,
)
from glscluster.options.measures import CF1_WEIGHTS, OBJECTIVES, Weights
from glscluster.options.search import (
    DIRECT_METHODS,
    METHODS,
    MOST_EVALUATIONS,
    MOST_POPULATION,
    PAPER_EVALUATIONS,
    PAPER_POPULATION,
    STARTS,
    SearchOptions,
    check_parameters_apply,
)

MOST_RUNS, MOST_RUNS_IN_ALL = 10_000, 1_000_000
OWN_STARTS = "own"  # Each method starts as it does in `cluster`.
STUDY_STARTS = (*STARTS, OWN_STARTS)


@dataclass(frozen=True, kw_only=True)
class StudyOptions(Options):
    k: Sequence[int] = (3,)
    runs: int = 50
    methods: Sequence[str] = ("kmeans", "ga", "de", "abc", "goa", "gpc", "gls-gpc", "gls-egpc")
    objectives: Sequence[str] = ("cf1", "cf2", "cf3")
    population: int = PAPER_POPULATION
    evaluations: int = PAPER_EVALUATIONS
    seed: int = 0
    set: Mapping[str, float] = field(default_factory=dict)
    init: str | None = None
    weights: Weights = CF1_WEIGHTS
    exact: bool = False
    against: str | None = None

    def __post_init__(self) -> None:
        ks = number_list("k", self.k, 2, MOST_CLUSTERS, MOST_CLUSTERS)
        self._store("k", tuple(sorted(dict.fromkeys(ks))))
        self._store("runs", whole_number("runs", self.runs, 1, MOST_RUNS))
        self._store("methods", _names("methods", self.methods, METHODS))
        self._store("objectives", _names("objectives", self.objectives, tuple(OBJECTIVES)))
        for name, most in (("population", MOST_POPULATION), ("evaluations", MOST_EVALUATIONS)):
            self._store(name, whole_number(name, getattr(self, name), 2, most))
        self._store("seed", whole_number("seed", self.seed, 0, 2**63 - self.runs))
        check_flag("exact", self.exact)
        if self.init is not None:
            one_of("init", self.init, STUDY_STARTS)
        if self.against is not None:
            # It is checked against `methods` once a resumed study has supplied those.
            one_of("against", self.against, METHODS)
        first = self.search(self.methods[0], None, 0)
        first.check_size(max(self.k))
        self._store("set", first.set)
        self._store("weights", first.weights)

    @property
    def reference(self) -> str:
        """The method that the others are tested against."""
        return self.against or self.methods[-1]

    def objectives_of(self, method: str) -> Sequence[str | None]:
        return (None,) if method in DIRECT_METHODS else self.objectives

    def start_of(self, method: str) -> str:
        """By default searches start alike, and a method with no search from its best start."""
        if self.init == OWN_STARTS or (self.init is None and method in DIRECT_METHODS):
            return SearchOptions(method=method).start
        return self.init or "uniform"

    def search(self, method: str, objective: str | None, number: int) -> SearchOptions:
        """Run n has the seed `seed + n`, so it does not depend on what else the study holds."""
        return SearchOptions(
            method=method,
            objective=objective or "mse",
            weights=self.weights,
            population=self.population,
            evaluations=self.evaluations,
            set=self.set,
            init=self.start_of(method),
            seed=self.seed + number,
        )

    def check_whole(self, images: int) -> None:
        """What can be judged only when the study's images and all of its options are known."""
        check_parameters_apply(self.set, self.methods)
        one_of("against", self.reference, self.methods)
        groups = sum(len(self.objectives_of(method)) for method in self.methods)
        total = images * len(self.k) * groups * self.runs
        if total > MOST_RUNS_IN_ALL:
            raise OptionError(
                f"that is {total:,} runs, and a study holds at most {MOST_RUNS_IN_ALL:,}; "
                "lower `runs=`, or split the images"
            )


def _names(option: str, value: Any, choices: Sequence[str]) -> tuple[str, ...]:
    names = tuple(dict.fromkeys(str(item).strip().lower() for item in listed(value)))
    if not names:
        raise OptionError(f"`{option}=` must name at least one")
    for name in names:
        one_of(option, name, choices)
    return names
