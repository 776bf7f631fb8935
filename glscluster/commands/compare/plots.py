"""The plots of a study. Methods differ in dash and marker too, so grey loses nothing."""

import io
import warnings
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter
from PIL import Image

from glscluster.commands.compare.previews import Preview
from glscluster.commands.compare.runs import REFINED, SEARCH, STAGES
from glscluster.commands.compare.samples import Samples
from glscluster.measures.formulas import title
from glscluster.optimizers.gls import GLS

# Okabe and Ito's colours for the colour-blind, less their yellow.
COLOURS = ("#000000", "#D55E00", "#0072B2", "#009E73", "#E69F00", "#CC79A7", "#56B4E9")
DASHES = ("-", "--", "-.", ":")
MARKERS = "os^vDPX*<>hpd8H+"
PANEL = (4.2, 3.2)  # Inches.
LONGEST_TITLE = 30
QUARTILES = (0.25, 0.5, 0.75)


@dataclass(frozen=True)
class PlotJob:
    samples: Samples  # Of one image at one k.
    preview: Preview


def draw_plots(job: PlotJob) -> dict[str, dict[str, bytes]]:
    """Files by kind and extension, the most telling first."""
    figures = {
        "convergence": _convergence(job.samples),
        "pictures": _pictures(job),
        "boxes": _boxes(job.samples),
        "gls": _steering(job.samples),
    }
    image, k = job.samples.cases[0]
    heading = f"{PurePath(image).stem[:LONGEST_TITLE]}, k = {k}"
    for figure in filter(None, figures.values()):
        figure.suptitle(heading, parse_math=False)
    return {kind: files_of(figure) for kind, figure in figures.items() if figure}


def files_of(figure: Figure) -> dict[str, bytes]:
    """A PNG, a PDF with the TrueType fonts that publishers ask for, and a WebP for the page."""
    files = {"png": io.BytesIO(), "pdf": io.BytesIO(), "webp": io.BytesIO()}
    with warnings.catch_warnings(), matplotlib.rc_context({"pdf.fonttype": 42}):
        warnings.filterwarnings("ignore", "Glyph .* missing")  # A name in a script that it lacks.
        figure.savefig(files["png"], format="png", dpi=110, pil_kwargs={"compress_level": 3})
        figure.set_layout_engine("none")  # Laying out is half the cost, and is done.
        figure.savefig(files["pdf"], format="pdf", dpi=110, metadata={"CreationDate": None})
    Image.open(files["png"]).convert("RGB").save(files["webp"], "WEBP", quality=70, method=1)
    return {suffix: file.getvalue() for suffix, file in files.items()}


def _panels(rows: int, columns: int) -> tuple[Figure, Any]:
    figure = Figure(
        figsize=(max(PANEL[0] * columns, 6), PANEL[1] * rows + 0.7), layout="constrained"
    )
    return figure, figure.subplots(rows, columns, squeeze=False)


def _style(samples: Samples, method: str) -> dict[str, Any]:
    """The last method, usually ours, is solid black."""
    n = len(samples.options.methods) - 1 - samples.options.methods.index(method)
    return {
        "color": COLOURS[n % len(COLOURS)],
        "linestyle": DASHES[n % len(DASHES)],
        "marker": MARKERS[n % len(MARKERS)],
        "markersize": 5,
        "label": method,
    }


def _legend(figure: Figure, axes: Any) -> None:
    entries = {
        label: handle
        for axis in axes.flat
        for handle, label in zip(*axis.get_legend_handles_labels(), strict=True)
    }
    columns = min(len(entries), int(figure.get_figwidth() / 1.5))
    figure.legend(
        entries.values(),
        entries,
        loc="outside lower center",
        ncols=columns,
        frameon=False,
        handlelength=3,
    )


def _fit_scale(axis: Axes) -> None:
    """Logarithmic where one method is so far behind that it would flatten the rest."""
    low, high = axis.dataLim.intervaly
    axis.grid(alpha=0.25)
    if 0 < 4 * low < high:
        axis.set_yscale("log")
        axis.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)))
        axis.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
        axis.yaxis.set_minor_formatter(NullFormatter())
    else:
        axis.ticklabel_format(axis="y", useOffset=False)


