"""The options of `cluster`: the keywords of its functions, and the flags of its command."""

from pathlib import Path
from typing import TYPE_CHECKING

from glscluster.batch.options import BatchOptions, SidecarOptions
from glscluster.errors import OptionError
from glscluster.image.options import ReadingOptions
from glscluster.options import (
    SWITCH,
    TerminalOptions,
    ThreadOptions,
    option,
    option_group,
    path,
    verbose_option,
)
from glscluster.palette.options import FittingOptions, PoolingOptions, palette_option

if TYPE_CHECKING:
    from glscluster.palette.files import PaletteSource


@option_group(kw_only=True)
class ClusterOptions(FittingOptions, ReadingOptions, ThreadOptions):
    palette: "PaletteSource | None" = palette_option()


@option_group(kw_only=True)
class SharedPaletteOptions(PoolingOptions, FittingOptions, ReadingOptions, ThreadOptions):
    pass


@option_group(kw_only=True)
class ClusterFlags(ClusterOptions, PoolingOptions, SidecarOptions, BatchOptions, TerminalOptions):
    output: Path = BatchOptions.like("output", default=Path("clustered"))
    verbose: bool = verbose_option()
    shared_palette: bool = option(
        False, SWITCH, "Fit one palette to all inputs, so that they can be compared."
    )
    save_palette: Path | None = option(
        None, path("FILE"), "Write the palette as .json (exact, for reuse), .gpl, .css or .hex."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.shared_palette and self.palette is not None:
            raise OptionError("`palette=` fits nothing, so it cannot go with `shared_palette=True`")
