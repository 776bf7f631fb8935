"""Choosing k for a palette, and seeing that each of the mixture's classes gets a centre.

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
    Cells,
    Selection,
    mean_by_cell,
    select_for_cells,
    summarise,
)
from glscluster.core.choosing_k.survey import SITES, Survey
from glscluster.core.cloud import Cloud
from glscluster.core.kernels.kmeans import NO_SHAKES

CORE_POWER = 4  # A class's colour is the mean of its surest points: memberships to this power.
TRIAL_SWAPS = 24
TRIAL_PASSES = 200
PRIOR_SITES = 0.75  # What is assumed of a colour counts as so many sites.
NEGLIGIBLE_FLATNESS = 0.02  # Below this, blends would be weighed down too little to matter.


class Conversion(NamedTuple):
    """Between the coordinates of a survey, where classes are judged, and those of a fit."""

    to_fit: Callable[[ndarray], ndarray]
    to_survey: Callable[[ndarray], ndarray]


NO_CONVERSION = Conversion(np.asarray, np.asarray)


class Appearance(NamedTuple):
    """Shade counts less than hue, and strong contrast and chroma count less than in proportion.

    So a pale blue among browns is far from them, and the highlights of an orange coat are near it.
    A distance r from the grey axis, or along it from `level`, becomes log(1 + bend * r) / bend.
    """

    level: float  # The mean of all the samples.
    shade_weight: float
    contrast_bend: float
    chroma_bend: float

    def inward(self, rows: ndarray) -> ndarray:
        """Return these colours' coordinates, which are colours again."""
        greys = rows.mean(axis=1, keepdims=True)
        contrasts = greys - self.level
        chromas = rows - greys
        contrasts *= _shrinkage(self.contrast_bend * math.sqrt(rows.shape[1]) * abs(contrasts))
        chromas *= _shrinkage(self.chroma_bend * np.linalg.norm(chromas, axis=1, keepdims=True))
        return self.level + self.shade_weight * contrasts + chromas


def _shrinkage(x: ndarray) -> ndarray:
    """Return log(1 + x) / x, which is 1 at zero."""
    return np.log1p(x + 1e-30) / (x + 1e-30)


class Classes(NamedTuple):
    """A mixture's classes, to be held against centres in the coordinates of a fit."""

    mixture: Mixture
    appearance: Appearance  # The mixture's coordinates.
    conversion: Conversion
    max_deviations: float

    def most_lost(self, centres: ndarray, among: list[int]) -> int | None:
        """Return the class `among` these that is furthest from having a centre, if any is lost."""
        seen = self.appearance.inward(self.conversion.to_survey(centres))
        gaps = self.mixture.squared_distances(seen)[among].min(axis=1)
        return among[gaps.argmax()] if gaps.max() > self.max_deviations**2 else None


class Choice(NamedTuple):
    """The outcome of the paper's first step."""

    k: int
    kept: ndarray  # The colours of the classes that least error would lose.
    scores: dict[int, float]  # For each number of classes. The lowest is that of k.
    classes: Classes

    def holds_for(self, centres: ndarray) -> bool:
        """Return whether these centres leave no class lost."""
        return self.classes.most_lost(centres, list(range(len(self.classes.mixture)))) is None


def choose_k(
    cloud: Cloud,
    survey: Survey,
    max_k: int,
    conversion: Conversion = NO_CONVERSION,
    constants: Constants = FITTED,
) -> Choice:
    """Choose k for the pixels in `cloud`, and the classes whose centres the search must keep."""
    summary = summarise(cloud, max_k)
    cells = Cells.of(summary)
    if conversion is not NO_CONVERSION:
        cells = cells.converted(conversion.to_survey)
    selection, appearance = select_for_picture(cells, survey, max_k, constants)
    classes = Classes(selection.mixture, appearance, conversion, constants.picture.max_deviations)

    memberships = selection.mixture.memberships(appearance.inward(cells.rows))
    cores = memberships**CORE_POWER * selection.weights + np.finfo(float).tiny
    colours = cores @ summary.rows / cores.sum(axis=1, keepdims=True)
    kept = _lost_in_trials(summary, classes, colours)
    return Choice(selection.k, kept, selection.scores, classes)


