"""What a user can ask for, checked once. The fields are named after the command's options."""

import dataclasses
import math
import numbers
import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypeVar

from glscluster.errors import OptionError
from glscluster.measures import CF1_WEIGHTS, OBJECTIVES, Weights
from glscluster.methods import METHOD_NAMES, check_parameters, check_parameters_apply

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

Source: TypeAlias = "str | os.PathLike[str] | ArrayLike"
Group = TypeVar("Group")

MOST_CLUSTERS = 256
MOST_WORKERS = 2000
MOST_PIXELS = 400_000_000
PIXEL_CEILING = 2**32 - 2  # Pixels are counted and numbered in 32 bits.
# The paper's 50 iterations, with our choice of population.
PAPER_POPULATION, PAPER_EVALUATIONS = 50, 2500
EFFORTS = ("fast", "normal", "best")
STARTS = ("uniform", "kmeans++")
COLOR_SPACES = ("rgb", "lab", "oklab")
CENTER_SOURCES = ("record", "means", "picture")
WEIGHTINGS = ("pixel", "image")


@dataclass(frozen=True)
class Settings:
    """How centres are found."""

    k: int | Literal["auto"] = "auto"
    max_k: int = 12
    method: str = "gls-egpc"
    objective: str = "mse"
    weights: Weights = CF1_WEIGHTS
    refine: bool = True
    effort: str = "normal"
    population: int | None = None
    evaluations: int | None = None
    set: Mapping[str, float] = field(default_factory=dict)
    init: str | None = None
    seed: int = 0
    color_space: str = "rgb"

    def __post_init__(self) -> None:
        if self.k != "auto":
            store(self, "k", whole_number("k", self.k, 1, MOST_CLUSTERS, ", or auto"))
        store(self, "max_k", whole_number("max-k", self.max_k, 1, MOST_CLUSTERS))
        store(self, "seed", whole_number("seed", self.seed, 0, 2**63 - 1))
        if self.population is not None:
            store(self, "population", whole_number("population", self.population, 2, MOST_WORKERS))
        if self.evaluations is not None:
            least = self.population or 2
            store(self, "evaluations", whole_number("evaluations", self.evaluations, least, 10**9))
        store(self, "weights", _numbers("weights", self.weights, 3))
        if min(self.weights) < 0 or not any(self.weights):
            raise OptionError("weights must not be negative or all zero")
        _check_flag("refine", self.refine)
        one_of("method", self.method, METHOD_NAMES)
        one_of("objective", self.objective, OBJECTIVES)
        one_of("effort", self.effort, EFFORTS)
        one_of("color-space", self.color_space, COLOR_SPACES)
        if self.init is not None:
            one_of("init", self.init, STARTS)
        store(self, "set", {key: _numbers(key, [value], 1)[0] for key, value in self.set.items()})
        check_parameters(self.set)


@dataclass(frozen=True)
class Reading:
    """Which pixels of a file are clustered, and what their samples mean."""

    mask: "Source | None" = None
    ignore_color: Sequence[str] = ()
    bands: Sequence[int] | None = None
    page: int | None = None
    range: Sequence[float] | None = None
    icc: bool = True
    max_pixels: int = MOST_PIXELS

    def __post_init__(self) -> None:
        if isinstance(self.ignore_color, str):
            store(self, "ignore_color", (self.ignore_color,))
        self.ignored()
        _check_flag("icc", self.icc)
        if self.bands is not None:
            if not isinstance(self.bands, Collection) or not 1 <= len(self.bands) <= 3:
                raise OptionError("bands must be one to three band numbers, such as 4,3,2")
            store(self, "bands", tuple(whole_number("a band", n, 1, 65535) for n in self.bands))
        if self.page is not None:
            store(self, "page", whole_number("page", self.page, 1, 10**9))
        if self.range is not None:
            black, white = _numbers("range", self.range, 2)
            if black >= white:
                raise OptionError(
                    f"range must go from low to high, not from {black:g} to {white:g}"
                )
            store(self, "range", (black, white))
        store(self, "max_pixels", whole_number("max-pixels", self.max_pixels, 1, PIXEL_CEILING))

    def ignored(self) -> list[tuple[tuple[int, ...], float]]:
        """Each colour to leave out, with the distance within which others go with it."""
        ignored = []
        for text in self.ignore_color:
            code, _, distance = str(text).partition(":")
            colour = parse_hex(code)
            if colour is None or not re.fullmatch(r"\s*(\d+\.?\d*|\.\d+)?\s*", distance):
                raise OptionError(
                    f"ignore-color must be HEX or HEX:DIST, as in fff:10, not {text!r}"
                )
            ignored.append((colour, float(distance.strip() or 0)))
        return ignored


