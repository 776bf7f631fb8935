"""How classes are found, and how pixels are given to them."""

from dataclasses import dataclass
from typing import Literal

from glscluster.options import (
    MOST_CLUSTERS,
    Options,
    check_flag,
    one_of,
    real_number,
    whole_number,
)
from glscluster.palette.options import AUTO, WEIGHTINGS

MOST_CLASSES = MOST_CLUSTERS - 1  # One value is kept for excluded pixels.
MOST_SMOOTHING, MOST_MIN_SIZE = 10, 10**9
# Saved classes are fitted already, so these cannot go with them.
FITTING_NAMES = ("max_k", "brightness", "seed", "weight_by")


@dataclass(frozen=True, kw_only=True)
class ClassOptions(Options):
    k: int | Literal["auto"] = "auto"
    max_k: int = 12
    brightness: float | None = None  # `None`: as little as will part the classes.
    seed: int = 0
    weight_by: str = "pixel"
    smooth: float = 1.0
    min_size: int = 0
    objects: bool = False

    def __post_init__(self) -> None:
        if not (isinstance(self.k, str) and self.k == AUTO):
            self._store("k", whole_number("k", self.k, 1, MOST_CLASSES, ", or auto"))
        self._store("max_k", whole_number("max_k", self.max_k, 1, MOST_CLASSES))
        if self.brightness is not None:
            self._store("brightness", real_number("brightness", self.brightness, 0, 1))
        self._store("seed", whole_number("seed", self.seed, 0, 2**63 - 1))
        one_of("weight_by", self.weight_by, WEIGHTINGS)
        self._store("smooth", real_number("smooth", self.smooth, 0, MOST_SMOOTHING))
        self._store("min_size", whole_number("min_size", self.min_size, 0, MOST_MIN_SIZE))
        check_flag("objects", self.objects)

    @property
    def most(self) -> int:
        return self.max_k if self.k == "auto" else self.k
