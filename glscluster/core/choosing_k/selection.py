"""The rule for k: the Gaussian mixture with the lowest score has one component for each class.

    score(k) = misfit + overlap + width + the price of k classes

The misfit is the negated mean log-likelihood. It is taken on the points as the eye would weigh
them: blurred, with rare colours weighed up, and with the blends on edges weighed down. The overlap
keeps one shaded surface from counting as several classes, and the width parts a wide range of
shades that has no gaps. `rules.py` says how much each counts.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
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
DARK_IN_SPREADS = 2  # Light is a factor, so a point this near black is shaded by half as much.
MIN_PURITY = 1e-3
MIN_BACKGROUND = 0.05  # The share of the background's weight that is open to pure points too.
NOISE_MARGIN = 2.0  # Noise may have this many times the variance that was measured.
SCORE_UNITS_PER_NAT = 1000


@dataclass(frozen=True)
class Cells:
    """A few hundred small boxes that hold all the points, each as its mean, share and variance."""

    rows: ndarray
    weights: ndarray
    variances: ndarray

    @classmethod
    def of(cls, summary: Cloud) -> "Cells":
        """Describe the points of a cloud that `summarise` returned."""
        variances = np.zeros(len(summary)) if summary.variances is None else summary.variances
        return cls(summary.rows, summary.weights / summary.weights.sum(), variances)

    @cached_property
    def mean(self) -> ndarray:
        """The mean of all the points."""
        return self.weights @ self.rows

    @cached_property
    def spread(self) -> float:
        """The points' root mean square distance from their mean."""
        return math.sqrt(self.weights @ (np.square(self.rows - self.mean).sum(1) + self.variances))

    def converted(self, convert: Callable[[ndarray], ndarray]) -> "Cells":
        """Return the cells in other coordinates. Their sizes change as the whole does."""
        means = Cells(convert(self.rows), self.weights, np.zeros_like(self.variances))
        stretch = means.spread / (self.spread or 1)
        return Cells(means.rows, self.weights, stretch**2 * self.variances)


class Selection(NamedTuple):
    """The mixtures of 1, 2, ... components and their scores, both by that number."""

    mixtures: dict[int, Mixture]
    scores: dict[int, float]
    weights: ndarray  # Of the cells, as the mixtures saw them.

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
    """Choose the number of classes among weighted points.

    Parameters
    ----------
    points : Points
        Of any number and width, in coordinates where the noise is alike on every axis.
    noise : float
        Its deviation on one axis.
    max_k : int
        The most classes.
    purity : ndarray of shape (n_points,), optional
        From 0 for a blend on an edge to 1. Blends must be weighed down by this and not by their
        weights, or they would be taken for rare, and weighed up again.
    rule : Rule
        The constants.
    """
    cloud = Cloud.of(points)
    summary = summarise(cloud, max_k)
    cells = Cells.of(summary)
    if purity is not None:
        purity = mean_by_cell(cells, points, purity[None], prior=0.5, prior_weight=1e-9)[0]
    return select_for_cells(cells, noise, max_k, rule, purity=purity)


def mean_by_cell(
    cells: Cells, points: Points, values: ndarray, *, prior: ndarray | float, prior_weight: float
) -> ndarray:
    """Average each row of `values` over the points that are nearest to each cell.

    The `prior` counts in every cell as a point with the share `prior_weight` of all the weight.
    """
    labels, _ = nearest_in(blocks_of(points.rows), len(points), cells.rows)
    weights = points.all_weights() / points.total
    sums = np.array([np.bincount(labels, weights * each, len(cells.rows)) for each in values])
    sizes = np.bincount(labels, weights, len(cells.rows))
    return (sums + prior * prior_weight) / (sizes + prior_weight)


