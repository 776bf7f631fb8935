"""`quantize` on files: a batch, which may share a palette, and its table of sizes."""

import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path

from glscluster.batch.outputs import named_picture
from glscluster.batch.plain import InPlaceOutput, PlainOutput
from glscluster.batch.runner import Batch, BatchCommand
from glscluster.commands.quantize.colours import Colours
from glscluster.commands.quantize.fitting import PaletteFitter
from glscluster.commands.quantize.options import QuantizeFlags
from glscluster.commands.quantize.request import FORMATS, QuantizeRequest
from glscluster.commands.quantize.task import quantize_image, read_counted
from glscluster.errors import GlsclusterError
from glscluster.image.colour.scale import Scale
from glscluster.image.source import memory_needed
from glscluster.palette.palette import Palette, translucent
from glscluster.parallel.limits import room_for
from glscluster.parallel.pool import Pool
from glscluster.reports.image_tables import ReportLayout, Summary, short_names
from glscluster.reports.tables import Cell, Table, counted, number
from glscluster.terminal.pipes import run_piped
from glscluster.terminal.printing import print_batch, watching

MAX_NAMED_FILES = 3


def quantize_files(paths: Sequence[Path], options: QuantizeFlags) -> int:
    """Quantize files and folders, and return the exit status."""
    request = _request(options)
    command = COMMAND._replace(output=InPlaceOutput) if options.in_place else COMMAND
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
    """Return the colours of one input, or why it cannot be read."""
    try:
        with room_for(_memory_of(request)):
            return read_counted(request).colours
    except GlsclusterError as error:
        return error.with_traceback(None)  # Its frames would keep the image in memory.


def _memory_of(request: QuantizeRequest) -> int:
    return memory_needed(request.source, request.reading, may_stream=False)


def size_tables(summaries: Sequence[Summary]) -> list[Table]:
    """Return the size and quality of each image, and the total size of several."""
    names, notes = short_names(summaries)
    has_frames = any(summary.get("frames", 1) > 1 for summary in summaries)

    rows = []
    for name, summary in zip(names, summaries, strict=True):
        frames = [str(summary.get("frames", 1))] if has_frames else []
        sizes = _sizes(summary["input_bytes"], summary["bytes"])
        rows.append([name, *frames, _colours(summary), _fidelity(summary), *sizes])
    headers = ["Image", *(["Frames"] if has_frames else []), "Colours", "PSNR"]
    if len(summaries) > 1:
        before = sum(summary["input_bytes"] or 0 for summary in summaries)
        after = sum(summary["bytes"] for summary in summaries)
        rows.append([f"All {len(summaries)}", *[""] * (len(headers) - 1), *_sizes(before, after)])

    if len(summaries) == 1 and summaries[0]["output"] not in (summaries[0]["image"], "-"):
        notes.append(f"Written to {summaries[0]['output']}")
    grown = [name for name, each in zip(names, summaries, strict=True) if _has_grown(each)]
    if grown and len(summaries) > 1:
        more = ", ..." if len(grown) > MAX_NAMED_FILES else ""
        notes.append(
            f"{counted(len(grown), 'file')} grew: {', '.join(grown[:MAX_NAMED_FILES])}{more}"
        )
    cells = [[Cell(text) for text in row] for row in rows]
    return [Table("", [*headers, "Before", "After", "Size"], cells, notes=notes)]


def _colours(summary: Summary) -> str:
    """Return how many colours a picture has, counting transparency."""
    transparent_entries = 1 if summary["excluded_pixels"] else 0
    return "kept" if summary["unchanged"] else str(summary["k"] + transparent_entries)


def _fidelity(summary: Summary) -> str:
    """Return the PSNR or, where there is no error, whether the source is all there as stored."""
    if summary["metrics"]["mse"]:
        return number(summary["metrics"]["psnr"], 3)
    if summary.get("exact", summary["unchanged"]):
        return "exact"
    return "one page" if summary.get("pages", 1) > summary.get("frames", 1) else "as shown"


def _has_grown(summary: Summary) -> bool:
    return summary["bytes"] > (summary["input_bytes"] or summary["bytes"])


def _sizes(before: int | None, after: int) -> list[str]:
    """Return the cells Before, After and Size. A source that is no file has no size."""
    if not before:
        return ["", f"{after:,}", ""]
    return [f"{before:,}", f"{after:,}", f"{after / before:.0%}"]


LAYOUT = ReportLayout("Quantized", ("Before", "After"), size_tables)
COMMAND = BatchCommand(
    task=quantize_image,
    name="quantize",
    activity="Quantizing",
    layout=LAYOUT,
    suffixes=tuple(FORMATS),
    output=PlainOutput,
)
