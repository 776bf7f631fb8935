"""`glscluster segment`."""

from pathlib import Path

import click

from glscluster.batch.options import BatchOptions
from glscluster.commands.segment.options import RegionOptions, SegmentFlags
from glscluster.image.options import ReadingOptions
from glscluster.terminal.commands import PATH, command
from glscluster.terminal.printing import print_batch, watching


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
    from glscluster.batch.runner import Batch
    from glscluster.commands.segment.task import SegmentRequest, segment_image

    reading = options.only(ReadingOptions)
    with watching(options.jobs, searches=True) as watcher:
        files = Batch(inputs, reading, options.only(BatchOptions), watcher)
        template = SegmentRequest(Path(), options.only(RegionOptions), reading)
        with files.started() as pool:
            summaries = files.run(segment_image, template, pool, "Segmenting")
    return print_batch(options.format, summaries, "segmented", options.output, watcher)
