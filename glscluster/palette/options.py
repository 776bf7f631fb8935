"""How a palette is fitted."""

from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import Any, Literal

from glscluster.core.options import SearchOptions, check_parameters_apply
from glscluster.errors import OptionError
from glscluster.options import (
    AUTO,
    MAX_CLUSTERS,
    Options,
    choice,
    comma_list,
    integer,
    integer_or_auto,
    listed,
    option,
    option_group,
    parse_hex,
)

COLOR_SPACES = ("rgb", "lab", "oklab")
WEIGHTINGS = ("pixel", "image")


def _hex_colours(name: str, value: Any) -> tuple[str, ...]:
    """Check colours, and spell each once: in six digits, or in eight if it is translucent."""
    codes = []
    for item in listed(value):
        channels = parse_hex(str(item))
        if channels is None:
            raise OptionError(f"`{name}=` must be hex colours such as f80,003366, not {item!r}")
        is_opaque = channels[3:] in ((), (255,))
        codes.append(bytes(channels[:3] if is_opaque else channels).hex())
    return tuple(dict.fromkeys(codes))


@option_group()
class FittingOptions(SearchOptions):
    section = "Fitting"

    k: int | Literal["auto"] = option(
        AUTO,
        integer_or_auto(1, MAX_CLUSTERS),
        "The number of clusters, from 1 to 256.",
        flags="-k",
        section="Options",
    )
    _: KW_ONLY
    max_k: int = option(12, integer(1, MAX_CLUSTERS), "The most that auto picks.")
    keep: str | Sequence[str] = option(
        (), comma_list("HEX,HEX", _hex_colours), "Make these colours centres, exactly."
    )
    color_space: str = option(
        "rgb", choice(COLOR_SPACES), "Where distances are taken. Measures stay in RGB."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        check_parameters_apply(self.set, [self.method])
        largest_k = self.max_k if self.k == "auto" else self.k
        self.check_size(largest_k)
        if len(self.keep) > largest_k:
            raise OptionError(
                f"`keep=` has {len(self.keep)} colours, and there is room for {largest_k}"
            )


@option_group(kw_only=True)
class PoolingOptions(Options):
    weight_by: str = option(
        "pixel", choice(WEIGHTINGS), "What counts equally, where images share a fit."
    )


def palette_option() -> Any:
    meaning = "Fit nothing: use these colours. In Python, also a Palette."
    return option(None, comma_list("FILE|HEX,HEX"), meaning)
