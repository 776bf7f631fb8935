"""`glscluster cluster`."""

import time
from pathlib import Path
from typing import Any

import click

from glscluster.cli import options
from glscluster.cli.options import PATH, Parsed, parse_k
from glscluster.cli.terminal import print_summaries, watching
from glscluster.files import printable
from glscluster.reports.tables import duration
from glscluster.settings import WEIGHTINGS, fitting_options


@click.command(no_args_is_help=True)
@click.argument("inputs", nargs=-1, required=True, type=PATH)
@click.option(
    "-k",
    type=Parsed("N|auto", parse_k, "8 or auto"),
    default="auto",
    show_default=True,
    help="The number of clusters, from 1 to 256.",
)
@click.option(
    "-o",
    "--output",
    type=PATH,
    default="clustered",
    show_default=True,
    help="The output folder, or a .png name for one input.",
)
@click.option("-v", "--verbose", is_flag=True, help="Show the score of each k that auto tries.")
@click.option(
    "--shared-palette",
    is_flag=True,
    help="Fit one palette to all inputs, so that cluster n is the same colour in each.",
)
@options.choice(
    "--weight-by",
    values=WEIGHTINGS,
    default="pixel",
    help="What counts equally in a shared palette.",
)
@click.option(
    "--save-palette",
    type=PATH,
    metavar="FILE",
    help="Write the palette as .json (exact, for reuse), .gpl, .css or .hex.",
)
@click.option("--palette", metavar="FILE|HEX,HEX", help="Fit nothing: label with these colours.")
@click.option("--labels", is_flag=True, help="Also write a grey label map.")
@click.option("--masks", is_flag=True, help="Also write a black-and-white PNG for each cluster.")
@click.option("--report", type=PATH, metavar="FILE.html", help="Also write a self-contained page.")
@options.fitting
@options.reading
@options.running
@options.lasting
def cluster(
    inputs: tuple[Path, ...], verbose: bool, form: str, jobs: int | None, **given: Any
) -> int:
    """Cluster the colours of image files and folders.

    Writes an indexed PNG for each image, whose pixel values are the cluster numbers, and the
    tables metrics.csv and clusters.csv.

    \b
    Examples:
      glscluster cluster tiger.jpg -k auto
      glscluster cluster slides/ -k 4 --shared-palette --save-palette stains.json
    """
    from glscluster.studies.batch import Batch, BatchOptions

    started = time.perf_counter()
    batch = BatchOptions(**{name: given.pop(name) for name in BatchOptions.__dataclass_fields__})
    with watching(jobs, verbose) as watcher:
        summaries = Batch(inputs, *fitting_options(given), batch, watcher).run()
    print_summaries(form, summaries)

    done = [summary for summary in summaries if "error" not in summary]
    if len(done) > 1 and not (batch.shared_palette or batch.palette):
        click.echo(
            "note: cluster numbers are per image; --shared-palette makes them comparable", err=True
        )
    if len(summaries) > 1:
        skipped = sum(summary["seconds"] is None for summary in done)
        counts = {
            "clustered": len(done) - skipped,
            "already finished": skipped,
            "failed": watcher.failures,
        }
        tally = ", ".join(f"{count} {what}" for what, count in counts.items() if count)
        elapsed = duration(time.perf_counter() - started)
        click.echo(f"{tally} in {elapsed}; results are in {printable(batch.output)}", err=True)
    return int(watcher.failures > 0)
