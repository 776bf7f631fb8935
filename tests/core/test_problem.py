import numpy as np
import pytest
from numpy.testing import assert_allclose

from glscluster.core.problem import CentreProblem
from glscluster.measures.formulas import OBJECTIVES
from tests import naive
from tests.clouds import CUBE, colour_cloud
from tests.samples import photo


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_a_population_is_scored_as_the_pixels_would_be(objective):
    pixels, weights = photo().reshape(-1, 3), (0.2, 0.5, 0.3)
    population = pixels[np.random.default_rng(0).integers(len(pixels), size=(6, 4))].astype(float)
    problem = CentreProblem(colour_cloud(pixels), 4, CUBE, objective, weights)
    for centres, score in zip(population, problem.score(population.reshape(6, 12)), strict=True):
        labels = naive.squared_distances(pixels, centres).argmin(axis=1)
        expected = naive.measures(pixels, labels, centres, weights)[objective]
        assert score == pytest.approx(expected, rel=1e-5)


def test_candidates_rank_by_empty_clusters_and_then_by_the_measure():
    good, poor, far = [[40, 10, 5], [200, 130, 80]], [[120, 60, 30], [125, 62, 31]], [0, 0, 255]
    candidates = [[*poor, [130, 64, 32]], [*good, far], [*poor, far], [good[0], far, far]]
    problem = CentreProblem(colour_cloud(photo() // np.uint8([1, 1, 4])), 3, CUBE, "cf2")
    assert (np.diff(problem.score(np.reshape(candidates, (4, 9)).astype(float))) > 0).all()


@pytest.mark.parametrize("by_size", [False, True])
def test_cells_score_one_centre_as_their_points_do(by_size):
    cloud, centre = colour_cloud(photo()), np.array([[10.0, 200, 30]])
    both = cloud, cloud.cells(200, by_size=by_size)
    assert_allclose(*(CentreProblem(each, 1, CUBE).score(centre) for each in both), rtol=1e-5)


def test_cells_follow_the_data_into_a_corner_of_the_cube():
    cloud = colour_cloud(230 + photo() // 12)
    cells = cloud.cells(100)
    spread = np.cov(cloud.rows.T, aweights=cloud.weights).trace()
    assert np.average(cells.variances, weights=cells.weights) < 0.02 * spread
