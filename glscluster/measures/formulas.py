"""The names and formulas of the measures. Searches minimise, and reports show, the same ones.

Distances are on the 0-255 scale. This file imports no NumPy, since `--help` lists the names.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

Weights = tuple[float, float, float]
Metrics = dict[str, float | None]  # By name. An undefined measure is `None`.
Overlap = dict[str, int]  # The pixels and objects that are found, that are true, and that are both.

CF1_WEIGHTS: Weights = (0.3, 0.3, 0.4)
PEAK = 255

MEASURES = ("mse", "psnr", "cf1", "cf2", "cf3", "db", "entropy")
AGREEMENTS = ("rand", "adjusted_rand", "voi", "covering", "gce")
SIMILARITIES = ("ssim", "fsim")
PICTURE_MEASURES = (*SIMILARITIES, "bde")  # These need to know where each pixel is.
ALL_MEASURES = (*MEASURES, *SIMILARITIES, *AGREEMENTS, "bde")
NEED_REFERENCES = (*AGREEMENTS, "bde")
MASK_MEASURES = ("iou", "dice", "cover_error", "object_f1", "count_error")
HIGHER_IS_BETTER = ("psnr", "ssim", "fsim", "rand", "adjusted_rand", "covering")
TITLES = {
    "entropy": "Entropy",
    "rand": "Rand",
    "adjusted_rand": "Adj. Rand",
    "covering": "Covering",
    "iou": "IoU",
    "dice": "Dice",
    "cover_error": "Cover error",
    "object_f1": "Object F1",
    "count_error": "Count error",
}


class Terms(NamedTuple):
    """What the objectives are made of, over the clusters that hold pixels.

    Each is a number, or an array with one for each candidate of a search.
    """

    empty: Any  # How many clusters hold no pixel.
    mse: Any  # The mean squared distance of a pixel to its centre.
    d_max: Any  # The largest of the clusters' mean distances to their centres.
    j_e: Any  # The mean of those.
    d_min: Any  # The smallest distance between two centres.
    db: Any  # The Davies-Bouldin index.


def cf1(terms: Terms, weights: Weights) -> Any:
    """Return the paper's first cost: a weighted sum of spread and lack of separation."""
    return weights[0] * terms.d_max + weights[1] * (PEAK - terms.d_min) + weights[2] * terms.j_e


def cf2(terms: Terms, _: Weights) -> Any:
    """Return the paper's second cost: spread over separation."""
    return (terms.d_max + terms.j_e) / terms.d_min


def cf3(terms: Terms, _: Weights) -> Any:
    """Return the paper's third cost, as reconstructed from its prose."""
    return terms.j_e * (terms.d_max / terms.d_min) * (terms.d_max + PEAK - terms.d_min + terms.mse)


OBJECTIVES: dict[str, Callable[[Terms, Weights], Any]] = {
    "mse": lambda terms, _: terms.mse,
    "cf1": cf1,
    "cf2": cf2,
    "cf3": cf3,
    "db": lambda terms, _: terms.db,
}


def psnr(mse: float, bands: int = 3) -> float:
    """Return the peak signal-to-noise ratio in decibels, which is infinite for no error.

    `mse` is the squared error of a pixel, summed over its `bands`.
    """
    if mse == 0:
        return math.inf
    if math.isinf(mse):
        return -math.inf
    return 10 * math.log10(PEAK**2 / (float(mse) / bands))


def overlap_measures(overlap: Overlap) -> Metrics:
    """Return the `MASK_MEASURES`."""

    def ratio(part: float, whole: float) -> float | None:
        return part / whole if whole else None

    found = overlap["found_pixels"]
    true = overlap["true_pixels"]
    shared = overlap["shared_pixels"]
    found_objects = overlap["found_objects"]
    true_objects = overlap["true_objects"]
    return {
        "iou": ratio(shared, found + true - shared),
        "dice": ratio(2 * shared, found + true),
        "cover_error": ratio(abs(found - true), overlap["pixels"]),
        "object_f1": ratio(2 * overlap["matched_objects"], found_objects + true_objects),
        "count_error": ratio(abs(found_objects - true_objects), true_objects),
    }


def title(measure: str) -> str:
    """Return a measure's name as tables and plots show it."""
    return TITLES.get(measure, measure.upper())
