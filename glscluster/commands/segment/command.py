"""`glscluster segment`."""

from pathlib import Path

import click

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
    from glscluster.batch.jobs import BatchCommand
    from glscluster.batch.runner import Batch
    from glscluster.commands.result import sidecars_asked
    from glscluster.commands.segment.tables import LAYOUT
    from glscluster.commands.segment.task import REGIONS, SegmentRequest, segment_image

    job = BatchCommand(task=segment_image, name="segment", activity="Segmenting", layout=LAYOUT)
    request = SegmentRequest(Path(), options.only(RegionOptions), options.only(ReadingOptions))
    sidecars = {
        REGIONS,
        *sidecars_asked(options.labels, options.masks, options.overlay, options.geojson),
    }
    with watching(options.jobs, searches=True) as watcher:
        batch = Batch(job, inputs, request.reading, options, watcher, sidecars=sidecars)
        with batch.started() as pool:
            summaries = batch.run(request, pool)
    return print_batch(options, LAYOUT, summaries, "segmented", watcher)
