"""`glscluster evaluate`."""

import dataclasses
from pathlib import Path
from typing import Any

import click

from glscluster.cli import options
from glscluster.cli.options import PATH, Parsed, parse_k
from glscluster.cli.terminal import print_summaries, watching
from glscluster.errors import OptionError
from glscluster.settings import CENTER_SOURCES, MOST_CLUSTERS, fitting_options, whole_number


def _sweep(text: str) -> list[int | str]:
    ks: list[int | str] = []
    for part in text.split(","):
        first, dash, last = part.partition("-")
        if not dash:
            ks.append(parse_k(part))
        elif int(first) <= int(last):
            ks += range(int(first), whole_number("k", int(last), 1, MOST_CLUSTERS) + 1)
        else:
            raise ValueError(part)
    return ks


@click.command(no_args_is_help=True)
@click.argument("image", type=PATH)
@click.argument("clustering", type=PATH, required=False)
@click.option(
    "-k",
    "ks",
    type=Parsed("N|N-M|N,M", _sweep, "8, 2-8 or 2,4,8 with each from 1 to 256"),
    help="With no CLUSTERING, cluster in memory for each of these.  [default: auto]",
)
@options.truth
@options.choice(
    "--centers",
    values=CENTER_SOURCES,
    help="Where the centres come from.  [default: the record if there is one, else means]",
)
@options.fitting
@options.reading
@options.running
def evaluate(
    image: Path,
    clustering: Path | None,
    ks: list[int | str] | None,
    truth: tuple[Path, ...],
    centers: str | None,
    recursive: bool,
    form: str,
    jobs: int | None,
    **given: Any,
) -> int:
    """Score a clustering made by any tool.

    Each distinct value or colour of CLUSTERING is a cluster, and no pixel is reassigned. IMAGE and
    CLUSTERING may be folders, matched by name. Nothing is written.

    \b
    Examples:
      glscluster evaluate tiger.jpg clustered/tiger.png --truth tiger_1.png
      glscluster evaluate photos/ clustered/
      glscluster evaluate tiger.jpg -k 2-8
    """
    if clustering and ks:
        raise OptionError("give a second picture or -k, not both")
    if centers and not clustering:
        raise OptionError("--centers needs a second picture to take them from")
    settings, reading = fitting_options(given)
    sweep = [dataclasses.replace(settings, k=k).k for k in ks or ["auto"]]  # type: ignore[arg-type]

    from glscluster.studies.evaluation_batch import evaluate_files

    with watching(jobs) as watcher:
        summaries = evaluate_files(
            image,
            clustering,
            sweep,
            truth,
            centers,
            (settings, reading),
            recursive=recursive,
            watcher=watcher,
        )
    print_summaries(form, summaries)
    return int(watcher.failures > 0)
