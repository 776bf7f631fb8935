"""Where a batch writes, and what."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from glscluster.errors import OptionError, printable
from glscluster.image.options import pages_asked
from glscluster.options import Options, one_of
from glscluster.palette.options import WEIGHTINGS

PIPE = Path("-")  # Standard input or output.
TIFF_SUFFIXES = (".tif", ".tiff")


@dataclass(frozen=True, kw_only=True)
class BatchOptions(Options):
    output: Path = Path()
    recursive: bool = False
    pages: Sequence[int] | str | None = None
    labels: bool = False
    masks: bool = False
    overlay: bool = False
    objects: bool = False
    region_table: bool = False
    bare: bool = False  # PNGs with no record in them, and no tables beside them.
    report: Path | None = None
    resume: bool = False
    force: bool = False
    scheduler: str | None = None

    def __post_init__(self) -> None:
        self._store("pages", pages_asked(self.pages))
        if self.report and self.report.suffix.lower() not in (".html", ".htm"):
            raise OptionError(f"`report=` must end in .html, not {printable(self.report)}")

    @property
    def picture_suffixes(self) -> tuple[str, ...]:
        return (".png",) if self.bare else (".png", *TIFF_SUFFIXES)

    @property
    def companions(self) -> frozenset[str]:
        """The kinds of file that are wanted beside each picture."""
        kinds = "labels", "masks", "overlay", "objects"
        wanted = [kind for kind in kinds if getattr(self, kind)]
        return frozenset(wanted + ["regions"] * self.region_table)


@dataclass(frozen=True, kw_only=True)
class PaletteOptions(Options):
    """Where a batch's palette comes from, and where it goes."""

    palette: str | None = None
    shared_palette: bool = False
    weight_by: str = "pixel"
    save_palette: Path | None = None

    def __post_init__(self) -> None:
        one_of("weight_by", self.weight_by, WEIGHTINGS)
        if self.shared_palette and self.palette is not None:
            raise OptionError("`palette=` fits nothing, so it cannot go with `shared_palette=True`")
