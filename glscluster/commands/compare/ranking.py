"""Which method is better, by one measure at one stage, in numbers and in sentences."""

import math
from collections import Counter
from functools import cached_property

import numpy as np

from glscluster.commands.compare import statistics
from glscluster.commands.compare.grouping import GroupedRuns
from glscluster.commands.compare.options import OBJECTIVE
from glscluster.commands.compare.runs import STAGES
from glscluster.commands.compare.statistics import MIN_RUNS, SIGNIFICANCE_LEVEL, Contrast, Friedman
from glscluster.measures.formulas import HIGHER_IS_BETTER, title
from glscluster.reports.tables import counted


class Ranking:
    """The methods' ranks in each block, by their mean over the runs, and the tests of those."""

    def __init__(self, grouped: GroupedRuns, stage: str, measure: str) -> None:
        self.grouped = grouped
        self.stage = stage
        self.measure = measure
        self.subject = f"{name_of_measure(measure)}, {STAGES[stage]}"
        self.methods = grouped.options.methods
        self.tested = grouped.options.tested_method

        values = grouped.values(stage, measure)
        self._costs = -values if measure in HIGHER_IS_BETTER else values  # [block, method, run]
        self.ranks = statistics.ranks_of(self._costs.mean(axis=2))  # [block, method]
        self.mean_ranks = self.ranks.mean(axis=0)
        self.order: list[int] = np.argsort(self.mean_ranks, kind="stable").tolist()  # Best first.

    @cached_property
    def friedman(self) -> Friedman:
        """The test of whether the methods differ at all."""
        return statistics.friedman(self.ranks)

    @cached_property
    def critical_difference(self) -> float:
        """How far apart two mean ranks must lie to differ."""
        return statistics.critical_difference(*self.ranks.shape)

    @cached_property
    def contrasts(self) -> dict[str, list[Contrast]]:
        """By other method, the tested one against it in each block. Empty with too few runs."""
        if self._costs.shape[2] < MIN_RUNS:
            return {}
        own = self.methods.index(self.tested)
        others = [method for method in self.methods if method != self.tested]
        by_block = [
            statistics.contrasts(costs[own], list(np.delete(costs, own, axis=0)))
            for costs in self._costs
        ]
        return {method: [row[n] for row in by_block] for n, method in enumerate(others)}

    @property
    def runs_lacking(self) -> int:
        """How many more runs it takes before even winning every one of them is significant."""
        runs = self._costs.shape[2]
        tests = len(self.methods) - 1
        needed = runs
        while 2 * tests / math.comb(2 * needed, needed) >= SIGNIFICANCE_LEVEL:
            needed += 1
        return needed - runs

    def record_against(self, method: str) -> tuple[int, int, int]:
        """Return in how many blocks the tested method wins, ties and loses against this one."""
        counts = Counter(contrast.verdict for contrast in self.contrasts[method])
        return counts["better"], counts["unclear"] + counts["identical"], counts["worse"]

    @property
    def is_significant(self) -> bool:
        """Whether Friedman's test finds that the methods differ."""
        significance = self.friedman.significance
        return significance is not None and significance.p < SIGNIFICANCE_LEVEL

    @property
    def headline(self) -> str:
        """A sentence that names the winner."""
        ranks = self.mean_ranks
        first = [self.methods[n] for n in self.order if ranks[n] == ranks.min()]
        if len(first) == len(ranks):
            return f"No method ranks above another by {self.subject}."
        verb = "ranks" if len(first) == 1 else "rank"
        problems = counted(len(self.ranks), "problem")
        return f"{_joined(first)} {verb} first by {self.subject}, over {problems}."

    @property
    def confidence(self) -> str:
        """Sentences on how far the headline can be trusted."""
        ranks = self.mean_ranks
        if len(ranks) < 2 or len(self.ranks) < 2:
            return "There is no Friedman test, which needs two methods and two problems."
        if self.friedman.significance is None:
            return "There is nothing to test: all methods tie everywhere."
        p, how = self.friedman.significance
        value = "p < 0.0001" if p < 1e-4 else f"p = {p:.2g}"
        test = f"Friedman chi-square {self.friedman.chi_square:.1f}, {how} {value}"
        if not self.is_significant:
            return f"The differences may be chance ({test})."
        gap = self.critical_difference
        behind = [self.methods[n] for n in self.order if ranks[n] - ranks.min() > gap]
        if not behind:
            lead = "But no lead exceeds"
        elif len(behind) == len(ranks) - 1:
            lead = "The lead over every other exceeds"
        else:
            lead = f"The lead over {_joined(behind)} exceeds"
        return f"The methods differ ({test}). {lead} the critical difference of {gap:.2f}."


def name_of_measure(measure: str) -> str:
    """Return a measure's name within a sentence."""
    return "objective value" if measure == OBJECTIVE else title(measure)


def _joined(names: list[str]) -> str:
    """Return "a", "a and b", or "a, b and c"."""
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"
