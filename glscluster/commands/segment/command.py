"""`glscluster segment`."""

from pathlib import Path
from typing import Any

import click

from glscluster.batch.options import BatchOptions
from glscluster.commands.segment.options import RegionOptions
from glscluster.image.options import ReadingOptions
from glscluster.options import sort_keywords
from glscluster.terminal import flags as options
from glscluster.terminal.parsing import PATH, Command, option
from glscluster.terminal.printing import print_batch, watching


@click.command(cls=Command)
@click.argument("inputs", nargs=-1, required=True, type=PATH)
@option(
    "--regions", type=int, metavar="N", default="as many as it shows", help="Exactly this many."
)
@option(
    "--detail",
    type=float,
    metavar="D",
    default=0,
    help="Above 0 for more regions, below for fewer.",
)
@options.output("segmented")
@options.overlay
@options.companions
@options.seed
@options.reading_opaque
@options.running_into_a_folder
def segment(
    inputs: tuple[Path, ...],
    form: str = "table",
    jobs: int | None = None,
    page: str | None = None,
    **given: Any,
) -> int:
    """Cut photographs into the regions that they are made of.

    Writes a picture of each, whose pixel values are the numbers of connected regions, and their
    measures in regions.csv.

    \b
    Examples:
      glscluster segment tiger.jpg --overlay
      glscluster segment photos/ --regions 12
    """
    given = {"output": Path("segmented"), "pages": page, "region_table": True} | given
    batch, cutting, reading = sort_keywords(given, BatchOptions, RegionOptions, ReadingOptions)

    from glscluster.batch.runner import Batch
    from glscluster.commands.segment.task import SegmentRequest, segment_image

    with watching(jobs, searches=True) as watcher:
        files, template = (
            Batch(inputs, reading, batch, watcher),
            SegmentRequest(Path(), cutting, reading),
        )
        with files.started() as pool:
            summaries = files.run(segment_image, template, pool, "Segmenting")
    return print_batch(form, summaries, "segmented", batch.output, watcher)
