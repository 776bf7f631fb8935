import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import correlate1d

from glscluster.commands.quantize.dithering import MAX_ERROR, dithered
from glscluster.commands.quantize.kernels import measure_roughness


def plain_floyd_steinberg(pixels, centres, is_alone, amount):
    gaps = np.sort(((centres[:, None] - centres) ** 2).sum(axis=2))[:, 1:3].mean(axis=1) ** 0.5
    height, width, _ = pixels.shape
    errors = np.zeros((height + 1, width + 2, pixels.shape[2]))
    labels = ((pixels[:, :, None] - centres) ** 2).sum(axis=3).argmin(axis=2)
    for y in range(height):
        step = -1 if y % 2 else 1
        for x in (x for x in range(width)[::step] if not is_alone[y, x]):
            carried = errors[y, x + 1]
            cut = min(1, MAX_ERROR * gaps[labels[y, x]] / (np.linalg.norm(carried) + 1e-9))
            wanted = pixels[y, x] + amount * cut * carried
            labels[y, x] = ((wanted - centres) ** 2).sum(axis=1).argmin()
            for down, across, share in ((0, step, 7), (1, -step, 3), (1, 0, 5), (1, step, 1)):
                errors[y + down, x + 1 + across] += (wanted - centres[labels[y, x]]) * share / 16
    return labels


@pytest.mark.parametrize("width", [3, 6])
@pytest.mark.parametrize("amount", [0.5, 1.0])
def test_diffusion_equals_its_plain_twin(width, amount):
    rng = np.random.default_rng(width)
    pixels = rng.uniform(0, 255, (15, 17, width)).astype(np.float32)
    centres, is_alone = rng.uniform(0, 255, (7, width)), rng.random((15, 17)) < 0.1
    points, places = pixels.reshape(-1, width), np.arange(255, dtype=np.uint32).reshape(15, 17)
    own = ((points[:, None] - centres) ** 2).sum(axis=2).argmin(axis=1).astype(np.uint8)
    labels = dithered(places, points, own, is_alone.ravel(), centres, amount)
    assert_array_equal(labels, plain_floyd_steinberg(pixels, centres, is_alone, amount))


def test_roughness_is_the_second_difference_across_and_down():
    lightness = np.random.default_rng(0).uniform(0, 255, (9, 12)).astype(np.float32)
    measure_roughness(lightness, found := np.empty((7, 10), np.float32))
    expected = sum(np.abs(correlate1d(lightness, [1, -2, 1], axis)) for axis in (0, 1))
    assert_allclose(found, expected[1:-1, 1:-1], atol=1e-3)
