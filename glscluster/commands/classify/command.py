"""`glscluster classify`."""

from pathlib import Path
from typing import Any

import click

from glscluster.batch.options import BatchOptions
from glscluster.commands.classify.options import ClassOptions
from glscluster.image.options import ReadingOptions
from glscluster.options import sort_keywords
from glscluster.palette.options import WEIGHTINGS
from glscluster.terminal import flags as options
from glscluster.terminal.parsing import PATH, Command, choice, flag, option, section
from glscluster.terminal.printing import print_batch, watching


@click.command(cls=Command)
@click.argument("inputs", nargs=-1, required=True, type=PATH)
@option("-k", type=options.K, default="auto", help="The number of classes, from 1 to 255.")
@options.output("classified")
@flag("--objects", help="Count each class's connected pieces, and measure them in objects.csv.")
@options.overlay
@options.companions
@section(
    "Classes",
    option("--save-classes", type=PATH, metavar="FILE.json", help="Save them, to name and reuse."),
    option("--classes", type=PATH, metavar="FILE.json", help="Find none: label with these."),
    option(
        "--smooth", type=float, metavar="S", default=1, help="How much neighbours count; 0 is none."
    ),
    option(
        "--min-size", type=int, metavar="N", help="Pieces under N pixels join their surroundings."
    ),
    option(
        "--brightness",
        type=float,
        metavar="W",
        default="as little as parts the classes",
        help="How much light and shade count beside hue and saturation, from 0 to 1.",
    ),
    choice("--weight-by", values=WEIGHTINGS, default="pixel", help="What counts equally."),
    options.max_k,
    options.seed,
    options.verbose,
)
@options.reading_opaque
@options.running_into_a_folder
def classify(
    inputs: tuple[Path, ...],
    classes: Path | None = None,
    save_classes: Path | None = None,
    verbose: bool = False,
    form: str = "table",
    jobs: int | None = None,
    page: str | None = None,
    **given: Any,
) -> int:
    """Find the materials in images: how much of each, how many pieces.

    All inputs share one set of classes. Writes a picture of each, whose pixel values are the class
    numbers, and each class's share and area in clusters.csv.

    \b
    Examples:
      glscluster classify field/ -k 2 --save-classes classes.json --report report.html
      glscluster classify tomorrow/ --classes classes.json
      glscluster classify slide.svs --objects --min-size 20
    """
    given = {"output": Path("classified"), "pages": page} | given
    batch, finding, reading = sort_keywords(given, BatchOptions, ClassOptions, ReadingOptions)

    from glscluster.commands.classify.folder import classify_files

    with watching(jobs, verbose) as watcher:
        summaries = classify_files(inputs, batch, finding, reading, watcher, classes, save_classes)
    return print_batch(form, summaries, "classified", batch.output, watcher)
