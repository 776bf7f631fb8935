"""The table of `quantize`, from the objects of its JSON."""

import itertools
import os
from collections.abc import Sequence

from glscluster.reports.image_tables import Layout, Summary, name_of
from glscluster.reports.tables import Cell, Table, counted, number

MAX_NAMED_FILES = 3


def size_tables(summaries: Sequence[Summary]) -> list[Table]:
    """Return the size and quality of each of the `summaries`, and the total size of several.

    To leave room for names, the folder that they share is said once, and outputs are not listed.
    """
    names = [name_of(summary) for summary in summaries]
    folder = _shared_folder(names)
    names = [name.removeprefix(folder) for name in names]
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

    notes = [f"Names are within {folder}"] if folder and len(names) > 1 else []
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


def _shared_folder(names: list[str]) -> str:
    """Return the folders with which all the names begin, with a closing separator."""
    levels = zip(*(name.split(os.sep)[:-1] for name in names), strict=False)  # noqa: PTH206
    shared = itertools.takewhile(lambda level: len(set(level)) == 1, levels)
    return "".join(level[0] + os.sep for level in shared)


def _colours(summary: Summary) -> str:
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
    if not before:
        return ["", f"{after:,}", ""]
    return [f"{before:,}", f"{after:,}", f"{after / before:.0%}"]


LAYOUT = Layout("Quantized", ("Before", "After"), size_tables)
