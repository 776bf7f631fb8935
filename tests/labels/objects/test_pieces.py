"""Small pieces join their surroundings, as a slow twin has it, and by what lies near them."""

from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from skimage.measure import label

from glscluster.labels.objects import pieces
from glscluster.labels.objects.pieces import reach, without_small_pieces


def speckled(shape, k, noise, seed=0, block=9):
    """Blocks of labels up to k itself, with a share of the pixels at random."""
    rng = np.random.default_rng(seed)
    blocks = rng.integers(k + 1, size=shape).repeat(block, 0).repeat(block, 1)
    values = blocks[: shape[0], : shape[1]]
    values = np.where(rng.random(shape) < noise, rng.integers(k + 1, size=shape), values)
    return values.astype(np.min_scalar_type(k))


def one_round(values, k, min_size):
    numbered, joined = label(values, background=k), values.copy()
    sizes = np.bincount(numbered.ravel())
    for piece in np.flatnonzero(sizes[1:] < min_size) + 1:
        large, greater = Counter(), Counter()
        for y, x in np.argwhere(numbered == piece):
            for near in ((y - 1, x), (y + 1, x), (y, x - 1), (y, x + 1)):
                if 0 <= near[0] < len(values) and 0 <= near[1] < values.shape[1]:
                    other, its = numbered[near], int(values[near])
                    if other and sizes[other] >= min_size:
                        large[its] += 1
                    elif other and (sizes[other], -its) > (sizes[piece], -int(values[y, x])):
                        greater[its] += 1
        if large or greater:
            joined[numbered == piece] = max(
                large | greater, key=lambda n: (large[n], greater[n], -n)
            )
    return joined


@pytest.mark.parametrize("shape", [(40, 50), (1, 30), (30, 1)])
@pytest.mark.parametrize(("k", "noise", "min_size"), [(2, 0.2, 5), (5, 1, 12), (300, 0.3, 4)])
def test_it_equals_its_twin(shape, k, noise, min_size):
    values = expected = speckled(shape, k, noise)
    for _ in range(pieces.MAX_ROUNDS):
        expected = one_round(expected, k, min_size)
    assert_array_equal(without_small_pieces(values, k, min_size), expected, strict=True)
    assert_array_equal(values, speckled(shape, k, noise))


def test_the_longest_border_wins_and_diagonal_lines_and_islands_stay():
    values = np.zeros((12, 12), np.uint8)
    values[:, 6:], values[8:, :3] = 1, 3
    values[10, 1] = 2
    np.fill_diagonal(values[:6], 2)
    expected = values.copy()
    values[8, 5:8], expected[8, 5] = 2, 1
    assert_array_equal(without_small_pieces(values, 3, 6), expected)


def test_heavy_speckle_leaves_nothing_small():
    values = speckled((120, 120), 3, 0.4)
    sizes = np.bincount(label(without_small_pieces(values, 4, 20), background=-1).ravel())
    assert sizes[1:].min() >= 20


@pytest.mark.parametrize("min_size", [2, 3, 6])
def test_a_window_with_its_reach_has_no_seam(min_size):
    values, margin = speckled((150, 150), 7, 1), reach(min_size)
    window = values[50 - margin : 100 + margin, 50 - margin : 100 + margin]
    assert_array_equal(
        without_small_pieces(window, 7, min_size)[margin:-margin, margin:-margin],
        without_small_pieces(values, 7, min_size)[50:100, 50:100],
    )
