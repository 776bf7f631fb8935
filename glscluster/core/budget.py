"""How much searching each effort buys."""

from typing import NamedTuple

from glscluster.core.options import PAPER_EVALUATIONS, PAPER_POPULATION, SearchOptions

MIN_PASSES = 40  # The fewest evaluations of the enhanced GPC under MSE.
MIN_SAMPLE_PER_CENTRE = 32
STUDY_CELLS = 2500  # For any search whose budget is the paper's or the user's.
# For the enhanced GPC under the other objectives:
MIN_OTHER_CELLS = 1500
OTHER_CELLS_PER_CENTRE = 25


class Effort(NamedTuple):
    """The sizes that one value of `effort` stands for."""

    # The enhanced GPC under MSE:
    workers: int
    passes_per_centre: int  # For each centre after the first,
    min_passes_per_centre: int  # but at least this many for every centre.
    max_passes: int
    cells_per_centre: int
    min_cells: int
    max_cells_per_centre: int  # For each after the first. With few, it overrules `min_cells`.
    always_steers: bool  # Part of the budget is reserved for a round of GLS.
    # The enhanced GPC under the other objectives, which needs many more workers:
    other_workers: int
    restarts: int
    # The other optimisers:
    evaluations: int
    # Points that nearly all differ are sampled down to this many, or to fewer for few centres:
    max_sample: int
    sample_per_centre: int
    # The closing k-means stops at this relative gain:
    tolerance: float


EFFORTS = {
    "fast": Effort(
        workers=2,
        passes_per_centre=7,
        min_passes_per_centre=0,
        max_passes=260,
        cells_per_centre=25,
        min_cells=300,
        max_cells_per_centre=300,
        always_steers=False,
        other_workers=70,
        restarts=1,
        evaluations=1000,
        max_sample=1 << 14,
        sample_per_centre=500,
        tolerance=1e-3,
    ),
    "normal": Effort(
        workers=2,
        passes_per_centre=32,
        min_passes_per_centre=27,
        max_passes=1150,
        cells_per_centre=70,
        min_cells=600,
        max_cells_per_centre=200,
        always_steers=True,
        other_workers=160,
        restarts=1,
        evaluations=PAPER_EVALUATIONS,
        max_sample=1 << 17,
        sample_per_centre=8000,
        tolerance=0.0,
    ),
    "best": Effort(
        workers=4,
        passes_per_centre=130,
        min_passes_per_centre=0,
        max_passes=6000,
        cells_per_centre=200,
        min_cells=2000,
        max_cells_per_centre=2000,
        always_steers=True,
        other_workers=160,
        restarts=6,
        evaluations=10_000,
        max_sample=1 << 20,
        sample_per_centre=64_000,
        tolerance=0.0,
    ),
}


class Budget(NamedTuple):
    """The size of a search."""

    population: int
    evaluations: int
    cells: int  # How many cells summarise the points.
    restarts: int = 1  # Independent searches of this size.
    is_polished: bool = False  # A closer search on finer cells follows.
    always_steers: bool = True  # Part of it is reserved for a round of GLS.


def sample_size(effort: str, k: int) -> int:
    """Return how many points to fit k centres to, where nearly all points differ."""
    sizes = EFFORTS[effort]
    size = min(sizes.sample_per_centre * max(k, 4), sizes.max_sample)
    return max(size, MIN_SAMPLE_PER_CENTRE * k)


def budget_for(options: SearchOptions, k: int, pinned: int = 0) -> Budget:
    """Return the size of the search for k centres beside `pinned` fixed ones.

    The user's `population` and `evaluations` overrule the effort's.
    """
    effort = EFFORTS[options.effort]
    is_given = options.population is not None or options.evaluations is not None
    is_restarts = options.method == "kmeans-restarts"
    study_cells = max(STUDY_CELLS, effort.cells_per_centre * k)

    if options.objective == "mse" and (options.is_enhanced or is_restarts):
        passes = max(effort.passes_per_centre * (k - 1), effort.min_passes_per_centre * k)
        passes = min(max(passes, MIN_PASSES), effort.max_passes)
        cells = max(effort.min_cells, effort.cells_per_centre * k)
        cells = min(cells, effort.max_cells_per_centre * max(k + pinned - 1, 1))
        budget = Budget(effort.workers, passes, cells, always_steers=effort.always_steers)
    elif not options.is_enhanced:
        budget = Budget(PAPER_POPULATION, effort.evaluations, study_cells)
    elif is_given:
        budget = Budget(PAPER_POPULATION, PAPER_EVALUATIONS, study_cells)
    else:
        evaluations = effort.other_workers * PAPER_EVALUATIONS // PAPER_POPULATION
        cells = max(MIN_OTHER_CELLS, OTHER_CELLS_PER_CENTRE * k)
        budget = Budget(effort.other_workers, evaluations, cells, effort.restarts, is_polished=True)

    if is_given:
        population = options.population or budget.population
        evaluations = options.evaluations or budget.evaluations * population // budget.population
        budget = Budget(min(population, evaluations), evaluations, study_cells)
    if is_restarts:
        return budget._replace(population=1)  # It runs one start at a time.
    return budget
