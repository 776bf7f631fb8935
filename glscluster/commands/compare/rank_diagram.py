"""The critical-difference diagram of Demšar (2006)."""

import numpy as np
from matplotlib.figure import Figure

from glscluster.commands.compare.ranking import Ranking

LINE = 0.24  # Inches.


def rank_diagram(ranking: Ranking) -> Figure:
    """Methods hang from an axis of mean ranks. A bar joins those that cannot be told apart."""
    ranks, gap = ranking.mean_ranks[ranking.order], ranking.critical_difference
    count, left = len(ranks), (len(ranks) + 1) // 2
    bars = alike_spans(ranks, gap if ranking.is_significant else np.inf)
    first_name = 0.9 + 0.4 * len(bars)
    figure = Figure(figsize=(6.2, LINE * (first_name + left + 3.5)), layout="constrained")
    axis = figure.subplots()
    for place, (n, rank) in enumerate(zip(ranking.order, ranks, strict=True)):
        is_left = place < left
        depth, end = first_name + (place if is_left else count - 1 - place), 1 if is_left else count
        axis.plot([rank, rank, end], [0, depth, depth], color="0.35", linewidth=1, clip_on=False)
        axis.annotate(
            f"{ranking.methods[n]} ({rank:.2f})",
            (end, depth),
            (-4 if is_left else 4, 0),
            textcoords="offset points",
            ha="right" if is_left else "left",
            va="center",
            weight="bold" if rank == ranks[0] else "normal",
        )
    for number, (low, high) in enumerate(bars):
        axis.plot(
            [low, high],
            [0.5 + 0.4 * number] * 2,
            color="#0072B2",
            linewidth=4,
            solid_capstyle="round",
            clip_on=False,
        )
    axis.set(xlim=(1, count), ylim=(first_name + left - 0.5, 0), yticks=[])
    axis.set_xticks(range(1, count + 1, 1 + count // 16))
    axis.xaxis.tick_top()
    axis.spines[["left", "right", "bottom"]].set_visible(False)
    axis.set_title(f"Mean rank (critical difference {gap:.2f})", fontsize="medium")
    return figure


def alike_spans(ranks: np.ndarray, gap: float) -> list[tuple[float, float]]:
    """The longest stretches of these ascending ranks whose ends are within `gap`."""
    ends = np.searchsorted(ranks, ranks + gap, "right") - 1
    is_longest = (np.diff(ends, prepend=-1) > 0) & (ends > np.arange(len(ranks)))
    return list(zip(ranks[is_longest].tolist(), ranks[ends[is_longest]].tolist(), strict=True))
