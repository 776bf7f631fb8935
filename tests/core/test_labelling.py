import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from glscluster.core import points as points_module
from glscluster.core.cloud import Cloud
from glscluster.core.counting import count
from glscluster.core.labelling import at_exact_means, nearest, without_empty_clusters
from glscluster.core.points import IDENTITY_FRAME, Frame, Points
from tests import naive
from tests.clouds import WIDTHS, blobs, weighted
from tests.samples import photo


@pytest.mark.parametrize("width", WIDTHS)
def test_labels_in_chunks(width, monkeypatch):
    monkeypatch.setattr(points_module, "VALUES_PER_CHUNK", 1)
    points, centres, errors = weighted(width, 5000), blobs(width, 9, seed=1), np.empty(5000)
    labels = nearest(points, centres, Frame(100.0, 0.5), errors, cloud=Cloud.of(points))
    expected = naive.squared_distances(points.rows, centres)
    assert_array_equal(labels, expected.argmin(axis=1))
    assert_allclose(errors, expected.min(axis=1) / 4, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("points", [count(photo().reshape(-1, 3)).points, weighted(3)])
def test_a_cloud_changes_no_label(points):
    centres = blobs(3, 9)
    labels = nearest(points, centres, IDENTITY_FRAME, cloud=Cloud.of(points))
    assert_array_equal(labels, nearest(points, centres, IDENTITY_FRAME))


@pytest.mark.parametrize("values", [np.uint16([447, 1500, 4000]), np.array([0.1, 0.7, 1.3])])
def test_equal_points_have_exactly_their_value_as_a_mean_and_fixed_centres_stay(values):
    points, rough = Points(values.repeat(999)[:, None]), values[:, None] * (1 + 1e-7)
    assert at_exact_means(points, rough, IDENTITY_FRAME, 1).ravel().tolist() == [
        *values[:2],
        *rough[2],
    ]


def test_an_empty_centre_goes_to_the_worst_served_point_unless_it_is_fixed():
    points, centres = Points(np.float32([[0], [1], [9]])), np.array([[0.5], [90], [80]])
    centres, labels, moved = without_empty_clusters(points, centres, IDENTITY_FRAME, fixed=1)
    assert (centres.ravel().tolist(), labels.tolist(), moved) == ([0.5, 9, 80], [0, 0, 1], 1)


def test_centres_that_would_look_alike_are_parted():
    points, centres = Points(np.float32([[0.9], [1.2], [1.3], [3]])), np.array([[0.9], [1.3]])
    centres, _, _ = without_empty_clusters(
        points, centres, IDENTITY_FRAME, 0, lambda rows: rows[:, 0].round()
    )
    assert centres.ravel().tolist() == [0.9, 3]


def test_a_centre_with_no_point_to_go_to_is_dropped():
    centres, labels, _ = without_empty_clusters(
        Points(np.float32([[2], [2]])), np.array([[2.0], [5]]), IDENTITY_FRAME
    )
    assert (centres.tolist(), labels.tolist()) == ([[2]], [0, 0])
