"""A study's runs by problem and method, and which method is better."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.commands.compare import statistics
from glscluster.commands.compare.options import OBJECTIVE, StudyOptions
from glscluster.commands.compare.runs import SEARCH, STAGES, Group, Run, Trace
from glscluster.commands.compare.statistics import MIN_RUNS, SIGNIFICANCE_LEVEL, Contrast, Friedman
from glscluster.measures.formulas import ALL_MEASURES, HIGHER_IS_BETTER, PICTURE_MEASURES, title
from glscluster.reports.tables import counted


class Block(NamedTuple):
    """A problem on which the methods meet: a block, in the terms of Friedman's test."""

    image: str
    k: int
    objective: str


class GroupedRuns:
    """Runs by block and method. Every method has all of its runs in every block."""

    def __init__(self, options: StudyOptions, runs: Sequence[Run]) -> None:
        self.options = options
        self.runs = runs
        self._by_group: dict[Group, list[Run]] = defaultdict(list)
        self._by_case: dict[tuple[str, int], list[Run]] = defaultdict(list)
        self._values: dict[tuple[str, str], ndarray] = {}
        for run in runs:
            self._by_group[run.group].append(run)
            self._by_case[run.group.image, run.group.k].append(run)
        self.cases = list(self._by_case)  # Each image with each k.
        self.images = list(dict.fromkeys(image for image, _ in self.cases))
        self.blocks = [
            Block(image, k, objective)
            for image, k in self.cases
            for objective in options.objectives
        ]

    @cached_property
    def measures(self) -> list[str]:
        """The measures that every group has. Runs that an earlier release stored lack some."""
        firsts = [runs[0].refined.metrics for runs in self._by_group.values()]
        return [name for name in ALL_MEASURES if all(name in metrics for metrics in firsts)]

    @cached_property
    def early_stops(self) -> list[str]:
        """A sentence for each method that did not always spend its budget."""
        budget = self.options.evaluations
        spent_by_method = defaultdict(list)
        for run in self.runs:
            if run.trace and run.trace.evaluations < budget:
                spent_by_method[run.group.method].append(run.trace.evaluations)
        return [
            f"{method} stopped early in {len(spent)} run(s), after as few as "
            f"{min(spent):,} of {budget:,} evaluations"
            for method, spent in spent_by_method.items()
        ]

    def only(self, image: str, k: int) -> "GroupedRuns":
        """Return the runs on one image at one k."""
        return GroupedRuns(self.options, self._by_case[image, k])

    def group(self, block: Block, method: str) -> list[Run]:
        """Return a method's runs. One without a search has the same ones under every objective."""
        has_search = block.objective in self.options.objectives_of(method)
        objective = block.objective if has_search else None
        return self._by_group[Group(block.image, block.k, method, objective)]

    def values(self, stage: str, measure: str = OBJECTIVE) -> ndarray:
        """Return a measure as an array of [block, method, run], with NaN where it is undefined."""
        count = self.options.picture_runs if measure in PICTURE_MEASURES else self.options.runs

        def of_group(block: Block, method: str) -> list[float | None]:
            name = block.objective if measure == OBJECTIVE else measure
            return [run.at(stage).metrics.get(name) for run in self.group(block, method)[:count]]

        if (stage, measure) not in self._values:
            methods = self.options.methods
            nested = [[of_group(block, method) for method in methods] for block in self.blocks]
            self._values[stage, measure] = np.array(nested, float)
        return self._values[stage, measure]

    def traces(self, block: Block, method: str) -> list[Trace]:
        """Return the course of each of a method's searches."""
        return [run.trace for run in self.group(block, method) if run.trace]

    def median_run(self, block: Block, method: str) -> Run:
        """Return the run whose objective value before k-means is the method's median."""
        values = self.values(SEARCH)[self.blocks.index(block), self.options.methods.index(method)]
        order = np.argsort(values, kind="stable")
        return self.group(block, method)[order[(len(values) - 1) // 2]]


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
    def has_leader(self) -> bool:
        """Whether any method's mean rank is better than another's."""
        return bool(np.ptp(self.mean_ranks))

    @property
    def headline(self) -> str:
        """A sentence that names the winner."""
        ranks = self.mean_ranks
        first = [self.methods[n] for n in self.order if ranks[n] == ranks.min()]
        if not self.has_leader:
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
