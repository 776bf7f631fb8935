"""The tables of a study."""

import dataclasses
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy import ndarray

from glscluster.metrics.formulas import AGREEMENTS, HIGHER_IS_BETTER, title
from glscluster.options.search import DIRECT_METHODS
from glscluster.options.study import StudyOptions
from glscluster.reports.tables import Cell, Table, number
from glscluster.study.runs import REFINED, SEARCH, STAGES
from glscluster.study.samples import Samples
from glscluster.study.statistics import (
    LEAST_RUNS,
    LEVEL,
    Contrast,
    Friedman,
    contrasts,
    friedman,
)


def study_tables(samples: Samples) -> list[Table]:
    options = samples.options
    # Runs that an earlier release stored have no covering.
    agreements = [
        name for name in AGREEMENTS if all(name in run.refined.metrics for run in samples.runs)
    ]
    tables = [
        *(_measure_table(samples, stage, measure) for stage in STAGES for measure in (None, "db")),
        *(_measure_table(samples, REFINED, measure) for measure in ("mse", "entropy")),
        *(_measure_table(samples, stage, measure) for measure in agreements for stage in STAGES),
        _ranks_table(samples),
        *(_tests_table(samples, stage) for stage in STAGES if len(options.methods) > 1),
        _time_table(samples),
    ]
    # A table is often copied out alone, and the start can decide its winner.
    starts = describe_starts(options)
    return [dataclasses.replace(table, notes=[starts, *table.notes]) for table in tables]


def describe_starts(options: StudyOptions) -> str:
    by_start = defaultdict(list)
    for method in options.methods:
        by_start[options.start_of(method)].append(method)
    if len(by_start) == 1:
        return f"Start: {next(iter(by_start))} for every method."
    searches = [method for method in options.methods if method not in DIRECT_METHODS]
    parts = (
        f"{start} for {'every search' if methods == searches else ', '.join(methods)}"
        for start, methods in sorted(by_start.items(), reverse=True)
    )
    return f"Start: {'; '.join(parts)}."


def _by_block(
    samples: Samples,
    heading: str,
    methods: Sequence[str],
    cells: list[list[Cell]],
    notes: list[str],
) -> Table:
    rows = [
        [Cell(block.image), Cell(str(block.k)), Cell(title(block.objective)), *row]
        for block, row in zip(samples.blocks, cells, strict=True)
    ]
    return Table(heading, ["Image", "k", "Objective", *methods], rows, 3, notes)


def _measure_table(samples: Samples, stage: str, measure: str | None) -> Table:
    """With no `measure`, each row shows the objective that was minimised."""
    methods = samples.options.methods
    values = [
        [samples.values(block, method, stage, measure) for method in methods]
        for block in samples.blocks
    ]
    notes = _objective_notes(samples, stage) if measure is None else []
    if undefined := int(np.isnan(values).sum()):
        notes.append(f"{undefined} run(s) with a single cluster have no value, and are left out.")
    heading = f"{title(measure)} under each objective" if measure else "Objective values"
    cells = [_mean_cells(row, higher_is_better=measure in HIGHER_IS_BETTER) for row in values]
    return _by_block(samples, f"{heading}, {STAGES[stage]}", methods, cells, notes)


def _objective_notes(samples: Samples, stage: str) -> list[str]:
    options = samples.options
    notes = [f"Mean ± deviation of {options.runs} run(s); the best mean of each row is marked."]
    if stage == SEARCH and (direct := [name for name in options.methods if name in DIRECT_METHODS]):
        notes.append(f"No search, so the same before and after k-means: {', '.join(direct)}.")
    if short := sum(run.at(stage).clusters < run.group.k for run in samples.runs):
        notes.append(f"{short} run(s) left a cluster empty; their measures cover the others.")
    return notes


def _mean_cells(samples: Sequence[ndarray], *, higher_is_better: bool = False) -> list[Cell]:
    """Means that print alike are marked alike."""
    defined = [values[~np.isnan(values)] for values in samples]
    means = [float(values.mean()) if len(values) else None for values in defined]
    best = (max if higher_is_better else min)(
        (mean for mean in means if mean is not None), default=None
    )
    cells = []
    for values, mean in zip(defined, means, strict=True):
        text = number(mean)
        decimals = len(text.partition(".")[2])
        deviation = ""
        if len(values) > 1:
            spread = float(values.std(ddof=1))
            deviation = number(spread, 2) if "e" in text else f"{spread:.{decimals}f}"
        cells.append(Cell(text, deviation, best=mean is not None and text == number(best)))
    return cells


def _ranks_table(samples: Samples) -> Table:
    methods, rows, notes = samples.options.methods, [], []
    for stage, when in STAGES.items():
        means = [
            [samples.values(block, method, stage).mean() for method in methods]
            for block in samples.blocks
        ]
        test = friedman(np.array(means))
        best = test.mean_ranks.min()
        cells = (Cell(f"{rank:.2f}", best=bool(rank == best)) for rank in test.mean_ranks)
        rows.append([Cell(when), *cells])
        notes.append(f"{when.capitalize()}: {_verdict(test, len(means))}.")
    notes.append("Ranks ignore how small a difference is, and after k-means most are tiny.")
    return Table("Mean rank by objective value (1 is best)", ["Stage", *methods], rows, 1, notes)


def _verdict(test: Friedman, blocks: int) -> str:
    if len(test.mean_ranks) < 2 or blocks < 2:
        return "no Friedman test, which needs two methods and two problems"
    if test.significance is None:
        return "all methods tie everywhere, so there is nothing to test"
    p, method = test.significance
    value = "p < 0.0001" if p < 1e-4 else f"p = {p:.2g}"
    return f"Friedman chi-square {test.chi_square:.1f} over {blocks} problems, {method} {value}"


def _tests_table(samples: Samples, stage: str) -> Table:
    options, reference = samples.options, samples.options.reference
    heading = f"Rank-sum tests against {reference}, {STAGES[stage]}"
    if options.runs < LEAST_RUNS:
        note = f"Too few runs to test: at least {LEAST_RUNS} are needed."
        return Table(heading, [], [], 0, [note])
    others = [method for method in options.methods if method != reference]
    cells = []
    for block in samples.blocks:
        own, *theirs = (samples.values(block, method, stage) for method in (reference, *others))
        cells.append([_contrast_cell(contrast) for contrast in contrasts(own, theirs)])
    note = (
        f"Each cell says whether that method is better or worse than {reference} at p < {LEVEL} "
        f"(Holm's correction by row), then p, then A12: the chance that {reference} beats it."
    )
    return _by_block(samples, heading, others, cells, [note])


def _contrast_cell(contrast: Contrast) -> Cell:
    if contrast.p is None:
        return Cell("identical")
    verdict = "unclear" if contrast.p >= LEVEL else "worse" if contrast.a12 > 0.5 else "better"
    p = "<0.001" if contrast.p < 0.001 else f"{contrast.p:.3f}"
    return Cell(f"{verdict} {p} {contrast.a12:.2f}")


def _time_table(samples: Samples) -> Table:
    methods, rows = samples.options.methods, []
    for image, k in samples.cases:
        runs = samples.only(image, k).runs
        times = [
            np.array([1000 * run.seconds for run in runs if run.group.method == method])
            for method in methods
        ]
        rows.append([Cell(image), Cell(str(k)), *_mean_cells(times)])
    return Table("Milliseconds a run, k-means included", ["Image", "k", *methods], rows, 2)
