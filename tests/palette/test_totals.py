import itertools

import numpy as np
import pytest

from glscluster.core.points import Points
from glscluster.palette.pooling import PointSum


@pytest.mark.parametrize("room", [600, 1 << 21])
def test_bytes_and_floats_add_up_alike_in_any_order(room):
    rng = np.random.default_rng(0)
    parts = [
        Points(rng.integers(0, 50, (3000, 3), dtype=np.uint8)),
        Points(rng.uniform(100, 150, (1000, 3)).astype(np.float32)),
        Points(rng.integers(200, 250, (2000, 3), dtype=np.uint8)),
    ]
    results = []
    for order in itertools.permutations(parts):
        totals = PointSum(room)
        for part in order:
            totals.add(part)
        results.append(totals.total())

    first = results[0]
    by_part = np.bincount(first.rows[:, 0].astype(int) // 100, first.weights)
    assert by_part[[0, 2]].tolist() == [3000, 2000]
    assert by_part[1] == pytest.approx(1000, rel=0.15)
    for other in results[1:]:
        assert np.array_equal(other.rows, first.rows)
        assert np.array_equal(other.weights, first.weights)
