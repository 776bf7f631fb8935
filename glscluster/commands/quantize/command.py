"""`glscluster quantize`."""

from pathlib import Path
from typing import Any

import click

from glscluster.batch.options import BatchOptions
from glscluster.commands.quantize.options import QuantizingOptions
from glscluster.image.options import ReadingOptions
from glscluster.options import sort_keywords
from glscluster.palette.options import COLOR_SPACES
from glscluster.terminal import flags as options
from glscluster.terminal.parsing import PATH, Command, choice, option, section
from glscluster.terminal.pipes import is_piped, run_piped
from glscluster.terminal.printing import print_batch, watching


@click.command(cls=Command)
@click.argument("inputs", nargs=-1, required=True, type=PATH)
@option("-k", type=int, metavar="N", default=256, help="The most colours, with transparency.")
@options.output("quantized")
@option(
    "--quality", type=float, metavar="N", help="Take the fewest colours that reach a PSNR of N."
)
@option("--dither", type=float, metavar="0..1", default="where bands would show", help="How much.")
@options.keep
@options.palette
@options.report
@section(
    "Fitting",
    choice(
        "--color-space",
        values=COLOR_SPACES,
        default="by the image",
        help="Where distances are taken.",
    ),
    options.effort,
    options.seed,
)
@options.reading_for_the_eye
@options.running_into_a_folder
def quantize(
    inputs: tuple[Path, ...],
    palette: str | None = None,
    form: str | None = None,
    jobs: int | None = None,
    page: str | None = None,
    **given: Any,
) -> int:
    """Make small, good-looking indexed PNGs, with soft transparency.

    Takes files and folders, or - for standard input and output.

    \b
    Examples:
      glscluster quantize logo.png -o small.png
      glscluster quantize icons/ --quality 40 --keep ff8800
      glscluster quantize - -k 64 -o - < in.png > out.png
    """
    given = {"output": Path("quantized"), "pages": page, "bare": True} | given
    batch, quantizing, reading = sort_keywords(
        given, BatchOptions, QuantizingOptions, ReadingOptions
    )
    piped = is_piped(inputs, batch)

    from glscluster.batch.runner import Batch
    from glscluster.commands.quantize.task import QuantizeRequest, quantize_image
    from glscluster.palette.files import load_palette

    template = QuantizeRequest(Path(), quantizing, reading, may_stream=False)
    if palette is not None:
        template = template.with_palette(load_palette(palette))
    if piped:
        return run_piped(quantize_image, template, inputs[0], batch, form, jobs)
    with watching(jobs, searches=palette is None) as watcher:
        files = Batch(inputs, reading, batch, watcher, also_read=[palette])
        with files.started() as pool:
            summaries = files.run(quantize_image, template, pool, "Quantizing")
    return print_batch(form or "table", summaries, "quantized", batch.output, watcher)
