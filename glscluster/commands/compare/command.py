"""`glscluster compare`."""

from pathlib import Path

import click

from glscluster.commands.compare.options import CompareFlags
from glscluster.errors import printable
from glscluster.terminal.commands import PATH, command
from glscluster.terminal.printing import print_results, watching


@command(CompareFlags)
@click.argument("inputs", nargs=-1, required=True, type=PATH)
def compare(inputs: tuple[Path, ...], options: CompareFlags) -> int:
    """Compare methods on equal terms, as in the paper.

    Prints the ranking, and writes report.html, LaTeX tables, plots and runs.csv. With --resume a
    study is finished, or grown by more runs, methods, objectives, k or images.

    \b
    Examples:
      glscluster compare tiger.jpg flower.jpg plane.jpg -o study/
      glscluster compare photos/ -k 3,5 --methods de,mealpy:OriginalGWO,mine.py:f
    """
    from glscluster.commands.compare.runner import run_study
    from glscluster.commands.compare.runs import runs_csv

    with watching(options.jobs) as watcher:
        study = run_study(inputs, options, watcher)
    print_results(
        options.format,
        study.summary(),
        lambda: study.brief_tables if options.format == "table" else study.tables,
        lambda: runs_csv(study.records),
    )
    if study.records:
        click.echo(f"The report is {printable(options.output / 'report.html')}", err=True)
    return int(watcher.failures > 0)
