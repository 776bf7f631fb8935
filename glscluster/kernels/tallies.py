"""Sums over clusters whose labels are known, and the measures' terms from those sums."""

import numpy as np
from numpy import ndarray

from glscluster.kernels.jit import inlined, kernel

GREY_LEVELS = 256


@kernel
def cluster_means(points: ndarray, weights: ndarray, labels: ndarray, k: int) -> ndarray:
    """A row a cluster: its mean (NaN if it is empty), then its weight."""
    sums = np.zeros((k, 4))
    for i in range(len(weights)):
        for channel in range(3):
            sums[labels[i], channel] += weights[i] * points[channel, i]
        sums[labels[i], 3] += weights[i]
    for cluster in range(k):
        for channel in range(3):
            sums[cluster, channel] /= sums[cluster, 3]
    return sums


@kernel
def empty_clusters(labels: ndarray, k: int) -> ndarray:
    empty = np.ones(k, np.bool_)
    for i in range(len(labels)):
        empty[np.uint32(labels[i])] = False
    return empty


@kernel
def squared_error(points: ndarray, weights: ndarray, labels: ndarray, centres: ndarray) -> float:
    total = 0.0
    for i in range(len(weights)):
        total += weights[i] * _squared_distance(points, i, centres, labels[i])
    return total


@inlined
def _squared_distance(points: ndarray, i: int, centres: ndarray, cluster: int) -> float:
    squared = 0.0
    for channel in range(3):
        squared += (points[channel, i] - centres[np.uint32(cluster), channel]) ** 2
    return squared


@kernel
def tally_labelled(
    points: ndarray, weights: ndarray, labels: ndarray, centres: ndarray, greys: ndarray
) -> ndarray:
    """Each cluster's weight, summed distance and summed squared distance, in float64.

    `greys[cluster, level]` gets the weight at each grey level (Rec. 601 luma).
    """
    tallies = np.zeros((len(centres), 3))
    for i in range(len(weights)):
        cluster, squared = labels[i], _squared_distance(points, i, centres, labels[i])
        tallies[cluster, 0] += weights[i]
        tallies[cluster, 1] += weights[i] * np.sqrt(squared)
        tallies[cluster, 2] += weights[i] * squared
        # The extra thousandth rounds exact halves up whatever the floating-point error.
        luma = (299.0 * points[0, i] + 587.0 * points[1, i] + 114.0 * points[2, i] + 500.1) / 1000
        greys[cluster, int(min(max(luma, 0.0), GREY_LEVELS - 1))] += weights[i]
    return tallies


@kernel
def measure_terms(population: ndarray, tallies: ndarray) -> ndarray:
    """The fields of `measures.Terms`, a row each, with a column for each set of centres.

    With fewer than two filled clusters, d_min and DB are NaN.
    """
    count, k = tallies.shape[:2]
    terms = np.empty((6, count))
    radii = np.empty(k)
    for member in range(count):
        centres, tally = population[member], tallies[member]
        filled, weight, squares, d_max, radius_sum = 0, 0.0, 0.0, 0.0, 0.0
        for j in range(k):
            if tally[j, 0] > 0:
                radii[j] = tally[j, 1] / tally[j, 0]
                filled, weight, squares = filled + 1, weight + tally[j, 0], squares + tally[j, 2]
                d_max, radius_sum = max(d_max, radii[j]), radius_sum + radii[j]
        d_min, overlap_sum = np.inf, 0.0
        for i in range(k):
            overlap = 0.0
            for j in range(k):
                if j != i and tally[i, 0] > 0 and tally[j, 0] > 0:
                    gap = 0.0
                    for channel in range(3):
                        gap += (centres[i, channel] - centres[j, channel]) ** 2
                    gap = np.sqrt(gap)
                    d_min, overlap = min(d_min, gap), max(overlap, (radii[i] + radii[j]) / gap)
            overlap_sum += overlap
        terms[0, member], terms[1, member] = k - filled, squares / weight
        terms[2, member], terms[3, member] = d_max, radius_sum / filled
        terms[4, member] = d_min if filled > 1 else np.nan
        terms[5, member] = overlap_sum / filled if filled > 1 and d_min > 0 else np.nan
    return terms
