"""`glscluster quantize`."""

from pathlib import Path

import click

from glscluster.commands.quantize.options import QuantizeFlags
from glscluster.errors import OptionError
from glscluster.terminal.commands import PATH, command
from glscluster.terminal.pipes import is_piped


@command(QuantizeFlags, without=["page"])
@click.argument("inputs", nargs=-1, required=True, type=PATH)
def quantize(inputs: tuple[Path, ...], options: QuantizeFlags) -> int:
    """Make small, good-looking PNGs and GIFs, still or animated.

    Takes files and folders, or - for standard input and output.

    \b
    Examples:
      glscluster quantize logo.png -o small.png
      glscluster quantize icons/ --quality 40 --keep ff8800
      glscluster quantize assets/ -r --in-place
      glscluster quantize - -k 64 -o - < in.png > out.png
    """
    is_a_pipe = is_piped(inputs, options)
    if is_a_pipe and options.in_place:
        raise OptionError("`in_place=True` cannot go with - for input")
    from glscluster.commands.quantize.folder import quantize_files, quantize_piped

    return quantize_piped(inputs[0], options) if is_a_pipe else quantize_files(inputs, options)