def select_for_cells(
    cells: Cells,
    noise: float,
    max_k: int,
    rule: Rule,
    *,
    purity: ndarray | None = None,
    on_edges: ndarray | None = None,
    min_blur: float = 0.0,
) -> Selection:
    """Fit and score the mixtures of points that are summarised already.

    The parameters are those of `select_mixture`, with `purity` for each cell. `on_edges` is the
    share of each cell's pixels that differ much from a neighbour, and `min_blur` a difference that
    means nothing however clean the points are.
    """
    blur = math.hypot(rule.blur * cells.spread, rule.noise_blur * noise, min_blur)
    view = _view_of(cells, blur or 1.0)
    rows = view.inward(cells.rows).clip(-MAX_BLURS_FROM_MEAN, MAX_BLURS_FROM_MEAN)
    spread = cells.spread / view.unit

    purity = np.ones(len(rows)) if purity is None else purity
    weights = cells.weights * _rarity(rows, cells.weights, spread, rule)
    weights *= purity**rule.purity_power + MIN_PURITY
    moments, misfits = fit_mixtures(
        rows,
        weights / weights.sum(),
        _blurs(cells, view, rows, on_edges, rule),
        max_k,
        background=rule.background * (1 - purity + MIN_BACKGROUND),
        background_blur=rule.background_blur * spread,
        temperature=rule.temperature,
        width_charge=rule.width_charge * _structure(cells, noise) / max(spread**2, 1),
    )

    prices = np.cumsum(rule.price / np.arange(1, len(misfits) + 1) ** rule.discount)
    scores = SCORE_UNITS_PER_NAT * (misfits + prices)
    mixtures = {len(each): Mixture(each, view) for each in moments}
    return Selection(mixtures, dict(enumerate(scores.tolist(), 1)), weights)


def _view_of(cells: Cells, blur: float) -> View:
    """Return coordinates about the cells' mean, along at most `MAX_AXES` axes, in blurs."""
    width = cells.rows.shape[1]
    if width <= MAX_AXES:
        return View(cells.mean, np.eye(width), blur)
    _, axes = principal_axes(cells.rows - cells.mean, cells.weights, MAX_AXES)
    return View(cells.mean, axes, blur)


def _structure(cells: Cells, noise: float) -> float:
    """Return the share of the variance that is clearly more than noise."""
    unexplained = cells.spread**2 - NOISE_MARGIN * cells.rows.shape[1] * noise**2
    return unexplained / cells.spread**2 if unexplained > 0 else 0.0


def _rarity(rows: ndarray, weights: ndarray, spread: float, rule: Rule) -> ndarray:
    """Return a factor for each weight: about 1 among many points, and large far from most.

    Nearness is judged by the points' own covariance. Shade varies most, so a hue is rare sooner.
    """
    min_variance = (rule.min_reach * spread) ** 2 + 1
    bandwidth = rule.reach**2 * (rows.T * weights) @ rows + min_variance * np.eye(rows.shape[1])
    whitened = rows @ np.linalg.cholesky(np.linalg.inv(bandwidth))
    densities = np.empty(len(rows))
    estimate_density(in_blocks(whitened), in_blocks(weights), whitened, densities)
    rarities = densities / (densities**2 + rule.min_share**2)
    return (1 + rule.rare_share * rarities) ** rule.tempering


def _blurs(
    cells: Cells, view: View, rows: ndarray, on_edges: ndarray | None, rule: Rule
) -> ndarray:
    """Return each cell's covariance in the view, where `rows` are the cells' means."""
    own = cells.variances / (cells.rows.shape[1] * view.unit**2)
    blurs = (1 + own)[:, None, None] * np.eye(rows.shape[1])

    from_black = cells.rows @ view.axes.T / view.unit
    brightness = np.linalg.norm(cells.rows, axis=1, keepdims=True)
    darkness = DARK_IN_SPREADS * cells.spread + view.unit
    shades = from_black * (rule.shade_blur * cells.spread / (brightness + darkness))
    blurs += shades[:, :, None] * shades[:, None]

    if on_edges is not None:  # A thin stroke is mixed with its ground in any proportion.
        fading = rows * (rule.edge_blur * on_edges[:, None])
        blurs += fading[:, :, None] * fading[:, None]
    return blurs
