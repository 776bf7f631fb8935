"""The table of `quantize`, from the objects of its JSON."""

from collections.abc import Sequence

from glscluster.reports.image_tables import Summary, name_of
from glscluster.reports.layouts import Layout
from glscluster.reports.tables import Cell, Table, number


def size_tables(summaries: Sequence[Summary]) -> list[Table]:
    """Return the size and quality of each of the `summaries`, and the total size of several."""
    rows = [_row(summary) for summary in summaries]
    if len(summaries) > 1:
        before = sum(summary["input_bytes"] for summary in summaries)
        after = sum(summary["bytes"] for summary in summaries)
        rows.append([Cell(f"All {len(summaries)}"), Cell(), Cell(), Cell(), *_sizes(before, after)])
    headers = ["Image", "Output", "Colours", "PSNR", "Bytes before", "After", "Size"]
    return [Table("", headers, rows, labels=2)]


def _row(summary: Summary) -> list[Cell]:
    transparent_entries = 1 if summary["excluded_pixels"] else 0
    metrics = summary["metrics"]
    return [
        Cell(name_of(summary)),
        Cell(summary["output"]),
        Cell("as it was" if summary["unchanged"] else str(summary["k"] + transparent_entries)),
        Cell(number(metrics["psnr"]) if metrics["mse"] else "exact"),
        *_sizes(summary["input_bytes"], summary["bytes"]),
    ]


def _sizes(before: int, after: int) -> list[Cell]:
    return [Cell(f"{before:,}"), Cell(f"{after:,}"), Cell(f"{after / before:.0%}")]


LAYOUT = Layout("Quantized", ("Before", "After"), size_tables)
