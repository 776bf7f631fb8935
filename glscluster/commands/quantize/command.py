"""`glscluster quantize`."""

from pathlib import Path

import click

from glscluster.batch.options import BatchOptions
from glscluster.commands.quantize.options import QuantizeFlags, QuantizingOptions, ReadingForTheEye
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
    batch = options.only(BatchOptions)
    reading = options.only(ReadingForTheEye)
    piped = is_piped(inputs, batch)
    from glscluster.batch.runner import Batch
    from glscluster.commands.quantize.task import QuantizeRequest, quantize_image
    from glscluster.palette.files import load_palette

    template = QuantizeRequest(Path(), options.only(QuantizingOptions), reading, may_stream=False)
    if options.palette is not None:
        template = template.with_palette(load_palette(options.palette))
    if piped:
        form = options.format if "format" in options.given else None
        return run_piped(quantize_image, template, inputs[0], batch, form, options.jobs)
    with watching(options.jobs, searches=options.palette is None) as watcher:
        files = Batch(inputs, reading, batch, watcher, also_read=[options.palette])
        with files.started() as pool:
            summaries = files.run(quantize_image, template, pool, "Quantizing")
    return print_batch(options.format, summaries, "quantized", batch.output, watcher)
