"""Drawing the borders between labels on an image."""

import numpy as np
from numpy import ndarray

from glscluster.palette.palette import LUMA

SIDE_FOR_A_PIXEL = 1600  # Lines thicken with the image, so that they show when it fits a screen.
DARK = 0.15
LEAST_LIGHT = 170


def outlined(rgba: ndarray, values: ndarray, colours: ndarray) -> ndarray:
    """A copy of the uint8 image with a double line along each border, which shows on any ground.

    `colours` has a row for each label. The darker of two labels is lined with a bright tint of its
    colour, and the lighter with a dark shade. Values with no row are excluded, and get no line.
    """
    k = len(colours)
    (height, width) = values.shape
    bright, dark = _inks(colours[:, :3].astype(float))
    ranks = (colours[:, :3] @ LUMA).argsort(kind="stable").argsort()
    drawn = np.array(rgba, order="C")
    flat = values.ravel()
    pixels = drawn.view(np.uint32).ravel()
    thickness = max(1, round(max(height, width) / SIDE_FOR_A_PIXEL))
    for step in (width, 1):
        (before,) = (flat[:-step] != flat[step:]).nonzero()
        before = before if step == width else before[(before + 1) % width > 0]
        before = before[np.maximum(flat[before], flat[before + step]) < k]
        is_darker = ranks[flat[before]] < ranks[flat[before + step]]
        for places, away, is_bright in (
            (before, -step, is_darker),
            (before + step, step, ~is_darker),
        ):
            own = flat[places]
            ink = np.where(is_bright, bright[own], dark[own])
            pixels[places] = ink
            for depth in range(1, thickness):
                deeper = places + depth * away
                fits = (deeper >= 0) & (deeper < len(flat))
                fits &= step == width or deeper // width == places // width
                fits &= flat.take(deeper, mode="clip") == own
                pixels[deeper[fits]] = ink[fits]
    return drawn


def _inks(colours: ndarray) -> tuple[ndarray, ...]:
    """The bright and the dark one of each colour, as opaque pixels."""
    vivid = 255 * ((colours + 1) / (colours + 1).max(axis=1, keepdims=True)) ** 3
    luma = (vivid @ LUMA / LUMA.sum())[:, None]
    bright = vivid + (255 - vivid) * (LEAST_LIGHT - luma).clip(0) / (255 - luma).clip(1)
    inks = (np.insert(np.rint(ink), 3, 255, axis=1) for ink in (bright, DARK * vivid))
    return tuple(np.ascontiguousarray(ink, np.uint8).view(np.uint32).ravel() for ink in inks)
