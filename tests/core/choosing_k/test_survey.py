import numpy as np
import pytest
from numpy.testing import assert_allclose

from glscluster.core.choosing_k.kernels import ACROSS, DOWN, measure_drift, probe_sites
from glscluster.core.counting import count
from glscluster.core.kernels.blocks import axes_for
from tests import naive
from tests.clouds import blobs

pytestmark = pytest.mark.parametrize("width", [3, 5])
SHAPE = 12, 15
INCLUDED = np.random.default_rng(0).random(SHAPE) < 0.8


def image_of(width):
    """Its pixels, and the same as the kernels take them."""
    rows = blobs(width, INCLUDED.size)
    counted = count(rows, INCLUDED.ravel())
    pixels = rows.reshape(*SHAPE, width).astype(float)
    return pixels, counted.kernel_arguments()


@pytest.mark.parametrize("reach", [1, 2])
def test_the_depth_contrast_and_roughness_of_sites(width, reach):
    pixels, given = image_of(width)
    values = np.empty((*SHAPE, width))
    found = np.empty((3, *SHAPE))
    probe_sites(*given, SHAPE, tuple(map(np.arange, SHAPE)), reach, values, found)
    assert_allclose(values, np.where(INCLUDED[..., None], pixels, np.nan))
    steps = reach * np.column_stack([DOWN, ACROSS])
    expected = [naive.site_measures(pixels, INCLUDED, *at, steps) for at in np.argwhere(INCLUDED)]
    assert_allclose(np.sqrt(found[:, INCLUDED].T), expected, atol=1e-6)


@pytest.mark.parametrize("lag", [1, 4])
def test_drift_is_from_the_second_nearest_of_four(width, lag):
    values = np.where(INCLUDED[..., None], image_of(width)[0], np.nan)
    drifts = np.empty(SHAPE)
    measure_drift(values, axes_for(width), lag, drifts)
    padded = np.pad(values, ((lag, lag), (lag, lag), (0, 0)), constant_values=np.nan)
    others = [np.roll(padded, step, axis) for step in (lag, -lag) for axis in (0, 1)]
    squares = np.square(np.array(others) - padded).sum(axis=3)[:, lag:-lag, lag:-lag]
    assert_allclose(drifts, np.sort(np.nan_to_num(squares, nan=np.inf), axis=0)[1])
