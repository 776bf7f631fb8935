"""A method's own parameters: dataclass fields with a range, which `--set de.f=0.5` can change."""

import dataclasses
from collections.abc import Mapping
from typing import Any, TypeVar

from glscluster.errors import OptionError

Configurable = TypeVar("Configurable")


def parameter(default: float, lowest: float, highest: float) -> Any:
    """Declare a field of an optimiser's dataclass that `--set NAME.FIELD=VALUE` may change.

    Parameters
    ----------
    default : int or float
        Its value unless it is set. If this is an int, only whole numbers are accepted.
    lowest : float
        The least value allowed.
    highest : float
        The greatest value allowed.
    """
    return dataclasses.field(default=default, metadata={"range": (lowest, highest)})


def configured(method: Configurable, name: str, given: Mapping[str, float]) -> Configurable:
    """Return `method`, a dataclass, with each `given` value whose key is "`name`.field".

    Raises `OptionError` for a field that it lacks, or a value out of range.
    """
    if not given:
        return method
    dataclass: Any = method
    known = {field.name: field for field in dataclasses.fields(dataclass) if field.metadata}
    changes = {}
    for key, value in given.items():
        owner, _, attribute = key.partition(".")
        if owner != name:
            continue
        if attribute not in known:
            choices = ", ".join(known) or "none"
            raise OptionError(f"{name} has no parameter {attribute!r}; it has {choices}")
        kind: Any = type(known[attribute].default)
        lowest, highest = known[attribute].metadata["range"]
        if not lowest <= value <= highest or kind(value) != value:
            number = "a whole number" if kind is int else "a number"
            raise OptionError(f"{key} must be {number} from {lowest} to {highest}, not {value:g}")
        changes[attribute] = kind(value)
    return dataclasses.replace(dataclass, **changes) if changes else method
