import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import correlate

from glscluster.commands.classify.kernels import OWN, SURE, kuwahara_means, score_classes, vote

rng = np.random.default_rng(0)


def test_kuwahara_means_weigh_each_square_by_its_variance():
    squares = rng.normal(size=(25, 4, 128)).astype("f4")
    precisions = rng.uniform(1, 2, 4).astype("f4")
    means = np.empty((4, 128), "f4")
    kuwahara_means(squares, precisions, means, np.empty((4, 64), "f4"))
    parts = sliding_window_view(squares.T.reshape(128, 4, 5, 5), (3, 3), (2, 3))
    parts = parts.reshape(128, 4, 9, 9)
    weights = (1e-3 + 9 * precisions @ parts.var(axis=3)) ** -4
    expected = np.einsum("np,nbp->bn", weights, parts.mean(axis=3)) / weights.sum(axis=1)
    assert_allclose(means, expected, atol=1e-4)


def test_evidence_is_each_merged_class_lead_below_the_best():
    logs, weights = rng.normal(size=(2, 5, 64)).astype("f4"), rng.normal(0, 20, (4, 6)).astype("f4")
    evidence = np.empty((3, 128), np.uint8)
    score_classes(
        logs, weights, np.array([0, 1, 0, 2]), OWN + 0.5, np.empty((4, 64), "f4"), evidence
    )
    scores = weights[:, :5] @ np.hstack(list(logs)) + weights[:, 5:]
    merged = np.array([np.maximum(scores[0], scores[2]), scores[1], scores[3]])
    assert_allclose(evidence, (OWN + merged - merged.max(axis=0)).clip(0), atol=0.51)


@pytest.mark.parametrize("rounds", [0, 1, 4])
def test_votes_are_those_of_eight_neighbours(rounds):
    evidence = rng.integers(OWN + 1, size=(3, 20, 90), dtype=np.uint8)
    limits = np.pad(rng.choice([0, 9, 16, 16], (18, 88)), 1).astype(np.uint8)
    totals, ring = evidence.astype(int), 1 - np.pad([[1]], 1)[None]
    for _ in range(rounds):
        support = np.minimum((SURE + totals - totals.max(axis=0)).clip(0) // 2, limits)
        totals = evidence + correlate(support, ring, mode="constant")
    room = np.empty((3, 1800), np.uint8)
    vote(evidence.reshape(3, -1), np.arange(3), limits.ravel(), 90, rounds, room.copy(), *room)
    assert_array_equal(room[2].reshape(20, 90)[1:-1, 1:-1], totals.argmax(axis=0)[1:-1, 1:-1])
