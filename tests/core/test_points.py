import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from glscluster.core.counting import count
from glscluster.core.points import Points, spread_over
from glscluster.palette import pooling
from glscluster.palette.pooling import PointSum
from tests.clouds import WIDTHS, blobs
from tests.samples import photo


@pytest.mark.parametrize("period", [2, 16, 100, 1000])
def test_a_spread_is_in_step_with_no_pattern(period):
    chosen = spread_over(1_000_000, 1000)
    assert (np.diff(chosen) > 0).all()
    assert (chosen % period < period / 2).mean() == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize("width", WIDTHS)
def test_a_sample_keeps_the_weight_the_mean_and_the_points_that_stand_out(width):
    rows, weights = blobs(width, 30_000), np.ones(30_000)
    rows[[7, 20_001], -1], weights[123] = (-5000, 9000), 500
    sample = Points(rows, weights).sample(2000)
    assert len(sample) < 3000
    assert sample.total == pytest.approx(weights.sum())
    assert_allclose(
        np.average(sample.rows, 0, sample.weights), np.average(rows, 0, weights), atol=7
    )
    for i in (7, 123, 20_001):
        assert sample.weights[(sample.rows == rows[i]).all(axis=1)].tolist() == [weights[i]]


def test_of_too_many_outlying_points_a_sample_keeps_the_farthest():
    rows = np.random.default_rng(0).standard_cauchy((20_000, 40)).astype(np.float32)
    rows[:, 1:] *= 0.1
    sample = Points(rows).sample(100)
    assert len(sample) <= 150
    assert (sample.rows.min(), sample.rows.max()) == (rows.min(), rows.max())


def added(parts, *limit):
    together = PointSum(*limit)
    for part in parts:
        together.add(count(part).points)
    return together.total()


def test_colours_add_up_exactly(monkeypatch):
    monkeypatch.setattr(pooling, "MIN_VALUES_TO_COMPACT", 100)
    total, whole = (
        added(np.array_split(photo().reshape(-1, 3), 7), 300),
        count(photo().reshape(-1, 3)).points,
    )
    assert_array_equal(total.rows, whole.rows)
    assert_array_equal(total.weights, whole.weights)


@pytest.mark.parametrize("width", [3, 5])
def test_other_totals_are_bounded_unbiased_and_the_same_in_any_order(width, monkeypatch):
    monkeypatch.setattr(pooling, "MIN_VALUES_TO_COMPACT", 100)
    parts = [blobs(width, 1500, seed=seed) for seed in range(6)]
    forwards, backwards = added(parts, 2000 * width), added(parts[::-1], 2000 * width)
    assert len(forwards) <= 2000
    assert forwards.total == pytest.approx(9000, rel=0.06)
    assert_allclose(np.average(forwards.rows, 0, forwards.weights), np.mean(parts, (0, 1)), atol=6)
    assert_array_equal(forwards.rows, backwards.rows)
    assert_array_equal(forwards.weights, backwards.weights)
