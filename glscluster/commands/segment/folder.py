"""`segment` on files: a batch, and the table that it prints."""

from collections.abc import Sequence
from pathlib import Path

from glscluster.batch.runner import Batch, BatchCommand
from glscluster.commands.result import sidecars_asked
from glscluster.commands.segment.options import RegionOptions, SegmentFlags
from glscluster.commands.segment.task import REGIONS, SegmentRequest, segment_image
from glscluster.image.options import ReadingOptions
from glscluster.reports.image_tables import (
    ReportLayout,
    Summary,
    bar_of,
    colours_table,
    short_names,
)
from glscluster.reports.tables import Cell, Table, duration
from glscluster.terminal.printing import print_batch, watching

MAX_LISTED_REGIONS = 40


def segment_files(paths: Sequence[Path], options: SegmentFlags) -> int:
    """Segment files and folders, and return the exit status."""
    layout = ReportLayout("Regions", ("Outlined", "Mean colours"), _region_tables)
    command = BatchCommand(task=segment_image, name="segment", activity="Segmenting", layout=layout)
    request = SegmentRequest(Path(), options.only(RegionOptions), options.only(ReadingOptions))
    asked = sidecars_asked(options.labels, options.masks, options.overlay, options.geojson)
    with watching(options.jobs, searches=True) as watcher:
        batch = Batch(command, paths, request.reading, options, watcher, sidecars={REGIONS, *asked})
        with batch.started() as pool:
            summaries = batch.run(request, pool)
    return print_batch(options, layout, summaries, "segmented", watcher)


def _region_tables(summaries: Sequence[Summary]) -> list[Table]:
    """Return the regions of one image if they are few, or else a row for each image."""
    if len(summaries) == 1 and summaries[0]["k"] <= MAX_LISTED_REGIONS:
        return [colours_table(summaries[0], "Region")]
    names, notes = short_names(summaries)
    rows = [
        [Cell(name), bar_of(each), Cell(f"{each['k']:,}"), Cell(duration(each["seconds"]))]
        for name, each in zip(names, summaries, strict=True)
    ]
    return [Table("", ["Image", "", "Regions", "Time"], rows, text_columns=2, notes=notes)]
