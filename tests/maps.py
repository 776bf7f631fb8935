"""Georeferenced files that the tests make."""

import numpy as np
import rasterio
from rasterio.transform import from_origin

SPECTRA = np.array([[90, 80, 60, 15, 14, 12], [60, 48, 38, 76, 65, 33], [89, 78, 88, 64, 126, 104]])
UTM = {"crs": "EPSG:32633", "transform": from_origin(500_000, 5_000_000, 30, 30)}


def land(height=70, width=90, seed=0):
    """Six noisy bands of three covers in blocks, and the cover of each pixel."""
    rng = np.random.default_rng(seed)
    covers = rng.integers(3, size=(height // 10 + 1, width // 10 + 1))
    covers = covers.repeat(10, axis=0).repeat(10, axis=1)[:height, :width]
    return (20 * SPECTRA[covers] + rng.integers(60, size=(height, width, 6))).astype("u2"), covers


def save_map(path, pixels, mask=None, **profile):
    height, width, count = pixels.shape
    size = {"height": height, "width": width, "count": count, "dtype": pixels.dtype}
    placing = {} if "gcps" in profile else UTM
    with rasterio.open(path, "w", **size | {"driver": "GTiff"} | placing | profile) as file:
        file.write(np.moveaxis(pixels, 2, 0))
        if mask is not None:
            file.write_mask(mask)
    return path
