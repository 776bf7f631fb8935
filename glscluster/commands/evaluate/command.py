"""`glscluster evaluate`."""

import dataclasses
from pathlib import Path
from typing import Any

import click

from glscluster.image.options import ReadingOptions
from glscluster.options import sort_keywords
from glscluster.palette.options import CENTER_SOURCES, FittingOptions
from glscluster.terminal import flags as options
from glscluster.terminal.parsing import PATH, Command, list_option, option
from glscluster.terminal.printing import print_summaries, watching


@click.command(cls=Command)
@click.argument("image", type=PATH)
@click.argument("clustering", type=PATH, required=False)
@list_option(
    "-k",
    metavar="N|N-M|N,M",
    default="auto",
    help="With no CLUSTERING, cluster in memory for each of these.",
)
@option(
    "--centers",
    metavar="|".join([*CENTER_SOURCES, "FILE"]),
    default="the record if there is one, else means",
    help="Where the centres come from. A palette's FILE needs no CLUSTERING.",
)
@options.truth
@options.fitting
@options.reading
@options.running
def evaluate(
    image: Path,
    clustering: Path | None,
    k: str | None = None,
    centers: str | None = None,
    truth: tuple[Path, ...] = (),
    recursive: bool = False,
    form: str = "table",
    jobs: int | None = None,
    **given: Any,
) -> int:
    """Score a clustering made by any tool.

    Each distinct value or colour of CLUSTERING is a cluster, and no pixel is reassigned. IMAGE and
    CLUSTERING may be folders, matched by name. Nothing is written.

    \b
    Examples:
      glscluster evaluate tiger.jpg clustered/tiger.png --truth tiger_1.png
      glscluster evaluate photos/ clustered/
      glscluster evaluate photos/ segmented/ --truth groundTruth/
      glscluster evaluate tiger.jpg --centers my-centres.json
      glscluster evaluate tiger.jpg -k 2-8
    """
    fitting, reading = sort_keywords(with_one_page(given), FittingOptions, ReadingOptions)

    from glscluster.batch.matching import gather_inputs
    from glscluster.commands.evaluate.centres import centres_asked
    from glscluster.commands.evaluate.folders import evaluate_files
    from glscluster.commands.evaluate.scoring import check_all_apply

    centres = centres_asked(centers)
    check_all_apply(fitting, centres, has_k=k is not None, has_clustering=clustering is not None)
    ks = [dataclasses.replace(fitting, k=each).k for each in ks_asked(k)]
    with watching(jobs) as watcher:
        inputs = gather_inputs([image], reading, truth, recursive=recursive, skipped=clustering)
        summaries = evaluate_files(inputs, clustering, centres, ks, fitting, watcher)
    print_summaries(form, summaries)
    return int(watcher.failures > 0)
