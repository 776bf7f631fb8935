"""The tables of a comparison."""

from collections.abc import Sequence

import numpy as np
from numpy import ndarray

from glscluster.measures import AGREEMENTS, title
from glscluster.methods import method_named
from glscluster.reports.samples import STAGES, Samples
from glscluster.reports.statistics import LEAST_RUNS, LEVEL, Contrast, contrasts, friedman
from glscluster.reports.tables import Cell, Table, number

HIGHER_IS_BETTER = ("rand", "adjusted_rand")


def study_tables(samples: Samples) -> list[Table]:
    agreements = [name for name in AGREEMENTS if name in samples.runs[0]["refined"]]
    return [
        *(_measure_table(samples, stage, measure) for stage in STAGES for measure in (None, "db")),
        *(_measure_table(samples, "refined", measure) for measure in ("mse", "entropy")),
        *(_measure_table(samples, stage, measure) for measure in agreements for stage in STAGES),
        _ranks_table(samples),
        *(_tests_table(samples, stage) for stage in STAGES if len(samples.plan.methods) > 1),
        _time_table(samples),
    ]


def _by_block(
    samples: Samples,
    heading: str,
    methods: Sequence[str],
    cells: list[list[Cell]],
    notes: list[str],
) -> Table:
    rows = [
        [Cell(image), Cell(title(objective)), *row]
        for (image, objective), row in zip(samples.blocks, cells, strict=True)
    ]
    return Table(heading, ["Image", "Objective", *methods], rows, 2, notes)


def _measure_table(samples: Samples, stage: str, measure: str | None) -> Table:
    """With no `measure`, each row shows the objective that was minimised."""
    plan = samples.plan
    values = [
        [
            samples.values(image, objective, method, stage, measure or objective)
            for method in plan.methods
        ]
        for image, objective in samples.blocks
    ]
    notes = []
    if measure is None:
        notes.append(
            f"Mean ± deviation of {plan.runs} run(s); the best mean of each row is marked."
        )
        if stage == "search" and (
            direct := [name for name in plan.methods if not method_named(name).searches]
        ):
            notes.append(f"No search, so the same in every table: {', '.join(direct)}.")
        if short := sum(run[stage]["clusters"] < plan.k for run in samples.runs if run[stage]):
            notes.append(
                f"{short} run(s) left a cluster empty; their measures cover the other clusters."
            )
    if undefined := int(np.isnan(values).sum()):
        notes.append(f"{undefined} run(s) with a single cluster have no value, and are left out.")
    heading = f"{title(measure)} under each objective" if measure else "Objective values"
    cells = [_mean_cells(row, higher_is_better=measure in HIGHER_IS_BETTER) for row in values]
    return _by_block(samples, f"{heading}, {STAGES[stage]}", plan.methods, cells, notes)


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
    rows, notes = [], []
    for stage, when in STAGES.items():
        means = [
            [
                samples.values(image, objective, method, stage, objective).mean()
                for method in samples.plan.methods
            ]
            for image, objective in samples.blocks
        ]
        ranks, verdict = friedman(np.array(means))
        rows.append(
            [Cell(when), *(Cell(f"{rank:.2f}", best=bool(rank == ranks.min())) for rank in ranks)]
        )
        notes.append(f"{when.capitalize()}: {verdict}.")
    notes.append("Ranks ignore how small a difference is, and after k-means most are tiny.")
    return Table(
        "Mean rank by objective value (1 is best)", ["Stage", *samples.plan.methods], rows, 1, notes
    )


def _tests_table(samples: Samples, stage: str) -> Table:
    reference = samples.plan.reference
    heading = f"Rank-sum tests against {reference}, {STAGES[stage]}"
    if samples.plan.runs < LEAST_RUNS:
        return Table(
            heading, [], [], 0, [f"Too few runs to test: at least {LEAST_RUNS} are needed."]
        )
    others = [method for method in samples.plan.methods if method != reference]
    cells = []
    for image, objective in samples.blocks:
        own, *theirs = (
            samples.values(image, objective, method, stage, objective)
            for method in (reference, *others)
        )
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
    rows = []
    for image in samples.images:
        runs = samples.only(image).runs
        times = [
            np.array([1000 * run["seconds"] for run in runs if run["method"] == method])
            for method in samples.plan.methods
        ]
        rows.append([Cell(image), *_mean_cells(times)])
    return Table("Milliseconds a run, k-means included", ["Image", *samples.plan.methods], rows)
