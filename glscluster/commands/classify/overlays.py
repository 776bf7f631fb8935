"""Drawing classes on their image, in colours that differ plainly from it, with a legend."""

import dataclasses
from collections.abc import Sequence

import numpy as np
import PIL.Image
from numpy import ndarray

from glscluster.commands.classify.model import Classes
from glscluster.palette.palette import Palette

# Trubetskoy's distinct colours. A class whose own colour is as vivid, such as a paint's, keeps it.
VIVID = ("0082c8", "f58230", "3cb44b", "ffe119", "e6194b", "46f0f0", "f032e6", "d2f53c", "911eb4")
MIN_SATURATION = 150  # Between a colour's strongest and weakest channels.
MIN_DISTANCE = 80
TINT = 0.4
MIN_LEGEND_WIDTH = 200


def in_overlay_colours(palette: Palette) -> Palette:
    """Return the palette with a vivid colour for each class. Past nine classes, they repeat."""
    own = palette.shown.astype(int)
    vivid = np.array([list(bytes.fromhex(code)) for code in VIVID])
    is_kept = np.ptp(own, axis=1) >= MIN_SATURATION
    for index in np.flatnonzero(is_kept):
        distances = np.linalg.norm(own[:index][is_kept[:index]] - own[index], axis=1)
        is_kept[index] = distances.min(initial=np.inf) >= MIN_DISTANCE
    clearances = np.linalg.norm(vivid[:, None] - own[is_kept], axis=2).min(axis=1, initial=np.inf)
    free = vivid[clearances >= min(MIN_DISTANCE, clearances.max())]
    colours = np.where(is_kept[:, None], own, free[((~is_kept).cumsum() - 1) % len(free)])
    return dataclasses.replace(palette, colors=colours.astype(np.uint8))


def tints(classes: Classes) -> ndarray:
    """Return how much of its colour each class gets. The background or the largest gets none."""
    amounts = np.full(len(classes.palette), TINT)
    amounts[classes.background or np.bincount(classes.merged_as, classes.shares).argmax()] = 0
    return amounts


def with_legend(
    rgba: ndarray, palette: Palette, amounts: ndarray, shares: Sequence[str]
) -> ndarray:
    """Return a picture with a strip below it that gives each class's colour, name and share.

    A class that `amounts` does not tint has an empty swatch.
    """
    from PIL import ImageDraw, ImageFont

    height, width = rgba.shape[:2]
    width = max(width, MIN_LEGEND_WIDTH)
    size = max(12, width // 60)
    font = ImageFont.load_default(size)
    texts = [f"{index} {palette.name(index)}".strip() + share for index, share in enumerate(shares)]
    pitch = min(width, 3 * size + round(max(map(font.getlength, texts))))
    across = width // pitch
    line = 3 * size // 2
    strip = PIL.Image.new("RGBA", (width, -(-len(texts) // across) * line + size // 2), "white")
    pen = ImageDraw.Draw(strip)
    for index, (text, code) in enumerate(zip(texts, palette.hex, strict=True)):
        left = size // 2 + index % across * pitch
        top = size // 2 + index // across * line
        box = (left, top, left + size, top + size)
        pen.rectangle(box, code if amounts[index] else None, code, max(2, size // 6))
        pen.text((left + 1.4 * size, top + size / 2), text, "black", font, anchor="lm")
    picture = np.full((height, width, 4), 255, np.uint8)
    picture[:, : rgba.shape[1]] = rgba
    return np.vstack([picture, np.asarray(strip)])
