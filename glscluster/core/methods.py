"""From a method's name to the object that does its work."""

from collections.abc import Mapping
from typing import Any

from glscluster.core.direct import FuzzyCMeans, KMeans
from glscluster.core.egpc.guidance import StoneGuidance
from glscluster.core.egpc.optimizer import EnhancedGPC
from glscluster.optimizers.abc import BeeColony
from glscluster.optimizers.de import DifferentialEvolution
from glscluster.optimizers.ga import GeneticAlgorithm
from glscluster.optimizers.gls import GLS, Guidance
from glscluster.optimizers.goa import Grasshoppers
from glscluster.optimizers.gpc import GPC, AdditiveGPC
from glscluster.optimizers.parameters import configured
from glscluster.optimizers.plugins import GUIDED, Plugin
from glscluster.optimizers.pso import ParticleSwarm

CLASSES: dict[str, Any] = {
    "egpc": EnhancedGPC,
    "gpc": GPC,
    "gpc-sum": AdditiveGPC,
    "ga": GeneticAlgorithm,
    "de": DifferentialEvolution,
    "abc": BeeColony,
    "goa": Grasshoppers,
    "pso": ParticleSwarm,
    "kmeans": KMeans,
    "fcm": FuzzyCMeans,
}


def build(
    method: str, parameters: Mapping[str, float], plugins: Mapping[str, Plugin] | None = None
) -> Any:
    """Raises `OptionError` for a parameter that the method lacks, or one out of its range."""
    name = method.removeprefix(GUIDED)

    def steered(host: Any) -> GLS:
        guided = GLS(host, StoneGuidance(), memory=3) if name == "egpc" else GLS(host, Guidance())
        return configured(guided, "gls", parameters)

    if plugins and name in plugins:
        from glscluster.optimizers.outside import Outside

        steered(None)  # To check its parameters now.
        return Outside.of(method, plugins[name], parameters, None if name == method else steered)
    host = configured(CLASSES[name](), name, parameters)
    return host if name == method else steered(host)
