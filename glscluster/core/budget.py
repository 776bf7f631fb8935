"""How much searching each effort buys."""

from typing import NamedTuple

from glscluster.core.options import PAPER_EVALUATIONS, PAPER_POPULATION, SearchOptions

LEAST_PASSES = 40
LEAST_SAMPLE_A_CENTRE = 32
STUDY_CELLS = 2500  # For any search whose budget is the paper's or the user's.


class Effort(NamedTuple):
    # The enhanced GPC under MSE:
    workers: int
    passes_a_centre: int
    most_passes: int
    cells_a_centre: int
    least_cells: int
    # Under the other objectives, where a crowd that shrinks works several valleys at once:
    crowd: int
    restarts: int
    # The other optimisers:
    evaluations: int
    # Points that nearly all differ are sampled down to this many, or to fewer for few centres:
    sample: int
    sample_a_centre: int
    # The closing k-means stops at this relative gain:
    tolerance: float


EFFORTS = {
    "fast": Effort(
        workers=2,
        passes_a_centre=7,
        most_passes=260,
        cells_a_centre=25,
        least_cells=300,
        crowd=70,
        restarts=1,
        evaluations=1000,
        sample=1 << 14,
        sample_a_centre=500,
        tolerance=1e-3,
    ),
    "normal": Effort(
        workers=2,
        passes_a_centre=32,
        most_passes=1300,
        cells_a_centre=70,
        least_cells=600,
        crowd=160,
        restarts=1,
        evaluations=PAPER_EVALUATIONS,
        sample=1 << 17,
        sample_a_centre=8000,
        tolerance=0.0,
    ),
    "best": Effort(
        workers=4,
        passes_a_centre=130,
        most_passes=6000,
        cells_a_centre=200,
        least_cells=2000,
        crowd=160,
        restarts=6,
        evaluations=10_000,
        sample=1 << 20,
        sample_a_centre=64_000,
        tolerance=0.0,
    ),
}


def sample_size(effort: str, k: int) -> int:
    most, a_centre = EFFORTS[effort].sample, EFFORTS[effort].sample_a_centre
    return max(min(a_centre * max(k, 4), most), LEAST_SAMPLE_A_CENTRE * k)


class Budget(NamedTuple):
    population: int
    evaluations: int
    cells: int
    restarts: int = 1  # Independent searches of this size.
    is_polished: bool = False  # Their best is then worked on finer cells.


def budget_for(options: SearchOptions, k: int) -> Budget:
    effort = EFFORTS[options.effort]
    cells = max(STUDY_CELLS, effort.cells_a_centre * k)
    is_given = options.population is not None or options.evaluations is not None
    if not options.is_enhanced:
        usual = Budget(PAPER_POPULATION, effort.evaluations, cells)
    elif options.objective == "mse":
        passes = min(max(LEAST_PASSES, effort.passes_a_centre * (k - 1)), effort.most_passes)
        usual = Budget(effort.workers, passes, max(effort.least_cells, effort.cells_a_centre * k))
    elif is_given:
        usual = Budget(PAPER_POPULATION, PAPER_EVALUATIONS, cells)
    else:
        evaluations = effort.crowd * PAPER_EVALUATIONS // PAPER_POPULATION
        usual = Budget(effort.crowd, evaluations, max(1500, 25 * k), effort.restarts, True)
    if not is_given:
        return usual
    population = options.population or usual.population
    evaluations = options.evaluations or usual.evaluations * population // usual.population
    return Budget(min(population, evaluations), evaluations, cells)
