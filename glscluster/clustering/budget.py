"""How much searching each effort buys."""

from typing import NamedTuple

from glscluster.methods import method_named
from glscluster.settings import PAPER_EVALUATIONS, PAPER_POPULATION, Settings

LEAST_PASSES = 40
STUDY_CELLS = 2500  # For any search whose budget is the paper's or the user's.


class Effort(NamedTuple):
    # The enhanced GPC under MSE:
    workers: int
    passes_a_stone: int
    most_passes: int
    cells_a_stone: int
    least_cells: int
    # Under the other objectives it repeats a search of the paper's size:
    crews: int
    # The other optimisers:
    evaluations: int
    # The closing k-means stops at this relative gain:
    tolerance: float


EFFORTS = {
    "fast": Effort(2, 6, 200, 25, 300, 2, 1000, 1e-3),
    "normal": Effort(2, 45, 1000, 70, 600, 10, PAPER_EVALUATIONS, 0.0),
    "best": Effort(4, 130, 6000, 200, 2000, 32, 10_000, 0.0),
}


class Budget(NamedTuple):
    population: int
    evaluations: int
    cells: int
    crews: int = 1  # Independent searches of this size.


def budget_for(settings: Settings, k: int) -> Budget:
    effort, enhanced = EFFORTS[settings.effort], method_named(settings.method).enhanced
    cells = max(STUDY_CELLS, effort.cells_a_stone * k)
    if not enhanced:
        usual = Budget(PAPER_POPULATION, effort.evaluations, cells)
    elif settings.objective == "mse":
        passes = min(max(LEAST_PASSES, effort.passes_a_stone * (k - 1)), effort.most_passes)
        usual = Budget(effort.workers, passes, max(effort.least_cells, effort.cells_a_stone * k))
    else:
        usual = Budget(PAPER_POPULATION, PAPER_EVALUATIONS, max(1500, 25 * k), effort.crews)
    if settings.population is None and settings.evaluations is None:
        return usual
    population = settings.population or usual.population
    evaluations = settings.evaluations or usual.evaluations * population // usual.population
    return Budget(min(population, evaluations), evaluations, cells)
