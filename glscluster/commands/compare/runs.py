"""What a run leaves behind: one method, with one seed, on one image at one k."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.commands.compare.options import StudyOptions
from glscluster.core.problem import PENALTY
from glscluster.measures.formulas import Metrics
from glscluster.optimizers.search import Search, Steering

SEARCH, REFINED = "search", "refined"
STAGES = {SEARCH: "before k-means", REFINED: "after k-means"}
CHECKPOINTS = 50
MOST_STEERINGS = 100


class Group(NamedTuple):
    """Runs that differ only in their seed."""

    image: str
    k: int
    method: str
    objective: str | None  # `None` for a method that has no search.


def groups_of(images: Sequence[str], options: StudyOptions) -> Iterator[Group]:
    for image in images:
        for k in options.k:
            for method in options.methods:
                for objective in options.objectives_of(method):
                    yield Group(image, k, method, objective)


@dataclass(frozen=True, slots=True)
class Stage:
    """The centres before or after k-means, and their exact measures."""

    centers: ndarray  # As samples, dark to light, with alpha last if the image is translucent.
    clusters: int  # How many hold pixels.
    metrics: Metrics


@dataclass(frozen=True, slots=True)
class Trace:
    """The course of a search."""

    evaluations: int
    checkpoints: ndarray  # In evaluations.
    best: ndarray  # The best score at each; NaN while a cluster is empty.
    exploited: int  # GLS's branch counts, in coordinates.
    explored: int
    steering: ndarray  # Some of GLS's firings, a row each, with the fields of `Steering`.

    @classmethod
    def of(cls, search: Search) -> "Trace":
        spent, scores = np.array(search.history).T
        checkpoints = np.unique(np.linspace(spent[0], search.budget, CHECKPOINTS).round())
        best = scores[np.searchsorted(spent, checkpoints, "right") - 1]
        firings = search.steering
        return cls(
            search.spent,
            checkpoints.astype(int),
            np.where(best < PENALTY, best, np.nan),
            sum(firing.exploited for firing in firings),
            sum(firing.explored for firing in firings),
            _firings(firings[:: 1 + len(firings) // MOST_STEERINGS]),
        )

    def best_at(self, evaluations: ndarray) -> ndarray:
        places = np.searchsorted(self.checkpoints, evaluations, "right") - 1
        return np.where(places < 0, np.nan, self.best[places])

    def convergence(self) -> list[tuple[int, float | None]]:
        best = (None if score != score else score for score in self.best.tolist())
        return list(zip(self.checkpoints.tolist(), best, strict=True))


@dataclass(frozen=True, slots=True)
class Run:
    group: Group
    number: int
    seed: int
    start: str
    seconds: float
    refined: Stage
    search: Stage | None = None
    trace: Trace | None = None

    @property
    def key(self) -> tuple[Group, int]:
        return self.group, self.number

    def at(self, stage: str) -> Stage:
        """Without a search, both stages are the result."""
        return self.search if stage == SEARCH and self.search else self.refined

    def summary(self) -> dict[str, Any]:
        """The run's object in the command's JSON."""
        trace = self.trace
        summary = self.group._asdict() | {
            "run": self.number,
            "seed": self.seed,
            "start": self.start,
            "evaluations": trace and trace.evaluations,
            "seconds": self.seconds,
            "cell_score": trace and trace.convergence()[-1][1],
            "gls_exploit": trace and trace.exploited,
            "gls_explore": trace and trace.explored,
        }
        for name, stage in ((SEARCH, self.search), (REFINED, self.refined)):
            summary[name] = stage and stage.metrics | {"clusters": stage.clusters}
            summary[f"{name}_centers"] = stage and stage.centers.tolist()
        return summary

    def to_json(self) -> dict[str, Any]:
        """The summary, and the course of the search."""
        return self.summary() | {
            "convergence": self.trace.convergence() if self.trace else [],
            "steering": self.trace.steering.tolist() if self.trace else [],
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Run":
        def stage(name: str) -> Stage:
            metrics = {key: None if v is None else float(v) for key, v in stored[name].items()}
            clusters = int(metrics.pop("clusters") or 0)
            return Stage(np.array(stored[f"{name}_centers"], float), clusters, metrics)

        search = trace = None
        if stored["objective"] is not None:
            checkpoints, best = np.array(stored["convergence"], float).T
            search = stage(SEARCH)
            trace = Trace(
                int(stored["evaluations"]),
                checkpoints.astype(int),
                best,
                int(stored["gls_exploit"]),
                int(stored["gls_explore"]),
                _firings(stored["steering"]),
            )
        return cls(
            Group(str(stored["image"]), int(stored["k"]), stored["method"], stored["objective"]),
            int(stored["run"]),
            int(stored["seed"]),
            str(stored["start"]),
            float(stored["seconds"]),
            stage(REFINED),
            search,
            trace,
        )


def _firings(rows: Sequence[Sequence[float]]) -> ndarray:
    return np.array(rows, float).reshape(-1, len(Steering._fields))
