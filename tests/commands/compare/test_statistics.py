import itertools
import math

import numpy as np
import pytest
from scipy import stats

from glscluster.commands.compare import statistics


def rank_sum(first, second):
    return statistics.rank_sum_test(stats.rankdata([*first, *second]), len(first))


def friedman(means):
    return statistics.friedman(statistics.ranks_of(means))


def test_holm_by_hand():
    assert statistics.holm([0.04, 0.01, 0.03, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.6])


def test_contrasts_without_ties():
    rng = np.random.default_rng(0)
    reference, worse = rng.normal(0, 1, 20), rng.normal(1, 1, 20)
    first, second = statistics.contrasts(reference, [worse, reference])
    assert first.p == pytest.approx(2 * stats.mannwhitneyu(worse, reference, method="exact").pvalue)
    assert (first.a12, second) == ((reference[:, None] < worse).mean(), (1, 0.5))


@pytest.mark.parametrize("sizes", [(4, 4), (6, 6), (3, 7), (7, 2)])
@pytest.mark.parametrize("values", [2, 4, 50])
def test_rank_sums_with_ties_equal_a_count_of_every_split(sizes, values):
    rng = np.random.default_rng(values)
    first, second = rng.integers(values, size=sizes[0]) + 1, rng.integers(values, size=sizes[1])
    offsets = stats.rankdata([*first, *second]) - (sum(sizes) + 1) / 2
    splits = np.abs([sum(each) for each in itertools.combinations(offsets, sizes[0])])
    assert rank_sum(first, second) == (pytest.approx((splits >= splits[0]).mean()), "exact")


@pytest.mark.parametrize("runs, method", [(10, "exact"), (50, "exact"), (400, "permutation")])
def test_a_few_runs_in_another_valley_are_fishers_test(runs, method):
    """The normal approximation calls all three significant."""
    other, reference = [2] * 4 + [1] * (runs - 4), [1] * runs
    assert stats.mannwhitneyu(other, reference).pvalue < 0.05
    exact = stats.fisher_exact([[4, runs - 4], [0, runs]]).pvalue
    assert exact > 0.05
    error = 1e-9 if method == "exact" else 0.005
    assert rank_sum(other, reference) == (pytest.approx(exact, abs=error), method)


def test_many_runs_that_all_differ_use_the_normal_approximation():
    first, second = np.random.default_rng(0).normal([[0.3], [0]], 1, (2, 60))
    exact = stats.mannwhitneyu(first, second, method="exact").pvalue
    assert rank_sum(first, second) == (pytest.approx(exact, abs=0.002), "asymptotic")


def test_mean_ranks_tie_what_prints_alike_and_put_undefined_last():
    means = np.array([[1, 2, 3], [1, 3, 2], [1, 2, np.nan], [1, 2, 2 + 1e-9]])
    test = friedman(means)
    assert statistics.ranks_of(means).mean(axis=0).tolist() == [1, 2.375, 2.625]
    expected = stats.friedmanchisquare([1, 1, 1, 1], [2, 3, 2, 2], [3, 2, 3, 2]).statistic
    assert test.chi_square == pytest.approx(expected)


@pytest.mark.parametrize("blocks, methods", [(2, 3), (3, 3), (6, 2), (2, 8)])
def test_blocks_that_all_agree_do_so_by_a_known_chance(blocks, methods):
    test = friedman(np.tile(np.arange(methods, dtype=float), (blocks, 1)))
    assert test.significance == (pytest.approx(math.factorial(methods) ** (1 - blocks)), "exact")


def test_one_method_behind_in_three_blocks_is_no_evidence():
    """The chi-square approximation gives 0.05, and blocks where all tie must change nothing."""
    means = np.array([[1.0, 1, 2]] * 3 + [[1, 1, 1]] * 400)
    assert friedman(means).significance == (pytest.approx(1 / 9), "exact")


def test_larger_designs_are_sampled_and_the_largest_approximated(monkeypatch):
    rng = np.random.default_rng(1)
    means = rng.integers(4, size=(4, 4)) + np.arange(4) // 2
    exact = friedman(means).significance
    monkeypatch.setattr(statistics, "MAX_ARRANGEMENTS", 0)
    sampled = friedman(means).significance
    assert (exact.method, sampled) == ("exact", (pytest.approx(exact.p, abs=0.007), "permutation"))
    means = rng.integers(100, size=(300, 4))
    expected = stats.friedmanchisquare(*means.T).pvalue
    assert friedman(means).significance == (pytest.approx(expected), "asymptotic")
