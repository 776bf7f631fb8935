"""What every optimiser works with: a problem, a population, and the search that keeps the books."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy import ndarray
from numpy.typing import ArrayLike

from glscluster.errors import OptimizerError

MOST_IDLE_GENERATIONS = 1000


class BudgetSpent(BaseException):
    """Ends an optimiser from within. It passes through `except Exception`."""


class Problem(Protocol):
    lower: ndarray
    upper: ndarray

    def score(self, positions: ndarray) -> ndarray:
        """One value a row; lower is better."""


@dataclass
class Population:
    positions: ndarray
    scores: ndarray

    def __len__(self) -> int:
        return len(self.scores)

    def keep(self, members: ndarray) -> None:
        self.positions, self.scores = self.positions[members], self.scores[members]

    def keep_best(self, size: int) -> None:
        self.keep(np.argsort(self.scores, kind="stable")[:size])

    def pool(self, others: "Population") -> None:
        """Take the best of both, as many as there were, in order."""
        size = len(self)
        self.positions = np.concatenate([self.positions, others.positions])
        self.scores = np.concatenate([self.scores, others.scores])
        self.keep_best(size)

    def replace(self, where: ndarray, rivals: "Population") -> None:
        self.positions = np.where(where[:, None], rivals.positions, self.positions)
        self.scores = np.where(where, rivals.scores, self.scores)


class Steering(NamedTuple):
    """One firing of GLS: when, the mean dispersion, and how many coordinates took each branch."""

    evaluations: int
    dispersion: float
    exploited: int
    explored: int


class Optimizer(Protocol):
    """A frozen dataclass of settings, which `--set` can reach."""

    def generations(self, search: "Search", population: Population) -> Iterator[None]:
        """Improve `population` in place for ever, yielding after each generation."""


@dataclass
class Search:
    """Owns the budget, the best position so far and the history."""

    problem: Problem
    budget: int
    rng: np.random.Generator
    spent: int = 0
    best: ndarray = field(default_factory=lambda: np.empty(0))
    best_score: float = np.inf
    history: list[tuple[int, float]] = field(default_factory=list)
    steering: list[Steering] = field(default_factory=list)
    memory: list[ndarray] | None = None  # When a list, it collects every position evaluated.

    is_checked: bool = False  # Positions may be anything, so they are looked at before scoring.

    def run(self, optimizer: Optimizer, start: ndarray) -> "Search":
        """Until the budget is spent, or the optimiser ends."""
        with suppress(BudgetSpent):
            population = self.evaluate(start)
            if not self.remaining:
                return self
            spent, idle = self.spent, 0
            # A user's `generations` may never yield, and then returns `None`.
            for _ in optimizer.generations(self, population) or ():
                if not self.remaining:
                    break
                idle = idle + 1 if self.spent == spent else 0
                spent = self.spent
                if idle == MOST_IDLE_GENERATIONS:
                    raise OptimizerError(f"it yielded {idle:,} times without scoring a position")
        return self

    @property
    def remaining(self) -> int:
        return self.budget - self.spent

    @property
    def progress(self) -> float:
        return self.spent / self.budget

    @cached_property
    def width(self) -> ndarray:
        return self.problem.upper - self.problem.lower

    def clip(self, positions: ndarray) -> ndarray:
        return np.minimum(np.maximum(positions, self.problem.lower), self.problem.upper)

    def uniform(self, count: int) -> ndarray:
        return self.problem.lower + self.rng.random((count, len(self.width))) * self.width

    def charge(self, evaluations: int) -> None:
        """Pay for work on the problem that was done outside `evaluate`."""
        self.spent += min(max(evaluations, 0), self.remaining)

    def evaluate(self, positions: ndarray) -> Population:
        """Score positions, clipped to the box.

        Those past the budget score infinity, and a call after that ends the optimiser.
        """
        if not self.remaining:
            raise BudgetSpent
        positions = self.clip(self._checked(positions) if self.is_checked else positions)
        paid = positions[: self.remaining]
        scores = np.full(len(positions), np.inf)
        if len(paid):
            scores[: len(paid)] = self.problem.score(paid)
            self.spent += len(paid)
            winner = scores.argmin()
            if scores[winner] < self.best_score or not self.history:
                self.best, self.best_score = positions[winner].copy(), float(scores[winner])
            self.history.append((self.spent, self.best_score))
            if self.memory is not None:
                self.memory.append(paid.copy())
        return Population(positions, scores)

    def score(self, positions: ArrayLike) -> Any:
        """A number for one position, or an array for rows of them."""
        rows = np.asarray(positions, float)
        is_cut = rows.ndim > 1 and len(rows) > self.remaining
        scores = self.evaluate(rows).scores
        if is_cut:
            raise BudgetSpent
        return float(scores[0]) if rows.ndim == 1 else scores

    def _checked(self, positions: ArrayLike) -> ndarray:
        rows, width = np.asarray(positions, float), len(self.width)
        if rows.ndim not in (1, 2) or rows.shape[-1] != width:
            raise OptimizerError(
                f"it scored an array of shape {rows.shape}, not ({width},) or (n, {width})"
            )
        if np.isnan(rows).any():
            raise OptimizerError("it scored a position that holds NaN")
        return rows.reshape(-1, width)
