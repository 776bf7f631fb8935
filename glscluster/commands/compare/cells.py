"""What a study's tables share: their cells, and the terms that their captions state."""

from collections import defaultdict

import numpy as np
from numpy import ndarray

from glscluster.commands.compare.options import OBJECTIVE, OWN_STARTS, StudyOptions
from glscluster.commands.compare.statistics import Contrast
from glscluster.core.options import DIRECT_METHODS
from glscluster.measures.formulas import HIGHER_IS_BETTER, PICTURE_MEASURES
from glscluster.reports.tables import Cell, counted, number


def terms_of(options: StudyOptions, measure: str = OBJECTIVE) -> str:
    """A table is often copied out alone, and any of these can decide its winner."""
    runs = counted(options.runs, "run")
    if measure in PICTURE_MEASURES and options.picture_runs < options.runs:
        runs = f"the first {options.picture_runs} of {runs}"
    terms = [
        f"k = {', '.join(map(str, options.k))}",
        f"{options.evaluations:,} evaluations, population {options.population}",
        runs,
        *(f"{key} = {value:g}" for key, value in options.set.items()),
    ]
    return f"{'; '.join(terms)}. {_starts(options)}"


def picture_notes(options: StudyOptions) -> list[str]:
    note = f"SSIM, FSIM and BDE are of the first {options.picture_runs} runs."
    return [note] * (options.picture_runs < options.runs)


def defined_means(values: ndarray) -> ndarray:
    """Along the last axis, leaving out NaN."""
    with np.errstate(invalid="ignore"):
        return np.nansum(values, axis=-1) / (~np.isnan(values)).sum(axis=-1)


def marked(
    values: ndarray, measure: str = OBJECTIVE, deviations: ndarray | None = None
) -> list[Cell]:
    """A cell for each method. The best is marked, and so is any that prints alike."""
    best = number((np.fmax if measure in HIGHER_IS_BETTER else np.fmin).reduce(values))
    cells = []
    for n, text in enumerate(map(number, values.tolist())):
        deviation = ""
        if deviations is not None and not np.isnan(spread := deviations[n]):
            decimals = len(text.partition(".")[2])
            deviation = number(spread, 2) if "e" in text else f"{spread:.{decimals}f}"
        cells.append(Cell(text, deviation, best=text == best != "-"))
    return cells


def mean_cells(values: ndarray, measure: str = OBJECTIVE) -> list[Cell]:
    """From [method, run]: each mean with its deviation."""
    means, counts = defined_means(values), (~np.isnan(values)).sum(axis=1)
    squares = np.nansum((values - means[:, None]) ** 2, axis=1)
    return marked(means, measure, np.sqrt(squares / np.where(counts > 1, counts - 1, np.nan)))


def contrast_cell(contrast: Contrast) -> Cell:
    if contrast.p is None:
        return Cell(contrast.verdict)
    p = "<0.001" if contrast.p < 0.001 else f"{contrast.p:.3f}"
    return Cell(f"{contrast.verdict} {p} {contrast.a12:.2f}")


def _starts(options: StudyOptions) -> str:
    by_start = defaultdict(list)
    for method in options.methods:
        start = options.start_of(method)
        by_start["own start and population" if start == OWN_STARTS else start].append(method)
    if len(by_start) == 1:
        return f"Start: {next(iter(by_start))} for every method."
    searches = [method for method in options.methods if method not in DIRECT_METHODS]
    parts = (
        f"{start} for {'every search' if methods == searches else ', '.join(methods)}"
        for start, methods in sorted(by_start.items(), reverse=True)
    )
    return f"Start: {'; '.join(parts)}."
