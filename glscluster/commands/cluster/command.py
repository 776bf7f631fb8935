"""`glscluster cluster`."""

from pathlib import Path

import click

from glscluster.batch.options import BatchOptions
from glscluster.commands.cluster.options import ClusterFlags
from glscluster.image.options import ReadingOptions
from glscluster.palette.options import FittingOptions
from glscluster.terminal.commands import PATH, command
from glscluster.terminal.pipes import is_piped, run_piped
from glscluster.terminal.printing import print_batch, watching


@command(ClusterFlags, without=["page"])
@click.argument("inputs", nargs=-1, required=True, type=PATH)
def cluster(inputs: tuple[Path, ...], options: ClusterFlags) -> int:
    """Find the k colours that describe an image with least error.

    Takes files and folders, or - for standard input and output. Writes an indexed PNG for each
    image, whose pixel values are the cluster numbers, and the tables metrics.csv and clusters.csv.

    \b
    Examples:
      glscluster cluster tiger.jpg -k auto
      glscluster cluster slides/ -k 4 --shared-palette --save-palette stains.json
    """
    batch = options.only(BatchOptions)
    fitting = options.only(FittingOptions)
    reading = options.only(ReadingOptions)
    piped = is_piped(inputs, batch)
    from glscluster.commands.cluster.folder import cluster_files, cluster_task

    if piped:
        task, template = cluster_task(options, fitting, reading, batch.force)
        form = options.format if "format" in options.given else None
        return run_piped(task, template, inputs[0], batch, form, options.jobs, options.verbose)
    searches = fitting.is_default_search and options.palette is None
    with watching(options.jobs, options.verbose, searches=searches) as watcher:
        summaries = cluster_files(inputs, batch, options, fitting, reading, watcher)
    if len({summary.get("palette_id") for summary in summaries} - {None}) > 1 and not (
        options.shared_palette or options.palette
    ):
        watcher.notice("cluster numbers are per image; --shared-palette makes them comparable")
    return print_batch(options.format, summaries, "clustered", batch.output, watcher)
