"""The options of `compare`, whose defaults are the paper's, and those that `evaluate` shares."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from glscluster.core.options import (
    DIRECT_METHODS,
    METHODS,
    MOST_EVALUATIONS,
    MOST_POPULATION,
    PAPER_EVALUATIONS,
    PAPER_POPULATION,
    STARTS,
    SearchOptions,
    check_method,
    check_parameters_apply,
    owners_of,
)
from glscluster.errors import OptionError
from glscluster.image.options import pages_asked
from glscluster.measures.formulas import (
    ALL_MEASURES,
    CF1_WEIGHTS,
    NEED_REFERENCES,
    OBJECTIVES,
    PICTURE_MEASURES,
    Weights,
)
from glscluster.optimizers.plugins import GUIDED, Plugin, named_methods
from glscluster.options import (
    MOST_CLUSTERS,
    Options,
    check_flag,
    listed,
    number_list,
    one_of,
    whole_number,
)
from glscluster.palette.options import AUTO, FittingOptions

MOST_RUNS, MOST_RUNS_IN_ALL = 10_000, 1_000_000
OWN_STARTS = "own"  # Each method starts as it does in `cluster`.
OBJECTIVE = "objective"  # As a measure: whichever one the run minimised.
FEW_RUNS, PICTURE_RUNS = 5, 3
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
    rank_by: Sequence[str] = (OBJECTIVE,)
    plugins: Mapping[str, Plugin] = field(default_factory=dict)  # By name, without "gls-".

    @classmethod
    def asked(cls, keywords: Mapping[str, Any]) -> Self:
        named = dict(keywords)
        if "methods" in named:
            named["methods"], named["plugins"] = named_methods(named["methods"], METHODS)
        if (against := named.get("against")) is not None:
            (name,), its_own = named_methods([against], METHODS)
            labels = (
                label
                for label, each in named.get("plugins", {}).items()
                if each in its_own.values()
            )
            named["against"] = name if name in named.get("methods", ()) else next(labels, name)
        return super().asked(named)

    def __post_init__(self) -> None:
        ks = number_list("k", self.k, 2, MOST_CLUSTERS, MOST_CLUSTERS)
        self._store("k", tuple(sorted(dict.fromkeys(ks))))
        self._store("runs", whole_number("runs", self.runs, 1, MOST_RUNS))
        # Their names are checked once a resumed study has supplied its plug-ins.
        self._store("methods", tuple(dict.fromkeys(self.methods)))
        if not self.methods:
            raise OptionError("`methods=` must name at least one")
        self._store("rank_by", _names("rank_by", self.rank_by, (OBJECTIVE, *ALL_MEASURES)))
        self._store("objectives", _names("objectives", self.objectives, tuple(OBJECTIVES)))
        for name, most in (("population", MOST_POPULATION), ("evaluations", MOST_EVALUATIONS)):
            self._store(name, whole_number(name, getattr(self, name), 2, most))
        self._store("seed", whole_number("seed", self.seed, 0, 2**63 - self.runs))
        check_flag("exact", self.exact)
        if self.init is not None:
            one_of("init", self.init, STUDY_STARTS)
        shared = ("population", "evaluations", "set", "weights")
        search = SearchOptions(**{name: getattr(self, name) for name in shared})
        search.check_size(max(self.k))
        self._store("set", search.set)
        self._store("weights", search.weights)

    @property
    def reference(self) -> str:
        """The method that the others are tested against."""
        return self.against or self.methods[-1]

    @property
    def runs_an_image(self) -> int:
        return len(self.k) * sum(len(self.objectives_of(each)) for each in self.methods) * self.runs

    @property
    def picture_runs(self) -> int:
        """How many runs of each group get the measures that look at every pixel."""
        is_ranked = any(name in PICTURE_MEASURES for name in self.rank_by)
        return self.runs if is_ranked or self.runs <= FEW_RUNS else PICTURE_RUNS

    def resuming(self, stored: "StudyOptions") -> Self:
        known = replace(self, plugins={**stored.plugins, **self.plugins})
        return known.inheriting(stored.changes())

    def without(self, methods: Collection[str]) -> Self:
        kept = [method for method in self.methods if method not in methods] or self.methods
        return replace(self, methods=kept, against=self.against if self.against in kept else None)

    def plugin_of(self, method: str) -> Plugin | None:
        return self.plugins.get(method.removeprefix(GUIDED))

    def lacks_code_of(self, method: str) -> bool:
        """Whether only a stored study knows it."""
        return (plugin := self.plugin_of(method)) is not None and plugin.code is None

    def objectives_of(self, method: str) -> Sequence[str | None]:
        return (None,) if method in DIRECT_METHODS else self.objectives

    def start_of(self, method: str) -> str:
        """By default searches start alike, and a method with no search from its best start."""
        if plugin := self.plugin_of(method):
            if plugin.kind == "function":
                return OWN_STARTS
            return str(self.init) if self.init in STARTS else "uniform"
        if self.init == OWN_STARTS or (self.init is None and method in DIRECT_METHODS):
            return SearchOptions(method=method).start
        return self.init or "uniform"

    def parameters_of(self, methods: Sequence[str]) -> dict[str, float]:
        """Those in `set` that any of these methods reads."""
        owners = owners_of(methods)
        return {key: value for key, value in self.set.items() if key.partition(".")[0] in owners}

    def search(self, method: str, objective: str | None, number: int) -> FittingOptions:
        """Run n has the seed `seed + n`, so it does not depend on what else the study holds."""
        return FittingOptions(
            k=min(self.k),
            method=method,
            objective=objective or "mse",
            weights=self.weights,
            population=self.population,
            evaluations=self.evaluations,
            set=self.parameters_of([method]),
            init=None if (start := self.start_of(method)) == OWN_STARTS else start,
            plugins=self.plugins,
            seed=self.seed + number,
        )

    def check_whole(self, images: int, *, has_references: bool) -> None:
        """What can be judged only when the study's images and all of its options are known."""
        for method in self.methods:
            check_method("methods", method, self.plugins)
        if len({name.lower() for name in self.methods}) < len(self.methods):
            raise OptionError("two methods differ only in case; label one, as in other=mine.py:DE")
        if not has_references and (lacking := sorted({*self.rank_by} & {*NEED_REFERENCES})):
            raise OptionError(f"ranking by {lacking[0]} needs `truth=`")
        check_parameters_apply(self.set, self.methods)
        one_of("against", self.reference, self.methods)
        if (total := images * self.runs_an_image) > MOST_RUNS_IN_ALL:
            raise OptionError(
                f"that is {total:,} runs, and a study holds at most {MOST_RUNS_IN_ALL:,}; "
                "lower `runs=`, or split the images"
            )


def ks_asked(value: Any) -> list[Any]:
    """For `evaluate`: numbers, ranges such as "2-8", and "auto", which is the default."""
    ks: list[Any] = []
    for item in [value] if isinstance(value, range) else listed(AUTO if value is None else value):
        is_auto = isinstance(item, str) and item.lower() == AUTO
        ks += [AUTO] if is_auto else number_list("k", item, 1, MOST_CLUSTERS, MOST_CLUSTERS)
    if not ks:
        raise OptionError("`k=` must name at least one")
    return ks


def with_one_page(given: dict[str, Any]) -> dict[str, Any]:
    """A command's options, with its list of pages as the one page that it must be."""
    if "page" not in given:
        return given
    pages = pages_asked(given["page"])
    if not isinstance(pages, tuple) or len(pages) > 1:
        raise OptionError("`page=` must be one page for this command")
    return given | {"page": pages[0]}


def _names(option: str, value: Any, choices: Sequence[str]) -> tuple[str, ...]:
    names = tuple(dict.fromkeys(str(item).strip().lower() for item in listed(value)))
    if not names:
        raise OptionError(f"`{option}=` must name at least one")
    for name in names:
        one_of(option, name, choices)
    return names
