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
    """A problem on which the methods meet."""

    image: str
    k: int
    objective: str


class Samples:
    def __init__(self, options: StudyOptions, runs: Sequence[Run]) -> None:
        self.options, self.runs = options, runs
        self._groups: dict[Group, list[Run]] = defaultdict(list)
        self._by_case: dict[tuple[str, int], list[Run]] = defaultdict(list)
        for run in runs:
            self._groups[run.group].append(run)
            self._by_case[run.group[:2]].append(run)
        self.cases = list(self._by_case)
        self.blocks = [Block(*case, each) for case in self.cases for each in options.objectives]
        self._values: dict[tuple[str, str], ndarray] = {}

    @property
    def images(self) -> list[str]:
        return list(dict.fromkeys(image for image, _ in self.cases))

    @cached_property
    def measures(self) -> list[str]:
        """Those that every group has. Runs that an earlier release stored lack some."""
        firsts = [runs[0].refined.metrics for runs in self._groups.values()]
        return [name for name in ALL_MEASURES if all(name in metrics for metrics in firsts)]

    @cached_property
    def short_runs(self) -> list[str]:
        """A sentence for each method that did not always spend its budget."""
        budget, short = self.options.evaluations, defaultdict(list)
        for run in self.runs:
            if run.trace and run.trace.evaluations < budget:
                short[run.group.method].append(run.trace.evaluations)
        return [
            f"{method} stopped early in {len(spent)} run(s), after as few as "
            f"{min(spent):,} of {budget:,} evaluations"
            for method, spent in short.items()
        ]

    def only(self, image: str, k: int) -> "Samples":
        return Samples(self.options, self._by_case[image, k])

    def group(self, block: Block, method: str) -> list[Run]:
        """A method without a search has the same runs under every objective."""
        objective = (
            block.objective if block.objective in self.options.objectives_of(method) else None
        )
        return self._groups[Group(block.image, block.k, method, objective)]

    def values(self, stage: str, measure: str = OBJECTIVE) -> ndarray:
        """[block, method, run]; NaN where the measure is undefined."""
        if (stage, measure) not in self._values:
            count = self.options.picture_runs if measure in PICTURE_MEASURES else None

            def of(block: Block, method: str) -> list[float | None]:
                name = block.objective if measure == OBJECTIVE else measure
                return [
                    run.at(stage).metrics.get(name) for run in self.group(block, method)[:count]
                ]

            found = [[of(block, each) for each in self.options.methods] for block in self.blocks]
            self._values[stage, measure] = np.array(found, float)
        return self._values[stage, measure]

    def traces(self, block: Block, method: str) -> list[Trace]:
        return [run.trace for run in self.group(block, method) if run.trace]

    def median_run(self, block: Block, method: str) -> Run:
        values = self.values(SEARCH)[self.blocks.index(block), self.options.methods.index(method)]
        return self.group(block, method)[np.argsort(values, kind="stable")[(len(values) - 1) // 2]]
