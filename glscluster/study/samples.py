"""A study's runs, grouped for tables, tests and plots."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.options.study import StudyOptions
from glscluster.study.runs import SEARCH, Group, Run, Trace


class Block(NamedTuple):
    """A problem on which the methods meet."""

    image: str
    k: int
    objective: str


class Samples:
    def __init__(self, options: StudyOptions, runs: Sequence[Run]) -> None:
        self.options, self.runs = options, runs
        self._groups: dict[Group, list[Run]] = defaultdict(list)
        for run in runs:
            self._groups[run.group].append(run)
        self.cases = list(dict.fromkeys((group.image, group.k) for group in self._groups))
        self.blocks = [Block(*case, each) for case in self.cases for each in options.objectives]

    @property
    def images(self) -> list[str]:
        return list(dict.fromkeys(image for image, _ in self.cases))

    def only(self, image: str, k: int) -> "Samples":
        groups = (runs for group, runs in self._groups.items() if group[:2] == (image, k))
        return Samples(self.options, [run for runs in groups for run in runs])

    def group(self, block: Block, method: str) -> list[Run]:
        """A method without a search has the same runs under every objective."""
        objective = (
            block.objective if block.objective in self.options.objectives_of(method) else None
        )
        return self._groups[Group(block.image, block.k, method, objective)]

    def values(self, block: Block, method: str, stage: str, measure: str | None = None) -> ndarray:
        """A measure, by default the block's objective, for each run; NaN where undefined."""
        name, runs = measure or block.objective, self.group(block, method)
        return np.array([run.at(stage).metrics.get(name) for run in runs], float)

    def traces(self, block: Block, method: str) -> list[Trace]:
        return [run.trace for run in self.group(block, method) if run.trace]

    def median_run(self, block: Block, method: str) -> Run:
        order = np.argsort(self.values(block, method, SEARCH), kind="stable")
        return self.group(block, method)[order[(len(order) - 1) // 2]]
