"""Which method is better, by one measure at one stage."""

import math
from collections import Counter
from functools import cached_property

import numpy as np
from numpy import ndarray

from glscluster.commands.compare.options import OBJECTIVE
from glscluster.commands.compare.runs import STAGES
from glscluster.commands.compare.samples import Samples
from glscluster.commands.compare.statistics import (
    LEAST_RUNS,
    LEVEL,
    Contrast,
    Friedman,
    contrasts,
    critical_difference,
    friedman,
    ranks_of,
)
from glscluster.measures.formulas import HIGHER_IS_BETTER, title
from glscluster.reports.tables import counted


class Ranking:
    def __init__(self, samples: Samples, stage: str, measure: str) -> None:
        self.samples, self.stage, self.measure = samples, stage, measure
        self.methods, self.reference = samples.options.methods, samples.options.reference
        self._losses = samples.values(stage, measure) * (-1 if measure in HIGHER_IS_BETTER else 1)

    @property
    def subject(self) -> str:
        return f"{name_of_measure(self.measure)}, {STAGES[self.stage]}"

    @cached_property
    def ranks(self) -> ndarray:
        """[block, method], of the means over the runs."""
        return ranks_of(self._losses.mean(axis=2))

    @property
    def mean_ranks(self) -> ndarray:
        return self.ranks.mean(axis=0)

    @property
    def order(self) -> list[int]:
        """The methods' numbers, best first."""
        return np.argsort(self.mean_ranks, kind="stable").tolist()

    @cached_property
    def test(self) -> Friedman:
        return friedman(self._losses.mean(axis=2))

    @cached_property
    def critical_difference(self) -> float:
        return critical_difference(*self.ranks.shape)

    @cached_property
    def contrasts(self) -> dict[str, list[Contrast]]:
        """Of each other method with the reference, in each block. Empty with too few runs."""
        own = self.methods.index(self.reference)
        if self._losses.shape[2] < LEAST_RUNS or len(self.methods) < 2:
            return {}
        rows = [contrasts(each[own], list(np.delete(each, own, axis=0))) for each in self._losses]
        others = (method for method in self.methods if method != self.reference)
        return dict(zip(others, map(list, zip(*rows, strict=True)), strict=True))

    @property
    def runs_lacking(self) -> int:
        """How many more it takes for even a clean sweep of a block to be significant."""
        needed = runs = self._losses.shape[2]
        while 2 * (len(self.methods) - 1) / math.comb(2 * needed, needed) >= LEVEL:
            needed += 1
        return needed - runs

    def record_of(self, method: str) -> tuple[int, int, int]:
        """The blocks in which it wins, ties and loses against the reference."""
        counts = Counter(contrast.verdict for contrast in self.contrasts[method])
        return counts["better"], counts["unclear"] + counts["identical"], counts["worse"]

    @property
    def is_significant(self) -> bool:
        return self.test.significance is not None and self.test.significance.p < LEVEL

    @property
    def headline(self) -> str:
        ranks, problems = self.mean_ranks, len(self.ranks)
        first = [self.methods[n] for n in self.order if ranks[n] == ranks.min()]
        if len(first) == len(ranks):
            return f"No method ranks above another by {self.subject}."
        verb = "ranks" if len(first) == 1 else "rank"
        return f"{_and(first)} {verb} first by {self.subject}, over {counted(problems, 'problem')}."

    @property
    def confidence(self) -> str:
        """How far the headline can be trusted."""
        ranks = self.mean_ranks
        if len(ranks) < 2 or len(self.ranks) < 2:
            return "There is no Friedman test, which needs two methods and two problems."
        if self.test.significance is None:
            return "There is nothing to test: all methods tie everywhere."
        p, method = self.test.significance
        value = "p < 0.0001" if p < 1e-4 else f"p = {p:.2g}"
        test = f"Friedman chi-square {self.test.chi_square:.1f}, {method} {value}"
        if not self.is_significant:
            return f"The differences may be chance ({test})."
        gap = self.critical_difference
        behind = [self.methods[n] for n in self.order if ranks[n] - ranks.min() > gap]
        others = "every other" if len(behind) == len(ranks) - 1 else _and(behind)
        lead = f"The lead over {others} exceeds" if behind else "But no lead exceeds"
        return f"The methods differ ({test}). {lead} the critical difference of {gap:.2f}."


def name_of_measure(measure: str) -> str:
    return "objective value" if measure == OBJECTIVE else title(measure)


def _and(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
