"""A study's runs, grouped for tables, tests and plots."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.commands.compare.options import OBJECTIVE, StudyOptions
from glscluster.commands.compare.runs import SEARCH, Group, Run, Trace
from glscluster.measures.formulas import ALL_MEASURES, PICTURE_MEASURES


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
