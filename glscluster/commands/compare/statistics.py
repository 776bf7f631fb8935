"""Ranks and significance.

Runs often end in the same valley, and a study may have few images. The textbook approximations
fail in both cases, so p-values are counted over rearrangements of the ranks wherever they would.
"""

import itertools
import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy import ndarray

LEVEL = 0.05
LEAST_RUNS = 4  # With fewer, no rank-sum test can reach the level.
DIGITS = 4  # As in the tables. Runs that end in the same valley differ further down.

MOST_RANKS_COUNTED = 100  # Counting every split takes the fourth power of this.
MOST_TIED_SHARE = 0.05  # Of the ranks in one tie, for their sum to be near normal.
MOST_ARRANGEMENTS = 100_000
LEAST_RANKS_FOR_CHI_SQUARE = 1000  # Blocks times methods.
DRAWS, DRAWS_AT_ONCE = 50_000, 1000


class PValue(NamedTuple):
    p: float
    method: Literal["exact", "permutation", "asymptotic"]


class Friedman(NamedTuple):
    mean_ranks: ndarray
    chi_square: float
    significance: PValue | None  # `None` if the methods tie in every block.


class Contrast(NamedTuple):
    p: float | None  # After Holm's correction; `None` if all the values are equal.
    a12: float  # The chance that a run of the reference is lower, ties counting half.

    @property
    def verdict(self) -> str:
        """On the other method."""
        if self.p is None:
            return "identical"
        return "unclear" if self.p >= LEVEL else "worse" if self.a12 > 0.5 else "better"


def ranks_of(values: ndarray) -> ndarray:
    """Along the last axis. Values that print alike tie, and undefined ones come last."""
    from scipy.stats import rankdata

    rounded = np.array([float(f"{value:.{DIGITS}g}") for value in values.ravel()])
    return rankdata(np.where(np.isnan(rounded), np.inf, rounded).reshape(values.shape), axis=-1)


def friedman(means: ndarray) -> Friedman:
    """Friedman's test of `means[block, method]`."""
    from scipy.stats import chi2

    ranks, methods = ranks_of(means), means.shape[1]
    offsets = ranks - (methods + 1) / 2
    offsets = offsets[offsets.any(axis=1)]  # A block where all tie says nothing.
    if not len(offsets):
        return Friedman(ranks.mean(axis=0), 0.0, None)
    observed = (offsets.sum(axis=0) ** 2).sum()
    chi_square = float((methods - 1) * observed / (offsets**2).sum())

    sums = offsets[:1]
    if math.factorial(methods) ** (len(offsets) - 1) <= MOST_ARRANGEMENTS:
        for block in offsets[1:]:
            sums = (sums[:, None] + list(itertools.permutations(block))).reshape(-1, methods)
        significance = PValue(float(((sums**2).sum(axis=1) >= observed).mean()), "exact")
    elif offsets.size < LEAST_RANKS_FOR_CHI_SQUARE:
        rng = np.random.default_rng(0)
        for block in offsets[1:]:
            sums = sums + rng.permuted(np.tile(block, (DRAWS, 1)), axis=1)
        significance = _sampled((sums**2).sum(axis=1) >= observed)
    else:
        significance = PValue(float(chi2.sf(chi_square, methods - 1)), "asymptotic")
    return Friedman(ranks.mean(axis=0), chi_square, significance)


def critical_difference(blocks: int, methods: int) -> float:
    """Nemenyi's: mean ranks that lie further apart differ at the `LEVEL`."""
    from scipy.stats import studentized_range

    widest = studentized_range.ppf(1 - LEVEL, methods, np.inf)
    return float(widest * math.sqrt(methods * (methods + 1) / (12 * blocks)))


def contrasts(reference: ndarray, others: Sequence[ndarray]) -> list[Contrast]:
    """Two-sided Wilcoxon rank-sum tests, corrected as one family, with Vargha and Delaney's A12."""
    found = []
    for other in others:
        ranks, size = ranks_of(np.concatenate([other, reference])), len(other)
        wins = float(ranks[:size].sum()) - size * (size + 1) / 2
        p = rank_sum_test(ranks, size).p if np.ptp(ranks) else None
        found.append(Contrast(p, wins / (size * len(reference))))
    adjusted = iter(holm([contrast.p for contrast in found if contrast.p is not None]))
    return [
        contrast if contrast.p is None else contrast._replace(p=next(adjusted))
        for contrast in found
    ]


def rank_sum_test(ranks: ndarray, size: int) -> PValue:
    """The chance that `size` of the ranks add up as far from the mean as the first `size` do."""
    from scipy.stats import mannwhitneyu

    doubled, mean = (2 * ranks).astype(np.int64), size * (len(ranks) + 1)
    observed = abs(doubled[:size].sum() - mean)
    if len(ranks) <= MOST_RANKS_COUNTED:
        ways = _ways_to_each_sum(doubled, size)
        as_far = np.abs(np.arange(len(ways)) - mean) >= observed
        return PValue(float(ways[as_far].sum() / ways.sum()), "exact")
    values, ties = np.unique(doubled, return_counts=True)
    if ties.max() <= MOST_TIED_SHARE * len(ranks):
        return PValue(float(mannwhitneyu(ranks[:size], ranks[size:]).pvalue), "asymptotic")
    rng = np.random.default_rng(0)
    sums = [
        rng.multivariate_hypergeometric(ties, size, DRAWS_AT_ONCE) @ values
        for _ in range(DRAWS // DRAWS_AT_ONCE)
    ]
    return _sampled(np.abs(np.concatenate(sums) - mean) >= observed)


def holm(p_values: Sequence[float]) -> list[float]:
    order = np.argsort(p_values, kind="stable")
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(
        np.array(p_values)[order] * np.arange(len(order), 0, -1)
    )
    return np.minimum(adjusted, 1).tolist()


def _ways_to_each_sum(numbers: ndarray, size: int) -> ndarray:
    """How many choices of `size` of these positive whole numbers add up to 0, 1, 2 and so on."""
    numbers = np.sort(numbers)
    ways = np.zeros((size + 1, numbers[-size:].sum() + 1))  # [how many are chosen, their sum]
    ways[0, 0] = 1
    for seen, number in enumerate(numbers):
        # Only choices that are not yet full, and that can still be filled, take this number.
        fewest, most = max(0, size - (len(numbers) - seen)), min(seen, size - 1)
        low, high = numbers[:fewest].sum(), numbers[seen - most : seen].sum() + 1
        earlier = ways[fewest : most + 1, low:high].copy()
        ways[fewest + 1 : most + 2, low + number : high + number] += earlier
    return ways[size]


def _sampled(as_extreme: ndarray) -> PValue:
    """The observed arrangement counts as a draw, so that p is never 0."""
    return PValue((int(as_extreme.sum()) + 1) / (len(as_extreme) + 1), "permutation")
