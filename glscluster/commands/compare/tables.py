"""A study's tables: those over all of its images, and then those with rows for each image."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
from numpy import ndarray

from glscluster.commands.compare.options import OBJECTIVE, OWN_STARTS, StudyOptions
from glscluster.commands.compare.ranking import Block, GroupedRuns, Ranking, name_of_measure
from glscluster.commands.compare.runs import REFINED, SEARCH, STAGES
from glscluster.commands.compare.statistics import SIGNIFICANCE_LEVEL, Contrast
from glscluster.measures.formulas import HIGHER_IS_BETTER, PICTURE_MEASURES, title
from glscluster.optimizers.catalogue import DIRECT_METHODS, UNGUIDED_METHODS
from glscluster.reports.tables import Cell, Table, counted, number

BLOCK_HEADERS = ["Image", "k", "Objective"]


@dataclass(frozen=True)
class ImageTable(Table):
    """A table whose first column names an image."""

    legend: list[str] = field(default_factory=list)  # The notes that hold for any of its rows.

    def split(self) -> dict[str, Table]:
        """Return each image's own table, which needs no first column."""
        rows = defaultdict(list)
        for row in self.rows:
            rows[row[0].text].append(row[1:])
        return {
            image: Table(self.title, self.headers[1:], own_rows, self.text_columns - 1, self.legend)
            for image, own_rows in rows.items()
        }


def ranking_table(ranking: Ranking, failed: Iterable[str], *, headline: bool = True) -> Table:
    """Return the methods, best first, with the tested method's record against each."""
    tested = ranking.tested
    headers = ["Method", "Mean rank", "First in"]
    notes = [f"{ranking.headline} {ranking.confidence}"] if headline else []
    records = {method: list(ranking.record_against(method)) for method in ranking.contrasts}
    if records:
        records[tested] = np.sum(list(records.values()), axis=0).tolist()
        headers += [f"{tested} wins", "Ties", f"{tested} loses"]
        notes.append(
            f"Wins, ties and losses are {tested}'s against the method of the row, by a rank-sum "
            f"test on each problem at p < {SIGNIFICANCE_LEVEL}. Its own row has the totals."
        )
    if lacking := ranking.runs_lacking:
        notes.append(f"Too few runs for a win or a loss on any problem: it takes {lacking} more.")
    if ranking.stage == REFINED:
        notes.append("Ranks ignore how small a difference is, and after k-means most are tiny.")
    notes += [f"{method} failed, and is left out." for method in failed]
    notes += [f"{sentence}." for sentence in ranking.grouped.early_stops]

    rank_cells = _rank_cells(ranking)
    firsts = (ranking.ranks == ranking.ranks.min(axis=1, keepdims=True)).sum(axis=0)
    rows = []
    for n in ranking.order:
        method = ranking.methods[n]
        counts = [firsts[n], *records.get(method, ())]
        rows.append([Cell(method), rank_cells[n], *(Cell(str(count)) for count in counts)])
    return Table(
        f"Ranks by {ranking.subject}",
        headers,
        rows,
        text_columns=1,
        notes=notes,
        settings=settings_sentence(ranking.grouped.options, ranking.measure),
        label=f"ranks-{ranking.measure}-{ranking.stage}",
    )


def every_rank_table(grouped: GroupedRuns, stage: str) -> Table:
    """Return each method's mean rank by each measure."""
    options = grouped.options
    rows = []
    for measure in (OBJECTIVE, *grouped.measures):
        name = "Objective" if measure == OBJECTIVE else title(measure)
        rows.append([Cell(name), *_rank_cells(Ranking(grouped, stage, measure))])
    notes = ["1 is best."]
    if options.picture_runs < options.runs:
        notes.append(f"SSIM, FSIM and BDE are of the first {options.picture_runs} runs.")
    return Table(
        f"Mean rank by each measure, {STAGES[stage]}",
        ["Measure", *options.methods],
        rows,
        text_columns=1,
        notes=notes,
        settings=settings_sentence(options),
        label=f"ranks-{stage}",
    )


