"""The options of `quantize`: the keywords of its function, and the flags of its command."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from glscluster.batch.options import BatchOptions
from glscluster.errors import OptionError
from glscluster.image.options import ReadingOptions
from glscluster.options import (
    MAX_CLUSTERS,
    SWITCH,
    Options,
    TerminalOptions,
    ThreadOptions,
    integer,
    number,
    option,
    option_group,
)
from glscluster.palette.options import FittingOptions, palette_option

if TYPE_CHECKING:
    from glscluster.palette.files import PaletteSource


@option_group()
class QuantizingOptions(Options):
    """How an image is brought down to a few colours."""

    k: int = option(
        MAX_CLUSTERS, integer(1, MAX_CLUSTERS), "The most colours, with transparency.", flags="-k"
    )
    _: KW_ONLY
    quality: float | None = option(
        None, number(0, 100), "Take the fewest colours that reach this PSNR, such as 36 (dB)."
    )
    dither: float | None = option(
        None, number(0, 1, "0..1"), "How much to dither.", default_text="where bands would show"
    )
    keep: str | Sequence[str] = FittingOptions.like("keep")
    color_space: str | None = FittingOptions.like(
        "color_space", default=None, default_text="by the image", section="Fitting"
    )
    effort: str = FittingOptions.like("effort", section="Fitting")
    seed: int = FittingOptions.like("seed", section="Fitting")

    @classmethod
    def asked(cls, keywords: Mapping[str, Any]) -> Self:
        """Take `k=None` as no k at all."""
        return super().asked({n: v for n, v in keywords.items() if n != "k" or v is not None})

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.keep) > self.k:
            raise OptionError(
                f"`keep=` has {len(self.keep)} colours, and there is room for {self.k}"
            )

    def check_palette(self, colours: int) -> None:
        """Raise an `OptionError` if these options clash with a palette of so many colours."""
        if clashes := sorted(self.given & {"quality", "keep"}):
            raise OptionError(f"`palette=` fits nothing, so it cannot go with `{clashes[0]}=`")
        if "k" in self.given and self.k != colours:
            raise OptionError(f"k is {self.k}, but the palette has {colours} colours")


@option_group(kw_only=True)
class QuantizeReadingOptions(ReadingOptions):
    """The reading options, by default with even the faintest pixels."""

    alpha: str = ReadingOptions.like("alpha", default="all", section="Reading")


@option_group(kw_only=True)
class QuantizeOptions(QuantizingOptions, QuantizeReadingOptions, ThreadOptions):
    palette: "PaletteSource | None" = palette_option()
    in_place: bool = option(False, SWITCH, "Replace each PNG or GIF, where the result is smaller.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.in_place and (clashes := self.given & {"output", "page", "pages", "stack"}):
            name = min(clashes).removesuffix("s")
            raise OptionError(
                f"`in_place=True` replaces whole files, so it cannot go with `{name}=`"
            )


@option_group(kw_only=True)
class QuantizeFlags(QuantizeOptions, BatchOptions, TerminalOptions):
    output: Path = BatchOptions.like("output", default=Path("quantized"))
    shared_palette: bool = option(False, SWITCH, "Fit one palette to all inputs.")

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("palette", "quality"):
            if self.shared_palette and getattr(self, name) is not None:
                raise OptionError(f"`shared_palette=True` cannot go with `{name}=`")
