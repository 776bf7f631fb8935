"""Scenes that need marks, and marks for them."""

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

PAINTS = np.array([(0, 0, 255), (0, 255, 0), (255, 0, 0), (255, 255, 0)], np.uint8)


def mosaic(seed=0, side=512):
    """Four textures of one mean grey and one contrast, and each pixel's texture."""
    rng = np.random.default_rng(seed)
    y, x = np.indices((side, side))
    noises = rng.normal(size=(4, side, side))
    angle, pitch = rng.uniform(0, np.pi), rng.uniform(0.4, 1.2)
    textures = [noises[0], ndimage.gaussian_filter(noises[1], rng.uniform(1.2, 3))]
    for turn, noise in zip((angle, angle + np.pi / 2), noises[2:], strict=True):
        textures.append(np.sin(pitch * (x * np.cos(turn) + y * np.sin(turn))) + 0.3 * noise)
    truth = 2 * (2 * y // side) + 2 * x // side
    greys = np.choose(truth, [(each - each.mean()) / each.std() for each in textures])
    return (128 + 25 * greys).clip(0, 255).astype(np.uint8), truth


def discs(seed=0, side=192):
    """Rough discs and smooth ones of one colour on a plain ground, and each pixel's class."""
    rng = np.random.default_rng(seed)
    y, x = np.indices((side, side))
    truth = np.zeros((side, side), np.uint8)
    for row, column in np.ndindex(side // 64, side // 64):
        middle = 64 * np.array([row, column]) + 32 + rng.integers(-5, 6, 2)
        truth[np.hypot(y - middle[0], x - middle[1]) < 20] = 1 + (row + column + seed) % 2
    colours = np.array([(200, 195, 180), (120, 90, 140), (120, 90, 140)])[truth]
    noise = rng.normal(size=truth.shape) * np.array([3, 3, 20])[truth]
    return (colours + noise[..., None]).clip(0, 255).astype(np.uint8), truth


def strokes_on(truth, count=4, seed=0, length=30):
    """A label image with so many strokes in each class of `truth`, whose class n is n + 1."""
    rng = np.random.default_rng(seed)
    marks = np.zeros(truth.shape, np.uint8)
    for label in np.unique(truth):
        inside = ndimage.binary_erosion(truth == label, iterations=2, border_value=1)
        for middle in rng.choice(np.argwhere(inside), count)[:, ::-1]:
            angle = rng.uniform(0, np.pi)
            reach = length / 2 * np.array([np.cos(angle), np.sin(angle)])
            line = Image.new("1", truth.shape[::-1])
            ImageDraw.Draw(line).line([*(middle - reach), *(middle + reach)], 1, 3)
            marks[inside & line] = label + 1
    return marks


def as_layer(marks, softness=0.0, opacity=1.0):
    """A label image as RGBA paint. A soft brush fades outwards from each stroke."""
    distances, nearest = ndimage.distance_transform_edt(marks == 0, return_indices=True)
    alpha = np.exp(-0.5 * (distances / softness) ** 2) if softness else marks > 0
    paint = PAINTS[marks[*nearest] - 1]
    return np.dstack([paint, np.rint(255 * opacity * alpha).astype(np.uint8)])


def flattened(pixels, layer):
    """A copy of some RGB `pixels` with a `layer` painted on."""
    both = Image.alpha_composite(Image.fromarray(pixels).convert("RGBA"), Image.fromarray(layer))
    return np.asarray(both.convert("RGB"))
