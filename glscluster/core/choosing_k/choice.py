"""Choosing k for a picture's palette, and seeing that each of the mixture's classes gets a centre.

A picture is *flat*, like a map or a page, or a photograph, or in between. In a flat one the danger
is to count blends and uneven light as classes; in a photograph, to count shades and miss hues.

Squared error spends centres on the shades of what is large, before anything that is small or that
differs mostly in hue. A class that it would lose so has a centre held at its colour.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.core.choosing_k.mixture import Mixture
from glscluster.core.choosing_k.rules import FITTED, Constants, PictureRule
from glscluster.core.choosing_k.selection import (
    MAX_AXES,
    NOISE_MARGIN,
    Cells,
    Selection,
    select_for_cells,
    summarise,
)
from glscluster.core.choosing_k.survey import Survey
from glscluster.core.cloud import Cloud
from glscluster.core.kernels.kmeans import NO_SHAKES

MEMBERSHIP_POWER = 4  # A class's colour is the mean of its surest cells, weighted by this power.
TRIAL_SWAPS = 24
TRIAL_PASSES = 200

Conversion = Callable[[ndarray], ndarray]


class AutoK(NamedTuple):
    """A request to choose k, in place of a number."""

    survey: Survey  # What the layout of the pixels says about their colours.
    max_k: int
    # From the cloud's coordinates to the survey's, if they differ. Black must be at zero there.
    to_survey: Conversion | None = None


class Components(NamedTuple):
    """The components of the chosen mixture, against which a palette's centres can be checked."""

    mixture: Mixture
    to_mixture: Conversion  # From the coordinates of centres.
    max_deviations: float  # A class is lost if no centre is so near, by its own covariance.

    def most_lost(self, centres: ndarray, among: list[int]) -> int | None:
        """Return the class `among` these that is furthest from having a centre, if any is lost."""
        gaps = self.mixture.squared_distances(self.to_mixture(centres))[among].min(axis=1)
        return among[gaps.argmax()] if gaps.max() > self.max_deviations**2 else None


class Choice(NamedTuple):
    """The outcome of the paper's first step."""

    k: int
    kept: ndarray  # The colours of the classes that least error would lose.
    scores: dict[int, float]  # For each number of classes. The lowest is that of k.
    classes: Components

    def serves_every_class(self, centres: ndarray) -> bool:
        """Return whether every class has one of these centres near, by its own covariance."""
        return self.classes.most_lost(centres, list(range(len(self.classes.mixture)))) is None


def choose_k(cloud: Cloud, request: AutoK, constants: Constants = FITTED) -> Choice:
    """Choose k for the pixels in `cloud`, and the classes whose centres the search must keep."""
    survey, max_k, to_survey = request
    summary = summarise(cloud, max_k)
    cells = Cells(summary.rows, summary.weights, summary.variances)
    if to_survey:
        cells = cells.converted(to_survey)
    flatness = measure_flatness(cells, survey, constants.picture)
    compress = _compression(cells, 1 - flatness, constants.picture)
    selection = _select(cells, compress, survey, flatness, max_k, constants)

    def to_mixture(rows: ndarray) -> ndarray:
        return compress(to_survey(rows) if to_survey else rows)

    classes = Components(selection.mixture, to_mixture, constants.picture.max_deviations)
    memberships = selection.mixture.memberships(compress(cells.rows))
    weights = memberships**MEMBERSHIP_POWER * selection.pure_weights + np.finfo(float).tiny
    colours = weights @ summary.rows / weights.sum(axis=1, keepdims=True)
    kept = _lost_in_trials(summary, classes, colours)
    return Choice(selection.k, kept, selection.scores, classes)


def measure_flatness(cells: Cells, survey: Survey, constants: PictureRule) -> float:
    """Return 1 for a picture of flat colours, 0 for a photograph, or a share in between."""
    max_flat_drift = constants.texture * cells.spread
    # Unbounded, the allowance for light would cover all the texture of a faint photograph.
    light = min(constants.light * math.hypot(*cells.mean), 2 * max_flat_drift)
    rounding = constants.rounding * survey.step
    drift = math.sqrt(max(survey.texture**2 - light**2 - rounding**2, 0))
    return 1.0 if drift <= max_flat_drift else max(2 - drift / (max_flat_drift or drift), 0.0)


