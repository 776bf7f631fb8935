"""The table of measures. Searches minimise, and reports show, the very same formulas.

Each takes plain numbers or arrays of them, on the 0-255 scale.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

Weights = tuple[float, float, float]
CF1_WEIGHTS: Weights = (0.3, 0.3, 0.4)
PEAK = 255


class Terms(NamedTuple):
    """What the measures are made of, over the clusters that hold pixels."""

    empty: Any  # How many clusters hold none.
    mse: Any
    d_max: Any  # The largest of the clusters' mean distances to their centres.
    j_e: Any  # The mean of those.
    d_min: Any  # The smallest distance between two centres.
    db: Any


def cf1(terms: Terms, weights: Weights) -> Any:
    return weights[0] * terms.d_max + weights[1] * (PEAK - terms.d_min) + weights[2] * terms.j_e


def cf2(terms: Terms, _: Weights) -> Any:
    return (terms.d_max + terms.j_e) / terms.d_min


def cf3(terms: Terms, _: Weights) -> Any:
    return terms.j_e * (terms.d_max / terms.d_min) * (terms.d_max + PEAK - terms.d_min + terms.mse)


OBJECTIVES: dict[str, Callable[[Terms, Weights], Any]] = {
    "mse": lambda terms, _: terms.mse,
    "cf1": cf1,
    "cf2": cf2,
    "cf3": cf3,
    "db": lambda terms, _: terms.db,
}
MEASURES = ("mse", "psnr", "cf1", "cf2", "cf3", "db", "entropy")
AGREEMENTS = ("rand", "adjusted_rand", "voi", "covering", "gce")
PICTURE_MEASURES = ("ssim", "fsim", "bde")  # These need to know where each pixel is.
ALL_MEASURES = (*MEASURES, "ssim", "fsim", *AGREEMENTS, "bde")
NEED_REFERENCES = (*AGREEMENTS, "bde")
HIGHER_IS_BETTER = ("psnr", "ssim", "fsim", "rand", "adjusted_rand", "covering")

Metrics = dict[str, float | None]


def title(measure: str) -> str:
    if measure in ("entropy", "rand", "covering"):
        return measure.capitalize()
    return "Adj. Rand" if measure == "adjusted_rand" else measure.upper()