def _convergence(samples: Samples) -> Figure | None:
    if not any(run.trace for run in samples.runs):
        return None
    figure, axes = _panels(1, len(samples.blocks))
    for axis, block in zip(axes[0], samples.blocks, strict=True):
        for n, method in enumerate(samples.options.methods):
            if traces := samples.traces(block, method):
                # A run with an empty cluster has no score, and ranks last.
                spent = traces[0].checkpoints
                curves = np.nan_to_num([trace.best_at(spent) for trace in traces], nan=1e300)
                quartiles = np.quantile(curves, QUARTILES, axis=0)
                low, middle, high = np.where(quartiles < 1e200, quartiles, np.nan)
                style = _style(samples, method)
                axis.plot(spent, middle, markevery=(n, 10), **style)
                axis.fill_between(spent, low, high, color=style["color"], alpha=0.15, lw=0)
        axis.set(xlabel="Evaluations", ylabel=f"Best {title(block.objective)} (median, quartiles)")
        _fit_scale(axis)
    _legend(figure, axes)
    return figure


def _boxes(samples: Samples) -> Figure:
    methods = samples.options.methods
    figure, axes = _panels(len(STAGES), len(samples.blocks))
    for row, (stage, when) in zip(axes, STAGES.items(), strict=True):
        for axis, block, values in zip(row, samples.blocks, samples.values(stage), strict=True):
            axis.boxplot(
                [each[~np.isnan(each)] for each in values],
                medianprops={"color": COLOURS[1], "linewidth": 2},
                flierprops={"markersize": 3},
            )
            axis.set_xticks(range(1, len(methods) + 1), methods, rotation=40, ha="right")
            axis.set_ylabel(f"{title(block.objective)} {when}")
            _fit_scale(axis)
    return figure


def _pictures(job: PlotJob) -> Figure:
    """Each method's median run, as one mosaic: dozens of axes would take seconds to lay out."""
    samples, methods = job.samples, job.samples.options.methods
    headings, rows = [], []
    for block, stage in [
        *((each, SEARCH) for each in samples.blocks),
        (samples.blocks[0], REFINED),
    ]:
        centres = (samples.median_run(block, method).at(stage).centers for method in methods)
        headings.append(f"{title(block.objective)}\n{STAGES[stage]}")
        rows.append([job.preview.original, *map(job.preview.painted, centres)])
    tiles = np.pad(rows, [(0, 0), (0, 0), (3, 3), (3, 3), (0, 0)])
    down, across, height, width = tiles.shape[:4]
    inches = 1.4 * np.array([across, down * np.clip(height / width, 0.4, 2)]) + (1.3, 0.9)
    figure = Figure(figsize=tuple(inches), layout="constrained")
    axis = figure.subplots()
    axis.imshow(np.hstack(list(np.hstack(list(tiles)))))
    axis.set_xticks(width * (np.arange(across) + 0.5), ["original", *methods])
    axis.set_yticks(height * (np.arange(down) + 0.5), headings)
    axis.tick_params(length=0, labeltop=True, labelbottom=False)
    axis.set_frame_on(False)
    return figure


def _steering(samples: Samples) -> Figure | None:
    if not any(run.trace and len(run.trace.steering) for run in samples.runs):
        return None
    figure, axes = _panels(2, len(samples.blocks))
    for (upper, lower), block in zip(axes.T, samples.blocks, strict=True):
        for method in samples.options.methods:
            traces = samples.traces(block, method)
            firings = np.array([firing for trace in traces for firing in trace.steering])
            if len(firings):
                # Runs fire at different moments: average them in twentieths of the budget.
                periods = 20 * firings[:, 0] // samples.options.evaluations
                spent, dispersion, exploited, explored = np.array(
                    [firings[periods == period].mean(axis=0) for period in np.unique(periods)]
                ).T
                upper.plot(spent, dispersion, **_style(samples, method))
                lower.plot(spent, exploited / (exploited + explored), **_style(samples, method))
        alpha = samples.options.set.get("gls.alpha", GLS.alpha)
        upper.axhline(alpha, color="grey", linewidth=1, label="threshold")
        upper.set(title=title(block.objective), ylabel="Dispersion V")
        lower.set(
            xlabel="Evaluations", ylabel="Share exploiting (the rest explore)", ylim=(-0.05, 1.05)
        )
        for axis in (upper, lower):
            axis.set_xlim(0, samples.options.evaluations)
            axis.xaxis.set_major_locator(MaxNLocator(5))
            axis.grid(alpha=0.25)
    _legend(figure, axes)
    return figure
