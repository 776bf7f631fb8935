"""Masks of shapes whose number is known."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont


def discs(shape, places, radius, hole=0.0):
    """Return a mask with a disc, or a ring, at each (y, x)."""
    y, x = np.ogrid[: shape[0], : shape[1]]
    mask = np.zeros(shape, bool)
    for row, column in places:
        distance = np.hypot(y - row, x - column)
        mask |= (distance <= radius) & (distance >= hole * radius)
    return mask


def lattice(shape, step, seed=0):
    """Return places `step` apart, each a little off the grid of pixels."""
    rng = np.random.default_rng(seed)
    rows, columns = (np.arange(step / 2, side - step / 2 + 1, step) for side in shape)
    return np.array([(y, x) for y in rows for x in columns]) + rng.random((1, 2))


def clumps(shape, radius, size=2, apart=1.7, hole=0.0, seed=0):
    """Return a mask of clumps of `size` discs, whose middles are radii `apart`, and their count."""
    rng = np.random.default_rng(seed)
    reach = apart * radius / (2 * np.sin(np.pi / size)) if size > 1 else 0
    places = []
    for middle in lattice(shape, 2 * (reach + radius) + 6, seed):
        angles = rng.random() * np.pi + np.arange(size) * 2 * np.pi / size
        places += list(middle + reach * np.column_stack([np.sin(angles), np.cos(angles)]))
    return discs(shape, places, radius, hole), len(places)


def rods(shape, length, width, seed=0):
    """Return a mask of rods at all angles, and their count."""
    rng = np.random.default_rng(seed)
    y, x = np.ogrid[: shape[0], : shape[1]]
    mask = np.zeros(shape, bool)
    places = lattice(shape, length + 6, seed)
    for row, column in places:
        angle = rng.random() * np.pi
        along = (x - column) * np.cos(angle) + (y - row) * np.sin(angle)
        across = (y - row) * np.cos(angle) - (x - column) * np.sin(angle)
        mask |= np.hypot((abs(along) - (length - width) / 2).clip(0), across) <= width / 2
    return mask, len(places)


def letters(size=40, stroke=0):
    """Return a mask of text in which no two letters touch."""
    picture = Image.new("L", (14 * size, 6 * size))
    text = "T h e q u c k b r o w n\nf x m p s v l a z y d g\nA B E G H K M R S W 8"
    font = ImageFont.load_default(size)
    ImageDraw.Draw(picture).text((9, 9), text, 255, font, spacing=size // 2, stroke_width=stroke)
    return np.array(picture) > 127


def photographed(mask, seed=0):
    """Return a noisy colour image in which the mask is light on dark."""
    noise = np.random.default_rng(seed).normal(0, 3, (*mask.shape, 3))
    return (np.where(mask[..., None], (90, 200, 120), (40, 30, 50)) + noise).astype(np.uint8)