def means_table(grouped: GroupedRuns, stage: str, measure: str = OBJECTIVE) -> Table:
    """Return each method's mean of a measure, over its runs and then over the images."""
    images = counted(len(grouped.images), "image")
    return Table(
        f"Mean {name_of_measure(measure)} over {images}, {STAGES[stage]}",
        ["k", "Objective", *grouped.options.methods],
        _rows_over_images(grouped, _defined_means(grouped.values(stage, measure)), measure),
        text_columns=2,
        settings=settings_sentence(grouped.options, measure),
        label=f"means-{measure}-{stage}",
    )


def time_table(grouped: GroupedRuns) -> Table:
    """Return the mean time of each method's runs."""
    methods = grouped.options.methods
    seconds = [
        [np.mean([run.seconds for run in grouped.group(block, method)]) for method in methods]
        for block in grouped.blocks
    ]
    return Table(
        "Milliseconds a run, k-means included",
        ["k", "Objective", *methods],
        _rows_over_images(grouped, 1000 * np.array(seconds)),
        text_columns=2,
        settings=settings_sentence(grouped.options),
        label="times",
    )


def objective_table(grouped: GroupedRuns, stage: str) -> ImageTable:
    """Return each method's mean, best and worst objective value, before or after k-means.

    There are three rows for each problem: an image at one k, under one objective.
    """
    options = grouped.options
    values = grouped.values(stage)  # [problem, method, run]
    rows = []
    for block, runs in zip(grouped.blocks, values, strict=True):
        problem = _block_cells(block)
        rows.append([*problem, Cell("Mean"), *_mean_cells(runs)])
        rows.append([*problem, Cell("Best"), *_value_cells(np.fmin.reduce(runs, axis=1))])
        rows.append([*problem, Cell("Worst"), *_value_cells(np.fmax.reduce(runs, axis=1))])

    legend = ["Means are ± one deviation. The best of each row is marked."]
    direct = [method for method in options.methods if method in DIRECT_METHODS]
    if stage == SEARCH and direct:
        legend.append(f"No search, so the same before and after k-means: {', '.join(direct)}.")
    notes = list(legend)
    if unfilled := sum(run.at(stage).clusters < run.group.k for run in grouped.runs):
        notes.append(f"{unfilled} run(s) left a cluster empty; their measures cover the others.")
    notes += _notes_on_undefined(values)
    notes += [f"{sentence}." for sentence in grouped.early_stops]
    return ImageTable(
        f"Objective values, {STAGES[stage]}",
        [*BLOCK_HEADERS, "", *options.methods],
        rows,
        text_columns=4,
        notes=notes,
        legend=legend,
        settings=settings_sentence(options),
        label=f"objective-{stage}",
    )


def measure_table(grouped: GroupedRuns, stage: str, measure: str) -> ImageTable:
    """Return each method's mean of a measure on each problem."""
    values = grouped.values(stage, measure)
    rows = [
        [*_block_cells(block), *_mean_cells(runs, measure)]
        for block, runs in zip(grouped.blocks, values, strict=True)
    ]
    return ImageTable(
        f"{title(measure)} under each objective, {STAGES[stage]}",
        [*BLOCK_HEADERS, *grouped.options.methods],
        rows,
        text_columns=3,
        notes=_notes_on_undefined(values),
        settings=settings_sentence(grouped.options, measure),
        label=f"{measure}-{stage}",
    )


def rank_sum_table(ranking: Ranking) -> ImageTable:
    """Return the test of the tested method against each other one, on each problem."""
    tested = ranking.tested
    rows = [
        [*_block_cells(block), Cell(method), *_contrast_cells(contrasts[n])]
        for n, block in enumerate(ranking.grouped.blocks)
        for method, contrasts in ranking.contrasts.items()
    ]
    legend = [
        f"{tested} is better or worse where p < {SIGNIFICANCE_LEVEL}, after Holm's correction "
        f"within each problem. A12 is the chance that a run of {tested} beats one of the other."
    ]
    return ImageTable(
        f"Rank-sum tests of {tested}, by {ranking.subject}",
        [*BLOCK_HEADERS, "Against", f"{tested} is", "p", "A12"],
        rows,
        text_columns=5,
        notes=legend,
        legend=legend,
        settings=settings_sentence(ranking.grouped.options, ranking.measure),
        label=f"tests-{ranking.measure}-{ranking.stage}",
    )


