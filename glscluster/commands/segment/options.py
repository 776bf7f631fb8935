"""How many regions an image is cut into."""

from dataclasses import dataclass

from glscluster.errors import OptionError
from glscluster.options import Options, real_number, whole_number

MOST_REGIONS, MOST_DETAIL = 5000, 10


@dataclass(frozen=True, kw_only=True)
class RegionOptions(Options):
    regions: int | None = None
    detail: float = 0.0
    seed: int = 0

    def __post_init__(self) -> None:
        if self.regions is not None:
            self._store("regions", whole_number("regions", self.regions, 1, MOST_REGIONS))
            if "detail" in self.given:
                raise OptionError("give `regions=` or `detail=`, not both")
        self._store("detail", real_number("detail", self.detail, -MOST_DETAIL, MOST_DETAIL))
        self._store("seed", whole_number("seed", self.seed, 0, 2**63 - 1))
