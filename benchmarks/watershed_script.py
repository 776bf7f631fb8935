"""watershed_script.py FOLDER TABLE: the usual scikit-image script for counting nuclei, to time."""

import csv
import sys
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage
from skimage import color, filters, measure, segmentation

PROPERTIES = (
    *("area", "centroid", "bbox", "perimeter", "axis_major_length", "axis_minor_length"),
    *("solidity", "intensity_mean"),
)

with Path(sys.argv[2]).open("w") as file:
    for path in sorted(Path(sys.argv[1]).iterdir()):
        image = np.array(Image.open(path).convert("RGB"))
        is_grey = (image == image[..., :1]).all()
        signal = filters.gaussian(
            color.rgb2gray(image) if is_grey else color.rgb2hed(image)[..., 0]
        )
        gap = len(image) // 40
        mask = ndimage.binary_fill_holes(signal > filters.threshold_otsu(signal))
        depth = ndimage.gaussian_filter(ndimage.distance_transform_edt(mask), gap / 6)
        peaks = measure.label(mask & (depth == ndimage.maximum_filter(depth, 2 * gap + 1)))
        objects = segmentation.watershed(-depth, peaks, mask=mask)
        objects[np.bincount(objects.ravel())[objects] < gap**2 / 2] = 0
        table = measure.regionprops_table(objects, image, PROPERTIES)
        csv.writer(file).writerows(zip(*table.values(), strict=True))
