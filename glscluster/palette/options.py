"""How a palette is fitted."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from glscluster.core.options import SearchOptions, check_parameters_apply
from glscluster.errors import OptionError
from glscluster.options import MOST_CLUSTERS, listed, one_of, parse_hex, whole_number

AUTO = "auto"
COLOR_SPACES = ("rgb", "lab", "oklab")
CENTER_SOURCES = ("record", "means", "picture")
WEIGHTINGS = ("pixel", "image")


@dataclass(frozen=True, kw_only=True)
class FittingOptions(SearchOptions):
    k: int | Literal["auto"] = "auto"
    max_k: int = 12
    color_space: str = "rgb"
    keep: Sequence[str] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (isinstance(self.k, str) and self.k == AUTO):
            self._store("k", whole_number("k", self.k, 1, MOST_CLUSTERS, ", or auto"))
        self._store("max_k", whole_number("max_k", self.max_k, 1, MOST_CLUSTERS))
        one_of("color_space", self.color_space, COLOR_SPACES)
        check_parameters_apply(self.set, [self.method])
        most = self.max_k if self.k == "auto" else self.k
        self.check_size(most)

        kept = {parse_hex(str(code)): code for code in listed(self.keep)}
        if None in kept:
            raise OptionError(f"`keep=` must be hex colours such as f80,003366, not {kept[None]!r}")
        opaque = (bytes(colour or ()).hex() for colour in kept)
        self._store("keep", tuple(dict.fromkeys(c[:6] if c[6:] == "ff" else c for c in opaque)))
        if len(self.keep) > most:
            raise OptionError(f"`keep=` has {len(self.keep)} colours, and there is room for {most}")
