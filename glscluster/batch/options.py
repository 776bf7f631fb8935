"""Which files a command takes, and where it writes what."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from glscluster.errors import OptionError, printable
from glscluster.image.options import pages_asked
from glscluster.options import SWITCH, Kind, Options, Source, comma_list, option, option_group, path

PIPE = Path("-")  # Standard input or output.


@option_group(kw_only=True)
class FolderOptions(Options):
    """How a folder of inputs is searched."""

    section = "Reading"

    recursive: bool = option(False, SWITCH, "Look in subfolders too.", flags="-r --recursive")


@option_group(kw_only=True)
class RunningOptions(Options):
    """Where the work runs, and what becomes of earlier work."""

    section = "Running"

    resume: bool = option(False, SWITCH, "Skip work that is already finished.")
    force: bool = option(False, SWITCH, "Replace files that would be kept. Never an input.")
    scheduler: str | None = option(None, Kind("ADDRESS"), "Run on this Dask cluster (extra: dask).")


@option_group(kw_only=True)
class BatchOptions(FolderOptions, RunningOptions):
    """Those of a command that writes a picture of each input."""

    output: Path = option(Path(), path(), "A folder, or one picture's name.", flags="-o --output")
    report: Path | None = option(None, path("FILE.html"), "Also write a self-contained page.")
    pages: Sequence[int] | str | None = option(
        None,
        comma_list("N|N-M|all", lambda _, value: pages_asked(value)),
        "Pages, slices or frames, from 1.",
        flags="--page",
        section="Reading",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.report and self.report.suffix.lower() not in (".html", ".htm"):
            raise OptionError(f"`report=` must end in .html, not {printable(self.report)}")


@option_group(kw_only=True)
class SidecarOptions(Options):
    """Further files beside each picture."""

    labels: bool = option(False, SWITCH, "Also write a grey label map.")
    masks: bool = option(False, SWITCH, "Also write a black-and-white PNG for each label.")


def overlay_option() -> Any:
    """Return the field for `overlay`, which only some commands have."""
    return option(False, SWITCH, "Also write the image with the labels outlined.")


def geojson_option() -> Any:
    """Return the field for `geojson`."""
    meaning = "Also write each object's outline and measures as GeoJSON, for QuPath or QGIS."
    return option(False, SWITCH, meaning, section="Options")


@option_group(kw_only=True)
class ReferenceOptions(Options):
    truth: "Source | Sequence[Source]" = option(
        (),
        Kind("FILE|DIR", parse=Path, repeated="listed"),
        "A reference segmentation, or a BSDS500 .mat of several. There may be more than one, and "
        "a folder is matched by file stem.",
    )
