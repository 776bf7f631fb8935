"""The table of methods, which feeds the options, the help, `compare` and the contract tests."""

import functools
import pkgutil
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from glscluster.errors import OptionError
from glscluster.parameters import configured

GUIDED = "gls-"
GLS_ALPHA = 30.0  # The published threshold of dispersion.


class Method(NamedTuple):
    """Classes are given by name, so that `--help` can list the methods without loading numba."""

    implementation: str
    init: str = "uniform"
    searches: bool = True  # An optimiser, which GLS can steer and k-means follows.
    guidance: str = "optimizers.gls:Guidance"
    memory: int = 5  # GLS's C_max, in populations.
    enhanced: bool = False  # Knows that its coordinates are centres, and has budgets of its own.


METHODS = {
    "egpc": Method(
        "clustering.egpc:EnhancedGPC",
        init="kmeans++",
        guidance="clustering.guidance:StoneGuidance",
        memory=3,
        enhanced=True,
    ),
    "gpc": Method("optimizers.gpc:GPC"),
    "gpc-sum": Method("optimizers.gpc:AdditiveGPC"),
    "ga": Method("optimizers.ga:GeneticAlgorithm"),
    "de": Method("optimizers.de:DifferentialEvolution"),
    "abc": Method("optimizers.abc:BeeColony"),
    "goa": Method("optimizers.goa:Grasshoppers"),
    "kmeans": Method("clustering.kmeans:KMeans", init="kmeans++", searches=False),
    "fcm": Method("clustering.fcm:FuzzyCMeans", init="kmeans++", searches=False),
}
SEARCH_NAMES = [
    prefix + name for name, method in METHODS.items() if method.searches for prefix in (GUIDED, "")
]
METHOD_NAMES = SEARCH_NAMES + [name for name, method in METHODS.items() if not method.searches]


def method_named(name: str) -> Method:
    return METHODS[name.removeprefix(GUIDED)]


def build(name: str, parameters: Mapping[str, float]) -> Any:
    """The optimiser, or the method without a search, of this name."""
    method = method_named(name)
    host = configured(_load(method.implementation)(), name.removeprefix(GUIDED), parameters)
    if not name.startswith(GUIDED):
        return host
    guided = _load("optimizers.gls:GLS")(host, _load(method.guidance)(), memory=method.memory)
    return configured(guided, "gls", parameters)


def check_parameters(parameters: Mapping[str, float]) -> None:
    for key in parameters:
        owner = str(key).partition(".")[0]
        if owner not in (*METHODS, "gls"):
            owners = ", ".join([*METHODS, "gls"])
            raise OptionError(f"in {key!r}, the name before the dot must be one of {owners}")
        build(GUIDED + "gpc" if owner == "gls" else owner, parameters)


def check_parameters_apply(parameters: Mapping[str, float], methods: Sequence[str]) -> None:
    """A parameter of a method that does not run would be ignored in silence."""
    owners = {name.removeprefix(GUIDED) for name in methods}
    owners |= {"gls" for name in methods if name.startswith(GUIDED)}
    for key in parameters:
        if key.partition(".")[0] not in owners:
            raise OptionError(f"{key} belongs to no method in use ({', '.join(methods)})")


@functools.cache
def _load(path: str) -> Any:
    return pkgutil.resolve_name(f"glscluster.{path}")
