"""`glscluster compare`."""

from pathlib import Path
from typing import Any

import click

from glscluster.cli import options
from glscluster.cli.options import PATH
from glscluster.cli.terminal import print_results, watching
from glscluster.files import printable
from glscluster.measures import OBJECTIVES
from glscluster.methods import METHOD_NAMES
from glscluster.plan import Plan
from glscluster.reports.csv_files import runs_csv
from glscluster.settings import split_options


@click.command(no_args_is_help=True)
@click.argument("inputs", nargs=-1, required=True, type=PATH)
@click.option("-k", type=int, default=Plan.k, show_default=True, help="The number of clusters.")
@click.option(
    "-o", "--output", type=PATH, default="comparison", show_default=True, help="The output folder."
)
@click.option(
    "--methods",
    metavar="LIST",
    default=",".join(Plan.methods),
    show_default=True,
    help=f"Any of {', '.join(METHOD_NAMES)}.",
)
@click.option(
    "--objectives",
    metavar="LIST",
    default=",".join(Plan.objectives),
    show_default=True,
    help=f"Any of {', '.join(OBJECTIVES)}.",
)
@click.option(
    "--runs",
    type=int,
    default=Plan.runs,
    show_default=True,
    help="Runs of each method on each problem.",
)
@click.option(
    "--population",
    type=int,
    default=Plan.population,
    show_default=True,
    help="Members of each search.",
)
@click.option(
    "--evaluations",
    type=int,
    default=Plan.evaluations,
    show_default=True,
    help="Each search's budget.",
)
@click.option(
    "--against", metavar="METHOD", help="Test the others against this one.  [default: the last]"
)
@click.option("--exact", is_flag=True, help="Search the exact colours, not a few thousand cells.")
@options.truth
@options.searching
@options.reading
@options.running
@options.lasting
def compare(
    inputs: tuple[Path, ...],
    output: Path,
    truth: tuple[Path, ...],
    recursive: bool,
    form: str,
    jobs: int | None,
    **given: Any,
) -> int:
    """Compare methods on equal terms, as in the paper.

    Prints tables and statistics, and writes them with plots, runs.csv and report.html.

    \b
    Examples:
      glscluster compare tiger.jpg flower.jpg plane.jpg -o study/
      glscluster compare photos/ -k 16 --methods kmeans,gls-egpc --objectives mse
    """
    how = {name: given.pop(name) for name in ("resume", "force", "scheduler")}
    plan, reading = split_options(given, Plan)

    from glscluster.studies.comparison import Comparison, entries_for

    with watching(jobs) as watcher:
        entries = entries_for(inputs, truth, reading, recursive=recursive, output=output)
        study = Comparison(entries, plan, watcher).run(output, **how)
    print_results(form, study.summary(), lambda: study.tables, lambda: runs_csv(study.records))
    if study.records:
        click.echo(f"The report is {printable(output / 'report.html')}", err=True)
    return int(watcher.failures > 0)
