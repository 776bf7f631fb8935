"""Seeded points of any width, for the tests of the core."""

import numpy as np

from glscluster.core.cloud import Cloud
from glscluster.core.counting import count
from glscluster.core.points import Points

WIDTHS = (1, 3, 5, 40)  # Kernels compile once for three features, and once for all the rest.
CUBE = np.array([[0.0] * 3, [255.0] * 3])


def blobs(width, size=700, centres=6, seed=0, deviation=8):
    rng = np.random.default_rng(seed)
    middles = rng.uniform(0, 255, (centres, width))[rng.integers(centres, size=size)]
    return rng.normal(middles, deviation).astype(np.float32)


def weighted(width, size=700, **options):
    weights = np.random.default_rng(1).integers(1, 9, size).astype(float)
    return Points(blobs(width, size, **options), weights)


def cloud_of(width, size=700, **options):
    return Cloud.of(weighted(width, size, **options))


def colour_cloud(pixels):
    return Cloud.of(count(pixels.reshape(-1, 3)).points)
