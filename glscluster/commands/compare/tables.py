"""A study's tables with rows for each image."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy import ndarray

from glscluster.commands.compare.cells import contrast_cell, marked, mean_cells, terms_of
from glscluster.commands.compare.ranking import Ranking
from glscluster.commands.compare.runs import SEARCH, STAGES
from glscluster.commands.compare.samples import Samples
from glscluster.commands.compare.statistics import LEVEL
from glscluster.core.options import DIRECT_METHODS
from glscluster.measures.formulas import title
from glscluster.reports.tables import Cell, Table

BLOCK_HEADERS = ["Image", "k", "Objective"]


def objective_table(samples: Samples, stage: str) -> Table:
    options, values = samples.options, samples.values(stage)
    rows = [
        [*labels, Cell(name), *cells]
        for labels, runs in zip(_labels(samples), values, strict=True)
        for name, cells in (
            ("Mean", mean_cells(runs)),
            ("Best", marked(np.fmin.reduce(runs, axis=1))),
            ("Worst", marked(np.fmax.reduce(runs, axis=1))),
        )
    ]
    notes = ["Means are ± one deviation. The best of each row is marked."]
    if stage == SEARCH and (direct := [name for name in options.methods if name in DIRECT_METHODS]):
        notes.append(f"No search, so the same before and after k-means: {', '.join(direct)}.")
    if short := sum(run.at(stage).clusters < run.group.k for run in samples.runs):
        notes.append(f"{short} run(s) left a cluster empty; their measures cover the others.")
    return Table(
        f"Objective values, {STAGES[stage]}",
        [*BLOCK_HEADERS, "", *options.methods],
        rows,
        4,
        notes + _undefined(values) + [f"{each}." for each in samples.short_runs],
        terms_of(options),
        f"objective-{stage}",
    )


def measure_table(samples: Samples, stage: str, measure: str) -> Table:
    values = samples.values(stage, measure)
    return Table(
        f"{title(measure)} under each objective, {STAGES[stage]}",
        [*BLOCK_HEADERS, *samples.options.methods],
        _by_block(samples, (mean_cells(runs, measure) for runs in values)),
        3,
        _undefined(values),
        terms_of(samples.options, measure),
        f"{measure}-{stage}",
    )


def tests_table(ranking: Ranking) -> Table:
    reference, columns = ranking.reference, ranking.contrasts.values()
    note = (
        f"Each cell says whether that method is better or worse than {reference} at p < {LEVEL} "
        f"(Holm's correction by row), then p, then A12: the chance that {reference} beats it."
    )
    return Table(
        f"Rank-sum tests against {reference}, by {ranking.subject}",
        [*BLOCK_HEADERS, *ranking.contrasts],
        _by_block(
            ranking.samples, ([*map(contrast_cell, row)] for row in zip(*columns, strict=True))
        ),
        3,
        [note],
        terms_of(ranking.samples.options, ranking.measure),
        f"tests-{ranking.measure}-{ranking.stage}",
    )


def _labels(samples: Samples) -> list[list[Cell]]:
    return [[Cell(image), Cell(str(k)), Cell(title(name))] for image, k, name in samples.blocks]


def _by_block(samples: Samples, cells: Iterable[Sequence[Cell]]) -> list[list[Cell]]:
    return [[*labels, *row] for labels, row in zip(_labels(samples), cells, strict=True)]


def _undefined(values: ndarray) -> list[str]:
    count = int(np.isnan(values).sum())
    return [f"{count} run(s) have no value, and are left out."] * bool(count)
