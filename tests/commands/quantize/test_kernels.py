import numpy as np
import pytest
from imagecodecs import png_decode
from numpy.testing import assert_allclose, assert_array_equal

from glscluster.commands.quantize import dithering, packing
from glscluster.commands.quantize.colours import CountedPixels, ViewingSpace, codes_of
from glscluster.commands.quantize.kernels import chain_neighbours
from glscluster.core.counting import Counted
from glscluster.core.points import Points
from glscluster.image.colour.scale import Scale
from glscluster.image.colour.spaces import Space


def plain_floyd_steinberg(points, centres, is_alone, strengths):
    gaps = np.sort(((centres[:, None] - centres) ** 2).sum(axis=2))[:, 1:3].mean(axis=1) ** 0.5
    height, width, _ = points.shape
    errors = np.zeros((height + 1, width + 2, points.shape[2]))
    labels = ((points[:, :, None] - centres) ** 2).sum(axis=3).argmin(axis=2)
    shares = strengths(gaps[labels])
    for y in range(height):
        step = -1 if y % 2 else 1
        for x in (x for x in range(width)[::step] if not is_alone[y, x]):
            carried = errors[y, x + 1]
            cut = min(1, gaps[labels[y, x]] / (np.linalg.norm(carried) + 1e-9))
            wanted = points[y, x] + shares[y, x] * cut * carried
            labels[y, x] = ((wanted - centres) ** 2).sum(axis=1).argmin()
            for down, across, share in ((0, step, 7), (1, -step, 3), (1, 0, 5), (1, step, 1)):
                errors[y + down, x + 1 + across] += (wanted - centres[labels[y, x]]) * share / 16
    return labels


@pytest.mark.parametrize("has_alpha", [False, True])
@pytest.mark.parametrize("amount", [0.5, 1.0, None])
def test_diffusion_equals_its_plain_twin(has_alpha, amount):
    rng = np.random.default_rng(0)
    pixels = rng.integers(1, 256, (15, 17, 4), np.uint8)
    table = rng.integers(1, 256, (7, 4), np.uint8)
    if not has_alpha:
        pixels[..., 3] = table[:, 3] = 255
    is_alone = rng.random((15, 17)) < 0.1
    space = ViewingSpace("rgb", has_alpha=has_alpha)
    points = space.to_points(pixels.reshape(-1, 4)).reshape(15, 17, -1)

    def strengths(gaps):
        edged = np.pad(points[..., 0], 1, "edge")
        roughness = abs(np.diff(edged, 2, axis=0))[:, 1:-1] + abs(np.diff(edged, 2, axis=1))[1:-1]
        smooth = 1 / (1 + roughness / (dithering.HALVING_ROUGHNESS * gaps))
        adaptive = dithering.ROUGH_STRENGTH + (1 - dithering.ROUGH_STRENGTH) * smooth
        return adaptive if amount is None else np.full(gaps.shape, amount)

    alone = codes_of(pixels[is_alone])
    pair = (dithering.ROUGH_STRENGTH, 1.0) if amount is None else (amount, amount)
    ditherer = dithering.Ditherer(table, space, pair, alone, allows_far_dots=True)
    expected = plain_floyd_steinberg(points, space.to_points(table), is_alone, strengths)
    counted = CountedPixels(pixels)
    assert_array_equal(ditherer.labels(counted), expected)
    counted.counted = Counted(Points(pixels.reshape(-1, 4)))  # As if nearly all differed.
    assert_array_equal(ditherer.labels(counted), expected)


def test_a_translucent_distance_is_that_over_black_and_white():
    colours = np.random.default_rng(0).integers(1, 256, (50, 4), np.uint8)
    space = ViewingSpace("rgb", has_alpha=True)
    four = space.to_points(colours)
    six = Space("rgb", Scale(), has_alpha=True).inward(colours)
    assert_allclose(*(np.linalg.norm(np.diff(each, axis=0), axis=1) for each in (four, six)), 1e-4)
    assert_array_equal(space.to_colours(four), colours)


@pytest.mark.parametrize("filters", [(0,), (1,), (2,), (3,), (4,), packing.ANY_FILTER])
@pytest.mark.parametrize(("channels", "dtype"), [(1, "u1"), (2, "u1"), (3, "u2"), (4, "u1")])
def test_libpng_undoes_each_filter(filters, channels, dtype):
    rng = np.random.default_rng(channels)
    samples = rng.integers(0, np.iinfo(dtype).max, (9, 70, channels), dtype)
    trial = packing.Trial(0, packing.lossless_storage(samples), filters)
    assert_array_equal(np.atleast_3d(png_decode(packing.smallest_png([trial], {}))), samples)


def test_labels_that_touch_are_chained_in_order():
    order = np.random.default_rng(0).permutation(9)
    labels = np.tile(order.astype(np.uint8), (3, 1))
    chain = np.empty(19, np.int64)
    start = chain_neighbours(labels, np.zeros((9, 9), np.int32), np.zeros(9, np.int64), chain)
    assert chain[start : start + 9].tolist() in (order.tolist(), order[::-1].tolist())
