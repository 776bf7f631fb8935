"""The kernels that take points as plain rows. Counting's are tested with `count`."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from glscluster.core.kernels.blocks import axes_for
from glscluster.core.kernels.cells import AXIS_BITS, interleave
from glscluster.core.kernels.kmeans import transfer_points
from glscluster.core.kernels.rows import tally_distances
from glscluster.core.points import Points
from tests import naive
from tests.clouds import WIDTHS, blobs, weighted

pytestmark = pytest.mark.parametrize("width", WIDTHS)
LABELS = np.random.default_rng(0).integers(4, size=700, dtype=np.int32)


def test_hashes_are_equal_just_where_rows_are(width):
    rows = np.random.default_rng(0).integers(-2, 3, (300, width)).astype(np.float32)
    rows = np.vstack([rows, rows[:, ::-1], -rows])  # The last has negative zeros.
    hashes = Points(rows).hashes()
    assert_array_equal(hashes[:, None] == hashes, (rows[:, None] == rows).all(axis=2))


def test_points_outside_a_box(width):
    rows = blobs(width)
    low, high = np.quantile(rows, [0.01, 0.99], axis=0, method="nearest")
    expected = np.flatnonzero(((rows < low) | (rows > high)).any(axis=1))
    assert_array_equal(Points(rows).outside(low, high), expected)


def test_means_and_squared_error(width):
    points, centres = weighted(width), blobs(width, 5).astype(float)
    rows, weights = points.rows.astype(float), points.weights
    expected = np.vstack([naive.means(rows, weights, LABELS), centres[4:]])
    assert_allclose(points.means(LABELS, centres), expected, rtol=1e-12)
    error = weights @ ((rows - centres[LABELS]) ** 2).sum(axis=1)
    assert points.squared_error(LABELS, centres) == pytest.approx(error, rel=1e-12)


def test_tallies_of_distances_and_greys(width):
    points, centres = weighted(width), blobs(width, 4).astype(float)
    to_grey, tallies, greys = np.full(width + 1, 1.2 / width), np.zeros((4, 3)), np.zeros((4, 256))
    tally_distances(
        points.rows, axes_for(width), points.weights, LABELS, centres, to_grey, tallies, greys
    )
    lengths = np.linalg.norm(points.rows - centres[LABELS], axis=1)
    assert_allclose(tallies.T, [np.bincount(LABELS, points.weights * lengths**n) for n in range(3)])
    levels = (points.rows @ to_grey[:-1] + to_grey[-1]).clip(0, 255).astype(int)
    assert_array_equal(greys.ravel(), np.bincount(256 * LABELS + levels, points.weights, 1024))


def test_curve_codes(width):
    rng = np.random.default_rng(0)
    shares = rng.uniform(-0.1, 1.1, (1, width, 64)).astype(np.float32)
    bits = (rng.integers(n, size=32, dtype=np.uint32) for n in (width, AXIS_BITS))
    bits, codes = tuple(bits), np.zeros((1, 64), np.uint32)
    interleave(shares, *bits, np.empty((width, 64), np.uint32), codes)
    steps = (shares[0].T.clip(0, 1) * np.float32(2**AXIS_BITS - 1)).astype(int)
    assert codes[0].tolist() == [naive.curve_code(each, *bits) for each in steps]


def test_transfers(width):
    points, labels = weighted(width, 24), np.arange(24) % 4
    rows, means = points.rows.astype(float), np.zeros((4, width))
    expected = naive.transfers(rows, points.weights, labels, 4)
    error = transfer_points(rows, points.weights, labels, means, np.zeros(4))
    assert_array_equal(labels, expected)
    assert_allclose(means, naive.means(rows, points.weights, expected))
    assert error == pytest.approx(naive.scatter(rows, points.weights, expected))
