"""`glscluster cluster`."""

from pathlib import Path

import click

from glscluster.commands.cluster.options import ClusterFlags
from glscluster.terminal.commands import PATH, command
from glscluster.terminal.pipes import is_piped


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
    piped = is_piped(inputs, options)
    from glscluster.commands.cluster.folder import cluster_files, cluster_piped

    return cluster_piped(inputs[0], options) if piped else cluster_files(inputs, options)
