"""How an image is brought down to a small PNG."""

from dataclasses import dataclass

from glscluster.errors import OptionError
from glscluster.options import MOST_CLUSTERS, Options, one_of, real_number, whole_number
from glscluster.palette.options import COLOR_SPACES, FittingOptions


@dataclass(frozen=True, kw_only=True)
class QuantizingOptions(Options):
    k: int = MOST_CLUSTERS  # With the transparent entry, if there is one.
    quality: float | None = None
    dither: float | None = None  # `None`: as much as each place needs.
    keep: tuple[str, ...] = ()
    color_space: str | None = None
    effort: str = "normal"
    seed: int = 0

    def __post_init__(self) -> None:
        self._store("k", whole_number("k", self.k, 1, MOST_CLUSTERS))
        if self.quality is not None:
            self._store("quality", real_number("quality", self.quality, 0, 100))
        if self.dither is not None:
            self._store("dither", real_number("dither", self.dither, 0, 1))
        if self.color_space is not None:
            one_of("color_space", self.color_space, COLOR_SPACES)
        checked = FittingOptions(k=self.k, keep=self.keep, effort=self.effort, seed=self.seed)
        self._store("keep", checked.keep)

    def check_goes_with_a_palette(self, colours: int) -> None:
        if clashes := sorted(self.given & {"quality", "keep"}):
            raise OptionError(f"`palette=` fits nothing, so it cannot go with `{clashes[0]}=`")
        if "k" in self.given and self.k != colours:
            raise OptionError(f"k is {self.k}, but the palette has {colours} colours")
