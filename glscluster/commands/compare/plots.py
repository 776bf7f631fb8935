"""The plots of a study. Methods differ in dash and marker too, so a grey print loses nothing."""

import io
import math
import warnings
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

import matplotlib
import numpy as np
import PIL.Image
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter
from numpy import ndarray

from glscluster.commands.compare.ranking import GroupedRuns, Ranking
from glscluster.commands.compare.runs import REFINED, SEARCH, STAGES
from glscluster.core.labelling import nearest
from glscluster.core.points import Points
from glscluster.core.problem import PENALTY
from glscluster.image.colour.display import Composite
from glscluster.image.colour.spaces import Space
from glscluster.image.image import Image
from glscluster.measures.formulas import title
from glscluster.optimizers.gls import GLS
from glscluster.palette.palette import Palette

# Okabe and Ito's colours for the colour-blind, less their yellow, and then a grey and a wine.
COLOURS = (
    "#000000",
    "#D55E00",
    "#0072B2",
    "#009E73",
    "#E69F00",
    "#CC79A7",
    "#56B4E9",
    "#777777",
    "#882255",
)
DASHES = ("-", "--", "-.", ":")
MARKERS = "os^vDPX*<>hpd8H+"
PANEL_WIDTH = 4.2  # Inches, as are the next three.
PANEL_HEIGHT = 3.2
PICTURE_WIDTH = 1.4
LINE_HEIGHT = 0.24
MAX_TITLE_LENGTH = 30
MAX_PREVIEW_SIDE = 300
NO_SCORE = 1e300  # Stands in for NaN, where quantiles must rank it last.
GLS_PERIODS = 20  # Runs are steered at different moments, so rounds are averaged in these.


@dataclass(frozen=True)
class Preview:
    """A small copy of an image, on which to show any run's centres."""

    original: ndarray  # (height, width, 4) uint8, transparent where a pixel is excluded.
    samples: ndarray  # A row a pixel.
    space: Space
    composite: Composite | None  # How bands that are no colour are shown.

    @classmethod
    def of(cls, image: Image) -> "Preview":
        """Return a preview made of every few pixels of an image."""
        step = math.ceil(max(image.shape) / MAX_PREVIEW_SIDE)
        sparse = slice(None, None, step)
        samples = image.samples(sparse, sparse).reshape(-1, image.points.width).copy()
        space = Space("rgb", image.scale, has_alpha=image.layout.has_alpha)
        return cls(image.shown(image.scale, step), samples, space, image.composite)

    def painted(self, centres: ndarray) -> ndarray:
        """Return a picture like `original`, with each pixel in the colour of its nearest centre."""
        colours = self.composite.shown(centres) if self.composite else None
        palette = Palette.of_rows(centres, self.space, colors=colours)
        labels = nearest(Points(self.samples), centres, self.space).reshape(self.original.shape[:2])
        is_included = self.original[..., 3] > 0
        return palette.rgba[np.where(is_included, labels, len(palette))]


@dataclass(frozen=True)
class PlotJob:
    """What a worker needs to draw the plots of one image at one k."""

    grouped: GroupedRuns
    preview: Preview


def draw_plots(job: PlotJob) -> dict[str, dict[str, bytes]]:
    """Return the files of one image's plots by kind and suffix, the most telling kind first."""
    figures = {
        "convergence": _convergence(job.grouped),
        "pictures": _pictures(job.grouped, job.preview),
        "boxes": _boxes(job.grouped),
        "gls": _steering(job.grouped),
    }
    image, k = job.grouped.cases[0]
    files = {}
    for kind, figure in figures.items():
        if figure is not None:
            figure.suptitle(f"{PurePath(image).stem[:MAX_TITLE_LENGTH]}, k = {k}", parse_math=False)
            files[kind] = _files_of(figure)
    return files