def split_options(options: Mapping[str, Any], kind: type[Group]) -> tuple[Group, Reading]:
    """Sort keyword options into the fields of the dataclass `kind`, and those of `Reading`."""
    own, reading = vars(kind)["__dataclass_fields__"], Reading.__dataclass_fields__
    for name in options.keys() - own.keys() - reading.keys():
        raise OptionError(f"there is no option {name!r}; choose from {', '.join(own | reading)}")
    return (
        kind(**{name: options[name] for name in own if name in options}),
        Reading(**{name: options[name] for name in reading if name in options}),
    )


def fitting_options(options: Mapping[str, Any]) -> tuple[Settings, Reading]:
    settings, reading = split_options(options, Settings)
    check_parameters_apply(settings.set, [settings.method])
    return settings, reading


def with_defaults(reading: Reading, remembered: Mapping[str, Any]) -> Reading:
    """`reading`, with the options that it leaves at their defaults taken from an earlier run."""
    unset = {name for name in remembered if getattr(reading, name) == getattr(Reading, name)}
    return dataclasses.replace(reading, **{name: remembered[name] for name in unset})


def parse_hex(text: str) -> tuple[int, ...] | None:
    """The channels of `#ff8800`, `FF8800`, `0xff8800` or `#f80`; `None` for anything else."""
    match = re.fullmatch(r"(?:#|0x)?([0-9a-f]{3}|[0-9a-f]{6})", text.strip(), re.IGNORECASE)
    if match is None:
        return None
    digits = match[1] if len(match[1]) == 6 else "".join(2 * digit for digit in match[1])
    return tuple(bytes.fromhex(digits))


def whole_number(name: str, value: Any, lowest: int, highest: int, also: str = "") -> int:
    is_whole = isinstance(value, numbers.Integral) and not isinstance(value, bool)
    if not is_whole or not lowest <= value <= highest:
        span = f"of at least {lowest}" if highest >= 10**9 and is_whole and value < lowest else ""
        span = span or f"from {lowest} to {highest}"
        raise OptionError(f"{name} must be a whole number {span}{also}, not {value!r}")
    return int(value)


def one_of(name: str, value: Any, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        given = " ".join(repr(value).split())[:60]
        raise OptionError(f"{name} must be one of {', '.join(choices)}, not {given}")


def _check_flag(name: str, value: Any) -> None:
    if not isinstance(value, bool):
        raise OptionError(f"{name} must be True or False, not {value!r}")


def _numbers(name: str, values: Any, count: int) -> tuple[float, ...]:
    if (
        not isinstance(values, Collection)
        or len(values) != count
        or not all(isinstance(value, numbers.Real) and math.isfinite(value) for value in values)
    ):
        wanted = "a finite number" if count == 1 else f"{count} finite numbers"
        raise OptionError(f"{name} must be {wanted}, not {values!r}")
    return tuple(float(value) for value in values)


def store(frozen: object, name: str, value: Any) -> None:
    """Put a checked value back into a frozen dataclass."""
    object.__setattr__(frozen, name, value)
