"""`glscluster compare`."""

from pathlib import Path
from typing import Any

import click

from glscluster.commands.compare.options import OBJECTIVE, STUDY_STARTS, StudyOptions, with_one_page
from glscluster.errors import printable
from glscluster.image.options import ReadingOptions
from glscluster.measures.formulas import ALL_MEASURES, OBJECTIVES
from glscluster.options import sort_keywords
from glscluster.terminal import flags as options
from glscluster.terminal.parsing import PATH, Command, choice, flag, list_option, option, section
from glscluster.terminal.printing import print_results, watching


@click.command(cls=Command)
@click.argument("inputs", nargs=-1, required=True, type=PATH)
@list_option("-k", metavar="N|N-M|N,M", default=3, help="The numbers of clusters.")
@option("-o", "--output", type=PATH, default="comparison", help="The output folder.")
@list_option(
    "--methods",
    metavar="LIST",
    default=",".join(StudyOptions.methods),
    help=f"Any of {options.METHOD_NAMES}.",
)
@list_option(
    "--objectives",
    metavar="LIST",
    default=",".join(StudyOptions.objectives),
    help=f"Any of {', '.join(OBJECTIVES)}.",
)
@option("--runs", type=int, default=StudyOptions.runs, help="Runs of each method on each problem.")
@list_option(
    "--rank-by",
    metavar="LIST",
    default=OBJECTIVE,
    help=f"What to rank and test: the objective, or any of {', '.join(ALL_MEASURES)}.",
)
@option(
    "--against",
    metavar="METHOD",
    shell_complete=options.complete_method,
    default="the last",
    help="Test the others against this one.",
)
@options.truth
@section(
    "Searching",
    option("--population", type=int, default=StudyOptions.population, help="Members of a search."),
    option("--evaluations", type=int, default=StudyOptions.evaluations, help="A search's budget."),
    choice(
        "--init",
        values=STUDY_STARTS,
        default="uniform, but kmeans++ for kmeans and fcm",
        help="Every method's start.",
    ),
    flag("--exact", help="Search the exact colours, not a few thousand cells."),
    options.seed,
    options.weights,
    options.parameters,
)
@options.reading
@options.running_into_a_folder
def compare(
    inputs: tuple[Path, ...],
    output: Path = Path("comparison"),
    truth: tuple[Path, ...] = (),
    recursive: bool = False,
    form: str = "table",
    jobs: int | None = None,
    **given: Any,
) -> int:
    """Compare methods on equal terms, as in the paper.

    Prints the ranking, and writes report.html, LaTeX tables, plots and runs.csv. With --resume a
    study is finished, or grown by more runs, methods, objectives, k or images.

    \b
    Examples:
      glscluster compare tiger.jpg flower.jpg plane.jpg -o study/
      glscluster compare photos/ -k 3,5,8 --methods de,pso,mealpy:OriginalGWO,mine.py:search
    """
    how = {name: given.pop(name) for name in given.keys() & {"resume", "force", "scheduler"}}
    design, reading = sort_keywords(with_one_page(given), StudyOptions, ReadingOptions)

    from glscluster.batch.matching import gather_inputs
    from glscluster.commands.compare.comparison import run_study
    from glscluster.commands.compare.csv_files import runs_csv

    with watching(jobs) as watcher:
        images = gather_inputs(inputs, reading, truth, recursive=recursive, skipped=output)
        study = run_study(images, design, reading, watcher, output=output, **how)
    print_results(
        form,
        study.summary(),
        lambda: study.brief_tables if form == "table" else study.tables,
        lambda: runs_csv(study.records),
    )
    if study.records:
        click.echo(f"The report is {printable(output / 'report.html')}", err=True)
    return int(watcher.failures > 0)
