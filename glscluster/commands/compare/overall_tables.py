"""A study's tables over all of its images."""

from collections.abc import Iterable

import numpy as np
from numpy import ndarray

from glscluster.commands.compare.cells import defined_means, marked, picture_notes, terms_of
from glscluster.commands.compare.options import OBJECTIVE
from glscluster.commands.compare.ranking import Ranking, name_of_measure
from glscluster.commands.compare.runs import REFINED, STAGES
from glscluster.commands.compare.samples import Samples
from glscluster.commands.compare.statistics import LEVEL
from glscluster.measures.formulas import title
from glscluster.reports.tables import Cell, Table, counted


def ranking_table(ranking: Ranking, failed: Iterable[str]) -> Table:
    samples, ranks, rows = ranking.samples, ranking.mean_ranks, []
    firsts = (ranking.ranks == ranking.ranks.min(axis=1, keepdims=True)).sum(axis=0)
    for n in ranking.order:
        method = ranking.methods[n]
        record = ranking.record_of(method) if method in ranking.contrasts else "---"
        rank = Cell(f"{ranks[n]:.2f}", best=bool(ranks[n] == ranks.min()))
        counts = [firsts[n], *(record if ranking.contrasts else ())]
        rows.append([Cell(method), rank, *(Cell(str(count)) for count in counts)])
    notes = [f"{ranking.headline} {ranking.confidence}"]
    if ranking.contrasts:
        notes.append(
            f"Wins, ties and losses are each method's against {ranking.reference}, by a rank-sum "
            f"test on each problem at p < {LEVEL}."
        )
    if lacking := ranking.runs_lacking:
        notes.append(f"Too few runs for a win or a loss on any problem: it takes {lacking} more.")
    if ranking.stage == REFINED:
        notes.append("Ranks ignore how small a difference is, and after k-means most are tiny.")
    notes += (f"{method} failed, and is left out." for method in failed)
    return Table(
        f"Ranks by {ranking.subject}",
        ["Method", "Mean rank", "First in", *["Wins", "Ties", "Losses"] * bool(ranking.contrasts)],
        rows,
        1,
        notes + [f"{each}." for each in samples.short_runs],
        terms_of(samples.options, ranking.measure),
        f"ranks-{ranking.measure}-{ranking.stage}",
    )


def means_table(samples: Samples, stage: str, measure: str = OBJECTIVE) -> Table:
    means, images = (
        defined_means(samples.values(stage, measure)),
        counted(len(samples.images), "image"),
    )
    rows = [
        [Cell(str(k)), Cell(title(objective)), *marked(values, measure)]
        for (k, objective), values in _over_images(samples, means).items()
    ]
    return Table(
        f"Mean {name_of_measure(measure)} over {images}, {STAGES[stage]}",
        ["k", "Objective", *samples.options.methods],
        rows,
        2,
        terms=terms_of(samples.options, measure),
        label=f"means-{measure}-{stage}",
    )


def every_rank_table(samples: Samples, stage: str) -> Table:
    rows = []
    for measure in (OBJECTIVE, *samples.measures):
        ranks = Ranking(samples, stage, measure).mean_ranks
        cells = (Cell(f"{rank:.2f}", best=bool(rank == ranks.min())) for rank in ranks)
        rows.append([Cell("Objective" if measure == OBJECTIVE else title(measure)), *cells])
    return Table(
        f"Mean rank by each measure, {STAGES[stage]}",
        ["Measure", *samples.options.methods],
        rows,
        1,
        ["1 is best.", *picture_notes(samples.options)],
        terms_of(samples.options),
        f"ranks-{stage}",
    )


def time_table(samples: Samples) -> Table:
    methods = samples.options.methods
    seconds = [
        [np.mean([run.seconds for run in samples.group(block, method)]) for method in methods]
        for block in samples.blocks
    ]
    rows = [
        [Cell(str(k)), Cell(title(objective)), *marked(1000 * values)]
        for (k, objective), values in _over_images(samples, np.array(seconds)).items()
    ]
    heading, terms = "Milliseconds a run, k-means included", terms_of(samples.options)
    return Table(heading, ["k", "Objective", *methods], rows, 2, terms=terms, label="times")


def _over_images(samples: Samples, values: ndarray) -> dict[tuple[int, str], ndarray]:
    """From [block, method], the means for each k and objective."""
    numbers: dict[tuple[int, str], list[int]] = {}
    for n, block in enumerate(samples.blocks):
        numbers.setdefault(block[1:], []).append(n)
    return {key: values[each].mean(axis=0) for key, each in numbers.items()}
