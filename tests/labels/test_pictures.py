"""Outlines lie on the borders, and show on any ground."""

import io

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image
from skimage.segmentation import find_boundaries

from glscluster.labels import pictures
from glscluster.labels.pictures import outlined
from glscluster.labels.png import overlay_png
from glscluster.labels.records import Provenance, Record
from tests.labels.objects.test_pieces import speckled

COLOURS = np.array([[0, 0, 0], [0, 0, 255], [200, 190, 40], [255, 255, 255]], np.uint8)


def test_just_the_borders_are_drawn():
    values, clear = speckled((40, 50), 3, 0.02), np.zeros((40, 50, 4), np.uint8)
    assert_array_equal(outlined(clear, values, COLOURS)[..., 3] > 0, find_boundaries(values))
    assert not clear.any()
    assert not outlined(clear, np.where(values, 4, 0), COLOURS).any()


@pytest.mark.parametrize("pair", [(0, 1), (1, 2), (3, 2)])
@pytest.mark.parametrize("turn", [np.asarray, np.transpose])
def test_a_thick_line_is_light_beside_dark(monkeypatch, pair, turn):
    monkeypatch.setattr(pictures, "SIDE_FOR_A_PIXEL", 3)
    values = turn(np.tile(np.repeat(pair, [2, 7]), (9, 1)))
    drawn = Image.fromarray(outlined(np.full((9, 9, 4), 99, np.uint8), values, COLOURS))
    grey = turn(np.array(drawn.convert("L"), int))
    assert_array_equal(grey != 99, np.tile(np.arange(9) < 5, (9, 1)))
    assert abs(grey[0, 1] - grey[0, 2]) > 128


@pytest.mark.parametrize("least_alpha", [0, 255])
def test_an_overlay_is_stored_exactly(least_alpha):
    rgba = np.random.default_rng(0).integers(256, size=(7, 9, 4), dtype=np.uint8)
    rgba[..., 3] |= least_alpha
    stored = Image.open(io.BytesIO(overlay_png(rgba, Record(Provenance()))))
    assert_array_equal(stored.convert("RGBA"), rgba)