def _lost_in_trials(summary: Cloud, classes: Classes, colours: ndarray) -> ndarray:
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


def select_for_picture(
    cells: Cells, survey: Survey, max_k: int, columns: Constants
) -> tuple[Selection, Appearance]:
    """Choose the number of classes among a picture's `cells`, which have black at zero.

    The constants lie between the flat and the photographic `columns`, as the texture says. The
    mixtures are in the coordinates of the `Appearance` that is returned with them.
    """
    flat, photograph, constants = columns
    flatness = _flatness(cells, survey, constants)

    # A flat surface may be unevenly lit, so its width is judged against its brightness.
    extent = math.hypot(cells.spread, *cells.mean)
    flat = flat._replace(
        width_charge=flat.width_charge * (cells.spread / (extent or 1)) ** 2,
        min_share=max(flat.min_share, constants.min_pixels / survey.sites.total),
    )
    # More bands share the spread among more axes, so each axis is blurred less.
    axes = min(max(cells.rows.shape[1], 3), MAX_AXES)
    photograph = photograph._replace(blur=photograph.blur * 3 / axes)

    purity = on_edges = None
    if flatness > NEGLIGIBLE_FLATNESS:
        purity, on_edges = _purity_and_edges(cells, survey, constants)
    appearance = _appearance(cells, 1 - flatness, constants)
    selection = select_for_cells(
        cells.converted(appearance.inward),
        # In a photograph, what differs from pixel to pixel is mostly texture.
        flatness * survey.noise / math.sqrt(cells.rows.shape[1]),
        max_k,
        photograph.towards(flat, flatness),
        purity=purity,
        on_edges=on_edges,
        min_blur=constants.min_levels * survey.step,
    )
    return selection, appearance


def _appearance(cells: Cells, strength: float, constants: PictureRule) -> Appearance:
    """Return a photograph's coordinates at a `strength` of 1, and the colours' own at 0."""
    per_spread = strength / (cells.spread or 1)
    return Appearance(
        level=float(cells.mean.mean()),
        shade_weight=1 - strength * (1 - constants.shade_weight),
        contrast_bend=per_spread / constants.contrast_knee,
        chroma_bend=per_spread / constants.chroma_knee,
    )


def _flatness(cells: Cells, survey: Survey, constants: PictureRule) -> float:
    """Return 1 for a picture of flat colours, falling smoothly to 0 for a photograph."""
    shading = min(constants.light * math.hypot(*cells.mean), constants.max_light * cells.spread)
    rounding = constants.rounding * survey.step
    drift = survey.texture**2 - shading**2 - cells.rows.shape[1] * rounding**2
    if drift <= 0 or not cells.spread:
        return 1.0
    return 1 / (1 + (drift / (constants.texture * cells.spread) ** 2) ** 5)


def _purity_and_edges(cells: Cells, survey: Survey, constants: PictureRule) -> ndarray:
    """Return, for each cell, the share of its sites that are no blends and the share on edges."""
    noise = constants.noise_edge * survey.noise
    blend_depth = constants.blend_depth * cells.spread + noise or 1
    edge_contrast = constants.edge_contrast * cells.spread + noise or 1

    def purity(depths: ndarray) -> ndarray:
        return 1 / (1 + (depths / blend_depth) ** 2) ** 2

    on_edges = 1 - 1 / (1 + (survey.contrasts / edge_contrast) ** 2)
    values = np.array([purity(survey.depths), on_edges])
    # A colour that the sites missed is suspect, unless the picture has no room for blends.
    unseen = max(constants.unseen_purity, float(purity(np.array(cells.spread))))
    prior = np.array([[unseen], [0.5]])
    return mean_by_cell(cells, survey.sites, values, prior=prior, prior_weight=PRIOR_SITES / SITES)