def _compression(cells: Cells, strength: float, constants: PictureRule) -> Conversion:
    """Return a map of colours in which they differ about as much as a photograph's materials do.

    Shade counts less than hue, and strong contrast and chroma count as their logarithms. So a pale
    blue among browns is far from them, and the highlights of an orange coat are near it. At a
    `strength` of 0, colours stay as they are.
    """
    if not strength:
        return np.asarray
    mean_grey = cells.mean.mean()
    shade_weight = 1 - strength * (1 - constants.shade_weight)
    knee = constants.knee * cells.spread / strength

    def shrinkage(lengths: ndarray) -> ndarray:
        ratios = lengths / knee + 1e-30
        return np.log1p(ratios) / ratios

    def compress(rows: ndarray) -> ndarray:
        greys = rows.mean(axis=1, keepdims=True)
        contrasts = greys - mean_grey
        chromas = rows - greys
        contrasts *= shrinkage(math.sqrt(rows.shape[1]) * abs(contrasts))
        chromas *= shrinkage(np.linalg.norm(chromas, axis=1, keepdims=True))
        return mean_grey + shade_weight * contrasts + chromas

    return compress


def _select(
    cells: Cells,
    compress: Conversion,
    survey: Survey,
    flatness: float,
    max_k: int,
    constants: Constants,
) -> Selection:
    """Apply the rule to the compressed cells, between its two columns as `flatness` says."""
    flat, photograph, picture = constants
    min_blur = picture.rounding * survey.step
    compressed = cells.converted(compress)
    # More bands than three share the spread among more axes, so each axis is blurred less.
    axes = min(max(cells.rows.shape[1], 3), MAX_AXES)
    photograph = photograph._replace(blur=photograph.blur * 3 / axes)
    if not flatness:  # What differs from pixel to pixel is texture here, and no noise.
        return select_for_cells(compressed, 0.0, max_k, photograph, min_blur=min_blur)

    relative_spread = cells.spread / (math.hypot(cells.spread, *cells.mean) or 1)
    flat = flat._replace(
        # A flat surface may be unevenly lit, so its width is judged against its brightness.
        width_charge=flat.width_charge * relative_spread**2,
        min_share=picture.min_pixels / survey.sites.total,
        # Noise scatters a small thing's colours, and they must not be taken for so many specks.
        min_reach=math.hypot(flat.min_reach, survey.noise / (cells.spread or 1)),
    )
    off_blends, off_edges = _shares_off_edges(cells, survey, picture)
    noise = flatness * survey.noise / math.sqrt(cells.rows.shape[1])
    shading = _shading(compressed, noise, flatness * picture.shade_blur)
    # A thin stroke is mixed with its ground in any proportion.
    edge_blurs = flatness * picture.edge_blur * (1 - off_edges)
    fading = edge_blurs[:, None] * (compressed.rows - compressed.mean)
    return select_for_cells(
        compressed,
        noise,
        max_k,
        photograph.towards(flat, flatness),
        purity=off_blends ** (flatness * picture.purity_power),
        min_blur=min_blur,
        smears=[shading, fading],
    )


def _shading(cells: Cells, noise: float, shade_blur: float) -> ndarray:
    """Return, for each cell, how far uneven light may move it along the line to black.

    Light is a factor, so a dark colour moves less. `noise` has blurred it that way in part already.
    """
    brightness = np.linalg.norm(cells.rows, axis=1, keepdims=True) + np.finfo(np.float32).tiny
    lengths = shade_blur * cells.spread * brightness / (brightness + cells.spread)
    variances = np.maximum(lengths**2 - NOISE_MARGIN * noise**2, 0)
    return np.sqrt(variances) * cells.rows / brightness


def _shares_off_edges(cells: Cells, survey: Survey, constants: PictureRule) -> ndarray:
    """Return two shares of each cell's sites: that are no blends, and that lie beside no edge.

    A site counts as half where its depth, or its contrast, is just that of an edge.
    """
    edge = constants.edge * cells.spread + constants.noise_edge * survey.noise or 1
    shares = [1 / (1 + (distances / edge) ** 2) for distances in (survey.depths, survey.contrasts)]
    return cells.average(survey.sites, shares)


def _lost_in_trials(summary: Cloud, classes: Components, colours: ndarray) -> ndarray:
    """Return the `colours` of the classes that short searches lose, with earlier ones kept."""
    free = list(range(len(colours)))
    kept: list[int] = []
    while len(free) > 1:  # The search is always left a centre to place.
        cloud = summary.around(summary.with_pinned(colours[kept]))
        rng = np.random.default_rng(0)
        start = cloud.seed(len(free), rng)
        found, _ = cloud.improve(start, NO_SHAKES, rng.random((TRIAL_SWAPS, 3)), TRIAL_PASSES)
        lost = classes.most_lost(cloud.with_pinned(found), among=free)
        if lost is None:
            break
        free.remove(lost)
        kept.append(lost)
    return colours[kept]
