"""EM for a full-covariance Gaussian mixture on weighted points.

A point is extended by a leading 1, and given as its *terms*: the products of every two of its
coordinates. A component is its *moments*, the weighted sums of those, as a symmetric matrix. So two
components merge by addition, and a log-density is a weighted sum of a point's terms.
"""

import numpy as np
from numpy import ndarray

from glscluster.core.kernels.lloyd import add_to, clear
from glscluster.jit.compiling import inlined, kernel
from glscluster.jit.lanes import BLOCK, Lanes, group, lesser, repeated, row, store, total


@inlined
def exponential(x: Lanes) -> Lanes:
    """exp(x) for x <= 0, to about 1e-9: a series for x / 256, squared eight times."""
    t = lesser(0 - x, 40.0) * (-1 / 256)  # Any smaller would soon be subnormal, and slow.
    power = 1 + t * (1 + t * (1 / 2 + t * (1 / 6 + t * (1 / 24 + t * (1 / 120)))))
    for _ in range(8):
        power = power * power
    return power


@inlined
def _invert(moments: ndarray, one: int, other: int, inverse: ndarray) -> float:
    """Invert two components' joint moments, per weight; returns the log-determinant.

    That is also their joint covariance's. A component joined with itself is that component.
    """
    size, weight, determinant = len(inverse), moments[one, 0, 0] + moments[other, 0, 0], 1.0
    for i in range(size):
        for j in range(size):
            inverse[i, j] = (moments[one, i, j] + moments[other, i, j]) / weight
    for pivot in range(size):  # Gauss-Jordan, in place.
        scale = 1 / inverse[pivot, pivot]
        determinant, inverse[pivot, pivot] = determinant / scale, 1.0
        for j in range(size):
            inverse[pivot, j] *= scale
        for i in range(size):
            if i != pivot:
                factor, inverse[i, pivot] = inverse[i, pivot], 0.0
                for j in range(size):
                    inverse[i, j] -= factor * inverse[pivot, j]
    return np.log(determinant)


@inlined
def _coefficients(moments: ndarray, c: int, inverse: ndarray, coefficients: ndarray) -> None:
    """What each term counts in the log of a component's weight times its density."""
    size, log_determinant, term = len(inverse), _invert(moments, c, c, inverse), 0
    for i in range(size):
        for j in range(i, size):
            coefficients[c, term] = -inverse[i, j] * (0.5 if i == j else 1.0)
            term += 1
    # The quadratic form of an extended point is its squared Mahalanobis distance plus one.
    coefficients[c, 0] += (
        np.log(moments[c, 0, 0]) + (1 - log_determinant - (size - 1) * np.log(2 * np.pi)) / 2
    )


@kernel
def expect_and_maximise(
    terms: ndarray, weights: ndarray, moments: ndarray, steps: int, tolerance: float, room: tuple
) -> tuple[float, float]:
    """EM in place, for `terms[block, term, point]` and `weights[block, point]` that sum to one.

    Returns the mean log-likelihood and the mean entropy of the memberships, at the last E-step.
    """
    inverse, coefficients, shares, sums = room
    k, size = len(moments), len(inverse)
    likelihood = completed = -np.inf
    for _ in range(steps):
        for c in range(k):
            _coefficients(moments, c, inverse, coefficients)
        clear(sums)
        previous, likelihood, completed = likelihood, 0.0, 0.0
        for block in range(len(terms)):
            lowest = repeated(row(weights, block), np.inf)  # Of the negated logs.
            for c in range(k):
                logs = repeated(lowest, 0.0)
                for term in range(terms.shape[1]):
                    logs += row(terms, block, term) * coefficients[c, term]
                store(shares, logs, c)
                lowest = lesser(0 - logs, lowest)
            whole = repeated(lowest, 0.0)
            for c in range(k):
                store(shares, exponential(row(shares, c) + lowest), c)
                whole += row(shares, c)
            scale = row(weights, block) / whole
            for c in range(k):
                share = row(shares, c) * scale
                for term in range(terms.shape[1]):
                    add_to(sums, c, term, share * row(terms, block, term))
            store(shares, whole, 0)
            likelihood -= total(row(weights, block) * lowest)
            for i in range(BLOCK):
                likelihood += weights[block, i] * np.log(shares[0, i])
        for c in range(k):
            term = 0
            for i in range(size):
                for j in range(i, size):
                    moments[c, i, j] = moments[c, j, i] = total(group(sums, c, term))
                    completed += coefficients[c, term] * moments[c, i, j]
                    term += 1
        if likelihood - previous < tolerance:
            break
    return likelihood, likelihood - completed


@kernel
def merge_closest(moments: ndarray, inverse: ndarray, costs: ndarray) -> None:
    """Merge the two components that lose least likelihood so, by Runnalls' bound.

    The last component is then spare. `inverse` and `costs` are room.
    """
    kept, dropped, smallest = 0, 1, np.inf
    for one in range(len(moments)):
        costs[one] = moments[one, 0, 0] * _invert(moments, one, one, inverse)
        for other in range(one):
            weight = moments[one, 0, 0] + moments[other, 0, 0]
            loss = weight * _invert(moments, one, other, inverse) - costs[one] - costs[other]
            if loss < smallest:
                kept, dropped, smallest = other, one, loss
    for i in range(len(inverse)):
        for j in range(len(inverse)):
            moments[kept, i, j] += moments[dropped, i, j]
            moments[dropped, i, j] = moments[len(moments) - 1, i, j]
