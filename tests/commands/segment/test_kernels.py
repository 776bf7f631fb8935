"""The kernels behind `segment`, against slow twins and SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import coo_array
from scipy.sparse.csgraph import dijkstra

from glscluster.commands.segment import kernels
from glscluster.commands.segment.kernels import (
    AREA,
    LENGTH,
    PERIMETER,
    Graph,
    convolve,
    enlarge,
    find_borders,
    grow_superpixels,
    sum_cells,
    sum_regions,
)
from glscluster.commands.segment.merges import Merges
from glscluster.core.counting import count

rng = np.random.default_rng(0)
HEIGHT, WIDTH, SEEDS = 14, 17, 25


def test_convolve():
    values, taps, out = rng.random(100, "f4"), rng.random(3, "f4"), np.empty(86, "f4")
    convolve(values, 7, taps, out)
    assert_allclose(out, np.correlate(values, np.kron(taps, [1] + [0] * 6)[:15]), rtol=1e-5)


@pytest.fixture(scope="module")
def grown():
    labels = np.pad(np.full((HEIGHT - 2, WIDTH - 2), -1, np.int32), 1, constant_values=-2).ravel()
    steps = rng.integers(1, 256, (2, len(labels))).astype(np.uint8)
    seeds = rng.choice(np.flatnonzero(labels == -1), SEEDS, replace=False)
    grow_superpixels(steps, WIDTH, seeds, labels, np.empty(256, "i4"), np.empty((999, 3), "i4"))
    return labels, steps, seeds


def pixel_pairs(labels):
    for direction, offset in enumerate((1, WIDTH)):
        for pixel in range(len(labels) - WIDTH):
            if min(labels[pixel], labels[pixel + offset]) >= 0:
                yield direction, pixel, pixel + offset


def test_each_pixel_goes_to_a_nearest_seed(grown):
    labels, steps, seeds = grown
    direction, one, other = np.transpose(list(pixel_pairs(labels)))
    graph = coo_array(
        (steps[direction, one], (one.astype("i4"), other.astype("i4"))), [len(labels)] * 2
    )
    distances = dijkstra(graph, directed=False, indices=seeds)[:, labels >= 0]
    assert_array_equal(
        np.take_along_axis(distances, labels[None, labels >= 0], 0)[0], distances.min(0)
    )


@pytest.fixture(scope="module")
def graph(grown):
    labels, size = grown[0], HEIGHT * WIDTH
    bins = np.array([rng.integers(32, size=size), rng.integers(32, 48, size)], np.uint8)
    planes, regions = rng.random((7, size), "f4"), np.zeros((SEEDS, kernels.REGION_SUMS), "f4")
    planes[0], planes[6] = 1, 4
    sum_regions(labels, bins, planes, regions)
    for label, sums in enumerate(regions):
        assert_array_equal(
            sums[:AREA], np.bincount(bins[:, labels == label].ravel(), minlength=AREA)
        )
        assert_allclose(sums[AREA:], planes[:, labels == label].sum(axis=1), rtol=1e-5)

    cues = rng.random((2, kernels.BORDER_SUMS, size), "f4")
    ends, sums = np.empty((99, 2), "i4"), np.zeros((99, kernels.BORDER_SUMS), "f4")
    count = find_borders(
        labels, WIDTH, cues, np.full(SEEDS, -1, "i4"), ends, np.empty(99, "i4"), sums
    )
    expected = {}
    for direction, one, other in pixel_pairs(labels):
        if labels[one] != labels[other]:
            key = tuple(sorted(labels[[one, other]]))
            expected[key] = expected.get(key, 0) + cues[direction, :, one]
    assert_allclose(sums[:count], [expected.pop(tuple(pair)) for pair in ends[:count]], rtol=1e-5)
    assert not expected
    return Graph(regions, ends[:count], sums[:count])


def test_neighbours_and_contrasts(graph):
    sums, touching = graph.regions.copy(), np.eye(SEEDS)
    touching[*graph.ends.T] = touching[*graph.ends.T[::-1]] = 1
    kernels.add_neighbours(graph.regions, graph.ends, sums)
    assert_allclose(sums[:, : AREA + 1], touching @ graph.regions[:, : AREA + 1])
    own = Graph(*map(np.copy, graph))
    kernels.measure_contrasts(own, sums, 0, 32, kernels.CONTRAST)
    p, q = (sums[:, :32] / sums[:, [AREA]])[graph.ends.T]
    expected = ((p - q) ** 2 / (p + q + 1e-9)).sum(axis=1) * graph.borders[:, LENGTH]
    assert_allclose(own.borders[:, kernels.CONTRAST], expected, rtol=1e-4)


def test_merging_is_greedy_and_meetings_are_when_two_become_one(graph):
    """The twin sums every region and border afresh at each step, and costs them all."""
    weights = rng.normal(size=(2, kernels.CUE_COUNT)).astype("f4")
    merges, owners, highest = Merges.of(graph, weights), np.arange(SEEDS), -np.inf
    met = np.full(len(graph.ends), np.nan)
    for step in range(SEEDS - 1):
        pairs = np.sort(owners[graph.ends], axis=1)
        inner = pairs[:, 0] == pairs[:, 1]
        regions = (owners == np.arange(SEEDS)[:, None]) @ graph.regions
        regions[:, PERIMETER] -= 2 * np.bincount(
            pairs[inner, 0], graph.borders[inner, LENGTH], SEEDS
        )
        costs = {}
        for pair in set(map(tuple, pairs[~inner].tolist())):
            sums = graph.borders[(pairs == pair).all(axis=1)].sum(axis=0, keepdims=True)
            two = Graph(regions[list(pair)], np.array([[0, 1]], "i4"), sums)
            costs[pair] = Merges.of(two, weights).costs[0]
        kept, gone = min(costs, key=costs.get)
        owners[owners == gone], highest = kept, max(highest, costs[kept, gone])
        met[(pairs == (kept, gone)).all(axis=1)] = highest
        assert_array_equal(merges.cut(SEEDS - 1 - step), np.unique(owners, return_inverse=True)[1])
    assert_allclose(merges.meeting_costs(graph.ends), met, atol=1e-3)


def test_enlarging_finds_a_straight_edge_exactly():
    y, x = np.indices((40, 50))
    truth = (2 * y + x > 61).astype(np.uint16)
    middles = np.arange(0, 40, 13), np.arange(0, 50, 7)
    cells, rows = truth[np.ix_(*middles)], (100.0 * truth).reshape(-1, 1)
    labels = np.empty_like(truth)
    enlarge(
        (rows, np.empty(0, "u4"), ()),
        100.0 * cells[..., None],
        cells,
        middles,
        0,
        4,
        np.empty(8, int),
        labels,
    )
    assert_array_equal(labels, truth)


@pytest.mark.parametrize("width", [3, 5])
def test_areas_sum_their_included_pixels(width):
    rng = np.random.default_rng(0)
    pixels = rng.normal(100, 30, (12, 15, width))
    included = rng.random((12, 15)) < 0.8
    counted = count(pixels.reshape(-1, width), included.ravel())
    sums = np.zeros((4, 5, width + 1))
    starts = np.arange(12).reshape(4, 3) * 15
    sum_cells(counted.kernel_arguments(), starts, np.arange(15).reshape(5, 3), sums)
    offsets = pixels - counted.points.rows[0]
    terms = np.dstack([offsets, np.ones((12, 15))]) * included[..., None]
    assert np.allclose(sums, terms.reshape(4, 3, 5, 3, -1).sum(axis=(1, 3)))
