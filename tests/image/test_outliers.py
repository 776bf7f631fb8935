"""A few samples far outside the rest decide nothing."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import glscluster
from tests.samples import photo, stripes

CAT = photo("cat.png", 2)
DEEP, FLOATS = CAT.astype(np.uint16) * 16, CAT / 255
GREY = DEEP[..., 1]
ONE, BLOCK = np.s_[10, 10], np.s_[5:12, 5:12]
SCATTERED = np.s_[5::20, 5::30]  # 64 pixels, which is more than a handful.


def with_samples(pixels, place, value):
    changed = pixels.copy()
    changed[place] = value
    return changed


CASES = {
    "hot pixel": (DEEP, ONE, 65535),
    "hot in one band": (DEEP, (10, 10, 1), 65535),
    "hot but not saturated": (DEEP, ONE, 20_000),
    "hot in grey": (GREY, ONE, 65535),
    "hot in a tiny image": (DEEP[::8, ::8], ONE, 65535),
    "hot in one of six bands": (np.dstack([DEEP, 4000 - DEEP // 2]), (10, 10, 4), 65535),
    "many hot": (DEEP, SCATTERED, 65535),
    "dead pixel": (GREY + 30_000, ONE, 0),
    "white in a dark picture": (CAT // 6, ONE, 255),
    "no-data": (FLOATS, ONE, -9999),
    "no-data in a block": (FLOATS, BLOCK, -9999),
    "no-data in integers": (GREY.astype(np.int16), BLOCK, -32768),
    "no-data in 0-255": (CAT.astype(np.float32), ONE, -9999),
    "no-data in other units": (CAT * 100.0, ONE, -9999),
    "far over white": (FLOATS, ONE, 100),
    "over white": (FLOATS, ONE, 1.3),
    "just over white": (FLOATS, ONE, 1.02),
}


@pytest.mark.parametrize("k", ["auto", 3])
@pytest.mark.parametrize("case", CASES)
def test_the_result_is_that_of_the_clean_image(case, k):
    pixels, place, value = CASES[case]
    clean = glscluster.cluster(pixels, k)
    result = glscluster.cluster(with_samples(pixels, place, value), k)
    assert (result.k, result.palette.scale) == (clean.k, clean.palette.scale)
    assert_allclose(result.centers, clean.centers, atol=0.01 * np.ptp(pixels))


def test_a_stray_gets_its_nearest_label_and_counts_in_the_measures():
    pixels = with_samples(FLOATS, ONE, 100)
    result = glscluster.cluster(pixels, 3)
    assert (result.labels[ONE], result.counts.sum()) == (2, result.labels.size)
    errors = (255 * (pixels - result.centers[result.labels])) ** 2
    assert result.metrics["mse"] == pytest.approx(errors.sum(axis=2).mean(), rel=1e-4)


def test_a_stray_moves_no_shared_palette():
    clean = glscluster.fit_palette([DEEP, DEEP[::2]], 3)
    palette = glscluster.fit_palette([with_samples(DEEP, ONE, 65535), DEEP[::2]], 3)
    assert (palette.scale, palette.hex) == (clean.scale, clean.hex)


def test_a_small_spot_is_no_stray():
    noise = np.random.default_rng(0).poisson(200, (100, 100)).astype(np.uint16)
    result = glscluster.cluster(with_samples(noise, np.s_[5:9, 5:9], 3000), 2)
    assert result.counts.tolist() == [9984, 16]


def test_a_stray_takes_a_centre_that_nothing_else_needs():
    pixels = with_samples(stripes(400, 3000, dtype=np.uint16, width=50), ONE, 65535)
    assert glscluster.cluster(pixels, 2).centers[:, 0].tolist() == [400, 3000]
    assert glscluster.cluster(pixels, 3).metrics["mse"] == 0