def draw_rank_diagram(ranking: Ranking) -> dict[str, bytes]:
    """Return by suffix the files of a critical-difference diagram (Demšar, 2006).

    Methods hang from an axis of mean ranks. A bar joins those that cannot be told apart.
    """
    ranks = ranking.mean_ranks[ranking.order]
    gap = ranking.critical_difference
    bars = alike_spans(ranks, gap if ranking.is_significant else np.inf)
    count = len(ranks)
    on_the_left = (count + 1) // 2
    first_line = 0.9 + 0.4 * len(bars)  # The names begin below the bars.
    height = LINE_HEIGHT * (first_line + on_the_left + 3.5)
    figure = Figure(figsize=(6.2, height), layout="constrained")
    axis = figure.subplots()
    for place, (n, rank) in enumerate(zip(ranking.order, ranks, strict=True)):
        is_left = place < on_the_left
        line = first_line + (place if is_left else count - 1 - place)
        end = 1 if is_left else count
        axis.plot([rank, rank, end], [0, line, line], color="0.35", linewidth=1, clip_on=False)
        axis.annotate(
            f"{ranking.methods[n]} ({rank:.2f})",
            (end, line),
            (-4 if is_left else 4, 0),
            textcoords="offset points",
            ha="right" if is_left else "left",
            va="center",
            weight="bold" if rank == ranks[0] else "normal",
        )
    for number, span in enumerate(bars):
        line = 0.5 + 0.4 * number
        axis.plot(span, [line, line], color=COLOURS[2], lw=4, solid_capstyle="round", clip_on=False)
    axis.set(xlim=(1, count), ylim=(first_line + on_the_left - 0.5, 0), yticks=[])
    axis.set_xticks(range(1, count + 1, 1 + count // 16))
    axis.xaxis.tick_top()
    axis.spines[["left", "right", "bottom"]].set_visible(False)
    axis.set_title(f"Mean rank (critical difference {gap:.2f})", fontsize="medium")
    return _files_of(figure)


def alike_spans(ranks: ndarray, gap: float) -> list[tuple[float, float]]:
    """Return the longest stretches of these ascending ranks whose ends are within `gap`."""
    ends = np.searchsorted(ranks, ranks + gap, "right") - 1
    is_longest = (np.diff(ends, prepend=-1) > 0) & (ends > np.arange(len(ranks)))
    return list(zip(ranks[is_longest].tolist(), ranks[ends[is_longest]].tolist(), strict=True))


def _convergence(grouped: GroupedRuns) -> Figure | None:
    """Draw each search's best score against its evaluations, in a panel for each objective."""
    if not any(run.trace for run in grouped.runs):
        return None
    figure, axes = _panels(1, len(grouped.blocks))
    for axis, block in zip(axes[0], grouped.blocks, strict=True):
        for n, method in enumerate(grouped.options.methods):
            traces = grouped.traces(block, method)
            if not traces:
                continue
            spent = traces[0].checkpoints
            # A run with an empty cluster has no score. It ranks last, and is not drawn.
            curves = np.nan_to_num([trace.best_at(spent) for trace in traces], nan=NO_SCORE)
            quartiles = np.quantile(curves, (0.25, 0.5, 0.75), axis=0)
            low, middle, high = np.where(quartiles < PENALTY, quartiles, np.nan)
            style = _style(grouped, method)
            axis.plot(spent, middle, markevery=(n, 10), **style)
            axis.fill_between(spent, low, high, color=style["color"], alpha=0.15, lw=0)
        axis.set(xlabel="Evaluations", ylabel=f"Best {title(block.objective)} (median, quartiles)")
        _choose_scale(axis)
    _add_legend(figure, axes)
    return figure


def _boxes(grouped: GroupedRuns) -> Figure:
    """Draw the objective values of all runs, in a panel for each stage and objective."""
    methods = grouped.options.methods
    figure, axes = _panels(len(STAGES), len(grouped.blocks))
    for row, (stage, when) in zip(axes, STAGES.items(), strict=True):
        for axis, block, values in zip(row, grouped.blocks, grouped.values(stage), strict=True):
            axis.boxplot(
                [runs[~np.isnan(runs)] for runs in values],
                medianprops={"color": COLOURS[1], "linewidth": 2},
                flierprops={"markersize": 3},
            )
            axis.set_xticks(range(1, len(methods) + 1), methods, rotation=40, ha="right")
            axis.set_ylabel(f"{title(block.objective)} {when}")
            _choose_scale(axis)
    return figure


def _pictures(grouped: GroupedRuns, preview: Preview) -> Figure:
    """Draw each method's median run, in one mosaic: dozens of axes take seconds to lay out."""
    methods = grouped.options.methods
    shown = [(block, SEARCH) for block in grouped.blocks]
    shown.append((grouped.blocks[0], REFINED))
    headings = []
    rows = []
    for block, stage in shown:
        runs = [grouped.median_run(block, method) for method in methods]
        headings.append(f"{title(block.objective)}\n{STAGES[stage]}")
        rows.append([preview.original, *(preview.painted(run.at(stage).centers) for run in runs)])
    tiles = np.pad(rows, [(0, 0), (0, 0), (3, 3), (3, 3), (0, 0)])
    down, across, height, width, channels = tiles.shape
    mosaic = tiles.swapaxes(1, 2).reshape(down * height, across * width, channels)

    picture_height = PICTURE_WIDTH * np.clip(height / width, 0.4, 2)
    inches = (across * PICTURE_WIDTH + 1.3, down * picture_height + 0.9)
    figure = Figure(figsize=inches, layout="constrained")
    axis = figure.subplots()
    axis.imshow(mosaic)
    axis.set_xticks(width * (np.arange(across) + 0.5), ["original", *methods])
    axis.set_yticks(height * (np.arange(down) + 0.5), headings)
    axis.tick_params(length=0, labeltop=True, labelbottom=False)
    axis.set_frame_on(False)
    return figure


def _steering(grouped: GroupedRuns) -> Figure | None:
    """Draw the dispersion that GLS measured, and below it the share that exploited."""
    if not any(run.trace and len(run.trace.steering) for run in grouped.runs):
        return None
    options = grouped.options
    figure, axes = _panels(2, len(grouped.blocks))
    for (upper, lower), block in zip(axes.T, grouped.blocks, strict=True):
        for method in options.methods:
            traces = grouped.traces(block, method)
            rounds = np.array([row for trace in traces for row in trace.steering])
            if not len(rounds):
                continue
            periods = GLS_PERIODS * rounds[:, 0] // options.evaluations
            means = [rounds[periods == period].mean(axis=0) for period in np.unique(periods)]
            spent, dispersion, exploited, explored = np.array(means).T
            upper.plot(spent, dispersion, **_style(grouped, method))
            lower.plot(spent, exploited / (exploited + explored), **_style(grouped, method))
        alpha = options.set.get("gls.alpha", GLS.alpha)
        upper.axhline(alpha, color="grey", linewidth=1, label="threshold")
        upper.set(title=title(block.objective), ylabel="Dispersion V")
        lower.set(xlabel="Evaluations", ylabel="Share exploiting (the rest explore)")
        lower.set_ylim(-0.05, 1.05)
        for axis in (upper, lower):
            axis.set_xlim(0, options.evaluations)
            axis.xaxis.set_major_locator(MaxNLocator(5))
            axis.grid(alpha=0.25)
    _add_legend(figure, axes)
    return figure


def _panels(rows: int, columns: int) -> tuple[Figure, Any]:
    """Return a new figure and its axes, by [row, column]."""
    inches = (max(PANEL_WIDTH * columns, 6), PANEL_HEIGHT * rows + 0.7)
    figure = Figure(figsize=inches, layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False)


def _style(grouped: GroupedRuns, method: str) -> dict[str, Any]:
    """Return the keywords of a method's line. The last method's is solid black."""
    methods = grouped.options.methods
    n = len(methods) - 1 - methods.index(method)
    return {
        "color": COLOURS[n % len(COLOURS)],
        "linestyle": DASHES[n % len(DASHES)],
        "marker": MARKERS[n % len(MARKERS)],
        "markersize": 5,
        "label": method,
    }


def _add_legend(figure: Figure, axes: Any) -> None:
    """Put one legend for all the panels below them."""
    handles = {
        label: handle
        for axis in axes.flat
        for handle, label in zip(*axis.get_legend_handles_labels(), strict=True)
    }
    figure.legend(
        handles.values(),
        handles,
        loc="outside lower center",
        ncols=min(len(handles), int(figure.get_figwidth() / 1.7)),
        frameon=False,
        handlelength=3,
    )


def _choose_scale(axis: Axes) -> None:
    """Make the values logarithmic where one method is so far behind that it flattens the rest."""
    low, high = axis.dataLim.intervaly
    axis.grid(alpha=0.25)
    if 0 < 4 * low < high:
        axis.set_yscale("log")
        axis.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)))
        axis.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
        axis.yaxis.set_minor_formatter(NullFormatter())
    else:
        axis.ticklabel_format(axis="y", useOffset=False)


def _files_of(figure: Figure) -> dict[str, bytes]:
    """Return a PNG, a PDF with the TrueType fonts that publishers want, and a WebP for the page."""
    files = {"png": io.BytesIO(), "pdf": io.BytesIO(), "webp": io.BytesIO()}
    with warnings.catch_warnings(), matplotlib.rc_context({"pdf.fonttype": 42}):
        warnings.filterwarnings("ignore", "Glyph .* missing")  # A name in a script that it lacks.
        figure.savefig(files["png"], format="png", dpi=110, pil_kwargs={"compress_level": 3})
        figure.set_layout_engine("none")  # Laying out is half the cost, and is done.
        figure.savefig(files["pdf"], format="pdf", dpi=110, metadata={"CreationDate": None})
    PIL.Image.open(files["png"]).convert("RGB").save(files["webp"], "WEBP", quality=70, method=1)
    return {suffix: file.getvalue() for suffix, file in files.items()}
