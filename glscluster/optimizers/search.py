"""What every optimiser works with: a problem, a population, a budget and its own parameters."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
from numpy import ndarray
from numpy.typing import ArrayLike

from glscluster.errors import OptimizerError, OptionError

MAX_IDLE_GENERATIONS = 1000

Configurable = TypeVar("Configurable")


class BudgetSpent(BaseException):
    """Ends an optimiser from within. It passes through `except Exception`."""


class Problem(Protocol):
    """A function to minimise inside the box from `lower` to `upper`."""

    lower: ndarray
    upper: ndarray

    def score(self, positions: ndarray) -> ndarray:
        """Return one value for each row of `positions`; lower is better."""


@dataclass(eq=False)
class Population:
    """Positions with their scores. An optimiser improves it in place.

    Parameters
    ----------
    positions : ndarray of shape (n_members, n_coordinates)
        A row for each member.
    scores : ndarray of shape (n_members,)
        Each member's score; lower is better.
    """

    positions: ndarray
    scores: ndarray

    def __len__(self) -> int:
        return len(self.scores)

    def keep(self, members: ndarray) -> None:
        """Drop all but some members.

        Parameters
        ----------
        members : ndarray
            The indices of those to keep, in their new order, or a boolean mask.
        """
        self.positions = self.positions[members]
        self.scores = self.scores[members]

    def keep_best(self, size: int) -> None:
        """Sort the members, best first, and drop the worst.

        Parameters
        ----------
        size : int
            How many to keep.
        """
        self.keep(self.scores.argsort(kind="stable")[:size])

    def pool(self, others: "Population") -> None:
        """Keep the best of two populations, best first, without changing this one's size.

        Parameters
        ----------
        others : Population
            The newcomers, which lose ties.
        """
        size = len(self)
        self.positions = np.concatenate([self.positions, others.positions])
        self.scores = np.concatenate([self.scores, others.scores])
        self.keep_best(size)

    def replace(self, where: ndarray, rivals: "Population") -> None:
        """Replace some members, each by the rival with the same index.

        Parameters
        ----------
        where : ndarray of bool, of shape (n_members,)
            Which members to replace.
        rivals : Population
            As many as there are members, or one for all.
        """
        self.positions = np.where(where[:, None], rivals.positions, self.positions)
        self.scores = np.where(where, rivals.scores, self.scores)


class Steering(NamedTuple):
    """One round of GLS: when, the mean dispersion, and how many coordinates took each branch."""

    evaluations: int
    dispersion: float
    exploited: int
    explored: int


class Optimizer(Protocol):
    """The protocol of an optimiser: a class with the method `generations`.

    The built-in ones are frozen dataclasses, whose `parameter` fields `--set` can change.
    """

    def generations(self, search: "Search", population: Population) -> Iterator[None]:
        """Improve the population for ever, yielding after each generation.

        Parameters
        ----------
        search : Search
            Scores positions, and ends the optimiser when the budget is spent.
        population : Population
            The scored start, to be changed in place. GLS may change it between generations.
        """


@dataclass(eq=False, repr=False)
class Search:
    """One run of an optimiser: its budget, its best position so far and its history.

    Parameters
    ----------
    problem : Problem
        Has the corners of the box, `lower` and `upper`, and `score(positions)`.
    budget : int
        How many evaluations may be spent.
    rng : numpy.random.Generator
        The source of all random numbers, so that a run can be repeated.

    Attributes
    ----------
    width : ndarray
        The box's width in each coordinate.
    spent : int
        The evaluations spent so far.
    best : ndarray
        The best position scored so far.
    best_score : float
        Its score.
    history : list of (int, float)
        `spent` and `best_score`, at each evaluation that lowered the best score.
    steering : list of Steering
        An entry for each round of GLS.
    memory : list of ndarray, or None
        When GLS sets it to a list, it collects every position that is scored.
    reserved : int
        Evaluations that GLS asks a local search to leave for its first round.
    is_checked : bool
        Whether positions are checked for their shape and for NaN, as a user's are.
    """

    problem: Problem
    budget: int
    rng: np.random.Generator
    spent: int = 0
    best: ndarray = field(default_factory=lambda: np.empty(0))
    best_score: float = np.inf
    history: list[tuple[int, float]] = field(default_factory=list)
    steering: list[Steering] = field(default_factory=list)
    memory: list[ndarray] | None = None
    is_checked: bool = False
    reserved: int = 0

    def __post_init__(self) -> None:
        self.width: ndarray = self.problem.upper - self.problem.lower

    def run(self, optimizer: Optimizer, start: ndarray) -> "Search":
        """Run an optimiser until the budget is spent or it ends, and return this search.

        Parameters
        ----------
        optimizer : Optimizer
            The optimiser to run.
        start : ndarray of shape (n_members, n_coordinates)
            The first population's positions. Scoring them is charged to the budget.
        """
        with suppress(BudgetSpent):
            population = self.evaluate(start)
            if not self.remaining:
                return self
            spent_before = self.spent
            idle = 0
            # A user's `generations` may never yield, and then returns `None`.
            for _ in optimizer.generations(self, population) or ():
                if not self.remaining:
                    break
                idle = idle + 1 if self.spent == spent_before else 0
                spent_before = self.spent
                if idle == MAX_IDLE_GENERATIONS:
                    raise OptimizerError(f"it yielded {idle:,} times without scoring a position")
        return self

    @property
    def remaining(self) -> int:
        """The evaluations that are left."""
        return self.budget - self.spent

    @property
    def progress(self) -> float:
        """The share of the budget that is spent, from 0 to 1."""
        return self.spent / self.budget

    def clip(self, positions: ndarray) -> ndarray:
        """Return the nearest positions inside the box.

        Parameters
        ----------
        positions : ndarray
            One position, or rows of them.
        """
        return np.minimum(np.maximum(positions, self.problem.lower), self.problem.upper)

    def uniform(self, count: int) -> ndarray:
        """Return rows of positions drawn uniformly from the box.

        Parameters
        ----------
        count : int
            How many to draw.
        """
        return self.problem.lower + self.rng.random((count, len(self.width))) * self.width

    def charge(self, evaluations: int) -> None:
        """Pay for work on the problem that was done outside `evaluate`.

        Parameters
        ----------
        evaluations : int
            What the work cost. No more is charged than remains.
        """
        self.spent += min(max(evaluations, 0), self.remaining)

    def evaluate(self, positions: ndarray, extra_costs: Sequence[int] = ()) -> Population:
        """Clip positions to the box, score them, and return them as a population.

        Each costs one evaluation. Those past the budget score infinity, and a call after that
        ends the optimiser.

        Parameters
        ----------
        positions : ndarray of shape (n, n_coordinates)
            The positions to score.
        extra_costs : sequence of n ints, optional
            The evaluations that a local search spent on each position. `history` counts them
            just before that position's own.
        """
        remaining = self.remaining
        if not remaining:
            raise BudgetSpent
        if self.is_checked:
            positions = self._checked(positions)
        positions = self.clip(positions)
        paid = positions[:remaining]
        scores = np.empty(len(positions))
        scores[remaining:] = np.inf
        if len(paid):
            scores[:remaining] = self.problem.score(paid)
            self._record_best(paid, scores[:remaining], extra_costs)
            self.charge(len(paid) + sum(extra_costs))
            if self.memory is not None:
                self.memory.append(paid.copy())
        return Population(positions, scores)

    def score(self, positions: ArrayLike) -> Any:
        """Return a number for one position, or an array for rows of them.

        Unlike `evaluate`, it ends the optimiser if any row lies past the budget.

        Parameters
        ----------
        positions : array-like of shape (n_coordinates,) or (n, n_coordinates)
            One outside the box is scored at the nearest place inside.
        """
        rows = np.asarray(positions, float)
        exceeds_budget = rows.ndim > 1 and len(rows) > self.remaining
        scores = self.evaluate(rows).scores
        if exceeds_budget:
            raise BudgetSpent
        return float(scores[0]) if rows.ndim == 1 else scores

    def _record_best(self, positions: ndarray, scores: ndarray, extra_costs: Sequence[int]) -> None:
        """Update the best position and the history, as if the rows were scored one by one."""
        winner = int(scores.argmin())
        if self.history and not scores[winner] < self.best_score:
            return
        self.best = positions[winner].copy()
        for row, score in enumerate(scores[: winner + 1].tolist()):
            if score < self.best_score or not self.history:
                self.best_score = score
                spent = self.spent + row + 1 + sum(extra_costs[: row + 1])
                self.history.append((min(spent, self.budget), score))

    def _checked(self, positions: ArrayLike) -> ndarray:
        """Return a user's positions as rows, or raise `OptimizerError` if they are none."""
        rows = np.asarray(positions, float)
        length = len(self.width)
        if rows.ndim not in (1, 2) or rows.shape[-1] != length:
            raise OptimizerError(
                f"it scored an array of shape {rows.shape}, not ({length},) or (n, {length})"
            )
        if np.isnan(rows).any():
            raise OptimizerError("it scored a position that holds NaN")
        return rows.reshape(-1, length)


