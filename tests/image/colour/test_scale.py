import numpy as np
import pytest
import tifffile
from imagecodecs import cms_profile
from numpy.testing import assert_allclose, assert_array_equal

import glscluster
from tests.samples import photo, stripes

CAT = photo("cat.png")


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize(
    "pixels", [CAT, 200 + CAT // 5, CAT // 20, CAT[..., 0]], ids=["plain", "pale", "dark", "grey"]
)
def test_floats_from_0_to_255_are_as_their_bytes(pixels, dtype):
    expected, result = glscluster.cluster(pixels), glscluster.cluster(pixels.astype(dtype))
    assert_array_equal(result.picture, expected.picture)
    assert (result.metrics, result.notices) == (pytest.approx(expected.metrics), [])


@pytest.mark.parametrize(
    "pixels, view",
    [
        (CAT / 255, (0, 1)),
        (CAT / 200 - 0.05, (0, 1)),
        (200 + CAT / 5, (0, 255)),
        (CAT * 1.3 - 20, (0, 255)),
        (CAT.astype(np.uint16) * 257, (0, 65535)),
    ],
)
def test_the_usual_scales_are_not_stretched(pixels, view):
    result = glscluster.cluster(pixels, 3)
    assert (result.palette.scale.view, result.notices) == (view, [])


@pytest.mark.parametrize(
    "pixels, black, white",
    [
        (stripes(100, 4000, dtype=np.uint16), 0, 4095),
        (stripes(30_000, 30_100, dtype=np.uint16), 30_000, 30_100),
        (stripes(-40, 900, dtype=np.int16), -40, 900),
        (stripes(270.5, 900, dtype=float), 270.5, 900),
        (stripes((900, 800, 700), (2000, 1800, 1500), dtype=float), 0, 2000),
    ],
)
def test_a_stretch_is_stated(pixels, black, white):
    (notice,) = glscluster.cluster(pixels, 2).notices
    assert f"{black} as black and {white} as white" in notice


@pytest.mark.parametrize("highlight", [1.02, 5.0, -0.01])
def test_a_highlight_does_not_drop_the_profile(tmp_path, highlight):
    linear = stripes((0.02, 0.05, 0.3), (0.5, 0.05, 0.02), (0.8, 0.7, 0.2), dtype="f4", width=40)
    linear[0, 0, 0] = highlight
    profile = cms_profile(
        "rgb",
        whitepoint=(0.3127, 0.329, 1),
        primaries=(0.64, 0.33, 1, 0.3, 0.6, 1, 0.15, 0.06, 1),
        gamma=1,
    )
    tifffile.imwrite(tmp_path / "a.tif", linear, photometric="rgb", iccprofile=profile)
    shown = glscluster.cluster(tmp_path / "a.tif", 3).palette.shown
    assert_allclose(shown, [(39, 63, 149), (188, 63, 39), (231, 218, 124)], atol=1)
