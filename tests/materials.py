"""Noisy scenes of known materials and objects."""

import numpy as np
from scipy import ndimage
from scipy.optimize import linear_sum_assignment


def objects_scene(seed, side=256):
    """Pixels and their true classes: discs of each material on class 0, and lines 3 pixels wide.

    The noise puts about a tenth of the pixels nearer to another. Every fourth scene is grey.
    """
    rng = np.random.default_rng(seed)
    k = int(rng.integers(2, 6))
    while True:
        colours = rng.uniform(40, 215, (k, 1 if seed % 4 == 3 else 3)) * np.ones(3)
        gaps = np.linalg.norm(colours[:, None] - colours, axis=2) + np.diag([np.inf] * k)
        if gaps.min() > 55:
            break
    truth, (y, x) = np.zeros((side, side), np.uint8), np.indices((side, side))
    for top in range(16, side - 40, 26):
        for left in range(16, side - 12, 26):
            truth[np.hypot(y - top, x - left) <= rng.uniform(4, 9)] = rng.integers(1, k)
    truth[-26:-23, 10:-10], truth[-14:-11, 10:-10] = 1, k - 1
    noise = rng.normal(0, gaps.min() / rng.uniform(2.6, 4.5), (side, side, 3))
    return (colours[truth] + noise).round().clip(0, 255).astype(np.uint8), truth


def matched(labels, truth):
    """The labels, renumbered to agree with the truth as far as they can."""
    k = max(labels.max(), truth.max()) + 1
    table = np.bincount(labels.ravel().astype(int) * k + truth.ravel(), minlength=k * k)
    return linear_sum_assignment(-table.reshape(k, k))[1][labels]


def count_objects(labels):
    pieces = (ndimage.label(labels == n, np.ones((3, 3)))[1] for n in range(1, labels.max() + 1))
    return sum(pieces)


def best_majority_error(labels, truth):
    def filtered(size):
        votes = [ndimage.uniform_filter(1.0 * (labels == n), size) for n in np.unique(labels)]
        return np.argmax(votes, axis=0)

    return min((matched(filtered(size), truth) != truth).mean() for size in (3, 5, 7))


def lit(pixels, light):
    return np.rint(pixels * light).clip(0, 255).astype(np.uint8)


def half_shaded(pixels):
    return lit(pixels, np.where(np.arange(pixels.shape[1]) < pixels.shape[1] / 2, 0.5, 1)[:, None])


def vignetted(pixels):
    y, x = np.meshgrid(*(np.linspace(-1, 1, side) for side in pixels.shape[:2]), indexing="ij")
    return lit(pixels, (1 - 0.3 * (x * x + y * y))[..., None])


def as_bytes(values):
    return np.rint(values).clip(0, 255).astype(np.uint8)


def blobs(rng, cover, size=6, shape=(160, 160)):
    """A mask of smooth patches that has this share of the pixels."""
    field = ndimage.gaussian_filter(rng.normal(size=shape), size)
    return field.ravel().argsort().argsort().reshape(shape) < cover * field.size


def painted(rng, truth, colours, blur=0.8, noise=4):
    """Floats: each class of `truth` in its grey or colour, out of focus and noisy."""
    flat = np.array(colours, float)[truth.astype(int)]
    return ndimage.gaussian_filter(flat, blur, axes=(0, 1)) + rng.normal(0, noise, flat.shape)


def discs(radius, pitch=40, shape=(160, 160)):
    y, x = np.indices(shape) % pitch - pitch / 2
    return np.hypot(y, x) < radius
