"""Packing labels and their colours into the smallest PNG."""

import math

import numpy as np
from numpy import ndarray
from PIL import Image

from glscluster.labels import png

# libdeflate's levels, up to so many bytes: 10 packs 5% to 10% better than 6, in ten times as long.
LEVELS_BY_SIZE = ((100_000, 12), (4_000_000, 10), (math.inf, 6))


def smallest_png(values: ndarray, rgba: ndarray, *, hardest: bool = False) -> bytes:
    """Encode an indexed PNG with as few bits a pixel as will do. `hardest` ignores the time."""
    bits = next(bits for bits in (1, 2, 4, 8) if len(rgba) <= 1 << bits)
    # Translucent entries go first, since the list of opacities may stop after the last of them.
    order = np.argsort(rgba[:, 3] == 255, kind="stable")
    if rgba[:, 3].min() < 255:
        values = np.argsort(order).astype(np.uint8).take(values)
    height, width = values.shape
    rows = values
    if bits < 8:
        picture = Image.frombytes("P", (width, height), values.tobytes())
        rows = np.frombuffer(picture.tobytes("raw", f"P;{bits}"), np.uint8).reshape(height, -1)
    level = next(level for size, level in LEVELS_BY_SIZE if hardest or rows.size <= size)
    return png.encode(rows, width, bits, png.INDEXED, png.palette_chunks(rgba[order]), level=level)
