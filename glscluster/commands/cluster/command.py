"""`glscluster cluster`."""

from pathlib import Path
from typing import Any

import click

from glscluster.batch.options import BatchOptions, PaletteOptions
from glscluster.image.options import ReadingOptions
from glscluster.options import sort_keywords
from glscluster.palette.options import WEIGHTINGS, FittingOptions
from glscluster.terminal import flags as options
from glscluster.terminal.parsing import PATH, Command, choice, flag, option, section
from glscluster.terminal.pipes import is_piped, run_piped
from glscluster.terminal.printing import print_batch, watching


@click.command(cls=Command)
@click.argument("inputs", nargs=-1, required=True, type=PATH)
@option("-k", type=options.K, default="auto", help="The number of clusters, from 1 to 256.")
@options.output("clustered")
@options.companions
@options.verbose
@section(
    "Palettes",
    flag("--shared-palette", help="Fit one palette to all inputs, so that they can be compared."),
    choice("--weight-by", values=WEIGHTINGS, default="pixel", help="What counts equally in it."),
    option(
        "--save-palette",
        type=PATH,
        metavar="FILE",
        help="Write the palette as .json (exact, for reuse), .gpl, .css or .hex.",
    ),
    options.palette,
)
@options.fitting
@options.reading
@options.running_into_a_folder
def cluster(
    inputs: tuple[Path, ...],
    verbose: bool = False,
    form: str | None = None,
    jobs: int | None = None,
    page: str | None = None,
    **given: Any,
) -> int:
    """Find the k colours that describe an image with least error.

    Takes files and folders, or - for standard input and output. Writes an indexed PNG for each
    image, whose pixel values are the cluster numbers, and the tables metrics.csv and clusters.csv.

    \b
    Examples:
      glscluster cluster tiger.jpg -k auto
      glscluster cluster slides/ -k 4 --shared-palette --save-palette stains.json
    """
    given = {"output": Path("clustered"), "pages": page} | given
    groups = BatchOptions, PaletteOptions, FittingOptions, ReadingOptions
    batch, palettes, fitting, reading = sort_keywords(given, *groups)

    piped = is_piped(inputs, batch)

    from glscluster.commands.cluster.folder import cluster_files, cluster_task

    if piped:
        task, template = cluster_task(palettes, fitting, reading, batch.force)
        return run_piped(task, template, inputs[0], batch, form, jobs, verbose)
    searches = fitting.is_default_search and palettes.palette is None
    with watching(jobs, verbose, searches=searches) as watcher:
        summaries = cluster_files(inputs, batch, palettes, fitting, reading, watcher)
    if len({summary.get("palette_id") for summary in summaries} - {None}) > 1 and not (
        palettes.shared_palette or palettes.palette
    ):
        watcher.notice("cluster numbers are per image; --shared-palette makes them comparable")
    return print_batch(form or "table", summaries, "clustered", batch.output, watcher)
