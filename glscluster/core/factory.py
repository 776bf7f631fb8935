"""From a method's name to the object that does its work."""

import functools
import pkgutil
from collections.abc import Mapping
from typing import Any

from glscluster.core.egpc import StoneGuidance
from glscluster.optimizers.catalogue import CATALOGUE, GUIDED
from glscluster.optimizers.gls import GLS, Guidance
from glscluster.optimizers.parameters import configured
from glscluster.optimizers.plugins import Plugin

# How many populations GLS remembers for the enhanced GPC. Under MSE its generations are long.
EGPC_MEMORY = 3
EGPC_MEMORY_MSE = 2


def build(
    method: str,
    parameters: Mapping[str, float],
    plugins: Mapping[str, Plugin] | None = None,
    objective: str = "mse",
    *,
    reserve: bool = True,
) -> Any:
    """Return a method's optimiser, wrapped in GLS if its name starts with "gls-".

    `parameters` are those of `set`, such as {"de.f": 0.5}, and `plugins` the user's own optimisers
    by name. With `reserve`, the enhanced GPC leaves GLS the budget for at least one round.
    Raises `OptionError` for a parameter that the method lacks, or one out of its range.
    """
    name = method.removeprefix(GUIDED)
    is_guided = name != method

    def guided(host: Any) -> GLS:
        if name != "egpc":
            return configured(GLS(host, Guidance()), "gls", parameters)
        memory = EGPC_MEMORY_MSE if objective == "mse" else EGPC_MEMORY
        return configured(GLS(host, StoneGuidance(), reserve, memory=memory), "gls", parameters)

    if plugins and name in plugins:
        from glscluster.optimizers.outside import Outside

        guided(None)  # To check GLS's parameters now.
        return Outside.of(method, plugins[name], parameters, guided if is_guided else None)
    host = configured(_with_defaults(name), name, parameters)
    return guided(host) if is_guided else host


@functools.cache
def _with_defaults(name: str) -> Any:
    """Import a built-in method and make its object, which is frozen and so can be shared."""
    return pkgutil.resolve_name(f"glscluster.{CATALOGUE[name].location}")()
