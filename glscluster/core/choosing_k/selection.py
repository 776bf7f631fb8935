"""The rule for k: the Gaussian mixture with the lowest score has one component for each class.

    score(k) = misfit + overlap + width + the price of k classes

The misfit is the negated mean log-likelihood. It is taken on the points as the eye would weigh
them: blurred, with rare colours weighed up, and with the blends on edges weighed down. The overlap
keeps one shaded surface from counting as several classes, and the width parts a wide range of
shades that has no gaps. `rules.py` says how much each counts.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.core.choosing_k.kernels import estimate_density
from glscluster.core.choosing_k.mixture import Mixture, View, fit_mixtures, in_blocks
from glscluster.core.choosing_k.rules import MATERIALS, Rule
from glscluster.core.cloud import Cloud, blocks_of, nearest_in
from glscluster.core.pca import principal_axes
from glscluster.core.points import Points

MAX_AXES = 5  # Of points with more features, the mixture sees this many principal components.
MAX_BLURS_FROM_MEAN = 200  # Any further, and float32 would lose a class's own variance.
MIN_PURITY = 1e-3  # Every cell keeps some weight.
MIN_BACKGROUND = 0.05  # The share of the background's weight that is open to pure points too.
NOISE_MARGIN = 2.0  # Noise may have this many times the variance that was measured.
SCORE_UNITS_PER_NAT = 1000


class Cells:
    """A few hundred small boxes that hold all the points, each as its mean, share and variance.

    `mean` is that of all the points, and `spread` their root mean square distance from it.
    """

    def __init__(self, rows: ndarray, weights: ndarray, variances: ndarray | None) -> None:
        self.rows = rows
        self.weights = weights / weights.sum()
        self.variances = np.zeros(len(rows)) if variances is None else variances
        self.mean = self.weights @ rows
        self.spread = math.sqrt(
            self.weights @ (np.square(rows - self.mean).sum(1) + self.variances)
        )

    def converted(self, convert: Callable[[ndarray], ndarray]) -> "Cells":
        """Return the cells in other coordinates. Their sizes change as the whole does."""
        means = Cells(convert(self.rows), self.weights, None)
        stretch = means.spread / (self.spread or 1)
        return Cells(means.rows, self.weights, stretch**2 * self.variances)

    def average(self, points: Points, values: Sequence[ndarray]) -> ndarray:
        """Average each array of `values` over the `points` that are nearest to each cell.

        A cell that is nearest to none gets the mean of the other cells.
        """
        labels, _ = nearest_in(blocks_of(points.rows), len(points), self.rows)
        weights = points.all_weights()
        sizes = np.bincount(labels, weights, len(self.rows))
        sums = np.array([np.bincount(labels, weights * each, len(sizes)) for each in values])
        is_seen = sizes > 0
        means = sums / np.where(is_seen, sizes, 1)
        return np.where(is_seen, means, means.sum(axis=1, keepdims=True) / is_seen.sum())


class Selection(NamedTuple):
    """The mixtures of 1, 2, ... components and their scores, both by that number."""

    mixtures: dict[int, Mixture]
    scores: dict[int, float]
    pure_weights: ndarray  # Of the cells, with the blends weighed down.

    @property
    def k(self) -> int:
        """The number with the lowest score."""
        return min(self.scores, key=self.scores.__getitem__)

    @property
    def mixture(self) -> Mixture:
        """The mixture with the lowest score."""
        return self.mixtures[self.k]


def summarise(cloud: Cloud, max_k: int) -> Cloud:
    """Return enough cells of a cloud for `max_k` classes. They do not depend on its order."""
    return cloud.cells(200 + 10 * max(max_k, 12))


def select_mixture(
    points: Points,
    noise: float,
    max_k: int,
    *,
    purity: ndarray | None = None,
    rule: Rule = MATERIALS,
) -> Selection:
    """Fit and score mixtures of up to `max_k` components, on points of any number and width.

    `noise` is its deviation on each axis. A point's `purity` is from 0, for a blend on an edge, to
    1. Blends must be weighed down by that and not by their weights, or they would be taken for
    rare, and weighed up again.
    """
    summary = summarise(Cloud.of(points), max_k)
    cells = Cells(summary.rows, summary.weights, summary.variances)
    if purity is not None:
        purity = cells.average(points, [purity])[0]
    return select_for_cells(cells, noise, max_k, rule, purity=purity)


def select_for_cells(
    cells: Cells,
    noise: float,
    max_k: int,
    rule: Rule,
    *,
    purity: ndarray | None = None,
    min_blur: float = 0.0,
    smears: Sequence[ndarray] = (),
) -> Selection:
    """Do as `select_mixture` does, for points that are summarised already.

    `min_blur` is a difference that means nothing, however clean the points are. Each of the
    `smears` has a vector for each cell, along which that cell is blurred further.
    """
    blur = math.hypot(rule.blur * cells.spread, rule.noise_blur * noise, min_blur)
    view = _view_of(cells, blur or 1.0)
    limits = -MAX_BLURS_FROM_MEAN, MAX_BLURS_FROM_MEAN
    rows = view.inward(cells.rows).clip(*limits)
    spread = cells.spread / view.unit

    own_variances = cells.variances / (cells.rows.shape[1] * view.unit**2)
    covariances = (1 + own_variances)[:, None, None] * np.eye(rows.shape[1])
    for smear in smears:
        vectors = (smear @ view.axes.T / view.unit).clip(*limits)
        covariances += vectors[:, :, None] * vectors[:, None]

    purity = np.ones(len(rows)) if purity is None else purity
    pure_weights = cells.weights * (purity + MIN_PURITY)
    weights = pure_weights * _rarity(rows, cells.weights, spread, rule)
    moments, misfits = fit_mixtures(
        rows,
        weights / weights.sum(),
        covariances,
        max_k,
        background=rule.background * (1 - purity + MIN_BACKGROUND),
        background_blur=rule.background_blur * spread,
        temperature=rule.temperature,
        width_charge=rule.width_charge * _signal_share(cells, noise) / max(spread**2, 1),
    )

    prices = np.cumsum(rule.price / np.arange(1, len(misfits) + 1) ** rule.discount)
    scores = SCORE_UNITS_PER_NAT * (misfits + prices)
    mixtures = {len(each): Mixture(each, view) for each in moments}
    return Selection(mixtures, dict(enumerate(scores.tolist(), 1)), pure_weights)


def _view_of(cells: Cells, blur: float) -> View:
    """Return coordinates about the cells' mean, along at most `MAX_AXES` axes, in blurs."""
    width = cells.rows.shape[1]
    if width <= MAX_AXES:
        return View(cells.mean, np.eye(width), blur)
    _, axes = principal_axes(cells.rows - cells.mean, cells.weights, MAX_AXES)
    return View(cells.mean, axes, blur)


def _signal_share(cells: Cells, noise: float) -> float:
    """Return the share of the variance that is clearly more than noise."""
    signal = cells.spread**2 - NOISE_MARGIN * cells.rows.shape[1] * noise**2
    return signal / cells.spread**2 if signal > 0 else 0.0


def _rarity(rows: ndarray, weights: ndarray, spread: float, rule: Rule) -> ndarray:
    """Return a factor for each weight: about 1 among many points, and large far from most.

    The `rows` are about their mean, in blurs. Nearness is judged partly by their own covariance:
    shade varies most, so a hue is rare sooner.
    """
    min_variance = (rule.min_reach * spread) ** 2 + 1
    bandwidth = rule.reach**2 * (rows.T * weights) @ rows + min_variance * np.eye(rows.shape[1])
    whitened = rows @ np.linalg.cholesky(np.linalg.inv(bandwidth))
    densities = np.empty(len(rows))
    estimate_density(in_blocks(whitened), in_blocks(weights), whitened, densities)
    rarities = densities / (densities**2 + rule.min_share**2)
    return (1 + rule.rare_share * rarities) ** rule.tempering
