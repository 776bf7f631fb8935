"""The built-in methods. To add an optimiser, write its file in this folder and list it here.

Classes are named as text, so that listing the methods imports none of them, nor NumPy.
"""

from typing import NamedTuple

GUIDED = "gls-"  # Before an optimiser's name, this lets GLS steer it.


class Method(NamedTuple):
    """Where a method's class is, and how it is run."""

    location: str  # "module:Class", within the package.
    start: str = "uniform"  # How its first centres are drawn, unless `init` says otherwise.
    searches: bool = True  # It is an `Optimizer` with a budget; otherwise it has `fit`.
    can_be_guided: bool = True


CATALOGUE = {
    "egpc": Method("core.egpc:EnhancedGPC", "kmeans++"),
    "gpc": Method("optimizers.gpc:GPC"),
    "gpc-sum": Method("optimizers.gpc:AdditiveGPC"),
    "ga": Method("optimizers.ga:GeneticAlgorithm"),
    "de": Method("optimizers.de:DifferentialEvolution"),
    "abc": Method("optimizers.abc:BeeColony"),
    "goa": Method("optimizers.goa:Grasshoppers"),
    "pso": Method("optimizers.pso:ParticleSwarm"),
    "kmeans-restarts": Method("core.baselines:KMeansRestarts", "kmeans++", can_be_guided=False),
    "kmeans": Method("core.baselines:KMeans", "kmeans++", searches=False, can_be_guided=False),
    "fcm": Method("core.baselines:FuzzyCMeans", "kmeans++", searches=False, can_be_guided=False),
}

OPTIMIZERS = tuple(name for name, method in CATALOGUE.items() if method.can_be_guided)
UNGUIDED_METHODS = tuple(name for name in CATALOGUE if name not in OPTIMIZERS)
DIRECT_METHODS = tuple(name for name, method in CATALOGUE.items() if not method.searches)
METHODS = tuple(prefix + name for name in OPTIMIZERS for prefix in (GUIDED, "")) + UNGUIDED_METHODS


def default_start(method: str) -> str:
    """Return how this method draws its first centres. A user's own optimiser starts uniformly."""
    name = method.removeprefix(GUIDED)
    return CATALOGUE[name].start if name in CATALOGUE else "uniform"
