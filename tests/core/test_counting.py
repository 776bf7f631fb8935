import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal

from glscluster.core import counting
from glscluster.core.counting import count, count_as_three
from glscluster.parallel.threads import thread_limit
from tests import naive
from tests.clouds import blobs
from tests.samples import photo

PIXELS = photo().reshape(-1, 3)


def assert_counts(counted, rows, included=None):
    kept = np.ones(len(rows), bool) if included is None else included
    points, places = counted.points, counted.spread(np.arange(len(counted.points)), -1, np.int32)
    assert_array_equal(points.rows[places[kept]], rows[kept])
    assert (places[~kept] == -1).all()
    assert len(points) == len(np.unique(rows[kept] + 0, axis=0))
    assert_array_equal(points.weights, np.bincount(places[kept], minlength=len(points)))


@given(st.sampled_from([np.uint8, np.uint16, np.float32]), st.sampled_from([1, 3, 5]), st.data())
def test_each_distinct_row_is_found_once(dtype, width, data):
    floats = st.floats(-(2**100), 2**100, width=32, allow_subnormal=False)
    shape = data.draw(st.integers(1, 80)), width
    rows = data.draw(arrays(dtype, shape, elements=floats if dtype is np.float32 else None))
    included = data.draw(st.none() | arrays(bool, len(rows)))
    assert_counts(count(rows, included), rows, included)


def test_colours_come_in_the_order_of_their_interleaved_bits():
    dense = np.indices((8, 8, 8), np.uint8).reshape(3, -1).T + np.uint8(248)
    points = count(np.vstack([PIXELS, dense])).points
    bits = np.tile([0, 1, 2], 8), np.arange(7, -1, -1).repeat(3)
    assert points.codes.tolist() == sorted(naive.curve_code(row, *bits) for row in points.rows)


@pytest.mark.parametrize(
    "rows", [PIXELS.astype(np.float32), PIXELS / 255, PIXELS / np.float32(255)]
)
def test_floats_that_are_bytes_are_counted_as_colours(rows):
    assert_counts(count(rows), rows)
    assert_array_equal(count(rows).points.codes, count(PIXELS).points.codes)


@pytest.mark.parametrize("rows", [PIXELS + 1e-9, PIXELS / 255 + 1e-11, PIXELS - 1.0, PIXELS + 1.0])
def test_floats_that_are_nearly_bytes_keep_their_values(rows):
    assert_counts(count(rows), rows)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_grey_counts_as_three_equal_channels(dtype):
    grey, included = PIXELS[:, :1].astype(dtype), PIXELS[:, 1] > 50
    assert_counts(count_as_three(grey, included), grey.repeat(3, axis=1), included)


def test_16_bit_levels_come_in_the_order_that_hashing_gives():
    levels = np.random.default_rng(0).integers(1 << 16, size=(300_000, 1), dtype=np.uint16)
    assert_counts(count(levels), levels)
    assert_array_equal(count(levels).points.rows, count(levels.astype(float)).points.rows)


@pytest.mark.parametrize("rows", [PIXELS, blobs(5, 20_000)])
def test_rows_whose_points_are_left_out_are_excluded(rows):
    counted = count(rows)
    is_kept = counted.points.rows[:, 0] > np.median(rows[:, 0])
    fewer = counted.only(is_kept)
    places = fewer.spread(np.arange(len(fewer.points)), -1, np.int32)
    assert_array_equal(places >= 0, rows[:, 0] > np.median(rows[:, 0]))
    assert_array_equal(fewer.points.rows[places[places >= 0]], rows[places >= 0])
    assert fewer.points.total == np.count_nonzero(places >= 0)


def test_counting_in_parts_equals_counting_whole(monkeypatch):
    monkeypatch.setattr(counting, "ROWS_PER_THREAD", 100)
    with thread_limit(5):
        assert_counts(count(PIXELS, PIXELS[:, 0] > 90), PIXELS, PIXELS[:, 0] > 90)


def test_many_rows_are_counted_if_they_repeat_and_else_left_as_they_are():
    rows = blobs(5, 20_000)
    repeating = rows[np.random.default_rng(0).integers(3000, size=100_000)]
    assert_counts(count(repeating), repeating)
    assert count(rows).places is None
    assert np.shares_memory(count(rows).points.rows, rows)
    # Some repeat, but too many differ for the table.
    crowded = np.vstack([blobs(5, 70_000), repeating])
    assert_array_equal(count(crowded).points.rows, crowded)
