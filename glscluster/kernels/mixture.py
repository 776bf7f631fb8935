"""A full-covariance Gaussian mixture on weighted points.

A component is its *moments*, a row of ten: the weighted sums of 1, x, y, z, xx, yy, zz, xy, xz and
yz. A point is the same row for a weight of one, with its own variance added to the squares. Two
components merge by adding their rows, and a log-density is a dot product with a point's row.
"""

import numpy as np
from numpy import ndarray

from glscluster.kernels.jit import inlined, kernel

TERMS = 10


@inlined
def _exp(x: float) -> float:
    """exp(x) for x <= 0, to about 1e-9. A library call would keep the loop from vectorising."""
    t = max(x, -100.0) / 256
    power = 1 + t * (1 + t * (1 / 2 + t * (1 / 6 + t * (1 / 24 + t * (1 / 120)))))
    for _ in range(8):
        power *= power
    return power


@inlined
def _gaussian(moments: ndarray) -> tuple:
    """A component's mean, the upper triangle of its precision, and its log-determinant."""
    weight = moments[0]
    x, y, z = moments[1] / weight, moments[2] / weight, moments[3] / weight
    xx, yy, zz = (
        moments[4] / weight - x * x,
        moments[5] / weight - y * y,
        moments[6] / weight - z * z,
    )
    xy, xz, yz = (
        moments[7] / weight - x * y,
        moments[8] / weight - x * z,
        moments[9] / weight - y * z,
    )
    a, b, c = yy * zz - yz * yz, xx * zz - xz * xz, xx * yy - xy * xy
    ab, ac, bc = xz * yz - xy * zz, xy * yz - xz * yy, xy * xz - xx * yz
    det = xx * a + xy * ab + xz * ac
    return (x, y, z), (a / det, b / det, c / det, ab / det, ac / det, bc / det), np.log(det)


@inlined
def _log_densities(points: ndarray, moments: ndarray, out: ndarray) -> None:
    (x, y, z), (a, b, c, ab, ac, bc), log_det = _gaussian(moments)
    u, v, w = a * x + ab * y + ac * z, ab * x + b * y + bc * z, ac * x + bc * y + c * z
    base = np.log(moments[0]) - (3 * np.log(2 * np.pi) + log_det + u * x + v * y + w * z) / 2
    for i in range(len(out)):
        linear = u * points[1, i] + v * points[2, i] + w * points[3, i]
        squares = a * points[4, i] + b * points[5, i] + c * points[6, i]
        products = ab * points[7, i] + ac * points[8, i] + bc * points[9, i]
        out[i] = base + linear - squares / 2 - products


@kernel
def expect_and_maximise(
    points: ndarray, weights: ndarray, moments: ndarray, steps: int, tolerance: float
) -> tuple[float, float]:
    """EM in place, for `points[term, point]` whose `weights` sum to one.

    Returns the mean log-likelihood and the mean entropy of the memberships, at the last E-step.
    """
    k, count = len(moments), len(weights)
    logs, shares = np.empty((k, count)), np.empty((k, count))
    peaks, totals, scales = np.empty(count), np.empty(count), np.empty(count)
    likelihood = completed = -np.inf
    for _ in range(steps):
        for i in range(count):
            peaks[i], totals[i] = -np.inf, 0.0
        for c in range(k):
            _log_densities(points, moments[c], logs[c])
            for i in range(count):
                peaks[i] = max(peaks[i], logs[c, i])
        for c in range(k):
            for i in range(count):
                shares[c, i] = _exp(logs[c, i] - peaks[i])
                totals[i] += shares[c, i]
        previous, likelihood, completed = likelihood, 0.0, 0.0
        for i in range(count):
            likelihood += weights[i] * (peaks[i] + np.log(totals[i]))
            scales[i] = weights[i] / totals[i]
        for c in range(k):
            for i in range(count):
                shares[c, i] *= scales[i]
                completed += shares[c, i] * logs[c, i]
            for term in range(TERMS):
                total = 0.0
                for i in range(count):
                    total += shares[c, i] * points[term, i]
                moments[c, term] = total
        if likelihood - previous < tolerance:
            break
    return likelihood, likelihood - completed


@kernel
def merge_closest(moments: ndarray) -> ndarray:
    """The mixture with one component fewer that loses least likelihood, by Runnalls' bound."""
    k = len(moments)
    own = np.empty(k)
    for c in range(k):
        own[c] = moments[c, 0] * _gaussian(moments[c])[2]
    pair = np.empty(TERMS)
    kept, dropped, least = 0, 1, np.inf
    for one in range(k):
        for other in range(one + 1, k):
            for term in range(TERMS):
                pair[term] = moments[one, term] + moments[other, term]
            loss = pair[0] * _gaussian(pair)[2] - own[one] - own[other]
            if loss < least:
                kept, dropped, least = one, other, loss
    merged = np.zeros((k - 1, TERMS))
    for c in range(k):
        for term in range(TERMS):
            merged[kept if c == dropped else c - (c > dropped), term] += moments[c, term]
    return merged


@kernel
def count_blends(moments: ndarray, rare: float, minor: float, diffuse: float) -> int:
    """How many components only mop up the blends between two others.

    Such a one lies on the line between two means, give or take its own deviation, and either
    weighs less than `rare`, or weighs less than `minor` with a deviation above `diffuse`.
    """
    means = np.empty((len(moments), 3))
    for c in range(len(moments)):
        means[c, 0], means[c, 1], means[c, 2] = _gaussian(moments[c])[0]
    blends = 0
    for c in range(len(moments)):
        weight, variance = moments[c, 0], 0.0
        for axis in range(3):
            variance += moments[c, 4 + axis] / weight - means[c, axis] ** 2
        if weight < rare or (weight < minor and variance > diffuse**2):
            blends += _squared_gap_to_a_line(means, c) < variance
    return blends


@inlined
def _squared_gap_to_a_line(means: ndarray, c: int) -> float:
    least = np.inf
    for one in range(len(means)):
        for other in range(one):
            if one != c and other != c:
                length = along = squared = 0.0
                for axis in range(3):
                    line, offset = (
                        means[other, axis] - means[one, axis],
                        means[c, axis] - means[one, axis],
                    )
                    length, along, squared = (
                        length + line**2,
                        along + line * offset,
                        squared + offset**2,
                    )
                if 0 < along < length:
                    least = min(least, squared - along**2 / length)
    return least
