"""`glscluster segment`."""

from pathlib import Path

import click

from glscluster.commands.segment.options import SegmentFlags
from glscluster.terminal.commands import PATH, command


@command(SegmentFlags, without=["page", "alpha"])
@click.argument("inputs", nargs=-1, required=True, type=PATH)
def segment(inputs: tuple[Path, ...], options: SegmentFlags) -> int:
    """Cut photographs into the regions that they are made of.

    Writes a picture of each, whose pixel values are the numbers of connected regions, and their
    measures in regions.csv.

    \b
    Examples:
      glscluster segment tiger.jpg --overlay
      glscluster segment photos/ --regions 12
    """
    from glscluster.commands.segment.folder import segment_files

    return segment_files(inputs, options)
