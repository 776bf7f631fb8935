"""The exact measures of a labelled set of colours."""

import math

import numpy as np
from numpy import ndarray

from glscluster.kernels.tallies import GREY_LEVELS, measure_terms, tally_labelled
from glscluster.measures import MEASURES, OBJECTIVES, PEAK, Metrics, Terms, Weights


def score_clustering(
    points: ndarray, weights: ndarray, labels: ndarray, centres: ndarray, cf1_weights: Weights
) -> Metrics:
    """Every measure, for points and centres on the 0-255 scale. An undefined one is `None`."""
    centres = np.array(np.nan_to_num(centres), float, order="C")
    greys = np.zeros((len(centres), GREY_LEVELS))
    tallies = tally_labelled(points, weights, labels, centres, greys)
    terms = Terms(*measure_terms(centres[None], tallies[None])[:, 0])
    with np.errstate(divide="ignore", invalid="ignore"):
        values = {name: measure(terms, cf1_weights) for name, measure in OBJECTIVES.items()}
        values["psnr"] = 10 * np.log10(PEAK**2 / (terms.mse / 3))
    # Zhang's entropy of greys within clusters, plus that of their sizes, is the joint entropy.
    values["entropy"] = entropy(greys)
    return {name: float(values[name]) if math.isfinite(values[name]) else None for name in MEASURES}


def entropy(counts: ndarray) -> float:
    """In bits."""
    shares = counts[counts > 0] / counts.sum()
    return float(abs((shares * np.log2(shares)).sum()))
