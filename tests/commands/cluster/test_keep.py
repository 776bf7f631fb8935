import numpy as np
import pytest
from numpy.testing import assert_array_equal

import glscluster
from glscluster.core.options import METHODS
from tests import naive
from tests.commands.cluster.test_alpha import SPACES, logo
from tests.samples import noisy, photo, save, stripes

KEEP, KEPT = "e63946,00ff00", np.array([[230, 57, 70], [0, 255, 0]])


def assert_kept(centres, unit=1):
    assert all(colour in np.asarray(centres).tolist() for colour in (KEPT * unit).tolist())


@pytest.mark.parametrize("space", SPACES)
@pytest.mark.parametrize("k", [2, 5, "auto"])
@pytest.mark.parametrize("unit", [np.uint8(1), np.uint16(257)])
@pytest.mark.parametrize("make", [photo, logo])
def test_kept_colours_are_exact(make, unit, k, space):
    result = glscluster.cluster(make() * unit, k=k, keep=KEEP, color_space=space, effort="fast")
    assert_kept(result.centers, unit)
    assert k in ("auto", result.k)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_fits_around_them(method):
    result = glscluster.cluster(logo()[::2, ::2], k=4, keep="00f", method=method, effort="fast")
    assert [0, 0, 255] in result.centers.tolist()
    assert result.metrics["psnr"] > 23


@pytest.mark.parametrize("k", [3, 6, 12])
def test_the_error_is_that_of_the_best_of_several_runs_of_lloyd(k):
    pixels, rng = photo(step=12), np.random.default_rng(0)
    rows, errors = pixels.reshape(-1, 3).astype(float), []
    for _ in range(5):
        centres = np.vstack([KEPT, rng.choice(rows, k - 2, replace=False)])
        for _ in range(40):
            labels = naive.squared_distances(rows, centres).argmin(axis=1)
            for free in set(labels) - {0, 1}:
                centres[free] = rows[labels == free].mean(axis=0)
        errors.append(naive.squared_distances(rows, centres).min(axis=1).mean())
    assert glscluster.cluster(pixels, k=k, keep=KEEP).metrics["mse"] <= 1.01 * min(errors)


@pytest.mark.parametrize("kept", [1, 2, 3])
def test_auto_spends_no_centre_on_a_colour_that_is_kept(kept):
    colours = [[230, 57, 70], [20, 40, 200], [240, 240, 200]]
    pixels = noisy(stripes(*colours, width=40, height=60))
    assert glscluster.cluster(pixels, keep=[bytes(each).hex() for each in colours[:kept]]).k == 3


def test_auto_adds_a_kept_colour_that_the_image_lacks():
    pixels = noisy(stripes([230, 57, 70], [20, 40, 200], width=40, height=60))
    assert glscluster.cluster(pixels, keep="0f0").k == 3
    assert glscluster.cluster(pixels, keep="0f0", max_k=2).k == 2


def test_an_absent_colour_has_no_pixels():
    result = glscluster.cluster(stripes([0, 0, 0], [255, 255, 255]), k=3, keep="f00")
    assert_array_equal(result.counts, [120, 0, 120])


def test_a_kept_colour_is_not_repeated_for_floats():
    pixels = (stripes(*KEPT) / 255).astype(np.float32)
    assert glscluster.cluster(pixels, k=4, keep=KEEP).palette.hex == ["#e63946", "#00ff00"]


def test_a_kept_opacity_is_exact():
    table = glscluster.cluster(logo(), k=4, keep="e63946fa").palette.rgba
    assert [230, 57, 70, 250] in table.tolist()


def test_a_shared_palette_keeps_them(ok):
    save("in/logo.png", logo())
    save("in/photo.png", photo())
    for summary in ok(f"cluster in -k 6 --shared-palette --keep {KEEP}"):
        assert_kept([cluster["center"] for cluster in summary["clusters"]])
