"""A comparison's runs, grouped for tables, tests and plots."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy import ndarray

from glscluster.measures import title
from glscluster.plan import Plan

Run = Mapping[str, Any]
STAGES = {"search": "before k-means", "refined": "after k-means"}


class Samples:
    def __init__(self, plan: Plan, runs: Sequence[Run]) -> None:
        self.plan, self.runs = plan, runs
        self.images = list(dict.fromkeys(run["image"] for run in runs))
        self._groups: dict[tuple[str, str, str | None], list[Run]] = defaultdict(list)
        for run in runs:
            self._groups[run["image"], run["method"], run["objective"]].append(run)

    @property
    def blocks(self) -> list[tuple[str, str]]:
        """The problems on which the methods meet: each image under each objective."""
        return [(image, objective) for image in self.images for objective in self.plan.objectives]

    def only(self, image: str) -> "Samples":
        return Samples(self.plan, [run for run in self.runs if run["image"] == image])

    def group(self, image: str, objective: str, method: str) -> list[Run]:
        """A method without a search has the same runs under every objective."""
        return self._groups.get((image, method, objective)) or self._groups[image, method, None]

    def values(self, image: str, objective: str, method: str, stage: str, measure: str) -> ndarray:
        """One for each run; NaN where undefined. Without a search, both stages are the result."""
        runs = self.group(image, objective, method)
        return np.array([(run[stage] or run["refined"])[measure] for run in runs], float)

    def typical_centres(self, image: str) -> Iterator[tuple[str, str, list[list[float]]]]:
        """Heading, method and the median run's centres: by objective, then after k-means."""
        objectives = self.plan.objectives
        for objective, stage in [
            *((each, "search") for each in objectives),
            (objectives[0], "refined"),
        ]:
            for method in self.plan.methods:
                order = np.argsort(
                    self.values(image, objective, method, "search", objective), kind="stable"
                )
                run = self.group(image, objective, method)[order[(len(order) - 1) // 2]]
                centres = run[f"{stage}_centers"] or run["refined_centers"]
                yield f"{title(objective)}\n{STAGES[stage]}", method, centres
