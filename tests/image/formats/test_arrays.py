import numpy as np
import pytest
from numpy.testing import assert_array_equal

from glscluster.errors import InputError
from tests.image.making import PIXELS, included, read, samples
from tests.samples import stripes


def test_arithmetic_types_say_nothing_of_depth():
    for source in (PIXELS.tolist(), PIXELS.astype(np.int16), PIXELS.astype(np.uint32)):
        assert read(source).scale.depth == "8-bit"
        assert_array_equal(samples(source), PIXELS)
    large = stripes(-5, 2**40 + 1, dtype=np.int64)
    assert_array_equal(samples(large)[..., 0], large)
    assert samples(stripes(False, True, dtype=bool))[0, ::10, 0].tolist() == [0, 255]


def test_a_masked_sample_excludes_its_pixel_if_its_band_is_in_use():
    array = np.ma.masked_equal(stripes((1, 2, 3), (4, -9999, 6), dtype=int), -9999)
    assert included(array)[0, ::10].tolist() == [True, False]
    assert read(array).scale.depth == "8-bit"
    assert included(array, bands=[1, 3]).all()


def test_more_than_four_channels_are_bands():
    array = stripes(range(6), range(10, 16))
    assert read(array).layout.bands == (1, 2, 3, 4, 5, 6)
    assert_array_equal(samples(array), array)


def test_with_bands_no_channel_is_alpha():
    array = stripes((9, 8, 7, 0), (1, 2, 3, 255))
    assert not included(array).all()
    assert included(array, bands=[1, 2, 3]).all()
    assert_array_equal(samples(array, bands="all"), array)


@pytest.mark.parametrize("shape", [(3, 40, 50), (1, 8, 8), (6, 50, 40), (200, 64, 64)])
def test_channels_first_are_refused_unless_bands_are_named(shape):
    with pytest.raises(InputError, match="channels first"):
        read(np.ones(shape))
    assert read(np.ones(shape), bands="all").shape == shape[:2]


@pytest.mark.parametrize("shape", [(64, 64, 200), (20, 30, 6), (3, 40, 3), (60, 50, 103)])
def test_channels_last_are_taken(shape):
    assert read(np.ones(shape)).shape == shape[:2]


@pytest.mark.parametrize(
    "source, words",
    [
        (np.zeros(5), "must be"),
        (np.zeros((2, 5, 5, 3)), "must be"),
        (np.zeros((0, 5)), "must be"),
        (np.zeros((500, 3)), "list of colours"),
        (np.zeros((5, 5), complex), "real numbers"),
        (None, "real numbers"),
        ([[1, 2], [3]], "rectangular"),
        (np.zeros((300, 2, 1025), np.uint8), "1,025 bands"),
    ],
)
def test_what_is_no_image(source, words):
    with pytest.raises(InputError, match=words):
        read(source)