def parameter(default: float, lowest: float, highest: float) -> Any:
    """Declare a field of an optimiser's dataclass that `--set NAME.FIELD=VALUE` may change.

    Parameters
    ----------
    default : int or float
        Its value unless it is set. If this is an int, only whole numbers are accepted.
    lowest : float
        The least value allowed.
    highest : float
        The greatest value allowed.
    """
    return dataclasses.field(default=default, metadata={"range": (lowest, highest)})


def configured(method: Configurable, name: str, given: Mapping[str, float]) -> Configurable:
    """Return `method`, a dataclass, with each `given` value whose key is "`name`.field".

    Raises `OptionError` for a field that it lacks, or a value out of range.
    """
    if not given:
        return method
    dataclass: Any = method
    known = {field.name: field for field in dataclasses.fields(dataclass) if field.metadata}
    changes = {}
    for key, value in given.items():
        owner, _, attribute = key.partition(".")
        if owner != name:
            continue
        if attribute not in known:
            choices = ", ".join(known) or "none"
            raise OptionError(f"{name} has no parameter {attribute!r}; it has {choices}")
        kind: Any = type(known[attribute].default)
        lowest, highest = known[attribute].metadata["range"]
        if not lowest <= value <= highest or kind(value) != value:
            number = "a whole number" if kind is int else "a number"
            raise OptionError(f"{key} must be {number} from {lowest} to {highest}, not {value:g}")
        changes[attribute] = kind(value)
    return dataclasses.replace(dataclass, **changes) if changes else method
