"""The options of `compare`: the keywords of its function, and the flags of its command."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import field, replace
from pathlib import Path
from typing import Any, Self

from glscluster.batch.options import FolderOptions, ReferenceOptions, RunningOptions
from glscluster.core.options import (
    METHOD_NAMES,
    PAPER_EVALUATIONS,
    PAPER_POPULATION,
    STARTS,
    SearchOptions,
    check_method,
    check_parameters_apply,
    owners_of,
)
from glscluster.errors import OptionError
from glscluster.image.options import ReadingOptions
from glscluster.measures.formulas import (
    ALL_MEASURES,
    NEED_REFERENCES,
    OBJECTIVES,
    PICTURE_MEASURES,
    Weights,
)
from glscluster.optimizers.catalogue import (
    DIRECT_METHODS,
    GUIDED,
    METHODS,
    UNGUIDED_METHODS,
    default_start,
)
from glscluster.optimizers.plugins import Plugin, named_methods
from glscluster.options import (
    MAX_CLUSTERS,
    MAX_SEED,
    SWITCH,
    Kind,
    Options,
    TerminalOptions,
    ThreadOptions,
    choice,
    comma_list,
    integer,
    listed,
    number_list,
    one_of,
    option,
    option_group,
    path,
    whole_number,
)
from glscluster.palette.options import FittingOptions

DEFAULT_METHODS = (
    "kmeans",
    "kmeans-restarts",
    "ga",
    "de",
    "abc",
    "goa",
    "gpc",
    "gls-gpc",
    "gls-egpc",
)
MAX_RUNS = 10_000
MAX_RUNS_IN_ALL = 1_000_000
OWN_STARTS = "own"  # Each method starts as it does in `cluster`.
OBJECTIVE = "objective"  # As a measure: whichever one the run minimised.
FEW_RUNS = 5  # With more, only the first `PICTURE_RUNS` get SSIM, FSIM and BDE.
PICTURE_RUNS = 3


def _check_ks(name: str, value: Any) -> tuple[int, ...]:
    return tuple(sorted(set(number_list(name, value, 2, MAX_CLUSTERS, MAX_CLUSTERS))))


def _distinct(name: str, items: Iterable[str]) -> tuple[str, ...]:
    """Return each item once, and refuse an empty list."""
    distinct = tuple(dict.fromkeys(items))
    if not distinct:
        raise OptionError(f"`{name}=` must name at least one")
    return distinct


def _some_of(*choices: str) -> Kind:
    """Make the kind for a list of these words."""

    def check(name: str, value: Any) -> tuple[str, ...]:
        words = [str(item).strip().lower() for item in listed(value)]
        return _distinct(name, (one_of(name, word, choices) for word in words))

    return comma_list("LIST", check)


@option_group(kw_only=True)
class StudyOptions(Options):
    """What a study compares, and on which terms. The defaults are the paper's."""

    k: Any = option(
        (3,),
        comma_list("N|N-M|N,M", _check_ks),
        "The numbers of clusters.",
        flags="-k",
        default_text="3",
    )
    runs: int = option(50, integer(1, MAX_RUNS), "Runs of each method on each problem.")
    methods: Any = option(
        DEFAULT_METHODS,
        comma_list("LIST", _distinct),
        f"Any of {METHOD_NAMES}.",
        in_python="Also functions and classes, or a dict with labels.",
        default_text=",".join(DEFAULT_METHODS),
    )
    objectives: Sequence[str] = option(
        ("cf1", "cf2", "cf3"),
        _some_of(*OBJECTIVES),
        f"Any of {', '.join(OBJECTIVES)}.",
        default_text="cf1,cf2,cf3",
    )
    rank_by: Sequence[str] = option(
        (OBJECTIVE,),
        _some_of(OBJECTIVE, *ALL_MEASURES),
        f"What to rank and test: the objective, or any of {', '.join(ALL_MEASURES)}.",
        default_text=OBJECTIVE,
    )
    against: Any = option(
        None,
        Kind("METHOD", completions=METHODS),
        "The method under test. Wins and losses are its own, against each of the others.",
        default_text="the last",
    )
    population: int = SearchOptions.like(
        "population", default=PAPER_POPULATION, default_text=None, section="Searching"
    )
    evaluations: int = SearchOptions.like(
        "evaluations", default=PAPER_EVALUATIONS, default_text=None, section="Searching"
    )
    init: str | None = option(
        None,
        choice((*STARTS, OWN_STARTS)),
        "Every method's start. With own, each starts as it does in cluster.",
        default_text="uniform for searches, and kmeans++ for the others",
        section="Searching",
    )
    exact: bool = option(
        False, SWITCH, "Search the exact colours, not a few thousand cells.", section="Searching"
    )
    seed: int = SearchOptions.like("seed", help="The first run's seed.", section="Searching")
    weights: Weights = SearchOptions.like("weights", section="Searching")
    set: Mapping[str, float] = SearchOptions.like("set", section="Searching")
    plugins: Mapping[str, Plugin] = field(default_factory=dict)  # By name, without "gls-".

    @classmethod
    def asked(cls, keywords: Mapping[str, Any]) -> Self:
        """Make the options as a user gave them, loading any optimisers of their own."""
        named = dict(keywords)
        if "methods" in named:
            named["methods"], named["plugins"] = named_methods(named["methods"], METHODS)
        if named.get("against") is not None:
            methods = named.get("methods", ())
            named["against"] = _name_among(named["against"], methods, named.get("plugins", {}))
        return super().asked(named)

    def __post_init__(self) -> None:
        super().__post_init__()
        whole_number("seed", self.seed, 0, MAX_SEED - self.runs + 1)
        search = SearchOptions(
            population=self.population, evaluations=self.evaluations, weights=self.weights
        )
        search.check_size(max(self.k))

    def check_study(self, images: int, *, has_references: bool) -> None:
        """Check what depends on the images, or on options that a resumed study supplies."""
        for method in self.methods:
            check_method("methods", method, self.plugins)
        if len({name.lower() for name in self.methods}) < len(self.methods):
            raise OptionError("two methods differ only in case; label one, as in other=mine.py:DE")
        for measure in self.rank_by:
            if measure in NEED_REFERENCES and not has_references:
                raise OptionError(f"ranking by {measure} needs `truth=`")
        check_parameters_apply(self.set, self.methods)
        one_of("against", self.tested_method, self.methods)
        total = images * self.runs_per_image
        if total > MAX_RUNS_IN_ALL:
            raise OptionError(
                f"that is {total:,} runs, and a study holds at most {MAX_RUNS_IN_ALL:,}; "
                "lower `runs=`, or split the images"
            )

    @property
    def tested_method(self) -> str:
        """The method that is tested against each of the others."""
        return self.against or self.methods[-1]

    @property
    def runs_per_image(self) -> int:
        """How many runs the study does on each image."""
        groups = sum(len(self.objectives_of(method)) for method in self.methods)
        return len(self.k) * groups * self.runs

    @property
    def picture_runs(self) -> int:
        """How many runs of each group get the measures that look at every pixel."""
        is_ranked = any(name in PICTURE_MEASURES for name in self.rank_by)
        return self.runs if is_ranked or self.runs <= FEW_RUNS else PICTURE_RUNS

    def resuming(self, stored: "StudyOptions") -> Self:
        """Return these options, with those that were not given taken from a stored study."""
        known = replace(self, plugins={**stored.plugins, **self.plugins})
        return known.inheriting(stored.changes())

    def without(self, methods: Collection[str]) -> Self:
        """Return these options without some methods, unless that would leave none."""
        kept = [method for method in self.methods if method not in methods] or self.methods
        return replace(self, methods=kept, against=self.against if self.against in kept else None)

    def plugin_of(self, method: str) -> Plugin | None:
        """Return the user's optimiser behind a method, or `None` if it is built in."""
        return self.plugins.get(method.removeprefix(GUIDED))

    def lacks_code_of(self, method: str) -> bool:
        """Return whether a method is a user's that only the stored study names."""
        plugin = self.plugin_of(method)
        return plugin is not None and plugin.code is None

    def objectives_of(self, method: str) -> Sequence[str | None]:
        """Return the objectives that a method is run under: just `None` if it has no search."""
        return (None,) if method in DIRECT_METHODS else self.objectives

    def start_of(self, method: str) -> str:
        """Return how a method starts. By default searches start alike, and others at their best."""
        if plugin := self.plugin_of(method):
            if plugin.kind == "function":
                return OWN_STARTS
            return str(self.init) if self.init in STARTS else "uniform"
        if self.init == OWN_STARTS or (self.init is None and method in UNGUIDED_METHODS):
            return default_start(method)
        return self.init or "uniform"

    def parameters_of(self, methods: Sequence[str]) -> dict[str, float]:
        """Return the parameters in `set` that any of these methods reads."""
        owners = owners_of(methods)
        return {key: value for key, value in self.set.items() if key.partition(".")[0] in owners}

    def for_run(self, method: str, objective: str | None, number: int) -> FittingOptions:
        """Return the options of one run. They do not depend on what else the study holds."""
        start = self.start_of(method)
        return FittingOptions(
            k=min(self.k),
            method=method,
            objective=objective or "mse",
            weights=self.weights,
            population=self.population,
            evaluations=self.evaluations,
            set=self.parameters_of([method]),
            init=None if start == OWN_STARTS else start,
            plugins=self.plugins,
            seed=self.seed + number,
        )


def _name_among(method: Any, names: Sequence[str], plugins: Mapping[str, Plugin]) -> str:
    """Return the name that a method has in a study, where its code may have got a label."""
    (name,), its_plugins = named_methods([method], METHODS)
    if name not in names:
        for label, plugin in plugins.items():
            if any(map(plugin.is_same_as, its_plugins.values())):
                return label
    return name


@option_group()
class CompareOptions(
    StudyOptions, ReferenceOptions, ReadingOptions, FolderOptions, RunningOptions, ThreadOptions
):
    """The keywords of `glscluster.compare`."""

    output: str | os.PathLike[str] | None = option(
        None, path("DIR"), "The study's folder. Without one, nothing is written."
    )


@option_group(kw_only=True)
class CompareFlags(CompareOptions, TerminalOptions):
    """The flags of `glscluster compare`."""

    output: Path = option(
        Path("comparison"), path("DIR"), "The study's folder.", flags="-o --output"
    )
