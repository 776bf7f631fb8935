"""The options of `segment`: the keywords of its function, and the flags of its command."""

from dataclasses import KW_ONLY
from pathlib import Path

from glscluster.batch.options import BatchOptions, SidecarOptions, geojson_option, overlay_option
from glscluster.core.options import SearchOptions
from glscluster.errors import OptionError
from glscluster.image.options import ReadingOptions
from glscluster.options import (
    Options,
    TerminalOptions,
    ThreadOptions,
    integer,
    number,
    option,
    option_group,
)

MAX_REGIONS = 5000


@option_group()
class RegionOptions(Options):
    """How many regions an image is cut into."""

    regions: int | None = option(
        None,
        integer(1, MAX_REGIONS),
        "Exactly this many regions.",
        default_text="as many as it shows",
    )
    _: KW_ONLY
    detail: float = option(0.0, number(-10, 10, "D"), "Above 0 for more regions, below for fewer.")
    seed: int = SearchOptions.like("seed")
    geojson: bool = geojson_option()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.regions is not None and "detail" in self.given:
            raise OptionError("give `regions=` or `detail=`, not both")


@option_group(kw_only=True)
class SegmentOptions(RegionOptions, ReadingOptions, ThreadOptions):
    pass


@option_group(kw_only=True)
class SegmentFlags(SegmentOptions, SidecarOptions, BatchOptions, TerminalOptions):
    output: Path = BatchOptions.like("output", default=Path("segmented"))
    overlay: bool = overlay_option()
