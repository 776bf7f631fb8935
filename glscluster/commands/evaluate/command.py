"""`glscluster evaluate`."""

from pathlib import Path

import click

from glscluster.commands.evaluate.options import EvaluateFlags
from glscluster.errors import OptionError
from glscluster.terminal.commands import PATH, command
from glscluster.terminal.printing import print_results, watching


@command(EvaluateFlags, without=["clustering"])
@click.argument("paths", nargs=-1, required=True, type=PATH, metavar="IMAGE [CLUSTERING]")
def evaluate(paths: tuple[Path, ...], options: EvaluateFlags) -> int:
    """Score a clustering made by any tool.

    Each distinct value or colour of CLUSTERING is a cluster, and no pixel is reassigned. IMAGE and
    CLUSTERING may be folders, matched by name. With --stack, IMAGE is a folder of bands or their
    files. Nothing is written.

    \b
    Examples:
      glscluster evaluate tiger.jpg clustered/tiger.png --truth tiger_1.png
      glscluster evaluate photos/ clustered/
      glscluster evaluate photos/ segmented/ --truth groundTruth/
      glscluster evaluate plates/ classified/ --truth masks/ --class colony
      glscluster evaluate tiger.jpg --centers my-centres.json
      glscluster evaluate tiger.jpg -k 2-8
    """
    images, clustering = _images_and_clustering(paths, options)
    options.check_all_apply(has_clustering=clustering is not None)

    from glscluster.commands.evaluate.folder import evaluate_files
    from glscluster.commands.evaluate.tables import evaluation_tables
    from glscluster.reports.csv_files import summaries_csv

    with watching(options.jobs) as watcher:
        summaries = evaluate_files(images, clustering, options, watcher)
    print_results(
        options.format,
        summaries,
        lambda: evaluation_tables(summaries),
        lambda: summaries_csv(summaries),
    )
    return int(watcher.failures > 0)


def _images_and_clustering(
    paths: tuple[Path, ...], options: EvaluateFlags
) -> tuple[list[Path], Path | None]:
    """Split the arguments. The last of several is the clustering, unless all are bands."""
    if not options.stack and len(paths) > 2:
        raise OptionError("give one image or folder and its clustering, or bands with `stack=True`")
    needs_no_clustering = "k" in options.given or options.has_own_centres
    are_all_bands = options.stack and needs_no_clustering and not paths[0].is_dir()
    if len(paths) == 1 or are_all_bands:
        return list(paths), None
    return list(paths[:-1]), paths[-1]
