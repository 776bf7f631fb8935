"""Shading: a smooth change of light over one image.

It is a spline in the logarithm of the brightness. Differences between nearby places give it first,
and an edge between materials is an outlier among those, however large the materials are. It is
then drawn towards the peaks of the histogram, as in N3 (Sled, Zijdenbos and Evans, 1998).
"""

import functools
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.commands.classify.exposure import peak_entropy
from glscluster.commands.classify.kernels import solve_positive
from glscluster.commands.classify.light import NODES, Light


class Spline(NamedTuple):
    """One of the surfaces that add up to the shading."""

    size: int  # Its coefficients along a side.
    stiffness: float  # The penalty on their curvature.
    price: float  # The nats that it and the coarser ones must take off the histogram's entropy.
    pair_steps: int
    peak_steps: int


SPLINES = (Spline(3, 0.003, 0.07, 2, 1), Spline(6, 0.3, 0.085, 1, 1), Spline(14, 0.015, 0.11, 3, 2))
FAINT = 0.06  # A field of about this deviation or less pays up to three times the price.
MIN_GAIN = 0.025  # Without this from the second spline, the third is not tried.
TIE = 0.05  # Splines whose costs lie this close are averaged.
SIZE_PENALTY = 0.015  # On the square of each coefficient.
TYPICAL_NOISE = 0.01  # The penalties are for this much noise, and grow with its square.
MIN_NOISE = 0.002
MAX_NOISE = 3.0  # With more, the image is all but black.
OFFSET = 0.1  # Of the mean brightness, added before the logarithm.
PAIR_DISTANCES = (1, 3, 9)  # In rows or columns of the grid.
EDGE_DEVIATIONS = 3.0  # A pair that differs by this many times the noise counts a quarter.
PEAK_WEIGHT = 8.0  # Of a place on the highest peak, where a pair has 1.
MIN_SIDE = 16
MIN_PLACES = 400


class _Grid(NamedTuple):
    """Log brightness at the crossings of some rows and columns."""

    values: ndarray
    is_valid: ndarray
    noise: float


def fit_shading(
    brightness: ndarray,
    is_valid: ndarray,
    rows: ndarray,
    columns: ndarray,
    tint: ndarray,
    step: float,
) -> Light:
    """Return the correction for an image's shading, which keeps its median level.

    Parameters
    ----------
    brightness
        The mean over the bands, at the crossings of `rows` and `columns`.
    is_valid
        Which of those to heed.
    rows
        As shares of the image's height.
    columns
        As shares of its width.
    tint
        Each band's part in a unit of brightness.
    step
        One level of a picture. A smooth slope is stored as steps of this size, which are no edges.
    """
    valid = brightness[is_valid]
    if min(brightness.shape) < MIN_SIDE or len(valid) < MIN_PLACES or not np.ptp(valid):
        return Light.even(len(tint))
    black = min(float(valid.min()), 0.0)
    offset = OFFSET * (valid.mean() - black) - black
    logs = np.log(np.where(is_valid, brightness, valid[0]) + offset)
    logs -= (level := logs[is_valid].mean())
    changes = np.abs(np.diff(logs))[is_valid[:, 1:] & is_valid[:, :-1]]
    noise = max(MIN_NOISE, 0.6 * step / np.exp(level), np.median(changes) if len(changes) else 0)
    if noise > MAX_NOISE:
        return Light.even(len(tint))
    at_nodes, field = _blended_splines(
        _Grid(logs.astype(np.float32), is_valid, float(noise)), rows, columns
    )
    if not field.any():
        return Light.even(len(tint))

    middle = np.median(field[is_valid])
    light = np.exp(at_nodes - middle)[..., None]
    evened = (logs - field + middle)[is_valid]
    bins, density = _histogram(evened, noise, 2)
    ground = np.exp(level + evened[density[bins].argmax()])
    darkest, brightest = np.exp(level + np.quantile(evened, [0.01, 0.99]))
    if brightest - ground > 2 * (ground - darkest):  # Things shine on it, so it is a haze and adds.
        return Light(np.ones((NODES, NODES, len(tint))), ground * (1 - light) * tint)
    return Light(np.ones(len(tint)) / light, offset * (1 / light - 1) * tint)


def _blended_splines(grid: _Grid, rows: ndarray, columns: ndarray) -> tuple[ndarray, ndarray]:
    """Return the shading at a `Light`'s nodes and on the grid, from the best of the splines.

    Those that nearly tie are averaged, so that a slight change of the image changes it slightly.
    """
    field = np.zeros_like(grid.values)
    entropy, peaks_before = _entropies(grid, field)
    costs = [entropy]
    fields = [field]
    nodes = [np.zeros((NODES, NODES))]
    for size, stiffness, price, pair_steps, peak_steps in SPLINES:
        down = _basis(rows, size)
        across = _basis(columns, size)
        penalty = _penalty(size, stiffness) * (grid.noise / TYPICAL_NOISE) ** 2
        rest = grid._replace(values=grid.values - field)
        detail = np.zeros_like(field)
        for fit in [_fit_to_pairs] * pair_steps + [_fit_to_peaks] * peak_steps:
            coefficients = fit(rest, detail, down, across, penalty)
            detail = down @ coefficients @ across.T
        field = field + detail
        entropy, peaks = _entropies(grid, field)
        # Narrowing the peaks is a gain. Merging two, as by levelling a faint material, is not.
        merging = np.clip(peaks_before - peaks, 0, np.log(2.5))
        # A faint field is more likely to trace the materials than the light.
        costs.append(entropy + merging + price * (1 + 2 * np.exp(-field.std() / FAINT)))
        fields.append(field)
        at_nodes = _basis(np.linspace(0, 1, NODES), size)
        nodes.append(nodes[-1] + at_nodes @ coefficients @ at_nodes.T)
        if size == SPLINES[1].size and (
            entropy > costs[0] - MIN_GAIN or min(field.shape) < 2 * SPLINES[-1].size
        ):
            break
    weights = (min(costs) + TIE - np.array(costs)).clip(0)
    weights /= weights.sum()
    return np.einsum("s,sij->ij", weights, nodes), np.einsum("s,sij->ij", weights, fields)


