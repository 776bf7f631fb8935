"""Ranks and significance tests.

Runs often end in the same optimum, and a study may have few images. The textbook approximations
fail in both cases, so p-values are counted over rearrangements of the ranks wherever they would.
SciPy's exact rank-sum test ignores ties, its Friedman test is only asymptotic and needs three
methods, and it has no Holm correction. Only those parts are written here.
"""

import itertools
import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy import ndarray

SIGNIFICANCE_LEVEL = 0.05
MIN_RUNS = 4  # With fewer, no rank-sum test can reach that level.
DIGITS = 4  # As in the tables. Runs that end in the same optimum differ further down.

MAX_RANKS_FOR_EXACT_TEST = 100  # Counting every split takes the fourth power of this.
MAX_TIED_SHARE = 0.05  # Of the ranks in one tie, for their sum to be nearly normal.
MAX_ARRANGEMENTS = 100_000
MIN_RANKS_FOR_CHI_SQUARE = 1000  # Blocks times methods.
PERMUTATIONS = 50_000
PERMUTATIONS_AT_ONCE = 1000


class PValue(NamedTuple):
    """A p-value, and how it was found."""

    p: float
    method: Literal["exact", "permutation", "asymptotic"]


class Friedman(NamedTuple):
    """The outcome of Friedman's test."""

    chi_square: float
    significance: PValue | None  # `None` if the methods tie in every block.


class Contrast(NamedTuple):
    """The method under test against one other, on one problem. Lower values are better."""

    p: float | None  # After Holm's correction; `None` if all the values are equal.
    a12: float  # The chance that a run of the method under test wins, ties counting half.

    @property
    def verdict(self) -> str:
        """What the method under test is: "better", "worse", "unclear" or "identical"."""
        if self.p is None:
            return "identical"
        if self.p >= SIGNIFICANCE_LEVEL:
            return "unclear"
        return "better" if self.a12 > 0.5 else "worse"


def ranks_of(values: ndarray) -> ndarray:
    """Rank along the last axis, from 1. Values that print alike tie, and NaN comes last."""
    from scipy.stats import rankdata

    rounded = np.array([float(f"{value:.{DIGITS}g}") for value in values.ravel()])
    rounded[np.isnan(rounded)] = np.inf
    return rankdata(rounded.reshape(values.shape), axis=-1)


def friedman(ranks: ndarray) -> Friedman:
    """Return Friedman's test of whether the methods differ, from ranks by [block, method]."""
    from scipy.stats import chi2

    methods = ranks.shape[1]
    offsets = ranks - (methods + 1) / 2
    offsets = offsets[offsets.any(axis=1)]  # A block where all tie says nothing.
    if not len(offsets):
        return Friedman(0.0, None)
    observed = (offsets.sum(axis=0) ** 2).sum()
    chi_square = float((methods - 1) * observed / (offsets**2).sum())

    # A row of `sums` is one rearrangement. By symmetry, the first block may stay as it is.
    sums = offsets[:1]
    if math.factorial(methods) ** (len(offsets) - 1) <= MAX_ARRANGEMENTS:
        for block in offsets[1:]:
            sums = (sums[:, None] + list(itertools.permutations(block))).reshape(-1, methods)
        as_extreme = (sums**2).sum(axis=1) >= observed
        return Friedman(chi_square, PValue(float(as_extreme.mean()), "exact"))
    if offsets.size < MIN_RANKS_FOR_CHI_SQUARE:
        rng = np.random.default_rng(0)
        for block in offsets[1:]:
            sums = sums + rng.permuted(np.tile(block, (PERMUTATIONS, 1)), axis=1)
        return Friedman(chi_square, _sampled_p((sums**2).sum(axis=1) >= observed))
    return Friedman(chi_square, PValue(float(chi2.sf(chi_square, methods - 1)), "asymptotic"))


def critical_difference(blocks: int, methods: int) -> float:
    """Return how far apart two mean ranks must lie to differ by Nemenyi's test."""
    from scipy.stats import studentized_range

    widest = studentized_range.ppf(1 - SIGNIFICANCE_LEVEL, methods, np.inf)
    return float(widest * math.sqrt(methods * (methods + 1) / (12 * blocks)))


def contrasts(tested: ndarray, others: Sequence[ndarray]) -> list[Contrast]:
    """Compare one method's values with each other's, by rank-sum tests corrected as one family."""
    p_values = {}
    effects = []
    for number, other in enumerate(others):
        size = len(other)
        ranks = ranks_of(np.concatenate([other, tested]))
        wins = float(ranks[:size].sum()) - size * (size + 1) / 2  # Mann and Whitney's U.
        effects.append(wins / (size * len(tested)))
        if np.ptp(ranks):
            p_values[number] = rank_sum_test(ranks, size).p
    adjusted = dict(zip(p_values, holm(list(p_values.values())), strict=True))
    return [Contrast(adjusted.get(number), a12) for number, a12 in enumerate(effects)]


def rank_sum_test(ranks: ndarray, size: int) -> PValue:
    """Return Wilcoxon's two-sided test of the first `size` ranks against the rest."""
    from scipy.stats import mannwhitneyu

    doubled = (2 * ranks).astype(np.int64)  # Tied ranks may be halves.
    mean = size * (len(ranks) + 1)
    observed = abs(doubled[:size].sum() - mean)
    if len(ranks) <= MAX_RANKS_FOR_EXACT_TEST:
        ways = _ways_to_each_sum(doubled, size)
        as_extreme = np.abs(np.arange(len(ways)) - mean) >= observed
        return PValue(float(ways[as_extreme].sum() / ways.sum()), "exact")
    values, ties = np.unique(doubled, return_counts=True)
    if ties.max() <= MAX_TIED_SHARE * len(ranks):
        return PValue(float(mannwhitneyu(ranks[:size], ranks[size:]).pvalue), "asymptotic")
    rng = np.random.default_rng(0)
    sums = [
        rng.multivariate_hypergeometric(ties, size, PERMUTATIONS_AT_ONCE) @ values
        for _ in range(PERMUTATIONS // PERMUTATIONS_AT_ONCE)
    ]
    return _sampled_p(np.abs(np.concatenate(sums) - mean) >= observed)


def holm(p_values: Sequence[float]) -> list[float]:
    """Return the p-values after Holm's correction for making them all at once."""
    order = np.argsort(p_values, kind="stable")
    tests_left = np.arange(len(order), 0, -1)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.array(p_values)[order] * tests_left)
    return np.minimum(adjusted, 1).tolist()


def _ways_to_each_sum(numbers: ndarray, size: int) -> ndarray:
    """Count the choices of `size` of these positive integers that add up to 0, 1, 2 and so on."""
    numbers = np.sort(numbers)
    ways = np.zeros((size + 1, numbers[-size:].sum() + 1))  # [how many are chosen, their sum]
    ways[0, 0] = 1
    for seen, number in enumerate(numbers):
        # Only choices that are not yet full, and that can still be filled, take this number.
        fewest = max(0, size - (len(numbers) - seen))
        most = min(seen, size - 1)
        low = numbers[:fewest].sum()
        high = numbers[seen - most : seen].sum() + 1
        earlier = ways[fewest : most + 1, low:high].copy()
        ways[fewest + 1 : most + 2, low + number : high + number] += earlier
    return ways[size]


def _sampled_p(as_extreme: ndarray) -> PValue:
    """Return the share of extreme permutations. The observed one counts, so p is never 0."""
    return PValue((int(as_extreme.sum()) + 1) / (len(as_extreme) + 1), "permutation")