def settings_sentence(options: StudyOptions, measure: str = OBJECTIVE) -> str:
    """Return the settings that can decide a table's winner, since it is often copied out alone."""
    runs = counted(options.runs, "run")
    if measure in PICTURE_MEASURES and options.picture_runs < options.runs:
        runs = f"the first {options.picture_runs} of {runs}"
    settings = [
        f"k = {', '.join(map(str, options.k))}",
        f"{options.evaluations:,} evaluations, population {options.population}",
        runs,
        *(f"{key} = {value:g}" for key, value in options.set.items()),
    ]
    return f"{'; '.join(settings)}. Start: {_starts(options)}."


def _starts(options: StudyOptions) -> str:
    """Return a phrase that says how each method starts."""
    by_start = defaultdict(list)
    for method in options.methods:
        start = options.start_of(method)
        by_start["own start and population" if start == OWN_STARTS else start].append(method)
    if len(by_start) == 1:
        return f"{next(iter(by_start))} for every method"
    searches = [method for method in options.methods if method not in UNGUIDED_METHODS]
    return "; ".join(
        f"{start} for {'every search' if methods == searches else ', '.join(methods)}"
        for start, methods in sorted(by_start.items(), reverse=True)
    )


def _rows_over_images(
    grouped: GroupedRuns, values: ndarray, measure: str = OBJECTIVE
) -> list[list[Cell]]:
    """Return a row of means for each k and objective, from values by [block, method]."""
    blocks_by_row = defaultdict(list)
    for n, block in enumerate(grouped.blocks):
        blocks_by_row[block.k, block.objective].append(n)
    return [
        [Cell(str(k)), Cell(title(objective)), *_value_cells(values[blocks].mean(axis=0), measure)]
        for (k, objective), blocks in blocks_by_row.items()
    ]


def _block_cells(block: Block) -> list[Cell]:
    return [Cell(block.image), Cell(str(block.k)), Cell(title(block.objective))]


def _rank_cells(ranking: Ranking) -> list[Cell]:
    """Return each method's mean rank, with the best marked."""
    ranks = ranking.mean_ranks
    return [Cell(f"{rank:.2f}", best=bool(rank == ranks.min())) for rank in ranks]


def _value_cells(
    values: ndarray, measure: str = OBJECTIVE, deviations: ndarray | None = None
) -> list[Cell]:
    """Return a cell for each method. The best is marked, and so is any that prints alike."""
    better_of = np.fmax if measure in HIGHER_IS_BETTER else np.fmin
    best = number(better_of.reduce(values))
    cells = []
    for n, value in enumerate(values.tolist()):
        text = number(value)
        deviation = ""
        if deviations is not None and not np.isnan(deviations[n]):
            decimals = len(text.partition(".")[2])
            deviation = number(deviations[n], 2) if "e" in text else f"{deviations[n]:.{decimals}f}"
        cells.append(Cell(text, deviation, best=text == best and not np.isnan(value)))
    return cells


def _mean_cells(values: ndarray, measure: str = OBJECTIVE) -> list[Cell]:
    """Return each method's mean with its standard deviation, from values by [method, run]."""
    means = _defined_means(values)
    counts = (~np.isnan(values)).sum(axis=1)
    squares = np.nansum((values - means[:, None]) ** 2, axis=1)
    deviations = np.sqrt(squares / np.where(counts > 1, counts - 1, np.nan))
    return _value_cells(means, measure, deviations)


def _contrast_cells(contrast: Contrast) -> list[Cell]:
    """Return the cells of a verdict, its p-value and its effect size."""
    if contrast.p is None:
        p = "-"
    elif contrast.p < 0.001:
        p = "<0.001"
    else:
        p = f"{contrast.p:.3f}"
    return [Cell(contrast.verdict), Cell(p), Cell(f"{contrast.a12:.2f}")]


def _defined_means(values: ndarray) -> ndarray:
    """Return the means along the last axis, leaving out NaN. `np.nanmean` would warn."""
    with np.errstate(invalid="ignore"):
        return np.nansum(values, axis=-1) / (~np.isnan(values)).sum(axis=-1)


def _notes_on_undefined(values: ndarray) -> list[str]:
    count = int(np.isnan(values).sum())
    return [f"{count} run(s) have no value, and are left out."] if count else []
