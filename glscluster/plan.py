"""The design of a comparison. Its defaults are the paper's."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from glscluster.errors import OptionError
from glscluster.measures import CF1_WEIGHTS, Weights
from glscluster.methods import check_parameters_apply, method_named
from glscluster.settings import (
    MOST_CLUSTERS,
    PAPER_EVALUATIONS,
    PAPER_POPULATION,
    Settings,
    one_of,
    store,
    whole_number,
)

MOST_RUNS = 10_000


@dataclass(frozen=True)
class Plan:
    k: int = 3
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
    against: str | None = None  # The method that the others are tested against; the last one.

    def __post_init__(self) -> None:
        for name in ("methods", "objectives"):
            given = getattr(self, name)
            listed = given.split(",") if isinstance(given, str) else given
            unique = tuple(
                dict.fromkeys(filter(None, (str(item).strip().lower() for item in listed)))
            )
            if not unique:
                raise OptionError(f"{name} must name at least one")
            store(self, name, unique)
        store(self, "k", whole_number("k", self.k, 2, MOST_CLUSTERS))
        store(self, "runs", whole_number("runs", self.runs, 1, MOST_RUNS))
        for method in self.methods:
            for objective in self.objectives:
                self.settings(method, objective, 0)
        check_parameters_apply(self.set, self.methods)
        if self.against is not None:
            one_of("against", self.against, self.methods)

    @property
    def reference(self) -> str:
        return self.against or self.methods[-1]

    def settings(self, method: str, objective: str | None, run: int) -> Settings:
        """Run r has the seed `seed + r`, so it does not depend on what else the study holds."""
        shared = ("k", "population", "evaluations", "set", "init", "weights", "seed")
        settings = Settings(
            method=method,
            objective=objective or "mse",
            **{name: getattr(self, name) for name in shared},
        )
        return dataclasses.replace(settings, seed=settings.seed + run) if run else settings

    def objectives_of(self, method: str) -> Sequence[str | None]:
        return self.objectives if method_named(method).searches else (None,)
