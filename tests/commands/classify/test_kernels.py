import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import correlate

from glscluster.commands.classify.kernels import OWN, SURE, even_means, score_classes, vote

rng = np.random.default_rng(0)


def test_even_means_weighs_each_whole_square_by_its_variance():
    squares, inside = rng.normal(size=(50, 25, 4)).astype("f4"), rng.random((50, 25)) < 0.93
    precisions, means = rng.uniform(1, 2, 4), np.empty((50, 4))
    even_means(squares, inside, precisions, means, np.empty(4))
    parts = sliding_window_view(squares.reshape(50, 5, 5, 4), (3, 3), (1, 2)).reshape(50, 9, 4, 9)
    whole = sliding_window_view(inside.reshape(50, 5, 5), (3, 3), (1, 2)).all((3, 4)).reshape(50, 9)
    weights = whole / (1e-3 + 9 * parts.var(axis=3) @ precisions) ** 4
    for row, weight in enumerate(weights):
        expected = (
            weight @ parts[row].mean(axis=2) / weight.sum() if weight.any() else squares[row, 12]
        )
        assert_allclose(means[row], expected, atol=1e-5)


def test_evidence_is_each_merged_class_lead_below_the_best():
    logs, weights = rng.normal(size=(2, 5, 64)).astype("f4"), rng.normal(0, 20, (4, 6)).astype("f4")
    evidence = np.empty((3, 128), np.uint8)
    score_classes(logs, weights, np.array([0, 1, 0, 2]), np.empty((4, 64), "f4"), evidence)
    scores = weights[:, :5] @ np.hstack(list(logs)) + weights[:, 5:]
    merged = np.array([np.maximum(scores[0], scores[2]), scores[1], scores[3]])
    assert_allclose(evidence, (OWN + merged - merged.max(axis=0)).clip(0) - 0.5, atol=0.51)


@pytest.mark.parametrize("rounds", [0, 1, 4])
def test_votes_are_those_of_eight_neighbours(rounds):
    evidence = rng.integers(OWN + 1, size=(3, 20, 90), dtype=np.uint8)
    limits = np.pad(rng.choice([0, 9, 16, 16], (18, 88)), 1).astype(np.uint8)
    totals, ring = evidence.astype(int), 1 - np.pad([[1]], 1)[None]
    for _ in range(rounds):
        support = np.minimum((SURE + totals - totals.max(axis=0)).clip(0) // 2, limits)
        totals = evidence + correlate(support, ring, mode="constant")
    room = np.empty((3, 1800), np.uint8)
    vote(evidence.reshape(3, -1), limits.ravel(), 90, rounds, room.copy(), *room)
    assert_array_equal(room[2].reshape(20, 90)[1:-1, 1:-1], totals.argmax(axis=0)[1:-1, 1:-1])
