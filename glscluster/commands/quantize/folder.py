"""`quantize` on files: a batch, whose images may share a palette or be replaced."""

import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path

from glscluster.batch.jobs import BatchCommand
from glscluster.batch.outputs import named_picture
from glscluster.batch.runner import Batch
from glscluster.commands.quantize.colours import Colours
from glscluster.commands.quantize.fitting import PaletteFitter
from glscluster.commands.quantize.options import QuantizeFlags
from glscluster.commands.quantize.request import FORMATS, QuantizeRequest
from glscluster.commands.quantize.tables import LAYOUT
from glscluster.commands.quantize.task import quantize_image, read_frames
from glscluster.errors import GlsclusterError
from glscluster.image.colour.scale import Scale
from glscluster.image.source import memory_needed
from glscluster.palette.palette import Palette, translucent
from glscluster.parallel.limits import room_for
from glscluster.parallel.pool import Pool
from glscluster.terminal.pipes import run_piped
from glscluster.terminal.printing import print_batch, watching

COMMAND = BatchCommand(
    task=quantize_image,
    name="quantize",
    activity="Quantizing",
    layout=LAYOUT,
    suffixes=tuple(FORMATS),
    plain=True,
)


def quantize_files(paths: Sequence[Path], options: QuantizeFlags) -> int:
    """Quantize files and folders, and return the exit status."""
    request = _request(options)
    command = dataclasses.replace(COMMAND, in_place=options.in_place)
    with watching(options.jobs, searches=options.palette is None) as watcher:
        batch = Batch(
            command, paths, request.reading, options, watcher, also_read=[options.palette]
        )
        with batch.started() as pool:
            if options.shared_palette:
                request = _with_shared_palette(request, batch, pool)
            summaries = batch.run(request, pool)
    return print_batch(options, LAYOUT, summaries, "quantized", watcher)


def quantize_piped(path: Path, options: QuantizeFlags) -> int:
    """Quantize one image that comes from standard input or goes to standard output."""
    with watching(options.jobs) as watcher:
        piped = run_piped(COMMAND, _request(options), path, options, watcher)
    return piped.deliver(options)


def _request(options: QuantizeFlags) -> QuantizeRequest:
    named = named_picture(options.output, COMMAND.suffixes)
    return QuantizeRequest.of(Path(), options, named.suffix if named else ".png")


def _with_shared_palette(request: QuantizeRequest, batch: Batch, pool: Pool) -> QuantizeRequest:
    """Fit one palette to the colours of all the inputs. Those that cannot be read are left out."""
    positions = [position for position, item in enumerate(batch.inputs) if not item.error]
    items = [batch.inputs[position] for position in positions]
    requests = (dataclasses.replace(request, source=i.source, reading=i.reading) for i in items)

    def gathered() -> Iterator[Colours]:
        batch.watcher.begin("Gathering colours", len(items))
        outcomes = pool.map(_colours_of, requests, _memory_of)
        for position, outcome in zip(positions, outcomes, strict=True):
            if isinstance(outcome, GlsclusterError):
                batch.leave_out(position, str(outcome))
            else:
                yield outcome
            batch.watcher.advance()

    colours = Colours.pooled(gathered())
    if not (len(colours.points) or colours.has_transparent):
        return request
    rows = PaletteFitter(colours, request.options).fit(request.options.k).astype(float)
    palette = Palette(rows[:, :3], Scale(), alpha=translucent(rows[:, 3]))
    return dataclasses.replace(request, palette=palette, is_shared=True)


def _colours_of(request: QuantizeRequest) -> Colours | GlsclusterError:
    try:
        with room_for(_memory_of(request)):
            return read_frames(request).colours
    except GlsclusterError as error:
        return error.with_traceback(None)


def _memory_of(request: QuantizeRequest) -> int:
    return memory_needed(request.source, request.reading, may_stream=False)