def _fit_to_pairs(
    grid: _Grid, field: ndarray, down: ndarray, across: ndarray, penalty: ndarray
) -> ndarray:
    """Return the coefficients that best explain the differences which `field` nearly explains."""
    normal, target = _pair_equations(grid, field, down, across)
    turned = _Grid(grid.values.T, grid.is_valid.T, grid.noise)
    turned_normal, turned_target = _pair_equations(turned, field.T, across, down)
    return _solved(normal + turned_normal.T, target + turned_target.T, penalty)


def _pair_equations(
    grid: _Grid, field: ndarray, down: ndarray, across: ndarray
) -> tuple[ndarray, ndarray]:
    """Return the normal equations for the pairs of places that lie one above the other."""
    upper, lower = _pairs(len(field))
    differences = grid.values[lower] - grid.values[upper]
    errors = (differences - field[lower] + field[upper]) / (EDGE_DEVIATIONS * grid.noise)
    weights = (grid.is_valid[lower] & grid.is_valid[upper]) / (1 + errors**2) ** 2
    return _equations(differences, weights, down[lower] - down[upper], across)


def _fit_to_peaks(
    grid: _Grid, field: ndarray, down: ndarray, across: ndarray, penalty: ndarray
) -> ndarray:
    """Return the coefficients that move each place towards its peak of the histogram."""
    bins, density = _histogram((grid.values - field)[grid.is_valid], grid.noise, 3)
    # A mean shift is the kernel's variance times the slope of the log density. This is two of them.
    shifts = 2 * 3**2 * grid.noise / 2 * np.gradient(density)[bins] / density[bins]
    targets = field.copy()
    targets[grid.is_valid] -= shifts
    weights = np.zeros_like(field)
    weights[grid.is_valid] = PEAK_WEIGHT * density[bins] / density.max()
    return _solved(*_equations(targets, weights, down, across), penalty)


def _equations(
    targets: ndarray, weights: ndarray, down: ndarray, across: ndarray
) -> tuple[ndarray, ndarray]:
    """Return both sides of the weighted least squares for `down @ coefficients @ across.T`."""
    # In stacks of small products, since BLAS loses time on threads for one large one.
    down_products = down.T[:, None] * down.T
    across_products = (across[:, :, None] * across[:, None]).reshape(len(across), -1)
    normal = (down_products @ weights @ across_products).reshape(-1, across_products.shape[1])
    return normal, down.T @ (weights * targets) @ across


def _solved(normal: ndarray, target: ndarray, penalty: ndarray) -> ndarray:
    """Return the square of coefficients that solves some `_equations` under a `penalty`."""
    size = len(target)
    matrix = normal.reshape(size, size, size, size).swapaxes(1, 2).reshape(penalty.shape)
    solution = target.astype(float).ravel()
    solve_positive(matrix + penalty, solution)
    return solution.reshape(size, size).astype(np.float32)


def _entropies(grid: _Grid, field: ndarray) -> tuple[float, float]:
    """Return the collision entropies of the histogram and of its peaks' shares, without `field`."""
    _, density = _histogram((grid.values - field)[grid.is_valid], grid.noise, 1.5)
    return -np.log(density @ density), peak_entropy(density)


def _histogram(values: ndarray, noise: float, blur: float) -> tuple[ndarray, ndarray]:
    """Return each value's bin, of half the `noise`, and the density blurred by `blur` bins."""
    reach = round(4 * blur)
    bins = ((values - values.min()) * (2 / noise)).astype(np.int64)
    kernel = np.exp(-0.5 * (np.arange(-reach, reach + 1) / blur) ** 2)
    density = np.convolve(np.bincount(bins), kernel)
    return bins + reach, density / density.sum()


def _basis(places: ndarray, size: int) -> ndarray:
    """Return [place, coefficient]: `size` quadratic B-splines that span 0 to 1."""
    distances = np.abs(places[:, None] * (size - 2) + 0.5 - np.arange(size))
    return np.where(
        distances < 0.5, 0.75 - distances**2, (1.5 - distances).clip(0) ** 2 / 2
    ).astype(np.float32)


@functools.cache
def _penalty(size: int, stiffness: float) -> ndarray:
    """Return the matrix that charges a square of coefficients for bending and for its size."""
    same = np.eye(size)
    slope, bend = (np.diff(same, order, 0).T @ np.diff(same, order, 0) for order in (1, 2))
    bending = np.kron(bend, same) + np.kron(same, bend) + 2 * np.kron(slope, slope)
    return stiffness * bending + SIZE_PENALTY * np.eye(size * size)


@functools.lru_cache(16)
def _pairs(count: int) -> tuple[ndarray, ndarray]:
    """Return the upper and the lower row of each pair, among `count` rows."""
    upper = np.concatenate([np.arange(count - distance) for distance in PAIR_DISTANCES])
    lower = np.concatenate([np.arange(distance, count) for distance in PAIR_DISTANCES])
    return upper, lower
