"""`glscluster quantize`."""

from pathlib import Path

import click

from glscluster.commands.quantize.options import QuantizeFlags
from glscluster.terminal.commands import PATH, command
from glscluster.terminal.pipes import is_piped, run_piped
from glscluster.terminal.printing import print_batch, watching


@command(QuantizeFlags, without=["page"])
@click.argument("inputs", nargs=-1, required=True, type=PATH)
def quantize(inputs: tuple[Path, ...], options: QuantizeFlags) -> int:
    """Make small, good-looking indexed PNGs, with soft transparency.

    Takes files and folders, or - for standard input and output.

    \b
    Examples:
      glscluster quantize logo.png -o small.png
      glscluster quantize icons/ --quality 40 --keep ff8800
      glscluster quantize - -k 64 -o - < in.png > out.png
    """
    is_a_pipe = is_piped(inputs, options)
    from glscluster.batch.command import BatchCommand
    from glscluster.batch.runner import Batch
    from glscluster.commands.quantize.result import QuantizeRequest
    from glscluster.commands.quantize.tables import LAYOUT
    from glscluster.commands.quantize.task import quantize_image

    job = BatchCommand(
        task=quantize_image,
        name="quantize",
        activity="Quantizing",
        layout=LAYOUT,
        suffixes=(".png",),
        plain=True,
    )
    request = QuantizeRequest.of(Path(), options)
    if is_a_pipe:
        with watching(options.jobs) as watcher:
            piped = run_piped(job, request, inputs[0], options, watcher)
        return piped.deliver(options)
    with watching(options.jobs, searches=options.palette is None) as watcher:
        batch = Batch(job, inputs, request.reading, options, watcher, also_read=[options.palette])
        with batch.started() as pool:
            summaries = batch.run(request, pool)
    return print_batch(options, LAYOUT, summaries, "quantized", watcher)
