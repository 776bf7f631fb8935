"""`glscluster classify`."""

from pathlib import Path

import click

from glscluster.commands.classify.options import ClassifyFlags
from glscluster.terminal.commands import PATH, command


@command(ClassifyFlags, without=["page", "alpha"])
@click.argument("inputs", nargs=-1, required=True, type=PATH)
def classify(inputs: tuple[Path, ...], options: ClassifyFlags) -> int:
    """Find the materials in images: how much of each, how many objects.

    All inputs share one set of classes. Writes a picture of each, whose pixel values are the class
    numbers, and each class's share and area in clusters.csv.

    \b
    Examples:
      glscluster classify field/ -k 2 --save-classes classes.json --report report.html
      glscluster classify slides/ --marks marks/ --names ff0000=tumour,0000ff=background
      glscluster classify tomorrow/ --classes classes.json
      glscluster classify slide.svs --objects --geojson
    """
    from glscluster.commands.classify.folder import classify_files

    return classify_files(inputs, options)
