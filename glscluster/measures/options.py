"""The option of the commands that measure against references."""

from collections.abc import Sequence
from pathlib import Path

from glscluster.options import Kind, Options, Source, option, option_group


@option_group(kw_only=True)
class ReferenceOptions(Options):
    truth: "Source | Sequence[Source]" = option(
        (),
        Kind("FILE|DIR", parse=Path, repeated="listed"),
        "A reference segmentation, or a BSDS500 .mat of several. There may be more than one, and "
        "a folder is matched by file stem.",
    )
