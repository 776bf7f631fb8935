"""The pyramid and the scorer against plain NumPy and SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import ndimage

from glscluster.commands.classify.marks.classifier import Channels, Classifier
from glscluster.commands.classify.marks.kernels import measure_texture
from glscluster.commands.classify.marks.labelling import Scorer
from glscluster.commands.classify.marks.pyramid import REACH, Pyramid, halved, plane_names
from glscluster.image.windows import Window


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


def pyramid_of(channels, included=None):
    return Pyramid(channels.copy(), included, np.zeros(len(channels)), np.ones(len(channels)))


def test_halving_is_a_binomial_blur():
    planes = noise(2, 12, 70)
    taps = np.array([1, 3, 3, 1]) / 8
    blurred = ndimage.correlate(
        planes, np.outer(taps, taps)[None], mode="nearest", origin=(0, -1, -1)
    )
    assert_allclose(halved(planes), blurred[:, ::2, ::2], atol=1e-6)


def test_texture_is_of_the_gradient_and_the_laplacian():
    plane = noise(9, 40)
    texture = np.empty((4, *plane.shape), np.float32)
    measure_texture(plane, texture)
    down, across = 2 * np.array(np.gradient(plane))
    length, angle = np.hypot(down, across), 2 * np.arctan2(down, across)
    wanted = [length, abs(ndimage.laplace(plane)), length * np.cos(angle), length * np.sin(angle)]
    assert_allclose(texture[:, 1:-1, 1:-1], np.array(wanted)[:, 1:-1, 1:-1], atol=1e-5)


def test_the_extremes_are_those_of_the_cells_around():
    channels = noise(1, 128, 128)
    means = halved(halved(channels))[0].reshape(16, 2, 16, 2)
    (_, found), *_ = pyramid_of(channels).stacks[5:]
    assert_allclose(found[0], ndimage.maximum_filter(means.max(axis=(1, 3)), 3))
    assert_allclose(found[1], ndimage.minimum_filter(means.min(axis=(1, 3)), 3))


@pytest.mark.parametrize("with_holes", [False, True])
def test_nothing_past_the_reach_changes_a_plane(with_holes):
    channels = noise(1, 320, 320)
    included = noise(40, 40).repeat(8, axis=0).repeat(8, axis=1) > 1 if with_holes else None
    for place in range(144, 176, 3):
        changed = channels + 1000
        near = slice(place - REACH + 4, place + REACH - 3)  # Scores are interpolated too.
        changed[:, near, near] = channels[:, near, near]
        at = np.array([place])
        found, wanted = (pyramid_of(each, included).at(at, at) for each in (changed, channels))
        assert_allclose(found, wanted, atol=1e-5)


@pytest.mark.parametrize("count", [1, 3, 5])
def test_the_evidence_is_that_of_the_classifier(count):
    channels = noise(count, 64, 128)
    pyramid = pyramid_of(channels)
    embedding = noise(5, len(plane_names(count)) + 1) / 10
    classifier = Classifier(
        Channels(*[None] * 3), embedding, noise(7, 5), noise(3, 13), noise(3, count)
    )
    found = Scorer(classifier, 10, 100).evidence(pyramid, Window(slice(9, 50), slice(64, 128)))

    rows, columns = np.mgrid[0.5:64:2, 0.5:128:2]
    planes = pyramid.at(rows.ravel(), columns.ravel())
    coarse = classifier.scores(planes) - planes[:, :count] @ classifier.sharpening.T
    scores = ndimage.zoom(
        coarse.T.reshape(3, 32, 64), (1, 2, 2), order=1, grid_mode=True, mode="nearest"
    )
    scores = (scores + np.tensordot(classifier.sharpening, channels, 1))[:, 9:50, 64:]
    wanted = (100 + 10 * (scores - scores.max(axis=0))).clip(0)
    assert wanted.std() > 5
    assert_allclose(found.reshape(wanted.shape), wanted - 0.5, atol=0.51)


def test_the_rim_of_excluded_pixels_is_no_edge():
    even = np.full((1, 128, 128), 3, np.float32)
    included = np.ones((128, 128), bool)
    included[40:50] = False
    places = np.arange(128)
    found = pyramid_of(even * included, included).at(places, places)
    assert_allclose(found, pyramid_of(even).at(places, places), atol=0.02)
