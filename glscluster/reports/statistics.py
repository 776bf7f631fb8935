"""Ranks and significance. Where a test cannot be made, the answer is a sentence, never NaN."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy import ndarray

LEVEL = 0.05
LEAST_RUNS = 4  # With fewer, no rank-sum test can reach the level.
DIGITS = 4  # As in the tables. Runs that end in the same valley differ further down.


class Contrast(NamedTuple):
    p: float | None  # After Holm's correction; `None` if all the values are equal.
    a12: float  # The chance that a run of the reference is lower, ties counting half.


def comparable(values: ndarray) -> ndarray:
    """Rounded, so that equal results tie, and with undefined ones ranked last."""
    rounded = np.array([float(f"{value:.{DIGITS}g}") for value in values.ravel()])
    return np.where(np.isnan(rounded), np.inf, rounded).reshape(values.shape)


def friedman(means: ndarray) -> tuple[ndarray, str]:
    """Each method's mean rank, from `means[block, method]`, and what the test says of them."""
    from scipy import stats

    blocks, methods = means.shape
    ranks = stats.rankdata(comparable(means), axis=1)
    if methods < 3 or blocks < 2:
        verdict = "no Friedman test, which needs three methods and two images or objectives"
    elif (ranks == ranks[:, :1]).all():
        verdict = "all methods tie everywhere, so there is nothing to test"
    else:
        chi_square, p = stats.friedmanchisquare(*ranks.T)
        verdict = f"Friedman chi-square {chi_square:.1f} over {blocks} problems, p = {p:.2g}"
    return ranks.mean(axis=0), verdict


def contrasts(reference: ndarray, others: Sequence[ndarray]) -> list[Contrast]:
    """Two-sided Wilcoxon rank-sum tests, corrected as one family, with Vargha and Delaney's A12."""
    from scipy import stats

    found = []
    for other in others:
        ranks = stats.rankdata(comparable(np.concatenate([other, reference])))
        if (ranks == ranks[0]).all():
            found.append(Contrast(None, 0.5))
        else:
            test = stats.mannwhitneyu(ranks[: len(other)], ranks[len(other) :])
            found.append(
                Contrast(float(test.pvalue), float(test.statistic) / (len(other) * len(reference)))
            )
    adjusted = iter(holm([contrast.p for contrast in found if contrast.p is not None]))
    return [
        contrast if contrast.p is None else contrast._replace(p=next(adjusted))
        for contrast in found
    ]


def holm(p_values: Sequence[float]) -> list[float]:
    order = np.argsort(p_values, kind="stable")
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(
        np.array(p_values)[order] * np.arange(len(order), 0, -1)
    )
    return np.minimum(adjusted, 1).tolist()
